//! Turns the text of a time into an instant, with what the source and the arrival add: a zone, an order, a year.

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::civil::{DATETIME_RANGE, TICKS_PER_DAY, TICKS_PER_MINUTE, civil, civil_ticks, date};
use super::digits::{TICKS_PER_SECOND, fraction_ticks, short_fraction, two_digits};
use super::log::LogTime;
use super::reading::{Basis, Doubts, Reading};
use super::repeat::Repeat;
use super::zone::Zone;
use super::{epoch, pattern};
use crate::config::DateOrder;
use crate::table::number::Digits;

/// How far ahead of its arrival a time with no year may be, since clocks and zones differ.
const CLOCK_LEAD: i64 = 7 * TICKS_PER_DAY;
/// A number is an event's time only from 1990 to a year after its arrival.
const EARLIEST_NUMBER: i64 = 631_152_000 * TICKS_PER_SECOND;
const NUMBER_LEAD: i64 = 366 * TICKS_PER_DAY;
/// A file's line that is read this soon after its time is live input.
const LIVE_DELAY: i64 = 60 * TICKS_PER_MINUTE;

/// When some records came, in ticks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrival {
    pub received: i64,
    /// For records of a file: the latest that they can be from, as its path or its age shows.
    pub written_by: Option<i64>,
}

/// Reads datetimes, and remembers the last minute because the next value is likely to share it.
#[derive(Default)]
pub struct DatetimeReader {
    /// For times that name no zone. `None` is UTC.
    zone: Option<TimeZone>,
    order: Option<DateOrder>,
    /// Without it, a time with no year is refused.
    arrival: Option<Arrival>,
    minute: Option<([u8; 16], i64)>,
    /// The same for every other spelling. A header and its payload may each have their own.
    repeats: [Repeat; 2],
    /// The last Java pattern, and its translation.
    java: Option<Box<(Vec<u8>, Option<String>)>>,
    pub doubts: Doubts,
}

impl DatetimeReader {
    pub fn new(zone: Option<TimeZone>) -> Self {
        Self { zone, ..Self::default() }
    }

    #[inline]
    pub fn for_source(zone: Option<TimeZone>, order: Option<DateOrder>, arrival: Arrival) -> Self {
        Self { zone, order, arrival: Some(arrival), ..Self::default() }
    }

    /// One for the same records, whose times are in another zone.
    pub fn in_zone(&self, zone: Option<TimeZone>) -> Self {
        Self { zone, order: self.order, arrival: self.arrival, ..Self::default() }
    }

    /// A value for a datetime column.
    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Option<i64> {
        self.any(text).map(|time| time.ticks)
    }

    /// A value that may be its event's time, or may be some other number.
    #[inline]
    pub fn read_plausible(&mut self, text: &[u8]) -> Option<Reading> {
        let latest = self.arrival.map_or(i64::MAX, |arrival| arrival.received.saturating_add(NUMBER_LEAD));
        self.any(text)
            .filter(|time| (EARLIEST_NUMBER..=latest).contains(&time.ticks) || Digits::parse(text).is_none())
    }

    /// Whether it lies between 1990 and the arrival, give or take what clocks and zones differ by.
    pub fn is_past(&self, ticks: i64) -> bool {
        ticks >= EARLIEST_NUMBER
            && self.arrival.is_none_or(|arrival| ticks - TICKS_PER_DAY <= arrival.received)
    }

    /// A value that has been chosen for a time, so any number is one.
    pub fn read_chosen(&mut self, text: &[u8]) -> Option<i64> {
        self.read(text)
            .or_else(|| epoch::any(&Digits::parse(text)?).filter(|ticks| DATETIME_RANGE.contains(ticks)))
    }

    /// From a format that is known to have this order.
    pub fn read_in_order(&mut self, text: &[u8], order: DateOrder) -> Option<Reading> {
        self.resolve(&LogTime::read(text)?, Some(order))
    }

