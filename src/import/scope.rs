//! What names mean in a worker group or in one pack: its variables, lookup files and pipelines.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::block::Block;
use super::files::Files;
use super::{Notes, layers, trial};
use crate::pipeline::expr::{Environment, Expr};

/// Cribl's `__e.asJSON()`, which leaves out the internal fields.
const AS_JSON: &str =
    "JSON.stringify(Object.fromEntries(Object.entries(__e).filter(([name]) => !name.startsWith('__'))))";

pub struct Scope {
    /// What goes before the names of a pack's own pipelines.
    prefix: String,
    pipelines: BTreeSet<String>,
    lookups: BTreeMap<String, PathBuf>,
    /// The config's `vars` that mean the same here.
    vars: Map<String, Value>,
    /// What is written out in place of the others, and whether it is a function.
    inlined: BTreeMap<String, (String, bool)>,
}

impl Scope {
    /// A pack also sees what its `group` has. Its variables are added to `vars` where their names are free.
    pub fn new(
        pack: Option<&str>,
        files: &Files,
        group: &Files,
        vars: &mut Map<String, Value>,
        notes: &mut Notes,
    ) -> Self {
        let mut scope = Self {
            prefix: pack.map(|name| format!("{name}/")).unwrap_or_default(),
            pipelines: files.pipelines.keys().cloned().collect(),
            lookups: group.lookups.clone().into_iter().chain(files.lookups.clone()).collect(),
            vars: Map::new(),
            inlined: BTreeMap::new(),
        };
        for files in [group, files].into_iter().take(1 + usize::from(pack.is_some())) {
            match layers::merge(&files.vars, None) {
                Ok(all) => all.into_iter().for_each(|(name, (_, keys))| scope.add_variable(name, keys, vars)),
                Err(error) => notes.say(format!("{error:#}")),
            }
        }
        scope
    }

    fn add_variable(&mut self, name: String, mut keys: Block, vars: &mut Map<String, Value>) {
        let text = match keys.take("value") {
            Some(Value::String(text)) => text,
            other => other.map_or("undefined".into(), |value| value.to_string()),
        };
        let kind = keys.take("type").unwrap_or_default();
        if kind == "encryptedString" {
            // No expression can read what is not there, so whatever needs it is not imported.
            self.inlined.insert(name.clone(), (format!("C.vars.{name}"), false));
        } else if kind == "expression" {
            let arguments = keys
                .blocks("args")
                .unwrap_or_default()
                .into_iter()
                .filter_map(|mut own| own.text("name").ok()?);
            let function = format!("(({}) => ({text}))", Vec::from_iter(arguments).join(", "));
            self.inlined.insert(name, (function, true));
        } else if let Some(value) =
            constant(&text).filter(|value| vars.get(&name).is_none_or(|known| known == value))
        {
            self.inlined.remove(&name);
            vars.insert(name.clone(), value.clone());
            self.vars.insert(name, value);
        } else {
            self.inlined.insert(name, (format!("({text})"), false));
        }
    }

    /// The name here of the pipeline or the pack with this id. `None` for the one that does nothing.
    pub fn pipeline(&self, id: &str) -> Option<String> {
        match id {
            _ if self.pipelines.contains(id) && !(id == "passthru" && self.prefix.is_empty()) => {
                Some(format!("{}{id}", self.prefix))
            }
            "passthru" => None,
            _ => Some(id.to_owned()),
        }
    }

    pub fn own_pipeline(&self, id: &str) -> String {
        format!("{}{id}", self.prefix)
    }

    pub fn lookup(&self, name: &str) -> Result<String> {
        let file = self.lookups.get(name.rsplit('/').next().unwrap_or(name));
        Ok(file
            .with_context(|| format!("{name} was not found: name its folder too"))?
            .to_string_lossy()
            .into_owned())
    }

    /// Rewrites the variables, the lookup files and the methods of the event that any text in `value` names.
    pub fn localize(&self, value: &mut Value) {
        static NAMES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [
                r#"\bC\.vars(?:\.(\w+)|\[['"](\w+)['"]\])(\s*\()?"#,
                r#"(\bC\.Lookup\w*\(\s*)['"`]([^'"`$]+)['"`]"#,
            ]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
        });
        let [variable, lookup] = &*NAMES;
        match value {
            Value::String(text) => {
                let inline = |found: &Captures| {
                    let (name, call) =
                        (found.get(1).or(found.get(2)).map_or("", |own| own.as_str()), found.get(3));
                    match self.inlined.get(name) {
                        Some((function, true)) if call.is_none() => format!("{function}()"),
                        Some((text, _)) => format!("{text}{}", call.map_or("", |_| "(")),
                        None => found[0].to_owned(),
                    }
                };
                // A variable may name others.
                let inlined =
                    (0..3).fold(text.clone(), |text, _| variable.replace_all(&text, inline).into_owned());
                let locate = |found: &Captures| {
                    self.lookup(&found[2])
                        .map_or(found[0].to_owned(), |path| format!("{}{}", &found[1], Value::from(path)))
                };
                *text = lookup.replace_all(&inlined, locate).replace("__e.asJSON()", AS_JSON);
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.localize(item)),
            Value::Object(keys) => keys.values_mut().for_each(|value| self.localize(value)),
            _ => {}
        }
    }

    /// Fails if the functions would not load. What a `chain` names is looked for later.
    pub fn try_functions(&self, functions: &[Value]) -> Result<()> {
        let text = Value::from(functions).to_string();
        if let Some(part) =
            ["Buffer.from(", "Buffer.alloc(", "require("].iter().find(|own| text.contains(**own))
        {
            bail!("`{part}…)` is a part of Node, and not of JavaScript: try `C.Decode` or `C.Encode`");
        }
        let alone = functions.iter().map(|own| match own.get("chain") {
            Some(_) => json!({"eval": {}, "filter": own["filter"]}),
            None => own.clone(),
        });
        trial::load(
            json!({"vars": self.vars, "pipelines": [{"name": "trial", "functions": Vec::from_iter(alone)}]}),
        )
        .map(drop)
    }
}

/// The value of an expression that reads nothing.
fn constant(text: &str) -> Option<Value> {
    let expr =
        Expr::compile(text, &mut Environment::default(), &mut |_| 0).ok().filter(|_| !text.contains("C."))?;
    let mut json = Vec::new();
    expr.constant_value().filter(|value| !value.is_nullish())?.write_json(&mut json);
    serde_json::from_slice(&json).ok()
}
