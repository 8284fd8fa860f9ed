//! Starts the actors, tells each of its neighbours, and is the handle by which a run steers them.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler};
use anyhow::Context as _;
use futures_util::future::join_all;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::backlog::{Backlog, Patience};
use super::backlog_tracker::BacklogTracker;
use super::batcher;
use super::discovery::Discoverer;
use super::disk_budget::{DiskBudget, DiskUse};
use super::host::Host;
use super::job;
use super::journal::{self, JournalActor};
use super::messages::{ToJournal, ToQueueWriter, ToRouter, ToUploader};
use super::parser::Parser;
use super::planner::Planner;
use super::purpose::Purpose;
use super::queue_writer::{self, QueueWriter};
use super::readiness::Unready;
use super::reread::Rereader;
use super::router::Router;
use super::row_group::Encoders;
use super::sizes::Sizes;
use super::snapshot::{Gauges, View};
use super::uploader::{self, TargetList, Uploader};
use super::windows::WindowKeeper;
use crate::config::{Config, JournalCompression};
use crate::flow::{Budget, Gate, Input, Mailbox, Post, Refresh};
use crate::limits;
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queue::{Journal, Shelf, State, Store};
use crate::source::Intake;
use crate::target::Target;

pub struct Engine {
    pub(super) planner: Rc<Planner>,
    pub(super) rereader: Rc<Rereader>,
    pub(super) discoverer: Discoverer,
    pub(super) discoveries: RefCell<Vec<JoinHandle<()>>>,
    pub(super) targets: TargetList,
    pub(super) router: Mailbox<ToRouter>,
    pub(super) queue_writer: Mailbox<ToQueueWriter>,
    pub(super) uploader: Mailbox<ToUploader>,
    journal: Mailbox<ToJournal>,
    backlog: Rc<BacklogTracker>,
    gauges: Gauges,
    intake: Intake,
    old_letters: Vec<(String, u64)>,
}

