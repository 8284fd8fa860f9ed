//! Finds the names and values in JSON and XML. The parsers give no place for a name and stop at a mistake, while a
//! mask must reach every word, in a broken record too.

use serde::de::IgnoredAny;

use super::document::{Document, Token};
use super::escaping::Escaping;
use crate::event::json_plain_len;
use crate::limits;
use crate::parse::xml::{self, CDATA_END, CDATA_START};

/// How many opening braces are tried for the start of JSON at the end of a text.
const TRIED_STARTS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Markup {
    Json,
    Xml,
}

impl Markup {
    /// The JSON or XML that a text ends with, and where it starts. XML may be cut off.
    pub fn find(text: &str) -> Option<(Self, usize)> {
        let bytes = text.as_bytes();
        let first = text.len() - bytes.trim_ascii_start().len();
        let first_tag = || {
            let opens_tag = |at: &usize| {
                bytes.get(at + 1).is_some_and(|next| {
                    next.is_ascii_alphabetic() || !next.is_ascii() || b"?!_".contains(next)
                })
            };
            memchr::memchr_iter(b'<', bytes).find(opens_tag).map(|start| (Self::Xml, start))
        };
        let whole = match bytes.trim_ascii_end().last()? {
            b']' => is_json(text).then_some((Self::Json, first)),
            b'}' => {
                let mut starts = memchr::memchr_iter(b'{', bytes).take(TRIED_STARTS);
                starts.find(|start| is_json(&text[*start..])).map(|start| (Self::Json, start))
            }
            _ if xml::trim_end(bytes).ends_with(b">") && (text.contains("</") || text.contains("/>")) => {
                first_tag()
            }
            _ => None,
        };
        let is_broken_xml = |(_, start): &(Self, usize)| {
            let rest = &text[*start..];
            rest.contains("&#") || rest.contains(CDATA_START) || xml::is_meant(rest.as_bytes())
        };
        whole.or_else(|| first_tag().filter(is_broken_xml))
    }
}

pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// An object, an array or an element whose end is still to come.
#[derive(Clone, Copy)]
pub struct Open {
    /// The token that names it.
    name: Option<usize>,
    start: usize,
}

impl Document {
    /// Adds the tokens from `start` on, and returns whether they are strict. Past the depth limit they are loose
    /// text, since each level would be searched again.
    pub fn read_markup(
        &mut self,
        markup: Markup,
        start: usize,
        is_whole: bool,
        open: &mut Vec<Open>,
    ) -> bool {
        let first = self.tokens.len();
        open.clear();
        let depth = match markup {
            Markup::Json => read_json(self.text.as_bytes(), start, &mut self.tokens, open),
            Markup::Xml => read_xml(&self.text, start, &mut self.tokens, open),
        };
        let is_strict = is_whole && depth <= limits::NESTING_DEPTH;
        self.tokens[first..].iter_mut().for_each(|token| token.is_strict = is_strict);
        is_strict
    }
}

fn end_value(name: Option<usize>, tokens: &mut [Token]) {
    if let Some(name) = name {
        tokens[name].last = tokens.len() as u32 - 1;
    }
}

/// Returns how deep it is.
fn read_json(text: &[u8], mut at: usize, tokens: &mut Vec<Token>, open: &mut Vec<Open>) -> usize {
    let (first, mut name, mut depth) = (tokens.len(), None, 0);
    while let Some(byte) = text.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => {
                let end = string_end(text, at);
                tokens.push(Token::value(at..end, Escaping::JsonString));
                end_value(name.take(), tokens);
                at = end + 1;
            }
            b':' if let Some(token) = tokens[first..].last_mut() => {
                (token.is_name, token.object) = (true, open.last().map(|object| object.start as u32));
                name = Some(tokens.len() - 1);
            }
            b'{' | b'[' => {
                open.push(Open { name: name.take(), start });
                depth = depth.max(open.len());
            }
            b'}' | b']' => end_value(open.pop().and_then(|nested| nested.name), tokens),
            b',' | b':' | ..=b' ' => {}
            _ => {
                let is_inside = |byte: &&u8| !matches!(byte, b'"' | b',' | b':' | b'}' | b']' | ..=b' ');
                at += text[at..].iter().take_while(is_inside).count();
                match &text[start..at] {
                    b"null" => {}
                    // What stands here in a broken record may have been meant as a string.
                    word if word.contains(&b'\\') => tokens.push(Token::value(start..at, Escaping::Unknown)),
                    _ => tokens.push(Token::value(start..at, Escaping::JsonLiteral)),
                }
                end_value(name.take(), tokens);
            }
        }
    }
    depth
}

