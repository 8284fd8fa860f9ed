//! What functions work with: an [`Editor`] reads and writes an event's fields, and lends buffers so that nothing is
//! allocated for each event. `nested` and `evaluator` add its methods for nested values and for expressions.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use bumpalo::Bump;

use super::expr::failure;
use super::field_index::FieldIndex;
use super::field_name::{Name, with_dots};
use super::position::{Paused, Position};
use super::products::Sightings;
use super::slice_sums::SliceSums;
use crate::aggregate::Groups;
use crate::config::Parser;
use crate::event::{Event, EventList, Field, Kind, Names, Slot, Store, Text, Value, sift_fields};
use crate::flow::{Chunk, Fingerprint, Header, NewHeader, Part};
use crate::limits;
use crate::parse::{OriginReader, Reader, datetime_reader, event_time};
use crate::table::time::DatetimeReader;

/// What one worker has worked out for one program, and its spare buffers.
#[derive(Default)]
pub struct Cache {
    /// Those of the config's functions, or of the routine in hand.
    pub(super) locals: Locals,
    /// The others, by the routine's number.
    routines: Vec<Locals>,
    pub(super) sightings: Sightings,
    pub(super) index: FieldIndex,
    /// The events of this chunk that wait at a stateful function.
    pub(super) paused: EventList<Paused>,
    pub(super) sums: SliceSums,
    /// This chunk's lists of fingerprints, each by the end of the list that it extends, and its last.
    pub(super) passed_lists: foldhash::HashMap<(Option<u32>, Fingerprint), Value>,
    /// What `unroll` has copied for this slice, counting the text that the copies share.
    pub(super) copied_bytes: usize,
    /// The [`Editor::weight`] at which the slice in hand has failed, and no function need go on.
    pub weight_limit: usize,
    /// It has failed because a record is past its allowance.
    pub has_withheld: bool,
    /// What the mask in hand has made.
    pub(super) replacements: Vec<Fingerprint>,
    /// Why one of its replacements has failed.
    pub(super) failed_replacement: Option<String>,
    /// Of the allowance of the record `spender`: see [`Editor::spend`].
    pub(super) spent: usize,
    pub(super) spender: Option<Value>,
    pub(super) arena: Bump,
    /// The fields along the path that was last followed, each with its position in its parent.
    pub(super) steps: Vec<(usize, Field)>,
    buffers: Vec<Vec<u8>>,
    lists: Vec<Vec<Field>>,
    events: Vec<Event>,
}

/// What goes by the numbers that the compiler gave out.
#[derive(Default)]
pub(super) struct Locals {
    /// By [`Name`].
    pub slots: Vec<Slot>,
    /// By [`Name`], for those that may lead into a nested value.
    pub paths: Vec<Option<Box<str>>>,
    /// By slot, up to the last scratch field.
    is_scratch: Vec<bool>,
    /// By place: see [`Editor::with_state`].
    states: Vec<Option<Box<dyn Any + Send>>>,
    /// By a constant's place: its value, once this chunk has needed it.
    constants: Vec<Option<Option<Value>>>,
}

impl Cache {
    /// Goes into a routine, and the second time out of it.
    #[inline]
    pub(super) fn swap_locals(&mut self, routine: usize) {
        if self.routines.len() <= routine {
            self.routines.resize_with(routine + 1, Locals::default);
        }
        std::mem::swap(&mut self.locals, &mut self.routines[routine]);
    }

    /// Forgets the values of the last chunk.
    pub fn start_text(&mut self) {
        (self.copied_bytes, self.weight_limit, self.has_withheld) = (0, usize::MAX, false);
        self.routines.iter_mut().chain([&mut self.locals]).for_each(|locals| locals.constants.clear());
        self.sightings.start_text();
        self.paused.clear();
        self.sums = SliceSums::default();
        self.passed_lists.clear();
        self.spender = None;
        self.empty_arena();
    }

    /// What a large evaluation has taken is given back.
    #[inline(always)]
    pub(super) fn empty_arena(&mut self) {
        if self.arena.allocated_bytes() > limits::CHUNK_BYTES {
            std::hint::cold_path();
            self.arena = Bump::new();
        }
        self.arena.reset();
    }
}

pub struct Editor<'a> {
    pub chunk: &'a Chunk,
    pub source: &'a [u8],
    pub origin: OriginReader,
    pub reader: &'a mut Reader,
    pub cache: &'a mut Cache,
    pub datetimes: RefCell<DatetimeReader>,
    /// When the event came, in ticks.
    pub received: i64,
    /// How the record was read.
    pub parser: &'a Arc<Parser>,
    pub header: Option<Arc<Header>>,
    /// What the record went through before it was stored as a dead letter. None of that is done again.
    pub passed: &'a [Fingerprint],
    /// Where in `source` this part starts, and the part as a string. Checking it once beats checking each value.
    part: (usize, OnceCell<&'a str>),
}

