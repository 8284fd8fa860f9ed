//! Delivers blobs to a cluster, a proxy or a folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::backoff::Backoff;
use super::forward::Forwarder;
use super::tables::Tables;
use super::trip::Trip;
use super::{Outcome, Parcel, Report, Settings, Stage, Trouble, TroubleKind, folder};
use crate::kusto::Client;

#[derive(Clone, Debug)]
pub enum Target {
    Cluster {
        client: Client,
        settings: Arc<Settings>,
    },
    /// Blobs become `<folder>/<table>/<blob id>.<extension>`.
    Folder(PathBuf),
    Proxy(Forwarder),
}

/// What a delivery needs from the owner of its blob.
pub trait Hooks {
    type Slot;

    /// Waits for the right to send. It is held while uploading, posting and streaming, never while polling or waiting.
    fn slot(&self) -> impl Future<Output = Self::Slot>;

    /// Asked before the file is sent to a cluster, which could read a damaged page as other values.
    fn refusal_if_damaged(&self) -> impl Future<Output = Option<Outcome>> {
        async { None }
    }

    /// Returns once the stage is durable.
    fn record(&self, stage: Stage) -> impl Future<Output = ()>;

    fn report(&self, report: Report);

    /// Sleeps, and may wake early. No rule depends on the whole time having passed.
    fn wait(&self, duration: Duration) -> impl Future<Output = ()>;
}

/// Delivers any number of blobs to one target, side by side.
pub struct Courier {
    target: Target,
    tables: Tables,
}

impl Courier {
    pub fn new(target: Target) -> Self {
        let is_streaming =
            matches!(&target, Target::Cluster { settings, .. } if settings.streaming.is_some());
        Self { target, tables: Tables::new(is_streaming) }
    }

    /// Keeps trying until there is a verdict. It may be dropped at any point and taken up again from the
    /// stage last recorded. The blob's file is left for the caller to delete.
    pub async fn deliver(&self, parcel: &Parcel, stage: Stage, hooks: &impl Hooks) -> Outcome {
        match &self.target {
            Target::Cluster { client, settings } => {
                Trip::new(client, settings, &self.tables, parcel).run(stage, hooks).await
            }
            Target::Proxy(forwarder) => forwarder.deliver(parcel, stage, hooks).await,
            Target::Folder(root) => deliver_to_folder(root, parcel, hooks).await,
        }
    }
}

async fn deliver_to_folder(root: &Path, parcel: &Parcel, hooks: &impl Hooks) -> Outcome {
    let folder = root.join(&parcel.table);
    let mut backoff = Backoff::new(parcel.id);
    loop {
        let slot = hooks.slot().await;
        let placed = place(parcel, folder.clone()).await;
        drop(slot);
        let Err(error) = placed else {
            return Outcome::Confirmed;
        };
        if let Some(refusal) = refusal_if_gone(parcel).await {
            return refusal;
        }
        let message = format!("cannot write to {}: {error}", folder.display());
        let trouble = Trouble { kind: TroubleKind::Held, cause: "folder", message, retry_after: None };
        let wait = backoff.after_trouble(&trouble);
        hooks.report(Report::Trouble(trouble));
        hooks.wait(wait).await;
    }
}

async fn place(parcel: &Parcel, folder: PathBuf) -> std::io::Result<()> {
    let (source, name) = (parcel.path.clone(), parcel.file_name());
    tokio::task::spawn_blocking(move || folder::place(&source, &folder, &name)).await?
}

/// No retry brings back a file that someone has deleted.
pub(super) async fn refusal_if_gone(parcel: &Parcel) -> Option<Outcome> {
    matches!(tokio::fs::try_exists(&parcel.path).await, Ok(false)).then(|| Outcome::Refused {
        reason: format!("the blob's file {} is gone", parcel.path.display()),
        partly_delivered: false,
    })
}

#[cfg(test)]
mod tests;
