//! Cribl's lists of names and expressions, as the steps that set those fields in order.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::block::Block;

/// Blocks of the pairs in order, with a new one wherever a name comes again.
pub fn in_blocks(pairs: Vec<(String, String)>) -> Vec<Map<String, Value>> {
    let mut blocks: Vec<Map<String, Value>> = Vec::new();
    for (name, value) in pairs {
        match blocks.last_mut().filter(|block| !block.contains_key(&name)) {
            Some(block) => _ = block.insert(name, value.into()),
            None => blocks.push(Map::from_iter([(name, value.into())])),
        }
    }
    blocks
}

/// The steps for a list of names and expressions. An entry with no name is there for what it does to `__e`, and as
/// in any expression its failure is ignored.
pub fn assignments(conf: &mut Block, key: &str) -> Result<Vec<Value>> {
    let entries = conf.each(key, |field| {
        Ok((
            field.field("name")?.unwrap_or_default(),
            field.text("value")?.unwrap_or_else(|| "undefined".into()),
        ))
    })?;
    let entries = Vec::from_iter(
        entries.into_iter().flat_map(|entry| [Some(entry.clone()), shortening(&entry)]).flatten(),
    );
    let steps = entries.chunk_by(|(a, _), (b, _)| !a.is_empty() && !b.is_empty()).flat_map(|run| match run {
        [(name, text)] if name.is_empty() => {
            vec![json!({"code": {"script": format!("try {{ with (__e) {{ {text}\n}} }} catch {{}}")}})]
        }
        _ => in_blocks(run.to_vec()).into_iter().map(|add| json!({"eval": {"add": add}})).collect(),
    });
    Ok(steps.collect())
}

/// `pop` and `shift` leave an array as it is here, so a further entry takes the item off.
fn shortening((name, text): &(String, String)) -> Option<(String, String)> {
    let mut calls = [(".pop()", "0, -1"), (".shift()", "1")].into_iter();
    let (array, range) = calls.find_map(|(call, range)| Some((text.trim().strip_suffix(call)?, range)))?;
    let is_field = array.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_field && array != name && !name.is_empty())
        .then(|| (array.to_owned(), format!("Array.isArray({array}) ? {array}.slice({range}) : {array}")))
}
