//! What a statement gives back.

use anyhow::Result;
use serde_json::Value;

use crate::table::{Column, KustoType};

/// Each row is a JSON array. Nothing is read until it is asked for.
pub type ResultRows = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

pub struct ResultSet {
    pub columns: Vec<Column>,
    pub rows: ResultRows,
}

/// A small result that is held whole. Each row is a JSON array.
pub struct Listing {
    pub columns: Vec<Column>,
    pub rows: Vec<Value>,
}

impl Listing {
    pub fn new(columns: &[(&str, KustoType)], rows: Vec<Value>) -> Self {
        Self { columns: columns.iter().map(|(name, kind)| Column::new(*name, *kind)).collect(), rows }
    }

    pub fn of_text(columns: &[&str], rows: Vec<Value>) -> Self {
        Self { columns: columns.iter().map(|name| Column::new(*name, KustoType::String)).collect(), rows }
    }
}

impl From<Listing> for ResultSet {
    fn from(Listing { columns, rows }: Listing) -> Self {
        Self { columns, rows: Box::new(rows.into_iter().map(|row| Ok(row.to_string().into_bytes()))) }
    }
}
