//! What every listener decides from a sender's address, and the count of what it turns away.

use std::fmt::Display;
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::open_files;
use super::setting::Setting;
use crate::config::{Access, Network};
use crate::flow::TableAccess;
use crate::limits;
use crate::metrics::{Incident, Metrics};

/// All listeners together get half of the process's open files, so that senders cannot starve the queue of them.
static FILES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(files_for_connections()));

fn files_for_connections() -> usize {
    open_files::limit().map_or(Semaphore::MAX_PERMITS, |files| files / 2)
}

/// The right to a file that a sender keeps open.
pub fn file_handle() -> Option<SemaphorePermit<'static>> {
    FILES.try_acquire().ok()
}

pub struct Guard {
    source: String,
    networks: Option<Vec<Network>>,
    pub max_connections: usize,
    seats_taken: Arc<AtomicUsize>,
    metrics: Metrics,
}

/// The right to one connection, given back on drop.
pub struct Seat {
    taken: Arc<AtomicUsize>,
    _of_process: SemaphorePermit<'static>,
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.taken.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Guard {
    /// How many connections a listener can have, if it wants this many.
    pub fn limit_for(wanted: usize) -> usize {
        wanted.min(files_for_connections())
    }

    /// It takes over the connections of the guard `before` it.
    pub fn new(access: Access, setting: &Setting, before: Option<&Self>) -> Self {
        let source = setting.rules.name.clone();
        let wanted = access.max_connections.map_or(limits::CONNECTIONS, NonZeroUsize::get);
        let max_connections = Self::limit_for(wanted);
        if max_connections < wanted && access.max_connections.is_some() {
            tracing::warn!(
                "source `{source}`: the limit on open files allows only {max_connections} connections: \
                 raise it with `ulimit -Hn` or `LimitNOFILE`"
            );
        }
        Self {
            source,
            networks: access.allowed_networks.map(<[_]>::to_vec),
            max_connections,
            seats_taken: before.map(|before| before.seats_taken.clone()).unwrap_or_default(),
            metrics: setting.intake.metrics.clone(),
        }
    }

    /// A refusal is counted.
    pub fn allows(&self, peer: IpAddr) -> bool {
        let peer = peer.to_canonical();
        let is_allowed = self.networks.as_ref().is_none_or(|all| all.iter().any(|one| one.0.contains(&peer)));
        if !is_allowed {
            self.count(Incident::NotAllowed, 1, format_args!("the last from {peer}"));
        }
        is_allowed
    }

    /// A refusal is counted.
    pub fn admit(&self, peer: IpAddr) -> Result<Seat, Incident> {
        if !self.allows(peer) {
            return Err(Incident::NotAllowed);
        }
        let fix = match file_handle() {
            Some(_of_process) => {
                let taken_before = self.seats_taken.fetch_add(1, Ordering::Relaxed);
                let seat = Seat { taken: self.seats_taken.clone(), _of_process };
                if taken_before < self.max_connections {
                    return Ok(seat);
                }
                "raise `max_connections`"
            }
            None => "raise the limit on open files",
        };
        self.count(
            Incident::TooManyConnections,
            1,
            format_args!("the last from {}: {fix}", peer.to_canonical()),
        );
        Err(Incident::TooManyConnections)
    }

    /// Logs at each power of ten, so that no sender can flood the log.
    pub fn count(&self, incident: Incident, more: u64, detail: impl Display) {
        let total = self.metrics.totals().count_incident(&self.source, incident, more);
        if (total - more).checked_ilog10() != total.checked_ilog10() {
            tracing::warn!("source `{}`: {incident} ({total} so far), {detail}", self.source);
        }
    }
}

/// Decides which tables a sender may name.
pub struct TableRule {
    allowed: Option<Arc<[String]>>,
    is_authenticated: bool,
}

impl TableRule {
    pub fn new(access: Access, requires_token: bool) -> Self {
        Self {
            allowed: access.allowed_tables.map(Arc::from),
            is_authenticated: requires_token || access.requires_certificate(),
        }
    }

    pub fn for_sender(&self, peer: Option<IpAddr>) -> TableAccess {
        let is_near = peer.is_some_and(|peer| peer.to_canonical().is_loopback());
        match &self.allowed {
            Some(tables) => TableAccess::Only(tables.clone()),
            None if self.is_authenticated || is_near => TableAccess::Any,
            None => TableAccess::Configured,
        }
    }
}
