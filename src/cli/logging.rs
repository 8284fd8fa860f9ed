//! Logs and the progress bar, which share stderr.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressStyle};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::writer::OptionalWriter;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, reload};

use super::folding::Folding;
use crate::config::Config;
use crate::{files, url_secrets};

static BAR: OnceLock<ProgressBar> = OnceLock::new();
/// With whether `--verbose` was given.
static FILTER: OnceLock<(reload::Handle<Targets, Registry>, bool)> = OnceLock::new();
static TRACE: OnceLock<File> = OnceLock::new();

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    /// One object a line
    Json,
}

pub fn start(is_verbose: bool, format: Format) {
    let (filter, handle) = reload::Layer::new(own(is_verbose));
    let is_shown =
        move |line: &tracing::Metadata| is_verbose || TRACE.get().is_none() || *line.level() <= Level::INFO;
    let lines = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false).with_writer(
        (|| WithoutSecrets(AboveBar))
            .with_filter(is_shown)
            .and(|| OptionalWriter::from(TRACE.get().map(WithoutSecrets))),
    );
    let lines = match format {
        Format::Text => lines.boxed(),
        Format::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(filter).with(lines).with(Folding).init();
    _ = FILTER.set((handle, is_verbose));
}

/// The config can ask for a verbose log too, and is read after the log has started.
pub fn follow(config: &Config) {
    let is_asked_for = config.targets.iter().any(|target| target.properties.debug.status);
    _ = FILTER.get().map(|(filter, is_verbose)| filter.reload(own(*is_verbose || is_asked_for)));
}

/// From now on, a new file in `folder` gets the verbose log.
pub fn trace_to(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    let name =
        format!("adxflow-{}-{}.log", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"), std::process::id());
    _ = TRACE.set(files::private().create_new(true).open(folder.join(name))?);
    _ = FILTER.get().map(|(filter, _)| filter.reload(own(true)));
    Ok(())
}

/// Libraries stay silent: their messages can hold URLs, and URLs can hold signatures.
fn own(is_verbose: bool) -> Targets {
    Targets::new().with_target("adxflow", if is_verbose { Level::DEBUG } else { Level::INFO })
}

/// Hidden unless stderr is a terminal. The total is unknown for a stream.
pub fn progress_bar(total_bytes: Option<u64>) -> ProgressBar {
    if !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let (bar, template) = match total_bytes {
        Some(total) => (
            ProgressBar::new(total),
            "{wide_bar} {decimal_bytes} of {decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{spinner} {decimal_bytes}, {decimal_bytes_per_sec}"),
    };
    BAR.get_or_init(|| bar.with_style(ProgressStyle::with_template(template).expect("a valid template")))
        .clone()
}

/// It is given whole lines.
struct WithoutSecrets<W>(W);

impl<W: Write> Write for WithoutSecrets<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write_all(url_secrets::hide(&String::from_utf8_lossy(line)).as_bytes()).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

struct AboveBar;

impl Write for AboveBar {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(line).map(|()| line.len());
        BAR.get().map_or_else(write, |bar| bar.suspend(write))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