    pub fn has_order(&self) -> bool {
        self.order.is_some()
    }

    /// The start of `text`, by a format in `strptime`'s terms. With `takes_zone`, a zone may follow what that reads.
    pub fn read_as(&mut self, text: &[u8], format: &str, takes_zone: bool) -> Option<Reading> {
        let (parts, len) = BrokenDownTime::parse_prefix(format, text).ok()?;
        match parts.timestamp() {
            Some(time) => Some(Reading::zoned(crate::ticks::ticks_of(time))),
            None => self.resolve(&LogTime::of_parts(&parts, &text[len..], takes_zone)?, None),
        }
    }

    /// The same by a pattern in Java's terms.
    pub fn read_as_java(&mut self, text: &[u8], pattern: &[u8]) -> Option<Reading> {
        let known = self.java.take().filter(|known| known.0 == pattern);
        let known = known.unwrap_or_else(|| Box::new((pattern.to_vec(), pattern::from_java(pattern))));
        let time = known.1.as_ref().and_then(|format| self.read_as(text, format, true));
        self.java = Some(known);
        time
    }

    pub(in crate::table) fn is_rfc3339(&mut self, text: &[u8]) -> bool {
        self.rfc3339(text).is_some_and(|time| DATETIME_RANGE.contains(&time.ticks))
    }

    #[inline]
    fn any(&mut self, text: &[u8]) -> Option<Reading> {
        self.rfc3339(text).or_else(|| self.other(text)).filter(|time| DATETIME_RANGE.contains(&time.ticks))
    }

