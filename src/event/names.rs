//! Field names, numbered as they are first seen.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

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

/// Top-level fields that the engine itself reads.
#[derive(Clone, Copy, Debug)]
pub struct WellKnown(usize);

impl WellKnown {
    const NAMES: [&str; 11] = [
        "SystemS3",
        "_time",
        "@timestamp",
        "timestamp",
        "time",
        "ts",
        "rt",
        "devTime",
        "date",
        "tz",
        "Timestamp",
    ];
    /// Names the event's table.
    pub const TABLE: WellKnown = WellKnown(0);
    /// May hold the event's time, in order of preference.
    pub const TIMES: [WellKnown; 6] =
        [WellKnown(1), WellKnown(2), WellKnown(3), WellKnown(4), WellKnown(5), WellKnown(10)];
    pub const CEF_TIME: WellKnown = WellKnown(6);
    pub const LEEF_TIME: WellKnown = WellKnown(7);
    /// The parts of a time that is spread over several fields.
    pub const DATE: WellKnown = WellKnown(8);
    pub const CLOCK: WellKnown = WellKnown(4);
    pub const OFFSET: WellKnown = WellKnown(9);
}

struct Entry {
    parent: Slot,
    name: Box<str>,
}

pub struct Names {
    entries: Vec<Entry>,
    index: HashTable<Slot>,
    hasher: RandomState,
    name_bytes: usize,
    well_known: [Option<Slot>; WellKnown::NAMES.len()],
}

impl Default for Names {
    fn default() -> Self {
        Self {
            entries: vec![Entry { parent: Slot::ROOT, name: "".into() }],
            index: HashTable::new(),
            hasher: RandomState::default(),
            name_bytes: 0,
            well_known: Default::default(),
        }
    }
}

impl Names {
    pub fn slot(&mut self, parent: Slot, name: &[u8]) -> Slot {
        let Self { entries, index, hasher, .. } = self;
        let hash = hasher.hash_one((parent, name));
        let is_wanted = |slot: &Slot| {
            let entry = &entries[slot.index()];
            entry.parent == parent && entry.name.as_bytes() == name
        };
        if let Some(slot) = index.find(hash, is_wanted) {
            return *slot;
        }

        let slot = Slot(entries.len() as u32);
        entries.push(Entry { parent, name: String::from_utf8_lossy(name).into() });
        index.insert_unique(hash, slot, |slot| {
            let entry = &entries[slot.index()];
            hasher.hash_one((entry.parent, entry.name.as_bytes()))
        });
        self.name_bytes += name.len();
        if parent == Slot::ROOT
            && let Some(known) = WellKnown::NAMES.iter().position(|known| known.as_bytes() == name)
        {
            self.well_known[known] = Some(slot);
        }
        slot
    }

    pub fn name(&self, slot: Slot) -> &str {
        &self.entries[slot.index()].name
    }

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
        match self.parent(slot) {
            Slot::ROOT => self.name(slot).to_owned(),
            parent => format!("{}.{}", self.path(parent), self.name(slot)),
        }
    }

    /// `None` until an event has had the field, which spares most streams the search for it.
    pub fn well_known(&self, field: WellKnown) -> Option<Slot> {
        self.well_known[field.0]
    }

    pub fn memory_bytes(&self) -> usize {
        self.name_bytes + self.entries.len() * size_of::<Entry>()
    }
}
