//! JavaScript's dates to and from text. A date is milliseconds since 1970.

use std::fmt::Write;

use bumpalo::Bump;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::text::StringBuilder;

pub fn timestamp(millis: f64) -> Option<Timestamp> {
    Timestamp::from_millisecond(millis.is_finite().then_some(millis as i64)?).ok()
}

pub fn to_iso(millis: f64, arena: &Bump) -> Option<&str> {
    let mut out = StringBuilder::new(24, arena);
    write!(out, "{:.3}", timestamp(millis)?).ok()?;
    out.finish()
}

/// Milliseconds from ISO 8601 or RFC 2822, or NaN. Without an offset a time is local, and a bare date UTC.
pub fn parse(text: &str) -> f64 {
    let without_offset = || {
        let zone = if text.contains(':') { TimeZone::system() } else { TimeZone::UTC };
        zone.to_timestamp(text.parse::<civil::DateTime>()?)
    };
    let rfc2822 = |_| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text);
    let parsed = text.parse::<Timestamp>().or_else(|_| without_offset()).or_else(rfc2822);
    parsed.map_or(f64::NAN, |time| time.as_millisecond() as f64)
}
