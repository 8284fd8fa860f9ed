//! A pipeline's `conf.yml`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::block::{Block, items, tidy};
use super::files::Files;
use super::scope::Scope;
use super::{Notes, functions, volume, yaml};

/// Holds the verdict of a filter for several steps, of which the first may change what it reads.
const MATCHED: &str = "__matched";
const INCOMPLETE: &str = " (incomplete)";

/// One that cannot be read is left out, and so is missing wherever it is named.
pub fn convert_all(files: &Files, scope: &Scope, notes: &mut Notes) -> Vec<Value> {
    let converted = files.pipelines.iter().filter_map(|(id, file)| {
        convert(&scope.own_pipeline(id), file, scope, notes)
            .map_err(|error| notes.say(format!("{error:#}")))
            .ok()
    });
    converted.collect()
}

/// A pipeline that lacks a function gets another name, so that nothing runs it unawares.
fn convert(name: &str, file: &Path, scope: &Scope, notes: &mut Notes) -> Result<Value> {
    let mut conf = Block::read(file)?;
    let groups = conf.take("groups").unwrap_or_default();
    let (mut steps, mut is_whole) = (Vec::new(), true);
    for (number, mut function) in
        (1..).zip(conf.blocks("functions").with_context(|| file.display().to_string())?)
    {
        let id = function.required("id").unwrap_or_default();
        let place = format!("function {number} (`{id}`)");
        let (is_off, mut remarks) = (is_disabled(&mut function, &groups), Vec::new());
        match convert_function(&id, function, scope, &mut remarks) {
            Ok(mut converted) => {
                if is_off {
                    converted.iter_mut().for_each(|step| step["disabled"] = true.into());
                    remarks.clear();
                }
                steps.extend(converted);
                remarks.iter().for_each(|remark| notes.add(file, format!("{place}: {remark}")));
            }
            Err(error) => {
                let state = if is_off { "is disabled, and left out" } else { "is NOT IMPORTED" };
                let note = format!("{place} {state}: {error:#}");
                steps.push(yaml::comment(&note));
                notes.add(file, note);
                is_whole &= is_off;
            }
        }
    }
    let description = conf.take("description");
    conf.skip(&["id", "asyncFuncTimeout", "streamtags"]);
    if let Err(error) = conf.finish(&json!({"output": "default"})) {
        notes.add(file, error);
    }
    let own_name = if is_whole { name.to_owned() } else { format!("{name}{INCOMPLETE}") };
    if !is_whole {
        notes.add(file, format!("the pipeline is named `{own_name}`: finish it, then name it `{name}`"));
    }
    Ok(tidy(json!({"name": own_name, "description": description, "functions": steps})))
}

/// Whether a function or a route is off, itself or with its group.
pub fn is_disabled(item: &mut Block, groups: &Value) -> bool {
    let group = item.text("groupId").ok().flatten();
    item.is_on("disabled").unwrap_or_default() || group.is_some_and(|group| groups[group]["disabled"] == true)
}

fn convert_function(
    id: &str,
    function: Block,
    scope: &Scope,
    remarks: &mut Vec<String>,
) -> Result<Vec<Value>> {
    let mut function = Value::Object(function.0);
    if id == "comment" {
        return Ok(function["conf"]["comment"].as_str().map(yaml::comment).into_iter().collect());
    }
    scope.localize(&mut function);
    let mut function = Block::of(function)?;
    let (mut conf, filter, is_final) =
        (function.block("conf")?, function.filter()?, function.is_on("final")?);
    let description = function.text("description")?;
    function.finish(&Value::Null)?;

    let mut steps = match id {
        "aggregation" => volume::aggregation(&mut conf, filter, is_final)?,
        _ => with_filter(functions::convert(id, &mut conf, scope, remarks)?, filter, is_final),
    };
    if let Some((first, description)) = steps.first_mut().zip(description) {
        first["description"] = description.into();
    }
    scope.try_functions(&steps)?;
    Ok(steps)
}

/// Gives one function's filter and `final` to the steps that stand for it.
fn with_filter(mut steps: Vec<Value>, mut filter: Option<String>, is_final: bool) -> Vec<Value> {
    if is_final && steps.last().is_none_or(|step| step.get("filter").is_some()) {
        steps.push(json!({"eval": {}}));
    }
    let verdict = filter.as_mut().filter(|_| steps.len() > 1).map(|filter| {
        json!({"eval": {"add": {MATCHED: format!("!!({})", std::mem::replace(filter, MATCHED.into()))}}})
    });
    if let Some(filter) = filter {
        for step in &mut steps {
            let both = step["filter"].as_str().map(|own| format!("({filter}) && {own}"));
            step["filter"] = both.as_ref().unwrap_or(&filter).as_str().into();
        }
    }
    if let Some(last) = steps.last_mut().filter(|_| is_final) {
        last["final"] = true.into();
    }
    verdict.into_iter().chain(steps).collect()
}

/// Adds the stock pipelines that are `named` or chained. Then a pipeline whose chain leads to a gap, or in a circle, is
/// itself incomplete.
pub fn settle(pipelines: &mut Vec<Value>, named: &BTreeSet<String>, notes: &mut Notes) {
    let stock = [("main", json!({"eval": {"add": {"cribl": "'yes'"}}})), ("devnull", json!({"drop": {}}))];
    for (name, function) in stock {
        let is_wanted = named.contains(name) || pipelines.iter().flat_map(chained).any(|own| own == name);
        if is_wanted && pipelines.iter().all(|own| name_of(own).trim_end_matches(INCOMPLETE) != name) {
            pipelines.push(json!({"name": name, "functions": [function]}));
        }
    }
    let mut sound = BTreeSet::new();
    let is_next = |own: &Value, sound: &BTreeSet<String>| {
        !sound.contains(name_of(own)) && chained(own).all(|name| sound.contains(name))
    };
    while let Some(next) = pipelines.iter().find(|own| is_next(own, &sound)) {
        sound.insert(name_of(next).to_owned());
    }
    for pipeline in pipelines.iter_mut().filter(|own| !sound.contains(name_of(own))) {
        let name = name_of(pipeline).trim_end_matches(INCOMPLETE).to_owned();
        for step in pipeline["functions"].as_array_mut().into_iter().flatten() {
            if let Some(lacked) = chained_by(step).filter(|own| !sound.contains(*own)) {
                let note = format!(
                    "pipeline `{name}` is NOT IMPORTED whole: it chains `{lacked}`, which is missing or incomplete"
                );
                *step = yaml::comment(&format!("{note}\n{step}"));
                notes.say(note);
            }
        }
        pipeline["name"] = format!("{name}{INCOMPLETE}").into();
    }
}

fn name_of(pipeline: &Value) -> &str {
    pipeline["name"].as_str().unwrap_or_default()
}

fn chained(pipeline: &Value) -> impl Iterator<Item = &str> {
    items(pipeline, "functions").iter().filter_map(chained_by)
}

fn chained_by(step: &Value) -> Option<&str> {
    step["chain"]["pipeline"].as_str().filter(|_| step["disabled"] != true)
}
