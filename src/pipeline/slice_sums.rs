//! What a worker has added up for each `aggregate` in the slice in hand.

use crate::aggregate::Groups;
use crate::event::Event;
use crate::flow::Chunk;

use super::position::Position;

/// The function, the first part of the chunk that is bound for the same tables, and the window's start.
pub(super) type WindowKey = (Position, usize, i64);

#[derive(Default)]
pub(super) struct SliceSums {
    pub windows: Vec<(WindowKey, Groups)>,
    places: foldhash::HashMap<WindowKey, usize>,
    /// The first part of each kind, and the last part that was asked about with its own first.
    kinds: Vec<usize>,
    last_part: Option<(usize, usize)>,
    pub memory_bytes: usize,
    /// How many records have had an event end in an `aggregate`, and the start of the last.
    pub records: u64,
    last_record: Option<u32>,
}

impl SliceSums {
    /// The window's place in `windows`.
    #[inline]
    pub fn place(&mut self, at: Position, chunk: &Chunk, part: usize, start: i64) -> usize {
        let key = (at, self.first_alike(chunk, part), start);
        if self.windows.last().is_some_and(|(last, _)| *last == key) {
            return self.windows.len() - 1;
        }
        *self.places.entry(key).or_insert_with(|| {
            self.memory_bytes += self.windows.push_mut((key, Groups::default())).1.memory_bytes();
            self.windows.len() - 1
        })
    }

    #[inline]
    fn first_alike(&mut self, chunk: &Chunk, part: usize) -> usize {
        if let Some((_, first)) = self.last_part.filter(|(last, _)| *last == part) {
            return first;
        }
        let bound = |part: usize| {
            let own = &chunk.parts[part];
            (own.targets, &own.origin.table, &own.origin.access)
        };
        let first = self.kinds.iter().copied().find(|first| bound(*first) == bound(part));
        let first = first.unwrap_or_else(|| *self.kinds.push_mut(part));
        self.last_part = Some((part, first));
        first
    }

    #[inline]
    pub fn count_record(&mut self, event: &Event) {
        self.records += u64::from(self.last_record.replace(event.raw.start) != Some(event.raw.start));
    }
}
