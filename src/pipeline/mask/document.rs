//! A text that is being masked, with the places of its names and values.
//!
//! Rules search the text with its escapes resolved. Their edits are made in the text as it is spelt, so all that
//! they do not touch stays byte for byte, and the places follow the edits.

use std::cmp::Reverse;
use std::ops::Range;

use super::escaping::Escaping;
use crate::limits;
use crate::parse::xml::{CDATA_END, CDATA_START};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn end(self) -> usize {
        self.end as usize
    }

    pub fn range(self) -> Range<usize> {
        self.start()..self.end()
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}

/// A name or a value, without its quotes. Tokens are in order, and none overlaps another.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub spelt: Span,
    pub decoded: Span,
    pub escaping: Escaping,
    pub is_name: bool,
    /// For a name in JSON or XML: the last token of its value.
    pub last: u32,
    /// For a name in JSON: where its object started.
    pub object: Option<u32>,
    /// It is part of JSON, CSV or XML, where a match stays in its own value.
    pub is_strict: bool,
    /// The mask's `fields` choose it.
    pub is_selected: bool,
    /// A field of the event is this very text, so nothing else has been cut from a decoded copy of it.
    pub is_shared: bool,
    pub is_changed: bool,
}

impl Token {
    pub fn value(spelt: Range<usize>, escaping: Escaping) -> Self {
        Self {
            spelt: spelt.clone().into(),
            decoded: spelt.into(),
            escaping,
            is_name: false,
            last: 0,
            object: None,
            is_strict: false,
            is_selected: false,
            is_shared: false,
            is_changed: false,
        }
    }

    pub fn name(spelt: Range<usize>, escaping: Escaping) -> Self {
        Self { is_name: true, ..Self::value(spelt, escaping) }
    }
}

/// A stretch of the spelt text that a field was cut from, and that is no token.
#[derive(Clone, Copy)]
pub struct Excerpt {
    pub spelt: Span,
    /// Rules see it as one more value.
    pub is_searched: bool,
    pub is_changed: bool,
}

#[derive(Clone, Copy)]
pub struct Edit {
    /// In the decoded text.
    pub old: Span,
    /// In [`Edits::text`].
    pub new: Span,
    /// The rule matched more than this.
    pub needs_context: bool,
}

#[derive(Default)]
pub struct Edits {
    pub list: Vec<Edit>,
    pub text: String,
}

impl Edits {
    pub fn push(&mut self, old: Range<usize>, new: &str, needs_context: bool) {
        if self.is_full() {
            return;
        }
        let start = self.text.len();
        self.text.push_str(new);
        self.list.push(Edit { old: old.into(), new: (start..self.text.len()).into(), needs_context });
    }

    /// From then on it takes no more, and so is incomplete.
    fn is_full(&self) -> bool {
        self.text.len() > limits::RECORD_BYTES || self.list.len() > limits::MASK_EDITS
    }

    /// Adds edits that the text around them has led to.
    pub fn extend<'a>(&mut self, edits: impl IntoIterator<Item = (Range<usize>, &'a str)>) {
        edits.into_iter().for_each(|(old, new)| self.push(old, new, true));
    }

    pub fn clear(&mut self) {
        self.list.clear();
        self.text.clear();
    }

    /// Puts them in order. Edits that overlap become one, with the text of the first and longest.
    pub fn merge(&mut self) {
        self.list.sort_unstable_by_key(|edit| (edit.old.start, Reverse(edit.old.end), edit.new.start));
        self.list.dedup_by(|next, kept| {
            let overlaps = next.old.start < kept.old.end || next.old.start == kept.old.start;
            if overlaps {
                kept.old.end = kept.old.end.max(next.old.end);
            }
            overlaps
        });
    }
}

/// A stretch of one text, and what stands for it in another.
#[derive(Clone, Copy)]
pub struct Rewrite {
    pub old: Span,
    pub new: Span,
}

#[derive(Default)]
pub struct Document {
    pub text: String,
    pub tokens: Vec<Token>,
    pub excerpts: Vec<Excerpt>,
    /// No token has an escape.
    pub is_plain: bool,
    /// Rules see JSON without the space between its tokens.
    pub hides_space: bool,
    /// Its escapes are a guess, so a match in the spelt text counts as much as one in the decoded.
    pub is_guessed: bool,
    /// What the last edits did to `text`.
    pub rewrites: Vec<Rewrite>,
    /// From `text` to `decoded`, which is not kept if there are none.
    escapes: Vec<Rewrite>,
    decoded: String,
    spare: String,
    draft: String,
    quoted: Vec<(usize, Escaping)>,
}

impl Document {
    /// Starts on another text, whose tokens are still to be found.
    pub fn reset(&mut self, text: &str) {
        self.text.clear();
        self.text.push_str(text);
        self.tokens.clear();
        self.excerpts.clear();
        self.escapes.clear();
        (self.is_plain, self.hides_space, self.is_guessed) = (false, false, false);
    }

    pub fn decoded(&self) -> &str {
        if self.escapes.is_empty() { &self.text } else { &self.decoded }
    }

