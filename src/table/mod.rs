//! Kusto types and schemas, and the conversion of text into typed Arrow columns. No I/O.

mod column;
mod infer;
mod known_schema;
pub mod library;
pub mod mapping;
mod number;
mod placeholder;
mod rows;
mod schema;
pub mod time;

pub use column::{Cell, Conversion};
pub use infer::{TypeGuess, column_name};
pub use known_schema::KnownSchema;
pub use number::{digits as read_digits, leading_digits, long as read_long, real as read_real, with_point};
pub use rows::{Cells, Datum, Rows, Values};
pub use schema::{Column, KustoType, Schema, SchemaError, check_name, quote_name};
