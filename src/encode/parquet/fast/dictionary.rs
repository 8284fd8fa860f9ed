//! A dictionary for the columns where it pays: it is far cheaper to look a repeated value up than to compress it.

use std::hash::{BuildHasher, Hasher};

use arrow_array::BinaryArray;
use foldhash::fast::RandomState;
use wide::u8x16;

use super::plain::{self, Stored, text_at};
use crate::event::padded;
use crate::table::Cells;

/// Whether a dictionary still pays is asked after this many values.
const STRIDE: usize = 128;
const MAX_ENTRIES: usize = u16::MAX as usize - STRIDE;
const MAX_PAGE_BYTES: usize = 1 << 20;
/// A column may take about this many values to start repeating, if it shows some sign of it.
const PATIENCE: u64 = 12_000;
const FIRST_SLOTS: usize = 128;
/// A value that is not in the first slot that is tried costs a wrong guess at a branch.
const SLOTS_PER_ENTRY: usize = 3;
const SMALL_NUMBERS: usize = 1 << 16;
/// Texts up to this long are hashed and compared whole.
const SHORT_BYTES: usize = 32;

#[derive(Default)]
pub struct Dictionary {
    /// The distinct values in plain encoding, and then zeros, so that the last can be read as the others are.
    page: Vec<u8>,
    page_len: usize,
    len: usize,
    /// How many values have been given an index before the batches in hand.
    values: usize,
    /// A hash table with linear probing, whose size is a power of two, and how many entries it has.
    slots: Vec<Slot>,
    hashed: usize,
    /// By value, for small numbers, which need no hash: the index plus one, or zero.
    small: Vec<u16>,
    hasher: RandomState,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u32,
    /// Where the value stands in the page.
    start: u32,
    index: u16,
}

#[derive(Clone, Copy, Default)]
pub struct DictionarySize {
    len: usize,
    page_len: usize,
}

impl Dictionary {
    pub fn size(&self) -> DictionarySize {
        DictionarySize { len: self.len, page_len: self.page_len }
    }

    /// Leaves only the entries that it had at that size, and no means to add more.
    pub fn freeze_at(&mut self, DictionarySize { len, page_len }: DictionarySize) {
        *self = Self { page: self.page[..page_len].to_vec(), page_len, len, ..Self::default() };
    }

