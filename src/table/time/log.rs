//! A time as logs spell it: a date, and then any clock, half of the day, zone and year.

use jiff::civil::Time;

use super::date::{Day, Style, WrittenDate, digit_count, number, small_number, syslog_day, year};
use super::digits::{fraction_ticks, two_digits};
use super::zone::{Zone, ends_word};

pub struct LogTime<'a> {
    pub style: Style,
    pub(super) date: WrittenDate,
    pub(super) clock: Option<Time>,
    pub(super) zone: Zone<'a>,
    /// Where two digits of seconds stand, counted back from the end of the text.
    pub(super) seconds_back: Option<usize>,
}

impl<'a> LogTime<'a> {
    /// A text that holds nothing else.
    #[inline]
    pub fn read(text: &'a [u8]) -> Option<Self> {
        match Self::read_start(text)? {
            (time, []) => Some(time),
            // Mail and JavaScript add the zone's name as a comment.
            // Go adds a reading of its monotonic clock.
            (time, [b' ', b'(', .., b')'] | [b' ', b'm', b'=', b'+' | b'-', ..]) if time.has_offset() => {
                Some(time)
            }
            (mut time, rest) => time.take_label(rest).filter(|rest| rest.is_empty()).map(|_| time),
        }
    }

    /// Also returns the rest of the text.
    #[inline]
    pub fn read_start(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        Self::usual_syslog(text).or_else(|| Self::read_any(text))
    }

    /// A fast path for `Mar  1 10:00:00`, alone or before a host that no zone, year or `p.m.` starts like.
    #[inline(always)]
    fn usual_syslog(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (day, [b' ', h1, h2, b':', m1, m2, b':', s1, s2, rest @ ..]) = text.split_first_chunk()? else {
            return None;
        };
        if !matches!(rest, [] | [b' ', b'a'..=b'z', b'a'..=b'z' | b'0'..=b'9' | b'-', ..]) {
            return None;
        }
        let clock = Time::new(two_digits(*h1, *h2)?, two_digits(*m1, *m2)?, two_digits(*s1, *s2)?, 0).ok()?;
        let (date, seconds_back) = (WrittenDate::Known(syslog_day(day)?), Some(rest.len() + 2));
        Some((
            Self { style: Style::Syslog, date, clock: Some(clock), zone: Zone::Unstated, seconds_back },
            rest,
        ))
    }

    #[inline(never)]
    fn read_any(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (date, style, rest) = WrittenDate::read(text)?;
        let mut time = Self { style, date, clock: None, zone: Zone::Unstated, seconds_back: None };
        let Some(rest) = time.take_clock(rest) else {
            return (date.has_year() && ends_word(rest)).then_some((time, rest));
        };
        let rest = time.take_meridiem(rest);
        let rest = time.take_zone(rest);
        let rest = time.take_year(rest).map_or(rest, |rest| time.take_zone(rest));
        (time.date.has_year() || time.seconds_back.is_some()).then_some((time, rest))
    }

    pub fn has_clock(&self) -> bool {
        self.clock.is_some()
    }

    pub fn has_offset(&self) -> bool {
        matches!(self.zone, Zone::Offset(_))
    }

    /// Takes the word at the start of `text` for its zone, though no zone is known by it. Returns the rest.
    pub fn take_label(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let (label, rest) = Zone::label(text).filter(|_| self.has_clock())?;
        if self.zone == Zone::Unstated {
            self.zone = label;
        }
        Some(self.take_year(rest).unwrap_or(rest))
    }

    #[inline]
    fn take_clock(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let clock = match text {
            [b' ', b'-' | b'@', b' ', rest @ ..] | [b' ', b'a', b't', b' ', rest @ ..] => rest,
            [b' ' | b',', b' ', rest @ ..] => rest,
            [b' ' | b'\t' | b'T' | b't' | b':' | b'-' | b'_' | b',', rest @ ..] => rest,
            [b'.', rest @ ..] if self.style == Style::Compact => rest,
            _ => text,
        };
        let count = digit_count(clock);
        if count > 2 {
            let is_joined = clock.len() == text.len();
            let is_compact = self.style == Style::Compact || text[0] == b'T';
            return (is_compact && (count == 6 || is_joined))
                .then(|| self.take_compact_clock(clock, count))?;
        }
        let (hour, [separator @ (b':' | b'.' | b'-'), after_hour @ ..]) = small_number(clock)? else {
            return None;
        };
        let (minute, rest) = small_number(after_hour)?;
        let is_padded = after_hour.len() - rest.len() == 2;
        let seconds = rest.strip_prefix(&[*separator]).unwrap_or_default();
        let Some((second, rest)) = small_number(seconds) else {
            self.clock = Some(time_of_day(hour, minute, 0, 0).filter(|_| *separator == b':' && is_padded)?);
            return Some(rest);
        };
        if seconds.len() - rest.len() == 2 {
            self.seconds_back = Some(seconds.len());
        }
        if *separator != b':' && !(count == 2 && is_padded && self.seconds_back.is_some()) {
            return None;
        }
        let (ticks, rest) = fraction(rest).unwrap_or((0, rest));
        self.clock = Some(time_of_day(hour, minute, second, ticks)?);
        Some(rest)
    }

