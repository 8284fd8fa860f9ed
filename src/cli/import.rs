//! `adxflow import`: another product's config as one of ours.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Exit;
use crate::{config, import};

const EXAMPLE: &str = "Example:\n  adxflow import cribl /opt/cribl/local/cribl > adxflow.yml";

/// Print a config made from another product's
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    product: Product,
}

#[derive(clap::Subcommand)]
enum Product {
    /// From Cribl Stream's outputs.yml, route.yml and each pipeline's conf.yml
    ///
    /// It lists on stderr whatever it could not carry over. If events would pass through such a gap, it exits with 1,
    /// and the config does not run until the gap is filled. Secrets are never printed: variables stand for them.
    #[command(after_help = EXAMPLE)]
    Cribl {
        /// A folder that holds those files, or the files themselves
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
    },
}

pub fn run(args: Args) -> Result<Exit> {
    let Product::Cribl { paths } = args.product;
    let imported = import::cribl(&paths).map_err(|error| config::Error::new(format!("{error:#}")))?;
    for note in &imported.notes {
        writeln!(io::stderr(), "{}", note.replace(|c: char| c.is_control() && c != '\n', " "))?;
    }
    io::stdout().write_all(imported.yaml.as_bytes())?;
    let missing: Vec<String> = imported.missing.iter().map(|name| format!("{name:?}")).collect();
    ensure!(
        missing.is_empty(),
        "the config names pipelines that are incomplete or were not found, and does not run until it has them: {}",
        missing.join(", ")
    );
    Ok(Exit::Done)
}
