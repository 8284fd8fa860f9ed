//! The words, names and literals of KQL. Each reader consumes nothing unless it succeeds.

use jiff::SignedDuration;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { rest: text };
        cursor.advance(0);
        cursor
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// Runs `read`, and goes back to where it began if that fails.
    pub fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let start = *self;
        read(self).or_else(|| {
            *self = start;
            None
        })
    }

    /// Takes `phrase`, whose words and symbols are separated by spaces, if all of it comes next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        self.expect(phrase).is_some()
    }

    pub fn expect(&mut self, phrase: &str) -> Option<()> {
        self.attempt(|cursor| {
            phrase.split(' ').try_for_each(|token| {
                let after = cursor.rest.strip_prefix(token)?;
                let splits_a_word =
                    token.ends_with(is_word_char) && after.starts_with(|c| is_word_char(c) || c == '-');
                (!splits_a_word).then(|| cursor.advance(token.len()))
            })
        })
    }

    pub fn word(&mut self) -> Option<&'a str> {
        let length = self.rest.find(|c| !is_word_char(c)).unwrap_or(self.rest.len());
        let word = &self.rest[..length];
        self.advance(length);
        (length > 0).then_some(word)
    }

    /// An identifier, or any text in `['…']`.
    pub fn name(&mut self) -> Option<String> {
        self.attempt(|cursor| {
            if !cursor.eat("[") {
                return cursor.word().filter(|word| !word.starts_with(char::is_numeric)).map(str::to_owned);
            }
            let name = cursor.string()?;
            cursor.expect("]").map(|()| name)
        })
    }

    /// One string literal, or several in a row, which KQL joins.
    pub fn string(&mut self) -> Option<String> {
        let mut text = self.literal()?;
        text.extend(std::iter::from_fn(|| self.literal()));
        Some(text)
    }

    pub fn string_or_word(&mut self) -> Option<String> {
        self.string().or_else(|| self.word().map(str::to_owned))
    }

    pub fn guid(&mut self) -> Option<Uuid> {
        let guid = self.rest.get(..Hyphenated::LENGTH)?.parse().ok()?;
        self.advance(Hyphenated::LENGTH);
        Some(guid)
    }

    pub fn literal(&mut self) -> Option<String> {
        // A leading `h` only hides the literal from the service's logs.
        let literal = self.rest.strip_prefix(['h', 'H']).unwrap_or(self.rest);
        let (text, rest) = match (literal.strip_prefix("```"), literal.strip_prefix('@')) {
            (Some(raw), _) => raw.split_once("```").map(|(text, rest)| (text.to_owned(), rest))?,
            (_, Some(verbatim)) => unquote(verbatim, true)?,
            _ => unquote(literal, false)?,
        };
        self.advance(self.rest.len() - rest.len());
        Some(text)
    }

    /// Moves on by `length` bytes, then past white space and comments.
    fn advance(&mut self, length: usize) {
        self.rest = self.rest[length..].trim_start();
        while self.rest.starts_with("//") {
            self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest.trim_start());
        }
    }
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Splits a quoted literal off the front of `text`.
fn unquote(text: &str, is_verbatim: bool) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let quote = chars.next().filter(|c| matches!(c, '\'' | '"'))?;
    let mut value = String::new();
    loop {
        value.push(match chars.next()? {
            c if c == quote && is_verbatim && chars.as_str().starts_with(quote) => chars.next()?,
            c if c == quote => return Some((value, chars.as_str())),
            '\\' if !is_verbatim => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                c @ ('\\' | '\'' | '"') => c,
                _ => return None,
            },
            c => c,
        });
    }
}

/// Reads `(name <separator> value, …)`.
pub fn pairs<'a, T>(
    cursor: &mut Cursor<'a>,
    separator: &str,
    value: fn(&mut Cursor<'a>) -> Option<T>,
) -> Option<Vec<(String, T)>> {
    cursor.expect("(")?;
    let mut pairs = Vec::new();
    while pairs.is_empty() || cursor.eat(",") {
        let name = cursor.name()?;
        cursor.expect(separator)?;
        pairs.push((name, value(cursor)?));
    }
    cursor.expect(")").map(|()| pairs)
}

pub fn timespan(word: &str) -> Option<SignedDuration> {
    [('d', 86_400), ('h', 3_600), ('m', 60), ('s', 1)].into_iter().find_map(|(unit, seconds)| {
        let count: u32 = word.strip_suffix(unit)?.parse().ok()?;
        Some(SignedDuration::from_secs(i64::from(count) * seconds))
    })
}
