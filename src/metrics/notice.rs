//! What the engine says once and then only counts.

use std::sync::Arc;

use crate::flow::Destination;

/// Something about the input that lost no record, but that its owner would want to know.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Notice {
    /// No column took the field, and the table has no overflow column.
    Unplaced {
        table: Arc<Destination>,
        field: String,
    },
    /// Several fields matched the column equally well.
    Tie {
        table: Arc<Destination>,
        column: String,
    },
    /// A value did not fit the column, and went to the overflow column.
    Misfit {
        table: Arc<Destination>,
        column: String,
    },
    UnknownTable(String),
    /// A time had this in the place of its zone, and it names none or several.
    ZoneLabel(String),
    /// An expression or a pattern has failed, for this cause.
    Failed(String),
    /// Names past [`limits::REPORTED_NAMES`].
    OtherNames,
    InvalidUtf8,
    UnmarkedUtf16,
    /// The decoded text of a source with an `encoding` holds U+FFFD.
    Undecodable,
    /// A pipeline or a route sent the event nowhere.
    Filtered,
    /// The event is only in the sums of an `aggregate`.
    Aggregated,
    /// A window of `aggregate` was sent before its time.
    ClosedEarly,
    /// `suppress` or `dynamic_sampling` forgot a key that still counted.
    Evicted,
    /// A record that could not be parsed filled a text column.
    KeptAsText,
    /// A line of text stood above a header.
    Title,
    /// An event with no time of its own was given the time it arrived.
    ReceiveTime,
    /// A date could be day-first or month-first, and was not read.
    DateOrder,
    /// `dont_send_logs` dropped a row of this table.
    UnsentRow(String),
    UnstoredLetter,
}

impl Notice {
    /// What happened, and the field, column or table that it happened to.
    fn parts(&self) -> (String, Option<&str>) {
        let (what, name) = match self {
            Self::Unplaced { table, field } => return (format!("no column of {table} takes"), Some(field)),
            Self::Tie { table, column } => {
                return (format!("in {table}, several fields tie for"), Some(column));
            }
            Self::Misfit { table, column } => {
                return (
                    format!("in {table}, the overflow column took values that do not fit"),
                    Some(column),
                );
            }
            Self::UnknownTable(name) => {
                ("events name a table that is not known or not allowed:", Some(&name[..]))
            }
            Self::ZoneLabel(label) => {
                ("times were read in the source's `timezone`, since no one zone goes by", Some(&label[..]))
            }
            Self::Failed(cause) => ("expressions or patterns failed, and gave no value:", Some(&cause[..])),
            Self::DateOrder => (
                "dates that could be day-first or month-first were not read: set `date_order` (--date-order)",
                None,
            ),
            Self::UnsentRow(table) => ("`dont_send_logs` is on, so no rows are sent to", Some(&table[..])),
            Self::UnstoredLetter => ("`dont_send_logs` is on, so dead letters are not stored", None),
            Self::OtherNames => ("more fields or tables went unmatched than can be listed", None),
            Self::Aggregated => ("events were replaced by the rows of `aggregate`", None),
            Self::ClosedEarly => (
                "windows of `aggregate` closed early, so a group may have several rows: raise `memory`, or gather fewer groups or values",
                None,
            ),
            Self::Evicted => (
                "`suppress` or `dynamic_sampling` forgot keys, so more events may pass: raise `memory`",
                None,
            ),
            Self::Filtered => ("events were dropped by a pipeline or a route", None),
            Self::InvalidUtf8 => (
                "invalid UTF-8 was replaced with U+FFFD: for text in another encoding, set `encoding` (--encoding)",
                None,
            ),
            Self::UnmarkedUtf16 => (
                "NULs were taken out of text that looks like UTF-16: set `encoding` (--encoding) to utf-16le or utf-16be",
                None,
            ),
            Self::Undecodable => {
                ("decoded text holds U+FFFD: check the source's `encoding` (--encoding)", None)
            }
            Self::KeptAsText => ("records that could not be parsed were kept as text", None),
            Self::Title => ("lines above a header were taken for titles and left out", None),
            Self::ReceiveTime => {
                ("events with no time of their own were given the time of their arrival", None)
            }
        };
        (what.to_owned(), name)
    }

    /// For a label.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Unplaced { .. } => "unplaced_field",
            Self::Tie { .. } => "tie",
            Self::Misfit { .. } => "misfit",
            Self::UnknownTable(_) => "unknown_table",
            Self::OtherNames => "other_names",
            Self::InvalidUtf8 => "invalid_utf8",
            Self::UnmarkedUtf16 => "unmarked_utf16",
            Self::Undecodable => "undecodable",
            Self::Filtered => "filtered",
            Self::Aggregated => "aggregated",
            Self::ClosedEarly => "closed_early",
            Self::Evicted => "evicted",
            Self::KeptAsText => "kept_as_text",
            Self::Title => "title",
            Self::ReceiveTime => "receive_time",
            Self::ZoneLabel(_) => "zone_label",
            Self::Failed(_) => "failed_expression",
            Self::DateOrder => "date_order",
            Self::UnsentRow(_) => "unsent_row",
            Self::UnstoredLetter => "unstored_letter",
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.parts().0 == other.parts().0
    }

    /// One line for notices that are alike, each with its count if it has one.
    pub fn describe<'a>(alike: impl Iterator<Item = (&'a Notice, Option<u64>)>) -> String {
        let mut line = String::new();
        for (notice, count) in alike {
            let (what, name) = notice.parts();
            line += if line.is_empty() { &what } else { "," };
            line.extend(name.map(|name| format!(" `{name}`")));
            line.extend(count.map(|count| format!(" ({count})")));
        }
        line
    }
}

/// A name from the input, made fit for a log line: short, and with no control characters.
pub fn shown(name: &str) -> String {
    const SHOWN_CHARS: usize = 100;
    let mut shown: String = name.chars().take(SHOWN_CHARS).flat_map(char::escape_debug).collect();
    shown.extend(name.chars().nth(SHOWN_CHARS).map(|_| '…'));
    shown
}