    pub fn has_escapes(&self) -> bool {
        !self.escapes.is_empty()
    }

    pub fn value(&self, token: usize) -> &str {
        &self.decoded()[self.tokens[token].decoded.range()]
    }

    /// Resolves the escapes of the tokens.
    pub fn decode(&mut self) {
        let Self { text, tokens, escapes, decoded, .. } = self;
        escapes.clear();
        if self.is_plain && !self.hides_space {
            return tokens.iter_mut().for_each(|token| token.decoded = token.spelt);
        }
        decoded.clear();
        let (mut copied, mut gap_start) = (0, None);
        for token in tokens {
            let mut resolve = |old: Range<usize>, character: Option<char>| {
                decoded.push_str(&text[copied..old.start]);
                let start = decoded.len();
                decoded.extend(character);
                copied = old.end;
                escapes.push(Rewrite { old: old.into(), new: (start..decoded.len()).into() });
            };
            let (start, end) = (token.spelt.start(), token.spelt.end());
            for at in gap_start.unwrap_or(start)..start {
                if text.as_bytes()[at].is_ascii_whitespace() {
                    resolve(at..at + 1, None);
                }
            }
            let mut saved = 0;
            for (at, len, character) in token.escaping.escapes(&text[start..end]) {
                resolve(start + at..start + at + len, character);
                saved += len - character.map_or(0, char::len_utf8);
            }
            let decoded_end = decoded.len() + end - copied;
            token.decoded = (decoded_end - (end - start - saved)..decoded_end).into();
            let is_json = matches!(token.escaping, Escaping::JsonString | Escaping::JsonLiteral);
            gap_start = (self.hides_space && is_json).then_some(end);
        }
        if copied > 0 {
            decoded.push_str(&text[copied..]);
        }
    }

    /// Where a place in the spelt text is in the decoded. `Err` has the end of an escape that it is inside of.
    pub fn decoded_at(&self, at: usize) -> Result<usize, usize> {
        let before = &self.escapes[..self.escapes.partition_point(|escape| escape.old.start() < at)];
        match before.last() {
            Some(escape) if at < escape.old.end() => Err(escape.new.end()),
            Some(escape) => Ok(escape.new.end() + at - escape.old.end()),
            None => Ok(at),
        }
    }

    pub fn decoded_range(&self, spelt: Range<usize>) -> Range<usize> {
        let [start, end] = [spelt.start, spelt.end].map(|at| self.decoded_at(at).unwrap_or_else(|end| end));
        start..end
    }

    pub fn spelt_range(&self, decoded: Span) -> Range<usize> {
        let after = |count: usize, at: usize| match self.escapes[..count].last() {
            Some(escape) => escape.old.end() + at - escape.new.end(),
            None => at,
        };
        let start =
            after(self.escapes.partition_point(|escape| escape.new.end <= decoded.start), decoded.start());
        let end = after(self.escapes.partition_point(|escape| escape.new.start < decoded.end), decoded.end());
        start..end.max(start)
    }

    /// The tokens that share a byte with a stretch of the decoded text, or that are empty and inside it.
    pub fn overlapped(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.tokens.partition_point(|token| token.decoded.end() <= range.start);
        first..first + self.tokens[first..].partition_point(|token| token.decoded.start() < range.end)
    }

    /// The token that holds all of a stretch of the decoded text.
    pub fn holder(&self, range: &Range<usize>) -> Option<usize> {
        let index = self.tokens.partition_point(|token| token.decoded.end() < range.end);
        (self.tokens.get(index)?.decoded.start() <= range.start).then_some(index)
    }

    /// Lists the chosen values that have changed, in the order of their starts in the spelt text.
    pub fn list_chosen_changes(&self, list: &mut Vec<Span>) {
        let tokens = self.tokens.iter().filter(|own| own.is_selected && own.is_changed).map(|own| own.spelt);
        let excerpts = self.excerpts.iter().filter(|own| own.is_searched && own.is_changed);
        list.extend(tokens.chain(excerpts.map(|own| own.spelt)));
        list.sort_unstable_by_key(|span| span.start);
    }

    /// Whether the edits are complete, and earlier rules have not made the text too long for more.
    pub fn has_room_for(&self, edits: &Edits) -> bool {
        edits.list.is_empty() || !edits.is_full() && self.text.len() <= 2 * limits::RECORD_BYTES
    }

