//! `adxflow import`: another product's config as one of ours.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Exit, test};
use crate::{config, import};

const EXAMPLE: &str = "Examples:
  adxflow import cribl /opt/cribl > adxflow.yml
  adxflow import cribl firewall.crbl --tests > adxflow.yml";

/// Print a config made from another product's
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub struct Args {
    #[command(subcommand)]
    product: Product,
}

#[derive(clap::Subcommand)]
enum Product {
    /// From a worker group or a pack of Cribl Stream
    ///
    /// It lists on stderr whatever it could not carry over. If events would pass through such a gap, or a route
    /// would drop what Cribl delivers, it exits with 1. Secrets are never printed: variables stand for them.
    #[command(after_help = EXAMPLE)]
    Cribl {
        /// Cribl's folder, a pack's folder or .crbl file, or single files such as outputs.yml
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Make a test of each sample, which expects the rows that it gives now
        #[arg(long)]
        tests: bool,
    },
}

pub fn run(args: Args) -> Result<Exit> {
    let Product::Cribl { paths, tests } = args.product;
    let mut imported =
        import::cribl(&paths, tests).map_err(|error| config::Error::new(format!("{error:#}")))?;
    if imported.config.get("tests").is_some()
        && let Err(error) = record_rows(&mut imported.config)
    {
        imported
            .notes
            .push(format!("the tests expect no rows yet, since the config does not run: {error:#}"));
    }
    for note in &imported.notes {
        writeln!(io::stderr(), "{}", note.replace(|c: char| c.is_control() && c != '\n', " "))?;
    }
    io::stdout().write_all(import::yaml::write(&imported.config).as_bytes())?;
    ensure!(imported.faults.is_empty(), "{}", imported.faults.join("; and "));
    Ok(Exit::Done)
}

/// Each test runs twice, and a cell that differs, such as the time of arrival, is left out. So is one with the value of
/// an environment variable that an expression may read, as that may be a secret.
fn record_rows(imported: &mut Value) -> Result<()> {
    let text = import::yaml::write(imported);
    let (config, plan) = test::load(Path::new("the config"), &text)?;
    let after_env = text.split("C.env").skip(1).map(|rest| rest.trim_start_matches(['.', '[', '\'', '"']));
    let names = after_env.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next());
    let secrets =
        Vec::from_iter(names.filter_map(|name| std::env::var(name).ok()).filter(|own| !own.is_empty()));
    let has_secret = |cell: &Value| {
        let text = cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
        secrets.iter().any(|secret| text.contains(secret))
    };
    for (index, case) in config.tests.iter().enumerate() {
        let (mut first, second) =
            (test::outcome(&config, &plan, case)?, test::outcome(&config, &plan, case)?);
        for (line, again) in first.rows.iter_mut().zip(&second.rows) {
            if let Some(row) = line["row"].as_object_mut() {
                row.retain(|column, cell| {
                    !cell.is_null() && again["row"][column] == *cell && !has_secret(cell)
                });
            }
        }
        imported["tests"][index]["rows"] = first.rows.into();
        if !first.dead_letters.is_empty() {
            imported["tests"][index]["dead_letters"] = first.dead_letters.len().into();
        }
    }
    Ok(())
}
