//! Tables whose events go whole, one JSON object each, for the service to take apart.

use std::sync::{Arc, LazyLock};

use crate::table::time::{self, TICKS_PER_SECOND};
use crate::table::{KustoType, Schema};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;

/// Marks such rows in the journal and in blobs, whatever the config says by the time that they are sent.
pub static SCHEMA: LazyLock<Arc<Schema>> =
    LazyLock::new(|| Arc::new("['adxflow.whole-event']:dynamic".parse().expect("a valid schema")));

#[derive(Default)]
pub struct Whole {
    /// For each field that the service is known to read.
    pub time_forms: Vec<TimeForm>,
    pub reads_other_fields: bool,
    /// One column takes the whole object.
    pub fills_one_cell: bool,
}

/// How the event's time is written for the column that reads it.
#[derive(Clone, Copy)]
pub enum TimeForm {
    Text,
    /// Since 1970, with their fraction.
    Seconds,
    /// Whole ones since 1970, each of this many nanoseconds.
    Units(i128),
}

impl TimeForm {
    pub fn of(column: KustoType) -> Self {
        match column {
            KustoType::Datetime | KustoType::String => Self::Text,
            KustoType::Int | KustoType::Long => Self::Units(NANOSECONDS_PER_SECOND),
            _ => Self::Seconds,
        }
    }

    pub fn in_units(nanoseconds: i128) -> Self {
        if nanoseconds == NANOSECONDS_PER_SECOND { Self::Seconds } else { Self::Units(nanoseconds) }
    }

    pub fn write(self, ticks: i64, out: &mut Vec<u8>) {
        match self {
            Self::Text => {
                out.push(b'"');
                time::write_datetime(ticks, out);
                out.push(b'"');
            }
            Self::Seconds => time::write_epoch_seconds(ticks, out),
            Self::Units(unit) => {
                let nanoseconds = i128::from(ticks) * (NANOSECONDS_PER_SECOND / i128::from(TICKS_PER_SECOND));
                out.extend_from_slice(itoa::Buffer::new().format(nanoseconds.div_euclid(unit)).as_bytes());
            }
        }
    }
}