    pub fn page(&self) -> &[u8] {
        &self.page[..self.page_len]
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Gives `indexes` one for each value. `None` if the values repeat too little, which the first few hundred usually
    /// show. It then has only the entries that it had before, and takes no more.
    pub fn add(&mut self, batches: &[Cells], is_last: bool, indexes: &mut Vec<u16>) -> Option<()> {
        let (values, before) = (batches.iter().map(Cells::present).sum(), self.size());
        let is_all = is_last && self.values == 0 && values > 0;
        indexes.reserve(values);
        if self.look_up(batches, values, indexes).is_some() && (!is_all || 5 * self.len < 3 * values) {
            self.values += values;
            return Some(());
        }
        self.freeze_at(before);
        None
    }

    fn look_up(&mut self, batches: &[Cells], values: usize, indexes: &mut Vec<u16>) -> Option<()> {
        for cells in batches.iter().filter(|cells| cells.present() > 0) {
            match Stored::of(cells) {
                Stored::Numbers { bits, width } => {
                    self.make_room_for_small_numbers(&bits, values);
                    for stride in bits.chunks(STRIDE) {
                        if width == 4 {
                            self.add_numbers::<4>(stride, indexes)
                        } else {
                            self.add_numbers::<8>(stride, indexes)
                        }
                        self.pays_for(indexes)?;
                    }
                }
                Stored::Texts(array) => self.add_texts(cells, array, indexes)?,
                Stored::Other => return None,
            }
        }
        Some(())
    }

    /// In the long run, two values of three must be repeats.
    fn pays_for(&self, indexes: &[u16]) -> Option<()> {
        let values = (self.values + indexes.len()) as u64;
        let most = 32 + (values + 2 * values * PATIENCE / (values + PATIENCE)) / 3;
        (self.len as u64 <= most && self.len < MAX_ENTRIES && self.page_len <= MAX_PAGE_BYTES).then_some(())
    }

    /// Not once a number has been hashed, since it might then be looked for in the wrong place.
    fn make_room_for_small_numbers(&mut self, first: &[i64], values: usize) {
        if self.is_empty() {
            let small =
                first.iter().map(|bits| bits.cast_unsigned()).filter(|bits| *bits < SMALL_NUMBERS as u64);
            let wanted = small.max().map_or(0, |largest| 4 * (largest as usize + 1));
            self.small = vec![0; wanted.min(16 * values).min(SMALL_NUMBERS)];
        }
    }

    #[inline(never)]
    fn add_numbers<const WIDTH: usize>(&mut self, numbers: &[i64], indexes: &mut Vec<u16>) {
        indexes.extend(numbers.iter().map(|bits| {
            let bytes = bits.to_le_bytes();
            let write = |page: &mut Vec<u8>| page.extend_from_slice(&bytes[..WIDTH]);
            let place = usize::try_from(bits.cast_unsigned()).unwrap_or(usize::MAX);
            match self.small.get(place) {
                Some(0) => {
                    let index = self.append(write);
                    self.small[place] = index + 1;
                    index
                }
                Some(known) => *known - 1,
                None => {
                    self.index_of(self.hasher.hash_one(bits), |page| page.starts_with(&bytes[..WIDTH]), write)
                }
            }
        }));
    }

    fn add_texts(&mut self, cells: &Cells, array: &BinaryArray, indexes: &mut Vec<u16>) -> Option<()> {
        let (offsets, bytes, count) = (array.value_offsets(), array.value_data(), cells.present());
        if let Some(text) = only_text(offsets, bytes, count) {
            indexes.resize(indexes.len() + count, self.index_of_text(text, text.len()));
            return self.pays_for(indexes);
        }
        match cells.nulls {
            Some(nulls) => self.add_rows(nulls.valid_indices(), count, array, indexes),
            None => self.add_rows(0.., count, array, indexes),
        }
    }

    #[inline(never)]
    fn add_rows(
        &mut self,
        mut rows: impl Iterator<Item = usize>,
        count: usize,
        array: &BinaryArray,
        indexes: &mut Vec<u16>,
    ) -> Option<()> {
        let (offsets, bytes) = (array.value_offsets(), array.value_data());
        let mut last_long = (&bytes[..0], 0);
        for done in (0..count).step_by(STRIDE) {
            indexes.extend((0..STRIDE.min(count - done)).map(|_| {
                let (onward, len) = text_at(offsets, bytes, rows.next().unwrap_or_default());
                if len <= SHORT_BYTES {
                    return self.index_of_short(onward, len);
                }
                // Logs come in runs.
                if last_long.0 != &onward[..len] {
                    last_long = (&onward[..len], self.index_of_long(&onward[..len]));
                }
                last_long.1
            }));
            self.pays_for(indexes)?;
        }
        Some(())
    }

    fn index_of_text(&mut self, onward: &[u8], len: usize) -> u16 {
        if len <= SHORT_BYTES { self.index_of_short(onward, len) } else { self.index_of_long(&onward[..len]) }
    }

    /// It takes no call, and no branch that depends on the length.
    #[inline(always)]
    fn index_of_short(&mut self, onward: &[u8], len: usize) -> u16 {
        const MASKS: [[u8; SHORT_BYTES]; 2] = [[u8::MAX; SHORT_BYTES], [0; SHORT_BYTES]];
        let mask = halves(&MASKS.as_flattened()[SHORT_BYTES - len..]);
        let own = |bytes: &[u8]| {
            let [first, second] = halves(bytes);
            [first & mask[0], second & mask[1]]
        };
        let text = own(onward);
        let hash = self
            .hasher
            .hash_one((u128::from_le_bytes(text[0].to_array()), u128::from_le_bytes(text[1].to_array())));
        let is_at = |page: &[u8]| {
            plain::text_of_len(page, len)
                .map(own)
                .is_some_and(|[first, second]| (first.simd_eq(text[0]) & second.simd_eq(text[1])).all())
        };
        self.index_of(hash, is_at, |page| plain::write_text(onward, len, page))
    }

    #[inline(always)]
    fn index_of_long(&mut self, text: &[u8]) -> u16 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(text);
        let is_at =
            |page: &[u8]| plain::text_of_len(page, text.len()).is_some_and(|own| own.starts_with(text));
        self.index_of(hasher.finish(), is_at, |page| plain::write_text(text, text.len(), page))
    }

