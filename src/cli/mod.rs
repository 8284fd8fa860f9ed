//! The command line, one file a command. Flags become config and nothing else.

mod backdating;
mod check;
mod connect;
mod dry_run;
mod exit;
mod flags;
mod folding;
mod generate;
mod import;
mod ingest;
mod inputs;
mod local;
mod logging;
mod lookup_watch;
mod memory;
mod preview;
mod query;
mod queue;
mod readiness;
mod reload;
mod result_format;
mod run;
mod run_flags;
mod sample;
mod schema;
mod signals;
mod sources;
mod summary;
mod test;

use std::borrow::Cow;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::exit::Exit;
use crate::{config, url_secrets};

/// Collects logs and delivers them to Azure Data Explorer (Kusto).
#[derive(Parser)]
#[command(
    version,
    after_help = "Try it with no Azure account:\n  adxflow run app.ndjson\n  adxflow query 'events | take 10'"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Also log each sealed blob and each retry
    #[arg(short, long, global = true, env = "ADXFLOW_VERBOSE", value_parser = clap::builder::BoolishValueParser::new())]
    verbose: bool,
    /// How logs are written to stderr
    #[arg(long, global = true, value_name = "FORMAT", env = "ADXFLOW_LOG_FORMAT", default_value = "text")]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Args>),
    Preview(Box<preview::Args>),
    Ingest(Box<ingest::Args>),
    Check(Box<check::Args>),
    Test(test::Args),
    Schema(schema::Args),
    Query(Box<query::Args>),
    Local(local::Args),
    Queue(Box<queue::Args>),
    Import(import::Args),
    Generate(generate::Args),
}

pub fn main() -> ExitCode {
    let given = std::env::args_os().chain(std::env::vars_os().map(|(_, value)| value));
    given.for_each(|text| url_secrets::note(&text.to_string_lossy()));
    let cli = match ingest::respell(std::env::args_os().collect(), Cli::command) {
        Ok(arguments) => Cli::try_parse_from(arguments).unwrap_or_else(|error| exit_with(&error)),
        Err(error) => return ExitCode::from(report(&error.into(), logging::Format::Text) as u8),
    };
    logging::start(cli.verbose, cli.log_format);
    crate::panics::install_hook(Exit::Failed as i32);
    let system = memory::system();
    let result = system.block_on(async {
        match cli.command {
            Command::Run(args) => run::run(*args).await,
            Command::Preview(args) => preview::run(*args),
            Command::Ingest(args) => ingest::run(*args).await,
            Command::Check(args) => check::run(*args).await,
            Command::Test(args) => test::run(args),
            Command::Schema(args) => schema::run(args),
            Command::Query(args) => query::run(*args).await,
            Command::Local(args) => local::run(args).await,
            Command::Queue(args) => queue::run(*args).await,
            Command::Import(args) => import::run(args),
            Command::Generate(args) => generate::run(args, Cli::command()),
        }
    });
    // Dropping it would wait for threads that have nothing left to save.
    std::mem::forget(system);
    ExitCode::from(result.unwrap_or_else(|error| report(&error, cli.log_format)) as u8)
}

/// clap quotes what it refuses, and its help shows the values of variables.
fn exit_with(error: &clap::Error) -> ! {
    let text = error.render().to_string();
    let Cow::Owned(hidden) = url_secrets::hide(&text) else { error.exit() };
    _ = if error.use_stderr() { write!(io::stderr(), "{hidden}") } else { write!(io::stdout(), "{hidden}") };
    std::process::exit(error.exit_code())
}

fn report(error: &anyhow::Error, format: logging::Format) -> Exit {
    // The reader of a pipe has had all that it wants.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Done;
    }
    match format {
        logging::Format::Text => {
            _ = writeln!(io::stderr(), "error: {}", url_secrets::hide(&format!("{error:#}")))
        }
        logging::Format::Json => tracing::error!("{error:#}"),
    }
    if error.is::<config::Error>() { Exit::Usage } else { Exit::Failed }
}
