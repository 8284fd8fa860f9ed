//! Opens the cluster's folder, and takes the lock under which everything in it changes.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::ledger::{Index, Ledger};
use super::staging::Staging;
use super::versioned;
use crate::files;

const CLUSTER_FILE: &str = "__cluster.json";
const STAGING_FOLDER: &str = "__staging";

#[derive(Serialize, Deserialize)]
struct ClusterFile {
    signing_key: Uuid,
}

pub struct Store {
    pub(super) root: PathBuf,
    signing_key: Uuid,
    staging: Staging,
    ledger_index: Mutex<Index>,
}

impl Store {
    pub fn open(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root)?;
        files::create_durably(&root, files::create_private_folder)?;

        let mut lock = lock(&root)?;
        let mut text = Vec::new();
        lock.read_to_end(&mut text)?;
        let signing_key = match versioned::unless_damaged(&text).context(CLUSTER_FILE)? {
            Some(ClusterFile { signing_key }) => signing_key,
            // Not synced: losing the key only makes clients fetch new signatures.
            None => {
                if !text.is_empty() {
                    tracing::error!("local cluster: {CLUSTER_FILE} was damaged, and has a new key");
                }
                let signing_key = Uuid::new_v4();
                lock.set_len(0).and_then(|()| lock.rewind())?;
                lock.write_all(&versioned::to_json(&ClusterFile { signing_key }))?;
                signing_key
            }
        };

        let staging = Staging::open(root.join(STAGING_FOLDER))?;
        Ok(Self { root, signing_key, staging, ledger_index: Mutex::default() })
    }

    pub fn signing_key(&self) -> Uuid {
        self.signing_key
    }

    pub fn staging(&self) -> &Staging {
        &self.staging
    }

    /// Runs `work` on the up-to-date ledger, with every other thread and process locked out.
    pub fn with_ledger<T>(&self, work: impl FnOnce(&mut Ledger) -> Result<T>) -> Result<T> {
        let mut index = self.ledger_index.lock().unwrap_or_else(PoisonError::into_inner);
        let _lock = lock(&self.root)?;
        work(&mut Ledger::open(&self.root, &self.staging, &mut index)?)
    }
}

/// Held until the file is dropped. Each call opens the file anew, so threads exclude each other too.
pub fn lock(root: &Path) -> Result<File> {
    let path = root.join(CLUSTER_FILE);
    files::private()
        .create(true)
        .open(&path)
        .and_then(|file| file.lock().map(|()| file))
        .with_context(|| format!("cannot lock {}", path.display()))
}
