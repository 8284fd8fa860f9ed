//! The few commands and queries that the cluster understands.

mod cursor;
mod ingest;
mod streaming;
#[cfg(test)]
mod tests;

use jiff::SignedDuration;
use uuid::Uuid;

use self::cursor::{Cursor, pairs, timespan};
pub use self::ingest::{IngestCommand, PolicyCommand, PolicyVerb};
pub use self::streaming::{Entity, StreamingCommand, StreamingVerb};
use super::error::RequestError;
use crate::table::{Column, Schema};

const QUERY_HELP: &str = "this query is not supported here: the local cluster answers only `T`, `T | take N`, \
    `T | count` and `T | getschema`; for more, open the table's Parquet files with DuckDB or Polars";
const COMMAND_HELP: &str = "this command is not supported here: the local cluster answers `.show tables`, \
    `.show table T cslschema`, `.create table T (a:long)`, `.show ingestion failures` and the others in \
    docs/local.md";

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub source: Source,
    pub operators: Vec<Operator>,
}

#[derive(Debug, PartialEq)]
pub enum Source {
    Table(String),
    Command(Command, Vec<Filter>),
}

#[derive(Debug, PartialEq)]
pub enum Command {
    IngestionResources,
    IdentityToken,
    ShowVersion,
    ShowFailures,
    ShowStreamingFailures,
    ShowExtents { table: String },
    Streaming(StreamingCommand),
    Ingest(IngestCommand),
    ShowOperation(Uuid),
    Policy(PolicyCommand),
    ShowTables,
    ShowTableSchema { table: String, as_json: bool },
    ShowDatabaseSchema { database: Option<String> },
    ShowMappings { table: String, kind: Option<String> },
    DefineTable { verb: TableVerb, table: String, columns: Schema },
    DropTable { table: String, may_be_missing: bool },
    DefineMapping { table: String, kind: String, name: String, text: String, may_replace: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TableVerb {
    Create,
    CreateMerge,
    AlterMerge,
}

#[derive(Debug, PartialEq)]
pub enum Operator {
    Take(u64),
    Count,
    GetSchema,
    Sort(Order),
}

#[derive(Debug, PartialEq)]
pub struct Order {
    pub column: String,
    pub is_ascending: bool,
}

/// A condition on a column of a command's result.
#[derive(Debug, PartialEq)]
pub struct Filter {
    pub column: String,
    pub test: Test,
}

#[derive(Debug, PartialEq)]
pub enum Test {
    Equals(String),
    Differs(String),
    NewerThan(SignedDuration),
}

pub fn parse(text: &str) -> Result<Statement, RequestError> {
    let cursor = &mut Cursor::new(text);
    let is_command = cursor.eat(".");
    let unsupported =
        || RequestError::NotSupported(if is_command { COMMAND_HELP } else { QUERY_HELP }.to_owned());

    let source = if is_command {
        let command = command(cursor).ok_or_else(unsupported)??;
        Source::Command(command, filters(cursor).ok_or_else(unsupported)?)
    } else {
        Source::Table(cursor.name().ok_or_else(unsupported)?)
    };
    let mut operators = Vec::new();
    while cursor.eat("|") {
        operators.push(operator(cursor).ok_or_else(unsupported)?);
    }
    cursor.eat(";");
    if cursor.is_at_end() { Ok(Statement { source, operators }) } else { Err(unsupported()) }
}

/// `None` if the command is unknown; an error if it is known and its columns are wrong.
fn command(cursor: &mut Cursor) -> Option<Result<Command, RequestError>> {
    let verbs = [
        ("create table", TableVerb::Create),
        ("create-merge table", TableVerb::CreateMerge),
        ("alter-merge table", TableVerb::AlterMerge),
    ];
    let definition = cursor.attempt(|cursor| {
        let (_, verb) = verbs.into_iter().find(|(phrase, _)| cursor.eat(phrase))?;
        Some((verb, cursor.name()?, pairs(cursor, ":", Cursor::word)?))
    });
    match definition {
        Some((verb, table, columns)) => {
            Some(schema(columns).map(|columns| Command::DefineTable { verb, table, columns }))
        }
        None => cursor
            .attempt(define_mapping)
            .or_else(|| cursor.attempt(drop_table))
            .or_else(|| cursor.attempt(streaming::command).map(Command::Streaming))
            .or_else(|| cursor.attempt(ingest::ingest).map(Command::Ingest))
            .or_else(|| cursor.attempt(ingest::policy).map(Command::Policy))
            .or_else(|| show(cursor))
            .map(Ok),
    }
}

fn schema(columns: Vec<(String, &str)>) -> Result<Schema, RequestError> {
    let columns = columns.into_iter().map(|(name, kind)| Ok(Column::new(name, kind.parse()?)));
    Ok(Schema::new(columns.collect::<Result<_, RequestError>>()?)?)
}

fn define_mapping(cursor: &mut Cursor) -> Option<Command> {
    let may_replace = cursor.eat("create-or-alter table");
    if !may_replace {
        cursor.expect("create table")?;
    }
    let table = cursor.name()?;
    cursor.expect("ingestion")?;
    let kind = cursor.word()?.to_owned();
    cursor.expect("mapping")?;
    Some(Command::DefineMapping { table, kind, name: cursor.literal()?, text: cursor.string()?, may_replace })
}

fn drop_table(cursor: &mut Cursor) -> Option<Command> {
    cursor.expect("drop table")?;
    Some(Command::DropTable { table: cursor.name()?, may_be_missing: cursor.eat("ifexists") })
}

fn show(cursor: &mut Cursor) -> Option<Command> {
    if cursor.eat("get ingestion resources") || cursor.eat("show ingestion resources") {
        // Some SDKs say which kinds of storage they would like, and there is only one.
        if cursor.eat("with") {
            pairs(cursor, "=", Cursor::string_or_word)?;
        }
        return Some(Command::IngestionResources);
    }
    if cursor.eat("show operations") {
        return cursor.guid().map(Command::ShowOperation);
    }
    if cursor.eat("show table") {
        return show_table(cursor);
    }
    let fixed = [
        ("get kusto identity token", Command::IdentityToken),
        ("show version", Command::ShowVersion),
        ("show ingestion failures", Command::ShowFailures),
        ("show streamingingestion failures", Command::ShowStreamingFailures),
        ("show tables", Command::ShowTables),
        ("show database schema as json", Command::ShowDatabaseSchema { database: None }),
    ];
    if let Some((_, command)) = fixed.into_iter().find(|(phrase, _)| cursor.eat(phrase)) {
        return Some(command);
    }
    cursor.expect("show database")?;
    let database = Some(cursor.name()?);
    cursor.expect("schema as json").map(|()| Command::ShowDatabaseSchema { database })
}

fn show_table(cursor: &mut Cursor) -> Option<Command> {
    let table = cursor.name()?;
    let as_json = cursor.eat("schema as json");
    if as_json || cursor.eat("cslschema") {
        return Some(Command::ShowTableSchema { table, as_json });
    }
    if cursor.eat("extents") {
        return Some(Command::ShowExtents { table });
    }
    if cursor.eat("ingestion mappings") {
        return Some(Command::ShowMappings { table, kind: None });
    }
    cursor.expect("ingestion")?;
    let kind = Some(cursor.word()?.to_owned());
    cursor.expect("mappings").map(|()| Command::ShowMappings { table, kind })
}

fn filters(cursor: &mut Cursor) -> Option<Vec<Filter>> {
    let mut filters = Vec::new();
    while cursor.eat("| where") || (!filters.is_empty() && cursor.eat("and")) {
        let column = cursor.name()?;
        let test = if cursor.eat("==") {
            Test::Equals(cursor.string()?)
        } else if cursor.eat("!=") {
            Test::Differs(cursor.string()?)
        } else {
            cursor.expect("> ago (").or_else(|| cursor.expect(">= ago ("))?;
            let age = timespan(cursor.word()?)?;
            cursor.expect(")").map(|()| Test::NewerThan(age))?
        };
        filters.push(Filter { column, test });
    }
    Some(filters)
}

fn operator(cursor: &mut Cursor) -> Option<Operator> {
    match cursor.word()? {
        "take" | "limit" => cursor.word()?.parse().ok().map(Operator::Take),
        "count" => Some(Operator::Count),
        "order" | "sort" if cursor.eat("by") => {
            let column = cursor.name()?;
            let is_ascending = !cursor.eat("desc") && cursor.eat("asc");
            Some(Operator::Sort(Order { column, is_ascending }))
        }
        "getschema" => Some(Operator::GetSchema),
        _ => None,
    }
}
