//! Datetimes and timespans, both held as ticks of 100 ns. A datetime counts from the Unix epoch.

mod digits;
mod log;
mod repeat;
mod span;
mod write;

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::Pieces;
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub use self::digits::TICKS_PER_SECOND;
use self::digits::{fraction_ticks, short_fraction, two_digits};
use self::repeat::Repeat;
use super::number::{self, Digits};

pub use self::log::LogTime;
pub use self::span::read_timespan;
pub use self::write::{DatetimeWriter, write_datetime, write_epoch_seconds, write_timespan};

const TICKS_PER_MINUTE: i64 = 60 * TICKS_PER_SECOND;
const TICKS_PER_DAY: i64 = 86_400 * TICKS_PER_SECOND;
/// The years 1 to 9999.
pub const DATETIME_RANGE: RangeInclusive<i64> = -621_355_968_000_000_000..=2_534_023_007_999_999_999;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// How far ahead of its arrival a time with no year may be, since clocks and zones differ.
const CLOCK_LEAD: i64 = 7 * TICKS_PER_DAY;

/// Spellings besides ISO 8601, RFC 2822 and [`LogTime`]. None leaves the order of day and month in doubt.
const OTHER_SPELLINGS: [&str; 5] = [
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%Y-%m-%d %H:%M:%S%.f %:z",
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y/%m/%d",
    "%b %d %Y %H:%M:%S%.f",
];

/// Reads datetimes, and remembers the last minute because the next value is likely to share it.
pub struct DatetimeReader {
    /// For times that name no zone. `None` is UTC.
    zone: Option<TimeZone>,
    minute: Option<([u8; 16], i64)>,
    /// The same for every other spelling.
    repeat: Repeat,
    /// The latest that a time with no year can mean, in ticks. Without it, such a time is refused.
    latest: Option<i64>,
}

impl DatetimeReader {
    pub fn new(zone: Option<TimeZone>) -> Self {
        Self { zone, minute: None, repeat: Repeat::default(), latest: None }
    }

    /// Gives a year to the times that have none, from when they arrived.
    pub fn arrived_at(&mut self, ticks: i64) {
        self.repeat = Repeat::default();
        self.latest = Some(ticks.saturating_add(CLOCK_LEAD));
    }

    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Option<i64> {
        self.rfc3339(text).or_else(|| self.other(text)).filter(|ticks| DATETIME_RANGE.contains(ticks))
    }

    pub(super) fn is_rfc3339(&mut self, text: &[u8]) -> bool {
        self.rfc3339(text).is_some_and(|ticks| DATETIME_RANGE.contains(&ticks))
    }

