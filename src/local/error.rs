//! What is the client's fault. These travel inside `anyhow` errors, and any other error is the cluster's own.

use bytesize::ByteSize;

use crate::table::SchemaError;
use crate::table::mapping::Malformed;

/// Why a command or query is not run.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    NotSupported(String),
    // The service's own words, which clients look for.
    #[error("Entity ID '{table}' of kind 'Table' was not found in database '{database}'.")]
    NoTable { database: String, table: String },
}

impl RequestError {
    pub fn no_table(database: &str, table: &str) -> Self {
        Self::NoTable { database: database.to_owned(), table: table.to_owned() }
    }
}

impl From<SchemaError> for RequestError {
    fn from(error: SchemaError) -> Self {
        Self::BadRequest(error.to_string())
    }
}

/// Why a blob is not ingested.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{details}")]
pub struct Failure {
    pub code: Code,
    pub details: String,
}

impl From<Malformed> for Failure {
    fn from(error: Malformed) -> Self {
        Code::MalformedProperty.because(error)
    }
}

impl Failure {
    pub fn too_large(max_bytes: u64) -> Self {
        Code::FileTooLarge.because(format!("the data is over {}: split it", ByteSize(max_bytes)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    CorruptedMessage,
    MalformedProperty,
    InvalidIdentityToken,
    EmptyDatabaseName,
    InvalidTableName,
    InvalidName,
    NoTable,
    InvalidBlobUri,
    BlobForbidden,
    BlobNotFound,
    DownloadFailed,
    PastRetention,
    DuplicateMapping,
    MappingNotFound,
    InvalidMapping,
    FormatNotSupported,
    EmptyBlob,
    InvalidBlob,
    InvalidArchive,
    EmptyArchive,
    NoRecords,
    FileTooLarge,
    RecordTooLarge,
    DynamicTooLarge,
    WrongNumberOfFields,
    ClosingQuoteMissing,
    TagExists,
    StreamingDisabled,
    AlreadyInBatch,
    Throttled,
    RetriesExceeded,
    PolicyFailed,
    PolicyMismatch,
}

impl Code {
    pub fn because(self, details: impl ToString) -> Failure {
        Failure { code: self, details: details.to_string() }
    }

    pub fn is_transient(self) -> bool {
        matches!(self, Self::Throttled | Self::PolicyFailed)
    }

    pub fn is_from_update_policy(self) -> bool {
        matches!(self, Self::PolicyFailed | Self::PolicyMismatch)
    }

    /// The service's `ErrorCode`.
    pub fn name(self) -> &'static str {
        match self {
            Self::CorruptedMessage => "BadRequest_CorruptedMessage",
            Self::MalformedProperty => "BadRequest_MalformedIngestionProperty",
            Self::InvalidIdentityToken => "BadRequest_InvalidKustoIdentityToken",
            Self::EmptyDatabaseName => "BadRequest_EmptyDatabaseName",
            Self::InvalidTableName => "BadRequest_InvalidOrEmptyTableName",
            Self::InvalidName => "BadRequest_EntityNameIsNotValid",
            Self::NoTable => "BadRequest_TableNotExist",
            Self::InvalidBlobUri => "BadRequest_InvalidBlobUri",
            Self::BlobForbidden => "Download_Forbidden",
            Self::BlobNotFound => "Download_SourceNotFound",
            Self::DownloadFailed => "Download_NotTransient",
            Self::PastRetention => "BadRequest_CreationTimeEarlierThanSoftDeletePeriod",
            Self::DuplicateMapping => "BadRequest_DuplicateMapping",
            Self::MappingNotFound => "BadRequest_MappingReferenceWasNotFound",
            Self::InvalidMapping => "BadRequest_InvalidMapping",
            Self::FormatNotSupported => "BadRequest_FormatNotSupported",
            Self::EmptyBlob => "BadRequest_EmptyBlob",
            Self::InvalidBlob => "BadRequest_InvalidBlob",
            Self::InvalidArchive => "BadRequest_InvalidArchive",
            Self::EmptyArchive => "BadRequest_EmptyArchive",
            Self::NoRecords => "BadRequest_NoRecordsOrWrongFormat",
            Self::FileTooLarge => "BadRequest_FileTooLarge",
            Self::RecordTooLarge => "Stream_InputStreamTooLarge",
            Self::DynamicTooLarge => "Stream_DynamicPropertyBagTooLarge",
            Self::WrongNumberOfFields => "Stream_WrongNumberOfFields",
            Self::ClosingQuoteMissing => "Stream_ClosingQuoteMissing",
            Self::TagExists => "Skipped_IngestByTagAlreadyExists",
            Self::StreamingDisabled => "BadRequest_StreamingIngestionPolicyNotEnabled",
            Self::AlreadyInBatch => "BlobAlreadyReceived_BlobAlreadyFoundInBatch",
            Self::Throttled => "General_ThrottledIngestion",
            Self::RetriesExceeded => "General_RetryAttemptsExceeded",
            Self::PolicyFailed => "UpdatePolicy_FailedDescendantTransaction",
            Self::PolicyMismatch => "UpdatePolicy_QuerySchemaDoesNotMatchTableSchema",
        }
    }
}