    /// `1000`, `100000` or `100000123`.
    fn take_compact_clock(&mut self, text: &'a [u8], count: usize) -> Option<&'a [u8]> {
        let pair = |at: usize| text[..count].get(at..at + 2).map_or(0, number);
        let fraction = if count > 6 { fraction_ticks(&text[6..]) } else { fraction(&text[count..]) };
        let (ticks, rest) = fraction.unwrap_or((0, &text[count..]));
        self.clock = Some(time_of_day(pair(0), pair(2), pair(4), ticks)?);
        Some(rest)
    }

    #[inline]
    pub(super) fn take_meridiem(&mut self, text: &'a [u8]) -> &'a [u8] {
        let (half, rest) = match text.strip_prefix(b" ").unwrap_or(text) {
            [half @ (b'A' | b'P'), b'M', rest @ ..] => (half, rest),
            // In syslog's place for the host, that is its name.
            [half @ (b'a' | b'p'), b'm', rest @ ..] if self.style != Style::Syslog => (half, rest),
            [half @ (b'a' | b'p' | b'A' | b'P'), b'.', b'm' | b'M', b'.', rest @ ..] => (half, rest),
            _ => return text,
        };
        let Some(clock) = self.clock.as_mut().filter(|_| ends_word(rest)) else { return text };
        if clock.hour() <= 12 {
            let hour = clock.hour() % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            *clock = Time::constant(hour, clock.minute(), clock.second(), clock.subsec_nanosecond());
        }
        rest
    }

    #[inline]
    pub(super) fn take_zone(&mut self, text: &'a [u8]) -> &'a [u8] {
        let Some((zone, rest)) = Zone::read(text).filter(|_| self.zone == Zone::Unstated) else {
            return text;
        };
        self.zone = zone;
        rest
    }

    #[inline]
    fn take_year(&mut self, text: &'a [u8]) -> Option<&'a [u8]> {
        let WrittenDate::Known(Day { year: missing @ None, .. }) = &mut self.date else { return None };
        let (year, rest) = year(text.strip_prefix(b" ")?).filter(|_| self.style != Style::Figures)?;
        // An IPv6 address may start like a year.
        if !ends_word(rest) || matches!(rest, [b':', next, ..] if *next == b':' || next.is_ascii_hexdigit()) {
            return None;
        }
        *missing = Some(year);
        Some(rest)
    }
}

/// A leap second counts as the one before it.
#[inline]
fn time_of_day(hour: i16, minute: i16, second: i16, ticks: i64) -> Option<Time> {
    let second = if second == 60 { 59 } else { second };
    Time::new(hour as i8, minute as i8, second as i8, ticks as i32 * 100).ok()
}

/// What follows the seconds, in ticks, and the rest of the text.
#[inline]
pub(super) fn fraction(text: &[u8]) -> Option<(i64, &[u8])> {
    const TICKS_PER_MILLISECOND: i64 = 10_000;
    let (mark @ (b'.' | b',' | b':'), digits) = text.split_first()? else { return None };
    let (ticks, rest) = fraction_ticks(digits)?;
    let count = digits.len() - rest.len();
    match mark {
        b'.' => Some((ticks, rest)),
        // Otherwise it is the next value of a row.
        b',' => (rest.is_empty() || count.is_multiple_of(3) && rest[0] != b'.').then_some((ticks, rest)),
        _ if rest.starts_with(b".") => None,
        // A count of milliseconds, which may lack its zeros.
        _ if count < 3 => Some((i64::from(number(&digits[..count])) * TICKS_PER_MILLISECOND, rest)),
        _ => Some((ticks, rest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fast_path_for_syslog_agrees_with_the_general_one() {
        let parts = |(time, rest): (LogTime, &[u8])| {
            let day = time.date.day(None).map(|day| (day.year, day.month, day.day));
            (time.style, day, time.clock, time.zone == Zone::Unstated, time.seconds_back, rest.len())
        };
        let mut fast = 0;
        for day in ["Mar  1", "dec 31", "Feb 30", "Jan 04", "Jan  0", "Mxr  1", "June 1"] {
            for clock in ["10:00:00", "23:59:60", "24:00:00", "1x:00:00"] {
                for rest in
                    ["", " host", " pm", " p.m.", " utc", " gmt+1", " z", " z1", " 2026", " UTC", ".5 fw"]
                {
                    let text = format!("{day} {clock}{rest}");
                    if let Some(read) = LogTime::usual_syslog(text.as_bytes()) {
                        assert_eq!(
                            Some(parts(read)),
                            LogTime::read_any(text.as_bytes()).map(parts),
                            "{text}"
                        );
                        fast += 1;
                    }
                }
            }
        }
        assert!(fast >= 10);
    }
}
