//! Finds the names of a table's columns in its first lines, and the delimiter if none is set.

use std::collections::HashSet;

use super::delimited::Dialect;
use super::slot_list::generated_name;
use crate::config::Parser;
use crate::event::Scratch;
use crate::flow::Header;
use crate::limits;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const SAMPLE_ROWS: usize = 24;
const MAX_TITLES: usize = 5;
/// A guess takes longer text, or more words, for a sentence.
const NAME_BYTES: usize = 80;
const NAME_WORDS: usize = 8;

/// The first rows of a text, as one delimiter splits them.
pub(super) struct HeaderSample {
    delimiter: u8,
    /// Those that hold something.
    rows: Vec<SampleRow>,
    /// The most common number of values, and how many rows have it.
    width: usize,
    votes: usize,
}

struct SampleRow {
    values: Vec<String>,
    end: usize,
}

pub(super) struct Preamble {
    pub header: Header,
    /// How much of the text holds no record.
    pub len: usize,
    /// How many lines above the header hold text.
    pub titles: usize,
}

impl HeaderSample {
    /// With the delimiter that splits the rows most evenly. Unless `is_whole`, the text may go on.
    pub fn take(parser: &Parser, text: &[u8], is_whole: bool) -> Self {
        let set =
            parser.delimiter().or((!parser.fields.is_empty() && parser.header != Some(true)).then_some(b','));
        let candidates = set.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
        let samples =
            candidates.iter().rev().map(|delimiter| Self::split(parser, *delimiter, text, is_whole));
        let merit = |sample: &Self| (sample.width > 1).then_some((sample.votes, sample.width));
        samples.max_by_key(merit).expect("there is a candidate")
    }

    fn split(parser: &Parser, delimiter: u8, text: &[u8], is_whole: bool) -> Self {
        let mut dialect = Dialect::new(parser, None);
        dialect.delimiter = delimiter;
        let (mut scratch, mut fields, mut rows, mut at) = (Scratch::default(), Vec::new(), Vec::new(), 0);
        while at < text.len() && rows.len() < SAMPLE_ROWS {
            fields.clear();
            let row = dialect.split(text, at, &mut scratch, &mut fields);
            if !row.is_settled && !is_whole {
                break;
            }
            let bytes = fields.iter().map(|field| scratch.text(text).bytes(field.value));
            let values: Vec<&[u8]> = if row.is_unclosed { vec![&text[at..row.end]] } else { bytes.collect() };
            // UTF-16 with no mark will lose its NULs in the rows too.
            let repaired = |value| String::from_utf8_lossy(value).replace("\r\0", "").replace('\0', "");
            let values: Vec<_> = values.into_iter().map(repaired).collect();
            if values.iter().any(|value| !value.trim_ascii().is_empty()) {
                rows.push(SampleRow { values, end: row.end });
            }
            at = row.end + 1;
        }
        name_last_column(&mut rows);
        let votes = |width: usize| rows.iter().filter(|row| row.values.len() == width).count();
        let (votes, width) =
            rows.iter().map(|row| (votes(row.values.len()), row.values.len())).max().unwrap_or_default();
        Self { delimiter, rows, width, votes }
    }

    /// The first row that is no title, by its index.
    fn top(&self) -> usize {
        let is_title = |row: &&SampleRow| {
            let filled = row.values.iter().filter(|value| !value.trim().is_empty()).count();
            let is_padded = filled == 1 && self.width > 1 && !row.values[0].is_empty();
            is_padded
                || row.values.len() != self.width
                    && (2 * filled <= self.width || row.values[0].starts_with('#'))
        };
        let titles = self.rows.iter().take_while(is_title).count();
        let is_under_titles =
            titles <= MAX_TITLES && self.rows.get(titles).is_some_and(SampleRow::may_be_names);
        if is_under_titles { titles } else { 0 }
    }

    /// Whether more rows could change what the first ones are taken for.
    pub fn is_too_short(&self, is_guess: bool) -> bool {
        match &self.rows[self.top()..] {
            [] => true,
            [only] => {
                if is_guess {
                    only.looks_like_names()
                } else {
                    only.may_be_names()
                }
            }
            [names, only] => names.may_be_names() && only.has_one_more_than(names),
            _ => false,
        }
    }

