//! Predicts each field of a keyed format from the one before, by the bytes that last led to its value.

use std::ops::Range;

use wide::u8x16;

use super::byte_search::block_bits;
use crate::event::Slot;

const LEAD_BYTES: usize = 32;
/// Streams with more names than this use names as data, and there is nothing to predict.
const PREDICTED_SLOTS: usize = 4096;

/// The bytes that lead to a field's value.
#[derive(Clone, Copy)]
pub(super) struct Lead {
    bytes: [u8; LEAD_BYTES],
    /// A bit for each byte that has to match.
    mask: u64,
    pub len: u8,
    pub slot: Slot,
}

impl Lead {
    const NEVER: Lead = Lead { bytes: [0; LEAD_BYTES], mask: u64::MAX, len: 0, slot: Slot::ROOT };

    #[inline(always)]
    pub fn matches(&self, ahead: &[u8; LEAD_BYTES]) -> bool {
        let (expected, found) = (self.bytes.as_chunks().0, ahead.as_chunks().0);
        let equal = |half: usize| {
            u8x16::from_array(expected[half]).simd_eq(u8x16::from_array(found[half])).to_bitmask()
        };
        self.mask & !u64::from(equal(0) | equal(1) << 16) == 0
    }
}

/// The place in an object from which a name is predicted: its start, or the end of one of its fields.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Anchor(usize);

impl Anchor {
    pub fn start_of(object: Slot) -> Self {
        Self(2 * object.index())
    }

    pub fn after(field: Slot) -> Self {
        Self(2 * field.index() + 1)
    }

    pub fn index(self) -> usize {
        self.0
    }
}

/// JSON's leads by their own bytes, for names that come in no steady order. A newer one takes an older one's entry.
#[derive(Default)]
pub(super) struct Recall(Vec<(Lead, Anchor)>);

impl Recall {
    const ENTRIES: usize = 1024;

    /// `kind` tells apart the places where the same bytes mean something else.
    #[inline(always)]
    pub fn find(&self, kind: Anchor, ahead: &[u8; LEAD_BYTES]) -> Option<&Lead> {
        let (lead, its_kind) = self.0.get(Self::entry(kind, ahead))?;
        (*its_kind == kind && lead.matches(ahead)).then_some(lead)
    }

    pub fn learn(&mut self, kind: Anchor, lead: Lead) {
        self.0.resize(Self::ENTRIES, (Lead::NEVER, kind));
        self.0[Self::entry(kind, &lead.bytes)] = (lead, kind);
    }

    /// By the bytes before the first colon: their number, the first eight and the last eight.
    #[inline(always)]
    fn entry(kind: Anchor, ahead: &[u8; LEAD_BYTES]) -> usize {
        const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
        let colons = |half: usize| block_bits(ahead.as_chunks().0[half], &[u8x16::splat(b':')]);
        let len = (colons(0) | colons(1) << 16 | 1 << 31).trailing_zeros() as usize;
        let word = |at: usize| u64::from_le_bytes(*ahead[at..].first_chunk().expect("inside the lead"));
        let (first, last) =
            if len < 8 { (word(0) & ((1 << (8 * len)) - 1), 0) } else { (word(0), word(len - 8)) };
        let mixed = (first ^ (kind.0 << 5 | len) as u64).wrapping_mul(MIXER).rotate_left(32) ^ last;
        (mixed.wrapping_mul(MIXER) >> (u64::BITS - Self::ENTRIES.ilog2())) as usize
    }
}

/// The last two leads seen at each place, which covers an optional field.
#[derive(Default)]
pub(super) struct Leads(Vec<[Lead; 2]>);

impl Leads {
    pub fn by_anchor(&mut self) -> &mut [[Lead; 2]] {
        &mut self.0
    }

    /// The field that a known lead before `end` names, and where that lead starts.
    #[inline(always)]
    pub fn precede(&self, anchor: Anchor, text: &[u8], end: usize) -> Option<(Slot, usize)> {
        self.0.get(anchor.0)?.iter().find_map(|lead| {
            let start = end.checked_sub(usize::from(lead.len))?;
            lead.matches(text[start..].first_chunk()?).then_some((lead.slot, start))
        })
    }

    /// The field that a known lead at `at` names, and where its value starts.
    #[inline(always)]
    pub fn follow(&self, anchor: Anchor, text: &[u8], at: usize) -> Option<(Slot, usize)> {
        let ahead = text[at..].first_chunk()?;
        let lead = self.0.get(anchor.0)?.iter().find(|lead| lead.matches(ahead))?;
        Some((lead.slot, at + usize::from(lead.len)))
    }

    #[inline]
    pub fn learn(&mut self, anchor: Anchor, text: &[u8], lead: Range<usize>, slot: Slot) -> Option<Lead> {
        let len = lead.len();
        if let Some(bytes) = text[lead.start..].first_chunk()
            && len <= LEAD_BYTES
            && anchor.0 < 2 * PREDICTED_SLOTS
        {
            if self.0.len() <= anchor.0 {
                self.0.resize(anchor.0 + 1, [Lead::NEVER; 2]);
            }
            let leads = &mut self.0[anchor.0];
            *leads = [Lead { bytes: *bytes, mask: (1 << len) - 1, len: len as u8, slot }, leads[0]];
            return Some(leads[0]);
        }
        None
    }
}
