//! The journal actor: makes frames durable, with one fsync for all that are waiting, and only then acknowledges
//! them and passes their rows on.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use tokio::sync::{oneshot, watch};

use super::backlog_tracker::BacklogTracker;
use super::disk_budget::DiskBudget;
use super::host::Host;
use super::messages::{ToJournal, ToQueueWriter, ToRouter, Which};
use super::sealing::{Policy, SealReason};
use super::sizes::Sizes;
use super::windows::WindowKeeper;
use crate::config::QueueMode;
use crate::flow::{Ack, Lane, Mailbox, Permit, Post};
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queue::{Batch, Frame, Journal, JournalPosition, Pin, State};

/// While blobs pile up, rows are not left at their journal size for long: the cap is this, and more for each table.
const OUTAGE_CAP: u64 = 16_000_000;
const OUTAGE_CAP_PER_TABLE: u64 = 8_000_000;
/// Space is freed a segment at a time. Otherwise large ones are better, as each new one holds up a commit.
const OUTAGE_SEGMENT: u64 = 8_000_000;
/// Spare segments are deleted after this long without a frame.
const IDLE: Duration = Duration::from_secs(2);
/// How often open windows are looked at for silence.
const WINDOW_CHECK: Duration = Duration::from_millis(250);

/// What waits its turn behind the frames before it.
enum Item {
    Frame {
        frame: Frame,
        acks: Vec<Ack>,
        permit: Permit,
    },
    /// Rows that can be read again from their file, or that `memory` mode does without. The seal of their blob
    /// is their first write.
    Unjournaled {
        frame: Frame,
        permit: Permit,
    },
    Flush(oneshot::Sender<()>),
    Trim(Option<oneshot::Sender<()>>),
}

pub struct Links {
    pub host: Rc<dyn Host>,
    pub plan: watch::Receiver<Arc<Plan>>,
    pub disk_budget: Rc<DiskBudget>,
    pub backlog: Rc<BacklogTracker>,
    pub metrics: Metrics,
    pub router: Mailbox<ToRouter>,
    pub queue_writer: Mailbox<ToQueueWriter>,
}

pub struct JournalActor {
    links: Rc<Links>,
    sizes: Sizes,
    mode: QueueMode,
    /// Away while a blocking thread has it.
    journal: Option<Journal>,
    waiting: Vec<Item>,
    released: Vec<(Pin, JournalPosition)>,
    /// The last segment whose tables were told to seal.
    forced_segment: u64,
    was_busy: bool,
    windows: WindowKeeper,
    is_window_check_set: bool,
    lane: Lane,
}

impl Actor for JournalActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(IDLE, |actor, context| {
            let has_spares = actor.journal.as_ref().is_some_and(Journal::can_be_trimmed);
            if !std::mem::take(&mut actor.was_busy) && has_spares {
                actor.waiting.push(Item::Trim(None));
                actor.pump(context);
            }
        });
        self.pump(context);
    }
}

impl Handler<Post<ToJournal>> for JournalActor {
    type Result = ();

    fn handle(&mut self, Post { message, permit }: Post<ToJournal>, context: &mut Context<Self>) {
        match message {
            ToJournal::Append(frame, acks)
                if self.mode == QueueMode::Memory && frame.notes.is_empty() && frame.sums.is_empty() =>
            {
                acks.into_iter().for_each(Ack::durable);
                self.waiting.push(Item::Unjournaled { frame: *frame, permit });
            }
            ToJournal::Append(frame, acks) if acks.is_empty() && self.may_skip(&frame) => {
                self.waiting.push(Item::Unjournaled { frame: *frame, permit });
            }
            ToJournal::Append(frame, acks) => {
                self.was_busy = true;
                self.windows.see(&frame.sums);
                self.waiting.push(Item::Frame { frame: *frame, acks, permit });
            }
            ToJournal::Released(released) => self.released.extend(released),
            ToJournal::Flush(done) => self.waiting.push(Item::Flush(done)),
            ToJournal::CloseWindows(done) => self.windows.finish(done),
            ToJournal::Trim(done) => self.waiting.push(Item::Trim(Some(done))),
        }
        self.pump(context);
    }
}

impl JournalActor {
    pub fn new(links: Links, journal: Journal, windows: WindowKeeper, sizes: Sizes, mode: QueueMode) -> Self {
        let (waiting, released) = (Vec::new(), Vec::new());
        Self {
            links: Rc::new(links),
            sizes,
            mode,
            journal: Some(journal),
            waiting,
            released,
            forced_segment: 0,
            was_busy: false,
            windows,
            is_window_check_set: false,
            lane: Lane::start(),
        }
    }

    /// Whether the chunk is part of a file, and all of it will land in one blob.
    fn may_skip(&self, frame: &Frame) -> bool {
        frame
            .rereadable_table()
            .is_some_and(|table| !Policy::of(&self.links.plan.borrow(), table).splits_batches())
    }

