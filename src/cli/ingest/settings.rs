//! From arguments to the loader's settings. Every error here is one of usage.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::args::Args;
use super::connection::{Connection, Keyword};
use super::identity;
use crate::cli::connect::local_dir;
use crate::config::{Error, LOCAL, MappingChoice};
use crate::kusto::Location;
use crate::limits;
use crate::load::{Batching, Origin, Selection, Sending};
use crate::table::check_name;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);
const BATCH_MIB: u32 = 500;
const BATCH_FILES: usize = 500;
const QUEUED_AT_ONCE: u16 = 32;
const COMMANDS_AT_ONCE: u16 = 8;

/// Where the records of loads are kept.
pub fn state_folder() -> Result<PathBuf, Error> {
    let named = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = named.or_else(dirs::state_dir).or_else(dirs::data_local_dir);
    let base = base.ok_or_else(|| {
        Error::new("there is no home folder to keep the load's record in: set XDG_STATE_HOME")
    })?;
    Ok(base.join("adxflow").join("loads"))
}

impl Args {
    pub fn origin(&self, connection: &Connection) -> Result<Origin, Error> {
        let refuse = |flags: &[(bool, &str)], why: &str| match flags.iter().find(|(is_given, _)| *is_given) {
            Some((_, flag)) => Err(Error::new(format!("{flag} {why}: remove it"))),
            None => Ok(()),
        };
        let for_azure = [
            (self.ingest_mi.is_some(), "-ingestmi"),
            (self.storage_mi.is_some(), "-storageMi"),
            (self.storage_user_auth.is_some(), "-storageUserAuth"),
            (self.storage_login_uri.is_some(), "-storageLoginUri"),
        ];
        if !Location::is_url(&self.source) {
            refuse(&for_azure, "is for Azure Storage, and the source is local")?;
            refuse(&[(self.prefix.is_some(), "-prefix")], "is for blobs, and the source is local")?;
            // What follows may be the secret of a URL that has lost its start.
            let path = Path::new(&self.source);
            if !path.exists() && self.source.contains(['?', ';']) {
                return Err(Error::new(
                    "-source is neither a path that exists nor a URL that starts with https://",
                ));
            }
            let own_folders = state_folder().into_iter().chain([local_dir(&self.data_dir)]).collect();
            return Ok(Origin::Local { path: path.into(), own_folders });
        }
        let location =
            Location::parse(&self.source).map_err(|error| Error::new(format!("-source: {error}")))?;
        refuse(
            &[(self.split_size.is_some(), "--split-size")],
            "is for local files, as blobs are not downloaded",
        )?;
        if location.is_s3() {
            refuse(&for_azure, "is for Azure Storage, and the source is S3")?;
        }
        let reader = identity::storage_reader(self, connection, &location)?;
        let prefix = self.prefix.as_deref().unwrap_or_default().trim_start_matches('/').to_owned();
        Ok(Origin::Remote { location: Box::new(location), prefix, reader })
    }

    pub fn selection(&self) -> Result<Selection, Error> {
        if self.split_size.is_some_and(|size| size.0 == 0) {
            return Err(Error::new("--split-size must be more than 0"));
        }
        Ok(Selection {
            pattern: self.pattern.clone(),
            // A negative one is none.
            limit: self.limit.and_then(|limit| limit.try_into().ok()),
            format: self.format,
            creation_time: self.creation_time_pattern.clone(),
            compression_ratio: self.compression,
            max_bytes: if self.no_size_limit { u64::MAX } else { limits::SERVICE_BLOB_BYTES },
            split_bytes: self.split_size.map(|size| size.0),
            files_per_second: self.list_rate_count,
            resends_unconfirmed: self.resend_unconfirmed,
        })
    }

    /// For queued ingestion into a real cluster, until the cluster says what it is.
    pub fn sending(&self, connection: &Connection) -> Result<Sending, Error> {
        let is_local = connection.get(Keyword::DataSource) == Some(LOCAL);
        let database = self.database.clone().or_else(|| connection.database());
        let database = database.unwrap_or_else(|| if is_local { "logs" } else { "NetDefaultDB" }.into());
        let table = self.table.clone().ok_or_else(|| Error::new("name the table with -table:NAME"))?;
        for name in [&database, &table] {
            check_name(name).map_err(|error| Error::new(error.to_string()))?;
        }
        let inline = self.mapping_path.as_deref().map(read_mapping).transpose()?;
        Ok(Sending {
            database,
            table,
            mapping: inline.or_else(|| self.mapping_ref.clone().map(MappingChoice::Stored)),
            tags: self.tag.clone(),
            zip_pattern: self.zip_pattern.clone(),
            ignores_first_record: self.ignore_first_row,
            ignores_size_limit: self.no_size_limit,
            cluster_identity: self.ingest_mi.clone(),
            batching: None,
            sends_paths: false,
            parallel: self.at_once(QUEUED_AT_ONCE),
            files_per_second: self.rate_count,
            waits: !self.dont_wait && !self.ingest_timeout.is_zero(),
            timeout: Some(self.ingest_timeout).filter(|time| !time.is_zero()).unwrap_or(DEFAULT_TIMEOUT),
            resend_after: self.resend_after.map_or(limits::RESEND_AFTER, |span| span.0),
            is_from_start: self.resend_all,
        })
    }

    /// The first of those given that only direct ingestion has.
    pub fn direct_flag(&self) -> Option<&'static str> {
        let flags = [
            (self.force_sync, "-forceSync"),
            (self.data_batch_size.is_some(), "-dataBatchSize"),
            (self.files_in_batch.is_some(), "-filesInBatch"),
        ];
        flags.into_iter().find_map(|(is_given, flag)| is_given.then_some(flag))
    }

    pub fn make_direct(&self, sending: &mut Sending) {
        sending.parallel = self.at_once(COMMANDS_AT_ONCE);
        sending.batching = Some(Batching {
            max_bytes: u64::from(self.data_batch_size.map_or(BATCH_MIB, u32::from)) << 20,
            max_files: self.files_in_batch.map_or(BATCH_FILES, usize::from),
            is_synchronous: self.force_sync,
        });
    }

    fn at_once(&self, default: u16) -> NonZeroUsize {
        NonZeroUsize::new(self.parallel.unwrap_or(default).into()).unwrap_or(NonZeroUsize::MIN)
    }
}

fn read_mapping(path: &Path) -> Result<MappingChoice, Error> {
    let wrong = |why: &dyn std::fmt::Display| Error::new(format!("-mappingPath {}: {why}", path.display()));
    let text = std::fs::File::open(path).and_then(crate::source::decode).and_then(std::io::read_to_string);
    let columns: Vec<Value> = serde_json::from_str(&text.map_err(|error| wrong(&error))?)
        .map_err(|error| wrong(&format_args!("a mapping is a JSON array: {error}")))?;
    Ok(MappingChoice::Inline(Value::from(columns).to_string()))
}
