//! Runs statements against the store.

mod command;
mod extents;
mod filter;
mod ingest;
mod scan;
mod streaming;

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::access::Signer;
use super::error::Refusal;
use super::kql::{Operator, Source, Statement};
use super::rotation::Rotation;
use super::store::Store;
use crate::table::{Column, KustoType};

/// Each row is a JSON array. Nothing is read until it is asked for.
pub type ResultRows = Box<dyn Iterator<Item = Result<Vec<u8>>> + Send>;

pub struct ResultSet {
    pub columns: Vec<Column>,
    pub rows: ResultRows,
}

/// A small result that is held whole. Each row is a JSON array.
struct Listing {
    columns: Vec<Column>,
    rows: Vec<Value>,
}

impl Listing {
    fn new(columns: &[(&str, KustoType)], rows: Vec<Value>) -> Self {
        Self { columns: columns.iter().map(|(name, kind)| Column::new(*name, *kind)).collect(), rows }
    }

    fn of_text(columns: &[&str], rows: Vec<Value>) -> Self {
        Self { columns: columns.iter().map(|name| Column::new(*name, KustoType::String)).collect(), rows }
    }
}

impl From<Listing> for ResultSet {
    fn from(Listing { columns, rows }: Listing) -> Self {
        Self { columns, rows: Box::new(rows.into_iter().map(|row| Ok(row.to_string().into_bytes()))) }
    }
}

/// Where a statement runs.
pub struct Context<'a> {
    pub store: &'a Store,
    pub signer: &'a Signer,
    pub rotation: &'a Rotation,
    pub signature_lifetime: Duration,
    pub base_url: &'a str,
    pub database: &'a str,
}

impl Context<'_> {
    pub fn run(&self, Statement { source, operators }: Statement) -> Result<ResultSet> {
        let mut operators = operators.into_iter().peekable();
        let first = match source {
            Source::Command(command, filters) => {
                let mut listing = filter::apply(self.command(command)?, &filters)?;
                if let Some(Operator::Sort(order)) =
                    operators.next_if(|next| matches!(next, Operator::Sort(_)))
                {
                    filter::sort(&mut listing, &order)?;
                }
                listing.into()
            }
            Source::Table(name) => {
                let table = self.store.existing_table(self.database, &name)?;
                let files = self.store.table_files(&table)?;
                match operators.next_if_eq(&Operator::Count) {
                    Some(_) => count(scan::row_count(&files)?),
                    None => scan::rows(table.schema, files),
                }
            }
        };
        operators.try_fold(first, apply)
    }
}

fn apply(mut input: ResultSet, operator: Operator) -> Result<ResultSet> {
    Ok(match operator {
        Operator::Take(limit) => {
            let limit = usize::try_from(limit).unwrap_or(usize::MAX);
            ResultSet { rows: Box::new(input.rows.take(limit)), columns: input.columns }
        }
        Operator::Count => count(input.rows.try_fold(0, |count, row| row.map(|_| count + 1))?),
        Operator::Sort(_) => {
            bail!(Refusal::NotSupported(
                "`order by` is not supported here, except straight after a command".into()
            ))
        }
        Operator::GetSchema => {
            let columns = [
                ("ColumnName", KustoType::String),
                ("ColumnOrdinal", KustoType::Int),
                ("DataType", KustoType::String),
                ("ColumnType", KustoType::String),
            ];
            let rows = (input.columns.iter().enumerate()).map(|(ordinal, Column { name, kind })| {
                json!([name, ordinal, kind.dotnet_name(), kind.name()])
            });
            Listing::new(&columns, rows.collect()).into()
        }
    })
}

fn count(rows: i64) -> ResultSet {
    Listing::new(&[("Count", KustoType::Long)], vec![json!([rows])]).into()
}
