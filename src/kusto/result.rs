//! The reply to a command or query.

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Error;
use super::error::ServiceError;
use crate::table::{Column, KustoType};

/// In a query's status table, this severity and the ones below it are errors.
const ERROR_SEVERITY: u8 = 2;

#[derive(Clone, Debug)]
pub struct ResultTable {
    pub columns: Vec<Column>,
    /// One cell a column, as the JSON that was received, so that no digit of a number is lost.
    pub rows: Vec<Vec<Box<RawValue>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WireReply<'a> {
    #[serde(borrow, default)]
    tables: Vec<WireTable<'a>>,
    #[serde(flatten)]
    failures: WireFailures,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WireTable<'a> {
    columns: Vec<WireColumn>,
    #[serde(borrow)]
    rows: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct WireColumn {
    column_name: String,
    column_type: Option<String>,
    data_type: Option<String>,
}

/// A 200 only says that work began. A later failure comes beside the tables, or in place of a row.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct WireFailures {
    one_api_errors: Vec<ServiceError>,
    exceptions: Vec<String>,
}

impl ResultTable {
    pub(super) fn parse(body: &str) -> Result<Self, Error> {
        let reply: WireReply = serde_json::from_str(body).map_err(malformed)?;
        reply.failures.check()?;
        let mut tables = reply.tables.into_iter().map(Self::from_wire);
        let first = tables.next().ok_or_else(|| malformed("it has no table"))??;
        for later in tables {
            later?.check_query_status()?;
        }
        Ok(first)
    }

    fn from_wire(table: WireTable) -> Result<Self, Error> {
        let columns: Vec<Column> = table.columns.into_iter().map(WireColumn::into_column).collect();
        let mut rows = Vec::with_capacity(table.rows.len());
        for row in table.rows {
            if row.get().starts_with('{') {
                serde_json::from_str::<WireFailures>(row.get()).map_err(malformed)?.check()?;
            }
            let cells: Vec<Box<RawValue>> = serde_json::from_str(row.get()).map_err(malformed)?;
            if cells.len() != columns.len() {
                return Err(malformed("a row does not match the columns"));
            }
            rows.push(cells);
        }
        Ok(Self { columns, rows })
    }

    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|candidate| candidate.name == column)
    }

    /// The first cell of the first row, for commands that answer with one text.
    pub(super) fn only_text(&self) -> Result<String, Error> {
        text(self.rows.first().and_then(|row| row.first()).ok_or_else(|| malformed("it has no row"))?)
    }

    /// The text in a column of the first row.
    pub(super) fn first_text(&self, column: &str) -> Option<String> {
        text(&self.rows.first()?[self.position(column)?]).ok()
    }

    fn check_query_status(&self) -> Result<(), Error> {
        let (Some(severity), Some(reason)) = (self.position("Severity"), self.position("StatusDescription"))
        else {
            return Ok(());
        };
        let is_error = |cell: &RawValue| cell.get().parse().is_ok_and(|level: u8| level <= ERROR_SEVERITY);
        match self.rows.iter().find(|row| is_error(&row[severity])) {
            Some(row) => Err(Error::permanent(text(&row[reason])?)),
            None => Ok(()),
        }
    }
}

impl WireColumn {
    fn into_column(self) -> Column {
        // `DataType` is the last part of a .NET name.
        let from_dotnet = |name: &str| {
            ["System.", "System.Data.SqlTypes."]
                .iter()
                .find_map(|space| format!("{space}{name}").parse().ok())
        };
        let kind = self.column_type.and_then(|name| name.parse().ok());
        let kind = kind.or_else(|| from_dotnet(self.data_type.as_deref()?));
        Column::new(self.column_name, kind.unwrap_or(KustoType::Dynamic))
    }
}

impl WireFailures {
    fn check(self) -> Result<(), Error> {
        let plain = self.exceptions.iter().map(|text| ServiceError::from_text(text));
        let first = self.one_api_errors.into_iter().chain(plain).next();
        first.map_or(Ok(()), |failure| Err(failure.into_error(StatusCode::OK)))
    }
}

pub(super) fn text(cell: &RawValue) -> Result<String, Error> {
    serde_json::from_str(cell.get()).map_err(|_| malformed("a cell is not text"))
}

/// Transient, because a gateway that is having trouble can answer 200 with anything.
pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::transient(format!("the reply is not Kusto's: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kusto::ErrorKind;

    const COLUMNS: &str = r#""Columns":[{"ColumnName":"n","ColumnType":"long","DataType":"Int64"},
        {"ColumnName":"d","DataType":"SqlDecimal"}]"#;

    #[test]
    fn cells_keep_their_digits_and_columns_their_types() {
        let body = format!(r#"{{"Tables":[{{{COLUMNS},"Rows":[[9007199254740993,1.10]]}}]}}"#);
        let table = ResultTable::parse(&body).unwrap();
        assert_eq!(table.columns, [Column::new("n", KustoType::Long), Column::new("d", KustoType::Decimal)]);
        assert_eq!([table.rows[0][0].get(), table.rows[0][1].get()], ["9007199254740993", "1.10"]);
    }

    #[test]
    fn a_failure_inside_a_success_is_an_error() {
        let one_api =
            r#"{"OneApiErrors":[{"error":{"code":"Busy","@message":"it broke","@permanent":false}}]}"#;
        let status = r#"{"Columns":[{"ColumnName":"Severity"},{"ColumnName":"StatusDescription"}],
            "Rows":[[4,"fine"],[2,"it broke"]]}"#;
        for (rest, kind) in [
            (r#"[[1,2],{"Exceptions":["it broke"]}]}]"#.to_owned(), ErrorKind::Permanent),
            (format!("[{one_api}]}}]"), ErrorKind::Transient),
            (r#"[]}],"Exceptions":["it broke"]"#.to_owned(), ErrorKind::Permanent),
            (format!("[]}},{status}]"), ErrorKind::Permanent),
        ] {
            let error =
                ResultTable::parse(&format!(r#"{{"Tables":[{{{COLUMNS},"Rows":{rest}}}"#)).unwrap_err();
            assert!(error.to_string().ends_with("it broke"), "{error}");
            assert_eq!(error.kind(), kind, "{rest}");
        }
    }

    #[test]
    fn a_reply_of_another_shape_is_an_error() {
        for body in ["", "<html>", "{}", &format!(r#"{{"Tables":[{{{COLUMNS},"Rows":[[1]]}}]}}"#)] {
            assert_eq!(ResultTable::parse(body).unwrap_err().kind(), ErrorKind::Transient, "{body}");
        }
    }
}
