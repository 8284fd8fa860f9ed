//! Turns a worker group or a pack of Cribl Stream into a config.
//!
//! What cannot be carried over with its effect is never just left out, since it may be all that keeps a secret
//! from a table. Instead the config names a pipeline that it does not have, which `run` refuses.

mod assignments;
mod block;
mod breakers;
mod field_lists;
mod files;
mod functions;
mod inputs;
mod layers;
mod notes;
mod outputs;
mod pack_file;
mod parser;
mod pipelines;
mod routes;
mod samples;
mod scope;
mod settings;
mod trial;
mod volume;
pub mod yaml;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value, json};

use self::block::tidy;
use self::files::Files;
use self::notes::Notes;
use self::scope::Scope;

const NO_SOURCES: &str = "no source is imported: put yours in place of `stdin`, with its `timezone: local`.\nKeep \
    `parser: none` (`--parser none` for an input on the command line) where a pipeline parses `_raw`,\nor the fields \
    are taken out before it runs";
const INPUT_ID: &str = "set __inputId";

pub struct Imported {
    /// For [`yaml::write`].
    pub config: Value,
    /// What differs from Cribl, and what is left to do.
    pub notes: Vec<String>,
    /// Why the config must not run as it is.
    pub faults: Vec<String>,
}

/// `paths` are folders, packs, or single files. The tests, if it is to make any, expect no rows yet.
pub fn cribl(paths: &[PathBuf], makes_tests: bool) -> Result<Imported> {
    let mut notes = Notes::default();
    let (paths, _unpacked) = pack_file::unpack_all(paths, &mut notes)?;
    let files = Files::find(&paths, &mut notes)?;
    let outputs = outputs::convert(&files.outputs, &mut notes)?;
    let mut vars = Map::new();
    let scope = Scope::new(None, &files, &files, &mut vars, &mut notes);
    let mut pipelines = pipelines::convert_all(&files, &scope, &mut notes);
    for (name, pack) in &files.packs {
        let scope = Scope::new(Some(name), pack, &files, &mut vars, &mut notes);
        pipelines.extend(pipelines::convert_all(pack, &scope, &mut notes));
        pipelines.extend(routes::pack_pipeline(name, pack.routes.as_deref(), &scope, &mut notes));
    }
    let mut table = routes::Table::default();
    let readers =
        json!([pipelines, files.routes.as_ref().and_then(|file| std::fs::read_to_string(file).ok())])
            .to_string();
    let mut sources = Vec::new();
    for input in inputs::convert(&files, &scope, &readers, &mut notes) {
        table.add_connections(input.connections, &scope, &outputs, &mut notes);
        sources.extend(input.sources);
        pipelines.extend(input.pipelines);
    }
    match &files.routes {
        Some(file) => table.add_file(file, &scope, &outputs, &mut notes)?,
        None => notes.say("there is no route.yml, so every event goes to every target"),
    }
    pipelines.append(&mut table.pipelines);
    if sources.is_empty() {
        sources = placeholder_source(readers.contains("__inputId"), !outputs.targets.is_empty(), &mut notes);
    }

    let mut config = json!({"vars": vars, "sources": sources, "pipelines": [], "routes": table.routes, "targets": outputs.targets});
    pipelines::settle(&mut pipelines, &named_pipelines(&config), &mut notes);
    let mut missing = named_pipelines(&config);
    missing.retain(|name| pipelines.iter().all(|pipeline| pipeline["name"] != **name));
    config["pipelines"] =
        pipelines.iter().cloned().chain(missing.iter().map(|name| json!({"name": name}))).collect();
    let mut faults = faults(&missing, &table.dropping);
    match trial::load(config.clone()) {
        Ok(plan) => plan.program.describe_slow_expressions().for_each(|line| notes.say(line)),
        Err(error) => faults.push(format!("the config does not load until this is mended: {error:#}")),
    }
    config["pipelines"] = pipelines.into();
    if makes_tests {
        config["tests"] = samples::tests(&files, &config, &mut notes).into();
    }
    Ok(Imported { config: tidy(config), notes: notes.finish(), faults })
}

/// A worker group's filters must not be run with no `__inputId`. A pack has yet to be given its sources anyway.
fn placeholder_source(is_input_id_read: bool, is_group: bool, notes: &mut Notes) -> Vec<Value> {
    let mut source = json!({"name": "stdin", "type": "stdin", "parser": "none", "timezone": "local"});
    notes.say(NO_SOURCES);
    if is_input_id_read {
        notes.say(
            "expressions read `__inputId`, which no source sets here: give each source a pipeline such as \
             `eval: {add: {__inputId: \"'syslog:in_syslog'\"}}`",
        );
    }
    if is_input_id_read && is_group {
        source["pipelines"] = json!([INPUT_ID]);
    }
    vec![yaml::comment(NO_SOURCES), source]
}

/// Those that sources, routes and targets name.
fn named_pipelines(config: &Value) -> BTreeSet<String> {
    let users = ["sources", "routes", "targets"].into_iter().flat_map(|key| block::items(config, key));
    users
        .flat_map(|user| block::items(user, "pipelines"))
        .filter_map(|name| name.as_str().map(str::to_owned))
        .collect()
}

fn faults(missing: &BTreeSet<String>, dropping: &[String]) -> Vec<String> {
    let listed = |what: &str, names: Vec<&String>| {
        (!names.is_empty()).then(|| {
            format!("{what}: {}", Vec::from_iter(names.iter().map(|name| format!("{name:?}"))).join(", "))
        })
    };
    let lacks = "the config names pipelines that are incomplete or were not found, and does not run until it has them";
    let drops = "routes would drop events that Cribl delivers, until they are given `targets`";
    listed(lacks, missing.iter().collect())
        .into_iter()
        .chain(listed(drops, dropping.iter().collect()))
        .collect()
}