    /// Whether text of an unknown format is a table with a header.
    pub fn is_convincing(&self) -> bool {
        let Some((names, below)) = self.rows[self.top()..].split_first() else { return false };
        let fits = |row: &&SampleRow| {
            names.filled_len() <= row.values.len() && row.filled_len() <= names.values.len()
        };
        let rows: Vec<_> = below.iter().filter(fits).collect();
        let repeats_a_name = |row: &&&SampleRow| {
            let is_same = |(value, name): (&String, &String)| value == name && !name.is_empty();
            row.values != names.values && row.values.iter().zip(&names.values).any(is_same)
        };
        let has_numbers = rows.iter().any(|row| !row.may_be_names());
        let may_be_prose = self.top() > 0 || names.values.iter().any(|name| name.starts_with(' '));
        names.looks_like_names()
            && rows.iter().any(|row| row.values != names.values)
            && 2 * rows.len() >= below.len()
            && 2 * rows.iter().filter(repeats_a_name).count() < rows.len()
            && (has_numbers || !may_be_prose)
    }

    pub fn preamble(&self, parser: &Parser) -> Preamble {
        let (top, delimiter) = (self.top(), Some(char::from(self.delimiter)));
        let is_header =
            |row: &&SampleRow| parser.header.unwrap_or(parser.fields.is_empty() && row.may_be_names());
        let Some(row) = self.rows.get(top).filter(is_header) else {
            return Preamble { header: Header { delimiter, ..Header::default() }, len: 0, titles: 0 };
        };
        // A delimiter at the end of a line starts no column.
        let filled = self.rows[top..].iter().map(SampleRow::filled_len).max().unwrap_or_default();
        let written = &row.values[..filled.min(row.values.len())];
        let is_spaced = written.len() > 1 && written[1..].iter().all(|name| name.starts_with(' '));
        let names = distinct_names(written.iter().map(|name| name.trim().trim_matches('"')));
        Preamble {
            header: Header { names, delimiter, is_spaced, ..Header::default() },
            len: row.end,
            titles: top,
        }
    }
}

/// Windows' Event Viewer exports a last column, the message, that its header lacks. One long row may be a mistake.
fn name_last_column(rows: &mut [SampleRow]) {
    let Some((names, below)) = rows.split_first_mut() else { return };
    let is_event_viewers = names.values.last().is_some_and(|name| name == "Task Category");
    let has_words =
        |row: &SampleRow| row.values.last().is_some_and(|last| last.contains(char::is_alphabetic));
    if names.looks_like_names()
        && below.iter().all(|row| row.values.len() == names.values.len() + 1)
        && (is_event_viewers || below.len() > 1 && below.iter().any(has_words))
    {
        names.values.push(if is_event_viewers {
            "Message".into()
        } else {
            generated_name(names.values.len())
        });
    }
}

impl SampleRow {
    fn has_one_more_than(&self, other: &Self) -> bool {
        self.filled_len() == other.values.len() + 1
    }

    /// Without the empty values at its end.
    fn filled_len(&self) -> usize {
        self.values.iter().rposition(|value| !value.trim().is_empty()).map_or(0, |last| last + 1)
    }

    /// No value is a number, a time or an address. A year is a common name.
    fn may_be_names(&self) -> bool {
        !self.values.iter().map(|value| value.trim()).any(|value| {
            let is_year = value.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
            let is_figure = |c: char| c.is_ascii_digit() || " .,:/+-TZ".contains(c);
            value.contains(|c: char| c.is_ascii_digit())
                && value.chars().all(is_figure)
                && !is_year
                && !value.starts_with(['T', 'Z'])
        })
    }

    fn looks_like_names(&self) -> bool {
        let is_name = |name: &String| {
            let has_clock = name.as_bytes().windows(2).any(|pair| matches!(pair, [b':', b'0'..=b'9']));
            name.len() <= NAME_BYTES
                && name.split_whitespace().count() <= NAME_WORDS
                && !(has_clock || name.contains(['=', '{', '<', '"']))
        };
        self.values.iter().filter(|name| !name.trim().is_empty()).count() > 1
            && self.values.iter().all(is_name)
            && self.may_be_names()
    }
}

/// A name for each column: `field3` for one that has none, and `host_2` for the second `host`.
pub(super) fn distinct_names(written: impl Iterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut copies = foldhash::HashMap::default();
    let names = written.take(limits::TABLE_COLUMNS).enumerate().map(|(index, written)| {
        let written = written.as_ref();
        let base = if written.is_empty() { generated_name(index) } else { written.to_owned() };
        let mut name = base.clone();
        while !taken.insert(name.clone()) {
            let copy = copies.entry(base.clone()).and_modify(|copy| *copy += 1).or_insert(2);
            name = format!("{base}_{copy}");
        }
        name
    });
    names.collect()
}
