//! A log collector and bulk loader for Azure Data Explorer (Kusto).
//!
//! `docs/architecture.md` describes how the modules fit together. The library exists for the binary, its
//! tests and its benchmarks, and is not a stable interface.

pub mod admin;
pub mod aggregate;
pub mod cli;
pub mod clock;
pub mod config;
pub mod content;
pub mod delivery;
pub mod encode;
pub mod engine;
pub mod event;
pub mod files;
pub mod flow;
pub mod import;
pub mod kusto;
pub mod layout;
pub mod limits;
pub mod load;
pub mod local;
pub mod metrics;
mod nearest;
pub mod panics;
pub mod parse;
mod path_text;
mod pieces;
pub mod pipeline;
pub mod plan;
mod plural;
pub mod queue;
pub mod rows;
pub mod source;
mod surrogates;
pub mod table;
pub mod target;
pub mod ticks;
mod url_secrets;
