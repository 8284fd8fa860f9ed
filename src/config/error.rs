//! What is wrong with a config, and where.

use std::collections::HashSet;
use std::fmt;

/// Wrong usage or config, which is exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub(super) message: String,
    is_placed: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_placed: false }
    }

    /// Says where the error is, unless a closer place is known.
    pub(super) fn at(self, place: &Place) -> Self {
        match place {
            Place::Default => self,
            _ if self.is_placed => self,
            _ => Self { message: format!("{place}: {}", self.message), is_placed: true },
        }
    }
}

pub(super) fn distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(Error::new(format!("{what} `{name}` is listed twice: give each its own name"))),
        None => Ok(()),
    }
}

/// Where a value was given.
#[derive(Clone, Debug)]
pub enum Place {
    Default,
    Line(String, u64),
    Flag(String),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Default => Ok(()),
            Place::Line(file, line) => write!(f, "{file}, line {line}"),
            Place::Flag(flag) => f.write_str(flag),
        }
    }
}
