//! A source's rule for events of several lines.

use std::time::Duration;

use regex::Regex;

#[derive(Debug)]
pub struct Joining {
    pub start: Regex,
    /// `start` as the config has it, with its flags.
    pub written: String,
    pub max_lines: usize,
    pub max_bytes: usize,
    pub timeout: Duration,
}

impl PartialEq for Joining {
    fn eq(&self, other: &Self) -> bool {
        (&self.written, self.max_lines, self.max_bytes, self.timeout)
            == (&other.written, other.max_lines, other.max_bytes, other.timeout)
    }
}
