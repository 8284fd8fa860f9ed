//! `.show table T extents`.

use std::path::PathBuf;
use std::slice;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;

use super::context::Context;
use super::result::Listing;
use super::scan;
use crate::local::extents::{Labels, extent_id};
use crate::table::KustoType;

const COLUMNS: [(&str, KustoType); 7] = [
    ("ExtentId", KustoType::Guid),
    ("DatabaseName", KustoType::String),
    ("TableName", KustoType::String),
    ("MaxCreatedOn", KustoType::Datetime),
    ("RowCount", KustoType::Long),
    ("MinCreatedOn", KustoType::Datetime),
    ("Tags", KustoType::String),
];

impl Context<'_> {
    pub(super) fn extents(&self, name: &str) -> Result<Listing> {
        let row = |file: &PathBuf| {
            let Labels { tags, created_on } = self.store.with_ledger(|ledger| Labels::of(ledger, file))?;
            let written_on = Timestamp::try_from(file.metadata()?.modified()?)?;
            let created_on = format!("{:.7}", created_on.unwrap_or(written_on));
            let rows = scan::row_count(slice::from_ref(file))?;
            Ok(json!([extent_id(file), self.database, name, created_on, rows, created_on, tags.join("\r\n")]))
        };
        let files = self.store.table_files(&self.store.existing_table(self.database, name)?)?;
        Ok(Listing::new(&COLUMNS, files.iter().map(row).collect::<Result<_>>()?))
    }
}
