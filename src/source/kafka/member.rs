//! One membership of a group, from joining to leaving, on a thread of its own.
//!
//! An offset is stored for librdkafka to commit only when its chunk and all before it are on disk. Before a
//! partition is given up, everything that was read is brought there and committed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, RebalanceProtocol};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Message, TopicPartitionList};
use tokio::runtime::Handle;
use tokio::sync::oneshot::{self, error::TryRecvError};

use super::batch::{Batch, Layout};
use super::context::{Change, Context};
use crate::flow::{Ack, FullTables, Tally};
use crate::source::setting::Setting;

/// How long a message waits for others to fill its chunk, and so the longest wait in a poll.
const LINGER: Duration = Duration::from_millis(50);
/// A pause throws away what was fetched ahead, so a short wait at the gate is made without one.
const PAUSE_AFTER: Duration = Duration::from_secs(1);
/// How often a commit is tried again while the member's epoch is out of date.
const STALE_COMMITS: usize = 20;

pub struct Member<'a> {
    consumer: Arc<BaseConsumer<Context>>,
    setting: &'a Setting,
    layout: &'a Layout,
    runtime: &'a Handle,
    batch: Option<Batch<'a>>,
    /// Chunks on their way to the disk, the oldest first.
    unsynced: VecDeque<(oneshot::Receiver<Tally>, TopicPartitionList)>,
    /// Off for good once any rows may have been dropped by `dont_send_logs`.
    commits: bool,
    /// The tables that were full when the last chunk had rows for one of them.
    held_by: Option<FullTables>,
    /// The partitions that have been paused, while the queue has no room.
    paused: Option<TopicPartitionList>,
}

impl<'a> Member<'a> {
    pub fn new(
        consumer: BaseConsumer<Context>,
        setting: &'a Setting,
        layout: &'a Layout,
        runtime: &'a Handle,
    ) -> Self {
        let (consumer, unsynced) = (Arc::new(consumer), VecDeque::new());
        Self {
            consumer,
            setting,
            layout,
            runtime,
            batch: None,
            unsynced,
            commits: true,
            held_by: None,
            paused: None,
        }
    }

    /// Returns after the stop, or with the reason why a new member has to take over.
    pub fn run(mut self) -> Result<()> {
        let outcome = self.read();
        // librdkafka can spin for ever when it is closed after a fatal error. Such errors need a person anyway.
        if let Some((_, reason)) = self.consumer.client().fatal_error() {
            tracing::error!("stopping, with everything committed still in the queue: {}", self.say(&reason));
            std::process::exit(1);
        }
        self.leave();
        outcome
    }

    fn read(&mut self) -> Result<()> {
        while !self.setting.stop.is_cancelled() {
            self.watch_dry_targets()?;
            self.watch_gate()?;
            self.take_messages()?;
            if self.batch.as_ref().is_some_and(|batch| batch.opened.elapsed() >= LINGER) {
                self.submit();
            }
            self.store_synced(false)?;
            self.rebalance()?;
        }
        self.commit_all()
    }

    /// Takes those that are waiting, up to the end of a chunk.
    fn take_messages(&mut self) -> Result<()> {
        let (consumer, mut wait) = (self.consumer.clone(), LINGER);
        while let Some(polled) = consumer.poll(std::mem::take(&mut wait)) {
            let message = match polled {
                Ok(message) => message,
                Err(error) => return self.bear(error),
            };
            let is_full = self.batch.as_ref().is_some_and(|batch| !batch.has_room_for(&message));
            if is_full {
                self.submit();
            }
            self.batch.get_or_insert_with(|| Batch::new(self.layout)).push(&message);
            // Pausing each partition at its next message also covers those that are assigned meanwhile.
            if let Some(paused) = &mut self.paused {
                paused.add_partition(message.topic(), message.partition());
                consumer.pause(paused)?;
            }
            if is_full {
                break;
            }
        }
        Ok(())
    }

    /// librdkafka tries again by itself after all but a fatal error.
    fn bear(&self, error: KafkaError) -> Result<()> {
        if let Some((_, reason)) = self.consumer.client().fatal_error() {
            bail!(reason);
        }
        self.consumer.context().error(error.clone(), &error.to_string());
        Ok(())
    }

    /// Waits only for the parsers and the disk. What has been read is let in even if the gate is closed.
    fn submit(&mut self) {
        let Some((mut chunk, offsets)) = self.batch.take().map(Batch::finish) else { return };
        let (intake, (ack, receipt)) = (&self.setting.intake, Ack::new());
        let full_tables = intake.gate.full_tables();
        if intake.table_pressure(&mut chunk).is_some() {
            self.held_by = Some(full_tables);
        }
        self.runtime.block_on(intake.submit(chunk, Some(ack), Vec::new()));
        self.unsynced.push_back((receipt, offsets));
    }

