//! Where each table's columns and mapping come from: the config, the cluster, an earlier run or the data.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::schema_library::Declared;
use super::table::TablePlan;
use super::target::{Catalog, KnownSchemas, TargetPlan};
use crate::clock;
use crate::config::{Format, MappingChoice};
use crate::encode::RAW_COLUMN;
use crate::flow::Destination;
use crate::layout::MESSAGE;
use crate::layout::{MAPPED_FORMATS, mapping_kind};
use crate::limits;
use crate::table::mapping::{MappingKind, StoredMapping};
use crate::table::{Column, KnownSchema, KustoType, Schema, check_name};

/// Leaves a table's events pending, but is no reason not to start.
#[derive(Debug, thiserror::Error)]
#[error("the cluster has no {kind}mapping `{name}` for it: create one, or mend `mapping`")]
pub struct MissingMapping {
    kind: String,
    name: String,
}

#[derive(Clone, Copy)]
enum OnCluster<'a> {
    Unheard,
    /// The role may not read schemas.
    Hidden,
    Missing,
    Found(&'a Schema),
}

impl TargetPlan {
    /// Takes in what is known about the tables: the cluster's catalog if it has given one, and the schemas kept from
    /// earlier. Returns what is wrong with the tables that are left with no layout.
    pub fn learn(&mut self, catalog: Option<&Catalog>, kept: &KnownSchemas) -> Vec<anyhow::Error> {
        let unknown_before = self.unknowns();
        if let Some(catalog) = catalog {
            self.is_catalog_known = true;
            self.tables.retain(|name, table| table.config.is_some() || catalog.contains_key(name));
            for name in catalog.keys().filter(|name| check_name(name).is_ok()) {
                if !self.tables.contains_key(name) {
                    self.tables.insert(name.clone(), Arc::new(self.new_table(name)));
                }
            }
        }
        let mut errors = Vec::new();
        for (name, table) in BTreeMap::from_iter(self.tables.clone()) {
            let kept = kept.get(&table.destination);
            let (on_cluster, earlier) = match catalog {
                Some(catalog) => (catalog.get(&name).map_or(OnCluster::Missing, OnCluster::Found), kept),
                None if self.is_catalog_known => (OnCluster::Hidden, kept.or(table.known())),
                None => (OnCluster::Unheard, kept),
            };
            let laid_out = match self.know(&name, &table, on_cluster, earlier) {
                Ok(known) if known.as_ref() == table.known() => continue,
                Ok(Some(known)) => table.lay_out(known, &self.properties, &self.system_fields).map(Some),
                unknown => unknown.map(|_| None),
            };
            let laid_out = laid_out.unwrap_or_else(|error| {
                errors.push(error.context(format!("table `{name}`")));
                None
            });
            let table = laid_out.unwrap_or_else(|| TablePlan { layout: None, ..TablePlan::clone(&table) });
            self.tables.insert(name, Arc::new(table));
        }
        if self.is_catalog_known && self.unknowns() < unknown_before {
            self.improved_at = Some(clock::now());
        }
        errors
    }

    /// `None` while the table's events have to be pending.
    fn know(
        &self,
        name: &str,
        table: &TablePlan,
        on_cluster: OnCluster,
        kept: Option<&KnownSchema>,
    ) -> Result<Option<KnownSchema>> {
        let Some(known) = self.columns(table, on_cluster, kept) else { return Ok(None) };
        let Some(MappingChoice::Stored(wanted)) = table.mapping() else { return Ok(Some(known)) };
        let format = table.format(&self.properties);
        let kinds = format.as_ref().map_or(&MAPPED_FORMATS[..], std::slice::from_ref);
        let find = |mappings: &[StoredMapping]| {
            let is_wanted = |own: &&StoredMapping, kind| own.name == *wanted && own.kind.serves(kind);
            kinds
                .iter()
                .find_map(|format| mappings.iter().find(|own| is_wanted(own, mapping_kind(*format))))
                .cloned()
        };
        let mapping = match (self.mappings.get(name), kept.and_then(|kept| find(kept.mapping.as_slice()))) {
            (Some(Ok(mappings)), _) => Some(find(mappings).ok_or_else(|| MissingMapping {
                kind: format.map(|format| format!("{} ", mapping_kind(format).name())).unwrap_or_default(),
                name: wanted.clone(),
            })?),
            (_, Some(kept)) => Some(kept),
            (None, None) => return Ok(None),
            (Some(Err(denial)), None) => match format {
                Some(format) if mapping_kind(format) != MappingKind::Json => {
                    bail!(
                        "{format} is written to fit its mapping, so give `mapping` inline or grant the role: {denial}"
                    )
                }
                _ => None,
            },
        };
        Ok(Some(KnownSchema { mapping, ..known }))
    }

    fn columns(
        &self,
        table: &TablePlan,
        on_cluster: OnCluster,
        kept: Option<&KnownSchema>,
    ) -> Option<KnownSchema> {
        let kept_schema = kept.map(|kept| &kept.schema);
        let schema = match (&table.declared, on_cluster) {
            (Declared::None, _) => Arc::default(),
            (Declared::Columns(declared), _)
                if !self.properties.add_columns || table.is_filled_by_service() =>
            {
                declared.clone()
            }
            // Columns are added to those that the cluster has, or they might be given other types.
            (Declared::Columns(declared), OnCluster::Found(schema)) => {
                widest(Arc::new(declared.with(schema.columns()).ok()?), kept_schema)
            }
            (Declared::Columns(declared), OnCluster::Missing) => widest(declared.clone(), kept_schema),
            (Declared::Columns(declared), _) => kept_schema.filter(|kept| kept.extends(declared))?.clone(),
            (Declared::Unset, _) if !table.is_filled_by_service() => {
                return self.own_columns(table, on_cluster, kept);
            }
            (Declared::Unset, OnCluster::Found(schema)) => Arc::new(schema.clone()),
            (Declared::Unset, OnCluster::Unheard) => kept_schema?.clone(),
            (Declared::Unset, OnCluster::Hidden) => kept_schema.cloned().unwrap_or_default(),
            (Declared::Unset, OnCluster::Missing) => {
                table.is_creatable(&self.properties).then(Arc::default)?
            }
        };
        Some(KnownSchema::fixed(schema))
    }

