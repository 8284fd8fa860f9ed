//! A blob that another instance has sealed, on its way into this queue.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use jiff::Timestamp;

use super::blob::{PARTIAL, SummedFile, file_name};
use super::{BlobId, BlobInfo, Disk};
use crate::limits;
use crate::table::Schema;

/// Has a name of its own, so that two copies of one blob may come at once.
pub struct IncomingBlob {
    file: SummedFile,
    partial: Partial,
}

/// Whole and synced. It is in the queue once it has been given to [`Change::Adopt`](super::Change::Adopt).
pub struct ArrivedBlob {
    pub(super) partial: Partial,
    pub(super) info: Arc<BlobInfo>,
    pub(super) schema: Arc<Schema>,
}

/// A file that is deleted unless it has been renamed. One that a crash leaves goes at the next start.
pub(super) struct Partial {
    disk: Arc<dyn Disk>,
    pub name: String,
}

impl Drop for Partial {
    fn drop(&mut self) {
        _ = self.disk.remove(&self.name);
    }
}

impl IncomingBlob {
    pub fn create(disk: Arc<dyn Disk>) -> io::Result<Self> {
        let name = file_name(BlobId::now_v7(), PARTIAL);
        Ok(Self { file: SummedFile::new(disk.overwrite(&name)?), partial: Partial { disk, name } })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    /// `None` if what was written is not the size and checksum in `info`.
    pub fn finish(self, info: BlobInfo, schema: Arc<Schema>) -> io::Result<Option<ArrivedBlob>> {
        let is_intact = self.file.finish()? == (info.bytes, info.crc);
        Ok(is_intact.then(|| ArrivedBlob { partial: self.partial, info: Arc::new(info), schema }))
    }
}

/// When each adopted blob left the queue.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PassedBlobs(BTreeMap<BlobId, Timestamp>);

impl PassedBlobs {
    pub fn add(&mut self, id: BlobId, time: Timestamp) {
        self.0.insert(id, time);
    }

    pub fn contains(&self, id: BlobId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (BlobId, Timestamp)> {
        self.0.iter().map(|(id, time)| (*id, *time))
    }

    pub fn forget_old(&mut self, now: Timestamp) {
        let mut recent: Vec<_> =
            self.iter().filter(|(_, time)| *time > now - limits::ADOPTED_ID_LIFETIME).collect();
        recent.sort_unstable_by_key(|(_, time)| std::cmp::Reverse(*time));
        self.0 = recent.into_iter().take(limits::ADOPTED_IDS).collect();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_forgotten_by_age_and_by_number_oldest_first() {
        let (mut passed, id) = (PassedBlobs::default(), |number: usize| BlobId::from_u128(number as u128));
        let at = |number: usize| Timestamp::from_millisecond(number as i64).unwrap();
        let newest = limits::ADOPTED_IDS;
        (0..=newest).for_each(|number| passed.add(id(number), at(number)));
        passed.forget_old(at(newest));
        assert!(!passed.contains(id(0)) && passed.contains(id(1)));
        passed.forget_old(at(newest - 1) + limits::ADOPTED_ID_LIFETIME);
        assert_eq!(Vec::from_iter(passed.iter()), [(id(newest), at(newest))]);
    }
}