/// Where the closing quote is of a string whose text starts at `at`, or else the end of the text.
pub fn string_end(text: &[u8], mut at: usize) -> usize {
    while at < text.len() {
        at += json_plain_len(&text[at..]);
        match text.get(at) {
            Some(b'"') => return at,
            Some(b'\\') => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

/// Returns how deep it is, or more than any limit if a tag is so broken that its words may be no names.
fn read_xml(text: &str, mut at: usize, tokens: &mut Vec<Token>, open: &mut Vec<Open>) -> usize {
    let find = |start: usize, end: &str| text[start..].find(end).map_or(text.len(), |len| start + len);
    let mut depth = 0;
    while at < text.len() {
        // Text and CDATA make one value, so a secret may run from one into the other.
        let mut end = find(at, "<");
        while text[end..].starts_with(CDATA_START) {
            end = find(text.len().min(find(end, CDATA_END) + CDATA_END.len()), "<");
        }
        let value = text[at..end].trim_ascii_start();
        if !value.is_empty() {
            let start = end - value.len();
            tokens.push(Token::value(start..start + value.trim_ascii_end().len(), Escaping::Xml));
        }
        if text[end..].starts_with("<!--") {
            let inside = end + "<!--".len()..find(end + "<!--".len(), "-->");
            at = inside.end + "-->".len();
            tokens.push(Token::value(inside, Escaping::None));
        } else if end < text.len() {
            let first = tokens.len();
            at = read_tag(text, end, tokens, open);
            let is_bare =
                |(index, token): (usize, &Token)| token.is_name && token.last as usize != first + index + 1;
            let is_broken =
                !text[end..].starts_with("<!") && tokens[first..].iter().enumerate().skip(1).any(is_bare);
            depth = if is_broken { usize::MAX } else { depth.max(open.len()) };
        } else {
            break;
        }
    }
    depth
}

/// Returns where the tag at `start` ends.
fn read_tag(text: &str, start: usize, tokens: &mut Vec<Token>, open: &mut Vec<Open>) -> usize {
    let (bytes, first, mut at) = (text.as_bytes(), tokens.len(), start + 1);
    let is_punctuation = |byte: &u8| matches!(byte, b'>' | b'/' | b'=' | b'?' | b'"' | b'\'' | ..=b' ');
    while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'>') {
        if let b'"' | b'\'' = byte {
            let end = memchr::memchr(*byte, &bytes[at + 1..]).map_or(text.len(), |len| at + 1 + len);
            let name = tokens.len().checked_sub(1).filter(|name| tokens[*name].is_name);
            tokens.push(Token::value(at + 1..end, Escaping::Xml));
            end_value(name, tokens);
            at = end + 1;
        } else if is_punctuation(byte) {
            at += 1;
        } else {
            let end = at + bytes[at..].iter().take_while(|byte| !is_punctuation(byte)).count();
            tokens.push(Token::name(at..end, Escaping::Xml));
            at = end;
        }
    }
    let (tag, name) = (&text[start..at.min(text.len())], (first < tokens.len()).then_some(first));
    if tag.starts_with("</") {
        end_value(open.pop().and_then(|element| element.name), tokens);
    } else if tag.ends_with('/') || tag.starts_with("<?") || tag.starts_with("<!") {
        end_value(name, tokens);
    } else {
        open.push(Open { name, start });
    }
    at + 1
}