impl Engine {
    /// Starts the actors and takes up whatever the data folder holds. `targets` has one entry for each in the plan.
    pub async fn start(
        config: &Config,
        host: Rc<dyn Host>,
        mut plan: Plan,
        targets: Vec<Rc<dyn Target>>,
        purpose: Purpose,
    ) -> anyhow::Result<Self> {
        let describe = || format!("cannot open the queue in {}", config.queue_dir().display());
        let sizes = Sizes::new(config);
        let (mut store, journal_files, usage) = open_queue(config, &*host).with_context(describe)?;
        host.disk().wait_for_space(if purpose == Purpose::Collect {
            Duration::MAX
        } else {
            config.max_wait.0
        });
        let (state, old_letters) =
            (Arc::new(store.state().clone()), Shelf::Undelivered.files(&*host.disk())?);
        for target in &mut plan.targets {
            // What is wrong with a kept schema is reported when the cluster has had its say.
            drop(Arc::make_mut(target).learn(None, &state.schemas));
        }

        let (parser_context, parser) = mailbox(sizes.parsers);
        let (journal_context, journal) = mailbox(sizes.journal);
        let (router_context, router) = mailbox(sizes.router);
        let (writer_context, queue_writer) = mailbox(sizes.queue_writer);
        let adoptions = Mailbox::new(Context::address(&writer_context).recipient(), Budget::new(0));
        let (uploader_context, uploader) = mailbox(0);
        let (bodies, batchers) = (Budget::new(sizes.bodies), Budget::new(sizes.batchers));

        let (gate, metrics, targets) = (Gate::default(), Metrics::default(), Rc::new(RefCell::new(targets)));
        let planner = Rc::new(Planner::new(plan, state.schemas.clone(), queue_writer.clone()));
        let disk_budget =
            Rc::new(DiskBudget::new(usage, sizes, planner.subscribe(), gate.clone(), router.clone()));
        let segment = sizes.segment(disk_budget.queue_limit());
        store.compact_after(limits::MANIFEST_GROWTH_BYTES.min(4 * segment as usize));
        let backlog = Rc::new(BacklogTracker::new(
            disk_budget.clone(),
            planner.subscribe(),
            gate.clone(),
            metrics.clone(),
            queue_writer.clone(),
        ));
        let abandoned = CancellationToken::new();
        let rereader = Rc::new(Rereader {
            host: host.clone(),
            planner: planner.clone(),
            parser: parser.clone(),
            queue_writer: queue_writer.clone(),
            abandoned: abandoned.clone(),
            is_replay: purpose.is_replay(),
            one_at_a_time: Mutex::new(()),
        });

        let (crowding, is_crowded) = watch::channel(false);
        let links = job::Links {
            is_crowded,
            host: host.clone(),
            planner: planner.clone(),
            metrics: metrics.clone(),
            journal: journal.clone(),
        };
        parser_context.run(Parser::new(links, sizes, abandoned));
        let links = batcher::Links {
            encoders: Encoders { host: host.clone(), drafts: Arc::new(Semaphore::new(2 * sizes.threads)) },
            plan: planner.subscribe(),
            metrics: metrics.clone(),
            router: router.clone(),
            queue_writer: queue_writer.clone(),
            run_ends: purpose != Purpose::Collect,
        };
        router_context.run(Router::new(links, batchers.clone()));
        let links = queue_writer::Links {
            host: host.clone(),
            disk_budget: disk_budget.clone(),
            metrics: metrics.clone(),
            journal: journal.clone(),
            uploader: uploader.clone(),
        };
        writer_context.run(QueueWriter::new(links, store));
        let links = uploader::Links {
            host: host.clone(),
            planner: planner.clone(),
            backlog: backlog.clone(),
            rereader: rereader.clone(),
            metrics: metrics.clone(),
            router: router.clone(),
            queue_writer: queue_writer.clone(),
        };
        uploader_context.run(Uploader::new(links, targets.clone(), config.queue.clone(), purpose));
        let links = journal::Links {
            host: host.clone(),
            plan: planner.subscribe(),
            disk_budget: disk_budget.clone(),
            backlog: backlog.clone(),
            metrics: metrics.clone(),
            router: router.clone(),
            queue_writer: queue_writer.clone(),
        };
        let journal_files = journal::replay(&links, journal_files, state.clone()).await;
        let windows = WindowKeeper::new(planner.subscribe(), parser.clone(), metrics.clone(), crowding);
        journal_context.run(JournalActor::new(links, journal_files, windows, sizes, config.queue.mode));

        // Replayed frames have moved file positions on.
        let replayed: State = queue_writer.ask(ToQueueWriter::State).await;
        let files = Arc::new(replayed.files);
        uploader.notify(ToUploader::Recovered { state, files: files.clone() });
        let discoverer = Discoverer {
            planner: planner.clone(),
            backlog: backlog.clone(),
            router: router.clone(),
            refresh: Refresh::default(),
        };
        let discoveries = discoverer.start(&targets.borrow()).into();
        let gauges = Gauges {
            host: host.clone(),
            planner: planner.clone(),
            backlog: backlog.clone(),
            disk_budget,
            metrics: metrics.clone(),
            gate: gate.clone(),
            sizes,
            stages: [
                ("sources", bodies.clone()),
                ("parser", parser.budget()),
                ("journal", journal.budget()),
                ("router", router.budget()),
                ("batchers", batchers),
                ("queue_writer", queue_writer.budget()),
            ],
        };
        let intake = Intake {
            parser,
            own_room: Budget::new(0),
            probes: Budget::new(config.threads.get()),
            gate,
            backpressure: config.backpressure,
            buffers: host.buffers(),
            metrics,
            plan: planner.subscribe(),
            refresh_tables: discoverer.refresh.clone(),
            bodies,
            files,
            disk: host.disk(),
            adoptions,
        };
        Ok(Self {
            planner,
            rereader,
            discoverer,
            discoveries,
            targets,
            router,
            queue_writer,
            uploader,
            journal,
            backlog,
            gauges,
            intake,
            old_letters,
        })
    }

