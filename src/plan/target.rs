//! One target and its tables.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::schema_library::{Declared, Library};
use super::table::{self, TablePlan};
use crate::config::{self, MappingChoice, Properties, TableConfig};
use crate::encode::{Settings, Unfit};
use crate::flow::{Destination, TableAccess, TargetId};
use crate::kusto::Endpoint;
use crate::layout::system_fields::{self, SystemField};
use crate::pipeline::TableFormat;
use crate::table::mapping::StoredMapping;
use crate::table::{KnownSchema, Schema, check_name};

/// The tables of a database, as the cluster gives them.
pub type Catalog = BTreeMap<String, Schema>;

pub type KnownSchemas = BTreeMap<Arc<Destination>, KnownSchema>;

/// A table's stored mappings, or why the role may not read them.
pub type MappingListing = Result<Vec<StoredMapping>, String>;

#[derive(Clone)]
pub struct TargetPlan {
    pub id: Arc<TargetId>,
    pub properties: Arc<Properties>,
    pub tables: foldhash::HashMap<String, Arc<TablePlan>>,
    /// Until it is, a name that is not in `tables` may still be a table.
    pub is_catalog_known: bool,
    /// By table, for those with a stored mapping that the cluster has answered about.
    pub mappings: HashMap<String, MappingListing>,
    /// When a table that had no schema last got one.
    pub improved_at: Option<Timestamp>,
    /// Where events wait for their table's schema.
    pub pending: Arc<Destination>,
    pub(super) system_fields: Vec<SystemField>,
}

impl TargetPlan {
    pub(super) fn compile(target: &config::Target, library: &Library) -> Result<Self> {
        let properties = &target.properties;
        let endpoint = match (properties.kind.folder(), properties.kind.endpoint()) {
            (Some(folder), _) => std::path::absolute(folder)
                .context("bad output folder")?
                .components()
                .collect::<std::path::PathBuf>()
                .display()
                .to_string(),
            (None, Some(url)) if url != config::LOCAL => Endpoint::parse(url)?.key(),
            _ => config::LOCAL.to_owned(),
        };
        let database = properties.database().context("no database")?.to_owned();
        check_name(&database)?;
        let id = Arc::new(TargetId { name: target.name.clone(), endpoint, database });
        let mut plan = Self {
            pending: Arc::new(Destination { target: id.clone(), table: None }),
            id,
            properties: Arc::new(properties.clone()),
            tables: Default::default(),
            is_catalog_known: false,
            mappings: HashMap::new(),
            improved_at: None,
            system_fields: system_fields::fields(target)?,
        };
        for config in properties.all_tables() {
            let name = config.table.clone();
            plan.add_configured(config, library).with_context(|| format!("table `{name}`"))?;
        }
        match plan.learn(None, &KnownSchemas::new()).into_iter().next() {
            Some(error) => Err(error),
            None => Ok(plan),
        }
    }

    fn add_configured(&mut self, mut config: TableConfig, library: &Library) -> Result<()> {
        check_name(&config.table)?;
        // With no cluster to read it from, a stored mapping cannot shape the rows.
        config
            .mapping
            .take_if(|own| self.properties.has_no_cluster() && matches!(own, MappingChoice::Stored(_)));
        let (name, declared) = (config.table.clone(), library.resolve(config.schema.as_deref())?);
        let field_format = TableFormat::of(self.properties.field_format, &config, None);
        let table =
            TablePlan { config: Some(Arc::new(config)), declared, field_format, ..self.new_table(&name) };
        table.check(&self.properties)?;
        self.tables.insert(name, Arc::new(table));
        Ok(())
    }

    pub(super) fn new_table(&self, name: &str) -> TablePlan {
        TablePlan {
            destination: Arc::new(Destination { target: self.id.clone(), table: Some(name.to_owned()) }),
            config: None,
            declared: Declared::Unset,
            layout: None,
            field_format: None,
            is_widened: false,
        }
    }

    /// `config` is absent for a table that was discovered.
    pub fn encoding(&self, config: Option<&TableConfig>, schema: &Schema) -> Result<Settings, Unfit> {
        let mut config = config.cloned().unwrap_or_default();
        let mapped = self.tables.get(&config.table).filter(|table| table.is_filled_by_service());
        config.format =
            mapped.and_then(|table| Some(table.layout.as_ref()?.settings.format)).or(config.format);
        table::encoding(&self.properties, &config, schema)
    }

    /// The table that a sender means by `name`.
    pub fn named(&self, name: &str, access: &TableAccess) -> Named<'_> {
        if matches!(access, TableAccess::Only(allowed) if !allowed.iter().any(|allowed| allowed == name)) {
            return Named::Unknown;
        }
        let may_be_discovered = *access != TableAccess::Configured;
        match self.tables.get(name) {
            Some(table) if may_be_discovered || table.config.is_some() => Named::Table(table),
            None if may_be_discovered && !self.is_catalog_known && check_name(name).is_ok() => {
                Named::Undecided
            }
            _ => Named::Unknown,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Named<'a> {
    Table(&'a Arc<TablePlan>),
    /// The cluster has not said which tables it has.
    Undecided,
    Unknown,
}
