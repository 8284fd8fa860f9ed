//! `adxflow local`: the embedded cluster, for other programs.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use super::connect::local_dir;
use super::{Exit, signals};
use crate::config::{Config, Listen};
use crate::local::Cluster;

/// Serve the embedded cluster to other programs, such as Microsoft's SDKs
///
/// It prints its URL and runs until SIGTERM or SIGINT. It has no authentication, so it listens only on loopback.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow local
  adxflow local --listen 0 --data-dir scratch")]
pub struct Args {
    /// A loopback address or a bare port. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", env = "ADXFLOW_LISTEN", default_value = "127.0.0.1:7070")]
    listen: Listen,
    /// Its tables are in DIR/local
    #[arg(long, value_name = "DIR", env = "ADXFLOW_DATA_DIR", default_value_os_t = Config::default().data_dir)]
    #[arg(value_parser = crate::cli::inputs::folder_parser())]
    data_dir: PathBuf,
}

pub async fn run(args: Args) -> Result<Exit> {
    let stop = signals::stop_requests()?;
    let dir = local_dir(&args.data_dir);
    let cluster = Cluster::start(&dir, args.listen.0)?;
    writeln!(io::stdout(), "{}", cluster.url())?;
    tracing::info!("listening on {} with the tables in {}", cluster.url(), dir.display());
    stop.cancelled().await;
    cluster.stop().await;
    Ok(Exit::Done)
}
