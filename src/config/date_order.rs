//! The `date_order` of a source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The order of day, month and year in a date that is written in figures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}
