//! Cribl's event breakers. A source's become its `multiline`, its `parser` and the first functions of its events.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::{Value, json};

use super::assignments::assignments;
use super::block::{Block, tidy};

#[derive(Default)]
pub struct Breaking {
    pub parser: Option<&'static str>,
    /// The pattern of an event's first line.
    pub start: Option<String>,
    pub steps: Vec<Value>,
}

/// Cribl tries the rules on the start of each stream. Here one must do for the whole source, and the first is taken.
pub fn of_rules(mut rules: Vec<Block>, remarks: &mut Vec<String>) -> Result<Breaking> {
    rules.retain_mut(|rule| !rule.is_on("disabled").unwrap_or_default());
    let has_several = rules.len() > 1;
    let Some(mut rule) = rules.into_iter().next() else { return Ok(Breaking::default()) };
    if let Some(condition) = rule.unusual("condition", "true")? {
        ensure!(
            !has_several,
            "its event breakers choose among several rules: give each kind of input a source of its own"
        );
        remarks
            .push(format!("its event breaker now cuts all of its input, and not only where `{condition}`"));
    }
    let mut breaking = Breaking::default();
    match rule.text("type")?.as_deref().unwrap_or("regex") {
        "regex" => {
            breaking.start =
                rule.text("eventBreakerRegex")?.map(|own| first_line(&own)).transpose()?.flatten()
        }
        "json" => breaking.parser = Some("json"),
        "csv" => breaking.parser = Some("csv"),
        "header" => breaking.parser = Some("auto"),
        "json_array" => {
            breaking.parser = Some("json");
            breaking
                .steps
                .extend(rule.field("jsonArrayField")?.map(|field| json!({"unroll": {"field": field}})));
        }
        other => bail!("its event breaker is of the type `{other}`: write a `multiline` for it"),
    }
    breaking.steps.extend(time_and_fields(&mut rule)?);
    Ok(breaking)
}

/// The Event Breaker function, which cuts up an event's `_raw`.
pub fn function(conf: &mut Block) -> Result<Vec<Value>> {
    ensure!(
        conf.text("existingOrNew")?.as_deref() == Some("new"),
        "it names a ruleset: give it a rule of its own"
    );
    let (mut steps, mut destination) = (Vec::new(), "_raw");
    let items = match conf.required("ruleType")?.as_str() {
        "regex" => {
            format!("_raw.split({}).filter((text) => text?.trim())", conf.required("eventBreakerRegex")?)
        }
        "json" => r"_raw.split(/[\n\r]+/).filter((text) => text.trim())".to_owned(),
        "json_array" => {
            let path = conf.field("jsonArrayField")?.unwrap_or_default();
            let path: String =
                path.split_terminator('.').map(|name| format!("[{}]", Value::from(name))).collect();
            format!("JSON.parse(_raw){path}?.map((item) => JSON.stringify(item))")
        }
        "header" => {
            steps.push(json!({"code": {"script": "Object.assign(__e, __e.__row); delete __e.__row"}}));
            destination = "__row";
            rows_under_header(conf)?
        }
        other => bail!("the rule type `{other}` needs a whole stream here: give the source a `parser`"),
    };
    steps.insert(0, json!({"unroll": {"items": items, "destination_field": destination}}));
    steps.extend(time_and_fields(conf)?);
    conf.0.retain(|key, value| key == "jsonExtractAll" && *value == true);
    Ok(steps)
}

/// An expression that gives an object for each line of `_raw` that is no header, with its text and its fields.
fn rows_under_header(conf: &mut Block) -> Result<String> {
    let (header, names) = (conf.required("headerLineRegex")?, conf.required("fieldsLineRegex")?);
    let (delimiter, blank) = (conf.required("delimiterRegex")?, Value::from(conf.text("nullFieldVal")?));
    let clean = if conf.is_on("cleanFields")? { r".replace(/\W/g, '_')" } else { "" };
    Ok(format!(
        "(() => {{ let names = []; return _raw.split(/[\\n\\r]+/).filter((line) => line.trim()).flatMap((line) => {{ \
         if ({header}.test(line)) {{ names = line.match({names})?.[1].split({delimiter}).map((name) => name{clean}) ?? names; return [] }} \
         const cells = line.split({delimiter}).map((cell, at) => [names[at], cell]).filter(([name, cell]) => name && cell !== {blank}); \
         return {{...Object.fromEntries(cells), _raw: line}} }}) }})()"
    ))
}

/// What starts an event's first line, if an event may have several. `separator` is what stands between two events.
fn first_line(separator: &str) -> Result<Option<String>> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^/(\(?(?:\[(?:\\[nr])+\]|\\r\??|\\n|[+*])+\)?)?(?:\(\?([=!])(.*)\))?/([gimsu]*)$")
            .expect("a valid pattern")
    });
    let unfit =
        || format!("its event breaker {separator} does not cut at line breaks: write a `multiline` for it");
    let found = SHAPE.captures(separator.trim()).with_context(unfit)?;
    let flags = if found[4].contains('i') { "i" } else { "" };
    match (found.get(2).map(|own| own.as_str()), found.get(3).map(|own| own.as_str())) {
        (None, _) => Ok(None),
        (Some("!"), Some(r"\s" | r"\s+")) => Ok(Some(r"^\S".into())),
        (Some("="), Some(start)) => Ok(Some(format!("/^(?:{start})/{flags}"))),
        _ => bail!("{}", unfit()),
    }
}

fn time_and_fields(rule: &mut Block) -> Result<Vec<Value>> {
    let mut time = rule.block("timestamp")?;
    let anchor = rule.unusual("timestampAnchorRegex", "/^/")?;
    let anchor = anchor.as_deref().and_then(|own| own.strip_prefix('/')?.rsplit_once('/'));
    let timestamp = tidy(json!({
        // The anchor's own groups must not count.
        "regex": anchor.filter(|(own, _)| !own.contains('(')).map(|(own, flags)| format!("/(?:{own})([^]*)/{flags}")),
        "format": time.text("format")?.filter(|_| time.0.get("type").is_some_and(|kind| kind == "format")).as_deref().map(time_format),
        "timezone": zone(rule.text("timestampTimezone")?),
    }));
    let reads_time = time.text("type")?.as_deref() != Some("current");
    Ok(reads_time
        .then(|| json!({"timestamp": timestamp}))
        .into_iter()
        .chain(assignments(rule, "fields")?)
        .collect())
}

/// d3 writes an offset as `%Z`.
pub fn time_format(format: &str) -> String {
    format.replace("%Z", "%z")
}

pub fn zone(given: Option<String>) -> String {
    given.map_or("local".into(), |name| if name.eq_ignore_ascii_case("utc") { "UTC".into() } else { name })
}
