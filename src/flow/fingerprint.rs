//! Identifies a step of a pipeline by its settings, so that a stored record can say which steps it has passed.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Fingerprints are stored, so the same settings give the same one in every run and every release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    /// The start of the SHA-256 of the settings as compact JSON.
    pub fn of(settings: &serde_json::Value) -> Self {
        let digest = Sha256::digest(settings.to_string());
        Self(u64::from_be_bytes(*digest.first_chunk().expect("32 bytes")))
    }
}
