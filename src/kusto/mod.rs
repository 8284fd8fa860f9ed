//! The client for the service: sign-in, commands and queries, streaming, and the storage calls of queued
//! ingestion.
//!
//! A call here tries other storage accounts but never sleeps: when to try again is the caller's choice.
//! No token, secret or SAS signature appears in an error, a log line or `Debug` output.

mod access;
mod auth;
mod blob;
mod certificate;
mod client;
mod cloud;
mod container;
mod credentials;
mod direct;
mod endpoint;
mod error;
#[cfg(test)]
pub(crate) mod fake;
pub(crate) mod http;
mod location;
mod mappings;
mod message;
mod network;
mod policies;
mod ranking;
mod resources;
mod result;
mod schemas;
mod settings;
mod status;
mod status_cache;
mod status_queues;
mod status_table;
mod storage;
mod storage_url;
mod stream;
#[cfg(test)]
mod tests;
mod tickets;

pub use auth::ResourceTokens;
pub use blob::Blob;
pub use client::Client;
pub(crate) use client::bearer;
pub use container::{Container, Object, Reader};
pub(crate) use credentials::variable;
pub use direct::{Commanded, ServiceKind};
pub use endpoint::Endpoint;
pub(crate) use endpoint::is_confidential;
pub(crate) use error::is_transient;
pub use error::{Error, ErrorKind, Role};
pub use location::{Access, Location};
pub use message::{Ingestion, IngestionProperties};
pub use network::Network;
pub use result::ResultTable;
pub use settings::ClientSettings;
pub use status::{Failure, FailureCause, Status, Ticket};
pub use storage_url::StorageUrl;
pub use stream::{StreamCause, StreamFailure};

pub use crate::config::Credentials;
