//! Queued ingestion of one job, by the collector's delivery rules.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::job::Mark;
use super::{Job, Sender};
use crate::delivery::{
    Action, Event, Outcome, Parcel, Report, Rules, Settings, Stage, Step, TableUpkeep, TroubleKind,
};
use crate::kusto::{Blob, Failure, FailureCause, Ingestion, Status};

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
        let parcel = parcel(job, &ingestion);
        let stage = if let Mark::Message(stage) = &job.mark { stage.clone() } else { Stage::Sealed };
        let mut may_poll = stage != Stage::Sealed;
        let (mut rules, mut step) = Rules::start(&parcel, stage, &settings);
        let (mut blob, shown) = (None, Cell::new(0));
        loop {
            for report in step.reports {
                match report {
                    // The collector would wait for someone to put it right.
                    Report::Trouble(trouble)
                        if trouble.kind == TroubleKind::Held && step.action == Action::Prepare =>
                    {
                        return self.give_up(job, trouble.message);
                    }
                    Report::Trouble(trouble) => self.note_trouble(job, &trouble.message),
                    Report::PossibleDuplicate => self.note_possible_duplicate(job),
                    Report::Overdue(_) => {}
                    _ => job.trouble = None,
                }
            }
            if let Some(stage) = step.record {
                self.mark(job, stage.into())?;
            }
            let mut failure = None;
            let event = match step.action {
                Action::Prepare => {
                    if !self.pause(step.wait).await {
                        return Ok(());
                    }
                    // An upload is kept for the next try, and a reference is checked and made anew.
                    let made = match blob.take().filter(|blob| matches!(blob, Blob::Uploaded(_))) {
                        Some(uploaded) => Ok(uploaded),
                        None => match self.blob(job, &shown).await {
                            Some(made) => made,
                            None => return Ok(()),
                        },
                    };
                    match made {
                        Ok(made) => {
                            self.client.open_ticket(&ingestion, blob.insert(made)).await.map(Event::Prepared)
                        }
                        Err(error) => Err(error),
                    }
                }
                Action::Post(ticket) => {
                    self.record.sync().await?;
                    let blob = blob.as_ref().expect("a post follows a preparation");
                    match self.client.post_ingestion(&ingestion, blob, &ticket).await {
                        Err(error) if error.is_in_doubt() => Ok(Event::InDoubt(error.into())),
                        posted => posted.map(|()| Event::Posted),
                    }
                }
                Action::Poll(tickets) if may_poll => {
                    let read = self.client.read_statuses(&tickets);
                    let Some(statuses) = self.stop.run_until_cancelled(read).await else { return Ok(()) };
                    let mut reports = statuses.iter().flatten().rev();
                    job.trouble = None;
                    match reports.find(|status| **status != Status::Duplicate) {
                        Some(Status::Failed(latest)) => failure = Some(latest.clone()),
                        Some(Status::Missing) => {
                            job.trouble = Some("its status row is gone, so its fate is unknown".into());
                        }
                        _ => {}
                    }
                    statuses.map(Event::Polled)
                }
                Action::Poll(_) => return Ok(()),
                Action::Finish(outcome) => return self.mark(job, Stage::Settled(outcome).into()),
                Action::Check | Action::Stream => unreachable!("nothing is streamed"),
            };
            may_poll = false;
            step = rules.advance(event.unwrap_or_else(|error| Event::Failed(error.into())), Timestamp::now());
            // An earlier attempt's success outranks it.
            if let Some(failure) = failure.filter(|_| step.action != Action::Finish(Outcome::Confirmed)) {
                return self.fail_queued(job, failure, step).await;
            }
        }
    }

    /// The loader has its own count of tries. `step` is what the collector would do next.
    async fn fail_queued(&self, job: &mut Job, failure: Failure, step: Step) -> Result<()> {
        if let Action::Finish(outcome @ Outcome::Refused { partly_delivered: true, .. }) = step.action {
            return self.mark(job, Stage::Settled(outcome).into());
        }
        if failure.cause == FailureCause::StaleResources {
            self.client.expire_resources().await;
        }
        self.fail(job, failure, false)?;
        match step.record {
            // Earlier attempts are still to be watched.
            Some(stage @ Stage::Posting(_)) if job.mark == Mark::Unsent => self.mark(job, stage.into()),
            _ => Ok(()),
        }
    }
}

/// The job as the rules see it: a blob whose rows and columns are unknown.
fn parcel(job: &Job, ingestion: &Ingestion) -> Parcel {
    Parcel {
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