    fn store_synced(&mut self, waits: bool) -> Result<()> {
        while let Some((receipt, _)) = self.unsynced.front_mut() {
            let tally = match receipt.try_recv() {
                Err(TryRecvError::Empty) if waits => self.runtime.block_on(receipt).ok(),
                Err(TryRecvError::Empty) => break,
                answer => answer.ok(),
            };
            tally.context("a chunk did not reach the disk")?;
            self.watch_dry_targets()?;
            if let Some((_, offsets)) = self.unsynced.pop_front().filter(|_| self.commits) {
                self.consumer.store_offsets(&offsets)?;
            }
        }
        Ok(())
    }

    fn watch_dry_targets(&mut self) -> Result<()> {
        let is_dry =
            self.setting.intake.plan.borrow().targets.iter().any(|target| target.properties.is_dry());
        // A new member starts from the last commit.
        ensure!(self.commits || is_dry, "`dont_send_logs` is off now, so what it dropped is read again");
        if self.commits && is_dry {
            self.commits = false;
            tracing::warn!("{}", self.say("`dont_send_logs` is on, so no offset is committed"));
        }
        Ok(())
    }

    /// While there is no room the member goes on polling, which keeps its place in the group.
    fn watch_gate(&mut self) -> Result<()> {
        let gate = &self.setting.intake.gate;
        if gate.pressure().is_some() && self.paused.is_none() {
            _ = self.runtime.block_on(async { tokio::time::timeout(PAUSE_AFTER, gate.opened()).await });
        }
        self.held_by.take_if(|tables| *tables != gate.full_tables());
        if gate.pressure().is_some() || self.held_by.is_some() {
            self.paused.get_or_insert_with(TopicPartitionList::new);
            return Ok(());
        }
        self.resume()
    }

    fn resume(&mut self) -> Result<()> {
        Ok(self.paused.take().map_or(Ok(()), |paused| self.consumer.resume(&paused))?)
    }

    fn commit_all(&mut self) -> Result<()> {
        self.submit();
        self.store_synced(true)?;
        let mut outcome = self.consumer.commit_consumer_state(CommitMode::Sync);
        // The group has just changed, and the next heartbeat brings its new epoch.
        for _ in 0..STALE_COMMITS {
            if outcome != Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::StaleMemberEpoch)) {
                break;
            }
            std::thread::sleep(LINGER);
            outcome = self.consumer.commit_consumer_state(CommitMode::Sync);
        }
        match outcome {
            Ok(()) | Err(KafkaError::ConsumerCommit(RDKafkaErrorCode::NoOffset)) => {}
            Err(error) => {
                tracing::warn!("{}", self.say(&format!("the last messages may be read again: {error}")))
            }
        }
        Ok(())
    }

    fn rebalance(&mut self) -> Result<()> {
        let Some(change) = self.consumer.context().take_change() else { return Ok(()) };
        // A pause would outlast the assignment.
        let ready =
            if matches!(change, Change::Revoke(_)) { self.commit_all().and(self.resume()) } else { Ok(()) };
        self.carry_out(&change)?;
        let (verb, partitions) = match &change {
            Change::Assign(partitions) => ("reading", partitions),
            Change::Revoke(partitions) => ("giving up", partitions),
        };
        if partitions.count() > 0 {
            tracing::info!("{}", self.say(&format!("{verb} {}", describe(partitions))));
        }
        ready
    }

    fn carry_out(&self, change: &Change) -> Result<(), KafkaError> {
        match (change, self.consumer.rebalance_protocol()) {
            (Change::Assign(partitions), RebalanceProtocol::Cooperative) => {
                self.consumer.incremental_assign(partitions)
            }
            (Change::Revoke(partitions), RebalanceProtocol::Cooperative) => {
                self.consumer.incremental_unassign(partitions)
            }
            (Change::Assign(partitions), _) => self.consumer.assign(partitions),
            (Change::Revoke(_), _) => self.consumer.unassign(),
        }
    }

    /// Tells the group, so that the others need not wait for the session to time out.
    fn leave(self) {
        if self.consumer.close_queue().is_err() {
            return;
        }
        while !self.consumer.closed() {
            if let Some(Err(error)) =
                self.consumer.context().take_change().map(|change| self.carry_out(&change))
            {
                tracing::debug!("{}", self.say(&format!("leaving the group: {error}")));
            }
            self.consumer.poll(LINGER);
        }
    }

    fn say(&self, message: &str) -> String {
        self.consumer.context().voice.say(message)
    }
}

/// Such as `audit [0], logs [1, 2]`.
fn describe(partitions: &TopicPartitionList) -> String {
    let mut topics = BTreeMap::<String, Vec<i32>>::new();
    for entry in partitions.elements() {
        topics.entry(entry.topic().to_owned()).or_default().push(entry.partition());
    }
    topics.iter().map(|(topic, numbers)| format!("{topic} {numbers:?}")).collect::<Vec<_>>().join(", ")
}
