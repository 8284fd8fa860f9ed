//! JavaScript's dates to and from text. A date is milliseconds since 1970.

use std::fmt::Write;

use bumpalo::Bump;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::text::StringBuilder;
use crate::config::DateOrder;
use crate::table::time::{DatetimeReader, TICKS_PER_SECOND};

pub fn timestamp(millis: f64) -> Option<Timestamp> {
    Timestamp::from_millisecond(millis.is_finite().then_some(millis as i64)?).ok()
}

pub fn to_iso(millis: f64, arena: &Bump) -> Option<&str> {
    let mut out = StringBuilder::new(24, arena);
    write!(out, "{:.3}", timestamp(millis)?).ok()?;
    out.finish()
}

/// Milliseconds from a time in words, or NaN. Without an offset it is local, and a bare date of ISO 8601 is UTC.
pub fn parse(text: &str) -> f64 {
    let without_offset = || {
        let zone = if text.contains(':') { TimeZone::system() } else { TimeZone::UTC };
        zone.to_timestamp(text.parse::<civil::DateTime>()?)
    };
    let rfc2822 = |_| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text);
    let parsed = text.parse::<Timestamp>().or_else(|_| without_offset()).or_else(rfc2822);
    parsed.map_or_else(|_| parse_loosely(text).unwrap_or(f64::NAN), |time| time.as_millisecond() as f64)
}

/// JavaScript's engines also take a month's name, or slashes with the month before the day.
#[cold]
fn parse_loosely(text: &str) -> Option<f64> {
    let has_date = text.contains('/') || text.contains(' ') && text.contains(char::is_alphabetic);
    let mut reader = has_date.then(|| DatetimeReader::new(Some(TimeZone::system())))?;
    let ticks = reader.read_in_order(text.trim().as_bytes(), DateOrder::Mdy)?.ticks;
    Some(ticks.div_euclid(TICKS_PER_SECOND / 1000) as f64)
}
