//! Flags that stand for config keys. The config reads their values, so each rule and message exists once.

use std::path::PathBuf;

use crate::config::{Config, Error, Override, Scope, Source, SourceKind};

macro_rules! config_flags {
    ($(#[doc = $about:literal] struct $name:ident, $heading:literal {
        $(#[doc = $help:literal] $field:ident $value:literal, $variable:literal => $scope:ident $key:literal;)*
    })*) => {$(
        #[doc = $about]
        #[derive(clap::Args)]
        #[command(next_help_heading = $heading, about = None)]
        pub struct $name {$(
            #[doc = $help]
            #[arg(long, global = true, value_name = $value, env = $variable, hide_env_values = true, allow_negative_numbers = true)]
            $field: Option<String>,
        )*}

        impl $name {
            pub fn overrides(&self) -> impl Iterator<Item = Override> {
                let given = [$((stringify!($field), Scope::$scope, $key, &self.$field),)*];
                given.into_iter().filter_map(|(field, scope, key, value)| {
                    let name = format!("--{}", field.replace('_', "-"));
                    Some(Override { name, scope, key: key.to_owned(), value: value.clone()? })
                })
            }
        }
    )*};
}

config_flags! {
    /// Where data goes.
    struct TargetFlags, "Target" {
        /// A cluster's URL, or `local` for the embedded cluster [default: local]
        endpoint "URL", "ADXFLOW_ENDPOINT" => Target "endpoint";
        /// Write each blob to DIR/<table>/ instead of a cluster
        out "DIR", "ADXFLOW_OUT" => Target "out";
        /// Required for a real cluster [default: logs]
        database "NAME", "ADXFLOW_DATABASE" => Target "database";
        /// The catch-all table [default on `local` and --out: events]
        table "NAME", "ADXFLOW_TABLE" => Target "table";
        /// Its columns: `Col:type,…`, a file holding that, a library name or `none` [default: the table's own, or inferred]
        schema "TEXT", "ADXFLOW_SCHEMA" => Target "schema";
        /// parquet, avro, json, multijson, csv or raw [default: parquet]
        format "NAME", "ADXFLOW_FORMAT" => Target "format";
        /// The codec of the blobs [default: zstd; snappy for Avro; gzip for text]
        compression "NAME", "ADXFLOW_COMPRESSION" => Target "compression";
        /// How they are ingested: queued or streaming [default: queued]
        mode "NAME", "ADXFLOW_MODE" => Target "mode";
        /// Turns on the targets whose `environment` is this
        environment "NAME", "ADXFLOW_ENVIRONMENT" => Root "environment";
        /// Holds the queue, file positions and dead letters [default: ./adxflow-data]
        data_dir "DIR", "ADXFLOW_DATA_DIR" => Root "data_dir";
    }

    /// How it is watched.
    struct AdminFlags, "Monitoring" {
        /// Serve /metrics, /healthz, /readyz and a status page on this address. A bare port means loopback
        admin "ADDR", "ADXFLOW_ADMIN" => Root "admin";
        /// The bearer token for the metrics and the page; required unless the address is loopback
        admin_token "TOKEN", "ADXFLOW_ADMIN_TOKEN" => Root "admin_token";
    }

    /// How it gets there.
    struct TuningFlags, "Tuning" {
        /// Parse and encode workers together [default: all cores]
        threads "N", "ADXFLOW_THREADS" => Root "threads";
        /// The budget for data in flight [default: 256MB]
        memory "SIZE", "ADXFLOW_MEMORY" => Root "memory";
        /// The most rows in a blob
        batch_size "ROWS", "ADXFLOW_BATCH_SIZE" => Target "batch_size";
        /// The most bytes in a blob, before compression
        max_size "SIZE", "ADXFLOW_MAX_SIZE" => Target "max_size";
        /// Seal a blob after this long [default: 300s; 1s on `local` and when streaming]
        max_open_time "TIME", "ADXFLOW_MAX_OPEN_TIME" => Target "max_open_time";
        /// Seal a blob after this long without a row [default: 30s]
        max_idle_time "TIME", "ADXFLOW_MAX_IDLE_TIME" => Target "max_idle_time";
        /// How much input may wait for the parsers [default: 2MB a thread]
        mailbox_size "SIZE", "ADXFLOW_MAILBOX_SIZE" => Root "mailbox_size";
        /// How many blobs are uploaded or streamed at once [default: 4]
        uploads "N", "ADXFLOW_UPLOADS" => Target "uploads";
        /// The codec's level [default: 1; 2 for gzip and deflate]
        compression_level "N", "ADXFLOW_COMPRESSION_LEVEL" => Target "compression_level";
        /// The size of a row group, before compression [default: 8MB to 32MB]
        row_group_size "SIZE", "ADXFLOW_ROW_GROUP_SIZE" => Target "row_group_size";
        /// The most disk that the queue may take [default: half of what is free]
        queue_size "SIZE", "ADXFLOW_QUEUE_SIZE" => Root "queue.size";
        /// Send a blob again if its post was cut off and no verdict comes for this long [default: 45m; 2s on `local`]
        resend_after "TIME", "ADXFLOW_RESEND_AFTER" => Target "resend_after";
        /// How long a run over files waits for a cluster that keeps failing [default: 60s]
        max_wait "TIME", "ADXFLOW_MAX_WAIT" => Root "max_wait";
        /// How long a run over files waits for a cluster that gives no verdict [default: 30m]
        verdict_wait "TIME", "ADXFLOW_VERDICT_WAIT" => Root "verdict_wait";
        /// How long to go on delivering after SIGTERM [default: 8s]
        grace_period "TIME", "ADXFLOW_GRACE_PERIOD" => Root "grace_period";
    }
}

