//! Lists of field names with wildcards, and the removal of fields by them, at any depth.
//!
//! What a list says about a field depends only on its path, so each worker decides that once and keeps it by slot.

use super::editor::Editor;
use super::wildcards::{Open, Parents, Wildcards};
use crate::event::{BySlot, Field, Names, Slot, Value, sift_fields};

/// The first pattern that matches a path decides, and one that starts with `!` decides against.
pub(super) struct Selector {
    patterns: Wildcards,
    /// Where each worker keeps its selections.
    place: usize,
}

/// What has been decided for one name.
#[derive(Clone, Copy)]
struct Selection {
    is_selected: bool,
    /// Something in such a value may be decided otherwise.
    opens_object: bool,
    opens_array: bool,
    /// Some pattern may still match a path inside it.
    is_open: bool,
    /// It is selected, and opens nothing.
    is_selected_whole: bool,
}

/// One worker's, for a selector or a sieve.
#[derive(Default)]
struct Selections {
    by_slot: BySlot<Selection>,
    /// For each list of patterns.
    parents: [Parents; 2],
}

impl Selector {
    pub fn new(given: &[String], place: usize) -> Self {
        Self { patterns: Wildcards::new(given), place }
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

    /// Lets `replace` change each selected field. It goes `depth` levels into objects and arrays, and further where a
    /// pattern with a dot reaches.
    pub fn replace(
        &self,
        editor: &mut Editor,
        fields: &mut [Field],
        depth: usize,
        replace: &mut impl FnMut(&mut Editor, Field) -> Value,
    ) {
        editor.with_state(self.place, |editor, selections| {
            self.replace_in(selections, editor, fields, depth, replace)
        });
    }

    fn replace_in(
        &self,
        selections: &mut Selections,
        editor: &mut Editor,
        fields: &mut [Field],
        depth: usize,
        replace: &mut impl FnMut(&mut Editor, Field) -> Value,
    ) {
        for field in fields {
            let selection = self.selection(selections, editor.names(), field.slot);
            let goes_in =
                depth > 0 && field.value.is_nested() && (selection.is_selected || selection.is_open);
            if goes_in || selection.opens(editor, field.value) {
                field.value = edit_by_path(editor, *field, |editor, members| {
                    self.replace_in(selections, editor, members, depth.saturating_sub(1), replace)
                });
            } else if selection.is_selected {
                field.value = replace(editor, *field);
            }
        }
    }

    #[inline]
    fn selection(&self, selections: &mut Selections, names: &Names, slot: Slot) -> Selection {
        *selections.by_slot.get_or_insert_with(slot, || {
            let progress = self.patterns.judge(&mut selections.parents[0], names, slot);
            let open = self.patterns.open(&progress);
            let is_open = open.clone().next().is_some();
            Selection {
                is_open,
                ..Selection::new(progress.is_selected, open.filter(|pattern| pattern.selects_a_path))
            }
        })
    }
}

impl Selection {
    /// `reaching` are the patterns that may look into the value. Only one that names an array looks into it.
    #[cold]
    fn new(is_selected: bool, mut reaching: impl Iterator<Item = Open> + Clone) -> Self {
        let opens_object = reaching.clone().next().is_some();
        let opens_array = reaching.any(|pattern| pattern.names_the_field);
        Self {
            is_selected,
            opens_object,
            opens_array,
            is_open: opens_object,
            is_selected_whole: is_selected && !opens_object,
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
            selections.by_slot.get(slot).is_some_and(|selection| selection.is_selected_whole)
        };
        sift_fields(fields, selections, is_untouched, |selections, field| {
            self.left_of(selections, editor, field)
        });
    }

    #[inline(always)]
    fn left_of(&self, selections: &mut Selections, editor: &mut Editor, field: Field) -> Option<Value> {
        let selection = *selections.by_slot.get_or_insert_with(field.slot, || {
            self.decide(&mut selections.parents, editor.names(), field.slot)
        });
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
    fn decide(&self, [kept, removed]: &mut [Parents; 2], names: &Names, slot: Slot) -> Selection {
        let (keep, remove) = (&self.keep.patterns, &self.remove.patterns);
        let (kept, removed) = (keep.judge(kept, names, slot), remove.judge(removed, names, slot));
        let stays = kept.is_selected || !self.is_exclusive && !removed.is_selected;
        let reaching = keep.open(&kept).chain(remove.open(&removed));
        Selection::new(stays, reaching.filter(|_| keep.has_dot || remove.has_dot))
    }
}
