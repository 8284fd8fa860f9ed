//! One table: what the config says of it, and how its rows are laid out once enough is known.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::schema_library::Declared;
use crate::config::{Format, MappingChoice, Properties, TableConfig};
use crate::encode::{Settings, Unfit};
use crate::flow::Destination;
use crate::layout::system_fields::SystemField;
use crate::layout::{Growth, Layout, LayoutOptions, MAPPED_FORMATS, Shape, mapping_kind, whole_event};
use crate::limits;
use crate::pipeline::TableFormat;
use crate::table::mapping::{Mapping, MappingKind};
use crate::table::{KnownSchema, KustoType, Schema};

#[derive(Clone)]
pub struct TablePlan {
    pub destination: Arc<Destination>,
    /// Absent for a table that was discovered on the cluster.
    pub config: Option<Arc<TableConfig>>,
    pub(super) declared: Declared,
    /// Absent until the schema, and any mapping, is known.
    pub layout: Option<Arc<Layout>>,
    pub field_format: Option<TableFormat>,
    /// This run has added columns, which the cluster may not have yet.
    pub(super) is_widened: bool,
}

impl TablePlan {
    /// Whether the config gives its schema.
    pub fn is_declared(&self) -> bool {
        self.declared().is_some()
    }

    pub fn declared(&self) -> Option<&Arc<Schema>> {
        if let Declared::Columns(schema) = &self.declared { Some(schema) } else { None }
    }

    pub fn mapping(&self) -> Option<&MappingChoice> {
        self.config.as_ref()?.mapping.as_ref()
    }

    /// Whether the service, and not the collector, decides which column a value goes to.
    pub fn is_filled_by_service(&self) -> bool {
        self.mapping().is_some() || matches!(self.declared, Declared::None)
    }

    /// Whether sending to it would bring it into being.
    pub fn is_creatable(&self, properties: &Properties) -> bool {
        let has_types = |mapping: Mapping| mapping.typed_columns().count() == mapping.entries.len();
        let has_columns = match self.mapping() {
            _ if self.is_declared() || properties.has_no_cluster() => true,
            Some(MappingChoice::Inline(text)) => {
                parse(text, self.format(properties)).is_ok_and(|(own, _)| has_types(own))
            }
            _ => !self.is_filled_by_service(),
        };
        has_columns && properties.may_create_tables()
    }

    /// The format that the config sets.
    pub(super) fn format(&self, properties: &Properties) -> Option<Format> {
        self.config.as_ref().and_then(|config| config.format).or(properties.format)
    }

