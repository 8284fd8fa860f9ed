//! A dictionary for the columns where it pays: it is far cheaper to look a repeated value up than to compress it.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::plain::{self, Sink};
use crate::table::{Cells, Values};

const MAX_ENTRIES: usize = u16::MAX as usize;
/// Enough to find out that a column does not repeat without growing the table.
const FIRST_CAPACITY: usize = 448;
const SMALL_NUMBERS: usize = 1 << 16;
/// Values up to this long are compared as one number.
const INLINE_BYTES: usize = 16;

#[derive(Clone, Copy)]
struct Entry<'a> {
    /// The number, or the first bytes of the text.
    head: u128,
    text: &'a [u8],
    index: u16,
}

impl Entry<'_> {
    #[inline(always)]
    fn holds(&self, head: u128, text: &[u8]) -> bool {
        self.head == head
            && self.text.len() == text.len()
            && (text.len() <= INLINE_BYTES || self.text == text)
    }
}

#[derive(Default)]
pub struct Dictionary<'a> {
    /// The distinct values, in plain encoding.
    pub page: Vec<u8>,
    /// One for each value that is not null.
    pub indexes: Vec<u16>,
    entries: HashTable<Entry<'a>>,
    /// By value, for small numbers, which need no hash: the index plus one, or zero.
    small: Vec<u16>,
    len: usize,
    last: Option<Entry<'a>>,
    hasher: RandomState,
    is_abandoned: bool,
}

impl<'a> Dictionary<'a> {
    /// `None` if the values repeat too little, which the first few hundred usually show.
    pub fn build(batches: &[Cells<'a>]) -> Option<Self> {
        let mut dictionary = Self { entries: HashTable::with_capacity(FIRST_CAPACITY), ..Self::default() };
        let values = batches.iter().map(Cells::present).sum();
        dictionary.indexes.reserve(values);
        if batches.iter().any(|cells| matches!(cells.values, Values::Int(_) | Values::Long(_))) {
            dictionary.small = vec![0; (8 * values).min(SMALL_NUMBERS)];
        }
        for cells in batches {
            if matches!(cells.values, Values::Bool(_) | Values::Guid(_)) || dictionary.is_abandoned {
                return None;
            }
            plain::feed(cells, &mut dictionary);
        }
        let repeats = 5 * dictionary.len() < 3 * dictionary.indexes.len();
        (repeats && !dictionary.is_abandoned).then_some(dictionary)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Logs come in runs, so the last value is tried first.
    #[inline(always)]
    fn add(&mut self, head: u128, text: &'a [u8], write_plain: impl FnOnce(&mut Vec<u8>)) {
        let index = match self.last {
            Some(last) if last.holds(head, text) => last.index,
            _ if self.is_abandoned => return,
            _ => {
                let hash = hash(&self.hasher, head, text);
                let index = match self.entries.find(hash, |entry| entry.holds(head, text)) {
                    Some(entry) => entry.index,
                    None => {
                        write_plain(&mut self.page);
                        self.insert(hash, head, text)
                    }
                };
                self.last.insert(Entry { head, text, index }).index
            }
        };
        self.indexes.push(index);
    }

    #[inline(never)]
    fn insert(&mut self, hash_code: u64, head: u128, text: &'a [u8]) -> u16 {
        let index = self.next_index();
        let rehash = |entry: &Entry| hash(&self.hasher, entry.head, entry.text);
        self.entries.insert_unique(hash_code, Entry { head, text, index }, rehash);
        index
    }

    fn next_index(&mut self) -> u16 {
        self.len += 1;
        // Small numbers cost so little to look up that they may take long to start repeating, as ports do.
        self.is_abandoned |= self.len >= MAX_ENTRIES || self.entries.len() > 128 + self.indexes.len() / 3;
        (self.len - 1) as u16
    }
}

#[inline(always)]
fn hash(state: &RandomState, head: u128, text: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    if text.len() <= INLINE_BYTES {
        hasher.write_u128(head);
    } else {
        hasher.write(text);
    }
    hasher.finish()
}

impl<'a> Sink<'a> for Dictionary<'a> {
    #[inline(always)]
    fn number<const BYTES: usize>(&mut self, bits: u64) {
        match usize::try_from(bits).ok().and_then(|value| Some((value, *self.small.get(value)?))) {
            None => self.add(bits.into(), &[], |page| page.number::<BYTES>(bits)),
            Some((_, 0)) if self.is_abandoned => {}
            Some((value, 0)) => {
                self.page.number::<BYTES>(bits);
                let index = self.next_index();
                self.small[value] = index + 1;
                self.indexes.push(index);
            }
            Some((_, known)) => self.indexes.push(known - 1),
        }
    }

    #[inline(always)]
    fn text(&mut self, onward: &'a [u8], len: usize) {
        const MASKS: [u128; INLINE_BYTES + 1] = {
            let mut masks = [u128::MAX; INLINE_BYTES + 1];
            let mut len = 0;
            while len < INLINE_BYTES {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let block = onward.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; INLINE_BYTES];
            padded[..len].copy_from_slice(&onward[..len]);
            padded
        });
        let head = u128::from_le_bytes(block) & MASKS[len.min(INLINE_BYTES)];
        self.add(head, &onward[..len], |page| page.text(onward, len));
    }
}
