//! The settings of the functions that extract, convert and enrich.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pairs::Pairs;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RegexExtract {
    /// Regular expressions with named groups.
    pub regex: Vec<String>,
    /// The field to read. `_raw` if unset.
    pub source_field: Option<String>,
    /// Replaces a field that the event has already.
    #[serde(default)]
    pub overwrite: bool,
    /// A group's field gets an array if it has a value already, or several matches.
    #[serde(default)]
    pub collect: bool,
    /// How often a pattern with the flag `g`, or with `_NAME_0`, is tried. 100 if unset.
    pub max_matches: Option<NonZeroUsize>,
    /// An expression of `name`, which is what `_NAME_0` has matched, that gives the field's name.
    pub name: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Timestamp {
    /// The field to read. `_raw` if unset.
    pub source_field: Option<String>,
    /// Gets the time, in epoch seconds. `_time` if unset.
    pub destination_field: Option<String>,
    /// Finds the time in the text. Its first group counts, if it has one.
    pub regex: Option<String>,
    /// In `strptime`'s terms.
    pub format: Option<String>,
    /// Tried in order before those two.
    pub formats: Vec<TimeFormat>,
    /// For a time that names no zone.
    pub timezone: Option<String>,
    /// So many characters at the start of the text are passed over.
    pub offset: usize,
    /// Only so many characters after those are read.
    pub max_length: Option<usize>,
    /// An expression of the date `time`, whose result is set in place of its seconds.
    pub value: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TimeFormat {
    /// Finds the time in the text. Its first group counts, if it has one.
    pub regex: Option<String>,
    /// In `strptime`'s terms.
    pub format: Option<String>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Numerify {
    /// Patterns for the fields to try. All if unset.
    pub fields: Option<Vec<String>>,
    /// How many levels it goes into their objects and arrays.
    pub depth: usize,
    /// An expression of `name` and `value` that is true for the fields to try.
    pub fields_filter: Option<String>,
    /// Also takes what JavaScript's `Number` does, such as `0x1f`, `+1` and `.5`.
    pub loose: bool,
    /// Rounds each number.
    pub round: Option<Rounding>,
    /// How many decimals `round` leaves.
    pub digits: u8,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rounding {
    Nearest,
    Down,
    Up,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The CSV file, with a header line. It may be gzipped.
    pub file: String,
    /// The field whose value is looked for, or several.
    pub field: Vec<String>,
    /// The file's column for each `field`. The one of the same name if unset.
    pub column: Option<Vec<String>>,
    /// What the column holds.
    #[serde(default, rename = "match")]
    pub matching: LookupMatch,
    /// Which of several rows counts. `specific` for `cidr` if unset, and otherwise `first`.
    pub pick: Option<LookupPick>,
    /// For `exact` and `regex`.
    #[serde(default)]
    pub ignore_case: bool,
    /// The columns to add under their own names. All the others, unless this or `set` is given.
    pub add: Option<Vec<String>>,
    /// Each field to set, and its column.
    #[serde(default)]
    pub set: Pairs,
    /// Each field, and its text where the file has none for it.
    #[serde(default)]
    pub defaults: Pairs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LookupMatch {
    #[default]
    Exact,
    Cidr,
    Regex,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LookupPick {
    First,
    Specific,
    All,
}

impl LookupMatch {
    pub fn usual_pick(self) -> LookupPick {
        if self == Self::Cidr { LookupPick::Specific } else { LookupPick::First }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GeoIp {
    /// A MaxMind database.
    pub file: PathBuf,
    /// The field with the address.
    pub field: String,
    /// Gets the database's record. `geoip` if unset.
    pub result: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Flatten {
    /// Patterns for the top-level fields to flatten. All if unset.
    pub fields: Option<Vec<String>>,
    /// Stands between the parts of a name.
    pub delimiter: String,
    /// Goes before each name.
    pub prefix: String,
    /// The most parts in a name. What lies deeper stays nested.
    pub depth: usize,
}

impl Default for Flatten {
    fn default() -> Self {
        Self { fields: None, delimiter: "_".into(), prefix: String::new(), depth: 5 }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RenameAll {
    /// An expression of `name` and `value` that gives the new name.
    pub name: String,
    /// The objects whose members are renamed. The event itself if unset.
    pub inside: Option<Vec<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unroll {
    /// The array.
    pub field: Option<String>,
    /// An expression that gives the array, in place of `field`.
    pub items: Option<String>,
    /// Gets each item. It is required with `items`.
    pub destination_field: Option<String>,
}
