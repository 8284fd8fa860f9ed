//! Shares out the queue and the dead-letter store, and closes the gate to the input that has used up its share.

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use tokio::sync::watch;

use super::messages::{ToRouter, Which};
use super::sealing::SealReason;
use super::sizes::Sizes;
use crate::flow::{Gate, Mailbox, Pressure, Scope, TargetId};
use crate::limits;
use crate::plan::Plan;
use crate::queue::Usage;

/// However small the disk, input stops with this much of it left.
const LEAST_FREE_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct DiskUse {
    pub store: Usage,
    pub journal_bytes: u64,
    /// Of the rows that have skipped the journal since all were last sealed.
    pub unjournaled_bytes: u64,
    /// Of segments that wait to be used again.
    pub spare_bytes: u64,
    pub free_bytes: u64,
}

impl DiskUse {
    pub fn queue_bytes(&self) -> u64 {
        self.store.blob_bytes.values().sum::<u64>() + self.journal_bytes
    }

    pub fn dead_bytes(&self) -> u64 {
        self.store.dead_bytes.values().sum()
    }

    /// What would be free if the queue were empty.
    fn room(&self) -> u64 {
        self.free_bytes.saturating_add(self.queue_bytes() + self.spare_bytes)
    }
}

pub struct DiskBudget {
    usage: RefCell<DiskUse>,
    sizes: Sizes,
    plan: watch::Receiver<Arc<Plan>>,
    gate: Gate,
    router: Mailbox<ToRouter>,
}

impl DiskBudget {
    pub fn new(
        usage: DiskUse,
        sizes: Sizes,
        plan: watch::Receiver<Arc<Plan>>,
        gate: Gate,
        router: Mailbox<ToRouter>,
    ) -> Self {
        Self { usage: RefCell::new(usage), sizes, plan, gate, router }
    }

    pub fn usage(&self) -> Ref<'_, DiskUse> {
        self.usage.borrow()
    }

    /// Unless it is set, it follows the free space.
    pub fn queue_limit(&self) -> u64 {
        self.sizes.queue.unwrap_or_else(|| (self.usage().room() / 2).min(limits::QUEUE_BYTES))
    }

    pub fn count_unjournaled(&self, bytes: usize) {
        self.usage.borrow_mut().unjournaled_bytes += bytes as u64;
    }

    /// The most that sealing what has been taken in can need at once.
    pub fn unsealed_bytes(&self) -> u64 {
        let usage = self.usage();
        (usage.journal_bytes + usage.unjournaled_bytes).min(self.sizes.memory / 2)
    }

    pub fn count(&self, update: impl FnOnce(&mut DiskUse)) {
        update(&mut self.usage.borrow_mut());
        let (disk, plan) = (self.usage(), self.plan.borrow());
        // What has been accepted still has to be written.
        let least_free = (disk.room() / 4).min(self.sizes.memory).max(LEAST_FREE_BYTES);
        for (pressure, scopes) in [
            (Pressure::DiskFull, Vec::from_iter((disk.free_bytes < least_free).then_some(Scope::All))),
            (Pressure::QueueFull, self.full_targets(&disk, &plan)),
            (Pressure::DeadLettersFull, self.full_owners(&disk, &plan)),
        ] {
            for scope in self.gate.set(pressure, scopes) {
                tracing::warn!("{pressure}: {scope} waits until there is room");
                // An open blob cannot be delivered, so it would hold its space until it fell idle.
                self.router.seal(Which::All, SealReason::QueueFull);
            }
        }
    }

    fn full_targets(&self, disk: &DiskUse, plan: &Plan) -> Vec<Scope> {
        let places = plan.places();
        let share = Share { total: disk.queue_bytes(), limit: self.queue_limit(), parties: places.len() };
        let bytes_for = |place: &TargetId| {
            disk.store
                .blob_bytes
                .iter()
                .filter(|(own, _)| own.is_same_place(place))
                .map(|(_, bytes)| bytes)
                .sum()
        };
        let full = places.iter().filter(|place| share.is_used_up(bytes_for(place)));
        all_or(full.map(|place| Scope::Target((*place).clone())).collect(), places.len())
    }

    fn full_owners(&self, disk: &DiskUse, plan: &Plan) -> Vec<Scope> {
        let is_source =
            |owner: &Scope| matches!(owner, Scope::Source(name) if plan.sources.contains_key(name));
        let owners = &disk.store.dead_bytes;
        let parties = plan.sources.len() + owners.keys().filter(|owner| !is_source(owner)).count();
        let share = Share { total: disk.dead_bytes(), limit: self.sizes.dead_letters, parties };
        let full =
            owners.iter().filter(|(_, bytes)| share.is_used_up(**bytes)).map(|(owner, _)| owner.clone());
        let (sources, others): (Vec<_>, Vec<_>) = full.partition(is_source);
        let tables = others.into_iter().filter(|owner| matches!(owner, Scope::Table(_)));
        all_or(sources, plan.sources.len()).into_iter().chain(tables).collect()
    }
}

/// Holding back each of `count` is holding back all.
pub fn all_or(scopes: Vec<Scope>, count: usize) -> Vec<Scope> {
    if count > 0 && scopes.len() == count { vec![Scope::All] } else { scopes }
}

/// Half of a store is set aside in equal parts, and the rest goes to whoever comes first.
struct Share {
    total: u64,
    limit: u64,
    parties: usize,
}

impl Share {
    fn is_used_up(&self, own: u64) -> bool {
        let others = self.parties.saturating_sub(1) as u64;
        let set_aside = self.limit / 2 / (others + 1);
        (others == 0 || own >= set_aside) && self.total + others * set_aside >= self.limit
    }
}
