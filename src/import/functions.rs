//! One Cribl function's `conf` as the functions here that have its effect.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::block::{Block, tidy, top_level};
use super::field_lists::{selects, sparing_internal_fields};
use super::files::Lookups;
use super::parser;

/// `remarks` takes the differences that let no more data through. Any other is an error.
pub fn convert(
    id: &str,
    conf: &mut Block,
    lookups: &Lookups,
    remarks: &mut Vec<String>,
) -> Result<Vec<Value>> {
    // Each with the values of Cribl's other keys at which the effect is the same.
    let (steps, defaults) = match id {
        "serde" => return Ok(vec![parser::parse(conf)?]),
        "serialize" => return Ok(vec![parser::serialize(conf, remarks)?]),
        "grok" => return Ok(vec![parser::grok(conf)?]),
        "drop" => (vec![json!({"drop": {}})], Value::Null),
        "eval" => (eval(conf, remarks)?, Value::Null),
        "mask" => (vec![mask(conf, remarks)?], json!({"depth": 5})),
        "rename" => (rename(conf)?, json!({"wildcardDepth": 5})),
        "regex_extract" => (vec![regex_extract(conf)?], json!({"iterations": 100})),
        "sampling" => (sampling(conf)?, Value::Null),
        "numerify" => (vec![numerify(conf, remarks)?], json!({"format": "none", "digits": 2})),
        "lookup" => (
            lookup(conf, lookups, remarks)?,
            json!({"matchMode": "exact", "ignoreCase": false, "addToEvent": false, "dbLookup": false}),
        ),
        "auto_timestamp" => (
            timestamp(conf, remarks)?,
            json!({"dstField": "_time", "timeExpression": "time.getTime() / 1000", "offset": 0, "maxLen": 150}),
        ),
        _ => bail!("there is no function with its effect here"),
    };
    conf.finish(&defaults)?;
    Ok(steps)
}

/// Blocks of the pairs in order, with a new one wherever a name comes again.
fn in_blocks(pairs: Vec<(String, String)>) -> Vec<Map<String, Value>> {
    let mut blocks: Vec<Map<String, Value>> = Vec::new();
    for (name, value) in pairs {
        match blocks.last_mut().filter(|block| !block.contains_key(&name)) {
            Some(block) => _ = block.insert(name, value.into()),
            None => blocks.push(Map::from_iter([(name, value.into())])),
        }
    }
    blocks
}

fn eval(conf: &mut Block, remarks: &mut Vec<String>) -> Result<Vec<Value>> {
    let add = conf.each("add", |field| {
        Ok((field.required_field("name")?, field.text("value")?.unwrap_or_else(|| "undefined".into())))
    })?;
    let (mut keep, mut remove) = (conf.texts("keep")?, sparing_internal_fields(conf.texts("remove")?));
    // Here the record goes only if `remove` names it, and then whatever `keep` says.
    let removes_raw = selects(&remove, "_raw") && !selects(&keep, "_raw");
    remove.retain(|pattern| pattern != "_raw");
    remove.extend(removes_raw.then(|| "_raw".to_owned()));
    if remove.is_empty() && !keep.is_empty() {
        remarks.push("`keep` is left out: in Cribl's Eval it only shields fields from `remove`".into());
        keep.clear();
    }
    let mut blocks = in_blocks(add);
    let last = tidy(json!({"add": blocks.pop(), "keep": keep, "remove": remove}));
    let evals = blocks.into_iter().map(|add| json!({"add": add})).chain([last]);
    Ok(evals.map(|eval| json!({"eval": eval})).collect())
}

fn mask(conf: &mut Block, remarks: &mut Vec<String>) -> Result<Value> {
    let rules = conf.each("rules", |rule| {
        let replace = rule.text("replaceExpr")?.unwrap_or_else(|| "''".into());
        Ok((rule.required("matchRegex")?, replace))
    })?;
    let mut fields: Vec<String> =
        conf.texts("fields")?.iter().map(|name| mask_path(name)).collect::<Result<_>>()?;
    if fields.is_empty() {
        fields.push("_raw".into());
    }
    if rules.iter().any(|(regex, _)| regex.rsplit_once('/').is_none_or(|(_, flags)| !flags.contains('g'))) {
        remarks.push("it replaces every match, even without the `g` flag".into());
    }
    let rules: Vec<_> =
        rules.iter().map(|(regex, replace)| json!({"regex": regex, "replace": replace})).collect();
    let mut mask = json!({"rules": rules, "fields": fields});
    if !selects(&fields, "_raw") {
        mask["raw"] = false.into();
    }
    Ok(json!({"mask": mask}))
}

