//! Field names, numbered as they are first seen.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::json::{append_short, write_json_string};
use super::time_names::TimeName;

/// The number of a field name, or of a path to a nested field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(u32);

impl Slot {
    /// The record itself: the parent of every top-level field.
    pub const ROOT: Slot = Slot(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What has been decided for each name, so that it is worked out once and not once an event.
pub struct BySlot<T>(Vec<Option<T>>);

impl<T> Default for BySlot<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> BySlot<T> {
    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Option<&T> {
        self.0.get(slot.index())?.as_ref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, slot: Slot) -> Option<&mut T> {
        self.0.get_mut(slot.index())?.as_mut()
    }

    #[inline(always)]
    pub fn get_or_insert_with(&mut self, slot: Slot, decide: impl FnOnce() -> T) -> &mut T {
        if self.0.len() <= slot.index() {
            std::hint::cold_path();
            self.0.resize_with(slot.index() + 1, || None);
        }
        self.0[slot.index()].get_or_insert_with(decide)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().flatten()
    }
}

/// Top-level fields that the engine itself reads.
#[derive(Clone, Copy, Debug)]
pub struct WellKnown(u8);

impl WellKnown {
    const NAMES: [&str; 4] = ["SystemS3", "time", "message", "_time"];
    /// Names the event's table.
    pub const TABLE: WellKnown = WellKnown(0);
    /// In an envelope, it is the event's time.
    pub const CLOCK: WellKnown = WellKnown(1);
    pub const MESSAGE: WellKnown = WellKnown(2);
    pub const TIME: WellKnown = WellKnown(3);
}

struct NameEntry {
    parent: Slot,
    name: Box<str>,
    /// Its place in [`Names::keys`].
    key: Range<usize>,
}

pub struct Names {
    entries: Vec<NameEntry>,
    index: HashTable<Slot>,
    hasher: RandomState,
    /// Each name as JSON spells it before a value: `"name":`.
    keys: Vec<u8>,
    pub longest_key: usize,
    /// By slot.
    time_names: Vec<TimeName>,
    best_time_name: Option<Slot>,
    has_azure_name: bool,
    well_known: [Option<Slot>; WellKnown::NAMES.len()],
}

impl Default for Names {
    fn default() -> Self {
        Self {
            entries: vec![NameEntry { parent: Slot::ROOT, name: "".into(), key: 0..0 }],
            index: HashTable::new(),
            hasher: RandomState::default(),
            keys: Vec::new(),
            longest_key: 0,
            time_names: vec![TimeName::NONE],
            best_time_name: None,
            has_azure_name: false,
            well_known: Default::default(),
        }
    }
}

impl Names {
    pub fn slot(&mut self, parent: Slot, name: &[u8]) -> Slot {
        self.find(parent, name).unwrap_or_else(|| self.add(parent, name))
    }

    /// The slot that a member gets when its object moves to `parent`.
    pub fn moved(&mut self, member: Slot, parent: Slot) -> Slot {
        let name = self.name(member).as_bytes();
        match self.find(parent, name) {
            Some(slot) => slot,
            None => self.add(parent, &Vec::from(name)),
        }
    }

    /// `None` if no event has had the name.
    #[inline]
    pub fn find(&self, parent: Slot, name: &[u8]) -> Option<Slot> {
        let is_wanted = |slot: &Slot| {
            let entry = &self.entries[slot.index()];
            entry.parent == parent && entry.name.as_bytes() == name
        };
        self.index.find(self.hasher.hash_one((parent, name)), is_wanted).copied()
    }

    #[cold]
    fn add(&mut self, parent: Slot, name: &[u8]) -> Slot {
        let Self { entries, index, hasher, keys, .. } = self;
        let (slot, text, key_start) = (Slot(entries.len() as u32), String::from_utf8_lossy(name), keys.len());
        write_json_string(text.as_bytes(), keys);
        keys.push(b':');
        self.longest_key = self.longest_key.max(keys.len() - key_start);
        entries.push(NameEntry { parent, name: text.into(), key: key_start..keys.len() });
        index.insert_unique(hasher.hash_one((parent, name)), slot, |slot| {
            let entry = &entries[slot.index()];
            hasher.hash_one((entry.parent, entry.name.as_bytes()))
        });
        let time_name = if parent == Slot::ROOT { TimeName::of(name) } else { TimeName::NONE };
        self.time_names.push(time_name);
        self.has_azure_name |= time_name == TimeName::AZURE;
        let is_best = self.best_time_name.is_none_or(|best| time_name < self.time_name(best));
        // Every pipeline names `_time`, and few records have it.
        if time_name.is_exact() && time_name != TimeName::SET && is_best {
            self.best_time_name = Some(slot);
        }
        if parent == Slot::ROOT
            && let Some(known) = WellKnown::NAMES.iter().position(|known| known.as_bytes() == name)
        {
            self.well_known[known] = Some(slot);
        }
        slot
    }

    /// Every slot's index is below this.
    #[inline]
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn name(&self, slot: Slot) -> &str {
        &self.entries[slot.index()].name
    }

    /// The top-level names that have come since there were `count`.
    pub fn since(&self, count: usize) -> impl Iterator<Item = &str> {
        self.entries[count..].iter().filter(|entry| entry.parent == Slot::ROOT).map(|entry| &*entry.name)
    }

    /// A text that starts with `"name":`, and the length of that. Reading past it lets a copy have a fixed size.
    #[inline(always)]
    pub fn key(&self, slot: Slot) -> (&[u8], usize) {
        let key = &self.entries[slot.index()].key;
        (&self.keys[key.start..], key.end - key.start)
    }

    /// Appends `"name":`.
    pub fn write_key(&self, slot: Slot, out: &mut Vec<u8>) {
        let (key, len) = self.key(slot);
        append_short(out, key, len);
    }

    #[inline]
    pub fn parent(&self, slot: Slot) -> Slot {
        self.entries[slot.index()].parent
    }

    /// The objects that hold `slot`, from the nearest outward, without the record itself.
    pub fn ancestors(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        let parent = |slot: &Slot| Some(self.parent(*slot)).filter(|parent| *parent != Slot::ROOT);
        std::iter::successors(parent(&slot), parent)
    }

    pub fn is_inside(&self, slot: Slot, object: Slot) -> bool {
        self.ancestors(slot).any(|ancestor| ancestor == object)
    }

    /// The names from the top level down to `slot`, joined by dots.
    pub fn path(&self, slot: Slot) -> String {
        let mut names: Vec<_> =
            std::iter::once(slot).chain(self.ancestors(slot)).map(|slot| self.name(slot)).collect();
        names.reverse();
        names.join(".")
    }

    /// `None` until an event has had the field, which spares most streams the search for it.
    pub fn well_known(&self, field: WellKnown) -> Option<Slot> {
        self.well_known[usize::from(field.0)]
    }

    #[inline(always)]
    pub fn time_name(&self, slot: Slot) -> TimeName {
        self.time_names[slot.index()]
    }

    /// Of all the names but `_time`, the one with the best claim to hold an event's time, if none can tie with it.
    #[inline]
    pub fn best_time_name(&self) -> Option<Slot> {
        // Some of Azure's records have their time further in.
        self.best_time_name.filter(|_| !self.has_azure_name)
    }

    pub fn memory_bytes(&self) -> usize {
        2 * self.keys.len() + self.entries.len() * size_of::<NameEntry>()
    }
}