    /// `2026-03-01T10:00:00`, then any fraction and zone.
    #[inline]
    fn rfc3339(&mut self, text: &[u8]) -> Option<i64> {
        let (minute, [b':', tens, ones, rest @ ..]) = text.split_first_chunk::<16>()? else { return None };
        let minute_ticks = match self.minute {
            Some((known, ticks)) if known == *minute => ticks,
            _ => self.minute.insert((*minute, minute_ticks(minute)?)).1,
        };
        let second = two_digits(*tens, *ones).filter(|second| *second < 60)?;
        let (fraction, zone) = match rest {
            [b'.' | b',', digits @ ..] => short_fraction(text, digits).or_else(|| fraction_ticks(digits))?,
            _ => (0, rest),
        };
        let ticks = minute_ticks + i64::from(second) * TICKS_PER_SECOND + fraction;
        match *zone {
            [b'Z' | b'z'] => Some(ticks),
            [] => self.in_default_zone(ticks),
            [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] | [sign @ (b'+' | b'-'), h1, h2, m1, m2] => {
                let hours = two_digits(h1, h2).filter(|hours| *hours < 24)?;
                let minutes = two_digits(m1, m2).filter(|minutes| *minutes < 60)?;
                let offset = (i64::from(hours) * 60 + i64::from(minutes)) * TICKS_PER_MINUTE;
                Some(if sign == b'+' { ticks - offset } else { ticks + offset })
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn other(&mut self, text: &[u8]) -> Option<i64> {
        self.repeat.read(text).or_else(|| usual_epoch(text)).or_else(|| {
            let ticks = self.work_out(text)?;
            self.repeat.learn(text, ticks);
            Some(ticks)
        })
    }

    #[inline(never)]
    fn work_out(&self, text: &[u8]) -> Option<i64> {
        if let [_, _, b':', ..] = text {
            // A time of day alone, which many logs have in a field called `time`.
            return None;
        }
        if let Some(number) = Digits::parse(text) {
            return self.compact(text).or_else(|| epoch(&number));
        }
        let text = text.strip_prefix(b"[").and_then(|inner| inner.strip_suffix(b"]")).unwrap_or(text);
        if let Some(time) = LogTime::read(text) {
            let local = civil_ticks(time.local(|| date(self.latest?))?);
            return match time.offset {
                Some(minutes) => Some(local - i64::from(minutes) * TICKS_PER_MINUTE),
                None => self.in_default_zone(local),
            };
        }
        let (local, named) = match text.strip_suffix(b" UTC").or_else(|| text.strip_suffix(b" GMT")) {
            Some(local) => (local, Some(Offset::UTC)),
            None => (text, None),
        };
        let spelled = iso8601(local).or_else(|| {
            OTHER_SPELLINGS.iter().find_map(|spelling| {
                let parts = strtime::parse(spelling, local).ok()?;
                Some((parts.to_datetime().ok()?, parts.offset()))
            })
        });
        let Some((local, offset)) = spelled else {
            // The standard reads any other name as UTC, which would be hours out.
            const ZONE_NAMES: [&[u8]; 11] =
                [b"UT", b"GMT", b"Z", b"EST", b"EDT", b"CST", b"CDT", b"MST", b"MDT", b"PST", b"PDT"];
            let zone = text.rsplit(|byte| *byte == b' ').find(|word| !word.starts_with(b"("))?;
            if zone.first()?.is_ascii_alphabetic() && named.is_none() && !ZONE_NAMES.contains(&zone) {
                return None;
            }
            let time = rfc2822::DateTimeParser::new().relaxed_weekday(true).parse_timestamp(text).ok()?;
            return Some(duration_ticks(time.duration_since(Timestamp::UNIX_EPOCH)));
        };
        match offset.or(named) {
            Some(offset) if offset.seconds().abs() >= 86_400 => None,
            Some(offset) => Some(civil_ticks(local) - i64::from(offset.seconds()) * TICKS_PER_SECOND),
            None => self.in_default_zone(civil_ticks(local)),
        }
    }

    /// `20260301` and `20260301100000`. As epoch numbers these would be in 1970 and 2612.
    fn compact(&self, text: &[u8]) -> Option<i64> {
        let spelling = match text {
            [b'1' | b'2', ..] if text.len() == 8 => "%Y%m%d",
            [b'1' | b'2', ..] if text.len() == 14 => "%Y%m%d%H%M%S",
            _ => return None,
        };
        let local = strtime::parse(spelling, text).ok()?.to_datetime().ok()?;
        self.in_default_zone(civil_ticks(local)).filter(|_| (1900..2200).contains(&local.year()))
    }

    #[inline]
    fn in_default_zone(&self, local_ticks: i64) -> Option<i64> {
        let Some(zone) = &self.zone else { return Some(local_ticks) };
        let time = zone.to_timestamp(civil(local_ticks)?).ok()?;
        Some(duration_ticks(time.duration_since(Timestamp::UNIX_EPOCH)))
    }
}

fn iso8601(text: &[u8]) -> Option<(DateTime, Option<Offset>)> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let offset = match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
        (None, Some(_)) => Some(pieces.to_time_zone().ok()??.to_zoned_datetime(local).ok()?.offset()),
        (offset, _) => offset,
    };
    Some((local, offset))
}

/// Seconds, milliseconds, microseconds or nanoseconds, told apart by size. Any time from 1974 to 5138 reads right.
fn epoch(number: &Digits) -> Option<i64> {
    let shift = match number.scaled(0)?.0.unsigned_abs() {
        ..100_000_000_000 => 7,
        100_000_000_000..100_000_000_000_000 => 4,
        100_000_000_000_000..100_000_000_000_000_000 => 1,
        _ => -2,
    };
    number.scaled(shift)?.0.try_into().ok()
}

/// A shortcut for [`epoch`], for the years 2001 to 2286.
#[inline]
fn usual_epoch(text: &[u8]) -> Option<i64> {
    let whole = |len: usize| number::digits(&text[..len]).filter(|_| text[0] != b'0');
    let ticks = match text.len() {
        12.. if text[10] == b'.' => {
            let (fraction, []) = fraction_ticks(&text[11..])? else { return None };
            whole(10)? * 10_000_000 + fraction as u64
        }
        10 => whole(10)? * 10_000_000,
        13 => whole(13)? * 10_000,
        16 => whole(16)? * 10,
        19 => whole(19)? / 100,
        _ => return None,
    };
    Some(ticks as i64)
}

fn minute_ticks(text: &[u8; 16]) -> Option<i64> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, b'T' | b't' | b' ', h1, h2, b':', n1, n2] = *text else {
        return None;
    };
    let year = i16::from(two_digits(y1, y2)?) * 100 + i16::from(two_digits(y3, y4)?);
    let date = Date::new(year, two_digits(m1, m2)?, two_digits(d1, d2)?).ok()?;
    let time = jiff::civil::Time::new(two_digits(h1, h2)?, two_digits(n1, n2)?, 0, 0).ok()?;
    Some(civil_ticks(date.to_datetime(time)))
}

fn duration_ticks(duration: SignedDuration) -> i64 {
    duration.as_secs() * TICKS_PER_SECOND + i64::from(duration.subsec_nanos()).div_euclid(100)
}

fn civil_ticks(time: DateTime) -> i64 {
    duration_ticks(time.duration_since(EPOCH))
}

/// Quicker than [`civil`], but for the last two days of 9999, which are no `Timestamp`.
#[inline]
fn date(ticks: i64) -> Option<Date> {
    let time = Timestamp::from_second(ticks.div_euclid(TICKS_PER_SECOND)).ok();
    time.map(|time| Offset::UTC.to_datetime(time)).or_else(|| civil(ticks)).map(|time| time.date())
}

fn civil(ticks: i64) -> Option<DateTime> {
    EPOCH
        .checked_add(SignedDuration::new(ticks / TICKS_PER_SECOND, (ticks % TICKS_PER_SECOND) as i32 * 100))
        .ok()
}

#[cfg(test)]
mod tests;