/// A path of plain names and indexes is spelt the same here.
fn mask_path(name: &str) -> Result<String> {
    if name.contains(['\'', '"']) { top_level(name) } else { Ok(name.trim().to_owned()) }
}

fn rename(conf: &mut Block) -> Result<Vec<Value>> {
    let pairs = conf
        .each("rename", |pair| Ok((pair.required_field("currentName")?, pair.required_field("newName")?)))?;
    Ok(in_blocks(pairs).into_iter().map(|pairs| json!({"rename": pairs})).collect())
}

fn regex_extract(conf: &mut Block) -> Result<Value> {
    Ok(json!({"regex_extract": tidy(json!({
        "regex": parser::patterns(conf, "regex")?,
        "source_field": conf.field("source")?,
        "overwrite": conf.flag("overwrite")?,
    }))}))
}

/// Only the first rule that matches an event applies.
fn sampling(conf: &mut Block) -> Result<Vec<Value>> {
    let rules = conf.each("rules", |rule| Ok((rule.filter()?, rule.required("rate")?)))?;
    let (mut steps, mut no_earlier) = (Vec::new(), String::new());
    for (filter, rate) in rules {
        let filter = filter.as_deref().unwrap_or("true");
        steps.push(json!({"sampling": {"rate": rate}, "filter": format!("{no_earlier}({filter})")}));
        no_earlier += &format!("!({filter}) && ");
    }
    Ok(steps)
}

fn numerify(conf: &mut Block, remarks: &mut Vec<String>) -> Result<Value> {
    if conf.text("depth")?.as_deref() != Some("0") {
        remarks.push("it leaves the texts inside objects as they are".into());
    }
    let ignored = conf.texts("ignoreFields")?;
    ensure!(ignored.iter().all(|pattern| !pattern.starts_with('!')), "`ignoreFields` has a negation");
    let fields: Vec<_> = ignored.iter().map(|pattern| format!("!{pattern}")).chain(["*".into()]).collect();
    Ok(json!({"numerify": {"fields": fields}}))
}

fn lookup(conf: &mut Block, lookups: &Lookups, remarks: &mut Vec<String>) -> Result<Vec<Value>> {
    let name = conf.required("file")?;
    let file = lookups.get(&name).with_context(|| format!("{name} was not found: name its folder too"))?;
    let file = file.to_string_lossy();
    conf.skip(&["matchType"]);
    if conf.text("reloadPeriodSec")?.is_some_and(|period| period != "-1") {
        remarks.push("its file is read once, at the start".into());
    }
    let keys =
        conf.each("inFields", |key| Ok((key.required_field("eventField")?, key.text("lookupField")?)))?;
    let [(field, column)] = &keys[..] else { bail!("a lookup here has exactly one key") };
    let column = column.as_ref().unwrap_or(field);
    let mut add = conf.each("outFields", |out| {
        let wanted = out.required("lookupField")?;
        let name = out.field("eventField")?.unwrap_or_else(|| wanted.clone());
        let quoted = |text: &str| Value::from(text);
        let otherwise = match out.text("defaultValue")? {
            Some(text) => quoted(&text).to_string(),
            None => format!("__e[{}]", quoted(&name)),
        };
        let [file, column, field, wanted] = [&file[..], column, field, &wanted].map(quoted);
        Ok((name, format!("C.Lookup({file}, {column}).match(__e[{field}], {wanted}) ?? {otherwise}")))
    })?;
    if add.is_empty() {
        return Ok(vec![json!({"lookup": {"file": file, "field": field, "column": column}})]);
    }
    // The key must outlast the lookups that read it.
    add.sort_by_key(|(name, _)| name == field);
    Ok(in_blocks(add).into_iter().map(|add| json!({"eval": {"add": add}})).collect())
}

fn timestamp(conf: &mut Block, remarks: &mut Vec<String>) -> Result<Vec<Value>> {
    conf.skip(&["earliestDateAllowed", "latestDateAllowed", "defaultTime", "spacer"]);
    remarks.push("it knows fewer spellings and takes a time of any age; with none, `_time` stays".into());
    let source = conf.field("srcField")?;
    let zone = conf.text("defaultTimezone")?.unwrap_or_else(|| "local".into());
    let mut formats = conf.each("timestamps", |format| {
        // d3 writes an offset as `%Z`.
        Ok((format.text("regex")?, format.text("strptime")?.map(|format| format.replace("%Z", "%z"))))
    })?;
    formats.push((None, None));
    // In Cribl the first that finds a time wins, and here the last.
    let steps = formats.into_iter().rev().map(|(regex, format)| {
        let keys = json!({"source_field": source, "regex": regex, "format": format, "timezone": zone});
        json!({"timestamp": tidy(keys)})
    });
    Ok(steps.collect())
}
