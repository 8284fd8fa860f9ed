//! The standard names that a target gives to fields.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldFormat {
    Asim,
    Csl,
}

impl FieldFormat {
    pub const CSL_TABLE: &str = "CommonSecurityLog";
}
