//! The actors and their wiring.
//!
//! All actors share one arbiter, and none of them blocks it: parsing and encoding run on the worker pool, and disk
//! work on blocking threads. Data moves one way, so a stage waits only on later ones.

mod backlog;
mod batcher;
mod discovery;
mod journal;
mod line;
mod parser;
mod planner;
mod pool;
mod queue_writer;
mod reload;
mod reread;
mod room;
mod router;
mod row_group;
mod schedule;
mod seal_log;
mod sealing;
mod sizes;
mod survey;
mod uploader;
mod view;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler};
use anyhow::Context as _;
pub use backlog::{Backlog, Patience, TableBacklog, Waiting};
pub use discovery::Unready;
use futures_util::future::join_all;
use planner::Planner;
use pool::Pool;
pub use sealing::{Fill, Policy};
use sizes::Sizes;
use tokio::sync::{Mutex, Notify};
use tokio::task::JoinHandle;
pub use uploader::{is_posted, stage_of};
pub use view::{Snapshot, Space, View};

use crate::config::{Config, JournalCompression, Queue};
use crate::delivery;
use crate::flow::{Budget, Buffers, Gate, Input, Mailbox, Post, SourceRules};
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queue::{Disk, Folder, Journal, Refusal, Shelf, State, Store};
use crate::source::Intake;

/// What every actor can reach.
struct Shared {
    folder: Arc<Folder>,
    sizes: Sizes,
    queue: Queue,
    purpose: Purpose,
    /// Stored data is read again one file at a time.
    rereading: Mutex<()>,
    /// Those of the last config that was refused after some of them had started.
    refused_sources: RefCell<Vec<Arc<SourceRules>>>,
    pool: Pool,
    planner: Planner,
    gate: Gate,
    buffers: Buffers,
    /// A place for each row group that is encoded as it fills.
    drafts: Arc<tokio::sync::Semaphore>,
    metrics: Metrics,
    backlog: RefCell<Backlog>,
    backlog_changed: Notify,
    disk_use: Cell<room::DiskUse>,
    parser: Mailbox<Input>,
    journal: Mailbox<journal::Message>,
    router: Mailbox<router::Message>,
    batchers: Budget,
    queue_writer: Mailbox<queue_writer::Message>,
    uploader: Mailbox<uploader::Message>,
}

pub struct Engine {
    shared: Rc<Shared>,
    intake: Intake,
    old_letters: Vec<(String, u64)>,
    discoveries: RefCell<Vec<JoinHandle<()>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Run until stopped, and keep to each target's schedule.
    Collect,
    /// Deliver some inputs and the queue, at once.
    Deliver,
    /// Likewise, and put blobs that were held or refused through the present config first.
    Replay(Risks),
}

/// The dead letters that a replay sends although their rows could repeat.
#[derive(Clone, Copy, PartialEq)]
pub struct Risks {
    pub unconfirmed: bool,
    pub partly_delivered: bool,
}

impl Risks {
    pub fn allow(self, refusal: &Refusal) -> bool {
        (self.unconfirmed || !refusal.is_unconfirmed)
            && (self.partly_delivered || !refusal.is_partly_delivered)
    }
}

impl Purpose {
    pub fn is_replay(self) -> bool {
        matches!(self, Self::Replay(_))
    }
}

impl Engine {
    /// Starts the actors and takes up whatever the data folder holds. `targets` has one entry for each in the plan.
    pub async fn start(
        config: &Config,
        folder: Folder,
        mut plan: Plan,
        targets: Vec<delivery::Target>,
        purpose: Purpose,
    ) -> anyhow::Result<Self> {
        let folder = Arc::new(folder);
        let describe = || format!("cannot open the queue in {}", config.queue_dir().display());
        let store = Store::open(folder.clone(), config.queue.dead_letter_size.0).with_context(describe)?;
        let state = Arc::new(store.state().clone());
        let sizes = Sizes::new(config, folder.free_bytes()? + store.usage().blob_bytes);
        let mut journal =
            Journal::open(folder.clone(), sizes.segment, store.last_frame()).with_context(describe)?;
        journal.is_compressed = config.queue.compression == JournalCompression::Zstd;
        let old_letters = Shelf::Undelivered.files(&*folder)?;
        for target in &mut plan.targets {
            // What is wrong with a kept schema is reported when the cluster has had its say.
            drop(Arc::make_mut(target).learn(None, &state.schemas));
        }

        let (parser_context, parser) = mailbox(sizes.parsers);
        let (journal_context, journal_mailbox) = mailbox(sizes.journal);
        let (router_context, router) = mailbox(sizes.router);
        let (writer_context, queue_writer) = mailbox(sizes.queue_writer);
        let adoptions = Mailbox::new(Context::address(&writer_context).recipient(), Budget::new(0));
        let (uploader_context, uploader) = mailbox(0);
        let buffers = Buffers::default();
        let shared = Rc::new(Shared {
            folder,
            pool: Pool::start(config.threads.get(), &buffers)?,
            planner: Planner::new(plan, state.schemas.clone()),
            batchers: Budget::new(sizes.batchers),
            sizes,
            queue: config.queue.clone(),
            purpose,
            rereading: Mutex::new(()),
            refused_sources: RefCell::default(),
            gate: Gate::default(),
            buffers,
            drafts: Arc::new(tokio::sync::Semaphore::new(2 * config.threads.get())),
            metrics: Metrics::default(),
            backlog: RefCell::default(),
            backlog_changed: Notify::new(),
            disk_use: Cell::default(),
            parser,
            journal: journal_mailbox,
            router,
            queue_writer,
            uploader,
        });
        parser_context.run(parser::Parser::new(shared.clone()));
        router_context.run(router::Router::new(shared.clone()));
        writer_context.run(queue_writer::QueueWriter::new(shared.clone(), store));
        uploader_context.run(uploader::Uploader::new(shared.clone(), &targets));
        let journal = journal::replay(&shared, journal, state.clone()).await;
        journal_context.run(journal::JournalActor::new(shared.clone(), journal));

        // Replayed frames have moved file positions on.
        let replayed: State = shared.queue_writer.ask(queue_writer::Message::State).await;
        let files = Arc::new(replayed.files);
        shared.uploader.notify(uploader::Message::Recovered { state, files: files.clone() });
        let refresh = Arc::new(Notify::new());
        let discoveries = discovery::start(&shared, targets, &refresh).into();
        let intake = Intake {
            parser: shared.parser.clone(),
            gate: shared.gate.clone(),
            backpressure: config.backpressure,
            buffers: shared.buffers.clone(),
            metrics: shared.metrics.clone(),
            plan: shared.planner.subscribe(),
            refresh_tables: refresh,
            bodies: Budget::new(shared.sizes.bodies),
            files,
            disk: shared.folder.clone(),
            adoptions,
        };
        Ok(Self { shared, intake, old_letters, discoveries })
    }