    /// For a table with neither schema nor mapping in the config.
    fn own_columns(
        &self,
        table: &TablePlan,
        on_cluster: OnCluster,
        kept: Option<&KnownSchema>,
    ) -> Option<KnownSchema> {
        let may_create = self.properties.may_create_tables();
        let kept = kept.filter(|kept| !kept.schema.is_empty());
        let inferred = kept.filter(|kept| kept.is_inferred && may_create).map(|kept| &kept.schema);
        let (schema, is_inferred) = match on_cluster {
            OnCluster::Unheard | OnCluster::Hidden => (kept?.schema.clone(), inferred.is_some()),
            OnCluster::Found(schema) => {
                let added = kept.filter(|_| self.properties.add_columns).map(|kept| &kept.schema);
                let schema = widest(Arc::new(schema.clone()), inferred.or(added));
                (schema.clone(), inferred.is_some_and(|inferred| schema.extends(inferred)))
            }
            OnCluster::Missing if !may_create => return None,
            // `raw` sends one column, so it has nothing to infer.
            OnCluster::Missing if table.format(&self.properties) == Some(Format::Raw) => {
                (Arc::new(Schema::new(vec![Column::new(RAW_COLUMN, KustoType::String)]).ok()?), false)
            }
            OnCluster::Missing => (inferred.cloned().unwrap_or_default(), true),
        };
        let mut known = KnownSchema { is_inferred, ..KnownSchema::fixed(schema) };
        known.keep_time_column(kept.and_then(|kept| kept.time_column.as_deref()));
        known.is_time_column_older =
            known.time_column.is_some() && kept.is_some_and(|kept| kept.is_time_column_older);
        known.is_text_column_older = kept.is_some_and(|kept| {
            kept.is_text_column_older
                || is_inferred && kept.time_column.is_none() && kept.schema.position(MESSAGE).is_some()
        });
        Some(known)
    }

    /// Appends the columns that a growing table does not have yet.
    pub(super) fn widen(&mut self, name: &str, columns: &[Column], time_column: Option<&str>) -> Result<()> {
        let Some(table) = self.tables.get(name) else { return Ok(()) };
        let Some(layout) = table.layout.as_ref().filter(|layout| layout.grows()) else { return Ok(()) };
        let mut columns = columns.to_vec();
        // Only the first chunk's choice counts. Later ones may have been placed before that was made.
        if let Some(time) = time_column.map(|name| Column::new(name, KustoType::Datetime))
            && layout.time_column.is_none()
            && layout.schema().position(&time.name).is_none()
            && !columns.contains(&time)
        {
            columns.retain(|column| column.name != time.name);
            columns.insert(0, time);
            columns.truncate(limits::INFERRED_COLUMNS.saturating_sub(layout.schema().columns().len()).max(1));
        }
        let mut known =
            KnownSchema { schema: Arc::new(layout.schema().with(&columns)?), ..layout.known.clone() };
        known.keep_time_column(time_column);
        known.is_time_column_older |= layout.time_column.is_none()
            && known.time_column.as_ref().is_some_and(|name| layout.schema().position(name).is_some());
        let widened =
            TablePlan { is_widened: true, ..table.lay_out(known, &self.properties, &self.system_fields)? };
        self.tables.insert(name.to_owned(), Arc::new(widened));
        Ok(())
    }

    /// What is worth keeping for a start on which the cluster does not answer.
    pub fn schemas_to_keep(&self) -> impl Iterator<Item = (&Arc<Destination>, &KnownSchema)> {
        self.tables.values().filter(|_| !self.properties.is_dry()).filter_map(|table| {
            let known = table.known()?;
            let is_learnt = !known.schema.is_empty()
                && (!table.is_declared() || self.properties.add_columns)
                && (table.config.is_some() || known.is_inferred || table.is_widened);
            (is_learnt || known.mapping.is_some()).then_some((&table.destination, known))
        })
    }

    /// The tables whose events are pending.
    pub fn tables_without_schema(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().filter(|(_, table)| table.layout.is_none()).map(|(name, _)| &name[..])
    }

    /// Whether nothing has been learnt from `earlier` to this.
    pub fn knows_the_same_as(&self, earlier: &Self) -> bool {
        let is_same = |(name, table): (&String, &Arc<TablePlan>)| {
            earlier.tables.get(name).is_some_and(|own| own.known() == table.known())
        };
        (self.is_catalog_known, self.improved_at, &self.mappings, self.tables.len())
            == (earlier.is_catalog_known, earlier.improved_at, &earlier.mappings, earlier.tables.len())
            && self.tables.iter().all(is_same)
    }

    /// Whether every record can be given its table and columns.
    pub fn is_resolved(&self) -> bool {
        self.unknowns() == 0
    }

    /// Falls whenever more of the pending events can become rows.
    pub fn unknowns(&self) -> usize {
        usize::from(!self.is_catalog_known) + self.tables_without_schema().count()
    }
}

/// The cluster gets new columns only with the first blob that has them.
fn widest(schema: Arc<Schema>, kept: Option<&Arc<Schema>>) -> Arc<Schema> {
    kept.filter(|kept| kept.extends(&schema)).cloned().unwrap_or(schema)
}
