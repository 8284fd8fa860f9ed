//! The config as plain data: a YAML file, with flags and variables laid over it.

mod charset;
mod credentials;
mod date_order;
pub mod describe;
mod encoding;
mod error;
mod expand;
mod field_format;
mod functions;
mod ingestion;
mod kafka;
mod keys;
mod listener;
mod multiline;
mod node;
mod pairs;
mod parser;
mod pipeline;
mod product;
mod queue;
mod reader;
mod reload;
mod routing;
mod schedule;
mod socket;
mod source;
mod switches;
mod target;
mod test_case;
mod time_pattern;
mod units;
mod volume;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use error::Place;
use node::Node;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use target::Surroundings;

use self::error::distinct;
use self::node::on;

pub use charset::Charset;
pub use credentials::{AuthMethod, CertificateFiles, CredentialKeys, Credentials, UserSignIn};
pub use date_order::DateOrder;
pub use encoding::{Compression, DataPageVersion, Format, ParquetOptions, ParquetVersion, TimestampUnit};
pub use error::Error;
pub use field_format::{AsimSchema, FieldFormat, FormatFunctions};
pub use functions::{
    Flatten, GeoIp, Lookup, LookupMatch, LookupPick, Numerify, RegexExtract, RenameAll, Rounding, TimeFormat,
    Timestamp, Unroll,
};
pub use ingestion::{IngestionConfig, MappingChoice, ReportLevel, ReportMethod, Retry};
pub use kafka::{BrokerTls, Entra, KafkaSource, SaslMechanism, StartFrom};
pub use listener::{Access, Network, Tls};
pub use multiline::Multiline;
pub use pairs::Pairs;
pub use parser::{Character, DEFAULT_PARSER, FieldType, Parser, ParserKind, Runtime};
pub use pipeline::{Action, Function, Mask, MaskRule, ParserFunction, ParserMode, Pipeline, Route};
pub use product::Product;
pub use queue::{Backpressure, JournalCompression, Queue, QueueMode};
pub use schedule::Schedule;
pub use socket::{Protocol, SocketSource};
pub use source::{Auth, FileSource, FileStart, HttpSource, Source, SourceKind};
pub use switches::DebugOptions;
pub use target::{
    ClusterConfig, DEFAULT_TABLE, HttpOptions, LOCAL, Mode, Properties, ProxyConfig, TableConfig, Target,
    TargetKind,
};
pub use test_case::{ExpectedRow, TestCase, TestInput};
pub use time_pattern::TimePattern;
pub use units::{Listen, Size, Span, time_zone};
pub use volume::{Aggregate, DynamicSampling, SamplingMode, Suppress};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    /// Holds the queue, file positions and dead letters.
    pub data_dir: PathBuf,
    /// Parse and encode workers together. All cores if unset.
    pub threads: NonZeroUsize,
    /// The budget for data in flight.
    pub memory: Size,
    /// How much input may wait for the parsers. 2MB a thread if unset.
    pub mailbox_size: Option<Size>,
    /// How long a collector that is told to stop goes on delivering.
    pub grace_period: Span,
    /// How long a run over files waits for a cluster that keeps failing.
    pub max_wait: Span,
    /// How long a run over files waits for a cluster that has its blobs and gives no verdict.
    pub verdict_wait: Span,
    /// Serves the metrics, the probes and the status page.
    pub admin: Option<Listen>,
    /// The bearer token for all of that but the probes.
    #[schemars(with = "Option<String>")]
    pub admin_token: Option<SecretString>,
    /// What happens to pushed events for which there is no room.
    pub backpressure: Backpressure,
    /// Where and how events are kept until the cluster confirms them.
    pub queue: Queue,
    /// Turns on the targets that name it.
    pub environment: Option<String>,
    /// Schemas by name, each written as a table's `schema` is.
    pub schemas: BTreeMap<String, String>,
    /// Parsers with settings of their own, by the names that sources call them.
    pub parsers: BTreeMap<String, Parser>,
    /// Vendors' formats for `auto` to know, ahead of the built-in ones.
    pub products: Vec<Product>,
    /// Where events come from.
    pub sources: Vec<Source>,
    /// Lists of functions, which sources, routes and targets run by name.
    pub pipelines: Vec<Pipeline>,
    /// Tried in order. An event that none takes goes to every target.
    pub routes: Vec<Route>,
    /// What expressions read as `C.vars`.
    pub vars: BTreeMap<String, serde_json::Value>,
    /// Where events go. The embedded cluster if there are none.
    pub targets: Vec<Target>,
    /// What `adxflow test` runs.
    pub tests: Vec<TestCase>,
    /// What the file held, unless it is made of flags alone.
    #[serde(skip)]
    pub file_text: Option<SecretString>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            data_dir: "./adxflow-data".into(),
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            memory: Size(256_000_000),
            mailbox_size: None,
            grace_period: Span::seconds(8),
            max_wait: Span::seconds(60),
            verdict_wait: Span::seconds(30 * 60),
            admin: None,
            admin_token: None,
            backpressure: Backpressure::Block,
            queue: Queue::default(),
            environment: None,
            schemas: BTreeMap::new(),
            parsers: BTreeMap::new(),
            products: Vec::new(),
            sources: Vec::new(),
            pipelines: Vec::new(),
            routes: Vec::new(),
            vars: BTreeMap::new(),
            targets: Vec::new(),
            tests: Vec::new(),
            file_text: None,
        }
    }
}

