//! A pack's samples, as tests that expect no rows yet.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::block::items;
use super::files::Files;
use super::{Notes, layers};

/// A test is for people to read.
const EVENTS: usize = 10;

/// Each takes the config's first source.
pub fn tests(files: &Files, config: &Value, notes: &mut Notes) -> Vec<Value> {
    let source = items(config, "sources").iter().find_map(|source| source.get("name"));
    let (names, readers) = (layers::merge(&files.sample_lists, None).unwrap_or_default(), config.to_string());
    let mut tests = Vec::new();
    // Some packs have each sample in two folders.
    let mut seen = std::collections::HashSet::new();
    for file in files.samples.iter().filter(|file| seen.insert(file.file_name())) {
        let id = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = names.get(&*id).and_then(|(_, keys)| keys.0.get("sampleName")?.as_str()).unwrap_or(&id);
        match input(file, &readers) {
            Ok(input) => tests.push(json!({"name": name, "source": source, "input": input, "rows": []})),
            Err(error) => notes.add(file, format!("no test is made of it: {error:#}")),
        }
    }
    if tests.is_empty() {
        notes.say("there is no sample to make a test of");
    }
    tests
}

/// Of Cribl's own fields, only those stay that `readers` name.
fn input(file: &Path, readers: &str) -> Result<Vec<Value>> {
    let events: Vec<Map<String, Value>> =
        serde_json::from_slice(&std::fs::read(file)?).context("it is no list of events")?;
    let item = |mut fields: Map<String, Value>| {
        let raw = fields.shift_remove("_raw").unwrap_or_else(|| Value::from(fields.clone()));
        fields.retain(|name, _| {
            !name.starts_with("__") && !name.starts_with("cribl_") || readers.contains(name)
        });
        json!({"record": raw.as_str().map_or_else(|| raw.to_string(), str::to_owned), "fields": fields})
    };
    Ok(events.into_iter().take(EVENTS).map(item).collect())
}
