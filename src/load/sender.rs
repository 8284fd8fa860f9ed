//! What both ways of sending share: a job's blob and properties, its mark, and what a failure means.

use std::cell::{Cell, OnceCell};
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::job::Mark;
use super::pace::Pace;
use super::progress::Progress;
use super::source::Place;
use super::upload::Uploader;
use super::{Job, Record, Source, file};
use crate::config::MappingChoice;
use crate::kusto::{
    Blob, Client, Error, ErrorKind, Failure, FailureCause, Ingestion, IngestionProperties, Role,
};

/// How often one run sends a job that gets no verdict, or fails for a reason that may pass.
const TRIES: u8 = 3;

/// How files are sent.
#[derive(Clone)]
pub struct Sending {
    pub database: String,
    pub table: String,
    pub mapping: Option<MappingChoice>,
    pub tags: Vec<String>,
    pub zip_pattern: Option<String>,
    pub ignores_first_record: bool,
    pub ignores_size_limit: bool,
    /// The cluster's managed identity that reads the blobs.
    pub cluster_identity: Option<String>,
    /// Set for direct ingestion.
    pub batching: Option<Batching>,
    /// The engine is on this machine and lends no storage, so it is told where local files are.
    pub sends_paths: bool,
    pub parallel: NonZeroUsize,
    pub files_per_second: Option<NonZeroU32>,
    pub waits: bool,
    /// How long the load may go without progress.
    pub timeout: Duration,
    /// How long a job stays pending before it is sent again, if it may not have reached the cluster.
    pub resend_after: Duration,
    /// Everything is sent, whatever the record says.
    pub is_from_start: bool,
}

pub struct Sender<'a> {
    pub(super) client: &'a Client,
    pub(super) source: &'a Source,
    pub(super) record: &'a Record,
    pub(super) sending: &'a Sending,
    pub(super) progress: Progress,
    pub(super) possible_duplicates: Cell<u64>,
    /// Cuts short all but a request whose loss would leave a job in doubt.
    pub(super) stop: CancellationToken,
    pub(super) stop_reason: OnceCell<String>,
    uploader: Uploader,
    pace: Pace,
}

impl<'a> Sender<'a> {
    pub fn new(
        client: &'a Client,
        source: &'a Source,
        record: &'a Record,
        sending: &'a Sending,
        bar: ProgressBar,
        stop: &CancellationToken,
    ) -> Self {
        Self {
            client,
            source,
            record,
            sending,
            progress: Progress::new(bar),
            possible_duplicates: Cell::new(0),
            stop: stop.child_token(),
            stop_reason: OnceCell::new(),
            uploader: Uploader::new(),
            pace: Pace::new(sending.files_per_second),
        }
    }

    pub(super) fn halt(&self, reason: String) {
        _ = self.stop_reason.set(reason);
        self.stop.cancel();
    }

    /// Returns `false` if the load is to stop.
    pub(super) async fn pause(&self, wait: Duration) -> bool {
        if !wait.is_zero() {
            self.stop.run_until_cancelled(tokio::time::sleep(wait)).await;
        }
        !self.stop.is_cancelled()
    }

    /// Uploads a local file, or refers to a blob. `None` if the load is to stop.
    ///
    /// `shown` is how much of the job counts as progress already, so that a try which gets no further is none.
    pub(super) async fn blob(&self, job: &Job, shown: &Cell<u64>) -> Option<Result<Blob, Error>> {
        let Sending { database, table, cluster_identity, timeout, .. } = self.sending;
        let reached = |bytes: u64| {
            if bytes > shown.get() {
                self.progress.read(bytes - shown.replace(bytes));
            }
        };
        let blob = async {
            self.pace.turn().await;
            match &self.source.place {
                Place::Folder { root, .. } if self.sending.sends_paths => {
                    reached(job.bytes());
                    Some(
                        file::in_place(&job.file.path_in(root), job)
                            .map_err(|error| Error::new(ErrorKind::Permanent, error.to_string())),
                    )
                }
                Place::Folder { root, .. } => {
                    let stem = format!("{database}__{table}__{}__{}", job.file.name, Uuid::new_v4());
                    let blob =
                        self.uploader.upload(self.client, job.file.path_in(root), job, &stem, &reached).await;
                    Some(blob.map_err(|error| error.with_grant(Role::Ingestor, database)))
                }
                Place::Container { container, .. } => {
                    if let (None, Err(error)) = (cluster_identity, self.source.check_expiry(*timeout)) {
                        self.halt(error.to_string());
                        return None;
                    }
                    reached(job.bytes());
                    Some(container.reference(&job.file.name, cluster_identity.as_deref()).await)
                }
            }
        };
        self.stop.run_until_cancelled(blob).await.flatten()
    }

