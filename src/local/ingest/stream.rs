//! A streaming request, whose rows are committed before it is answered.

use std::io::Write;

use anyhow::{Result, ensure};
use bytes::Bytes;
use jiff::Timestamp;
use serde_json::json;
use uuid::Uuid;

use super::format::{Format, MappingChoice, ReadOptions};
use super::message::{Origin, check_target};
use super::target::Target;
use crate::limits;
use crate::local::error::{Code, Failure};
use crate::local::status::STREAM_FAILURE_PREFIX;
use crate::local::store::{Entries, Store};

pub struct Stream {
    pub database: String,
    pub table: String,
    pub format: String,
    pub mapping: Option<String>,
    pub is_gzip: bool,
}

impl Stream {
    /// A [`Failure`] is recorded as well as returned.
    pub fn run(&self, store: &Store, body: Result<Bytes, Failure>) -> Result<()> {
        let outcome = body.map_err(Into::into).and_then(|body| self.ingest(store, &body));
        if let Some(failure) = outcome.as_ref().err().and_then(|error| error.downcast_ref()) {
            store.with_ledger(|ledger| ledger.put_unsynced(self.entries(failure)))?;
        }
        outcome
    }

    fn ingest(&self, store: &Store, body: &[u8]) -> Result<()> {
        let origin =
            Origin { database: self.database.clone(), table: self.table.clone(), ..Origin::default() };
        check_target(&origin)?;
        let options = ReadOptions {
            max_bytes: limits::SERVICE_STREAM_BYTES,
            format: Format::named(&self.format)?,
            skips_first_record: false,
            mapping: self.mapping.clone().map_or(MappingChoice::Identity, MappingChoice::Stored),
        };
        ensure!(
            options.format != Format::Parquet,
            Code::FormatNotSupported.because("Parquet cannot be streamed: queue it")
        );
        let target = Target::find(store, &origin, &options)?;
        ensure!(
            target.table.as_ref().is_some_and(|table| table.is_streaming_enabled != Some(false)),
            Code::StreamingDisabled.because("the table's streaming ingestion policy is disabled")
        );
        ensure!(
            self.is_gzip || !body.starts_with(&[0x1f, 0x8b]),
            Code::InvalidBlob.because("the body is gzip, so send `Content-Encoding: gzip`")
        );

        let (data, mut file) = store.staging().create()?;
        file.write_all(body)?;
        let (table, rows) = target.fill(store, &origin, &options, data, self.is_gzip)?;
        store.with_ledger(|ledger| ledger.commit(Entries::new(), Some((table.new_file_path(), rows))))
    }

    fn entries(&self, Failure { code, details }: &Failure) -> Entries {
        let (activity, now) = (Uuid::now_v7(), format!("{:.7}", Timestamp::now()));
        let listing = json!({
            "Database": self.database,
            "Table": self.table,
            "Principal": "",
            "RootActivityId": activity,
            "IngestionProperties": {
                "Mapping": self.mapping,
                "Format": self.format,
                "Compressed": self.is_gzip,
                "IngestionSource": "Stream",
            },
            "Count": 1,
            "FirstFailureOn": now,
            "LastFailureOn": now,
            "FailureKind": "Permanent",
            "ErrorCode": code.name(),
            "Details": details,
        });
        Entries::from([(format!("{STREAM_FAILURE_PREFIX}{activity}"), listing)])
    }
}
