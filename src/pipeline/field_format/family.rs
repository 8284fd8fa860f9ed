//! The built-in formats, and which of them a table gets.

use crate::config::{AsimSchema, FieldFormat, TableConfig};
use crate::table::{Column, KustoType, Schema, library};

/// Tables that share their names for fields.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Asim,
    Csl,
    Syslog,
    SecurityEvent,
    WindowsEvent,
}

/// A table is taken for a built-in one if it has these columns, whatever its name.
const SIGNATURES: [(Family, Option<AsimSchema>, &str); 10] = [
    (Family::Asim, Some(AsimSchema::WebSession), "EventSchemaVersion EventVendor HttpRequestMethod Url"),
    (Family::Asim, Some(AsimSchema::Dns), "EventSchemaVersion EventVendor DnsQuery"),
    (
        Family::Asim,
        Some(AsimSchema::NetworkSession),
        "EventSchemaVersion EventVendor DstIpAddr NetworkProtocol",
    ),
    (Family::Asim, Some(AsimSchema::Authentication), "EventSchemaVersion EventVendor LogonMethod"),
    (Family::Asim, Some(AsimSchema::ProcessEvent), "EventSchemaVersion EventVendor TargetProcessId"),
    (Family::Asim, Some(AsimSchema::AuditEvent), "EventSchemaVersion EventVendor Operation OldValue"),
    (Family::Csl, None, "DeviceVendor DeviceEventClassID AdditionalExtensions"),
    (Family::Syslog, None, "SyslogMessage Facility SeverityLevel"),
    (Family::SecurityEvent, None, "EventID EventData EventSourceName SubjectUserName"),
    (Family::WindowsEvent, None, "EventID EventData EventLevel Provider"),
];

impl Family {
    pub const ALL: [Self; 5] = [Self::Asim, Self::Csl, Self::Syslog, Self::SecurityEvent, Self::WindowsEvent];

    /// What the names of its built-in tables start with.
    fn tables(self) -> &'static str {
        match self {
            Self::Asim => "ASim",
            Self::Csl => "CommonSecurityLog",
            Self::Syslog => "Syslog",
            Self::SecurityEvent => "SecurityEvent",
            Self::WindowsEvent => "WindowsEvent",
        }
    }

    /// Those of all its built-in tables, in order of name.
    pub(super) fn columns(self) -> Vec<Column> {
        let schemas =
            library::names().filter(|name| name.starts_with(self.tables())).filter_map(library::schema);
        let mut columns: Vec<_> = schemas.flat_map(|schema| schema.columns().to_vec()).collect();
        columns.sort_by(|a, b| a.name.cmp(&b.name));
        columns.dedup_by(|a, b| a.name == b.name);
        columns
    }

    /// Its list of names, and its functions.
    pub(super) fn files(self) -> (&'static str, &'static str) {
        const WINDOWS: &str = include_str!("windows.txt");
        match self {
            Self::Asim => (include_str!("asim.txt"), include_str!("asim.yml")),
            Self::Csl => (include_str!("csl.txt"), "{}"),
            Self::Syslog => (include_str!("syslog.txt"), include_str!("syslog.yml")),
            Self::SecurityEvent => (WINDOWS, include_str!("security_event.yml")),
            Self::WindowsEvent => (WINDOWS, include_str!("windows_event.yml")),
        }
    }

    /// The columns that take the event's time unless a field fills them.
    pub(super) fn time_columns(self) -> &'static [&'static str] {
        match self {
            Self::Asim => &["EventStartTime", "EventEndTime"],
            Self::Syslog => &["EventTime"],
            _ => &[],
        }
    }

    pub(super) fn is_for_windows(self) -> bool {
        matches!(self, Self::SecurityEvent | Self::WindowsEvent)
    }
}

#[derive(Clone, Debug)]
pub struct TableFormat {
    pub(super) family: Family,
    /// Unset for a table that is none of ASIM's six.
    pub(super) schema: Option<AsimSchema>,
    /// The target's `field_format` asks for it.
    pub(super) is_chosen: bool,
    /// Datetime columns take the format's times, which therefore need no text.
    pub(super) has_time_columns: bool,
    /// The table's columns that the format lacks. They still get their fields, unless it is chosen.
    pub other_columns: Vec<usize>,
}

impl TableFormat {
    /// `schema` is unset while it is unknown, and for a table that is inferred.
    pub fn of(setting: Option<FieldFormat>, table: &TableConfig, schema: Option<&Schema>) -> Option<Self> {
        let chosen = match setting {
            Some(FieldFormat::None) => return None,
            Some(FieldFormat::Asim) => Some(Family::Asim),
            Some(FieldFormat::Csl) => Some(Family::Csl),
            None => None,
        };
        let has = |column| schema.is_some_and(|schema| schema.position(column).is_some());
        let signed = SIGNATURES.iter().find(|(.., columns)| columns.split(' ').all(has));
        let is_named_csl = table.schema.as_ref().unwrap_or(&table.table) == Family::Csl.tables();
        let own = signed.map(|(family, ..)| *family).or(is_named_csl.then_some(Family::Csl));
        // A config that says how to fill the table means the fields' own names.
        let family = own.filter(|_| table.columns.is_empty() && table.mapping.is_none()).or(chosen)?;
        let (is_chosen, known) = (chosen == Some(family), family.columns());
        let is_other = |column: &Column| known.binary_search_by(|own| own.name.cmp(&column.name)).is_err();
        let columns = schema.filter(|_| !is_chosen).map_or(&[][..], Schema::columns);
        let is_datetime = |name: &&str| {
            let column = Column::new(*name, KustoType::Datetime);
            table.columns.is_empty() && schema.is_some_and(|schema| schema.columns().contains(&column))
        };
        Some(Self {
            family,
            schema: signed.filter(|_| family == Family::Asim).and_then(|(_, schema, _)| *schema),
            is_chosen,
            has_time_columns: table.mapping.is_none() && family.time_columns().iter().all(is_datetime),
            other_columns: (0..columns.len()).filter(|index| is_other(&columns[*index])).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_built_in_tables_have_a_format_and_each_its_own() {
        let format = |name| TableFormat::of(None, &TableConfig::default(), library::schema(name).as_ref());
        let found: Vec<_> = library::names().filter_map(|name| Some((name, format(name)?))).collect();
        assert_eq!(found.len(), 10);
        for (name, format) in found {
            assert_eq!(format.schema.map_or(format.family.tables(), AsimSchema::table), name);
        }
    }
}
