//! A table's columns, and the rules for Kusto's entity names.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use arrow_schema::{DataType, Field, Fields};
use serde::{Deserialize, Serialize};

use crate::limits;

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
pub enum SchemaError {
    #[error(
        "{0:?} is not a Kusto name: use 1 to {max} letters, digits, spaces and `_.-`, with no `__` at either end",
        max = limits::NAME_CHARS
    )]
    BadName(String),
    #[error(
        "{0:?} is not a Kusto type: use bool, int, long, real, decimal, string, datetime, timespan, guid or dynamic"
    )]
    BadType(String),
    #[error("{0:?} is not a column: write `Name:type`, with commas between columns")]
    BadColumn(String),
    #[error("column {0:?} is listed twice")]
    Repeated(String),
    #[error("a schema needs 1 to {max} columns", max = limits::TABLE_COLUMNS)]
    ColumnCount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KustoType {
    Bool,
    Int,
    Long,
    Real,
    Decimal,
    String,
    Datetime,
    Timespan,
    Guid,
    Dynamic,
}

/// Each type with its name, its .NET name and its other spellings.
const SPELLINGS: [(KustoType, &str, &str, &[&str]); 10] = [
    (KustoType::Bool, "bool", "System.SByte", &["boolean", "System.Boolean"]),
    (KustoType::Int, "int", "System.Int32", &["int32"]),
    (KustoType::Long, "long", "System.Int64", &["int64"]),
    (KustoType::Real, "real", "System.Double", &["double"]),
    (KustoType::Decimal, "decimal", "System.Data.SqlTypes.SqlDecimal", &[]),
    (KustoType::String, "string", "System.String", &[]),
    (KustoType::Datetime, "datetime", "System.DateTime", &["date"]),
    (KustoType::Timespan, "timespan", "System.TimeSpan", &["time"]),
    (KustoType::Guid, "guid", "System.Guid", &["uuid", "uniqueid"]),
    (KustoType::Dynamic, "dynamic", "System.Object", &[]),
];

impl KustoType {
    pub fn name(self) -> &'static str {
        SPELLINGS[self as usize].1
    }

    pub fn dotnet_name(self) -> &'static str {
        SPELLINGS[self as usize].2
    }

    fn arrow_type(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::Long | Self::Datetime | Self::Timespan => DataType::Int64,
            Self::Real => DataType::Float64,
            Self::Guid => DataType::FixedSizeBinary(16),
            Self::Decimal | Self::String | Self::Dynamic => DataType::Binary,
        }
    }
}

impl fmt::Display for KustoType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for KustoType {
    type Err = SchemaError;

