//! `adxflow query`: one query or command, and its result.

use std::io::{self, BufWriter};

use anyhow::{Result, ensure};

use super::Exit;
use super::connect::Connector;
use super::flags::ConfigFlags;
use super::result_format::ResultFormat;
use crate::config::{self, Config, Target, TargetKind};

/// Run a query or management command against --endpoint
///
/// The embedded cluster answers `T`, `T | take N`, `T | count`, `T | getschema`, and the commands that show and
/// create tables and mappings. It can be asked while a collector is running.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow query 'events | take 10'
  adxflow query '.show ingestion failures' --output json
  adxflow query 'app | count' --endpoint https://mine.westus.kusto.windows.net --database logs")]
pub struct Args {
    /// KQL, or a command that starts with a dot
    text: String,
    /// How the result is printed
    #[arg(long, value_name = "FORMAT", env = "ADXFLOW_OUTPUT", default_value = "table")]
    output: ResultFormat,
    /// Which of the config's targets to ask, if it has several
    #[arg(long = "target", value_name = "NAME", env = "ADXFLOW_TARGET")]
    target_name: Option<String>,
    #[command(flatten)]
    config: ConfigFlags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let config = args.config.load([])?;
    config.check()?;
    let target = choose_target(&config, args.target_name.as_deref())?;
    let cluster = match &target.properties.kind {
        TargetKind::Cluster(cluster) => Ok(cluster),
        TargetKind::Proxy(_) => Err("it has no way to the cluster: ask on the proxy"),
        TargetKind::Folder(_) => {
            Err("a folder of blobs cannot be queried: name an --endpoint, or open the files with DuckDB")
        }
    };
    let cluster = cluster.map_err(|why| target.error(why))?;
    // A query in the wrong folder should say so, not start an empty cluster there.
    let is_command = args.text.trim_start().starts_with('.');
    ensure!(
        !cluster.is_embedded() || is_command || config.data_dir.is_dir(),
        "there is no data folder at {}: set --data-dir, or name a cluster with --endpoint",
        config.data_dir.display()
    );

    let mut connector = Connector::new(&config);
    let result = connector
        .client(target, cluster)?
        .execute(target.properties.database().unwrap_or_default(), &args.text)
        .await?;
    let screen_width = console::Term::stdout().size_checked().map(|(_, columns)| columns.into());
    args.output.write(&result, screen_width, &mut BufWriter::new(io::stdout().lock()))?;
    Ok(Exit::Done)
}

fn choose_target<'a>(config: &'a Config, name: Option<&str>) -> Result<&'a Target, config::Error> {
    let chosen = match (name, &config.targets[..]) {
        (None, [only]) => Some(only),
        (_, targets) => targets.iter().find(|target| Some(target.name.as_str()) == name),
    };
    chosen.ok_or_else(|| {
        let names: Vec<&str> = config.targets.iter().map(|target| target.name.as_str()).collect();
        config::Error::new(format!("set --target to one of: {}", names.join(", ")))
    })
}
