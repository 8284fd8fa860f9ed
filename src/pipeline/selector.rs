//! Lists of field names with wildcards, and the removal of fields by them, at any depth.
//!
//! What a list says about a field depends only on its path, so each worker decides that once and keeps it by slot.

use wildmatch::WildMatch;

use super::editor::Editor;
use super::field_name::with_dots;
use crate::event::{BySlot, Field, Names, Slot, Value, sift_fields};

/// The first pattern that matches a path decides, and one that starts with `!` decides against.
pub(super) struct Selector {
    patterns: Vec<Wildcard>,
    /// Where each worker keeps its selections.
    place: usize,
}

struct Wildcard {
    text: String,
    matcher: WildMatch,
    selects: bool,
}

/// What has been decided for one name.
#[derive(Clone, Copy)]
struct Selection {
    is_selected: bool,
    /// Something in such a value may be decided otherwise.
    opens_object: bool,
    opens_array: bool,
    /// It is selected, and opens nothing.
    is_selected_whole: bool,
}

type Selections = BySlot<Selection>;

impl Wildcard {
    fn has_dot(&self) -> bool {
        self.text.contains('.')
    }

    /// Whether it spells out `parent`, a path with a dot at its end.
    fn starts_with(&self, parent: &str) -> bool {
        self.text.starts_with(parent)
    }

    fn may_match_inside(&self, parent: &str) -> bool {
        let before_wildcard = self.text.split_once(['*', '?']);
        self.starts_with(parent) || before_wildcard.is_some_and(|(before, _)| parent.starts_with(before))
    }
}

impl Selector {
    pub fn new(given: &[String], place: usize) -> Self {
        let mut patterns = Vec::new();
        for pattern in given {
            let (text, selects) =
                pattern.strip_prefix('!').map_or((&pattern[..], true), |rest| (rest, false));
            // Brackets are an index, or a part of a flat name.
            let mut spellings = vec![text.to_owned(), with_dots(text).into_owned()];
            spellings.dedup();
            patterns.extend(spellings.into_iter().map(|text| Wildcard {
                matcher: WildMatch::new(&text),
                text,
                selects,
            }));
        }
        Self { patterns, place }
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// A field that no pattern matches goes with the object that it is in.
    #[inline]
    pub fn selects(&self, editor: &mut Editor, slot: Slot) -> bool {
        editor.with_state(self.place, |editor, selections| {
            self.selection(selections, editor.names(), slot).is_selected
        })
    }

    /// Lets `replace` change each selected field, and those inside them that a pattern with a dot reaches.
    pub fn replace(
        &self,
        editor: &mut Editor,
        fields: &mut [Field],
        replace: &impl Fn(&mut Editor, Value) -> Value,
    ) {
        editor.with_state(self.place, |editor, selections| {
            self.replace_in(selections, editor, fields, replace)
        });
    }

    fn replace_in(
        &self,
        selections: &mut Selections,
        editor: &mut Editor,
        fields: &mut [Field],
        replace: &impl Fn(&mut Editor, Value) -> Value,
    ) {
        for field in fields {
            let selection = self.selection(selections, editor.names(), field.slot);
            if selection.opens(editor, field.value) {
                field.value = edit_by_path(editor, *field, |editor, members| {
                    self.replace_in(selections, editor, members, replace)
                });
            } else if selection.is_selected {
                field.value = replace(editor, field.value);
            }
        }
    }

    #[inline]
    fn selection(&self, selections: &mut Selections, names: &Names, slot: Slot) -> Selection {
        *selections.get_or_insert_with(slot, || {
            let reaching = self.patterns.iter().filter(|pattern| pattern.selects && pattern.has_dot());
            Selection::new(self.decide(names, slot), names, slot, reaching)
        })
    }

    #[cold]
    fn decide(&self, names: &Names, slot: Slot) -> bool {
        let own = |slot| {
            let path = names.path(slot);
            self.patterns.iter().find(|pattern| pattern.matcher.matches(&path))
        };
        !self.is_empty()
            && std::iter::once(slot)
                .chain(names.ancestors(slot))
                .find_map(own)
                .is_some_and(|pattern| pattern.selects)
    }
}

impl Selection {
    /// `reaching` are the patterns that may look into nested values. Only one that names an array looks into it.
    #[cold]
    fn new<'a>(
        is_selected: bool,
        names: &Names,
        slot: Slot,
        mut reaching: impl Iterator<Item = &'a Wildcard> + Clone,
    ) -> Self {
        let parent = names.path(slot) + ".";
        let opens_object = reaching.clone().any(|pattern| pattern.may_match_inside(&parent));
        let opens_array = reaching.any(|pattern| pattern.starts_with(&parent));
        Self {
            is_selected,
            opens_object,
            opens_array,
            is_selected_whole: is_selected && !opens_object && !opens_array,
        }
    }

