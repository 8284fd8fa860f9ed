//! A file, or a piece of one, and how far it has got.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::Format;
use super::split::Piece;
use crate::delivery::{Outcome, Stage};
use crate::path_text;

/// A file or a blob, as a listing gives it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    /// Relative to the source.
    pub name: String,
    pub bytes: u64,
    /// Changes when the content does.
    pub version: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Packing {
    Plain,
    Gzip,
    Zip,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub file: Listed,
    pub piece: Option<Piece>,
    pub format: Format,
    pub(super) packing: Packing,
    pub raw_bytes: u64,
    pub created_at: Option<Timestamp>,
    pub(super) mark: Mark,
    /// An earlier run sent it, and this one has not.
    pub(super) is_inherited: bool,
    /// How often it has failed or gone without a verdict in this run.
    pub(super) failures: u8,
    /// Why it has no verdict, if that is known.
    pub(super) trouble: Option<String>,
}

/// What the record holds of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    #[default]
    Unsent,
    /// A queue message for it has been posted, or may have been.
    Message(Stage),
    /// An `.ingest` command for it may have been sent. With an operation it was.
    Command {
        operation: Option<Uuid>,
        at: Timestamp,
    },
    Loaded,
    Failed {
        reason: String,
        is_partly_stored: bool,
    },
    /// The cluster may have stored it, and will never say.
    Unconfirmed {
        reason: String,
    },
    /// Of a whole file: its pieces have marks of their own.
    Split {
        piece_bytes: u64,
    },
}

impl Listed {
    pub(super) fn path_in(&self, root: &Path) -> PathBuf {
        root.join(path_text::restore(&self.name))
    }

    pub fn key(&self) -> Uuid {
        digest(&(&self.name, self.bytes, &self.version))
    }
}

impl Job {
    /// Names it in the record. A file that has changed has another.
    pub(super) fn key(&self) -> Uuid {
        match &self.piece {
            None => self.file.key(),
            Some(piece) => digest(&(self.file.key(), piece.range.start, piece.range.end)),
        }
    }

    /// What is read of a local file, or what the service reads of a blob.
    pub fn bytes(&self) -> u64 {
        self.piece.as_ref().map_or(self.file.bytes, Piece::bytes)
    }

    pub(super) fn starts_its_file(&self) -> bool {
        self.piece.as_ref().is_none_or(|piece| piece.range.start == 0)
    }
}

impl Mark {
    /// Whether a new run sends the job. Rows that may be stored are never sent again unasked.
    pub fn is_due(&self) -> bool {
        matches!(self, Self::Unsent | Self::Failed { is_partly_stored: false, .. })
    }

    pub fn is_surely_sent(&self) -> bool {
        matches!(self, Self::Message(Stage::Queued(_)) | Self::Command { operation: Some(_), .. })
    }
}

impl From<Stage> for Mark {
    fn from(stage: Stage) -> Self {
        match stage {
            Stage::Sealed => Self::Unsent,
            Stage::Settled(Outcome::Refused { reason, partly_delivered }) => {
                Self::Failed { reason, is_partly_stored: partly_delivered }
            }
            Stage::Settled(Outcome::Unconfirmed { reason }) => Self::Unconfirmed { reason },
            Stage::Settled(_) => Self::Loaded,
            stage => Self::Message(stage),
        }
    }
}

/// Stored, so it must never change.
pub fn digest(parts: &impl Serialize) -> Uuid {
    let hash = Sha256::digest(serde_json::to_vec(parts).expect("plain data"));
    Uuid::from_bytes(hash.as_chunks().0[0])
}
