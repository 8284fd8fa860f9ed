//! The date at the start of a written time. One in figures keeps all its readings, since its order is never guessed.

use jiff::civil::Date;

use crate::config::DateOrder;

const MONTHS: Words<12> = Words::new([
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]);
const WEEKDAYS: Words<7> =
    Words::new(["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]);
/// Leap years are never further apart.
const LEAP_YEAR_GAP: i16 = 8;
/// As in POSIX, two digits from here on are a year of the 1900s.
const FIRST_SHORT_YEAR: i16 = 69;

struct Words<const N: usize> {
    whole: [&'static str; N],
    /// The first three letters of each.
    starts: [u32; N],
}

impl<const N: usize> Words<N> {
    const fn new(whole: [&'static str; N]) -> Self {
        let (mut starts, mut index) = ([0; N], 0);
        while index < N {
            let word = whole[index].as_bytes();
            starts[index] = u32::from_le_bytes([word[0], word[1], word[2], 0]);
            index += 1;
        }
        Self { whole, starts }
    }
}

/// The family of a spelling. It shows how surely a text is a time, and whose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `Mar  1`, with the year in any of its places or none.
    Syslog,
    /// Any other with the name of its month.
    Words,
    /// `2026-03-01` and `2026/03/01`.
    YearFirst,
    /// `20260301` and `260301`.
    Compact,
    /// `01/03/2026`, `01.03.26` and `03-01`.
    Figures,
    /// `I0301`, as Kubernetes and much else in Go and C++ write it.
    Glog,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Day {
    pub year: Option<i16>,
    pub month: i8,
    pub day: i8,
}

impl Day {
    fn new(year: Option<i16>, month: i16, day: i16) -> Self {
        Self { year, month: month as i8, day: day as i8 }
    }

    fn exists(&self) -> bool {
        const LEAP_YEAR: i16 = 2000;
        Date::new(self.year.unwrap_or(LEAP_YEAR), self.month, self.day).is_ok()
    }

    /// With no year, it is in the last one that does not put it after `latest`.
    #[inline]
    pub fn date(self, latest: impl FnOnce() -> Option<Date>) -> Option<Date> {
        let in_year = |year| Date::new(year, self.month, self.day).ok();
        if let Some(year) = self.year {
            return in_year(year);
        }
        let latest = latest()?;
        (latest.year() - LEAP_YEAR_GAP..=latest.year()).rev().filter_map(in_year).find(|date| *date <= latest)
    }
}

#[derive(Clone, Copy)]
pub(super) enum WrittenDate {
    Known(Day),
    /// Day and month in either order, and then any year. If that has two digits, it may be the day instead.
    Figures(i16, i16, Option<i16>),
}

impl WrittenDate {
    /// `None` if it can be read in several ways, and `order` does not choose.
    #[inline]
    pub fn day(self, order: Option<DateOrder>) -> Option<Day> {
        match self {
            Self::Known(day) => Some(day),
            Self::Figures(..) => order.and_then(|order| self.in_order(order)).or_else(|| {
                let first = self.readings().next()?;
                self.readings().all(|other| other == first).then_some(first)
            }),
        }
    }

    fn readings(self) -> impl Iterator<Item = Day> {
        [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd]
            .into_iter()
            .filter_map(move |order| self.in_order(order))
    }

    fn in_order(self, order: DateOrder) -> Option<Day> {
        let day = match (self, order) {
            (Self::Known(day), _) => day,
            (Self::Figures(day, month, year), DateOrder::Dmy)
            | (Self::Figures(month, day, year), DateOrder::Mdy)
            | (Self::Figures(month, day, year @ None), DateOrder::Ymd) => {
                Day::new(year.map(full_year), month, day)
            }
            (Self::Figures(year, month, Some(day @ ..100)), DateOrder::Ymd) => {
                Day::new(Some(full_year(year)), month, day)
            }
            (Self::Figures(..), DateOrder::Ymd) => return None,
        };
        Some(day).filter(Day::exists)
    }

    pub fn has_year(self) -> bool {
        matches!(self, Self::Known(Day { year: Some(_), .. }) | Self::Figures(_, _, Some(_)))
    }

    /// Also returns the rest of the text.
    #[inline]
    pub fn read(text: &[u8]) -> Option<(Self, Style, &[u8])> {
        if text.first()?.is_ascii_digit() {
            return figures_first(text);
        }
        month_first(None, text).or_else(|| glog(text)).or_else(|| {
            let (_, rest) = name(text, &WEEKDAYS)?;
            let rest = rest.strip_prefix(b",").unwrap_or(rest).strip_prefix(b" ")?.trim_ascii_start();
            let (date, _, rest) = month_first(None, rest).or_else(|| figures_first(rest))?;
            Some((date, Style::Words, rest))
        })
    }
}

/// `I0301` or `I20260301`, where the letter is the line's level.
fn glog(text: &[u8]) -> Option<(WrittenDate, Style, &[u8])> {
    let [b'I' | b'W' | b'E' | b'F', text @ ..] = text else { return None };
    let (figures, rest @ [b' ', ..]) = text.split_at(digit_count(text)) else { return None };
    let (found_year, figures) = match figures.len() {
        4 => (None, figures),
        8 => (Some(year(&figures[..4])?.0), &figures[4..]),
        _ => return None,
    };
    Some((
        WrittenDate::Known(Day::new(found_year, number(&figures[..2]), number(&figures[2..]))),
        Style::Glog,
        rest,
    ))
}

fn full_year(year: i16) -> i16 {
    match year {
        ..FIRST_SHORT_YEAR => 2000 + year,
        FIRST_SHORT_YEAR..100 => 1900 + year,
        _ => year,
    }
}

/// `Mar  1` or `Mar 14`.
#[inline(always)]
pub(super) fn syslog_day(text: &[u8; 6]) -> Option<Day> {
    let (month, [b' ', tens @ (b' ' | b'0'..=b'3'), ones @ b'0'..=b'9']) = name(text, &MONTHS)? else {
        return None;
    };
    Some(Day::new(None, month, i16::from((tens & 0x0f) * 10 + (ones - b'0'))))
}

#[inline]
fn month_first(mut found_year: Option<i16>, text: &[u8]) -> Option<(WrittenDate, Style, &[u8])> {
    let (month, after_month) = name(text, &MONTHS)?;
    let (separator, rest) = match after_month {
        [b' ', b' ', rest @ ..] | [b'.', b' ', rest @ ..] => (b' ', rest),
        [separator @ (b' ' | b'/' | b'-'), rest @ ..] => (*separator, rest),
        _ => return None,
    };
    let (day, mut rest) = small_number(rest)?;
    let is_syslog = separator == b' ' && text[3] == b' ' && rest.starts_with(b" ");
    rest = after_ordinal(rest);
    if found_year.is_none()
        && let Some((year, after)) =
            rest.strip_prefix(b",").unwrap_or(rest).strip_prefix(&[separator]).and_then(year)
    {
        (found_year, rest) = (Some(year), after);
    }
    let style = if is_syslog { Style::Syslog } else { Style::Words };
    Some((WrittenDate::Known(Day::new(found_year, month, day)), style, rest))
}

fn figures_first(text: &[u8]) -> Option<(WrittenDate, Style, &[u8])> {
    let pair = |at: usize| number(&text[at..at + 2]);
    let (date, style, rest) = match digit_count(text) {
        1 | 2 => day_or_month_first(text)?,
        4 => {
            let (year, rest) = year(text)?;
            if let Some(rest) = rest.strip_prefix("年".as_bytes()) {
                let (month, rest) = small_number(rest)?;
                let (day, rest) = small_number(rest.strip_prefix("月".as_bytes())?)?;
                let day = Some(Day::new(Some(year), month, day)).filter(Day::exists)?;
                return Some((
                    WrittenDate::Known(day),
                    Style::YearFirst,
                    rest.strip_prefix("日".as_bytes())?,
                ));
            }
            let (separator @ (b'-' | b'/' | b'.' | b':' | b' '), rest) = rest.split_first()? else {
                return None;
            };
            if *separator == b' ' || rest.first()?.is_ascii_alphabetic() {
                return month_first(Some(year), rest);
            }
            let (month, rest) = small_number(rest)?;
            let (day, rest) = small_number(rest.strip_prefix(&[*separator])?)?;
            (WrittenDate::Known(Day::new(Some(year), month, day)), Style::YearFirst, rest)
        }
        // Only a clock shows that six digits are a date.
        6 if text.len() > 6 => (
            WrittenDate::Known(Day::new(Some(full_year(pair(0))), pair(2), pair(4))),
            Style::Compact,
            &text[6..],
        ),
        8 | 12 | 14 | 17 => {
            let (year, _) = year(&text[..4])?;
            (WrittenDate::Known(Day::new(Some(year), pair(4), pair(6))), Style::Compact, &text[8..])
        }
        _ => return None,
    };
    date.readings().next().map(|_| (date, style, rest))
}

#[inline]
fn day_or_month_first(text: &[u8]) -> Option<(WrittenDate, Style, &[u8])> {
    let (first, rest) = small_number(text)?;
    let (separator, rest) = match after_ordinal(rest) {
        [separator @ (b' ' | b'/' | b'-' | b'.'), rest @ ..] => (Some(*separator), rest),
        rest => (None, rest),
    };
    let after_separator =
        |text| separator.map_or(Some(text), |separator| <[u8]>::strip_prefix(text, &[separator]));
    let short_year = |text: &[u8]| (digit_count(text) == 2).then(|| number(&text[..2]));
    if let Some((month, rest)) = name(rest, &MONTHS) {
        let last = after_separator(rest.strip_prefix(b",").unwrap_or(rest)).unwrap_or_default();
        // After a space, two digits may be the hour.
        let short = || short_year(last).filter(|_| separator != Some(b' ') || last.get(2) == Some(&b' '));
        let found = year(last).or_else(|| Some((full_year(short()?), &last[2..])));
        let (year, rest) = found.map_or((None, rest), |(year, rest)| (Some(year), rest));
        return Some((WrittenDate::Known(Day::new(year, month, first)), Style::Words, rest));
    }
    let (second, rest) =
        small_number(rest).filter(|_| separator.is_some_and(|separator| separator != b' '))?;
    let is_padded = text.len() - rest.len() == "01.03".len();
    let (date, rest) = match after_separator(rest) {
        Some(last) if let Some((year, rest)) = year(last) => {
            (WrittenDate::Figures(first, second, Some(year)), rest)
        }
        // Versions and addresses have such figures too, but seldom with their zeros.
        Some(last) if is_padded || separator == Some(b'/') => {
            (WrittenDate::Figures(first, second, Some(short_year(last)?)), &last[2..])
        }
        // ISO 8601 less its year, as Android writes it.
        None if is_padded && separator == Some(b'-') => {
            (WrittenDate::Known(Day::new(None, first, second)), rest)
        }
        None if is_padded => (WrittenDate::Figures(first, second, None), rest),
        _ => return None,
    };
    Some((date, Style::Figures, rest))
}

/// One of `names` or its first three letters or more, in any case. Counts from 1.
#[inline]
fn name<'a, const N: usize>(text: &'a [u8], names: &Words<N>) -> Option<(i16, &'a [u8])> {
    let start = text.first_chunk::<3>()?;
    let start = u32::from_le_bytes([start[0], start[1], start[2], 0]) | 0x20_2020;
    // All are compared, since a search would stop at a place that the processor cannot foresee.
    let matches =
        (0..N).fold(0u32, |matches, index| matches | u32::from(names.starts[index] == start) << index);
    let index = (matches != 0).then(|| matches.trailing_zeros() as usize)?;
    let (word, rest) =
        text.split_at(3 + text[3..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
    let is_it =
        word.len() == 3 || names.whole[index].as_bytes().get(..word.len())?.eq_ignore_ascii_case(word);
    is_it.then_some((index as i16 + 1, rest))
}

#[inline]
fn after_ordinal(text: &[u8]) -> &[u8] {
    match text {
        [b's', b't', rest @ ..] | [b'n' | b'r', b'd', rest @ ..] | [b't', b'h', rest @ ..] => rest,
        _ => text,
    }
}

#[inline]
pub(super) fn digit_count(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// Of at most four digits.
#[inline]
pub(super) fn number(digits: &[u8]) -> i16 {
    digits.iter().fold(0, |value, digit| value * 10 + i16::from(digit - b'0'))
}

/// One or two digits, and no more.
#[inline]
pub(super) fn small_number(text: &[u8]) -> Option<(i16, &[u8])> {
    let len = match text {
        [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..] => return None,
        [b'0'..=b'9', b'0'..=b'9', ..] => 2,
        [b'0'..=b'9', ..] => 1,
        _ => return None,
    };
    Some((number(&text[..len]), &text[len..]))
}

#[inline]
pub(super) fn year(text: &[u8]) -> Option<(i16, &[u8])> {
    if !matches!(text, [b'1', b'9', ..] | [b'2', b'0' | b'1', ..]) || digit_count(text) != 4 {
        return None;
    }
    Some((number(&text[..4]), &text[4..]))
}