/// A value from a flag or a variable.
pub struct Override {
    /// The flag, for messages.
    pub name: String,
    pub scope: Scope,
    /// Dotted, from the scope.
    pub key: String,
    pub value: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Root,
    /// From the root, with a value in YAML.
    RootYaml,
    /// The properties of the only target.
    Target,
}

impl Config {
    /// Reads `file` and applies `overrides` in order. The caller adds its own sources and then calls `check`.
    pub fn load(file: Option<&Path>, overrides: &[Override]) -> Result<Self, Error> {
        let text = file.map(Self::read).transpose()?;
        Self::from_text(file.zip(text.as_deref()), overrides, &|name| std::env::var(name).ok())
    }

    /// For a run that signs in nowhere. Any text stands in for a `${NAME}` that is unset, where any text will do.
    pub fn without_secrets(file: &Path, text: &str) -> Result<Self, Error> {
        let real = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let stand_in = |name: &str| {
            real(name).or_else(|| text.contains(&format!("${{{name}}}")).then(|| "unset".into()))
        };
        Self::from_text(Some((file, text)), &[], &stand_in)
    }

    pub fn read(file: &Path) -> Result<String, Error> {
        std::fs::read_to_string(file)
            .map_err(|error| Error::new(format!("cannot read {}: {error}", file.display())))
    }

    /// The same for a file that has been read.
    pub fn from_text(
        file: Option<(&Path, &str)>,
        overrides: &[Override],
        variable: expand::Lookup,
    ) -> Result<Self, Error> {
        let root = match file {
            Some((path, text)) => {
                Node::from_yaml(text, &|line| Place::Line(path.display().to_string(), line))?
            }
            None => Node::empty(),
        };
        Ok(Self {
            file_text: file.map(|(_, text)| text.into()),
            ..Self::from_tree(root, overrides, variable)?
        })
    }

    fn from_tree(mut root: Node, overrides: &[Override], variable: expand::Lookup) -> Result<Self, Error> {
        if let Some(devices) = root.get("devices") {
            return Err(Error::new("`devices` are `sources` here: see docs/migrating.md").at(&devices.place));
        }
        let target_count = root.get("targets").map_or(0, |targets| targets.items().len());
        if target_count == 0 {
            root.set("targets.0.name", Node::text("default", Place::Default))?;
        }
        for setting in overrides {
            let place = Place::Flag(setting.name.clone());
            let (key, value) = (&setting.key, &setting.value);
            match setting.scope {
                Scope::Root => root.set(key, Node::text(value, place))?,
                Scope::RootYaml if value.starts_with(['[', '{']) => {
                    root.set(key, Node::from_yaml(value, &|_| place.clone())?)?;
                }
                Scope::RootYaml => root.set(key, Node::text(value, place))?,
                Scope::Target if target_count > 1 => {
                    let message =
                        format!("there are several targets: use --set targets.0.properties.{key}=…");
                    return Err(Error::new(message).at(&place));
                }
                Scope::Target => {
                    root.set(&format!("targets.0.properties.{key}"), Node::text(value, place))?
                }
            }
        }
        switches::choose_environment(&mut root)?;
        root.get_mut("admin_token").map(|node| expand::variables(node, variable)).transpose()?;
        for list in ["sources", "targets"] {
            for item in root.get_mut(list).into_iter().flat_map(Node::items_mut) {
                item.get_mut("properties").map(|node| expand::variables(node, variable)).transpose()?;
                if list == "sources" {
                    source::nest_properties_under_type(item)?;
                }
            }
        }

        pipeline::prepare(&mut root)?;
        root.get_mut("products").into_iter().flat_map(Node::items_mut).for_each(product::prepare);
        test_case::prepare(&mut root);

        let targets = root.get_mut("targets").into_iter().flat_map(Node::items_mut);
        let blocks: Vec<_> = targets.map(|target| target.remove(&["properties"]).pop()).collect();
        let mut config = Self::deserialize(&root)?;
        if let Some(serde_json::Value::Object(typed)) = root.get("vars").map(Node::to_json) {
            config.vars.extend(typed);
        }
        let is_given =
            |key: &str| overrides.iter().any(|given| given.scope == Scope::Target && given.key == key);
        let ignores_out = is_given("endpoint") && !is_given("out");
        let surroundings = Surroundings { variable, ignores_out, is_implied: target_count == 0 };
        for (target, block) in config.targets.iter_mut().zip(blocks).filter(|(target, _)| target.status) {
            target.read_properties(block.map_or_else(Node::empty, |(_, block)| block), surroundings)?;
        }
        for (source, node) in config.sources.iter_mut().zip(root.get("sources").map_or(&[][..], Node::items))
        {
            source.take_fingerprint(node);
        }
        config.settle_routes()?;
        config.targets.retain(|target| target.status);
        config.sources.retain(|source| source.status);
        Ok(config)
    }

