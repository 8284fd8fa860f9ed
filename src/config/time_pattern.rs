//! Finds a time in a path, by a .NET date format between two pieces of constant text.

use std::path::Path;
use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::{SignedDuration, Timestamp, tz};

use super::Error;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const SPECIFIERS: &str = "yMdHhmsfFtzK";
/// As in .NET, two digits are a year up to this one.
const LAST_SHORT_YEAR: i32 = 2049;

#[derive(Clone, Debug, PartialEq)]
pub struct TimePattern {
    prefix: String,
    format: Vec<Token>,
    suffix: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    Literal(char),
    /// A specifier's letter, and how often it is repeated.
    Field(char, usize),
}

#[derive(Default)]
struct Reading {
    year: i32,
    month: Option<i32>,
    day: Option<i32>,
    hour: i32,
    minute: i32,
    second: i32,
    nanosecond: i32,
    is_afternoon: bool,
    offset_minutes: i32,
}

impl FromStr for TimePattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |why: &str| {
            Error::new(format!("the creation time pattern {why}, as in \"'logs/'yyyy/MM/dd'/'\""))
        };
        let parts: Vec<&str> = text.split('\'').filter(|part| !part.is_empty()).collect();
        let [prefix, written, suffix] = parts[..] else {
            return Err(wrong(
                "must be text in single quotes, a .NET date format, and text in single quotes",
            ));
        };
        let (mut format, mut chars) = (Vec::new(), written.chars());
        while let Some(c) = chars.next() {
            match format.last_mut() {
                _ if c == '\\' => format.extend(chars.next().map(Token::Literal)),
                Some(Token::Field(letter, count)) if *letter == c => *count += 1,
                _ if SPECIFIERS.contains(c) => format.push(Token::Field(c, 1)),
                _ => format.push(Token::Literal(c)),
            }
        }
        let has =
            |wanted| format.iter().any(|token| matches!(token, Token::Field(letter, _) if *letter == wanted));
        if !has('y') {
            return Err(wrong("needs a year"));
        }
        if has('d') && !has('M') {
            return Err(wrong("has a day but no month, which is `MM` (`mm` is minutes)"));
        }
        Ok(Self { prefix: prefix.to_owned(), format, suffix: suffix.to_owned() })
    }
}

impl TimePattern {
    pub fn find_in(&self, file: &Path) -> Option<Timestamp> {
        self.find(&std::path::absolute(file).ok()?.to_string_lossy())
    }

    /// The latest that a file can be from whose path has this time, so that a date with no year is the nearest to it.
    pub fn written_by(&self, time: Timestamp) -> Option<Timestamp> {
        let has_month = self.format.iter().any(|token| matches!(token, Token::Field('M', _)));
        // Readers allow a week more, which makes the end of a year that is all the path gives.
        time.checked_add(SignedDuration::from_hours(24 * if has_month { 183 } else { 358 })).ok()
    }

    /// The first from the left. A time with no offset is in UTC.
    pub fn find(&self, path: &str) -> Option<Timestamp> {
        path.char_indices().find_map(|(start, _)| {
            let (mut rest, mut reading) = (path[start..].strip_prefix(&self.prefix)?, Reading::default());
            for token in &self.format {
                match *token {
                    Token::Literal(c) => rest = rest.strip_prefix(c)?,
                    Token::Field(letter, count) => reading.take(letter, count, &mut rest)?,
                }
            }
            rest.starts_with(&self.suffix).then(|| reading.time())?
        })
    }
}

