//! Cribl's Parser, Serialize and Grok functions, which are all `parser` here.

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};

use super::block::{Block, tidy};
use super::field_lists::{parser_choice, selects, sparing_internal_fields};

/// Cribl keeps the settings of a type that was chosen before.
const FORMAT_SETTINGS: &[&str] = &[
    "fields",
    "cleanFields",
    "allowedKeyChars",
    "allowedValueChars",
    "delimChar",
    "quoteChar",
    "escapeChar",
    "nullValue",
    "pattern",
    "patternList",
];
const REGEX_SETTINGS: &[&str] = &["regex", "regexList", "iterations", "fieldNameExpression"];

pub fn parse(conf: &mut Block) -> Result<Value> {
    let kind = conf.text("type")?.unwrap_or_else(|| "csv".into());
    let places = json!({
        "mode": conf.text("mode")?.filter(|mode| mode != "extract"),
        "source_field": conf.field("srcField")?,
        "destination_field": conf.field("dstField")?,
    });
    let choice = parser_choice(conf.fields("keep")?, conf.fields("remove")?, conf.text("fieldFilterExpr")?)?;
    let format = format(&kind, conf)?;
    if kind != "regex" {
        conf.skip(REGEX_SETTINGS);
    }
    conf.skip(FORMAT_SETTINGS);
    conf.skip(&["overwrite"]);
    conf.finish(&json!({"iterations": 100}))?;
    Ok(function([format, places, choice]))
}

pub fn serialize(conf: &mut Block) -> Result<Value> {
    let kind = conf.text("type")?.unwrap_or_else(|| "csv".into());
    let mut own = json!({"mode": "serialize", "source_field": conf.field("srcField")?, "destination_field": conf.field("dstField")?});
    let format = format(&kind, conf)?;
    if let Some(fields) = format["fields"].as_array() {
        ensure!(!fields.is_empty(), "`fields` is missing");
    } else {
        let mut fields = conf.fields("fields")?;
        fields.extend(fields.is_empty().then(|| "*".into()));
        // Here these two are written only if they are named.
        let supplied = ["_raw", "_time"]
            .into_iter()
            .filter(|name| selects(&fields, name) && own["source_field"].is_null());
        let supplied = Vec::from_iter(supplied.map(str::to_owned));
        fields.retain(|name| name != "_raw" && name != "_time");
        own["keep"] = [supplied, sparing_internal_fields(fields)].concat().into();
    }
    conf.skip(FORMAT_SETTINGS);
    conf.finish(&json!({"pairDelimiter": " ", "keyValueDelimiter": "="}))?;
    Ok(function([format, own]))
}

pub fn grok(conf: &mut Block) -> Result<Value> {
    conf.skip(&["overwrite"]);
    Ok(function([
        format("grok", conf)?,
        json!({"source_field": conf.field("source")?.or(conf.field("srcField")?)}),
    ]))
}

/// The value of `key`, and then those in the list that follows it.
pub fn patterns(conf: &mut Block, key: &str) -> Result<Vec<String>> {
    let mut patterns = Vec::from_iter(conf.text(key)?);
    patterns.extend(conf.each(&format!("{key}List"), |item| item.required(key))?);
    Ok(patterns)
}

fn format(kind: &str, conf: &mut Block) -> Result<Value> {
    Ok(match kind {
        "json" => json!({"type": kind}),
        "csv" | "clf" | "elff" => json!({"type": kind, "fields": conf.texts("fields")?}),
        "delim" => json!({
            "type": "delimited",
            "fields": conf.texts("fields")?,
            "delimiter": conf.text("delimChar")?,
            "quote": conf.text("quoteChar")?,
            "escape": conf.text("escapeChar")?,
            "null_value": conf.text("nullValue")?,
        }),
        "kvp" => json!({
            "type": "kv",
            "clean_fields": conf.is_on("cleanFields")?.then_some(true),
            "allowed_key_chars": conf.texts("allowedKeyChars")?,
            "allowed_value_chars": conf.texts("allowedValueChars")?,
        }),
        "regex" => json!({"type": kind, "regex": patterns(conf, "regex")?}),
        "grok" => json!({"type": kind, "pattern": patterns(conf, "pattern")?}),
        _ => bail!("the type `{kind}` has no equal here"),
    })
}

fn function<const N: usize>(parts: [Value; N]) -> Value {
    let keys = parts.iter().filter_map(Value::as_object).flat_map(Clone::clone);
    json!({"parser": tidy(Value::Object(keys.collect()))})
}
