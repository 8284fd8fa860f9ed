//! `outputs.yml`: each Azure Data Explorer destination becomes a target.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::block::{Block, tidy};
use super::{Notes, layers, settings, trial};

/// The output that stands for another.
pub const DEFAULT: &str = "default";
const BROKEN: &str = "";
const NOWHERE: &str = "devnull";

#[derive(Default)]
pub struct Outputs {
    pub targets: Vec<Value>,
    /// Each output's type, by its id.
    kinds: BTreeMap<String, String>,
    default_id: Option<String>,
}

impl Outputs {
    /// `None` stands for whichever targets the config is given later.
    pub fn targets_of(&self, output: &str) -> Result<Option<Vec<String>>> {
        if output == DEFAULT && self.kinds.is_empty() {
            return Ok(None);
        }
        let id = self.default_id.as_deref().filter(|_| output == DEFAULT).unwrap_or(output);
        match self.kinds.get(id).map(String::as_str) {
            Some("azure_data_explorer") => Ok(Some(vec![id.to_owned()])),
            Some(NOWHERE) => Ok(Some(Vec::new())),
            None if id == NOWHERE => Ok(Some(Vec::new())),
            Some(BROKEN) => bail!("the output `{id}` is not imported"),
            Some(kind) => bail!("the output `{id}` is of the type `{kind}`"),
            None => bail!("no outputs.yml has the output `{id}`"),
        }
    }
}

pub fn convert(files: &[PathBuf], notes: &mut Notes) -> Result<Outputs> {
    let mut outputs = Outputs::default();
    for (id, (file, output)) in layers::merge(files, Some("outputs"))? {
        let note = &mut |note: String| notes.add(file, format!("output `{id}`: {note}"));
        if let Err(error) = add(&mut outputs, &id, output, note) {
            note(format!("NOT IMPORTED: {error:#}"));
            outputs.kinds.insert(id, BROKEN.into());
        }
    }
    Ok(outputs)
}

/// `prefix`, and then the id as a part of a variable's name.
pub fn variable(prefix: &str, id: &str) -> String {
    format!("{prefix}_{}", id.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

fn add(outputs: &mut Outputs, id: &str, mut output: Block, note: &mut dyn FnMut(String)) -> Result<()> {
    let kind = output.text("type")?.unwrap_or_else(|| id.to_owned());
    match kind.as_str() {
        "azure_data_explorer" => {
            let mut prefix = variable("ADX", id);
            // Ids such as `a-b` and `a_b` must not share a secret.
            if json!(outputs.targets).to_string().contains(&format!("${{{prefix}_")) {
                prefix += &format!("_{}", outputs.targets.len() + 1);
            }
            outputs.targets.push(target(id, &prefix, output, note)?);
        }
        DEFAULT => outputs.default_id = output.text("defaultId")?,
        NOWHERE => {}
        _ => note(format!("not imported: its type is `{kind}`, not `azure_data_explorer`")),
    }
    outputs.kinds.insert(id.to_owned(), kind);
    Ok(())
}

/// `prefix` starts the names of the variables that stand for its secrets.
fn target(id: &str, prefix: &str, mut output: Block, note: &mut dyn FnMut(String)) -> Result<Value> {
    let mut properties = Map::new();
    let required = [
        ("clusterUrl", "endpoint"),
        ("database", "database"),
        ("table", "table"),
        ("tenantId", "tenant_id"),
        ("clientId", "client_id"),
    ];
    for (theirs, ours) in required {
        let value = output.required(theirs)?.into();
        check_text(ours, &value).with_context(|| format!("`{theirs}`"))?;
        properties.insert(ours.into(), value);
    }
    let (key, holds) = match output.text("oauthType")?.as_deref() {
        Some("certificate") => ("certificate", "the path of the certificate and its key"),
        _ => ("client_secret", "the client secret"),
    };
    let variable = format!("{prefix}_{}", key.to_ascii_uppercase());
    properties.insert(key.into(), format!("${{{variable}}}").into());
    output.skip(&["clientSecret", "textSecret", "certificate", "reportLevel", "reportMethod"]);
    note(format!("set the variable {variable} to {holds}"));
    note("confirmation is on, whatever `reportLevel` and `reportMethod` were: data is kept until the cluster has it".into());

    let loads = |properties: &Map<String, Value>| {
        trial::load(json!({"targets": [{"name": id, "properties": properties}]})).map(drop)
    };
    loads(&properties)?;
    let mut target = tidy(json!({
        "name": id,
        "description": output.text("description")?,
        "tags": output.texts("streamtags")?,
        "environment": output.text("environment")?,
        "pipelines": output.text("pipeline")?.filter(|name| name != "passthru").map(|name| [name]),
    }));
    for (path, value) in settings::take(&mut output)? {
        let mut tried = properties.clone();
        let checked = check_text(path, &value);
        match path.split_once('.') {
            Some((block, key)) => tried.entry(block).or_insert(Value::Null)[key] = value,
            None => _ = tried.insert(path.into(), value),
        }
        match checked.and_then(|()| loads(&tried)) {
            Ok(()) => properties = tried,
            // These decide what a row holds.
            Err(error) if ["mapping", "format"].contains(&path) => {
                return Err(error.context(format!("`{path}`")));
            }
            Err(error) => note(format!("`{path}` is left out: {error:#}")),
        }
    }
    if let Err(error) = output.finish(&settings::defaults()) {
        note(format!("{error}: see docs/migrating.md for the nearest settings"));
    }
    target["properties"] = properties.into();
    Ok(target)
}

fn check_text(key: &str, value: &Value) -> Result<()> {
    let text = value.to_string();
    ensure!(!text.contains("${"), "it holds `${{`, which would read a variable here: write the value itself");
    let is_url = ["endpoint", "ingest_endpoint", "authority_host", "scope"].contains(&key);
    ensure!(!(is_url && text.contains(['@', '?'])), "the URL has a user or a query, which may be a secret");
    Ok(())
}
