//! The calls by which one blob reaches a cluster, as the delivery rules ask for them.

use super::upkeep::TableCache;
use crate::clock;
use crate::delivery::{Action, Event, Fallback, Report, SealedBlob, Settings, Transport};
use crate::kusto::{
    Blob, Client, Error, FailureCause, Ingestion, Role, Status, StreamCause, StreamFailure, Ticket,
};

pub(super) struct ClusterTransport<'a> {
    pub client: &'a Client,
    pub settings: &'a Settings,
    pub tables: &'a TableCache,
    pub blob: &'a SealedBlob,
    /// Kept until a message for it may be queued, so that a busy queue does not cost another upload.
    pub uploaded: Option<Blob>,
}

impl Transport for ClusterTransport<'_> {
    async fn call(&mut self, action: &Action) -> Option<Event> {
        let event = match action {
            Action::Check => self.check().await,
            Action::Stream => Ok(Event::Streamed(self.stream().await)),
            Action::Prepare => self.prepare().await.map(Event::Prepared),
            Action::Post(ticket) => Ok(self.post(ticket).await),
            Action::Poll(tickets) => self.poll(tickets).await.map(Event::Polled),
            Action::Finish(_) => unreachable!("it is no call"),
        };
        Some(event.unwrap_or_else(Event::from))
    }

    /// A status message that stays only takes room in its queue until it expires.
    async fn close(&mut self, ticket: &Ticket) {
        if let Err(error) = self.client.close_ticket(ticket).await {
            tracing::debug!(%error, "a status message stays in its queue");
        }
    }

    fn note(&mut self, report: &Report) {
        if *report == Report::Fallback(Fallback::Throttled) {
            self.tables.note_throttling(self.blob, clock::now());
        }
    }
}

impl<'a> ClusterTransport<'a> {
    async fn check(&self) -> Result<Event, Error> {
        self.tables.ensure(self.client, self.blob).await?;
        Ok(Event::Checked { table_throttled_at: self.tables.throttled_at(self.blob) })
    }

    async fn stream(&self) -> Result<(), StreamFailure> {
        let outcome = self.client.stream(&self.ingestion(), &self.blob.path, self.blob.is_gzip()).await;
        if let Err(StreamFailure { cause: StreamCause::Other(cause), .. }) = outcome {
            self.drop_what_is_stale(cause).await;
        }
        outcome
    }

    async fn prepare(&mut self) -> Result<Ticket, Error> {
        let Self { client, settings, blob, .. } = *self;
        self.tables.ensure(client, blob).await?;
        let ingestion = self.ingestion();
        let uploaded = match &mut self.uploaded {
            Some(uploaded) => uploaded,
            missing => {
                let name = blob.upload_name(&settings.blob_name_suffix);
                let uploaded = client.upload(&blob.path, &name, settings.parallel_parts).await;
                missing.insert(uploaded.map_err(|error| error.with_grant(Role::Ingestor, &blob.database))?)
            }
        };
        client.open_ticket(&ingestion, uploaded).await
    }

    async fn post(&mut self, ticket: &Ticket) -> Event {
        let uploaded = self.uploaded.take().expect("a post follows an upload");
        let event = Event::of_post(self.client.post_ingestion(&self.ingestion(), &uploaded, ticket).await);
        self.uploaded = matches!(event, Event::Failed(_)).then_some(uploaded);
        event
    }

    async fn poll(&self, tickets: &[Ticket]) -> Result<Vec<Status>, Error> {
        let statuses = self.client.read_statuses(tickets).await;
        let statuses = statuses.map_err(|error| error.with_grant(Role::Ingestor, &self.blob.database))?;
        for status in &statuses {
            if let Status::Failed(failure) = status {
                self.drop_what_is_stale(failure.cause).await;
            }
        }
        Ok(statuses)
    }

    async fn drop_what_is_stale(&self, cause: FailureCause) {
        match cause {
            FailureCause::MissingTable | FailureCause::Target => self.tables.forget(self.blob),
            FailureCause::StaleResources => self.client.expire_resources().await,
            _ => {}
        }
    }

    fn ingestion(&self) -> Ingestion<'a> {
        self.blob.ingestion(&self.settings.ingestion)
    }
}
