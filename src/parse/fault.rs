//! What can be wrong with a record, in the words that its dead letter gives.

use super::{json, xml};
use crate::event::Value;
use crate::limits;

/// Why a record could not be parsed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("{}", .0.problem)]
    Json(json::Malformed),
    #[error("{}", .0.problem)]
    Xml(xml::Malformed),
    #[error("not {0}")]
    Not(&'static str),
    #[error("a quote is not closed")]
    UnclosedQuote,
    #[error("the row has {found} of the {named} values that the header names")]
    ShortRow { found: u32, named: u32 },
    #[error("the row has {found} values, and the header names only {named}")]
    LongRow { found: u32, named: u32 },
    #[error("the row has more than {} values", limits::TABLE_COLUMNS)]
    TooManyValues,
}

impl Fault {
    pub fn is_too_deep(self) -> bool {
        matches!(
            self,
            Self::Json(json::Malformed { problem: json::Problem::TooDeep, .. })
                | Self::Xml(xml::Malformed { problem: xml::Problem::TooDeep, .. })
        )
    }

    /// With its place in the record `raw`, where it has one.
    pub fn describe(self, raw: Value) -> String {
        match self {
            Self::Json(json::Malformed { problem, at }) if problem != json::Problem::NotAnObject => {
                format!("{problem}, at byte {} of the record", at - raw.start + 1)
            }
            Self::Xml(xml::Malformed { problem, at }) if problem != xml::Problem::NoElement => {
                format!("{problem}, at byte {} of the record", at - raw.start + 1)
            }
            _ => self.to_string(),
        }
    }
}
