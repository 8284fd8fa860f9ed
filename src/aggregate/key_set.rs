//! A set of texts that numbers them in the order in which they came, with no allocation for each.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KeySet {
    #[serde(with = "serde_bytes")]
    text: Vec<u8>,
    ends: Vec<usize>,
    /// Each key's number and hash. It is made when it is first needed.
    #[serde(skip)]
    index: HashTable<(u32, u32)>,
    #[serde(skip)]
    hasher: RandomState,
}

impl KeySet {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, number: usize) -> &[u8] {
        &self.text[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.len()).map(|number| self.get(number))
    }

    /// The key's number, which is the set's earlier length if it is new.
    pub fn insert(&mut self, key: &[u8]) -> usize {
        for number in self.index.len()..self.len() {
            self.list(number, self.hash(self.get(number)));
        }
        let hash = self.hash(key);
        let is_key = |(number, own): &(u32, u32)| *own == hash && self.get(*number as usize) == key;
        if let Some((number, _)) = self.index.find(widen(hash), is_key) {
            return *number as usize;
        }
        self.text.extend_from_slice(key);
        self.ends.push(self.text.len());
        self.list(self.len() - 1, hash);
        self.len() - 1
    }

    fn hash(&self, key: &[u8]) -> u32 {
        self.hasher.hash_one(key) as u32
    }

    fn list(&mut self, number: usize, hash: u32) {
        let number = u32::try_from(number).expect("windows close long before");
        self.index.insert_unique(widen(hash), (number, hash), |(_, own)| widen(*own));
    }

    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.text.len() + self.len() * 3 * size_of::<usize>()
    }
}

/// The table takes its bucket from the low bits of a hash, and its tag from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
