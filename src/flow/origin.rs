//! Where records came from. The records of a file or a request share one [`Origin`], so it costs an event nothing
//! until an expression or a column reads it.

use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::kafka_messages::KafkaMessages;
use crate::config::TimePattern;

/// The tables that a sender may name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableAccess {
    #[default]
    Any,
    /// Not those that were discovered on the cluster.
    Configured,
    Only(Arc<[String]>),
}

/// A file, a request or a Kafka partition.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// As a dead letter gives it.
    pub name: String,
    /// The table that the sender asked for.
    pub table: Option<String>,
    pub access: TableAccess,
    /// Backdates its rows. Rows with different times share no chunk and no blob.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub created_at: Option<Timestamp>,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// Set once the chunk is whole. A stored record has [`Provenance::kafka`] instead.
    #[serde(skip)]
    pub kafka_messages: OnceLock<Arc<KafkaMessages>>,
}

/// What a pending event or a dead letter keeps of where it came from, and of what it has been through.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<IpAddr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The latest that a file's records can be from. It gives the year to times that have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written_by: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kafka: Option<serde_json::Value>,
    /// The mask rules and stateful functions that are not to run on it again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed: Vec<Fingerprint>,
}

impl Origin {
    pub fn of_file(path: String) -> Self {
        let provenance = Provenance { path: Some(path.clone()), ..Provenance::default() };
        Self { name: path, provenance, ..Self::default() }
    }

    /// A time of modification from before 1990 is one that an image or an archive has blanked.
    pub fn modified_at(mut self, time: Option<Timestamp>) -> Self {
        const EARLIEST: Timestamp = Timestamp::constant(631_152_000, 0);
        self.provenance.written_by = time.filter(|time| *time >= EARLIEST);
        self
    }

    /// The time in its path backdates its rows, and beats its age.
    pub fn backdated(mut self, pattern: Option<&TimePattern>) -> Self {
        if let Some(pattern) = pattern
            && let Some(time) = pattern.find_in(Path::new(&self.name))
        {
            (self.created_at, self.provenance.written_by) = (Some(time), pattern.written_by(time));
        }
        self
    }

    /// `what` is what the peer sent, such as "a request".
    pub fn of_peer(what: &str, peer: Option<IpAddr>, access: TableAccess) -> Self {
        let sender = peer.map(|peer| peer.to_canonical());
        let name = sender.map_or_else(|| what.to_owned(), |sender| format!("{what} from {sender}"));
        Self { name, access, provenance: Provenance { sender, ..Provenance::default() }, ..Self::default() }
    }
}

/// The fields by which a config reads an event's origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OriginField {
    Source,
    Sender,
    Path,
    Kafka,
    Product,
    Datatype,
}

impl OriginField {
    pub const ALL: [Self; 6] =
        [Self::Source, Self::Sender, Self::Path, Self::Kafka, Self::Product, Self::Datatype];

    pub fn name(self) -> &'static str {
        match self {
            Self::Source => "__source",
            Self::Sender => "__sender",
            Self::Path => "__path",
            Self::Kafka => "__kafka",
            Self::Product => "__product",
            Self::Datatype => "__datatype",
        }
    }

    /// The field that a path starts with, and the rest of the path.
    pub fn of_path(path: &str) -> Option<(Self, &str)> {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        Self::ALL.into_iter().find(|field| field.name() == first).map(|field| (field, rest))
    }
}
