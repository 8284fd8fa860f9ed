//! Which fields may fill which of a format's columns.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use crate::config::FieldFormat;
use crate::nearest::nearest;
use crate::table::{Column, KustoType, library};

const ASIM: &str = include_str!("asim.txt");
const CSL: &str = include_str!("csl.txt");

pub(super) struct ColumnNames {
    /// Those of all the format's built-in tables.
    pub columns: Vec<Column>,
    /// By a field's dotted path.
    candidates: HashMap<String, Vec<Candidate>>,
    ignores_case_of_columns: bool,
}

/// What the choice of a column may depend on in a value, a bit each.
pub(super) mod traits {
    pub const BLANK: u8 = 1;
    pub const OBJECT: u8 = 2;
    pub const INT: u8 = 4;
    pub const LONG: u8 = 8;
    pub const ADDRESS: u8 = 16;
    pub const BITS: u32 = 5;
}

/// A column that a field may fill.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub column: usize,
    pub rank: Rank,
    pub is_for_cef: bool,
    /// The [`traits`] that the value must have, unless it is blank.
    pub needs: u8,
}

/// Of the fields that may fill a column, the least does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    OwnName,
    Configured,
    Listed(usize),
    OtherCase,
}

impl ColumnNames {
    pub fn new(format: FieldFormat, configured: &BTreeMap<String, String>) -> Result<Self> {
        let (lines, tables) = match format {
            FieldFormat::Asim => (ASIM, "ASim"),
            FieldFormat::Csl => (CSL, FieldFormat::CSL_TABLE),
        };
        let schemas = library::names().filter(|name| name.starts_with(tables)).filter_map(library::schema);
        let mut columns: Vec<_> = schemas.flat_map(|schema| schema.columns().to_vec()).collect();
        columns.sort_by(|a, b| a.name.cmp(&b.name));
        columns.dedup_by(|a, b| a.name == b.name);

        let mut candidates = HashMap::<_, Vec<_>>::new();
        for (column, Column { name, .. }) in columns.iter().enumerate() {
            candidates.insert(name.clone(), vec![Candidate::new(&columns, column, Rank::OwnName)]);
        }
        for mut words in lines.lines().filter(|line| !line.starts_with('#')).map(str::split_whitespace) {
            let Some(name) = words.next() else { continue };
            let column = position(&columns, name)?;
            for (place, word) in words.enumerate() {
                let cef_key = word.strip_prefix("cef:");
                let candidate = Candidate {
                    is_for_cef: cef_key.is_some(),
                    ..Candidate::new(&columns, column, Rank::Listed(place))
                };
                candidates.entry(cef_key.unwrap_or(word).to_owned()).or_default().push(candidate);
            }
        }
        for (field, name) in configured {
            let column = (!name.is_empty()).then(|| position(&columns, name)).transpose()?;
            let candidate = column.map(|column| Candidate::new(&columns, column, Rank::Configured));
            candidates.insert(field.clone(), Vec::from_iter(candidate));
        }
        Ok(Self { columns, candidates, ignores_case_of_columns: format == FieldFormat::Csl })
    }

    pub fn candidates(&self, path: &str) -> Vec<Candidate> {
        self.candidates.get(path).cloned().unwrap_or_else(|| {
            let is_alike =
                |column: &Column| self.ignores_case_of_columns && column.name.eq_ignore_ascii_case(path);
            let column = self.columns.iter().position(is_alike);
            Vec::from_iter(column.map(|column| Candidate::new(&self.columns, column, Rank::OtherCase)))
        })
    }

    pub fn reaches_inside(&self, path: &str) -> bool {
        self.candidates.keys().any(|known| known.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')))
    }
}

impl Candidate {
    fn new(columns: &[Column], column: usize, rank: Rank) -> Self {
        let needs = match columns[column].kind {
            _ if rank == Rank::OwnName => 0,
            KustoType::Int => traits::INT,
            KustoType::Long => traits::LONG,
            // Splunk's `src` and `dest` may as well be host names.
            _ if columns[column].name.ends_with("IpAddr") => traits::ADDRESS,
            _ => 0,
        };
        Self { column, rank, is_for_cef: false, needs }
    }
}

fn position(columns: &[Column], name: &str) -> Result<usize> {
    columns.iter().position(|column| column.name == name).with_context(|| {
        let names = columns.iter().map(|column| column.name.as_str());
        let (nearest, _) = nearest(name, names).unwrap_or_default();
        format!("the format has no column `{name}`: its nearest is `{nearest}`")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mapped_column_is_in_a_built_in_table() {
        let asim = ["ASimNetworkSessionLogs", "ASimWebSessionLogs", "ASimDnsActivityLogs"];
        for (lines, tables) in [(ASIM, &asim[..]), (CSL, &["CommonSecurityLog"])] {
            let schemas: Vec<_> = tables.iter().map(|name| library::schema(name).unwrap()).collect();
            let columns = lines.lines().filter_map(|line| line.split_whitespace().next());
            for column in columns.filter(|word| *word != "#") {
                assert!(schemas.iter().any(|schema| schema.position(column).is_some()), "{column}");
            }
        }
    }
}
