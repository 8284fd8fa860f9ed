//! What the cluster holds in memory. Every request handler is given it.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use secrecy::SecretString;
use tokio::sync::watch;

use super::access::Signer;
use super::admission::Admission;
use super::faults::Faults;
use super::rotation::Rotation;
use super::store::Store;

pub struct State {
    pub store: Store,
    pub signer: Signer,
    pub admission: Admission,
    /// If set, the engine answers only those who show it.
    pub token: Option<SecretString>,
    pub rotation: Rotation,
    pub faults: watch::Sender<Faults>,
    pub backlog: Backlog,
}

/// The URLs of the blobs that are waiting.
#[derive(Default)]
pub struct Backlog(Mutex<HashSet<String>>);

impl Backlog {
    pub fn change(&self, change: impl FnOnce(&mut HashSet<String>) -> bool) -> bool {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