impl<'a> Editor<'a> {
    pub fn new(chunk: &'a Chunk, index: usize, reader: &'a mut Reader, cache: &'a mut Cache) -> Self {
        let Part { end, received, .. } = chunk.parts[index];
        let part = (chunk.start_of(index), OnceCell::new());
        Self {
            chunk,
            source: &chunk.text[..end],
            origin: OriginReader::new(index),
            reader,
            cache,
            datetimes: RefCell::new(datetime_reader(chunk, index)),
            parser: &chunk.rules.parser,
            header: chunk.parts[index].header.clone(),
            passed: &chunk.parts[index].origin.provenance.passed,
            received,
            part,
        }
    }

    /// Takes up an event that was put aside. `new_headers` are those that take over inside the chunk's parts.
    #[inline]
    pub fn return_to(&mut self, event: &Event, new_headers: &[NewHeader]) {
        if !new_headers.is_empty() {
            self.header =
                self.chunk.header_at(self.origin.part, event.raw.start as usize, new_headers).cloned();
        }
    }

    #[inline]
    pub(super) fn start_event(&mut self, names: &[String]) {
        self.forget_index();
        failure::start_event();
        if self.cache.locals.slots.is_empty() {
            self.learn(names);
        }
    }

    #[cold]
    fn learn(&mut self, names: &[String]) {
        self.cache.locals.slots = names.iter().map(|name| self.slot_of(name)).collect();
        let path = |name: &String| Some(with_dots(name)).filter(|path| path.contains('.')).map(Box::from);
        self.cache.locals.paths = names.iter().map(path).collect();
        for (_, slot) in names.iter().zip(&self.cache.locals.slots).filter(|(name, _)| name.starts_with("__"))
        {
            let is_scratch = &mut self.cache.locals.is_scratch;
            is_scratch.resize(is_scratch.len().max(slot.index() + 1), false);
            is_scratch[slot.index()] = true;
        }
    }

    #[inline]
    pub fn names(&self) -> &Names {
        &self.reader.scanner.store.names
    }