    fn from_str(text: &str) -> Result<Self, SchemaError> {
        SPELLINGS
            .iter()
            .find(|(_, name, dotnet, others)| {
                [name, dotnet].into_iter().chain(*others).any(|spelling| spelling.eq_ignore_ascii_case(text))
            })
            .map(|spelling| spelling.0)
            .ok_or_else(|| SchemaError::BadType(text.to_owned()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub name: String,
    pub kind: KustoType,
}

impl Column {
    pub fn new(name: impl Into<String>, kind: KustoType) -> Self {
        Self { name: name.into(), kind }
    }
}

/// Columns with valid, distinct names. Its text form is Kusto's: `a:long,['b c']:string`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Schema {
    columns: Vec<Column>,
    /// The same for Arrow, shared by all batches.
    fields: Fields,
}

impl Schema {
    /// Columns that keep everything of any log.
    pub fn starter() -> Self {
        "TimeGenerated:datetime,Message:string,AdditionalFields:dynamic".parse().expect("a valid schema")
    }

    pub fn new(columns: Vec<Column>) -> Result<Self, SchemaError> {
        if columns.is_empty() || columns.len() > limits::TABLE_COLUMNS {
            return Err(SchemaError::ColumnCount);
        }
        let mut names = HashSet::new();
        for column in &columns {
            check_name(&column.name)?;
            if !names.insert(&column.name) {
                return Err(SchemaError::Repeated(column.name.clone()));
            }
        }
        let field = |column: &Column| Field::new(&column.name, column.kind.arrow_type(), true);
        Ok(Self { fields: columns.iter().map(field).collect(), columns })
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(super) fn fields(&self) -> &Fields {
        &self.fields
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// With those of `more` whose names it lacks appended.
    pub fn with(&self, more: &[Column]) -> Result<Self, SchemaError> {
        let new = more.iter().filter(|column| self.position(&column.name).is_none());
        Self::new(self.columns.iter().chain(new).cloned().collect())
    }

    /// Whether this is `narrower` with zero or more columns appended.
    pub fn extends(&self, narrower: &Schema) -> bool {
        self.columns.starts_with(&narrower.columns)
    }

    /// The command that makes `table` hold at least these columns. `table` must pass [`check_name`].
    pub fn create_merge_command(&self, table: &str) -> String {
        let columns: Vec<String> = self
            .columns
            .iter()
            .filter(|column| !column.is_placeholder())
            .map(|column| format!("{}:{}", quote_name(&column.name), column.kind))
            .collect();
        format!(".create-merge table {} ({})", quote_name(table), columns.join(", "))
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Column { name, kind }) in self.columns.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            let is_identifier = !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let name = if is_identifier { name } else { &quote_name(name) };
            write!(f, "{separator}{name}:{kind}")?;
        }
        Ok(())
    }
}

impl FromStr for Schema {
    type Err = SchemaError;

    /// Reads `Name:type` items between commas or line breaks, with or without parentheses round the list.
    fn from_str(text: &str) -> Result<Self, SchemaError> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let list = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(text);
        let mut columns = Vec::new();
        for item in list.split([',', '\n', '\r']).map(str::trim).filter(|item| !item.is_empty()) {
            let (name, kind) =
                item.rsplit_once(':').ok_or_else(|| SchemaError::BadColumn(item.to_owned()))?;
            let name = name.trim();
            let unquoted = [("['", "']"), ("[\"", "\"]")]
                .into_iter()
                .find_map(|(open, close)| name.strip_prefix(open)?.strip_suffix(close));
            columns.push(Column::new(unquoted.unwrap_or(name), kind.trim().parse()?));
        }
        Self::new(columns)
    }
}

impl TryFrom<String> for Schema {
    type Error = SchemaError;

    fn try_from(text: String) -> Result<Self, SchemaError> {
        text.parse()
    }
}

impl From<Schema> for String {
    fn from(schema: Schema) -> String {
        schema.to_string()
    }
}

/// Checks a database, table or column name. One that passes needs no escaping inside `['…']`.
pub fn check_name(name: &str) -> Result<(), SchemaError> {
    let is_valid = name.chars().count() <= limits::NAME_CHARS
        && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | ' ' | '.' | '-'))
        // Names also become folders, so `..` must not pass.
        && name.chars().any(|c| !matches!(c, '.' | ' '))
        && !name.starts_with("__")
        && !name.ends_with("__");
    if is_valid { Ok(()) } else { Err(SchemaError::BadName(name.to_owned())) }
}

/// The form of a checked name that is safe anywhere in a command, keywords included.
pub fn quote_name(name: &str) -> String {
    debug_assert!(check_name(name).is_ok(), "unchecked name {name:?}");
    format!("['{name}']")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_list_reads_alike() {
        let expected = "a:long,['b c']:real";
        for text in [expected, "(a: long, [\"b c\"]: double)", "\u{feff}a:LONG\r\n\r\nb c:System.Double\r\n"]
        {
            assert_eq!(text.parse::<Schema>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn the_spelling_table_is_in_declaration_order() {
        for (index, (kind, name, ..)) in SPELLINGS.iter().enumerate() {
            assert_eq!((*kind as usize, name.parse()), (index, Ok(*kind)));
        }
    }

    #[test]
    fn names_that_could_escape_a_command_or_a_folder_are_refused() {
        for name in ["", "..", "a']; .drop table x", "a/b", "@timestamp", "__a", "a\n"] {
            assert_eq!(check_name(name), Err(SchemaError::BadName(name.to_owned())));
        }
    }

    #[test]
    fn a_bad_list_names_its_fault() {
        assert_eq!("a:long,a:int".parse::<Schema>(), Err(SchemaError::Repeated("a".into())));
        assert_eq!("a:text".parse::<Schema>(), Err(SchemaError::BadType("text".into())));
        assert_eq!("a".parse::<Schema>(), Err(SchemaError::BadColumn("a".into())));
    }
}