    pub(super) fn properties(&self, job: &Job) -> IngestionProperties {
        let sending = self.sending;
        let additional = [
            (
                "ignoreFirstRecord",
                (sending.ignores_first_record && job.format.may_have_header() && job.starts_its_file())
                    .then(|| "true".into()),
            ),
            ("zipPattern", sending.zip_pattern.clone()),
        ];
        IngestionProperties {
            // Or else the service deletes the user's blob.
            retains_blob: matches!(self.source.place, Place::Container { .. }),
            ignores_size_limit: sending.ignores_size_limit,
            tags: sending.tags.clone(),
            additional: additional
                .into_iter()
                .filter_map(|(name, value)| Some((name.to_owned(), value?)))
                .collect(),
            ..IngestionProperties::default()
        }
    }

    pub(super) fn ingestion<'b>(&'b self, job: &Job, properties: &'b IngestionProperties) -> Ingestion<'b> {
        Ingestion {
            id: Uuid::new_v4(),
            database: &self.sending.database,
            table: &self.sending.table,
            format: job.format.name(),
            raw_bytes: job.raw_bytes,
            created_at: job.created_at,
            flush_immediately: false,
            mapping: self.sending.mapping.as_ref(),
            properties,
        }
    }

    pub(super) fn mark(&self, job: &mut Job, mut mark: Mark) -> Result<()> {
        match &mut mark {
            Mark::Unsent => job.is_inherited = false,
            Mark::Failed { reason, .. } => *reason = self.source.without_key(reason),
            _ => {}
        }
        if mark.is_surely_sent() {
            tracing::debug!("{}: sent", self.source.name_of(job));
            self.progress.sent();
        }
        job.mark = mark;
        self.record.put(job.key(), &job.mark)
    }

    /// For a job that never reached the cluster, and will not until someone changes something.
    pub(super) fn give_up(&self, job: &mut Job, reason: String) -> Result<()> {
        self.mark(job, Mark::Failed { reason, is_partly_stored: false })
    }

    /// Takes the service's verdict. With `is_shared` it was on several jobs, and this one may not be to blame.
    pub(super) fn fail(
        &self,
        job: &mut Job,
        Failure { cause, reason }: Failure,
        is_shared: bool,
    ) -> Result<()> {
        job.failures += u8::from(!job.is_inherited);
        let is_users_blob = matches!(self.source.place, Place::Container { .. });
        let may_pass = match cause {
            FailureCause::PartlyStored => {
                return self.mark(job, Mark::Failed { reason, is_partly_stored: true });
            }
            // Its cause may have been put right since.
            _ if job.is_inherited => true,
            FailureCause::Transient => true,
            FailureCause::StaleResources => is_shared || !(is_users_blob && reason.starts_with("Download_")),
            _ => is_shared,
        };
        if may_pass && job.failures < TRIES {
            self.note_trouble(job, &reason);
            return self.mark(job, Mark::Unsent);
        }
        self.give_up(job, reason)
    }

    pub(super) fn note_trouble(&self, job: &mut Job, message: &str) {
        let message = self.source.without_key(message);
        self.progress.trouble(&self.source.name_of(job), &message);
        job.trouble = Some(message);
    }

    pub(super) fn note_possible_duplicate(&self, job: &mut Job) {
        job.failures += 1;
        tracing::warn!(
            "{}: the cluster gave no verdict; it is sent again and may repeat",
            self.source.name_of(job)
        );
        self.possible_duplicates.update(|count| count + 1);
    }

    /// Sending counts as progress, so a job that never gets a verdict must stop being sent for the load to time out.
    pub(super) fn resend_after(&self, job: &Job) -> Duration {
        if job.failures + 1 >= TRIES { Duration::MAX } else { self.sending.resend_after }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Batching {
    /// Before compression.
    pub max_bytes: u64,
    pub max_files: usize,
    /// Each command is answered only when its work is over.
    pub is_synchronous: bool,
}
