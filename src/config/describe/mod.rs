//! The config's types as a JSON Schema and as a reference page.

mod reference;
mod scalars;

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use self::reference::{ALIASES, items};
use super::{Config, Target};

pub fn reference() -> String {
    reference::page(&as_written())
}

pub fn json_schema() -> String {
    let mut schema = as_written();
    loosen(&mut schema);
    allow_bare_items(&mut schema["properties"]["tests"]["items"]["properties"]);
    schema["title"] = "adxflow config".into();
    format!("{schema:#}\n")
}

/// The derived schema has the shape that `Config::from_tree` makes of a file. This has the file's own.
fn as_written() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let mut generator = settings.into_generator();
    let mut schema = generator.root_schema_for::<Config>().to_value();
    let groups = Target::key_groups(&mut generator);
    let keys: Map<_, _> =
        groups.iter().filter_map(|group| group.get("properties")?.as_object()).flat_map(Map::clone).collect();
    schema["properties"]["targets"]["items"]["properties"]["properties"] = json!({
        "description": "Its cluster, tables and ingestion.",
        "type": "object",
        "properties": keys,
        "additionalProperties": false,
    });
    simplify(&mut schema);
    let keys = &mut schema["properties"];
    // It is this machine's.
    take(&mut keys["threads"], "default");
    unnest_source(&mut keys["sources"]["items"]);
    unnest_function(&mut keys["pipelines"]["items"]["properties"]["functions"]["items"]);
    schema
}

/// Leaves out that a key may be null, which every key may, and gives an enum of names one form.
fn simplify(schema: &mut Value) {
    if let Some([only, null]) = schema["anyOf"].as_array().map(Vec::as_slice)
        && null["type"] == "null"
    {
        let mut only = only.clone();
        take(schema, "anyOf");
        entries(&mut only).append(entries(schema));
        *schema = only;
    }
    if let Some([only, _null]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
    if let Some(variants) =
        schema["oneOf"].as_array().filter(|all| all.iter().all(|one| one["type"] == "string"))
    {
        let names = |variant: &Value| {
            items(&variant["enum"]).chain(variant.get("const")).cloned().collect::<Vec<_>>()
        };
        let aliases: Value = variants.iter().flat_map(|variant| items(&variant[ALIASES])).cloned().collect();
        (schema["enum"], schema["enumAliases"]) = (variants.iter().flat_map(names).collect(), aliases);
        take(schema, "oneOf");
    }
    entries(schema).retain(|key, value| match (&key[..], value) {
        ("enum", Value::Array(names)) => {
            names.retain(|name| !name.is_null());
            true
        }
        ("default", value) => !(value.is_null() || value.is_object() || *value == json!([]) || *value == ""),
        (key, _) => key != "format",
    });
    children(schema).for_each(simplify);
}

/// `{properties: {T: P}}` is written `{type: T, properties: P}`.
fn unnest_source(source: &mut Value) {
    let mut properties = take(&mut source["properties"], "properties");
    let kinds = variants(take(&mut properties, "oneOf"));
    properties["title"] = "block".into();
    let description = "The kind of source, which decides its `properties`.";
    source["properties"]["type"] = json!({"description": description, "enum": Vec::from_iter(kinds.keys())});
    source["properties"]["properties"] = properties;
    source["required"] = json!(["name", "type"]);
    let case = |(name, properties)| json!({"if": {"properties": {"type": {"const": name}}}, "then": {"properties": {"properties": properties}}});
    source["allOf"] = kinds.into_iter().map(case).collect();
}

/// A function's name stands among its other keys, and so do a parser's settings.
fn unnest_function(function: &mut Value) {
    take(function, "required");
    let keys = &mut function["properties"];
    let mut actions = variants(take(&mut take(keys, "function"), "oneOf"));
    let parser = &mut actions["parser"]["properties"];
    let mut settings = take(&mut take(parser, "settings"), "properties");
    settings["type"]["enum"] =
        items(&settings["type"]["enum"]).cloned().chain([json!("regex"), json!("grok")]).collect();
    entries(parser).append(entries(&mut settings));
    entries(keys).append(&mut actions);
}

/// A test's line may be its text alone, and its row the columns alone.
fn allow_bare_items(test: &mut Value) {
    test["input"]["type"] = json!(["array", "string", "null"]);
    test["input"]["items"]["type"] = json!(["object", "string", "number"]);
    let row = &mut test["rows"]["items"];
    take(row, "required");
    take(row, "additionalProperties");
}

/// The content of each variant of an enum, by its name.
fn variants(one_of: Value) -> Map<String, Value> {
    let content = |variant: &Value| {
        let (name, content) = variant["properties"].as_object()?.iter().next()?;
        let mut content = content.clone();
        content["description"] = variant["description"].clone();
        Some((name.clone(), content))
    };
    items(&one_of).filter_map(content).collect()
}

/// Allows what the reader allows: aliases, null for unset, one value for a list, any scalar for text, and a
/// variable for any scalar.
fn loosen(schema: &mut Value) {
    let aliased = schema["properties"].as_object().into_iter().flatten();
    let aliased = aliased.flat_map(|(name, key)| items(&key[ALIASES]).map(move |alias| (name, alias, key)));
    for (name, alias, key) in
        aliased.map(|(name, alias, key)| (json!(name), alias.clone(), key.clone())).collect::<Vec<_>>()
    {
        schema["properties"][alias.as_str().unwrap_or_default()] = key;
        schema
            .get_mut("required")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|keys| keys.retain(|key| *key != name));
    }
    children(schema).for_each(loosen);
    take(schema, ALIASES);
    let aliases = take(schema, "enumAliases");
    let variable = json!({"type": ["string", "null"], "pattern": r"\$\{"});
    if let Some(names) = entries(schema).shift_remove("enum") {
        // YAML reads a name such as 2.6 as a number.
        let numbers = items(&names).filter_map(|name| name.as_str()?.parse::<f64>().ok()).map(Value::from);
        let names: Value = items(&names).chain(items(&aliases)).cloned().chain(numbers).collect();
        take(schema, "type");
        schema["anyOf"] = json!([{"enum": names}, variable]);
        return;
    }
    match schema["type"].as_str() {
        Some("string") => schema["type"] = json!(["string", "number", "boolean", "null"]),
        Some("array") if schema["items"].get("properties").is_none() => {
            schema["type"] = json!(["array", "string", "number", "null"]);
        }
        Some(kind @ ("array" | "object")) => schema["type"] = json!([kind, "null"]),
        Some("integer" | "number" | "boolean") => {
            schema["anyOf"] = json!([{"type": take(schema, "type")}, variable])
        }
        _ => {}
    }
}

/// The schemas directly inside one.
fn children(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    let inside = entries(schema).iter_mut().flat_map(|(key, value)| match (&key[..], value) {
        ("properties", Value::Object(keys)) => keys.values_mut().collect(),
        ("oneOf" | "allOf", Value::Array(cases)) => cases.iter_mut().collect(),
        ("items" | "additionalProperties" | "then", value) => vec![value],
        _ => Vec::new(),
    });
    inside.filter(|child| child.is_object())
}

fn entries(schema: &mut Value) -> &mut Map<String, Value> {
    schema.as_object_mut().expect("the config's types have this shape")
}

fn take(schema: &mut Value, key: &str) -> Value {
    entries(schema).shift_remove(key).unwrap_or_default()
}
