//! Acknowledgement ids. One is given out only once its request is on disk or dropped, so all there is to remember is
//! which are on disk and not asked about. Forgetting one makes its sender send again, and loses nothing.

use std::collections::{BTreeMap, HashMap, VecDeque};

use uuid::Uuid;

use crate::limits;

/// The longest query. It has room for every id that a channel remembers.
pub const QUERY_BYTES: usize = 32 * limits::HEC_ACKS as usize;
const WORD: u64 = u64::BITS as u64;

/// When `recent` is full it becomes `older`, and the channels that were still there are forgotten.
#[derive(Default)]
pub struct Channels {
    recent: HashMap<Uuid, Channel>,
    older: HashMap<Uuid, Channel>,
}

#[derive(Default)]
struct Channel {
    next: u64,
    /// A bit for each id that is waiting to be asked about. The last word holds the latest.
    unread: VecDeque<u64>,
}

impl Channels {
    pub fn issue(&mut self, name: Uuid, is_stored: bool) -> u64 {
        if !self.recent.contains_key(&name) {
            let channel = self.older.remove(&name).unwrap_or_default();
            if self.recent.len() == limits::HEC_CHANNELS {
                self.older = std::mem::take(&mut self.recent);
            }
            self.recent.insert(name, channel);
        }
        self.recent.entry(name).or_default().issue(is_stored)
    }

    /// An id reads true once.
    pub fn redeem(&mut self, name: Uuid, ids: &[u64]) -> BTreeMap<u64, bool> {
        let mut channel = self.recent.get_mut(&name).or(self.older.get_mut(&name));
        let mut answers = BTreeMap::new();
        for id in ids {
            answers.entry(*id).or_insert_with(|| channel.as_mut().is_some_and(|channel| channel.redeem(*id)));
        }
        answers
    }
}

impl Channel {
    fn issue(&mut self, is_stored: bool) -> u64 {
        let id = self.next;
        self.next += 1;
        if id.is_multiple_of(WORD) {
            if self.unread.len() as u64 == limits::HEC_ACKS / WORD {
                self.unread.pop_front();
            }
            self.unread.push_back(0);
        }
        *self.unread.back_mut().expect("the first id added a word") |= u64::from(is_stored) << (id % WORD);
        id
    }

    fn redeem(&mut self, id: u64) -> bool {
        let first_word = self.next.div_ceil(WORD) - self.unread.len() as u64;
        let index = (id / WORD).checked_sub(first_word).and_then(|index| usize::try_from(index).ok());
        let Some(word) = index.and_then(|index| self.unread.get_mut(index)) else { return false };
        let bit = 1 << (id % WORD);
        std::mem::replace(word, *word & !bit) & bit != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_channel_that_never_asks_keeps_only_its_latest_ids() {
        let (mut channels, name) = (Channels::default(), Uuid::nil());
        let issued = 2 * limits::HEC_ACKS;
        assert!((0..issued).all(|id| channels.issue(name, true) == id));
        let ids = [0, limits::HEC_ACKS - 1, limits::HEC_ACKS, issued - 1, issued, u64::MAX];
        let answers: Vec<bool> = channels.redeem(name, &ids).into_values().collect();
        assert_eq!(answers, [false, false, true, true, false, false]);
    }

    #[test]
    fn a_flood_of_channels_pushes_out_only_the_idle() {
        let (mut channels, [idle, busy]) = (Channels::default(), [Uuid::nil(), Uuid::max()]);
        channels.issue(idle, true);
        for number in 1..=3 * limits::HEC_CHANNELS {
            channels.issue(Uuid::from_u128(number as u128), true);
            channels.issue(busy, true);
        }
        assert!(channels.recent.len() + channels.older.len() <= 2 * limits::HEC_CHANNELS);
        assert_eq!([idle, busy].map(|name| channels.redeem(name, &[0])[&0]), [false, true]);
    }
}
