//! What a `schema` setting stands for.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::nearest::nearest;
use crate::table::{Schema, library};

const NONE: &str = "none";

#[derive(Clone, Default)]
pub(super) enum Declared {
    /// The table's own columns, or inferred ones.
    #[default]
    Unset,
    Columns(Arc<Schema>),
    /// `schema: none`: the service matches fields to columns.
    None,
}

/// The config's `schemas`, which hide built-in ones of the same name.
pub(super) struct Library(BTreeMap<String, Arc<Schema>>);

impl Library {
    pub fn compile(settings: &BTreeMap<String, String>) -> Result<Self> {
        ensure!(!settings.contains_key(NONE), "`{NONE}` means no schema: give this one another name");
        let built_in = Self(BTreeMap::new());
        let schemas = settings.iter().map(|(name, setting)| {
            Ok((name.clone(), built_in.columns(setting).with_context(|| format!("`{name}`"))?))
        });
        schemas.collect::<Result<_>>().map(Self)
    }

    pub fn resolve(&self, setting: Option<&str>) -> Result<Declared> {
        Ok(match setting {
            None => Declared::Unset,
            Some(NONE) => Declared::None,
            Some(setting) => Declared::Columns(self.columns(setting)?),
        })
    }

    fn columns(&self, setting: &str) -> Result<Arc<Schema>> {
        if let Some(schema) = self.0.get(setting).cloned().or_else(|| library::schema(setting).map(Arc::new))
        {
            return Ok(schema);
        }
        if Path::new(setting).is_file() {
            let text = std::fs::read_to_string(setting).with_context(|| format!("cannot read {setting}"))?;
            return text.parse().map(Arc::new).with_context(|| format!("in {setting}"));
        }
        if !setting.contains(':') {
            let names = self.0.keys().cloned().chain(library::names().map(str::to_owned));
            bail!(
                "the schema `{setting}` is neither a file, nor a list such as `Name:string,Count:long`, nor in the \
                 library, whose nearest name is `{}`",
                nearest(setting, names).unwrap_or_default().0
            );
        }
        Ok(Arc::new(setting.parse()?))
    }
}
