//! Tries a config, or a part of one, as `run` would load it.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::yaml;
use crate::config::{Config, LOCAL};
use crate::plan::Plan;

const FILE_NAME: &str = "trial.yml";

pub fn load(mut config: Value) -> Result<Plan> {
    if config["targets"].as_array().is_none_or(Vec::is_empty) {
        config["targets"] = json!([{"name": "default", "properties": {"endpoint": LOCAL}}]);
    }
    // Neither the target's environment nor the variables that stand for secrets are set yet.
    config["targets"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .for_each(|target| target["environment"] = Value::Null);
    let compile = || -> Result<Plan> {
        let config = Config::without_secrets(Path::new(FILE_NAME), &yaml::write(&config))?;
        config.check()?;
        Ok(Plan::compile(&config)?)
    };
    compile().map_err(|error| {
        // A place in the trial's file would mean nothing to the reader.
        let message = format!("{error:#}");
        let placed = message
            .split_once(": ")
            .filter(|(at, _)| at.starts_with(FILE_NAME) || at.starts_with("pipeline `trial`"));
        anyhow!("{}", placed.map_or(&message[..], |(_, cause)| cause))
    })
}