    /// Its place among the sources.
    pub fn source_named(&self, name: &str) -> Result<usize, Error> {
        self.sources.iter().position(|source| source.name == name).ok_or_else(|| {
            let known =
                Vec::from_iter(self.sources.iter().map(|source| format!("`{}`", source.name))).join(", ");
            Error::new(format!(
                "there is no source `{name}`: the config has {}",
                if known.is_empty() { "none" } else { &known }
            ))
        })
    }

    pub fn queue_dir(&self) -> &Path {
        self.queue.path.as_ref().unwrap_or(&self.data_dir)
    }

    /// The rules that span several keys.
    pub fn check(&self) -> Result<(), Error> {
        const MIN_MEMORY: u64 = 8_000_000;
        if self.memory.0 < MIN_MEMORY {
            return Err(Error::new("`memory` must be at least 8MB"));
        }
        let outs = self.targets.iter().filter_map(|target| target.properties.kind.folder());
        for folder in outs.chain([self.data_dir.as_path(), self.queue_dir()]) {
            crate::url_secrets::folder(folder.into()).map_err(Error::new)?;
        }
        self.queue.check()?;
        self.check_admin()?;
        if self.targets.is_empty() {
            return Err(Error::new("every target has `status: false` or another `environment`: turn one on"));
        }
        distinct("source", self.sources.iter().map(|source| &source.name))?;
        distinct("pipeline", self.pipelines.iter().map(|pipeline| &pipeline.name))?;
        distinct("target", self.targets.iter().map(|target| &target.name))?;
        distinct("product", self.products.iter().map(|product| &product.name))?;
        for product in &self.products {
            product.check().map_err(|error| Error::new(format!("product `{}`: {error}", product.name)))?;
        }
        for (name, parser) in &self.parsers {
            parser.check(name).map_err(|error| Error::new(format!("parser `{name}`: {error}")))?;
        }
        for source in &self.sources {
            source.check().map_err(|error| Error::new(format!("source `{}`: {error}", source.name)))?;
        }
        self.check_not_chained()?;
        self.targets
            .iter()
            .try_for_each(|target| target.properties.check().map_err(|error| target.error(error)))
    }

    /// A blob that came back round to its sender would pass for a repeat, and be dropped.
    fn check_not_chained(&self) -> Result<(), Error> {
        let proxy = self.sources.iter().find(|source| matches!(source.kind, SourceKind::Proxy(_)));
        let edge = self.targets.iter().find(|target| matches!(target.properties.kind, TargetKind::Proxy(_)));
        proxy.zip(edge).map_or(Ok(()), |(source, target)| {
            Err(Error::new(format!(
                "source `{}` is a proxy, so target `{}` cannot have a `function_app`: run them apart",
                source.name, target.name
            )))
        })
    }

    fn check_admin(&self) -> Result<(), Error> {
        match (self.admin, &self.admin_token) {
            (_, Some(token)) if token.expose_secret().is_empty() => {
                Err(Error::new("the admin token is empty"))
            }
            (Some(Listen(address)), None) if !address.ip().is_loopback() => Err(Error::new(format!(
                "anyone who can reach {address} could read dead letters: set --admin-token or `admin_token`, or use a loopback address"
            ))),
            _ => Ok(()),
        }
    }
}
