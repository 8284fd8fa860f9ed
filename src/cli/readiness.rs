//! How long a start waits for the cluster, and what it says of tables that are not ready.

use std::time::Duration;

use anyhow::anyhow;

use super::schema;
use crate::config::Config;
use crate::engine::Unready;
use crate::source::paths::InputPath;
use crate::table::Schema;

/// How long the start waits to hear which tables a cluster has. After that, records are held until it does.
pub(super) const FIRST_ANSWER_WAIT: Duration = Duration::from_secs(3);

pub(super) fn explain(unready: Unready, config: &Config, inputs: &[Vec<InputPath>]) -> anyhow::Error {
    let Unready::MissingTable { table, declared, .. } = &unready else { return unready.into() };
    let only_files =
        |inputs: &Vec<InputPath>| inputs.iter().filter(|input| input.bytes().is_some()).cloned().collect();
    let files: Vec<Vec<InputPath>> = inputs.iter().map(only_files).collect();
    let schema = declared
        .clone()
        .or_else(|| schema::infer(config, &files).ok())
        .unwrap_or_else(|| Schema::starter().into());
    anyhow!("{unready}\n  {}", schema.create_merge_command(table))
}
