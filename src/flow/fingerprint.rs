//! A dead letter's text has been through masks and samplers already. Fingerprints say which ones, so that a replay
//! can skip just those.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Identifies a mask rule or a stateful function by its settings. Fingerprints are stored, so the way in which they
/// are made never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Fingerprint(u64);

impl Fingerprint {
    /// The length of its text.
    const DIGITS: usize = 16;

    pub fn of(settings: &serde_json::Value) -> Self {
        let digest = Sha256::digest(settings.to_string());
        Self(u64::from_be_bytes(*digest.first_chunk().expect("32 bytes")))
    }

    /// Reads fingerprints that are written one after another.
    pub fn all_in(text: &[u8]) -> impl Iterator<Item = Self> {
        let read = |digits| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
        text.chunks(Self::DIGITS).filter_map(read).map(Self)
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl From<Fingerprint> for String {
    fn from(fingerprint: Fingerprint) -> Self {
        fingerprint.to_string()
    }
}

impl TryFrom<String> for Fingerprint {
    type Error = std::num::ParseIntError;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&digits, 16).map(Self)
    }
}
