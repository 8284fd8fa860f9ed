//! The `targets` block. A target's `properties` are one flat block of keys. Those that every kind has become
//! [`Properties`], and the others become its [`TargetKind`].

mod checks;
mod cluster;
mod codecs;
mod http;
mod kind;
mod properties;
mod proxy;

use std::path::PathBuf;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

pub use self::cluster::{ClusterConfig, LOCAL};
pub use self::http::HttpOptions;
pub use self::kind::TargetKind;
pub use self::properties::{DEFAULT_TABLE, Mode, Properties, TableConfig};
pub use self::proxy::ProxyConfig;
use self::proxy::ProxyKeys;
use super::expand::Lookup;
use super::keys::Keys;
use super::node::Node;
use super::{CredentialKeys, Error, IngestionConfig, on};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// What routes and messages call it.
    pub name: String,
    /// A note for people.
    #[serde(default)]
    pub description: String,
    /// There is one type.
    #[serde(default, rename = "type")]
    pub target_type: TargetType,
    /// `false` turns it off.
    #[serde(default = "on")]
    pub status: bool,
    /// Like `description`, for people. They go in no row.
    #[serde(default)]
    pub tags: Vec<String>,
    /// If set, the target is on only where the config's `environment` is the same.
    pub environment: Option<String>,
    /// Run on each event just before this target.
    #[serde(default)]
    pub pipelines: Vec<String>,
    /// Read after the rest, since `type` decides its keys.
    #[serde(skip)]
    pub properties: Properties,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetType {
    #[default]
    Azdx,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct FolderKeys {
    /// A folder that takes the blobs instead of a cluster.
    out: Option<PathBuf>,
}

/// What has a say in a target besides its own keys.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub variable: Lookup<'a>,
    /// `--endpoint` beats the file's `out`.
    pub ignores_out: bool,
    /// The config names no target, so this one stands for the flags.
    pub is_implied: bool,
}

impl Target {
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(format!("target `{}`: {message}", self.name))
    }

    pub(super) fn read_properties(&mut self, block: Node, surroundings: Surroundings) -> Result<(), Error> {
        let mut keys = Keys::of(block)?;
        self.properties = keys.take()?;
        self.properties.kind = match self.target_type {
            TargetType::Azdx => self.read_azdx(keys, surroundings)?,
        };
        Ok(())
    }

    /// A folder takes a cluster's keys too and leaves them unused, so that `--out` can try any config.
    fn read_azdx(&self, mut keys: Keys, surroundings: Surroundings) -> Result<TargetKind, Error> {
        let Surroundings { variable, ignores_out, is_implied } = surroundings;
        let (http, credentials, ingestion) = (keys.take()?, keys.take()?, keys.take()?);
        let mut cluster = ClusterConfig { http, credentials, ingestion, ..keys.take()? };
        let (proxy, FolderKeys { out }): (ProxyKeys, _) = (keys.take()?, keys.take()?);
        keys.finish()?;

        if proxy.function_app.is_none() {
            cluster.credentials.take_variables(variable);
        }
        if is_implied && !cluster.credentials.has_credentials(variable) {
            cluster.endpoint.get_or_insert_with(|| LOCAL.to_owned());
        }
        let Properties { mapping, tables, .. } = &self.properties;
        let has_mapping = mapping.is_some() || tables.iter().any(|table| table.mapping.is_some());
        let proxy = proxy.config(&cluster, has_mapping).map_err(|error| self.error(error))?;
        Ok(match (out.filter(|_| !ignores_out), proxy) {
            (Some(folder), _) => TargetKind::Folder(folder),
            (None, Some(proxy)) => TargetKind::Proxy(proxy),
            (None, None) => TargetKind::Cluster(Box::new(cluster)),
        })
    }

    /// The groups of keys that make up `properties`, in the order in which the reference lists them.
    pub(super) fn key_groups(generator: &mut SchemaGenerator) -> [Schema; 7] {
        [
            generator.subschema_for::<ClusterConfig>(),
            generator.subschema_for::<FolderKeys>(),
            generator.subschema_for::<HttpOptions>(),
            generator.subschema_for::<CredentialKeys>(),
            generator.subschema_for::<ProxyKeys>(),
            generator.subschema_for::<Properties>(),
            generator.subschema_for::<IngestionConfig>(),
        ]
    }
}