    #[inline]
    pub fn text(&self) -> Text<'_> {
        self.reader.scanner.text(self.source)
    }

    pub(super) fn slot(&self, name: Name) -> Slot {
        self.cache.locals.slots[name.0]
    }

    pub(super) fn slot_of(&mut self, name: &str) -> Slot {
        self.reader.scanner.store.names.slot(Slot::ROOT, name.as_bytes())
    }

    #[inline]
    pub(super) fn store(&mut self) -> &mut Store {
        &mut self.reader.scanner.store
    }

    /// The value of a top-level field, whatever dots its name has.
    #[inline]
    pub(super) fn get_top_level(&self, event: &Event, name: Name) -> Option<Value> {
        let own = event.position(self.slot(name)).map(|position| event.fields[position].value);
        own.or_else(|| (name == Name::RAW && !event.edits.is_raw_removed).then(|| event.text()))
    }

    /// `_raw` and `_time` are fields only where the record had them. Otherwise they stay the event's text and time.
    pub(super) fn set_slot(&mut self, event: &mut Event, slot: Slot, value: Option<Value>) {
        if slot == self.slot(Name::TIME) {
            event.edits.is_time_set = value.is_some();
        }
        let own = event.position(slot).map(|position| &mut event.fields[position]);
        match (own, value) {
            (Some(own), Some(value)) => own.value = value,
            (Some(_), None) => {
                event.fields.retain(|field| field.slot != slot);
                self.forget_index();
            }
            (None, _) if slot == self.slot(Name::RAW) => self.set_text(event, value),
            (None, _) if slot == self.slot(Name::TIME) => event.stamp = value,
            (None, _) => {
                event.fields.extend(value.map(|value| Field { slot, value }));
                self.forget_index();
            }
        }
    }

    pub(super) fn set_text(&mut self, event: &mut Event, value: Option<Value>) {
        let text = value.filter(|value| value.kind != Kind::Null).map(|value| self.written(value));
        (event.edits.is_raw_removed, event.edits.is_raw_wanted) = (text.is_none(), text.is_some());
        event.edits.text = text.or(event.edits.text);
    }

    /// Lends `_raw` as one of the fields, for a function that goes through them.
    pub(super) fn with_raw_as_field(&mut self, event: &mut Event, work: impl FnOnce(&mut Self, &mut Event)) {
        let raw = Field { slot: self.slot(Name::RAW), value: event.text() };
        if event.edits.is_raw_removed || event.position(raw.slot).is_some() {
            return work(self, event);
        }
        event.fields.push(raw);
        self.forget_index();
        work(self, event);
        let left = event.position(raw.slot).map(|position| event.fields.remove(position).value);
        if left != Some(raw.value) {
            self.set_text(event, left);
        }
        self.forget_index();
    }

    /// The same, but only where a function has made `_raw` an object or an array.
    #[inline]
    pub(super) fn with_nested_raw(&mut self, event: &mut Event, work: impl FnOnce(&mut Self, &mut Event)) {
        if event.text().is_nested() { self.with_raw_as_field(event, work) } else { work(self, event) }
    }

    /// Makes a dead letter of an event that may still have a secret.
    #[cold]
    pub(super) fn hold(&mut self, event: &mut Event, cause: &str) {
        if !std::mem::replace(&mut event.edits.is_held, true) {
            event.edits.fault = Some(self.add_text(&format!("the event is held back: {cause}")));
        }
    }

    /// As [`Editor::set_slot`] for each, with no search. Unless it `overwrites`, a field that the event has stays.
    pub(super) fn set_all(&mut self, event: &mut Event, fields: &[Field], overwrites: bool) {
        let [raw, time] = [Name::RAW, Name::TIME].map(|name| self.slot(name));
        self.index(event);
        for field in fields {
            event.edits.is_time_set |= field.slot == time;
            match self.cache.index.position(event, field.slot) {
                Some(position) if overwrites => event.fields[position].value = field.value,
                Some(_) => {}
                None if field.slot == raw => self.set_text(event, Some(field.value)),
                None if field.slot == time => event.stamp = Some(field.value),
                None => self.cache.index.push(event, *field),
            }
        }
    }

    /// Brings the index up to date, if it is not.
    #[inline(always)]
    pub(super) fn index(&mut self, event: &Event) {
        self.cache.index.refresh(event, self.reader.scanner.names());
    }

    /// For whatever adds, removes or renames fields without the editor's help.
    #[inline(always)]
    pub(super) fn forget_index(&mut self) {
        self.cache.index.forget();
    }

    /// A value that is the same for every event, and so is made once for a chunk.
    #[inline(always)]
    pub(super) fn constant(
        &mut self,
        place: usize,
        make: impl FnOnce(&mut Self) -> Option<Value>,
    ) -> Option<Value> {
        if let Some(Some(known)) = self.cache.locals.constants.get(place) {
            return *known;
        }
        std::hint::cold_path();
        let value = make(self);
        let constants = &mut self.cache.locals.constants;
        constants.resize(constants.len().max(place + 1), None);
        *constants[place].insert(value)
    }

    #[inline]
    pub(super) fn add(&mut self, kind: Kind, bytes: &[u8]) -> Value {
        Value { kind, ..self.reader.scanner.store.scratch.add(bytes) }
    }

    pub(super) fn add_text(&mut self, text: &str) -> Value {
        self.add(Kind::Decoded, text.as_bytes())
    }

    /// Makes a value of what `write` appends.
    #[inline]
    pub(super) fn build(&mut self, kind: Kind, write: impl FnOnce(Text, &mut Vec<u8>)) -> Value {
        self.reader.scanner.store.build(self.source, kind, write)
    }

    /// The value with a text to read, which an edited object or array has not had yet.
    #[inline]
    pub(super) fn written(&mut self, value: Value) -> Value {
        self.reader.scanner.store.written(self.source, value)
    }

    /// Lends what this worker keeps at a place that the compiler gave out. It lasts until the plan changes, and may
    /// hold only what can be worked out again, such as a decision for each name.
    #[inline]
    pub(super) fn with_state<S: Default + Send + 'static, T>(
        &mut self,
        place: usize,
        work: impl FnOnce(&mut Self, &mut S) -> T,
    ) -> T {
        if self.cache.locals.states.len() <= place {
            self.cache.locals.states.resize_with(place + 1, || None);
        }
        let mut state = self.cache.locals.states[place].take().unwrap_or_else(|| Box::<S>::default());
        let result = work(self, state.downcast_mut().expect("a place has one owner"));
        self.cache.locals.states[place] = Some(state);
        result
    }

    /// Lends the groups that this slice has for the `aggregate` at `at`, in the window from `start`.
    #[inline]
    pub(super) fn with_window(
        &mut self,
        at: Position,
        start: i64,
        work: impl FnOnce(&mut Self, &mut Groups),
    ) {
        let place = self.cache.sums.place(at, self.chunk, self.origin.part, start);
        let mut windows = std::mem::take(&mut self.cache.sums.windows);
        let groups = &mut windows[place].1;
        self.cache.sums.memory_bytes -= groups.memory_bytes();
        work(self, groups);
        self.cache.sums.memory_bytes += groups.memory_bytes();
        self.cache.sums.windows = windows;
    }

    /// Lends an empty list of fields.
    #[inline]
    pub(super) fn with_list<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<Field>) -> T) -> T {
        let mut list = self.cache.lists.pop().unwrap_or_default();
        list.clear();
        let result = work(self, &mut list);
        self.cache.lists.push(list);
        result
    }

    /// Lends an empty buffer.
    #[inline(always)]
    pub(super) fn with_buffer<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<u8>) -> T) -> T {
        let mut buffer = self.cache.buffers.pop().unwrap_or_default();
        buffer.clear();
        let result = work(self, &mut buffer);
        self.cache.buffers.push(buffer);
        result
    }

    /// Lends a value's text, so that `work` may add to the scratch text meanwhile.
    pub(super) fn with_text<T>(&mut self, value: Value, work: impl FnOnce(&mut Self, &str) -> T) -> T {
        if let Some(text) = self.str_in_source(value) {
            return work(self, text);
        }
        self.with_buffer(|editor, copy| {
            copy.extend_from_slice(editor.text().bytes(value));
            work(editor, as_str(copy))
        })
    }

    /// Lends an event with no fields.
    pub(super) fn with_event<T>(&mut self, work: impl FnOnce(&mut Self, &mut Event) -> T) -> T {
        let mut event = self.cache.events.pop().unwrap_or_default();
        event.fields.clear();
        event.clear_time();
        let result = work(self, &mut event);
        self.cache.events.push(event);
        result
    }

    #[inline(always)]
    pub fn with_copy_unless(
        &mut self,
        is_last_use: bool,
        event: &mut Event,
        mut work: impl FnMut(&mut Editor, &mut Event),
    ) {
        if is_last_use {
            return work(self, event);
        }
        self.with_event(|editor, copy| {
            copy.fields.extend_from_slice(&event.fields);
            copy.envelope.clone_from(&event.envelope);
            let (fields, envelope) = (std::mem::take(&mut copy.fields), std::mem::take(&mut copy.envelope));
            *copy = Event { fields, envelope, ..*event };
            work(editor, copy);
        });
        self.forget_index();
    }

    /// A field that a function names and that starts with `__` is the pipeline's own.
    #[inline]
    pub(super) fn has_scratch_fields(&self) -> bool {
        !self.cache.locals.is_scratch.is_empty()
    }

    pub(super) fn drop_scratch_fields(&self, event: &mut Event) {
        if self.has_scratch_fields() {
            let is_untouched = |is_scratch: &&[bool], slot: Slot| is_scratch.get(slot.index()) != Some(&true);
            sift_fields(&mut event.fields, &mut &self.cache.locals.is_scratch[..], is_untouched, |_, _| None);
        }
    }

    /// The part in hand as a string, and where in `source` it starts.
    #[inline(always)]
    pub(super) fn checked(&self) -> (usize, &'a str) {
        let (start, part) = &self.part;
        (*start, part.get_or_init(|| as_str(&self.source[*start..])))
    }

    #[inline(always)]
    fn str_in_source(&self, value: Value) -> Option<&'a str> {
        let (start, part) = self.checked();
        let offset = (value.start as usize).checked_sub(start)?;
        part.get(offset..offset + value.len())
    }

    #[inline(always)]
    pub(super) fn str(&self, value: Value) -> &str {
        self.str_in_source(value).unwrap_or_else(|| as_str(self.text().bytes(value)))
    }

    /// What the slice's events have cost so far, in the measure of its rows' bytes. A worker's own memory counts for
    /// less than those, which later stages copy, and text that is only shared for less still.
    #[inline]
    pub fn weight(&self) -> usize {
        let Store { scratch, edited, .. } = &self.reader.scanner.store;
        (scratch.used + edited.used_bytes() + self.cache.paused.used_bytes()) / 4
            + self.cache.copied_bytes / 32
            + self.cache.sums.memory_bytes
    }

    #[inline]
    pub fn is_overweight(&self) -> bool {
        self.weight() >= self.cache.weight_limit
    }

    /// Call it before fields are taken away, so that the event's time does not go with them.
    pub(super) fn keep_time(&self, event: &mut Event) {
        if event.hints.header_time.is_none() && !event.edits.is_time_set {
            let time = event_time(event, self.names(), self.text(), &mut self.datetimes.borrow_mut());
            event.hints.header_time = time.map(Value::instant);
        }
    }

    pub fn time(&self, event: &Event) -> i64 {
        event_time(event, self.names(), self.text(), &mut self.datetimes.borrow_mut())
            .unwrap_or(self.received)
    }
}

fn as_str(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_default()
}
