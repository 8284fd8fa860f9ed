//! Queued ingestion of one job, by the collector's delivery rules.
//!
//! The collector waits for as long as a blob takes. A sweep instead leaves the delivery wherever it would wait for
//! the service or for a person, and the next sweep takes it up from its mark.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;

use super::job::Mark;
use super::{Job, Sender};
use crate::delivery::{
    self, Action, Event, Hooks, Outcome, Report, SealedBlob, Settings, Stage, TableUpkeep, Transport,
    TroubleKind,
};
use crate::kusto::{Blob, Failure, FailureCause, Ingestion, Status, Ticket};

/// One sweep's work on a job.
struct Turn<'a> {
    sender: &'a Sender<'a>,
    job: RefCell<&'a mut Job>,
    /// What the rules asked for before the next call.
    wait: Cell<Duration>,
    /// Why the next call would fail until someone acts.
    hold: Cell<Option<String>>,
    /// The service's verdict, of which the loader makes something else than the collector would.
    failure: RefCell<Option<Failure>>,
    /// The stage that the rules came to after that verdict.
    stage_after_failure: Cell<Option<Stage>>,
    record_error: RefCell<Option<anyhow::Error>>,
}

struct Calls<'a, 'job> {
    turn: &'a Turn<'job>,
    ingestion: Ingestion<'a>,
    may_poll: bool,
    has_prepared: bool,
    blob: Option<Blob>,
    /// How much of the job counts as progress already.
    shown: Cell<u64>,
}

impl Sender<'_> {
    /// Posts the job if it is unsent, or else asks once for its verdict.
    pub(super) async fn advance_queued(&self, job: &mut Job) -> Result<()> {
        let settings = Settings {
            resend_after: self.resend_after(job),
            failure_wait: Duration::ZERO,
            parallel_parts: 1,
            blob_name_suffix: String::new(),
            ingestion: self.properties(job),
            streaming: None,
        };
        let ingestion = self.ingestion(job, &settings.ingestion);
        let stage = if let Mark::Message(stage) = &job.mark { stage.clone() } else { Stage::Sealed };
        let blob = sealed_blob(job, &ingestion);
        let turn = &Turn {
            sender: self,
            job: RefCell::new(job),
            wait: Cell::default(),
            hold: Cell::default(),
            failure: RefCell::default(),
            stage_after_failure: Cell::default(),
            record_error: RefCell::default(),
        };
        let may_poll = stage != Stage::Sealed;
        let calls =
            &mut Calls { turn, ingestion, may_poll, has_prepared: false, blob: None, shown: Cell::new(0) };
        let outcome = delivery::drive(&blob, stage, &settings, calls, turn).await;
        if turn.failure.borrow().as_ref().is_some_and(|failure| failure.cause == FailureCause::StaleResources)
        {
            self.client.expire_resources().await;
        }
        turn.end(outcome)
    }
}

impl Turn<'_> {
    fn end(&self, outcome: Option<Outcome>) -> Result<()> {
        let (sender, job) = (self.sender, &mut **self.job.borrow_mut());
        self.record_error.take().map_or(Ok(()), Err)?;
        match (outcome, self.failure.take()) {
            // An earlier attempt's rows outrank the failure of a later one.
            (Some(outcome @ (Outcome::Confirmed | Outcome::Refused { partly_delivered: true, .. })), _)
            | (Some(outcome), None) => sender.mark(job, Stage::Settled(outcome).into()),
            (_, Some(failure)) => {
                sender.fail(job, failure, false)?;
                self.keep_watching(job, self.stage_after_failure.take())
            }
            (None, None) => Ok(()),
        }
    }

    /// Open attempts may yet be stored, so they stay in the record even if this run has given up on the job.
    fn keep_watching(&self, job: &mut Job, stage: Option<Stage>) -> Result<()> {
        let Some(stage @ Stage::Posting(_)) = stage.filter(|_| job.mark.is_due()) else { return Ok(()) };
        if job.mark == Mark::Unsent {
            return self.sender.mark(job, stage.into());
        }
        self.sender.record.put(job.key(), &stage.into())
    }

    fn keep_error(&self, result: Result<()>) {
        if let Err(error) = result {
            self.record_error.replace(Some(error));
        }
    }

    fn is_over(&self) -> bool {
        self.failure.borrow().is_some() || self.record_error.borrow().is_some()
    }
}

