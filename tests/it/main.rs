//! Tests through the real binary. They are one test binary, so that they link once.

mod admin;
mod allocations;
mod check;
mod collector;
mod commands;
#[cfg(unix)]
mod credentials;
mod damage;
mod faults;
mod field_format;
mod files;
mod following;
mod formats;
mod gateway;
mod harness;
mod import;
mod ingest;
mod ingestion;
#[cfg(all(unix, feature = "kafka"))]
mod kafka;
mod large_records;
mod layout;
mod listeners;
mod local;
#[cfg(target_os = "linux")]
mod lookups;
mod masking;
mod migrating;
mod multiline;
mod origin;
mod parsing;
mod pending;
mod pipelines;
mod protocols;
mod proxy;
mod queue;
mod real_logs;
#[cfg(unix)]
mod reload;
mod replay;
mod reports;
mod sampling;
mod simulation;
mod streaming;
mod tables;
mod url_secrets;
mod usage;
mod verdicts;