/// How records are read.
#[derive(clap::Args)]
#[command(about = None)]
pub struct ParsingFlags {
    /// auto, none, json, csv, tsv, delimited, kv, clf, elff, syslog, cef, leef, xml, cri, docker, or a named parser [default: auto]
    #[arg(long, value_name = "NAME", env = "ADXFLOW_PARSER")]
    parser: Option<String>,
    /// The zone of times that name none, such as Europe/Paris or `local` [default: UTC]
    #[arg(long, value_name = "ZONE", env = "ADXFLOW_TIMEZONE")]
    timezone: Option<String>,
    /// The order of day, month and year in dates such as 01/03/2026
    #[arg(long, value_name = "ORDER", env = "ADXFLOW_DATE_ORDER")]
    date_order: Option<crate::config::DateOrder>,
    /// The encoding of text, such as windows-1252, shift_jis or utf-16le [default: utf-8]
    #[arg(long, value_name = "LABEL", env = "ADXFLOW_ENCODING")]
    encoding: Option<crate::config::Charset>,
    /// Join lines into events, each starting with a line that matches this regular expression
    #[arg(long, value_name = "PATTERN", env = "ADXFLOW_MULTILINE")]
    multiline: Option<String>,
    /// A pipeline of the config to run on each event, in place of the source's own; can be repeated
    #[arg(long, value_name = "NAME")]
    pipeline: Vec<String>,
}

impl ParsingFlags {
    pub fn apply(&self, source: &mut Source) {
        if !matches!(source.kind, SourceKind::Proxy(_)) {
            source.parser = self.parser.clone().or(source.parser.take());
            source.timezone = self.timezone.clone().or(source.timezone.take());
            source.date_order = self.date_order.or(source.date_order);
            if !matches!(source.kind, SourceKind::Otlp(_)) {
                source.encoding = self.encoding.or(source.encoding);
            }
            if let Some(start) = &self.multiline {
                source.multiline.get_or_insert_default().start.clone_from(start);
            }
            if !self.pipeline.is_empty() {
                source.pipelines.clone_from(&self.pipeline);
            }
        }
    }
}

/// The config file and the target flags, which every command that has a target takes.
#[derive(clap::Args)]
#[command(about = None)]
pub struct ConfigFlags {
    /// A YAML config. Flags and ADXFLOW_* variables beat it
    #[arg(short, long, global = true, value_name = "FILE", env = "ADXFLOW_CONFIG")]
    pub config: Option<PathBuf>,
    /// Any config key, by its dotted path: targets.0.properties.timeout=60
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    target: TargetFlags,
}

impl ConfigFlags {
    /// The config is not checked yet, since a command may add sources to it.
    pub fn load(&self, more: impl IntoIterator<Item = Override>) -> Result<Config, Error> {
        self.load_from(None, more)
    }

    /// `text` stands in for the config file.
    pub fn load_from(
        &self,
        text: Option<&str>,
        more: impl IntoIterator<Item = Override>,
    ) -> Result<Config, Error> {
        let mut overrides: Vec<Override> = self.target.overrides().chain(more).collect();
        for setting in &self.set {
            let (key, value) = setting.split_once('=').ok_or_else(|| Error::new("--set takes KEY=VALUE"))?;
            let name = format!("--set {key}");
            overrides.push(Override {
                name,
                scope: Scope::RootYaml,
                key: key.to_owned(),
                value: value.to_owned(),
            });
        }
        match self.config.as_deref().zip(text) {
            None => Config::load(self.config.as_deref(), &overrides),
            file => Config::from_text(file, &overrides, &|name| std::env::var(name).ok()),
        }
    }
}
