//! One schedule: all that outlives a process, and the lives of the processes.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use adxflow::clock;
use adxflow::config::{Config, Override, Scope, TargetKind};
use adxflow::delivery::Settings;
use adxflow::engine::{Engine, Purpose, Risks};
use adxflow::flow::{Ack, FileKey, FileRange, Progress, Stretch};
use adxflow::plan::Plan;
use adxflow::queue::{Disk, Shelf, State};
use adxflow::source::Intake;
use jiff::Timestamp;
use serde_json::json;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::sleep;

use super::cluster::{Cluster, RESEND_AFTER};
use super::dice::Dice;
use super::disk::FakeDisk;
use super::host::FakeHost;
use super::model::{EventId, LATE_TABLE, MENDED_TABLE, Model};
use super::target::FakeTarget;

/// Each is a start, a request, a chunk of the file or a pause.
const TURNS: usize = 16;
/// Once faults have stopped, the queue must drain in this long.
const DRAINING_SECONDS: usize = 1000;
const REPLAY: Purpose = Purpose::Replay(Risks { unconfirmed: false, partly_delivered: false });

pub struct World {
    dice: Dice,
    disk: FakeDisk,
    cluster: Rc<RefCell<Cluster>>,
    model: Rc<RefCell<Model>>,
    /// The chunks of an input file, which every process but a replay is told to read.
    file: Vec<Vec<EventId>>,
    file_key: Arc<FileKey>,
    is_mended: Cell<bool>,
    now: Cell<Timestamp>,
    turns_left: Cell<usize>,
}

impl World {
    pub fn new(schedule: u64, is_traced: bool) -> Self {
        let dice = Dice::new(schedule, is_traced);
        let mut model = Model::new(dice.clone());
        let file: Vec<_> = (0..dice.below(6)).map(|_| model.new_events()).collect();
        // The file stays, so all of it is owed.
        model.acknowledged.extend(file.iter().flatten());
        Self {
            disk: FakeDisk::new(dice.clone()),
            cluster: Rc::new(RefCell::new(Cluster::new(dice.clone()))),
            dice,
            model: Rc::new(RefCell::new(model)),
            file,
            file_key: Arc::new(FileKey::stored("input".into())),
            is_mended: Cell::new(false),
            now: Cell::new(Timestamp::UNIX_EPOCH),
            turns_left: Cell::new(TURNS),
        }
    }

