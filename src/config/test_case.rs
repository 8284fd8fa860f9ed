//! The `tests` block.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};

use super::node::{Content, Node};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestCase {
    /// For the report.
    pub name: Option<String>,
    /// The source that takes the input. It may be left out if the config has at most one.
    pub source: Option<String>,
    /// Its lines. A plain item stands for `record`.
    pub input: Vec<TestInput>,
    /// Every row that it must give.
    pub rows: Vec<ExpectedRow>,
    /// How many dead letters it must give.
    #[serde(default)]
    pub dead_letters: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestInput {
    /// The text.
    pub record: String,
    /// What came beside the record, which then passes no protocol.
    #[serde(default, deserialize_with = "some_object")]
    pub fields: Option<Map<String, Value>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedRow {
    /// Any table if unset.
    pub table: Option<String>,
    /// The columns to compare, and their values.
    #[serde(deserialize_with = "object")]
    pub row: Map<String, Value>,
}

/// Reads the JSON that [`prepare`] has written.
fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Map<String, Value>, D::Error> {
    serde_json::from_str(&String::deserialize(deserializer)?)
        .map_err(|_| de::Error::custom("expected a block of keys"))
}

fn some_object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Map<String, Value>>, D::Error> {
    object(deserializer).map(Some)
}

/// Gives each line the key `record`, and each bare row the key `row`. Rows and fields become JSON, which keeps their
/// types and nulls.
pub(super) fn prepare(root: &mut Node) {
    let nest = |node: &mut Node, key: &str| {
        node.content = Content::Map(vec![(Node::text(key, node.place.clone()), node.clone())]);
    };
    let to_json = |node: &mut Node| node.content = Content::Text(node.to_json().to_string());
    for test in root.get_mut("tests").into_iter().flat_map(Node::items_mut) {
        if let Some(input) = test.get_mut("input").filter(|input| input.as_text().is_some()) {
            input.content = Content::List(vec![input.clone()]);
        }
        for item in test.get_mut("input").into_iter().flat_map(Node::items_mut) {
            if item.as_text().is_some() {
                nest(item, "record");
            } else {
                item.get_mut("fields").into_iter().for_each(to_json);
            }
        }
        for item in test.get_mut("rows").into_iter().flat_map(Node::items_mut) {
            if !item.get("row").is_some_and(|row| matches!(row.content, Content::Map(_))) {
                nest(item, "row");
            }
            item.get_mut("row").into_iter().for_each(to_json);
        }
    }
}