    /// `2026-03-01T10:00:00`, then any fraction and zone.
    #[inline]
    fn rfc3339(&mut self, text: &[u8]) -> Option<Reading> {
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
            [b'Z' | b'z'] => Some(Reading::zoned(ticks)),
            [] => Some(Reading { ticks: self.in_default_zone(ticks)?, basis: Basis::Local }),
            [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] | [sign @ (b'+' | b'-'), h1, h2, m1, m2] => {
                let hours = two_digits(h1, h2).filter(|hours| *hours < 24)?;
                let minutes = two_digits(m1, m2).filter(|minutes| *minutes < 60)?;
                let offset = (i64::from(hours) * 60 + i64::from(minutes)) * TICKS_PER_MINUTE;
                Some(Reading::zoned(if sign == b'+' { ticks - offset } else { ticks + offset }))
            }
            _ => None,
        }
    }

    #[inline(never)]
    fn other(&mut self, text: &[u8]) -> Option<Reading> {
        self.repeats
            .iter()
            .find_map(|repeat| repeat.read(text))
            .or_else(|| epoch::usual(text).map(Reading::zoned))
            .or_else(|| self.work_out(text))
    }

    #[inline(never)]
    pub(super) fn work_out(&mut self, text: &[u8]) -> Option<Reading> {
        if let [_, _, b':', ..] = text {
            // A time of day alone, which many logs have in a field called `time`.
            return None;
        }
        let inner = text.strip_prefix(b"[").and_then(|inner| inner.strip_suffix(b"]")).unwrap_or(text);
        if let Some(time) = LogTime::read(inner) {
            let doubts = self.doubts;
            let reading = self.resolve(&time, self.order)?;
            // One that is in doubt has to be counted each time.
            if let Some(back) = time.seconds_back.filter(|_| self.doubts == doubts) {
                self.repeats.swap(0, 1);
                self.repeats[0].learn(
                    text,
                    inner.len() - back + usize::from(inner.len() < text.len()),
                    reading,
                );
            }
            return Some(reading);
        }
        match Digits::parse(epoch::in_microsoft_date(text).unwrap_or(text)) {
            Some(number) => epoch::any(&number).filter(|ticks| epoch::is_time(*ticks)).map(Reading::zoned),
            None => epoch::tai64n(text).map(Reading::zoned).or_else(|| self.iso8601(inner)),
        }
    }

    fn resolve(&mut self, time: &LogTime, order: Option<DateOrder>) -> Option<Reading> {
        let day = time.date.day(order);
        self.doubts.open_orders += u32::from(day.is_none());
        let latest = || {
            let Arrival { received, written_by } = self.arrival?;
            date(received.min(written_by.unwrap_or(received)).saturating_add(CLOCK_LEAD))
        };
        let local = day?.date(latest)?.to_datetime(time.clock.unwrap_or_default());
        let label = match time.zone {
            Zone::Unstated => None,
            Zone::Offset(minutes) => {
                return Some(Reading::zoned(civil_ticks(local) - i64::from(minutes) * TICKS_PER_MINUTE));
            }
            Zone::Iana(name) => {
                let zone = TimeZone::get(str::from_utf8(name).ok()?).ok()?;
                return Some(Reading::zoned(self.in_named_zone(&zone, local)));
            }
            Zone::Label(label) => Some(label),
        };
        let ticks = self.in_default_zone(civil_ticks(local))?;
        if let Some(label) = label {
            let time = jiff::Timestamp::from_second(ticks.div_euclid(TICKS_PER_SECOND)).ok()?;
            if self
                .zone
                .as_ref()
                .is_some_and(|zone| zone.to_offset_info(time).abbreviation().as_bytes() == label)
            {
                return Some(Reading::zoned(ticks));
            }
            self.doubts.add_label(label);
        }
        Some(Reading { ticks, basis: if time.has_clock() { Basis::Local } else { Basis::Date } })
    }

    /// What the standard allows besides the usual spellings, such as distant years and `[Europe/Paris]`.
    fn iso8601(&self, text: &[u8]) -> Option<Reading> {
        let pieces = Pieces::parse(text).ok()?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        Some(match (pieces.to_numeric_offset(), pieces.to_time_zone().ok()?) {
            (Some(offset), _) if offset.seconds().abs() >= 86_400 => return None,
            (Some(offset), _) => Reading::zoned(at_offset(local, offset)),
            (None, Some(zone)) => Reading::zoned(self.in_named_zone(&zone, local)),
            (None, None) => Reading { ticks: self.in_default_zone(civil_ticks(local))?, basis: Basis::Local },
        })
    }

    #[inline]
    fn in_default_zone(&self, local_ticks: i64) -> Option<i64> {
        let Some(zone) = &self.zone else { return Some(local_ticks) };
        Some(self.in_named_zone(zone, civil(local_ticks)?))
    }

    fn in_named_zone(&self, zone: &TimeZone, local: DateTime) -> i64 {
        let (first, second) = match zone.to_ambiguous_timestamp(local).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                return at_offset(local, offset);
            }
            AmbiguousOffset::Fold { before, after } => (at_offset(local, before), at_offset(local, after)),
        };
        // Clocks went back, so this time came twice. Only the arrival of live input shows which is meant.
        let is_second = self.arrival.is_some_and(|Arrival { received, written_by }| {
            let delay = (received - second).abs();
            delay < (received - first).abs() && (written_by.is_none() || delay < LIVE_DELAY)
        });
        if is_second { second } else { first }
    }
}

fn at_offset(local: DateTime, offset: Offset) -> i64 {
    civil_ticks(local) - i64::from(offset.seconds()) * TICKS_PER_SECOND
}

fn minute_ticks(text: &[u8; 16]) -> Option<i64> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, b'T' | b't' | b' ', h1, h2, b':', n1, n2] = *text else {
        return None;
    };
    let year = i16::from(two_digits(y1, y2)?) * 100 + i16::from(two_digits(y3, y4)?);
    let date = jiff::civil::Date::new(year, two_digits(m1, m2)?, two_digits(d1, d2)?).ok()?;
    let time = Time::new(two_digits(h1, h2)?, two_digits(n1, n2)?, 0, 0).ok()?;
    Some(civil_ticks(date.to_datetime(time)))
}