#[async_trait(?Send)]
impl Hooks for Turn<'_> {
    async fn record(&self, stage: Stage) {
        if self.is_over() {
            return self.stage_after_failure.set(Some(stage));
        }
        let is_before_post = matches!(stage, Stage::Posting(_));
        self.keep_error(self.sender.mark(&mut self.job.borrow_mut(), stage.into()));
        if is_before_post {
            self.keep_error(self.sender.record.sync().await);
        }
    }

    fn report(&self, report: Report) {
        let job = &mut **self.job.borrow_mut();
        match report {
            _ if self.is_over() => {}
            Report::Trouble(trouble) => {
                self.sender.note_trouble(job, &trouble.message);
                self.hold.set((trouble.kind == TroubleKind::Held).then_some(trouble.message));
            }
            Report::PossibleDuplicate => self.sender.note_possible_duplicate(job),
            Report::Overdue(_) => {}
            _ => job.trouble = None,
        }
    }

    async fn wait(&self, duration: Duration) {
        self.wait.set(duration);
    }
}

impl Transport for Calls<'_, '_> {
    async fn call(&mut self, action: &Action) -> Option<Event> {
        let may_poll = std::mem::take(&mut self.may_poll);
        let follows_prepare = std::mem::replace(&mut self.has_prepared, *action == Action::Prepare);
        match action {
            _ if self.turn.is_over() => None,
            Action::Prepare => self.prepare().await,
            Action::Post(ticket) => {
                let (client, blob) = (self.turn.sender.client, self.blob.as_ref()?);
                Some(Event::of_post(client.post_ingestion(&self.ingestion, blob, ticket).await))
            }
            // The last look at earlier attempts, before the blob that is in hand is posted.
            Action::Poll(tickets) if follows_prepare => {
                let statuses = self.turn.sender.client.read_statuses(tickets).await;
                Some(statuses.map_or_else(Event::from, Event::Polled))
            }
            Action::Poll(tickets) if may_poll => self.poll(tickets).await,
            _ => None,
        }
    }
}

impl Calls<'_, '_> {
    async fn prepare(&mut self) -> Option<Event> {
        let Turn { sender, job, wait, hold, .. } = self.turn;
        if let Some(reason) = hold.take() {
            let job = &mut **job.borrow_mut();
            let stage = if let Mark::Message(stage) = &job.mark { Some(stage.clone()) } else { None };
            self.turn
                .keep_error(sender.give_up(job, reason).and_then(|()| self.turn.keep_watching(job, stage)));
            return None;
        }
        sender.pause(wait.take()).await.then_some(())?;
        // An upload is kept for the next try, and a reference is checked and made anew.
        let made = match self.blob.take().filter(|blob| matches!(blob, Blob::Uploaded(_))) {
            Some(uploaded) => Ok(uploaded),
            None => {
                let job = Job::clone(&job.borrow());
                sender.blob(&job, &self.shown).await?
            }
        };
        let ticket = match made {
            Ok(made) => sender.client.open_ticket(&self.ingestion, self.blob.insert(made)).await,
            Err(error) => Err(error),
        };
        Some(ticket.map_or_else(Event::from, Event::Prepared))
    }

    async fn poll(&self, tickets: &[Ticket]) -> Option<Event> {
        let Turn { sender, job, failure, .. } = self.turn;
        let statuses = sender.stop.run_until_cancelled(sender.client.read_statuses(tickets)).await?;
        let latest = statuses.iter().flatten().rfind(|status| **status != Status::Duplicate);
        if let Some(Status::Failed(verdict)) = latest {
            failure.replace(Some(verdict.clone()));
        }
        job.borrow_mut().trouble = (latest == Some(&Status::Missing))
            .then(|| "its status row is gone, so its fate is unknown".into());
        Some(statuses.map_or_else(Event::from, Event::Polled))
    }
}

/// The job as the rules see it: a blob whose rows and columns are unknown.
fn sealed_blob(job: &Job, ingestion: &Ingestion) -> SealedBlob {
    SealedBlob {
        id: ingestion.id,
        database: ingestion.database.to_owned(),
        table: ingestion.table.to_owned(),
        path: job.file.name.clone().into(),
        extension: String::new(),
        format: ingestion.format.to_owned(),
        rows: 0,
        crc: 0,
        raw_bytes: job.raw_bytes,
        opened_at: Timestamp::now(),
        created_at: job.created_at,
        flush_immediately: false,
        mapping: None,
        schema: None,
        upkeep: TableUpkeep::Unchecked,
    }
}