    /// `is_at` gets the page from a value on.
    #[inline(always)]
    fn index_of(
        &mut self,
        hash: u64,
        is_at: impl Fn(&[u8]) -> bool,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> u16 {
        // Zero marks a free slot.
        let hash = hash as u32 | 1 << 31;
        let mut place = hash as usize;
        while let Some(slot) =
            self.slots.get(place & self.slots.len().wrapping_sub(1)).filter(|slot| slot.hash != 0)
        {
            if slot.hash == hash && is_at(&self.page[slot.start as usize..]) {
                return slot.index;
            }
            place += 1;
        }
        std::hint::cold_path();
        self.note(hash);
        self.append(write)
    }

    /// Returns the new value's index.
    #[inline(always)]
    fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> u16 {
        self.page.truncate(self.page_len);
        write(&mut self.page);
        (self.page_len, self.len) = (self.page.len(), self.len + 1);
        self.page.extend_from_slice(&[0; SHORT_BYTES]);
        (self.len - 1) as u16
    }

    /// For the value that is appended next.
    #[inline(never)]
    fn note(&mut self, hash: u32) {
        if SLOTS_PER_ENTRY * self.hashed >= self.slots.len() {
            let mut larger = vec![Slot::default(); (2 * self.slots.len()).max(FIRST_SLOTS)];
            self.slots.iter().filter(|slot| slot.hash != 0).for_each(|slot| slot.put_into(&mut larger));
            self.slots = larger;
        }
        Slot { hash, start: self.page_len as u32, index: self.len as u16 }.put_into(&mut self.slots);
        self.hashed += 1;
    }
}

impl Slot {
    fn put_into(self, slots: &mut [Slot]) {
        let mut place = self.hash as usize;
        while slots[place & (slots.len() - 1)].hash != 0 {
            place += 1;
        }
        slots[place & (slots.len() - 1)] = self;
    }
}

/// The first [`SHORT_BYTES`], with zeros for those that are missing.
#[inline(always)]
fn halves(bytes: &[u8]) -> [u8x16; 2] {
    let block: [u8; SHORT_BYTES] = bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes, 0));
    [u8x16::from_array(block.as_chunks().0[0]), u8x16::from_array(block.as_chunks().0[1])]
}

/// The text that each of a batch's `count` values is, if they are all the same and not empty.
fn only_text<'a>(offsets: &[i32], bytes: &'a [u8], count: usize) -> Option<&'a [u8]> {
    let all = &bytes[*offsets.first()? as usize..*offsets.last()? as usize];
    let len = all.len() / count;
    let lengths = || offsets.iter().zip(&offsets[1..]).map(|(start, end)| end - start);
    let is_repeated = len > 0 && all.len() == len * count && all[len..] == all[..all.len() - len];
    (is_repeated && lengths().map(|own| u32::from(own == len as i32)).sum::<u32>() as usize == count)
        .then(|| &all[..len])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Values;

    fn indexes(texts: &[&str]) -> Vec<u16> {
        let (array, mut indexes) = (BinaryArray::from_iter_values(texts), Vec::new());
        let cells = Cells { len: texts.len(), nulls: None, values: Values::String(&array) };
        Dictionary::default().add(&[cells], false, &mut indexes).unwrap();
        indexes
    }

    #[test]
    fn texts_that_differ_only_in_length_or_late_have_entries_of_their_own() {
        let long = ["x".repeat(32), "x".repeat(31) + "y", "x".repeat(33), "x".repeat(32) + "y"];
        let texts: Vec<&str> =
            ["", "\0", "a", "a\0"].into_iter().chain(long.iter().map(String::as_str)).collect();
        assert_eq!(indexes(&texts.repeat(2)), [0, 1, 2, 3, 4, 5, 6, 7].repeat(2));
        assert_eq!(indexes(&["ab", "a", "bab"]), [0, 1, 2]);
        assert_eq!(indexes(&["ab", "ab", "ab"]), [0, 0, 0]);
    }
}
