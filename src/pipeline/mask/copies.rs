//! Carries what a rule changed in the record into fields that have no place there, such as those that a function
//! cut from a decoded value. `password=\S+` does not match the field `password`, so the old text is looked for.

use std::ops::Range;

use super::document::{Document, Edit, Edits};
use super::needles::Needles;

/// A shorter text is in many a value by chance, so it counts only as a whole value.
const SURE_BYTES: usize = 4;

struct Change {
    rule: usize,
    old: Range<usize>,
    new: Range<usize>,
    is_whole_value: bool,
}

#[derive(Default)]
pub struct Changes {
    list: Vec<Change>,
    text: String,
}

impl Changes {
    pub fn clear(&mut self) {
        self.list.clear();
        self.text.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// Notes edits that are about to be made. Unless `is_all_wanted`, it leaves those that the rule finds unaided.
    pub fn note(&mut self, rule: usize, document: &Document, edits: &Edits, is_all_wanted: bool) {
        let is_padded = |edit: &Edit| {
            document.holder(&edit.old.range()).is_some_and(|own| document.is_padded(&document.tokens[own]))
        };
        for edit in edits.list.iter().filter(|edit| is_all_wanted || edit.needs_context || is_padded(edit)) {
            let mut values = document.tokens[document.overlapped(&edit.old.range())].iter();
            if edit.old.range().is_empty() || values.all(|token| token.is_name || token.is_shared) {
                continue;
            }
            let (start, old) = (self.text.len(), &document.decoded()[edit.old.range()]);
            self.text.extend([old, &edits.text[edit.new.range()]]);
            let new = start + old.len()..self.text.len();
            let mut add = |old: Range<usize>, is_whole_value| {
                self.list.push(Change { rule, old, new: new.clone(), is_whole_value });
            };
            add(start..new.start, old.len() < SURE_BYTES);
            // A field may be one word of a match that ran over several.
            let mut at = start;
            for word in old.split([' ', '\t', '"', '=']) {
                let is_sure = word.len() >= SURE_BYTES || at == start && !word.is_empty();
                if is_sure && word.len() < old.len() {
                    add(at..at + word.len(), true);
                }
                at += word.len() + 1;
            }
        }
    }

    /// Adds an edit for each copy of a text that this rule changed, in the selected values or in all.
    pub fn find(&self, rule: usize, document: &Document, is_all_wanted: bool, edits: &mut Edits) {
        let mut changes: Vec<&Change> = self.list.iter().filter(|change| change.rule == rule).collect();
        if changes.is_empty() {
            return;
        }
        let old = |change: &Change| &self.text[change.old.clone()];
        changes.sort_by_key(|change| (old(change), change.is_whole_value));
        changes.dedup_by_key(|change| old(change));
        let parts = changes.iter().filter(|change| !change.is_whole_value);
        let parts = Needles::new(parts.map(|change| (old(change), *change)));
        for (index, token) in document.tokens.iter().enumerate() {
            if token.is_name || !(is_all_wanted || token.is_selected) {
                continue;
            }
            let (start, value) = (token.decoded.start(), document.value(index));
            let whole = [value, value.trim_ascii()].into_iter().find_map(|own| {
                let change = changes.binary_search_by_key(&own, |change| old(change)).ok()?;
                let start = own.as_ptr().addr() - value.as_ptr().addr();
                Some((start..start + own.len(), changes[change]))
            });
            for (place, change) in whole.into_iter().chain(parts.find(value)) {
                edits.push(start + place.start..start + place.end, &self.text[change.new.clone()], true);
            }
        }
    }
}
