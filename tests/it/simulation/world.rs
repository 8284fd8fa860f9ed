//! One schedule: all that outlives a process, and the order in which things happen.

use std::io;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use adxflow::config::{IngestionConfig, Mode, Properties, Retry, Span};
use adxflow::delivery::{SealedBlob, Settings, TableUpkeep};
use adxflow::engine::Policy;
use adxflow::flow::FileKey;
use adxflow::queue::{BlobId, Disk, State};
use jiff::Timestamp;
use tokio::time::Instant;

use super::cluster::{Cluster, RESEND_AFTER};
use super::collector::{Collector, Setup};
use super::dice::Dice;
use super::disk::FakeDisk;
use super::model::{EventId, Model};

const TURNS: usize = 70;
/// Once faults have stopped, the queue must drain in so many turns of every actor.
const DRAINING_ROUNDS: usize = 200;

pub struct World {
    pub dice: Dice,
    pub disk: FakeDisk,
    pub cluster: Cluster,
    pub model: Model,
    /// The chunks of an input file, which every process is told to read.
    pub file: Vec<Vec<EventId>>,
    pub file_key: Arc<FileKey>,
    /// How many have been opened.
    pub blobs: u128,
    pub now: Timestamp,
    epoch: Instant,
    turns_left: usize,
}

impl World {
    pub fn new(schedule: u64, is_traced: bool) -> Self {
        let dice = Dice::new(schedule, is_traced);
        let mut model = Model::new(dice.clone());
        let file: Vec<_> = (0..dice.below(6)).map(|_| model.chunk()).collect();
        // The file stays, so all of it is owed.
        model.acknowledged.extend(file.iter().flatten());
        Self {
            disk: FakeDisk::new(dice.clone()),
            cluster: Cluster::new(dice.clone()),
            dice,
            model,
            file,
            file_key: Arc::new(FileKey::stored("input".into())),
            blobs: 0,
            now: Timestamp::UNIX_EPOCH,
            epoch: Instant::now(),
            turns_left: TURNS,
        }
    }

    pub fn instant(&self) -> Instant {
        self.epoch + self.now.as_duration().unsigned_abs()
    }

    /// Panics if the promise is broken, and otherwise returns what happened.
    pub fn run(mut self) -> Vec<&'static str> {
        while self.turns_left > 0 {
            let setup = self.setup();
            let ending = self.live(&setup);
            self.dice.trace(format_args!("the process ends: {ending:?}"));
            if self.dice.one_in(2) {
                self.disk.lose_power();
            }
            self.disk.start_process();
            self.pass_time(10);
        }
        self.dice.calm();
        // A disk that is full stays so for a few more writes.
        (0..5).find(|_| self.drain().is_ok()).expect("it starts once faults have stopped");
        let refused = State::read(&self.disk).unwrap().blobs.len();
        assert_eq!(self.disk.list("blobs").unwrap().len(), refused, "a delivered blob's file is left");
        self.disk.lose_power();
        self.model.check(&self.disk, &self.cluster.stored);
        self.dice.marks()
    }

    fn setup(&self) -> Setup {
        let exactly_once = self.cluster.uses_tags;
        let properties = Properties {
            mode: if !exactly_once && self.dice.one_in(5) { Mode::Streaming } else { Mode::Queued },
            batch_size: NonZeroUsize::new(self.dice.below(5)).filter(|_| self.dice.one_in(2)),
            max_open_time: Some(Span::seconds(15)),
            ..Properties::default()
        };
        let ingestion = IngestionConfig {
            resend_after: Some(Span(RESEND_AFTER)),
            retry: Some(Retry { timeouts: !self.dice.one_in(3), ..Retry::default() }),
            exactly_once,
            ..IngestionConfig::default()
        };
        let parcel = SealedBlob {
            id: BlobId::from_u128(self.blobs),
            database: "d".into(),
            table: "t".into(),
            path: "unread".into(),
            extension: "csv".into(),
            format: "csv".into(),
            rows: 1,
            crc: 0,
            raw_bytes: 1,
            opened_at: self.now,
            created_at: None,
            flush_immediately: false,
            mapping: None,
            schema: None,
            upkeep: TableUpkeep::Unchecked,
        };
        Setup {
            policy: Policy::new(&properties),
            settings: Settings::new(&properties, &ingestion, false),
            parcel,
        }
    }

    /// Gives actors their turns in any order, until the process dies.
    fn live(&mut self, setup: &Setup) -> io::Result<()> {
        self.turns_left -= 1;
        let mut collector =
            Collector::start(self, setup).inspect_err(|_| self.dice.mark("crash during recovery"))?;
        while self.turns_left > 0 && !self.dice.strikes(30, "crash") {
            self.turns_left -= 1;
            match self.dice.below(16) {
                0..2 => collector.take_request(self),
                2 => collector.read_file(self),
                3..5 => collector.write_journal(self)?,
                5..7 => collector.batch(self),
                7..10 => collector.commit(self)?,
                10..14 => collector.deliver(self),
                _ => self.pass_time(40),
            }
        }
        Ok(())
    }

    fn drain(&mut self) -> io::Result<()> {
        let setup = self.setup();
        let mut collector = Collector::start(self, &setup)?;
        for _ in 0..DRAINING_ROUNDS {
            collector.read_file(self);
            collector.batch(self);
            collector.deliver(self);
            collector.commit(self)?;
            collector.write_journal(self)?;
            self.pass_time(40);
            if collector.is_drained() && self.cluster.is_idle() {
                return Ok(());
            }
        }
        panic!("the queue does not drain");
    }

    fn pass_time(&mut self, most_seconds: usize) {
        self.now += Duration::from_secs(self.dice.below(most_seconds + 1) as u64);
        self.cluster.ingest(self.now);
    }
}