    /// Panics if the promise is broken, and otherwise returns what happened.
    pub fn run(self) -> Vec<&'static str> {
        while self.take_turn() {
            if self.turns_left.get() < TURNS / 2 && self.dice.one_in(3) {
                let has_ended = self.live(REPLAY, async |_| sleep(Duration::from_secs(5)).await);
                self.dice.mark_if(!has_ended, "crash during a replay");
            } else {
                self.live(Purpose::Collect, async |engine| self.collect(&engine.intake()).await);
            }
            if self.dice.one_in(2) {
                self.disk.lose_power();
            }
        }
        self.dice.calm();
        for purpose in [Purpose::Deliver, REPLAY] {
            // A disk that is full stays so for a few more writes.
            let has_drained = (0..5).any(|_| self.live(purpose, async |engine| self.drain(engine).await));
            assert!(has_drained, "it does not start once faults have stopped");
        }
        let refused = State::read(&self.disk).unwrap().blobs.len();
        assert_eq!(self.disk.list("blobs").unwrap().len(), refused, "a delivered blob's file is left");
        assert_eq!(self.disk.list("journal").unwrap(), [], "a segment is left");
        self.disk.lose_power();
        self.model.borrow().check(&self.disk, &self.cluster.borrow());
        self.dice.marks()
    }

    fn take_turn(&self) -> bool {
        self.turns_left.replace(self.turns_left.get().saturating_sub(1)) > 0
    }

    /// It differs from one start to the next. Its files are tiny, so that each comes to its end all the time.
    fn config(&self) -> Config {
        let exactly_once = self.cluster.borrow().uses_tags;
        let mended = if self.is_mended.get() { "n:long,m:long" } else { "n:long" };
        let mut properties = json!({
            "endpoint": "https://simulated.invalid",
            "database": "d",
            "tables": [
                {"table": "a", "schema": "n:long,v:long"},
                {"table": "b", "schema": "n:long"},
                {"table": LATE_TABLE},
                {"table": MENDED_TABLE, "schema": mended},
            ],
            "validate_tables": false,
            "format": "json",
            "compression": "none",
            "mode": if !exactly_once && self.dice.one_in(5) { "streaming" } else { "queued" },
            "max_open_time": 1,
            "resend_after": RESEND_AFTER.as_secs(),
            "retry": {"timeouts": !self.dice.one_in(3)},
            "exactly_once": exactly_once,
        });
        if properties["mode"] == "streaming" {
            properties["fallback_after"] = json!(8);
        }
        if self.dice.one_in(3) {
            properties["batch_size"] = json!(1 + self.dice.below(4));
        }
        let queue = json!({"segment_size": 1200, "dead_letter_size": 1600, "size": "1GB"});
        let blocks = [
            ("targets", json!([{"name": "t", "properties": properties}])),
            ("queue", queue),
            ("threads", json!(2)),
        ];
        let set = |(key, value): (&str, serde_json::Value)| Override {
            name: String::new(),
            scope: Scope::RootYaml,
            key: key.to_owned(),
            value: value.to_string(),
        };
        Config::load(None, &blocks.map(set)).unwrap()
    }

    /// Runs the real engine until `work` is done, and then drops it as a kill would. Returns `false` if it died first.
    fn live(&self, purpose: Purpose, work: impl AsyncFnOnce(&Engine)) -> bool {
        self.is_mended.update(|is_mended| is_mended || purpose.is_replay());
        let (config, host) = (self.config(), Rc::new(FakeHost::new(self.dice.clone(), self.disk.clone())));
        let properties = &config.targets[0].properties;
        let TargetKind::Cluster(keys) = &properties.kind else { panic!("it names a cluster") };
        let settings = Settings::new(properties, &keys.ingestion, false);
        let target = Rc::new(FakeTarget {
            dice: self.dice.clone(),
            host: host.clone(),
            cluster: self.cluster.clone(),
            settings,
        });
        let has_started = Cell::new(false);
        let life = async {
            let plan = Plan::compile(&config).unwrap();
            let engine = Engine::start(&config, host.clone(), plan, vec![target], purpose).await.ok()?;
            has_started.set(true);
            if purpose.is_replay() {
                self.dice
                    .mark_if(!Shelf::Undelivered.files(&self.disk).unwrap().is_empty(), "letters replayed");
                engine.replay_letters().await.unwrap();
            }
            work(&engine).await;
            self.mark_counts(&engine.intake());
            Some(())
        };
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let has_ended = LocalSet::new().block_on(&runtime, async {
            clock::simulate(self.now.get());
            let has_ended =
                tokio::select! { biased; () = host.death() => false, end = life => end.is_some() };
            self.now.set(clock::now() + Duration::from_secs(1 + self.dice.below(3) as u64));
            has_ended
        });
        self.dice.mark_if(!has_started.get(), "crash during recovery");
        self.dice.trace(format_args!("the process ends"));
        self.disk.start_process();
        has_ended
    }

    async fn collect(&self, intake: &Intake) {
        let mut unread = self.unread_chunks(intake).into_iter();
        while self.take_turn() {
            match self.dice.below(4) {
                0 | 1 => self.send_request(intake).await,
                2 => self.read_file(intake, unread.by_ref().take(2)).await,
                _ => sleep(Duration::from_secs(self.dice.below(12) as u64)).await,
            }
            sleep(Duration::from_millis(self.dice.below(500) as u64)).await;
        }
    }

    async fn drain(&self, engine: &Engine) {
        let intake = engine.intake();
        self.read_file(&intake, self.unread_chunks(&intake)).await;
        engine.flush().await;
        for _ in 0..DRAINING_SECONDS {
            self.cluster.borrow_mut().ingest(clock::now());
            if engine.backlog().is_empty() && self.cluster.borrow().is_idle() {
                return drop(engine.stop().await);
            }
            sleep(Duration::from_secs(1)).await;
        }
        panic!("the queue does not drain: {:?}", engine.backlog());
    }

    async fn send_request(&self, intake: &Intake) {
        let (events, (ack, answer)) = (self.model.borrow_mut().new_events(), Ack::new());
        let (chunk, model, dice) =
            (self.model.borrow().chunk(&events), self.model.clone(), self.dice.clone());
        intake.submit(chunk, Some(ack), Vec::new()).await;
        spawn_local(async move {
            if answer.await.is_ok() {
                dice.trace(format_args!("{events:?} are acknowledged"));
                model.borrow_mut().acknowledged.extend(events);
            }
        });
    }

    fn unread_chunks(&self, intake: &Intake) -> Vec<usize> {
        let progress = intake.files.get(&self.file_key).cloned().unwrap_or_default();
        self.dice.mark_if(progress.stretches.len() > 1, "file resumed in a gap");
        (0..self.file.len()).filter(|chunk| !progress.at(*chunk as u64).0).collect()
    }

    async fn read_file(&self, intake: &Intake, chunks: impl IntoIterator<Item = usize>) {
        for index in chunks {
            let stretches = vec![Stretch { start: index as u64, end: index as u64 + 1, crc: 0 }];
            let range = FileRange {
                file: self.file_key.clone(),
                progress: Progress { stretches, ..Progress::default() },
            };
            let chunk = self.model.borrow().chunk(&self.file[index]);
            intake.submit(chunk, None, vec![range]).await;
        }
    }

    fn mark_counts(&self, intake: &Intake) {
        let totals = intake.metrics.totals();
        self.dice.mark_if(totals.evicted_copies > 0, "copies evicted");
        let is_read_again = totals.tables.values().any(|counts| counts.reread > 0);
        self.dice.mark_if(is_read_again && !self.is_mended.get(), "records waited for their schema");
        self.dice.mark_if(is_read_again && self.is_mended.get(), "blob read again after a replay");
    }
}
