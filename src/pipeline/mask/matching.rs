//! Turns one rule's matches in a document into edits.
//!
//! The rule sees each token as decoded, and then the whole text, for what spans a name and its value or several
//! values.

use std::ops::Range;

use super::document::{Document, Edits, Token};
use super::escaping::Escaping;
use super::markup::{Markup, Open};
use super::placement::{Overrun, change, is_strict_at, place};
use super::record::may_have_markup_escapes;
use super::rule::{Search, counts_in_name};

/// How many times JSON or XML may be wrapped in a string and still be read as such.
const EMBEDDING_DEPTH: usize = 8;

/// What a rule covers besides the selected tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Nothing,
    /// Everything, if the rule says what a secret looks like.
    Distinctive,
    Everything,
}

/// Buffers that outlive an event.
#[derive(Default)]
pub struct Buffers {
    pub edits: Edits,
    /// The matches in the whole decoded text, and those in single values.
    hits: Vec<Range<usize>>,
    own_hits: Vec<Range<usize>>,
    replacement: String,
    draft: String,
    open: Vec<Open>,
    embedded: Option<Box<(Document, Buffers)>>,
}

impl Buffers {
    /// Leaves the rule's edits in `edits`, unmerged.
    pub fn find(&mut self, search: &mut Search, document: &Document, reach: Reach) {
        self.find_at(search, document, reach, 0);
    }

    fn find_at(&mut self, search: &mut Search, document: &Document, reach: Reach, depth: usize) {
        self.edits.clear();
        self.hits.clear();
        self.own_hits.clear();
        let rule = search.rule;
        let is_wide = reach == Reach::Everything || reach == Reach::Distinctive && rule.is_distinctive;
        search.each(document.decoded(), |_, hit| self.hits.push(hit));
        // An anchor means the whole record, unless the rule describes a whole value.
        let is_strict = document.tokens.last().is_some_and(|token| token.is_strict);
        let sees_all =
            is_wide && (!rule.is_anchored || rule.is_whole_value && (is_strict || self.hits.is_empty()));
        let mut matcher = Matcher { document, buffers: self, is_wide, sees_all, depth };
        matcher.search_tokens(search);
        matcher.search_excerpts(search);
        if is_wide || rule.is_distinctive {
            matcher.search_across(search);
            matcher.search_spelt(search);
        }
    }
}

struct Matcher<'a> {
    document: &'a Document,
    buffers: &'a mut Buffers,
    /// It may edit any token.
    is_wide: bool,
    /// It searches every token on its own.
    sees_all: bool,
    depth: usize,
}

