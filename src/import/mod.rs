//! Turns Cribl Stream's outputs, routes and pipelines into a config.
//!
//! What cannot be carried over with its effect is never just left out, since it may be all that keeps a secret
//! from a table. Instead the config names a pipeline that it does not have, which `run` refuses.

mod block;
mod field_lists;
mod files;
mod functions;
mod notes;
mod outputs;
mod parser;
mod pipelines;
mod routes;
mod settings;
mod trial;
pub mod yaml;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use files::Files;
use serde_json::{Value, json};

use self::notes::Notes;

const SOURCES: &str = "sources, and the fields that they add, are not imported: put yours in place of `stdin`, \
    with its `timezone: local`.\nKeep `parser: none` (`--parser none` for an input on the command line) where a \
    pipeline parses `_raw`,\nor the fields are taken out before it runs";
const INPUT_ID: &str = "set __inputId";

pub struct Imported {
    pub yaml: String,
    /// What differs from Cribl, and what is left to do.
    pub notes: Vec<String>,
    /// The pipelines that the config names and lacks. It does not run until there are none.
    pub missing: BTreeSet<String>,
}

/// `paths` are folders, or the files themselves.
pub fn cribl(paths: &[PathBuf]) -> Result<Imported> {
    let mut notes = Notes(vec![SOURCES.to_owned()]);
    let files = Files::find(paths, &mut notes)?;
    let outputs = outputs::convert(&files.outputs, &mut notes)?;
    let mut pipelines = Vec::new();
    for (name, file) in &files.pipelines {
        pipelines.push(pipelines::convert(name, file, &files.lookups, &mut notes)?);
    }
    let routes = match &files.routes {
        Some(file) => routes::convert(file, &outputs, &mut notes)?,
        None => {
            notes.0.push("there is no route.yml, so every event goes to every target".into());
            Vec::new()
        }
    };

    let mut source = json!({"name": "stdin", "type": "stdin", "parser": "none", "timezone": "local"});
    if json!([pipelines, routes]).to_string().contains("__inputId") {
        source["pipelines"] = json!([INPUT_ID]);
        notes.0.push(format!(
            "expressions read `__inputId`, which no source sets here: in place of `{INPUT_ID}`, give each source a \
             pipeline such as `eval: {{add: {{__inputId: \"'syslog:in_syslog'\"}}}}`"
        ));
    }
    let mut config = json!({"sources": [yaml::comment(SOURCES), source], "pipelines": pipelines, "routes": routes, "targets": outputs.targets});
    let yaml = yaml::write(&config);

    let missing = missing_pipelines(&config);
    pipelines.extend(missing.iter().map(|name| json!({"name": name})));
    config["pipelines"] = pipelines.into();
    trial::load(config).context("the imported config does not load")?;
    Ok(Imported { yaml, notes: notes.0, missing })
}

fn missing_pipelines(config: &Value) -> BTreeSet<String> {
    fn items<'a>(block: &'a Value, key: &str) -> &'a [Value] {
        block[key].as_array().map_or(&[], Vec::as_slice)
    }
    let users = ["sources", "routes", "targets"].into_iter().flat_map(|key| items(config, key));
    (users.flat_map(|user| items(user, "pipelines")))
        .filter(|name| items(config, "pipelines").iter().all(|pipeline| pipeline["name"] != **name))
        .filter_map(|name| name.as_str().map(str::to_owned))
        .collect()
}
