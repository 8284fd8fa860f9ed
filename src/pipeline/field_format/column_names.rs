//! Which fields may fill which of a format's columns.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, bail};

use super::family::Family;
use crate::config::AsimSchema;
use crate::nearest::nearest;
use crate::table::{Column, KustoType, library};

pub(super) struct ColumnNames {
    /// Those of all the format's built-in tables.
    pub columns: Vec<Column>,
    /// By a field's dotted path.
    candidates: HashMap<String, Vec<Candidate>>,
    ignores_case_of_columns: bool,
}

/// What adds to a format's list of names for one kind of event, and what narrows it.
#[derive(Clone, Copy)]
pub(super) struct Additions<'a> {
    pub configured: &'a BTreeMap<String, String>,
    pub of_product: Option<&'a BTreeMap<String, String>>,
    /// By column, whether the list and the product may fill it. All if unset.
    pub wanted: Option<&'a [bool]>,
}

/// What the choice of a column may depend on in a value, a bit each.
pub(super) mod traits {
    pub const BLANK: u8 = 1;
    pub const OBJECT: u8 = 2;
    pub const INT: u8 = 4;
    pub const LONG: u8 = 8;
    pub const ADDRESS: u8 = 16;
    /// It is no number.
    pub const WORD: u8 = 32;
    pub const BITS: u32 = 6;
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
    OfProduct,
    Listed(usize),
    OtherCase,
}

impl ColumnNames {
    pub fn new(family: Family) -> Self {
        let columns = family.columns();
        let mut candidates = HashMap::<_, Vec<_>>::new();
        for (column, Column { name, .. }) in columns.iter().enumerate() {
            candidates.insert(name.clone(), vec![Candidate::new(&columns, column, Rank::OwnName)]);
        }
        for mut words in family.files().0.lines().map(str::split_whitespace) {
            let Some(column) = words.next().and_then(|name| position(&columns, name)) else { continue };
            for (place, word) in words.enumerate() {
                let (prefix, path) = word.split_once(':').unwrap_or(("", word));
                let mut candidate = Candidate::new(&columns, column, Rank::Listed(place));
                candidate.is_for_cef = prefix == "cef";
                candidate.needs |= if prefix == "word" { traits::WORD } else { 0 };
                candidates.entry(path.to_owned()).or_default().push(candidate);
            }
        }
        Self {
            columns,
            candidates,
            ignores_case_of_columns: family == Family::Csl || family.is_for_windows(),
        }
    }

    /// For [`Additions::wanted`]. The tables of sessions share their names, and a table with no schema has those.
    pub fn wanted_by(&self, schema: Option<AsimSchema>) -> Vec<bool> {
        const SESSIONS: [AsimSchema; 3] =
            [AsimSchema::NetworkSession, AsimSchema::WebSession, AsimSchema::Dns];
        let own = schema.filter(|schema| !SESSIONS.contains(schema));
        let schemas = own.as_ref().map_or(&SESSIONS[..], std::slice::from_ref);
        let tables: Vec<_> = schemas.iter().filter_map(|schema| library::schema(schema.table())).collect();
        let is_wanted = |column: &Column| tables.iter().any(|table| table.position(&column.name).is_some());
        self.columns.iter().map(is_wanted).collect()
    }

    pub fn candidates(&self, path: &str, additions: Additions) -> Vec<Candidate> {
        let is_wanted = |candidate: &Candidate| {
            candidate.rank <= Rank::Configured
                || additions.wanted.is_none_or(|wanted| wanted[candidate.column])
        };
        // An entry for another table's column says nothing here.
        let added = |map: &BTreeMap<String, String>, rank| match &map.get(path)?[..] {
            "" => Some(Vec::new()),
            name => {
                let candidate = Candidate::new(&self.columns, position(&self.columns, name)?, rank);
                is_wanted(&candidate).then(|| vec![candidate])
            }
        };
        let listed = || Some(self.candidates.get(path)?.iter().copied().filter(is_wanted).collect());
        let found = added(additions.configured, Rank::Configured)
            .or_else(|| added(additions.of_product?, Rank::OfProduct))
            .or_else(listed);
        found.unwrap_or_else(|| {
            // `Type` is the table's own name.
            let is_alike = |column: &Column| column.name.eq_ignore_ascii_case(path) && column.name != "Type";
            let column = self.columns.iter().position(is_alike).filter(|_| self.ignores_case_of_columns);
            Vec::from_iter(column.map(|column| Candidate::new(&self.columns, column, Rank::OtherCase)))
        })
    }

    pub fn reaches_inside(&self, path: &str, additions: Additions) -> bool {
        let added = additions.of_product.into_iter().chain([additions.configured]).flat_map(BTreeMap::keys);
        let mut all = self.candidates.keys().chain(added);
        all.any(|known| known.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')))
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

fn position(columns: &[Column], name: &str) -> Option<usize> {
    columns.binary_search_by(|column| column.name.as_str().cmp(name)).ok()
}

/// Each of its columns must be in one of the `families`.
pub fn check_field_map(map: &BTreeMap<String, String>, families: &[Family]) -> Result<()> {
    let mut named = map.values().filter(|name| !name.is_empty()).peekable();
    let families = if named.peek().is_some() { families } else { &[] };
    let known: Vec<_> =
        families.iter().flat_map(|family| family.columns()).map(|column| column.name).collect();
    if let Some(name) = named.find(|name| !known.contains(name)) {
        let (nearest, _) = nearest(name, known.iter().map(String::as_str)).unwrap_or_default();
        bail!("`field_map`: the format has no column `{name}`: its nearest is `{nearest}`");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_column_is_in_a_built_in_table() {
        for family in Family::ALL {
            let sharing = Family::ALL.into_iter().filter(|other| other.files().0 == family.files().0);
            let known: Vec<_> = sharing.flat_map(Family::columns).map(|column| column.name).collect();
            let listed = family.files().0.lines().filter_map(|line| line.split_whitespace().next());
            for column in listed.filter(|word| *word != "#") {
                assert!(known.iter().any(|own| own == column), "{column}");
            }
        }
    }
}