    /// Finds what is wrong with a table that cannot be laid out before the cluster answers.
    pub(super) fn check(&self, properties: &Properties) -> Result<()> {
        match (self.mapping(), self.declared().zip(self.config.as_ref())) {
            (Some(MappingChoice::Inline(text)), _) => drop(parse(text, self.format(properties))?),
            (None, Some((schema, config))) => drop(encoding(properties, config, schema)?),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn known(&self) -> Option<&KnownSchema> {
        Some(&self.layout.as_ref()?.known)
    }

    pub(super) fn lay_out(
        &self,
        known: KnownSchema,
        properties: &Properties,
        system: &[SystemField],
    ) -> Result<Self> {
        let growth = match known.is_inferred {
            true => Growth::Inferred,
            false if properties.add_columns && !self.is_filled_by_service() => Growth::AddColumns,
            false => Growth::Fixed,
        };
        let (shape, format) = self.shape(&known, properties)?;
        let mut config = match &self.config {
            Some(config) => TableConfig::clone(config),
            None => discovered_config(properties, &known.schema),
        };
        config.format = format;
        let settings = match encoding(properties, &config, &shape.sent) {
            // Nobody chose the format with these columns in mind, so it gives way.
            Err(_) if self.config.is_none() || growth != Growth::Fixed => Settings::of(Format::Json),
            chosen => chosen?,
        };
        // A folder has no limit on the size of a value.
        let cell_limit = properties.kind.has_tables().then_some(limits::CELL_BYTES);
        let options = LayoutOptions { config: &config, growth, cell_limit, settings, system };
        let named =
            TableConfig { table: self.destination.table.clone().unwrap_or_default(), ..config.clone() };
        let columns = Some(&*known.schema).filter(|_| growth != Growth::Inferred);
        let field_format = TableFormat::of(properties.field_format, &named, columns);
        Ok(Self { layout: Some(Arc::new(Layout::new(known, shape, options)?)), field_format, ..self.clone() })
    }

    fn shape(&self, known: &KnownSchema, properties: &Properties) -> Result<(Shape, Option<Format>)> {
        let format = self.format(properties);
        let json = Some(format.unwrap_or(Format::Json)).filter(|own| mapping_kind(*own) == MappingKind::Json);
        let (mapping, format) = match (self.mapping(), &known.mapping) {
            (None, _) if !self.is_filled_by_service() => {
                return Ok((Shape::of_columns(known.schema.clone()), format));
            }
            (None, _) => {
                ensure!(json.is_some(), "`schema: none` sends JSON: set `format: json` for this table");
                return Ok((Shape::of_events(), json));
            }
            (Some(MappingChoice::Inline(text)), _) => parse(text, format)?,
            (Some(MappingChoice::Stored(_)), None) => {
                return Ok((Shape::of_unread_mapping(&known.schema), json));
            }
            (Some(MappingChoice::Stored(name)), Some(stored)) => {
                let format = format.or_else(|| format_of(stored.kind)).unwrap_or(Format::Json);
                match Mapping::parse_stored(&stored.text, stored.kind) {
                    // The service has taken it, so it knows something that is not known here.
                    Err(_) if stored.kind == MappingKind::Json => {
                        return Ok((Shape::of_unread_mapping(&known.schema), json));
                    }
                    parsed => (parsed.with_context(|| format!("the mapping `{name}`"))?, format),
                }
            }
        };
        Ok((Shape::of_mapping(&mapping, format, &known.schema).context("`mapping`")?, Some(format)))
    }
}

/// Whole events are JSON whatever the config says, since it may have changed after they were taken in.
pub(super) fn encoding(
    properties: &Properties,
    config: &TableConfig,
    schema: &Schema,
) -> Result<Settings, Unfit> {
    if *schema != **whole_event::SCHEMA {
        return Settings::choose(properties, config, schema);
    }
    let is_json = |format: &Format| mapping_kind(*format) == MappingKind::Json;
    let format = config.format.or(properties.format).filter(is_json).or(Some(Format::Json));
    let chosen = Settings::choose(properties, &TableConfig { format, ..config.clone() }, schema);
    Ok(Settings { cell_is_record: true, ..chosen.unwrap_or_else(|_| Settings::of(Format::Json)) })
}

/// The target's overflow column is for the tables that have it, or may be given it.
fn discovered_config(properties: &Properties, schema: &Schema) -> TableConfig {
    let is_there = |name: &String| {
        schema.position(name).is_some_and(|index| schema.columns()[index].kind == KustoType::Dynamic)
    };
    let overflow_column =
        properties.overflow_column.clone().filter(|name| properties.add_columns || is_there(name));
    TableConfig { overflow_column, ..TableConfig::default() }
}

fn format_of(kind: MappingKind) -> Option<Format> {
    MAPPED_FORMATS.into_iter().find(|format| kind.serves(mapping_kind(*format)))
}

/// An inline mapping has no kind, so with no format set it is read as the first that it can be.
fn parse(text: &str, format: Option<Format>) -> Result<(Mapping, Format)> {
    let read_as = |format| Mapping::parse(text, mapping_kind(format)).map(|mapping| (mapping, format));
    let guess = || MAPPED_FORMATS.into_iter().find(|format| read_as(*format).is_ok());
    read_as(format.or_else(guess).unwrap_or(Format::Json)).context("`mapping`")
}
