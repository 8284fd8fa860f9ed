//! One ingestion of a blob, or of a command's blobs. All of the data is read first, and then its rows are committed
//! together with the report.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::message::{Message, Origin, Request};
use super::report;
use super::source::{Data, Source};
use super::target::Target;
use crate::local::access::Signer;
use crate::local::error::{Code, Failure};
use crate::local::extents;
use crate::local::kql::IngestCommand;
use crate::local::store::{Entries, StagedFile, Store, Table};
use crate::table::time::read_timespan;
use crate::ticks::ticks_of;

/// A file that is ready to join its table.
struct Extent<'a> {
    origin: &'a Origin,
    request: &'a Request,
    table: Table,
    rows: StagedFile,
}

/// An error is the cluster's own, such as a full disk. The blob's faults are reported to the client instead.
pub fn run(store: &Store, Message { origin, request }: Message) -> Result<()> {
    let outcome = request.map_err(Into::into).and_then(|request| {
        commit(store, prepare(store, &origin, &request)?)?;
        // An error now would make the client send committed rows again, and the sweep gets the blob anyway.
        if let (Source::Own(name), false) = (&request.source, request.retains_blob)
            && let Err(error) = store.staging().delete_blob(name)
        {
            tracing::warn!("local cluster: cannot delete an ingested blob: {error}");
        }
        Ok(())
    });
    outcome.or_else(|error| report_failure(store, &origin, error).map(drop))
}

/// Ingests all of the command's blobs or none, and returns each new extent's id and source.
pub fn run_command(
    store: &Store,
    signer: &Signer,
    database: &str,
    command: &IngestCommand,
) -> Result<Vec<(String, String)>> {
    let messages: Vec<Message> =
        command.sources.iter().map(|url| Message::of_command(command, database, url, signer)).collect();
    let mut extents = Vec::new();
    for Message { origin, request } in &messages {
        let request = request.as_ref().map_err(|failure| failure.clone().into());
        match request.and_then(|request| prepare(store, origin, request)) {
            Ok(prepared) => extents.extend(prepared),
            Err(error) => {
                let Failure { code, details } = report_failure(store, origin, error)?;
                bail!(code.because(format!("{}: {details}", origin.source)))
            }
        }
    }
    commit(store, extents)
}

fn report_failure(store: &Store, origin: &Origin, error: anyhow::Error) -> Result<Failure> {
    let failure: Failure = error.downcast()?;
    store.with_ledger(|ledger| ledger.commit(report::entries(ledger, origin, Some(&failure))?, None))?;
    Ok(failure)
}

fn prepare<'a>(store: &Store, origin: &'a Origin, request: &'a Request) -> Result<Vec<Extent<'a>>> {
    let target = Target::find(store, origin, &request.options)?;
    if let Some((table, created_on)) = target.table.as_ref().zip(request.labels.created_on) {
        check_retention(table, created_on)?;
    }
    let fill = |Data { file, is_gzip }| {
        let (table, rows) = target.clone().fill(store, origin, &request.options, file, is_gzip)?;
        Ok(Extent { origin, request, table, rows })
    };
    let files = request.source.fetch(store.staging(), &request.options, request.zip_pattern.as_deref())?;
    files.into_iter().map(fill).collect()
}

fn check_retention(table: &Table, created_on: Timestamp) -> Result<()> {
    let period = table.policies.get("retention").and_then(|policy| policy.get("SoftDeletePeriod")?.as_str());
    let age = ticks_of(Timestamp::now()) - ticks_of(created_on);
    ensure!(
        period.and_then(|period| read_timespan(period.as_bytes())).is_none_or(|ticks| age <= ticks),
        Code::PastRetention
            .because(format!("{created_on} is before the start of the table's retention period"))
    );
    Ok(())
}

/// The report of success goes with the last file.
fn commit(store: &Store, extents: Vec<Extent>) -> Result<Vec<(String, String)>> {
    store.with_ledger(|ledger| {
        for Extent { request, table, .. } in &extents {
            for value in &request.unless_tagged {
                if extents::has_ingest_by_tag(ledger, table, value)? {
                    bail!(Code::TagExists.because(format!("the table has the tag \"ingest-by:{value}\"")));
                }
            }
        }
        let (count, mut committed) = (extents.len(), Vec::new());
        for Extent { origin, request, table, rows } in extents {
            let file = table.new_file_path();
            committed.push((extents::extent_id(&file), origin.source.clone()));
            let mut entries = if committed.len() == count {
                report::entries(ledger, origin, None)?
            } else {
                Entries::new()
            };
            entries.extend(request.labels.entries(&table, &file));
            ledger.commit(entries, Some((file, rows)))?;
        }
        Ok(committed)
    })
}
