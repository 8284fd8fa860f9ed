//! Closes the gate to new input while the disk is at one of its limits.

use std::cell::Cell;

use super::messages::{ToRouter, Which};
use super::sealing::SealReason;
use super::sizes::Sizes;
use crate::flow::{Gate, Mailbox, Pressure};
use crate::queue::Usage;

#[derive(Clone, Copy, Default)]
pub struct DiskUse {
    pub store: Usage,
    pub journal_bytes: u64,
    pub free_bytes: Option<u64>,
}

pub struct DiskBudget {
    usage: Cell<DiskUse>,
    sizes: Sizes,
    gate: Gate,
    router: Mailbox<ToRouter>,
}

impl DiskBudget {
    pub fn new(sizes: Sizes, gate: Gate, router: Mailbox<ToRouter>) -> Self {
        Self { usage: Cell::default(), sizes, gate, router }
    }

    pub fn usage(&self) -> DiskUse {
        self.usage.get()
    }

    pub fn count(&self, update: impl FnOnce(&mut DiskUse)) {
        let mut disk = self.usage.get();
        update(&mut disk);
        self.usage.set(disk);
        for (pressure, is_on) in [
            (Pressure::DiskFull, disk.free_bytes.is_some_and(|free| free < self.sizes.disk_reserve)),
            (Pressure::QueueFull, disk.store.blob_bytes + disk.journal_bytes >= self.sizes.queue),
            (Pressure::DeadLettersFull, disk.store.dead_bytes >= self.sizes.dead_letters),
        ] {
            if self.gate.set(pressure, is_on) {
                tracing::warn!("{pressure}: input waits until there is room");
                // An open blob cannot be delivered, so it would hold its space until it fell idle.
                self.router.seal(Which::All, SealReason::QueueFull);
            }
        }
    }
}
