//! A dead letter's text has been through masks and samplers already. Fingerprints say which samplers, and which
//! stretches of the text a mask has made, so that a replay can skip just those.

use std::num::ParseIntError;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Identifies a mask rule or a stateful function by its settings, or a text that a rule has made. Fingerprints are
/// stored, so the way in which they are made never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// The length of its text.
    const DIGITS: usize = 16;

    pub fn of(settings: &serde_json::Value) -> Self {
        let digest = Sha256::digest(settings.to_string());
        Self(u64::from_be_bytes(*digest.first_chunk().expect("32 bytes")))
    }

    /// Of a text that this rule has made: a byte of length, or 0 if that is too small, and then 56 bits of FNV-1a.
    pub fn of_replacement(self, text: &[u8]) -> Self {
        let hash =
            text.iter().fold(self.0, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3));
        Self(u64::from(u8::try_from(text.len()).unwrap_or(0)) << 56 | hash >> 8)
    }

    /// Whether `found` lies inside a replacement of this rule's that is among the `sorted`.
    pub fn has_made(self, sorted: &[Self], text: &[u8], found: Range<usize>) -> bool {
        let is_listed = |window: &[u8]| sorted.binary_search(&self.of_replacement(window)).is_ok();
        let has_length = |length: &usize| {
            let first = sorted.partition_point(|own| own.0 >> 56 < *length as u64);
            sorted.get(first).is_some_and(|own| own.0 >> 56 == *length as u64)
        };
        is_listed(&text[found.clone()])
            || (found.len() + 1..=u8::MAX.into()).filter(has_length).any(|length| {
                let around = found.end.saturating_sub(length)..text.len().min(found.start + length);
                text[around].windows(length).any(is_listed)
            })
    }

    /// Its text. It is written for each match of a mask, so it goes through no formatter.
    fn write(self, out: &mut Vec<u8>) {
        out.extend(
            (0..Self::DIGITS).rev().map(|digit| b"0123456789abcdef"[(self.0 >> (4 * digit)) as usize & 15]),
        );
    }

    /// Writes `more` for a list of the length `before` to go on with. It is to stand at the offset `at` from the list's
    /// start. Other text may lie between, so lists can share their start and none is ever copied.
    pub fn write_after(before: u32, at: u32, more: &[Self], out: &mut Vec<u8>) {
        more.iter().for_each(|fingerprint| fingerprint.write(out));
        Self(u64::from(before) << 32 | u64::from(at)).write(out);
    }

    /// Reads such a list, from its last piece back to its first.
    pub fn all_in(mut list: &[u8]) -> impl Iterator<Item = Self> {
        let read = |digits: &[u8]| Self::read(str::from_utf8(digits).ok()?).ok();
        let pieces = std::iter::from_fn(move || {
            let (rest, offsets) = list.split_last_chunk::<{ Self::DIGITS }>()?;
            let Self(offsets) = read(offsets)?;
            list = rest.get(..(offsets >> 32) as usize)?;
            rest.get(offsets as u32 as usize..)
        });
        pieces.flat_map(move |piece| piece.chunks(Self::DIGITS).filter_map(read))
    }

    fn read(digits: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(digits, 16).map(Self)
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        let mut digits = Vec::new();
        fingerprint.write(&mut digits);
        digits.into_iter().map(char::from).collect()
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        Self::read(&digits)
    }
}
