//! The spellings of time that logs have of their own: `Mar  1 10:00:00` and `01/Mar/2026:10:00:00 +0100`.

use jiff::civil::{Date, DateTime, Time};

use super::{fraction_ticks, two_digits};

const MONTHS: [[u8; 3]; 12] = [
    *b"jan", *b"feb", *b"mar", *b"apr", *b"may", *b"jun", *b"jul", *b"aug", *b"sep", *b"oct", *b"nov",
    *b"dec",
];
/// Hours east of UTC. A name that several zones share has none, and leaves it to the source's zone.
const ZONES: [(&str, Option<i8>); 22] = [
    ("UTC", Some(0)),
    ("GMT", Some(0)),
    ("WET", Some(0)),
    ("WEST", Some(1)),
    ("CET", Some(1)),
    ("CEST", Some(2)),
    ("EET", Some(2)),
    ("EEST", Some(3)),
    ("JST", Some(9)),
    ("KST", Some(9)),
    ("AEST", Some(10)),
    ("AEDT", Some(11)),
    ("EDT", Some(-4)),
    ("EST", Some(-5)),
    ("CDT", Some(-5)),
    ("MDT", Some(-6)),
    ("MST", Some(-7)),
    ("PDT", Some(-7)),
    ("PST", Some(-8)),
    ("BST", None),
    ("CST", None),
    ("IST", None),
];
/// Leap years are never further apart.
const LEAP_YEAR_GAP: i16 = 8;

pub struct LogTime {
    year: Option<i16>,
    month: i8,
    day: i8,
    clock: Time,
    /// Minutes east of UTC.
    pub(super) offset: Option<i16>,
}

impl LogTime {
    #[inline]
    pub(in crate::table) fn read(text: &[u8]) -> Option<Self> {
        let (time, rest) = Self::read_day_first(text).or_else(|| Self::read_month_first(text))?;
        rest.is_empty().then_some(time)
    }

    /// Syslog's and CEF's, with the year in any of its places or none. Also returns the rest of the text.
    #[inline]
    pub fn read_month_first(text: &[u8]) -> Option<(Self, &[u8])> {
        let (mut found_year, text) =
            year_and(text, b' ').map_or((None, text), |(year, rest)| (Some(year), rest));
        let (month, [b' ', text @ ..]) = month(text)? else { return None };
        let (day, [b' ', text @ ..]) = day(text.strip_prefix(b" ").unwrap_or(text))? else { return None };
        let mut text = text;
        if let Some((year, rest)) = year_and(text, b' ').filter(|_| found_year.is_none()) {
            (found_year, text) = (Some(year), rest);
        }
        let (clock, text) = clock(text)?;
        let (offset, mut text) = zone(text).unwrap_or((None, text));
        if found_year.is_none()
            && let Some((year, rest)) = text.strip_prefix(b" ").and_then(year)
            && ends_word(rest)
        {
            (found_year, text) = (Some(year), rest);
        }
        Some((Self { year: found_year, month, day, clock, offset }, text))
    }

    #[inline]
    fn read_day_first(text: &[u8]) -> Option<(Self, &[u8])> {
        let (day, [b'/', text @ ..]) = day(text)? else { return None };
        let (month, [b'/', text @ ..]) = month(text)? else { return None };
        let (year, text) = year_and(text, b':')?;
        let (clock, text) = clock(text)?;
        let (offset, text) = zone(text).unwrap_or((None, text));
        Some((Self { year: Some(year), month, day, clock, offset }, text))
    }

    /// A time with no year is in the last one that does not put it after `latest`.
    #[inline]
    pub(super) fn local(&self, latest: impl FnOnce() -> Option<Date>) -> Option<DateTime> {
        let in_year = |year| Date::new(year, self.month, self.day).ok();
        let date = match self.year {
            Some(year) => in_year(year)?,
            None => {
                let latest = latest()?;
                let years = (latest.year() - LEAP_YEAR_GAP..=latest.year()).rev();
                years.filter_map(in_year).find(|date| *date <= latest)?
            }
        };
        Some(date.to_datetime(self.clock))
    }
}

#[inline]
fn month(text: &[u8]) -> Option<(i8, &[u8])> {
    let (name, rest) = text.split_first_chunk::<3>()?;
    let name = name.map(|letter| letter | 0x20);
    Some((MONTHS.iter().position(|month| *month == name)? as i8 + 1, rest))
}

#[inline]
fn day(text: &[u8]) -> Option<(i8, &[u8])> {
    match text {
        [tens, ones @ b'0'..=b'9', rest @ ..] => Some((two_digits(*tens, *ones)?, rest)),
        [ones, rest @ ..] => Some((two_digits(b'0', *ones)?, rest)),
        [] => None,
    }
}

#[inline]
fn year(text: &[u8]) -> Option<(i16, &[u8])> {
    let ([y1, y2, y3, y4], rest) = text.split_first_chunk()?;
    let century = two_digits(*y1, *y2).filter(|century| (19..=21).contains(century))?;
    Some((i16::from(century) * 100 + i16::from(two_digits(*y3, *y4)?), rest))
}

#[inline]
fn year_and(text: &[u8], next: u8) -> Option<(i16, &[u8])> {
    let (year, rest) = year(text)?;
    Some((year, rest.strip_prefix(&[next])?))
}

#[inline]
fn clock(text: &[u8]) -> Option<(Time, &[u8])> {
    let (&[h1, h2, b':', m1, m2, b':', s1, s2], rest) = text.split_first_chunk()? else { return None };
    let (ticks, rest) = rest.strip_prefix(b".").and_then(fraction_ticks).unwrap_or((0, rest));
    let (hour, minute, second) = (two_digits(h1, h2)?, two_digits(m1, m2)?, two_digits(s1, s2)?);
    Some((Time::new(hour, minute, second, ticks as i32 * 100).ok()?, rest))
}

#[inline]
fn zone(text: &[u8]) -> Option<(Option<i16>, &[u8])> {
    let text = text.strip_prefix(b" ")?;
    match *text.strip_prefix(b"GMT").unwrap_or(text) {
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2, ref rest @ ..]
        | [sign @ (b'+' | b'-'), h1, h2, m1, m2, ref rest @ ..] => {
            let hours = two_digits(h1, h2).filter(|hours| *hours < 24)?;
            let minutes = two_digits(m1, m2).filter(|minutes| *minutes < 60)?;
            let size = i16::from(hours) * 60 + i16::from(minutes);
            Some((Some(if sign == b'+' { size } else { -size }), rest))
        }
        _ if !matches!(text, [b'A'..=b'Z', b'A'..=b'Z', ..]) => None,
        _ => ZONES.iter().find_map(|(name, hours)| {
            let rest = text.strip_prefix(name.as_bytes()).filter(|rest| ends_word(rest))?;
            Some((hours.map(|hours| i16::from(hours) * 60), rest))
        }),
    }
}

fn ends_word(rest: &[u8]) -> bool {
    matches!(rest, [] | [b' ' | b':', ..])
}
