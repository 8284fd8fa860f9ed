//! `where` and `order by` on the result of a command.

use jiff::Timestamp;

use super::result::Listing;
use crate::local::error::RequestError;
use crate::local::kql::{Filter, Order, Test};
use crate::table::KustoType;

pub fn apply(mut listing: Listing, filters: &[Filter]) -> Result<Listing, RequestError> {
    for Filter { column: name, test } in filters {
        let kinds: &[KustoType] = match test {
            Test::Equals(_) | Test::Differs(_) => &[KustoType::String, KustoType::Guid],
            Test::NewerThan(_) => &[KustoType::Datetime],
        };
        let position = position(&listing, name, kinds)?;
        listing.rows.retain(|row| holds(test, row[position].as_str().unwrap_or_default()));
    }
    Ok(listing)
}

/// Times are all written alike, so they sort as text.
pub fn sort(listing: &mut Listing, Order { column, is_ascending }: &Order) -> Result<(), RequestError> {
    let position = position(listing, column, &[KustoType::Datetime, KustoType::String])?;
    listing.rows.sort_by(|a, b| a[position].as_str().cmp(&b[position].as_str()));
    if !is_ascending {
        listing.rows.reverse();
    }
    Ok(())
}

fn position(listing: &Listing, name: &str, kinds: &[KustoType]) -> Result<usize, RequestError> {
    (listing.columns.iter())
        .position(|column| column.name == name && kinds.contains(&column.kind))
        .ok_or_else(|| RequestError::BadRequest(format!("the result has no {} column {name:?}", kinds[0])))
}

fn holds(test: &Test, cell: &str) -> bool {
    match test {
        Test::Equals(text) => cell == text,
        Test::Differs(text) => cell != text,
        Test::NewerThan(age) => cell.parse().is_ok_and(|time| Timestamp::now().duration_since(time) <= *age),
    }
}