    pub fn intake(&self) -> Intake {
        self.intake.clone()
    }

    pub fn view(&self) -> View {
        View::start(self.gauges.clone())
    }

    /// Waits up to `patience` for each cluster's first answer, and fails if it shows that records could not be
    /// delivered until someone acts. A cluster that does not answer is no failure.
    pub async fn check_tables(&self, patience: Duration) -> Result<(), Unready> {
        let checks = (0..self.planner.plan().targets.len()).map(|target| async move {
            tokio::time::timeout(patience, self.planner.first_verdict(target)).await.unwrap_or(Ok(()))
        });
        join_all(checks).await.into_iter().collect()
    }

    /// Takes in the undelivered letters of earlier runs again.
    pub async fn replay_letters(&self) -> anyhow::Result<()> {
        let progress = |key: &_| self.intake.files.get(key).cloned().unwrap_or_default();
        for (name, _) in &self.old_letters {
            self.rereader
                .letters(name.clone(), progress)
                .await
                .with_context(|| format!("cannot replay {name}"))?;
        }
        Ok(())
    }

    /// Seals everything that has been taken in. It is all in the uploader's hands when this returns.
    pub async fn flush(&self) {
        self.intake.parser.ask(Input::Flush).await;
    }

    /// Likewise, for the end of the input. The open windows of `aggregate` become rows too.
    pub async fn finish(&self) {
        self.flush().await;
        let closing = self.journal.ask(ToJournal::CloseWindows);
        if self.rereader.abandoned.run_until_cancelled(closing).await != Some(false) {
            self.flush().await;
        }
    }

    /// Drops what has not reached the journal, and all that comes later. None of it is acknowledged.
    pub fn abandon_input(&self) {
        self.rereader.abandoned.cancel();
    }

    /// Cuts every back-off short from now on.
    pub fn hurry(&self) {
        self.uploader.notify(ToUploader::Hurry);
    }

    pub fn backlog(&self) -> Backlog {
        self.backlog.get().clone()
    }

    /// Waits until `is_over` holds for the blobs that have no verdict yet.
    pub async fn watch_backlog(&self, is_over: impl Fn(&Backlog) -> bool) {
        self.backlog.wait_until(is_over).await;
    }

    /// Returns once input is waiting at the gate and no delivery is going to open it.
    pub async fn blocked(&self, patience: Patience) {
        let gate = &self.intake.gate;
        let is_blocked =
            |backlog: &Backlog| !gate.closures().is_empty() && backlog.is_at_a_standstill(patience);
        loop {
            self.watch_backlog(is_blocked).await;
            // Open blobs may be what fills the queue.
            self.flush().await;
            self.journal.ask(ToJournal::Trim).await;
            if is_blocked(&self.backlog.get()) {
                return;
            }
        }
    }

    /// Lets the last changes reach the disk, and returns what is left in the queue.
    pub async fn stop(&self) -> Backlog {
        self.queue_writer.ask(ToQueueWriter::Flush).await;
        self.journal.ask(ToJournal::Trim).await;
        self.backlog()
    }
}

fn open_queue(config: &Config, host: &dyn Host) -> std::io::Result<(Store, Journal, DiskUse)> {
    let store = Store::open(host.disk(), config.queue.dead_letter_size.0)?;
    let mut journal = Journal::open(host.disk(), limits::SEGMENT_BYTES, store.last_frame())?;
    journal.is_compressed = config.queue.compression == JournalCompression::Zstd;
    journal.sums.most_bytes = Sizes::new(config).windows;
    let (journal_bytes, free_bytes) = (journal.live_bytes(), host.disk().free_bytes()?);
    let usage = DiskUse { store: store.usage(), journal_bytes, free_bytes, ..DiskUse::default() };
    Ok((store, journal, usage))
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
