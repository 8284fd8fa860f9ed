//! Tests through the real binary. They are one test binary, so that they link once.

mod admin;
mod allocations;
mod archives;
mod check;
mod collector;
mod commands;
mod config_tests;
mod containers;
#[cfg(unix)]
mod credentials;
mod damage;
#[cfg(target_os = "linux")]
mod disk;
mod faults;
mod field_format;
mod files;
mod following;
mod formats;
mod fuzzing;
mod gateway;
mod harness;
mod import;
mod ingest;
mod ingestion;
#[cfg(all(unix, feature = "kafka"))]
mod kafka;
mod large_records;
#[cfg(target_os = "linux")]
mod large_rows;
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
#[cfg(debug_assertions)]
mod poison;
mod products;
mod protocols;
mod proxy;
mod queue;
mod real_logs;
#[cfg(unix)]
mod reload;
mod replay;
mod reports;
mod sampling;
mod senders;
mod shares;
mod simulation;
mod streaming;
mod tables;
mod times;
mod url_secrets;
mod usage;
mod verdicts;
mod volume;
mod wrappers;
mod xml;
