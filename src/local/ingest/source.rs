//! Where a blob is, and the files that it holds.

use std::fs::File;
use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use regex::Regex;
use tokio::runtime::Handle;
use url::Url;
use wildmatch::WildMatch;
use zip::ZipArchive;

use super::format::{Format, ReadOptions};
use crate::kusto::{Container, ErrorKind, Location};
use crate::local::access::{Permission, Resource, Signer, blob_name};
use crate::local::error::{Code, Failure};
use crate::local::store::{StagedFile, Staging};

pub enum Source {
    /// A blob in one of the cluster's containers, by its path.
    Own(String),
    Foreign(Box<Location>),
}

/// What is read as one file.
pub struct Data {
    pub file: StagedFile,
    pub is_gzip: bool,
}

impl Source {
    /// The signature, not the host, says that a blob is ours: the port may have changed since the upload.
    pub fn parse(text: &str, signer: &Signer) -> Result<Self, Failure> {
        let invalid =
            |reason: &dyn std::fmt::Display| Code::InvalidBlobUri.because(format!("BlobPath: {reason}"));
        let url = Url::parse(text).map_err(|error| invalid(&error))?;
        if let Some(container) =
            Resource::Blobs.name_in(url.path()).filter(|_| !text.contains(";AwsCredentials="))
        {
            signer
                .check(container, Permission::Read, url.query().unwrap_or_default(), Timestamp::now())
                .map_err(|denial| Code::BlobForbidden.because(format!("BlobPath: {denial}")))?;
            return Ok(Self::Own(blob_name(url.path())));
        }
        let location = Location::parse(text).map_err(|error| invalid(&error))?;
        if !location.is_loopback() {
            return Err(invalid(&"the local cluster reads only its own container, and storage on loopback"));
        }
        Ok(Self::Foreign(Box::new(location)))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Own(name) => name,
            Self::Foreign(location) => &location.path,
        }
    }

    /// Must be called on a blocking thread of the runtime.
    pub fn fetch(
        &self,
        staging: &Staging,
        options: &ReadOptions,
        zip_pattern: Option<&str>,
    ) -> Result<Vec<Data>> {
        let file = match self {
            Self::Own(name) => staging.snapshot_blob(name)?.ok_or_else(|| {
                Code::BlobNotFound.because("the blob was never uploaded, or has been ingested or has expired")
            })?,
            Self::Foreign(location) => download(location, staging)?,
        };
        let mut start = Vec::new();
        File::open(file.path())?.take(2).read_to_end(&mut start)?;
        // The service goes by the name alone, so the content has to agree.
        let name = self.name().to_ascii_lowercase();
        let is_gzip = start == [0x1f, 0x8b];
        let (code, reason) = match (name.ends_with(".gz"), is_gzip) {
            _ if start.is_empty() => (Code::EmptyBlob, "the blob is empty"),
            _ if name.ends_with(".zip") => return unzip(&file, staging, options.max_bytes, zip_pattern),
            (true, false) => (Code::InvalidArchive, "the blob is named .gz but is not gzip"),
            (false, true) => (Code::InvalidBlob, "the blob is gzip, so its name must end in .gz"),
            (true, true) if !matches!(options.format, Format::Text(_)) => {
                (Code::InvalidBlob, "Parquet and Avro must not be gzipped")
            }
            _ => return Ok(vec![Data { file, is_gzip }]),
        };
        bail!(code.because(reason))
    }
}

fn download(location: &Location, staging: &Staging) -> Result<StagedFile> {
    let (staged, file) = staging.create()?;
    let fetch = async { Container::open(location.clone(), None).await?.download(&location.path, file).await };
    Handle::current().block_on(fetch).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Code::BlobNotFound.because(error),
        ErrorKind::AccessDenied => Code::BlobForbidden.because(error),
        _ => Code::DownloadFailed.because(error),
    })?;
    Ok(staged)
}

/// The service's own example of a `pattern` is `*.csv`, so one that is no regular expression is a wildcard.
fn unzip(blob: &StagedFile, staging: &Staging, max_bytes: u64, pattern: Option<&str>) -> Result<Vec<Data>> {
    let damaged = |error: &dyn std::fmt::Display| Code::InvalidArchive.because(format!("bad zip: {error}"));
    let pattern = pattern.map(|text| Regex::new(text).map_err(|_| WildMatch::new(text)));
    let is_wanted = |name: &str| match &pattern {
        None => true,
        Some(Ok(regex)) => regex.is_match(name),
        Some(Err(wildcard)) => wildcard.matches(name),
    };
    let mut archive = ZipArchive::new(File::open(blob.path())?).map_err(|error| damaged(&error))?;
    let (mut files, mut room) = (Vec::new(), max_bytes);
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|error| damaged(&error))?;
        if entry.size() == 0 || !is_wanted(entry.name()) {
            continue;
        }
        let (file, mut output) = staging.create()?;
        let bytes = match io::copy(&mut entry.take(room.saturating_add(1)), &mut output) {
            Err(error) if error.raw_os_error().is_none() => bail!(damaged(&error)),
            copied => copied?,
        };
        room = room.checked_sub(bytes).ok_or_else(|| Failure::too_large(max_bytes))?;
        files.push(Data { file, is_gzip: false });
    }
    ensure!(
        !files.is_empty(),
        Code::EmptyArchive.because("the archive has no file, or none that zipPattern takes")
    );
    Ok(files)
}
