//! Datetimes and timespans, both held as ticks of 100 ns. A datetime counts from the Unix epoch.

mod civil;
mod date;
mod digits;
mod epoch;
mod log;
mod pattern;
mod reader;
mod reading;
mod repeat;
mod span;
mod write;
mod zone;

pub use self::civil::{DATETIME_RANGE, TICKS_PER_DAY};
pub use self::date::Style;
pub use self::digits::TICKS_PER_SECOND;
pub use self::epoch::{TAI64N_BYTES, tai64n};
pub use self::log::LogTime;
pub use self::reader::{Arrival, DatetimeReader};
pub use self::reading::{Basis, Doubts, Reading};
pub use self::span::read_timespan;
pub use self::write::{DatetimeWriter, write_datetime, write_epoch_seconds, write_timespan};

#[cfg(test)]
mod tests;