    /// Makes edits that have been merged. One inside a token is spelt as that token is.
    pub fn apply(&mut self, edits: &Edits) {
        let (mut out, mut draft) = (std::mem::take(&mut self.spare), std::mem::take(&mut self.draft));
        out.clear();
        self.rewrites.clear();
        let (mut rest, mut copied) = (&edits.list[..], 0);
        while let [first, ..] = rest {
            let index = self.holder(&first.old.range());
            let token = index.map(|index| self.tokens[index]);
            let count =
                token.map_or(1, |token| rest.partition_point(|edit| edit.old.end <= token.decoded.end));
            let (own, escaping) = (&rest[..count], token.map_or(Escaping::None, |token| token.escaping));
            rest = &rest[count..];

            if let (Some(index), Some(token)) = (index, token)
                && token.is_strict
                && matches!(escaping, Escaping::JsonLiteral | Escaping::Cell { .. })
                && let Some((quote, inside)) = escaping.quoting(self.edited(token, own, edits, &mut draft))
            {
                out.push_str(&self.text[copied..token.spelt.start()]);
                let start = out.len();
                out.push(quote);
                inside.encode(&draft, &mut out);
                out.push(quote);
                self.is_plain &= out.len() - start == draft.len() + 2;
                self.rewrites.push(Rewrite { old: token.spelt, new: (start..out.len()).into() });
                self.quoted.push((index, inside));
                copied = token.spelt.end();
                continue;
            }
            for edit in own {
                let (old, new) = (self.spelt_range(edit.old), &edits.text[edit.new.range()]);
                let old = old.start.max(copied)..old.end.max(copied);
                out.push_str(&self.text[copied..old.start]);
                let start = out.len();
                match escaping {
                    Escaping::Xml => self.spell_in_xml(old.clone(), new, &mut out),
                    _ => escaping.encode(new, &mut out),
                }
                self.is_plain &= out.len() - start == new.len();
                copied = old.end;
                self.rewrites.push(Rewrite { old: old.into(), new: (start..out.len()).into() });
            }
        }
        out.push_str(&self.text[copied..]);
        (self.spare, self.draft) = (std::mem::replace(&mut self.text, out), draft);
        self.follow_rewrites();
        self.decode();
    }

    /// Spells the replacement of `old` as its place needs, and keeps the marks of CDATA that it runs over.
    fn spell_in_xml(&self, old: Range<usize>, new: &str, out: &mut String) {
        let (before, after) =
            self.escapes.split_at(self.escapes.partition_point(|own| own.old.end() <= old.start));
        let after_text = &self.text[old.end..];
        let would_end_cdata =
            new.contains('>') || after_text.starts_with('>') || after_text.starts_with("]>");
        match before.last().is_some_and(|last| &self.text[last.old.range()] == CDATA_START) {
            false => Escaping::Xml.encode(new, out),
            true if would_end_cdata && (new.contains([']', '>']) || new.is_empty()) => {
                out.push_str(CDATA_END);
                Escaping::Xml.encode(new, out);
                out.push_str(CDATA_START);
            }
            true => out.push_str(new),
        }
        let marks =
            after.iter().take_while(|own| own.old.end() <= old.end).filter(|own| own.new.range().is_empty());
        out.extend(marks.map(|mark| &self.text[mark.old.range()]));
    }

    /// Whether a token of XML has space beside it, which its field may have kept.
    pub fn is_padded(&self, token: &Token) -> bool {
        let is_space = |at: usize| self.text.as_bytes().get(at).is_some_and(u8::is_ascii_whitespace);
        token.escaping == Escaping::Xml
            && (is_space(token.spelt.start().wrapping_sub(1)) || is_space(token.spelt.end()))
    }

    /// A token's value with its own edits made.
    fn edited<'a>(&self, token: Token, own: &[Edit], edits: &Edits, out: &'a mut String) -> &'a str {
        let (decoded, mut copied) = (self.decoded(), token.decoded.start());
        out.clear();
        for edit in own {
            out.extend([&decoded[copied..edit.old.start()], &edits.text[edit.new.range()]]);
            copied = edit.old.end();
        }
        out.push_str(&decoded[copied..token.decoded.end()]);
        out
    }

    fn follow_rewrites(&mut self) {
        let mut floor = 0;
        let untouched = self.tokens.partition_point(|token| token.spelt.end < self.rewrites[0].old.start);
        for token in &mut self.tokens[untouched..] {
            token.is_changed |= follow(&self.rewrites, &mut token.spelt);
            // Of the tokens that one edit ran over, the first keeps its text.
            token.spelt = Span { start: token.spelt.start.max(floor), end: token.spelt.end.max(floor) };
            floor = token.spelt.end;
        }
        for (index, inside) in self.quoted.drain(..) {
            let Token { spelt, escaping, .. } = &mut self.tokens[index];
            (*spelt, *escaping) = (Span { start: spelt.start + 1, end: spelt.end - 1 }, inside);
        }
        for excerpt in &mut self.excerpts {
            excerpt.is_changed |= follow(&self.rewrites, &mut excerpt.spelt);
        }
    }
}

/// Moves a span to where its text is now, with all of any rewrite that it overlaps. Returns whether there is one.
#[inline]
fn follow(rewrites: &[Rewrite], span: &mut Span) -> bool {
    let Span { start, end } = *span;
    let before = rewrites.partition_point(|rewrite| rewrite.old.end <= start && rewrite.old.start < start);
    let until = rewrites.partition_point(|rewrite| rewrite.old.start < end || rewrite.old.end <= end);
    let after = |count: usize, at: u32| {
        rewrites[..count].last().map_or(at, |last| last.new.end + at.saturating_sub(last.old.end))
    };
    let own = rewrites[before..until].first().filter(|first| first.old.start <= start);
    *span = Span { start: own.map_or(after(before, start), |first| first.new.start), end: after(until, end) };
    before < until
}
