//! The flags of `adxflow run`, and the config that they make.

use anyhow::Result;

use super::flags::{AdminFlags, ConfigFlags, ParsingFlags, TuningFlags};
use crate::config::{self, Config, HttpSource, Listen, Source, SourceKind, TimePattern};

/// Collect logs and deliver them
///
/// With only files or standard input it delivers them, waits for the cluster to confirm them, and exits. With
/// --follow or --listen it runs until SIGTERM or SIGINT, and SIGHUP reloads its config.
/// With no source it delivers what is queued.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow run logs/*.ndjson.gz
  adxflow run app.ndjson --out parquet --schema 'ts:datetime,level:string,message:string'
  adxflow run --follow '/var/log/app/*.log' --multiline '^\\d{4}-'
  adxflow run --listen 8080 --endpoint https://mine.westus.kusto.windows.net --database logs --table app

Exit status: 0 all delivered, 1 something is still queued or failed, 2 wrong usage, 3 dead letters were made")]
pub struct Args {
    /// Files, folders, globs, or `-` for standard input; plain, compressed, zip, tar or Parquet
    #[arg(value_name = "INPUT", value_parser = super::inputs::parser())]
    pub(super) inputs: Vec<String>,
    #[command(flatten)]
    parsing: ParsingFlags,
    /// Keep reading as files grow, appear and are rotated. Quote a glob, so that it finds new files
    #[arg(short, long, env = "ADXFLOW_FOLLOW", value_parser = clap::builder::BoolishValueParser::new())]
    follow: bool,
    /// Send each file whole, even if an earlier run has sent it
    #[arg(long, env = "ADXFLOW_FROM_START", value_parser = clap::builder::BoolishValueParser::new())]
    from_start: bool,
    /// Backdate each file's rows to the time in its path: "'logs/'yyyy/MM/dd'/'"
    #[arg(long, value_name = "PATTERN", env = "ADXFLOW_CREATION_TIME_PATTERN")]
    creation_time_pattern: Option<TimePattern>,
    /// Take logs over HTTP on this address. A bare port means loopback
    #[arg(long, value_name = "ADDR", env = "ADXFLOW_LISTEN")]
    listen: Option<Listen>,
    /// The bearer token that senders must show
    #[arg(long, value_name = "TOKEN", env = "ADXFLOW_LISTEN_TOKEN", hide_env_values = true)]
    listen_token: Option<String>,
    #[command(flatten)]
    pub(super) config: ConfigFlags,
    #[command(flatten)]
    admin: AdminFlags,
    #[command(flatten)]
    tuning: TuningFlags,
}

impl Args {
    pub(super) fn config(&self) -> Result<Config, config::Error> {
        self.config_from(None)
    }

    /// `text` stands in for the config file.
    pub(super) fn config_from(&self, text: Option<&str>) -> Result<Config, config::Error> {
        let mut config =
            self.config.load_from(text, self.tuning.overrides().chain(self.admin.overrides()))?;
        if !self.inputs.is_empty() {
            config.sources.push(Source::of_arguments(self.inputs.clone()));
        }
        if let Some(listen) = self.listen {
            config.sources.push(Source::new("--listen", SourceKind::Http(HttpSource::new(listen))));
        }
        let mut takes_token = false;
        for source in &mut config.sources {
            self.parsing.apply(source);
            if let SourceKind::File(files) = &mut source.kind {
                files.from_start |= self.from_start;
                files.follow |= self.follow;
                files.creation_time_pattern =
                    self.creation_time_pattern.clone().or(files.creation_time_pattern.take());
            }
            // With --listen, the token is for that source alone.
            if let Some(http) = source.kind.http_mut()
                && self.listen.is_none_or(|listen| listen == http.listen)
            {
                http.token = self.listen_token.clone().map(Into::into).or(http.token.take());
                takes_token = true;
            }
        }
        if self.listen_token.is_some() && !takes_token {
            return Err(config::Error::new(
                "--listen-token (ADXFLOW_LISTEN_TOKEN) is set, but no source listens for HTTP: \
                 add --listen, or remove the token",
            ));
        }
        if self.creation_time_pattern.is_some()
            && config.sources.iter().all(|source| source.creation_time_pattern().is_none())
        {
            return Err(config::Error::new("--creation-time-pattern is for files, and none is named"));
        }
        if self.follow && config.sources.iter().all(|source| source.kind.followed().is_none()) {
            return Err(config::Error::new("--follow is for files, and none is named"));
        }
        config.check().map(|()| config)
    }
}