impl Matcher<'_> {
    fn sees(&self, token: &Token) -> bool {
        self.sees_all || token.is_selected
    }

    fn search_tokens(&mut self, search: &mut Search) {
        let document = self.document;
        let may_hide_more = !document.is_plain && may_have_markup_escapes(document.decoded());
        if search.rule.needs_values || may_hide_more {
            return (0..document.tokens.len()).for_each(|index| self.search_token(search, index, None));
        }
        // A token that no match in the whole text touches has none of its own.
        let mut next = 0;
        for hit in 0..self.buffers.hits.len() {
            let (hits, touched) = (&self.buffers.hits, document.overlapped(&self.buffers.hits[hit]));
            // Most often it is the only match in its token, which then needs no search of its own.
            let only = document.tokens[touched.clone()].first().and_then(|token| {
                let (start, end) = (token.decoded.start(), token.decoded.end());
                let is_alone = hits.get(hit + 1).is_none_or(|later| later.start >= end);
                (is_alone && start <= hits[hit].start && hits[hit].end <= end)
                    .then(|| hits[hit].start - start..hits[hit].end - start)
            });
            (touched.start.max(next)..touched.end)
                .for_each(|index| self.search_token(search, index, only.clone()));
            next = touched.end.max(next);
        }
    }

    /// `only` is its one match, if that is known.
    fn search_token(&mut self, search: &mut Search, index: usize, only: Option<Range<usize>>) {
        let token = &self.document.tokens[index];
        let (start, text) = (token.decoded.start(), self.document.value(index));
        if !self.sees(token) || self.search_embedded(search, start, text) {
            return;
        }
        let mut replace = |search: &mut Search, found: Range<usize>| {
            let whole = start + found.start..start + found.end;
            self.buffers.own_hits.extend((!token.is_name).then(|| whole.clone()));
            if !token.is_name || counts_in_name(text, &found) {
                search.replace(text, found, &mut self.buffers.replacement);
                if let Some((old, new)) = change(self.document.decoded(), &whole, &self.buffers.replacement) {
                    self.buffers.edits.push(old.clone(), new, old != whole);
                }
            }
        };
        match only {
            Some(found) => replace(search, found),
            None => search.each(text, replace),
        }
    }

    /// Reads a value that holds JSON, XML or escapes of its own in that format. Returns `false` if it is plain text.
    fn search_embedded(&mut self, search: &mut Search, start: usize, text: &str) -> bool {
        let rule = search.rule;
        if self.depth == EMBEDDING_DEPTH || rule.is_anchored && !rule.is_whole_value {
            return false;
        }
        let markup = Markup::find(text);
        let is_escape = |at: usize| matches!(text.as_bytes().get(at + 1), Some(b'"' | b'=' | b'u' | b'/'));
        if markup.is_none() && !memchr::memchr_iter(b'\\', text.as_bytes()).any(is_escape)
            || search.first(text) == Some(0..text.len())
        {
            return false;
        }
        let Buffers { embedded, edits, own_hits, open, .. } = &mut *self.buffers;
        let (inner, buffers) = &mut **embedded.get_or_insert_default();
        inner.reset(text);
        match markup {
            Some((markup, at)) => {
                inner.tokens.extend((at > 0).then(|| Token::value(0..at, Escaping::None)));
                inner.read_markup(markup, at, true, open);
            }
            None => inner.tokens.push(Token::value(0..text.len(), Escaping::Unknown)),
        }
        (inner.is_guessed, inner.hides_space) = (markup.is_none(), rule.has_json_name);
        inner.decode();
        buffers.find_at(search, inner, Reach::Everything, self.depth + 1);
        if !(buffers.hits.is_empty() && buffers.edits.list.is_empty()) {
            own_hits.push(start..start + text.len());
        }
        if !inner.has_room_for(&buffers.edits) {
            search.editor.spend_all();
        } else if !buffers.edits.list.is_empty() {
            buffers.edits.merge();
            inner.apply(&buffers.edits);
            for rewrite in &inner.rewrites {
                let old = start + rewrite.old.start()..start + rewrite.old.end();
                edits.push(old, &inner.text[rewrite.new.range()], true);
            }
        }
        true
    }

    fn search_excerpts(&mut self, search: &mut Search) {
        let document = self.document;
        for excerpt in document.excerpts.iter().filter(|excerpt| excerpt.is_searched) {
            let range = document.decoded_range(excerpt.spelt.range());
            let text = &document.decoded()[range.clone()];
            let own_hits = self.buffers.own_hits.len();
            let is_embedded =
                document.holder(&range).is_some() && self.search_embedded(search, range.start, text);
            self.buffers.own_hits.truncate(own_hits);
            if !is_embedded {
                search.each(text, |search, found| {
                    search.replace(text, found.clone(), &mut self.buffers.replacement);
                    self.place(range.start + found.start..range.start + found.end, Overrun::EveryValue, true);
                });
            }
        }
    }

    /// The matches that no token has seen for itself.
    fn search_across(&mut self, search: &mut Search) {
        let (document, decoded, rule) = (self.document, self.document.decoded(), search.rule);
        let mut next_name = 0;
        for hit in 0..self.buffers.hits.len() {
            let hit = self.buffers.hits[hit].clone();
            if let Some(holder) =
                document.holder(&hit).map(|holder| &document.tokens[holder]).filter(|own| self.sees(own))
            {
                // What the pattern looks around for may lie outside the value.
                if rule.pattern.backtracks() && !holder.is_name && !overlaps(&self.buffers.own_hits, &hit) {
                    search.replace(decoded, hit.clone(), &mut self.buffers.replacement);
                    self.place(hit, Overrun::OneValue, true);
                }
                continue;
            }
            let touched = document.overlapped(&hit);
            let mut is_matched = overlaps(&self.buffers.own_hits, &hit);
            if is_strict_at(document, hit.start) {
                for name in (touched.start.max(next_name)..touched.end).filter(|_| rule.may_span) {
                    is_matched |= self.search_pair(search, name);
                }
                next_name = touched.end.max(next_name);
            } else if let Some(first) = document.tokens[touched.clone()].first() {
                // All that it adds to a value's own match may be a closing quote.
                let (start, end) = (first.decoded.start(), first.decoded.end().min(hit.end));
                is_matched &= start <= hit.start && !decoded[end..hit.end].contains(char::is_alphanumeric);
            }
            if !is_matched {
                search.replace(decoded, hit.clone(), &mut self.buffers.replacement);
                self.place(hit.clone(), self.overrun(search, &hit), false);
            }
        }
    }

    /// Shows the rule one name with its value, and the punctuation around them. Returns whether it matched.
    fn search_pair(&mut self, search: &mut Search, index: usize) -> bool {
        let (tokens, decoded) = (&self.document.tokens, self.document.decoded());
        let (name, last) = (&tokens[index], tokens[index].last as usize);
        if !name.is_name || last <= index {
            return false;
        }
        let start = index.checked_sub(1).map_or(0, |before| tokens[before].decoded.end());
        let next = tokens.get(last + 1).map_or(decoded.len(), |next| next.decoded.start().saturating_sub(1));
        let end = decoded.ceil_char_boundary(next.max(tokens[last].decoded.end() + 1));
        let pair = &decoded[start..end];
        let (value_start, mut is_matched) = (tokens[index + 1].decoded.start(), false);
        search.each(pair, |search, found| {
            let hit = start + found.start..start + found.end;
            let spans = hit.start < name.decoded.end() && hit.end >= value_start;
            if spans && (search.rule.has_markup || !overlaps(&self.buffers.own_hits, &hit)) {
                is_matched = true;
                search.replace(pair, found, &mut self.buffers.replacement);
                self.place(hit, Overrun::EveryValue, false);
            }
        });
        is_matched
    }

    /// A rule may be written for the text with its escapes, or need them to get past a line break.
    fn search_spelt(&mut self, search: &mut Search) {
        let document = self.document;
        if !document.has_escapes() {
            return;
        }
        search.each(&document.text, |search, found| {
            let hit = document.decoded_range(found.clone());
            let is_seen = overlaps(&self.buffers.hits, &hit) && !document.is_guessed;
            if is_seen || document.decoded_at(found.start).is_err() {
                return;
            }
            search.replace(&document.text, found.clone(), &mut self.buffers.draft);
            let Buffers { draft, replacement, .. } = &mut *self.buffers;
            let Some((old, new)) = change(&document.text, &found, draft) else { return };
            // The text that two escapes start with is not kept without the rest of it.
            let start = (found.start..=old.start).rev().find(|at| document.decoded_at(*at).is_ok());
            let start = start.unwrap_or(found.start);
            let new = &draft[start - found.start..old.start - found.start + new.len()];
            let old = document.decoded_range(start..old.end);
            replacement.clear();
            let escaping = document.holder(&old).map(|holder| document.tokens[holder].escaping);
            escaping.filter(|_| !document.is_guessed).unwrap_or(Escaping::None).decode(new, replacement);
            self.place(old, self.overrun(search, &hit), false);
        });
    }

    /// Makes edits of a match in the decoded text, and of the replacement that is in the buffers.
    fn place(&mut self, hit: Range<usize>, overrun: Overrun, is_selected: bool) {
        let Buffers { replacement, edits, .. } = &mut *self.buffers;
        place(self.document, hit, replacement, overrun, is_selected || self.is_wide, edits);
    }

    /// For a match that neither a value nor a pair has on its own.
    fn overrun(&self, search: &Search, hit: &Range<usize>) -> Overrun {
        let touched = &self.document.tokens[self.document.overlapped(hit)];
        let starts_in_value =
            touched.first().is_some_and(|first| !first.is_name && first.decoded.start() <= hit.start);
        match search.rule {
            rule if rule.pattern.backtracks() => Overrun::EveryValue,
            rule if !rule.may_span || starts_in_value && touched.len() > 1 => Overrun::Ignore,
            rule if rule.has_separator && rule.has_markup && !starts_in_value => Overrun::EveryValue,
            _ => Overrun::OneValue,
        }
    }
}

/// `ranges` are in order.
fn overlaps(ranges: &[Range<usize>], range: &Range<usize>) -> bool {
    ranges.get(ranges.partition_point(|own| own.end <= range.start)).is_some_and(|own| own.start < range.end)
}
