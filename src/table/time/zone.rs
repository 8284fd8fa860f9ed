//! The zone that follows a time of day: an offset, an abbreviation or an IANA name.

use super::date::{digit_count, number};

/// By minutes east of UTC. One that is also a common word, such as `GET` or `CAT`, is left out.
const ABBREVIATIONS: [(i16, &[&str]); 27] = [
    (0, &["UTC", "GMT", "UT", "Z", "WET"]),
    (60, &["CET", "WEST", "MET", "MEZ", "WAT"]),
    (120, &["CEST", "EET", "MEST", "MESZ", "SAST"]),
    (180, &["EEST", "MSK", "TRT", "IDT"]),
    (210, &["IRST"]),
    (300, &["PKT"]),
    (345, &["NPT"]),
    (420, &["ICT", "WIB"]),
    (480, &["SGT", "HKT", "MYT", "PHT", "AWST", "WITA"]),
    (540, &["JST", "KST"]),
    (570, &["ACST"]),
    (600, &["AEST"]),
    (630, &["ACDT"]),
    (660, &["AEDT"]),
    (720, &["NZST"]),
    (780, &["NZDT"]),
    (-120, &["BRST"]),
    (-150, &["NDT"]),
    (-180, &["BRT", "ADT", "UYT", "CLST"]),
    (-210, &["NST"]),
    (-240, &["EDT", "CLT"]),
    (-300, &["EST", "CDT"]),
    (-360, &["MDT"]),
    (-420, &["MST", "PDT"]),
    (-480, &["PST", "AKDT"]),
    (-540, &["AKST"]),
    (-600, &["HST"]),
];
/// Several zones go by each of these.
const SHARED: [&str; 5] = ["AST", "BST", "CST", "GST", "IST"];
const REGIONS: [&str; 12] = [
    "Africa",
    "America",
    "Antarctica",
    "Asia",
    "Atlantic",
    "Australia",
    "Canada",
    "Etc",
    "Europe",
    "Indian",
    "Pacific",
    "US",
];
const LABEL_LETTERS: usize = 7;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Zone<'a> {
    #[default]
    Unstated,
    /// Minutes east of UTC.
    Offset(i16),
    Iana(&'a [u8]),
    /// It names no zone, or several.
    Label(&'a [u8]),
}

impl<'a> Zone<'a> {
    /// Takes nothing that could as well be the next word of a line.
    #[inline]
    pub fn read(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let word = text.strip_prefix(b" ").unwrap_or(text);
        match word.first()? {
            b'+' | b'-' => {
                let (minutes, rest) = offset(word).filter(|_| digit_count(&word[1..]) > 1)?;
                let is_count = word.len() - rest.len() == 3 && matches!(rest, [b' ', b'a'..=b'z', ..]);
                let is_usual = minutes % 15 == 0 && minutes.abs() <= 14 * 60 && ends_word(rest) && !is_count;
                // Go adds the zone's name.
                let rest = rest.strip_prefix(b" ").and_then(Self::named).map_or(rest, |(_, rest)| rest);
                (is_usual || word.len() == text.len()).then_some((Self::Offset(minutes), rest))
            }
            b'A'..=b'Z' => Self::named(word),
            _ => None,
        }
    }

    fn named(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let is_among = |names: &[&str]| names.iter().any(|name| name.as_bytes() == word);
        match rest {
            [b'+' | b'-', ..] if is_among(&["UTC", "GMT"]) => {
                offset(rest).map(|(minutes, rest)| (Self::Offset(minutes), rest))
            }
            [b'/', ..] if is_among(&REGIONS) => {
                let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte);
                let (name, rest) = text.split_at(text.iter().take_while(is_in_name).count());
                Some((Self::Iana(name), rest))
            }
            _ if word.len() > 4 || !ends_word(rest) => None,
            _ => match ABBREVIATIONS.iter().find(|(_, names)| is_among(names)) {
                Some((minutes, _)) => Some((Self::Offset(*minutes), rest)),
                None => is_among(&SHARED).then_some((Self::Label(word), rest)),
            },
        }
    }

    /// Any word of capitals, where its place shows that it is meant for a zone.
    pub fn label(text: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let text = text.strip_prefix(b" ")?;
        let (word, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_uppercase()).count());
        ((2..=LABEL_LETTERS).contains(&word.len()) && ends_word(rest)).then_some((Self::Label(word), rest))
    }
}

/// `+2`, `+02`, `+0200` or `+2:00`.
fn offset(text: &[u8]) -> Option<(i16, &[u8])> {
    let (sign, text) = text.split_first()?;
    let (figures, rest) = text.split_at(digit_count(text));
    let (hours, minutes, rest) = match (figures.len(), rest) {
        (1 | 2, [b':', after @ ..]) if digit_count(after) == 2 => (figures, &after[..2], &after[2..]),
        (1 | 2, _) if ends_word(rest) => (figures, &[][..], rest),
        (4, _) => (&figures[..2], &figures[2..], rest),
        _ => return None,
    };
    let (hours, minutes) = (number(hours), number(minutes));
    (hours < 24 && minutes < 60).then(|| ((hours * 60 + minutes) * if *sign == b'-' { -1 } else { 1 }, rest))
}

#[inline]
pub(super) fn ends_word(rest: &[u8]) -> bool {
    matches!(
        rest,
        [] | [
            b' ' | b'\t'
                | b'\x1b'
                | b'\r'
                | b'\n'
                | b':'
                | b','
                | b';'
                | b'|'
                | b']'
                | b')'
                | b'>'
                | b'"'
                | b'\'',
            ..
        ]
    )
}