    fn pump(&mut self, context: &mut Context<Self>) {
        let Some(mut journal) = self.journal.take() else { return };
        self.released.drain(..).for_each(|(pin, position)| journal.release(&pin, position));
        self.watch_size(&mut journal);
        self.watch_windows(&mut journal, context);
        let (mut items, room) = (std::mem::take(&mut self.waiting), self.windows.room());
        let has_rows_to_send = room > 0 && journal.sums.windows.can_issue();
        if !has_rows_to_send
            && items.iter().all(|item| matches!(item, Item::Unjournaled { .. } | Item::Flush(_)))
        {
            self.journal = Some(journal);
            return self.pass_on(items);
        }
        let (disk, most_unsealed) = (self.links.host.disk(), self.sizes.memory / 2);
        let unjournaled_bytes = self.links.disk_budget.usage().unjournaled_bytes;
        let commit = self.links.host.clone().on_disk(move || {
            for item in &mut items {
                match item {
                    Item::Frame { frame, .. } => journal.append(frame)?,
                    Item::Trim(_) => journal.trim(),
                    Item::Unjournaled { .. } | Item::Flush(_) => {}
                }
            }
            journal.sync()?;
            disk.tend((journal.live_bytes() + unjournaled_bytes).min(most_unsealed))?;
            let closed_rows = std::iter::from_fn(|| journal.sums.windows.issue()).take(room).collect();
            Ok((journal, items, closed_rows, disk.free_bytes()))
        });
        context.spawn(commit.into_actor(self).map(
            |(journal, items, closed_rows, free_bytes), actor, context| {
                actor.links.disk_budget.count(|disk| disk.free_bytes = free_bytes.unwrap_or(disk.free_bytes));
                actor.journal = Some(journal);
                actor.pass_on(items);
                actor.windows.send(closed_rows);
                actor.pump(context);
            },
        ));
    }

    fn watch_windows(&mut self, journal: &mut Journal, context: &mut Context<Self>) {
        let sums = self.windows.tend(&mut journal.sums);
        if !sums.is_empty() {
            let (frame, permit) = (Frame { sums, ..Frame::default() }, Permit::default());
            // Ahead of any events that have just come, which would otherwise close with their silent window.
            self.waiting.insert(0, Item::Frame { frame, acks: Vec::new(), permit });
        }
        if !journal.sums.windows.is_empty() && !std::mem::replace(&mut self.is_window_check_set, true) {
            context.run_later(WINDOW_CHECK, |actor, context| {
                actor.is_window_check_set = false;
                actor.pump(context);
            });
        }
    }

    fn watch_size(&mut self, journal: &mut Journal) {
        let disk_budget = &self.links.disk_budget;
        disk_budget.count(|disk| {
            (disk.journal_bytes, disk.spare_bytes) = (journal.live_bytes(), journal.spare_bytes())
        });
        let (segment, journal_cap) =
            (self.sizes.segment(disk_budget.queue_limit()), disk_budget.queue_limit() / 4);
        let is_outage = self.links.backlog.get().has_trouble();
        journal.segment_bytes = if is_outage { segment.min(OUTAGE_SEGMENT) } else { segment };
        let cap = |tables: usize| match is_outage {
            true => journal_cap.min(OUTAGE_CAP + OUTAGE_CAP_PER_TABLE * tables as u64),
            false => journal_cap,
        };
        if journal.live_bytes() > journal_cap.min(OUTAGE_CAP)
            && let Some((segment, destinations)) =
                journal.oldest().filter(|(segment, _)| *segment > self.forced_segment)
            && journal.live_bytes() > cap(destinations.len())
        {
            self.forced_segment = segment;
            let router = self.links.router.clone();
            // Behind the rows that are in that segment.
            self.lane.push(async move { router.seal(Which::Tables(destinations), SealReason::JournalFull) });
        }
    }

    fn pass_on(&self, items: Vec<Item>) {
        for item in items {
            let links = self.links.clone();
            match item {
                Item::Frame { frame, mut acks, permit } => {
                    // A sender that hears of a dead letter should find it in the store.
                    if !frame.notes.has_letters() {
                        acks.drain(..).for_each(Ack::durable);
                    }
                    self.lane.push(async move {
                        distribute(&links, frame, acks, None).await;
                        drop(permit);
                    });
                }
                Item::Unjournaled { frame, permit } => self.lane.push(async move {
                    links.disk_budget.count_unjournaled(frame.memory_bytes());
                    route(&links, frame.into_unjournaled()).await;
                    drop(permit);
                }),
                Item::Flush(done) => {
                    self.lane.push(async move { links.router.notify(ToRouter::Flush(done)) })
                }
                Item::Trim(done) => drop(done.map(|done| done.send(()))),
            }
        }
    }
}

/// Passes on all that the last run had made durable and not sealed.
pub async fn replay(links: &Links, mut journal: Journal, state: Arc<State>) -> Journal {
    loop {
        let sealed = state.clone();
        let frames;
        (journal, frames) =
            links.host.clone().on_disk(move || journal.replay(&sealed).map(|frames| (journal, frames))).await;
        let Some(frames) = frames else { return journal };
        for frame in frames {
            distribute(links, frame, Vec::new(), Some(&state)).await;
        }
    }
}

/// Sends a durable frame's notes to the queue writer and its rows to the router.
async fn distribute(links: &Links, frame: Frame, acks: Vec<Ack>, sealed: Option<&State>) {
    let bytes = frame.notes.memory_bytes();
    let (note, batches) = frame.into_journaled(sealed);
    for batch in batches.iter().filter(|_| sealed.is_some()) {
        let mut totals = links.metrics.totals();
        let table = totals.table(&batch.destination);
        table.recovered += batch.rows.len() as u64;
        table.unsealed += batch.rows.len() as u64;
    }
    if let Some(note) = note {
        links.queue_writer.send(ToQueueWriter::Change(note, acks), bytes).await;
    }
    route(links, batches).await;
}

async fn route(links: &Links, batches: Vec<Batch>) {
    let bytes = batches.iter().map(|batch| batch.rows.memory_bytes()).sum();
    links.router.send(ToRouter::Batches(batches), bytes).await;
}