    pub fn intake(&self) -> Intake {
        self.intake.clone()
    }

    pub fn view(&self) -> View {
        View::start(self.shared.clone(), self.intake.bodies.clone())
    }

    /// Waits up to `patience` for each cluster's first answer, and fails if it shows that records could not be
    /// delivered until someone acts. A cluster that does not answer is no failure.
    pub async fn check_tables(&self, patience: Duration) -> Result<(), Unready> {
        let checks = (0..self.shared.planner.plan().targets.len()).map(|target| async move {
            tokio::time::timeout(patience, self.shared.planner.first_verdict(target)).await.unwrap_or(Ok(()))
        });
        join_all(checks).await.into_iter().collect()
    }

    /// Takes in the undelivered letters of earlier runs again.
    pub async fn replay_letters(&self) -> anyhow::Result<()> {
        let progress = |key: &_| self.intake.files.get(key).cloned().unwrap_or_default();
        for (name, _) in &self.old_letters {
            reread::letters(&self.shared, name.clone(), progress)
                .await
                .with_context(|| format!("cannot replay {name}"))?;
        }
        Ok(())
    }

    /// Seals everything that has been taken in. It is all in the uploader's hands when this returns.
    pub async fn flush(&self) {
        self.shared.parser.ask(Input::Flush).await;
    }

    /// Cuts every back-off short from now on.
    pub fn hurry(&self) {
        self.shared.uploader.notify(uploader::Message::Hurry);
    }

    pub fn backlog(&self) -> Backlog {
        self.shared.backlog.borrow().clone()
    }

    /// Waits until `is_over` holds for the blobs that have no verdict yet.
    pub async fn watch_backlog(&self, is_over: impl Fn(&Backlog) -> bool) {
        const RECHECK: Duration = Duration::from_millis(250);
        while !is_over(&self.shared.backlog.borrow()) {
            // Time alone can make a backlog stuck.
            let _ = tokio::time::timeout(RECHECK, self.shared.backlog_changed.notified()).await;
        }
    }

    /// Returns once input is waiting at the gate and no delivery is going to open it.
    pub async fn blocked(&self, patience: Patience) {
        let gate = &self.shared.gate;
        let is_blocked = |backlog: &Backlog| {
            (gate.pressure().is_some() || !gate.full_tables().is_empty())
                && backlog.is_at_a_standstill(patience)
        };
        loop {
            self.watch_backlog(is_blocked).await;
            // Open blobs may be what fills the queue.
            self.flush().await;
            self.shared.journal.ask(journal::Message::Trim).await;
            if is_blocked(&self.shared.backlog.borrow()) {
                return;
            }
        }
    }

    /// Lets the last changes reach the disk, and returns what is left in the queue.
    pub async fn stop(self) -> Backlog {
        self.shared.queue_writer.ask(queue_writer::Message::Flush).await;
        self.shared.journal.ask(journal::Message::Trim).await;
        self.backlog()
    }
}

/// An actor's mailbox comes before the actor, so that actors can know each other.
fn mailbox<A, M>(budget_bytes: usize) -> (Context<A>, Mailbox<M>)
where
    A: Actor<Context = Context<A>> + Handler<Post<M>>,
    M: Send + 'static,
{
    let context = Context::new();
    let mailbox = Mailbox::new(context.address().recipient(), Budget::new(budget_bytes));
    (context, mailbox)
}

/// Ends the process. After a failed write or fsync nothing in memory can be trusted to match the disk, and the next
/// start recovers every acknowledged event.
fn fatal(error: impl std::fmt::Display) -> ! {
    tracing::error!("stopping, with everything acknowledged still in the queue: {error}");
    std::process::exit(1)
}

/// Runs disk work off the arbiter.
async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> std::io::Result<T> + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(Ok(result)) => result,
        Ok(Err(error)) => fatal(format_args!("the disk failed: {error}")),
        // The runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}
