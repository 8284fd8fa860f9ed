//! Runs statements against the store.

mod command;
mod context;
mod extents;
mod filter;
mod ingest;
mod result;
mod scan;
mod streaming;

use anyhow::{Result, bail};
use serde_json::json;

pub use self::context::Context;
use self::result::Listing;
pub use self::result::{ResultRows, ResultSet};
use super::error::RequestError;
use super::kql::{Operator, Source, Statement};
use crate::table::{Column, KustoType};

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
            bail!(RequestError::NotSupported(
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
