//! Carries out the delivery rules for one blob against a cluster.

use jiff::Timestamp;

use super::courier::refusal_if_gone;
use super::tables::Tables;
use super::{Action, Event, Fallback, Hooks, Outcome, Parcel, Report, Rules, Settings, Stage};
use crate::kusto::{
    Blob, Client, Error, FailureCause, Ingestion, Role, Status, StreamCause, StreamFailure, Ticket,
};

pub(super) struct Trip<'a> {
    client: &'a Client,
    settings: &'a Settings,
    tables: &'a Tables,
    parcel: &'a Parcel,
    /// Kept until a message for it may be queued, so that a busy queue does not cost another upload.
    uploaded: Option<Blob>,
}

impl<'a> Trip<'a> {
    pub fn new(client: &'a Client, settings: &'a Settings, tables: &'a Tables, parcel: &'a Parcel) -> Self {
        Self { client, settings, tables, parcel, uploaded: None }
    }

    pub async fn run(mut self, stage: Stage, hooks: &impl Hooks) -> Outcome {
        let (mut rules, mut step) = Rules::start(self.parcel, stage, self.settings);
        let (mut slot, mut polled) = (None, Vec::new());
        loop {
            if !matches!(step.action, Action::Post(_) | Action::Stream) {
                drop(slot.take());
            }
            for report in step.reports {
                if report == Report::Fallback(Fallback::Throttled) {
                    self.tables.note_throttling(self.parcel, Timestamp::now());
                }
                hooks.report(report);
            }
            if let Some(stage) = step.record {
                polled.retain(|ticket| !stage.awaits(ticket));
                hooks.record(stage).await;
                self.close(std::mem::take(&mut polled)).await;
            }
            if !step.wait.is_zero() {
                hooks.wait(step.wait).await;
            }
            if matches!(step.action, Action::Check | Action::Prepare) {
                slot = Some(hooks.slot().await);
                if let Some(refusal) = refusal_if_gone(self.parcel).await.or(hooks.refusal_if_damaged().await)
                {
                    return refusal;
                }
            }
            let event = match step.action {
                Action::Check => self.check().await,
                Action::Stream => Ok(Event::Streamed(self.stream().await)),
                Action::Prepare => self.prepare().await.map(Event::Prepared),
                Action::Post(ticket) => self.post(&ticket).await,
                Action::Poll(tickets) => {
                    polled = tickets;
                    self.poll(&polled).await.map(Event::Polled)
                }
                Action::Finish(outcome) => return outcome,
            };
            let event = event.unwrap_or_else(|error| Event::Failed(error.into()));
            step = rules.advance(event, Timestamp::now());
        }
    }

    async fn check(&self) -> Result<Event, Error> {
        self.ensure_table().await?;
        Ok(Event::Checked { table_throttled_at: self.tables.throttled_at(self.parcel) })
    }

    async fn stream(&self) -> Result<(), StreamFailure> {
        let outcome = self.client.stream(&self.ingestion(), &self.parcel.path, self.parcel.is_gzip()).await;
        if let Err(StreamFailure { cause: StreamCause::Other(cause), .. }) = outcome {
            self.drop_what_is_stale(cause).await;
        }
        outcome
    }

    async fn prepare(&mut self) -> Result<Ticket, Error> {
        self.ensure_table().await?;
        let Self { client, settings, parcel, .. } = *self;
        let ingestion = self.ingestion();
        let blob = match &mut self.uploaded {
            Some(blob) => blob,
            missing => {
                let name = parcel.blob_name(&settings.blob_name_suffix);
                let uploaded = client.upload(&parcel.path, &name, settings.parallel_parts).await;
                missing.insert(uploaded.map_err(|error| error.with_grant(Role::Ingestor, &parcel.database))?)
            }
        };
        client.open_ticket(&ingestion, blob).await
    }

    async fn post(&mut self, ticket: &Ticket) -> Result<Event, Error> {
        let blob = self.uploaded.take().expect("a post follows an upload");
        match self.client.post_ingestion(&self.ingestion(), &blob, ticket).await {
            Ok(()) => Ok(Event::Posted),
            Err(error) if error.is_in_doubt() => Ok(Event::InDoubt(error.into())),
            Err(error) => {
                self.uploaded = Some(blob);
                Err(error)
            }
        }
    }

    async fn poll(&self, tickets: &[Ticket]) -> Result<Vec<Status>, Error> {
        let statuses = self.client.read_statuses(tickets).await;
        let statuses = statuses.map_err(|error| error.with_grant(Role::Ingestor, &self.parcel.database))?;
        for status in &statuses {
            if let Status::Failed(failure) = status {
                self.drop_what_is_stale(failure.cause).await;
            }
        }
        Ok(statuses)
    }

    /// A status message that stays only takes room in its queue until it expires.
    async fn close(&self, tickets: Vec<Ticket>) {
        for ticket in tickets {
            if let Err(error) = self.client.close_ticket(&ticket).await {
                tracing::debug!(%error, "a status message stays in its queue");
            }
        }
    }

    async fn ensure_table(&self) -> Result<(), Error> {
        self.tables.ensure(self.client, self.parcel).await
    }

    async fn drop_what_is_stale(&self, cause: FailureCause) {
        match cause {
            FailureCause::MissingTable | FailureCause::Target => self.tables.forget(self.parcel),
            FailureCause::StaleResources => self.client.expire_resources().await,
            _ => {}
        }
    }

    fn ingestion(&self) -> Ingestion<'a> {
        self.parcel.ingestion(&self.settings.ingestion)
    }
}
