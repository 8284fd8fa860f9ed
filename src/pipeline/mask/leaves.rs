//! The event's values, each tied to its place in a document. A field that was cut from the record takes its masked
//! text from there, so the two always agree and the text is searched once.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::document::{Document, Excerpt, Token};
use super::escaping::Escaping;
use super::markup::is_json;
use super::scope::{Containers, Path, Scope};
use crate::event::{Field, Kind, Value};
use crate::pipeline::editor::Editor;

/// A value with a text of its own: anything but an object or an array that a function has edited.
pub struct Leaf {
    pub field: Field,
    pub path: Path,
    pub is_selected: bool,
    /// It has its final value.
    pub is_done: bool,
    pub place: Option<Place>,
}

#[derive(Clone, Copy)]
pub enum Place {
    /// A token of JSON, CSV or XML.
    Token(usize),
    Excerpt(usize, Escaping),
}

/// Calls `leaf` for each leaf under `fields`, and then `object` with the members of the event and of each edited
/// object. Paths are worked out only `with_paths`.
pub struct Walk<L, O> {
    pub with_paths: bool,
    pub leaf: L,
    pub object: O,
}

impl<L: FnMut(&mut Editor, &mut Field, Path), O: FnMut(&mut Editor, &mut [Field], Path)> Walk<L, O> {
    pub fn run(&mut self, editor: &mut Editor, fields: &mut [Field], parent: Path, is_array: bool) {
        for (index, field) in fields.iter_mut().enumerate() {
            let path = match (self.with_paths, is_array) {
                (false, _) => Path::of(field.slot),
                (true, false) => parent.field(editor, field.slot),
                (true, true) => parent.item(editor, index),
            };
            if field.value.is_edited() {
                let is_array = field.value.kind == Kind::Array;
                field.value =
                    editor.edit_members(*field, |editor, members| self.run(editor, members, path, is_array));
            } else {
                (self.leaf)(editor, field, path);
            }
        }
        if !is_array {
            (self.object)(editor, fields, parent);
        }
    }
}

impl Leaf {
    /// Where it is in `text`, if it is a stretch of that very text.
    #[inline]
    pub fn span_in(&self, text: Value) -> Option<Range<usize>> {
        let value = self.field.value;
        let is_inside = value.is_written() && text.start <= value.start && value.end <= text.end;
        is_inside.then(|| (value.start - text.start) as usize..(value.end - text.start) as usize)
    }

    /// Most fields are whole tokens and come in the record's order, so they need no search. Returns whether it is one.
    #[inline]
    pub fn tie_in_order(&mut self, document: &mut Document, spelt: &Range<usize>, next: &mut usize) -> bool {
        *next +=
            document.tokens[*next..].iter().take_while(|token| token.spelt.start() < spelt.start).count();
        let is_own =
            |token: &Token| token.spelt.range() == *spelt && token.decoded.range().len() == spelt.len();
        let is_token = self.field.value.kind != Kind::Json && document.tokens.get(*next).is_some_and(is_own);
        if is_token {
            document.tokens[*next].is_shared = true;
            self.tie_to_token(document, *next);
        }
        is_token
    }

    /// Ties it to the stretch of the document that it was cut from, unless it must be masked on its own.
    pub fn tie(
        &mut self,
        editor: &mut Editor,
        scope: &Scope,
        document: &mut Document,
        spelt: Range<usize>,
        open: &mut Containers,
    ) {
        let decoded = document.decoded_range(spelt.clone());
        let (holder, touched) = (document.holder(&decoded), document.overlapped(&decoded));
        let is_strict = document.tokens[touched.clone()].last().is_some_and(|token| token.is_strict);
        let mut escaping = Escaping::None;
        match holder {
            Some(index)
                if document.tokens[index].spelt.range() == spelt && self.field.value.kind != Kind::Json =>
            {
                document.tokens[index].is_shared = true;
                // A value cut from the record's text with its escapes keeps them.
                if decoded.len() == spelt.len() {
                    return self.tie_to_token(document, index);
                }
            }
            _ if self.field.value.kind == Kind::Json => {
                let is_read = holder.is_none() && (is_strict || touched.is_empty());
                if is_read && !has_lone_surrogate(editor, self.field.value) {
                    document.tokens[touched].iter_mut().for_each(|token| token.is_shared = true);
                    self.tie_to_json(editor, scope, document, spelt, open);
                }
                return;
            }
            Some(index) if decoded.len() == spelt.len() => escaping = document.tokens[index].escaping,
            None if is_strict && self.is_selected => {
                let values = document.tokens[touched].iter_mut().filter(|token| !token.is_name);
                return values.for_each(|token| token.is_selected = true);
            }
            _ => {}
        }
        self.place = Some(Place::Excerpt(document.excerpts.len(), escaping));
        document.excerpts.push(Excerpt {
            spelt: spelt.into(),
            is_searched: self.is_selected,
            is_changed: false,
        });
    }

