//! Prints each step of `adxflow check` as it ends, and remembers whether any failed.

use std::fmt::Display;
use std::io::{self, Write};

use crate::flow::TargetId;

#[derive(Default)]
pub struct Checklist {
    has_failed: bool,
}

impl Checklist {
    pub fn heading(&self, TargetId { name, endpoint, database }: &TargetId) {
        print(format_args!("\ntarget {name}: database {database} at {endpoint}"));
    }

    pub fn pass(&self, step: &str, finding: impl Display) {
        print(format_args!("ok    {step}: {finding}"));
    }

    /// Worth knowing, but no obstacle to a run.
    pub fn note(&self, step: &str, finding: impl Display) {
        print(format_args!("note  {step}: {finding}"));
    }

    pub fn fail(&mut self, step: &str, cause_and_fix: impl Display) {
        self.has_failed = true;
        print(format_args!("FAIL  {step}: {cause_and_fix:#}"));
    }

    pub fn require<T>(&mut self, step: &str, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.fail(step, error)).ok()
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }
}

/// If stdout has gone, the exit status still counts and a scratch table must still be dropped.
fn print(line: impl Display) {
    _ = writeln!(io::stdout(), "{}", crate::url_secrets::hide(&line.to_string()));
}