impl Reading {
    fn take(&mut self, letter: char, count: usize, rest: &mut &str) -> Option<()> {
        let abbreviated = if count == 3 { 3 } else { usize::MAX };
        let short_number = |rest: &mut &str| number(rest, count.min(2), 2);
        match (letter, count) {
            ('y', ..=2) => self.year = LAST_SHORT_YEAR - (LAST_SHORT_YEAR - short_number(rest)?) % 100,
            ('y', _) => self.year = number(rest, count, count.max(4))?,
            ('M', ..=2) => self.month = Some(short_number(rest)?),
            ('M', _) => self.month = Some(name(rest, &MONTHS, abbreviated)? + 1),
            ('d', ..=2) => self.day = Some(short_number(rest)?),
            ('d', _) => _ = name(rest, &WEEKDAYS, abbreviated)?,
            ('H', _) => self.hour = short_number(rest)?,
            ('h', _) => self.hour = short_number(rest).filter(|hour| *hour <= 12)? % 12,
            ('m', _) => self.minute = short_number(rest)?,
            ('s', _) => self.second = short_number(rest)?,
            ('t', _) => self.is_afternoon = name(rest, &["AM", "PM"], count)? == 1,
            ('f' | 'F', _) => {
                let fraction = digits(rest, if letter == 'f' { count } else { 0 }, count)?;
                self.nanosecond = format!("{fraction:0<9.9}").parse().ok()?;
            }
            ('K', _) if !rest.starts_with(['+', '-']) => *rest = rest.strip_prefix('Z').unwrap_or(rest),
            _ => {
                let sign = 1 - 2 * name(rest, &["+", "-"], 1)?;
                let (hours, mut minutes) = (short_number(rest)?, 0);
                if letter == 'K' || count > 2 {
                    *rest = rest.strip_prefix(':').unwrap_or(rest);
                    minutes = number(rest, 2, 2)?;
                }
                self.offset_minutes = sign * (hours * 60 + minutes);
            }
        }
        Some(())
    }

    fn time(&self) -> Option<Timestamp> {
        let hour = if self.is_afternoon { self.hour % 12 + 12 } else { self.hour };
        let [month, day, hour, minute, second] =
            [self.month.unwrap_or(1), self.day.unwrap_or(1), hour, self.minute, self.second]
                .map(|field| field as i8);
        let time =
            DateTime::new(self.year.try_into().ok()?, month, day, hour, minute, second, self.nanosecond)
                .ok()?;
        let offset = SignedDuration::from_mins(self.offset_minutes.into());
        tz::Offset::try_from(offset).ok()?.to_timestamp(time).ok()
    }
}

fn digits<'a>(rest: &mut &'a str, least: usize, most: usize) -> Option<&'a str> {
    let digits;
    (digits, *rest) = rest.split_at(rest.bytes().take(most).take_while(u8::is_ascii_digit).count());
    (digits.len() >= least).then_some(digits)
}

fn number(rest: &mut &str, least: usize, most: usize) -> Option<i32> {
    digits(rest, least, most)?.parse().ok()
}

/// Which of `names` comes next, each cut to `letters`.
fn name(rest: &mut &str, names: &[&str], letters: usize) -> Option<i32> {
    let mut names = (0..).zip(names.iter().map(|name| &name[..letters.min(name.len())]));
    let (index, name) =
        names.find(|(_, name)| rest.get(..name.len()).is_some_and(|next| next.eq_ignore_ascii_case(name)))?;
    *rest = &rest[name.len()..];
    Some(index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_valid_time_between_the_texts_is_taken() {
        for (pattern, path, expected) in [
            ("'values'yyyyMMdd'.parquet'", "/values/values19840101.parquet", Some("1984-01-01T00:00:00Z")),
            ("'/'yyyy/MM/dd'/'", "/2002/13/01/2002/12/01/a", Some("2002-12-01T00:00:00Z")),
            ("'y='yyyy/\\m=M/\\d=d'/'", "é/y=2020/m=2/d=29/a", Some("2020-02-29T00:00:00Z")),
            ("'_'dd-MMM-yy hh.mm tt'_'", "_05-mar-50 12.30 AM_", Some("1950-03-05T00:30:00Z")),
            ("'_'yyyy-MM-ddTHHmmss.FFFK'_'", "_2020-01-01T010203.5-01:30_", Some("2020-01-01T02:32:03.5Z")),
            ("'_'yyyyMM'.'", "_202003.csv", Some("2020-03-01T00:00:00Z")),
            ("'_'yyyyMMdd'.'", "_20210229.csv", None),
            ("'_'yyyyMMdd'.'", "_2021011.csv", None),
        ] {
            let found = pattern.parse::<TimePattern>().unwrap().find(path);
            assert_eq!(found, expected.map(|time| time.parse().unwrap()), "{pattern} in {path}");
        }
    }

    #[test]
    fn a_pattern_that_would_give_wrong_times_is_refused() {
        for pattern in ["yyyyMMdd", "'a'MMdd'b'", "'a'yyyymmdd'b'"] {
            assert!(pattern.parse::<TimePattern>().is_err(), "{pattern}");
        }
    }
}
