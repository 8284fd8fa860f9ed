//! What a table's blobs hold: its own columns, what its mapping reads, or each event whole.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::system_fields::PIPE;
use super::whole_event::{self, TimeForm, Whole};
use crate::config::Format;
use crate::encode::RAW_COLUMN;
use crate::limits;
use crate::table::mapping::{Entry, Mapping, MappingKind, Source, Step, Transform};
use crate::table::{Column, KustoType, Schema};

pub const TIME: &str = "_time";

/// The formats that a mapping's kind chooses, the one that carries most first.
pub const MAPPED_FORMATS: [Format; 4] = [Format::Json, Format::Csv, Format::Parquet, Format::Avro];

pub struct Shape {
    /// What fields are matched to. For whole events these are the fields that the service reads, under any name.
    pub columns: Vec<Column>,
    /// The schema of the rows.
    pub sent: Arc<Schema>,
    pub whole: Option<Whole>,
}

impl Shape {
    pub fn of_columns(schema: Arc<Schema>) -> Self {
        Self { columns: schema.columns().to_vec(), sent: schema, whole: None }
    }

    /// For the service to match by name.
    pub fn of_events() -> Self {
        Self::whole(Vec::new(), Whole { reads_other_fields: true, ..Whole::default() })
    }

    /// A JSON mapping that cannot be read may want any of the fields that Cribl always sends.
    pub fn of_unread_mapping(table: &Schema) -> Self {
        let fields = [RAW_COLUMN, TIME, PIPE].map(|name| {
            let kind = kind_of(table, name).filter(|_| name == TIME).unwrap_or(KustoType::Dynamic);
            (Column::new(name, kind), TimeForm::of(kind))
        });
        Self::whole(fields.into(), Whole { reads_other_fields: true, ..Whole::default() })
    }

    /// `table` has no columns if they are not known.
    pub fn of_mapping(mapping: &Mapping, format: Format, table: &Schema) -> Result<Self> {
        let mut entries = Vec::new();
        for entry in &mapping.entries {
            let kind = kind_of(table, &entry.column).or(entry.kind);
            ensure!(
                kind.is_some() || table.is_empty() || table.cannot_fill(&entry.column),
                "it fills `{}`, which the table lacks: add the column, or mend the mapping",
                entry.column
            );
            entries.push(Entry { kind, ..entry.clone() });
        }
        if !matches!(mapping_kind(format), MappingKind::Json | MappingKind::Csv) {
            entries.retain(|entry| entry.kind.is_some() || !table.cannot_fill(&entry.column));
        }
        let columns = match mapping_kind(format) {
            MappingKind::Json => return Ok(Self::of_json_mapping(&entries)),
            MappingKind::Csv => by_position(&entries)?,
            _ => by_name(&entries).map_err(|error| {
                anyhow::anyhow!(
                    "{error:#}, which {format} cannot surely carry: use a JSON mapping and `format: json`"
                )
            })?,
        };
        ensure!(!columns.is_empty(), "it reads no field of an event");
        Ok(Self::of_columns(Arc::new(Schema::new(columns)?)))
    }

    fn of_json_mapping(entries: &[Entry]) -> Self {
        let (mut fields, mut whole) = (Vec::<(Column, TimeForm)>::new(), Whole::default());
        for entry in entries {
            let Source::Path(steps, transform) = &entry.source else { continue };
            let Some(Step::Field(name)) = steps.first() else {
                whole.reads_other_fields |= steps.is_empty();
                whole.fills_one_cell |= steps.is_empty();
                continue;
            };
            let (kind, time_form) = match (steps.len(), transform, entry.kind) {
                (1, Some(Transform::FromUnixTime { unit_nanoseconds }), _) => {
                    (KustoType::Datetime, TimeForm::in_units(*unit_nanoseconds))
                }
                (1, None, Some(kind)) => (kind, TimeForm::of(kind)),
                _ => (KustoType::Dynamic, TimeForm::Seconds),
            };
            if fields.iter().all(|(field, _)| field.name != *name) {
                fields.push((Column::new(name, kind), time_form));
            }
        }
        Self::whole(fields, whole)
    }

    fn whole(fields: Vec<(Column, TimeForm)>, whole: Whole) -> Self {
        let (columns, time_forms) = fields.into_iter().unzip();
        Self { columns, sent: whole_event::SCHEMA.clone(), whole: Some(Whole { time_forms, ..whole }) }
    }
}

pub fn mapping_kind(format: Format) -> MappingKind {
    MappingKind::of_format(&format.to_string())
}

fn kind_of(table: &Schema, column: &str) -> Option<KustoType> {
    Some(table.columns()[table.position(column)?].kind)
}

/// Each ordinal takes the name of the first column that reads it.
fn by_position(entries: &[Entry]) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for entry in entries.iter().rev() {
        let Source::Ordinal(ordinal, transform) = entry.source else { continue };
        ensure!(ordinal < limits::TABLE_COLUMNS, "an Ordinal must be under {}", limits::TABLE_COLUMNS);
        let unread = |ordinal| Column::new(format!("adxflow.unread-{ordinal}"), KustoType::String);
        columns.extend((columns.len()..=ordinal).map(unread));
        // A transform takes a number, whatever the column's type.
        let kind = match transform {
            Some(Transform::FromUnixTime { unit_nanoseconds: 1_000_000_000 }) => KustoType::Real,
            Some(_) if entry.column == TIME => bail!("`{TIME}` is in seconds: use DateTimeFromUnixSeconds"),
            Some(_) => KustoType::Long,
            None => entry.kind.unwrap_or(KustoType::String),
        };
        columns[ordinal] = Column::on_cluster(ordinal, &entry.column, kind.name());
    }
    Ok(columns)
}

/// Each top-level field takes the type of the column that reads it.
fn by_name(entries: &[Entry]) -> Result<Vec<Column>> {
    let mut columns: Vec<Column> = Vec::new();
    for Entry { column, kind, source } in entries {
        let Source::Path(steps, transform) = source else { continue };
        let ([Step::Field(name)], None) = (&steps[..], transform) else {
            bail!("`{column}` reads a nested path, the whole record or a transform");
        };
        ensure!(crate::table::check_name(name).is_ok(), "`{column}` reads a field named {name:?}");
        let field = Column::new(name, kind.with_context(|| format!("`{column}` has no known DataType"))?);
        match columns.iter().find(|other| other.name == field.name) {
            Some(other) => ensure!(*other == field, "`{name}` is read as two types"),
            None => columns.push(field),
        }
    }
    Ok(columns)
}