    #[inline(always)]
    fn opens(self, editor: &Editor, value: Value) -> bool {
        value.is_nested() && if editor.text().is_object(value) { self.opens_object } else { self.opens_array }
    }
}

/// As [`Editor::edit_members`], but an array's items have the slots of `items.0`, `items.1` and so on.
fn edit_by_path(
    editor: &mut Editor,
    nested: Field,
    edit: impl FnOnce(&mut Editor, &mut Vec<Field>),
) -> Value {
    editor.edit_members(nested, |editor, members| {
        if editor.text().is_array(nested.value) {
            for (index, item) in members.iter_mut().enumerate() {
                item.slot =
                    editor.store().names.slot(nested.slot, itoa::Buffer::new().format(index).as_bytes());
            }
        }
        edit(editor, members);
    })
}

/// A function's `keep` and `remove`. `keep` beats `remove`.
pub(super) struct Sieve {
    pub keep: Selector,
    pub remove: Selector,
    /// What `keep` does not name goes too.
    pub is_exclusive: bool,
    /// Where each worker keeps its selections. A selected field is one that stays.
    pub place: usize,
}

impl Sieve {
    pub fn is_empty(&self) -> bool {
        self.remove.is_empty() && !self.is_exclusive
    }

    pub fn sift(&self, editor: &mut Editor, fields: &mut Vec<Field>) {
        editor.with_state(self.place, |editor, selections| self.sift_all(selections, editor, fields));
    }

    /// What is left of the field.
    pub fn sift_one(&self, editor: &mut Editor, field: Field) -> Option<Value> {
        editor.with_state(self.place, |editor, selections| self.left_of(selections, editor, field))
    }

    fn sift_all(&self, selections: &mut Selections, editor: &mut Editor, fields: &mut Vec<Field>) {
        let is_untouched = |selections: &Selections, slot| {
            selections.get(slot).is_some_and(|selection| selection.is_selected_whole)
        };
        sift_fields(fields, selections, is_untouched, |selections, field| {
            self.left_of(selections, editor, field)
        });
    }

    #[inline(always)]
    fn left_of(&self, selections: &mut Selections, editor: &mut Editor, field: Field) -> Option<Value> {
        let selection =
            *selections.get_or_insert_with(field.slot, || self.decide(editor.names(), field.slot));
        if !selection.opens(editor, field.value) {
            return selection.is_selected.then_some(field.value);
        }
        let mut stays = selection.is_selected;
        let left = edit_by_path(editor, field, |editor, members| {
            self.sift_all(selections, editor, members);
            stays |= !members.is_empty();
        });
        stays.then_some(left)
    }

    #[cold]
    fn decide(&self, names: &Names, slot: Slot) -> Selection {
        let stays = self.keep.decide(names, slot) || !self.is_exclusive && !self.remove.decide(names, slot);
        let patterns = self.keep.patterns.iter().chain(&self.remove.patterns);
        let has_dot = patterns.clone().any(Wildcard::has_dot);
        Selection::new(stays, names, slot, patterns.filter(|_| has_dot))
    }
}
