//! Times that come with their format, in `strptime`'s terms or in Java's.

use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;

use super::date::{Day, Style, WrittenDate};
use super::log::{LogTime, fraction};
use super::zone::Zone;

impl<'a> LogTime<'a> {
    /// `parts` are what a format has read, and `rest` is the text that it stopped short of. A fraction or a `PM`
    /// there still counts, and so does a zone if `takes_zone`.
    pub(super) fn of_parts(parts: &'a BrokenDownTime, mut rest: &'a [u8], takes_zone: bool) -> Option<Self> {
        let day = match parts.to_date() {
            Ok(date) => Day { year: Some(date.year()), month: date.month(), day: date.day() },
            Err(_) => Day { year: parts.year(), month: parts.month()?, day: parts.day()? },
        };
        let mut clock = parts.to_time().ok()?;
        if let (Some(_), None, Some((ticks, _))) = (parts.second(), parts.subsec_nanosecond(), fraction(rest))
        {
            clock = Time::constant(clock.hour(), clock.minute(), clock.second(), ticks as i32 * 100);
        }
        while let [b':' | b'.' | b',', b'0'..=b'9', after @ ..] | [b'0'..=b'9', after @ ..] = rest {
            rest = after;
        }
        let zone = match (parts.offset(), parts.iana_time_zone()) {
            (Some(offset), _) => Zone::Offset((offset.seconds() / 60) as i16),
            (None, name) => name.map_or(Zone::Unstated, |name| Zone::Iana(name.as_bytes())),
        };
        let clock = parts.hour().map(|_| clock);
        let mut time =
            Self { style: Style::Words, date: WrittenDate::Known(day), clock, zone, seconds_back: None };
        rest = time.take_meridiem(rest);
        if takes_zone {
            time.take_zone(rest);
        }
        Some(time)
    }
}

/// A pattern of Java's `SimpleDateFormat` in `strptime`'s terms, up to its zone.
pub(super) fn from_java(pattern: &[u8]) -> Option<String> {
    let (mut format, mut is_quoted) = (String::new(), false);
    for run in pattern.chunk_by(|a, b| a == b && a.is_ascii_alphabetic()) {
        format += match (run[0], run.len()) {
            (b'\'', _) => {
                is_quoted = !is_quoted;
                continue;
            }
            (b'%', _) => "%%",
            (b'Z', _) if is_quoted => break,
            (other, _) if is_quoted || !other.is_ascii_alphabetic() => str::from_utf8(run).ok()?,
            (b'y' | b'Y' | b'u', 2) => "%y",
            (b'y' | b'Y' | b'u', _) => "%Y",
            (b'M', ..3) => "%m",
            (b'M', 3) => "%b",
            (b'M', _) => "%B",
            (b'd', _) => "%d",
            (b'E', ..4) => "%a",
            (b'E', _) => "%A",
            // Senders that write `hh` with no `a` mean all 24 hours.
            (b'H' | b'h' | b'k' | b'K', _) => "%H",
            (b'm', _) => "%M",
            (b's', _) => "%S",
            (b'S', _) => "%f",
            (b'a' | b'z' | b'Z' | b'X' | b'x', _) => break,
            _ => return None,
        };
    }
    Some(format.trim_end().to_owned())
}
