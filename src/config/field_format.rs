//! The standard names that a target gives to fields.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Properties, TableConfig};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldFormat {
    Asim,
    Csl,
}

impl FieldFormat {
    pub const CSL_TABLE: &str = "CommonSecurityLog";
}

impl Properties {
    /// The one that is set, or `csl` where the config names only CommonSecurityLog and does not say how to fill it.
    pub fn field_format(&self) -> Option<FieldFormat> {
        let is_csl = |table: &TableConfig| {
            table.schema.as_ref().unwrap_or(&table.table) == FieldFormat::CSL_TABLE
                && table.columns.is_empty()
                && table.mapping.is_none()
        };
        let tables = self.all_tables();
        self.field_format.or((!tables.is_empty() && tables.iter().all(is_csl)).then_some(FieldFormat::Csl))
    }

    pub(super) fn check_field_map(&self) -> Result<(), String> {
        if !self.field_map.is_empty() && self.field_format().is_none() {
            return Err("`field_map` adds to a `field_format`: set that to `asim` or `csl`".into());
        }
        Ok(())
    }
}
