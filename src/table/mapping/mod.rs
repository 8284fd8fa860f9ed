//! Ingestion mappings, read from their JSON.

mod kind;
mod loose;
mod path;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::kind::MappingKind;
use self::loose::malformed;
pub use self::loose::{LooseObject, Malformed};
pub use self::path::Step;
use super::{Column, KustoType, Schema};

/// As a cluster holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredMapping {
    pub name: String,
    pub kind: MappingKind,
    /// For [`Mapping::parse_stored`].
    pub text: String,
}

/// Says where in a record each column's value is.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub column: String,
    /// The type to create the column with, should the table lack it.
    pub kind: Option<KustoType>,
    pub source: Source,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    Ordinal(usize, Option<Transform>),
    /// No steps mean the whole record.
    Path(Vec<Step>, Option<Transform>),
    Constant(String),
    Location,
    LineNumber,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transform {
    FromUnixTime { unit_nanoseconds: i128 },
    DropMappedFields,
    ArrayToDictionary,
}

const TRANSFORMS: [(&str, Transform); 6] = [
    ("DateTimeFromUnixSeconds", Transform::FromUnixTime { unit_nanoseconds: 1_000_000_000 }),
    ("DateTimeFromUnixMilliseconds", Transform::FromUnixTime { unit_nanoseconds: 1_000_000 }),
    ("DateTimeFromUnixMicroseconds", Transform::FromUnixTime { unit_nanoseconds: 1_000 }),
    ("DateTimeFromUnixNanoseconds", Transform::FromUnixTime { unit_nanoseconds: 1 }),
    ("DropMappedFields", Transform::DropMappedFields),
    ("PropertyBagArrayToDictionary", Transform::ArrayToDictionary),
];

impl Mapping {
    /// Delimited formats go by position, the others by case-sensitive name.
    pub fn identity(schema: &Schema, kind: MappingKind) -> Self {
        let entries = schema.columns().iter().enumerate().map(|(ordinal, Column { name, .. })| {
            let source = match kind {
                MappingKind::Csv => Source::Ordinal(ordinal, None),
                _ => Source::Path(vec![Step::Field(name.clone())], None),
            };
            Entry { column: name.clone(), kind: None, source }
        });
        Self { entries: entries.collect() }
    }

    /// Refuses a property that would have no effect, since it is probably a mistake.
    pub fn parse(text: &str, kind: MappingKind) -> Result<Self, Malformed> {
        Self::read(text, kind, false)
    }

    /// For a mapping that the service has accepted. It prints every property that it knows, used or not.
    pub fn parse_stored(text: &str, kind: MappingKind) -> Result<Self, Malformed> {
        Self::read(text, kind, true)
    }

    fn read(text: &str, kind: MappingKind, is_stored: bool) -> Result<Self, Malformed> {
        let items: Vec<Value> = serde_json::from_str(text)
            .map_err(|error| malformed(format!("a mapping is a JSON array of objects: {error}")))?;
        let entries = items
            .into_iter()
            .map(|item| Entry::parse(item, kind, is_stored))
            .collect::<Result<Vec<_>, _>>()?;
        let mut columns = HashSet::new();
        match entries.iter().find(|entry| !columns.insert(&entry.column)) {
            Some(entry) => Err(malformed(format!("column {:?} is mapped twice", entry.column))),
            None if entries.is_empty() => Err(malformed("the mapping has no columns")),
            None => Ok(Self { entries }),
        }
    }

    pub fn typed_columns(&self) -> impl Iterator<Item = Column> {
        self.entries.iter().filter_map(|entry| Some(Column::new(&entry.column, entry.kind?)))
    }
}

impl Entry {
    fn parse(item: Value, kind: MappingKind, is_stored: bool) -> Result<Self, Malformed> {
        // Older clients write the properties beside the column's name.
        let mut properties = LooseObject::new(item)?;
        properties.flatten("Properties")?;
        let column =
            properties.text(&["Column", "Name"])?.ok_or_else(|| malformed("an item has no Column"))?;
        let data_type = properties.text(&["DataType"])?.map(|name| name.parse().map_err(malformed));
        let data_type = data_type.filter(|parsed| parsed.is_ok() || !is_stored).transpose();
        let read = data_type.and_then(|data_type| {
            let source = Source::parse(&mut properties, kind)?;
            if !is_stored {
                properties.finish()?;
            }
            Ok((data_type, source))
        });
        let (kind, source) = read.map_err(|error| malformed(format!("column {column:?}: {error}")))?;
        Ok(Self { column, kind, source })
    }
}

impl Source {
    /// Takes only the properties that this kind of mapping has, so that any other is left over and refused.
    fn parse(properties: &mut LooseObject, kind: MappingKind) -> Result<Self, Malformed> {
        let transform = properties.text(&["Transform"])?.filter(|name| !name.eq_ignore_ascii_case("None"));
        let place = Self::parse_place(properties, kind)?;
        let Some(name) = transform else {
            let wanted = if kind == MappingKind::Csv { "an Ordinal" } else { "a Path" };
            return place.ok_or_else(|| malformed(format!("give it {wanted} or a ConstValue")));
        };
        let is_named = |known: &str| known.eq_ignore_ascii_case(&name);
        match (place, TRANSFORMS.iter().find(|(known, _)| is_named(known))) {
            _ if is_named("SourceLocation") => Ok(Self::Location),
            _ if is_named("SourceLineNumber") => Ok(Self::LineNumber),
            (Some(Self::Path(steps, _)), Some((_, transform))) => Ok(Self::Path(steps, Some(*transform))),
            (Some(Self::Ordinal(ordinal, _)), Some((_, transform @ Transform::FromUnixTime { .. }))) => {
                Ok(Self::Ordinal(ordinal, Some(*transform)))
            }
            (_, Some(_)) => Err(malformed(format!("{name} needs a Path, which a CSV mapping cannot have"))),
            (_, None) => Err(malformed(format!("transform {name:?} is not supported here"))),
        }
    }

    fn parse_place(properties: &mut LooseObject, kind: MappingKind) -> Result<Option<Self>, Malformed> {
        if let Some(text) = properties.text(&["ConstValue"])? {
            return Ok(Some(Self::Constant(text)));
        }
        if kind == MappingKind::Csv {
            let ordinal = properties
                .text(&["Ordinal"])?
                .map(|text| text.parse().map(|ordinal| Self::Ordinal(ordinal, None)));
            return ordinal.transpose().map_err(|_| malformed("Ordinal must be a number from 0"));
        }
        if kind != MappingKind::Json
            && let Some(name) = properties.text(&["Field"])?
        {
            return Ok(Some(Self::Path(vec![Step::Field(name)], None)));
        }
        let Some(text) = properties.text(&["Path"])? else { return Ok(None) };
        // The service takes such a path for a constant.
        let Some(steps) = text.strip_prefix('$') else { return Ok(Some(Self::Constant(text))) };
        let steps = path::parse(steps)
            .ok_or_else(|| malformed(format!("path {text:?} may use only .name, ['name'] and [n]")))?;
        Ok(Some(Self::Path(steps, None)))
    }
}
