//! `.ingest into`, and the policies that bear on backdated data.

use serde_json::{Map, Value, json};

use super::cursor::{Cursor, pairs, timespan};
use super::streaming::Entity;

#[derive(Debug, PartialEq)]
pub struct IngestCommand {
    pub table: String,
    pub sources: Vec<String>,
    pub properties: Vec<(String, String)>,
    pub is_async: bool,
}

#[derive(Debug, PartialEq)]
pub struct PolicyCommand {
    pub entity: Entity,
    /// `retention`, `merge` or `caching`.
    pub kind: String,
    pub verb: PolicyVerb,
}

#[derive(Debug, PartialEq)]
pub enum PolicyVerb {
    Show,
    Replace(Map<String, Value>),
    Merge(Map<String, Value>),
    Delete,
}

pub(super) fn ingest(cursor: &mut Cursor) -> Option<IngestCommand> {
    cursor.expect("ingest")?;
    let is_async = cursor.eat("async");
    cursor.expect("into table")?;
    let table = cursor.name()?;
    let is_list = cursor.eat("(");
    let mut sources = vec![cursor.string()?];
    while is_list && !cursor.eat(")") {
        cursor.expect(",")?;
        sources.push(cursor.string()?);
    }
    let properties =
        if cursor.eat("with") { pairs(cursor, "=", Cursor::string_or_word)? } else { Vec::new() };
    Some(IngestCommand { table, sources, properties, is_async })
}

pub(super) fn policy(cursor: &mut Cursor) -> Option<PolicyCommand> {
    let verb = ["show", "alter-merge", "alter", "delete"].into_iter().find(|verb| cursor.eat(verb))?;
    let entity = match cursor.word()? {
        "table" => Entity::Table(cursor.name()?),
        "database" if verb == "show" => Entity::Database(cursor.name()?),
        _ => return None,
    };
    cursor.expect("policy")?;
    let kind = cursor.word().filter(|kind| matches!(*kind, "retention" | "merge" | "caching"))?;
    let verb = match verb {
        "show" => PolicyVerb::Show,
        "alter" => PolicyVerb::Replace(settings(cursor, kind)?),
        "alter-merge" => PolicyVerb::Merge(settings(cursor, kind)?),
        _ => PolicyVerb::Delete,
    };
    Some(PolicyCommand { entity, kind: kind.to_owned(), verb })
}

fn settings(cursor: &mut Cursor, kind: &str) -> Option<Map<String, Value>> {
    let (phrase, key) = match (kind, cursor.string()) {
        (_, Some(json)) => return serde_json::from_str(&json).ok(),
        ("retention", None) => ("softdelete =", "SoftDeletePeriod"),
        ("caching", None) => ("hot =", "DataHotSpan"),
        _ => return None,
    };
    cursor.expect(phrase)?;
    let seconds = timespan(cursor.word()?)?.as_secs();
    let (days, hours, minutes) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    let period = format!("{days}.{hours:02}:{minutes:02}:{:02}", seconds % 60);
    Some(Map::from_iter([(key.to_owned(), json!(period))]))
}