    pub fn tie_to_json(
        &mut self,
        editor: &mut Editor,
        scope: &Scope,
        document: &mut Document,
        spelt: Range<usize>,
        open: &mut Containers,
    ) {
        scope.select_json(editor, document, spelt.clone(), self.path, open);
        self.place = Some(Place::Excerpt(document.excerpts.len(), Escaping::None));
        document.excerpts.push(Excerpt { spelt: spelt.into(), is_searched: false, is_changed: false });
    }

    pub fn tie_to_token(&mut self, document: &mut Document, index: usize) {
        let token = &mut document.tokens[index];
        token.is_selected |= self.is_selected;
        self.place = Some(Place::Token(index));
        // In loose text an edit may run over several values, and each of them gets the replacement.
        if !token.is_strict {
            self.place = Some(Place::Excerpt(document.excerpts.len(), token.escaping));
            document.excerpts.push(Excerpt { spelt: token.spelt, is_searched: false, is_changed: false });
        }
    }

    /// Where it is now in the document, how it is spelt there, and whether it has changed.
    #[inline]
    pub fn find(&self, document: &Document) -> Option<(Range<usize>, Escaping, bool)> {
        Some(match self.place? {
            Place::Token(index) => {
                let token = &document.tokens[index];
                (token.spelt.range(), token.escaping, token.is_changed)
            }
            Place::Excerpt(index, escaping) => {
                let excerpt = &document.excerpts[index];
                (excerpt.spelt.range(), escaping, excerpt.is_changed)
            }
        })
    }

    /// Takes its masked text. `value` is that stretch of the document, in the scratch text.
    pub fn take(
        &mut self,
        editor: &mut Editor,
        spelt: &str,
        value: Value,
        escaping: Escaping,
        draft: &mut String,
    ) {
        let kind = match self.field.value.kind {
            Kind::Json if is_json(spelt) && spelt.starts_with(['{', '[']) => Kind::Json,
            Kind::Number if Escaping::JsonLiteral.quoting(spelt).is_none() => Kind::Number,
            // It is a literal of JSON that a string holds, and has got quotes there.
            Kind::Number | Kind::Bool
                if spelt.starts_with('"')
                    && let Ok(text) = serde_json::from_str::<String>(spelt) =>
            {
                self.field.value = editor.add_text(&text);
                return;
            }
            _ => Kind::Decoded,
        };
        self.field.value = Value { kind, ..value };
        if escaping.escapes(spelt).next().is_some() {
            draft.clear();
            escaping.decode(spelt, draft);
            self.field.value = editor.add_text(draft);
        }
    }
}

/// Such an escape is mended as the value is written, which a copy of the record would miss.
fn has_lone_surrogate(editor: &Editor, value: Value) -> bool {
    let places = editor.text().lone_surrogates;
    places.get(places.partition_point(|at| *at < value.start)).is_some_and(|at| *at < value.end)
}

/// Finds the tokens of the values that were decoded, and so have lost their place in the record.
#[derive(Default)]
pub struct DecodedTokens {
    hasher: RandomState,
    /// Each token with escapes, under the hash of its text, and under that of its name and text.
    by_hash: Vec<(u64, usize)>,
}

impl DecodedTokens {
    pub fn tie(&mut self, editor: &Editor, document: &mut Document, leaves: &mut [Leaf]) {
        let is_wanted =
            |leaf: &Leaf| !leaf.is_done && leaf.place.is_none() && leaf.field.value.kind == Kind::Decoded;
        if !document.has_escapes() || !leaves.iter().any(is_wanted) {
            return;
        }
        self.by_hash.clear();
        for (index, token) in document.tokens.iter().enumerate() {
            if !token.is_name && token.decoded.range().len() != token.spelt.range().len() {
                let hash = self.hasher.hash_one(document.value(index));
                let name = index.checked_sub(1).filter(|name| document.tokens[*name].is_name);
                let named = name.map(|name| self.hasher.hash_one((document.value(name), hash)));
                self.by_hash.extend([Some(hash), named].into_iter().flatten().map(|hash| (hash, index)));
            }
        }
        self.by_hash.sort_unstable();
        for leaf in leaves.iter_mut().filter(|leaf| is_wanted(leaf)) {
            let text = editor.str(leaf.field.value);
            let hash = self.hasher.hash_one(text);
            let named = self.hasher.hash_one((editor.names().name(leaf.field.slot), hash));
            // Of several tokens with its text and another name, none is known to be its own.
            let candidates = [named, hash].map(|hash| {
                let rest = &self.by_hash[self.by_hash.partition_point(|(own, _)| *own < hash)..];
                let is_own = |at: usize| rest.get(at).is_some_and(|(own, _)| *own == hash);
                (is_own(0) && !is_own(1)).then(|| rest[0].1)
            });
            if let Some(index) = candidates.into_iter().flatten().find(|index| document.value(*index) == text)
            {
                leaf.tie_to_token(document, index);
            }
        }
    }
}
