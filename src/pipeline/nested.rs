//! Reads and changes an event at any depth: by a path such as `user.name`, or a level at a time.
//!
//! A field whose own name has the dot wins over a nested one, and a new field is nested only if its parent is an
//! object. So a config that uses flat names such as `id.orig_h` means what it says.

use super::editor::Editor;
use super::field_name::Name;
use crate::event::{Event, Field, Kind, Slot, Value};

/// Where `_raw` is in an event that has no field of that name.
const SUPPLIED: usize = usize::MAX - 1;

impl Editor<'_> {
    #[inline]
    pub(super) fn get(&mut self, event: &Event, name: Name) -> Option<Value> {
        self.get_top_level(event, name).or_else(|| {
            self.with_path(name, |editor, path| {
                editor
                    .follow(event, None, path)
                    .then(|| editor.cache.steps.pop())?
                    .map(|(_, field)| field.value)
            })
        })
    }

    /// The same for a function that reads the value's text.
    #[inline]
    pub(super) fn get_written(&mut self, event: &Event, name: Name) -> Option<Value> {
        self.get(event, name).map(|value| self.written(value))
    }

    /// `None` removes the field.
    #[inline]
    pub(super) fn set(&mut self, event: &mut Event, name: Name, value: Option<Value>) {
        let slot = self.slot(name);
        let nested = self.with_path(name, |editor, path| {
            event.position(slot).is_none().then(|| editor.set_nested(event, path, value))?
        });
        if nested.is_none() {
            self.set_slot(event, slot, value);
        }
    }

    #[inline]
    pub(super) fn is_path(&self, name: Name) -> bool {
        self.cache.locals.paths[name.0].is_some()
    }

    /// The members of an object or the items of an array. Other values have none.
    #[inline]
    pub(super) fn members(&mut self, nested: Field) -> &[Field] {
        self.reader.scanner.members(self.source, nested)
    }

    /// Returns the object or array as `edit` leaves its members. If that changes nothing, it keeps its text.
    pub(super) fn edit_members(
        &mut self,
        nested: Field,
        edit: impl FnOnce(&mut Self, &mut Vec<Field>),
    ) -> Value {
        self.with_list(|editor, before| {
            before.extend_from_slice(editor.members(nested));
            editor.with_list(|editor, members| {
                members.extend_from_slice(before);
                edit(editor, members);
                let kind = if editor.text().is_object(nested.value) { Kind::Object } else { Kind::Array };
                if kind == Kind::Array {
                    members.iter_mut().for_each(|item| item.slot = nested.slot);
                }
                if members == before { nested.value } else { editor.store().edited.add(kind, members) }
            })
        })
    }

    /// `None` if the name is no path.
    #[inline]
    fn with_path<T>(&mut self, name: Name, work: impl FnOnce(&mut Self, &str) -> Option<T>) -> Option<T> {
        let path = self.cache.locals.paths[name.0].take()?;
        self.cache.steps.clear();
        let result = work(self, &path);
        self.cache.locals.paths[name.0] = Some(path);
        result
    }

    /// Appends the steps from `parent`, or from the top level, to the field at `path`, if there is one. At each level
    /// the longest name that leads there wins.
    fn follow(&mut self, event: &Event, parent: Option<Field>, path: &str) -> bool {
        for end in std::iter::once(path.len()).chain(path.rmatch_indices('.').map(|(dot, _)| dot)) {
            let Some(step @ (_, field)) = self.step(event, parent, &path[..end]) else { continue };
            self.cache.steps.push(step);
            if end == path.len()
                || field.value.is_nested() && self.follow(event, Some(field), &path[end + 1..])
            {
                return true;
            }
            self.cache.steps.pop();
        }
        false
    }

    fn step(&mut self, event: &Event, parent: Option<Field>, name: &str) -> Option<(usize, Field)> {
        if let Some(parent) = parent {
            return self.reader.scanner.member(self.source, parent, name);
        }
        let slot = self.names().find(Slot::ROOT, name.as_bytes())?;
        let own = event.position(slot).map(|position| (position, event.fields[position]));
        let is_raw = || slot == self.slot(Name::RAW) && event.raw_field().is_nested();
        own.or_else(|| is_raw().then(|| (SUPPLIED, Field { slot, value: event.text() })))
    }

    /// `None` if there is no field at `path`, and no object for a new one to go in.
    fn set_nested(&mut self, event: &mut Event, path: &str, mut value: Option<Value>) -> Option<()> {
        let (mut position, mut slot) = if self.follow(event, None, path) {
            self.cache.steps.pop().map(|(position, field)| (position, field.slot))?
        } else {
            let (parent, name) = path.rsplit_once('.').filter(|_| value.is_some())?;
            let (_, parent) = *self.follow(event, None, parent).then(|| self.cache.steps.last())??;
            let is_object = self.text().is_object(parent.value);
            (usize::MAX, is_object.then(|| self.store().names.slot(parent.slot, name.as_bytes()))?)
        };
        while let Some((parent_position, parent)) = self.cache.steps.pop() {
            let is_array = self.text().is_array(parent.value);
            value = Some(self.edit_members(parent, |_, members| match value {
                Some(value) if is_array => members[position].value = value,
                None if is_array => _ = members.remove(position),
                _ => put(members, position, slot, value),
            }));
            (position, slot) = (parent_position, parent.slot);
        }
        match position {
            SUPPLIED => self.set_text(event, value),
            _ => put(&mut event.fields, position, slot, value),
        }
        self.forget_index();
        Some(())
    }
}

/// Leaves at most one field of that name, since an earlier one would keep the old value.
fn put(fields: &mut Vec<Field>, position: usize, slot: Slot, value: Option<Value>) {
    match (fields.get_mut(position), value) {
        (Some(field), Some(value)) => {
            field.value = value;
            fields.extract_if(..position, |earlier| earlier.slot == slot).for_each(drop);
        }
        (None, Some(value)) => fields.push(Field { slot, value }),
        (_, None) => fields.retain(|field| field.slot != slot),
    }
}
