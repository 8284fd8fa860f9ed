//! Events that are put aside within one chunk. Their values are spans, so this copies no text.

use std::ops::Range;

use super::record::Event;
use super::value::Field;

/// Each event has a label, which says what is to become of it.
pub struct EventList<T> {
    entries: Vec<Entry<T>>,
    fields: Vec<Field>,
}

struct Entry<T> {
    label: T,
    /// With empty lists.
    event: Event,
    fields: Range<usize>,
    envelope: Range<usize>,
}

impl<T> Default for EventList<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), fields: Vec::new() }
    }
}

impl<T: Copy> EventList<T> {
    #[inline]
    pub fn push(&mut self, label: T, event: &Event) {
        let [fields, envelope] = [&event.fields, &event.envelope].map(|list| {
            if !list.is_empty() {
                self.fields.extend_from_slice(list);
            }
            self.fields.len() - list.len()..self.fields.len()
        });
        let event = Event { fields: Vec::new(), envelope: Vec::new(), ..*event };
        self.entries.push(Entry { label, event, fields, envelope });
    }

    /// The number and label of each event that `is_wanted`, in the order of their records.
    pub fn in_order(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<(usize, T)> {
        let labels = self.entries.iter().map(|entry| entry.label).enumerate();
        let mut wanted: Vec<_> = labels.filter(|(_, label)| is_wanted(label)).collect();
        wanted.sort_by_key(|(number, _)| self.entries[*number].event.raw.start);
        wanted
    }

    pub fn record_start(&self, number: usize) -> u32 {
        self.entries[number].event.raw.start
    }

    /// Makes `event` a copy of one of them.
    pub fn load(&self, number: usize, event: &mut Event) {
        let entry = &self.entries[number];
        let (mut fields, mut envelope) =
            (std::mem::take(&mut event.fields), std::mem::take(&mut event.envelope));
        self.fields[entry.fields.clone()].clone_into(&mut fields);
        self.fields[entry.envelope.clone()].clone_into(&mut envelope);
        *event = Event { fields, envelope, ..entry.event };
    }

    pub fn used_bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + size_of_val(&self.fields[..])
    }

    /// Keeps the memory only if about as much was just needed.
    pub fn clear(&mut self) {
        self.entries.shrink_to(4 * self.entries.len());
        self.fields.shrink_to(4 * self.fields.len());
        self.entries.clear();
        self.fields.clear();
    }
}
