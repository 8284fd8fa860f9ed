//! A Markdown table for each block of keys.

use serde_json::Value;

/// Set beside a `serde(alias)`, which schemars does not read.
pub(super) const ALIASES: &str = "aliases";

const OPENING: &str = "# Config reference

Every key, as `adxflow generate config-reference` prints them from the config's types. [Configuration](configuration.md) gives
the rules that they share. Any list may be written as its one value.
";

struct Block<'a> {
    heading: String,
    schema: &'a Value,
}

pub fn page(root: &Value) -> String {
    let mut blocks = Vec::new();
    gather(root, "", &mut blocks);
    let mut page = OPENING.to_owned();
    for Block { heading, schema } in &blocks {
        page += &format!("\n## {heading}\n\n| Key | Value | Default | Meaning |\n|---|---|---|---|\n");
        for (name, key) in keys(schema) {
            let names = std::iter::once(&name[..]).chain(items(&key[ALIASES]).filter_map(Value::as_str));
            let default = match key.get("default") {
                _ if items(&schema["required"]).any(|required| required == name) => "required".to_owned(),
                default => default.map(code).unwrap_or_default(),
            };
            let meaning =
                key["description"].as_str().unwrap_or_default().replace('\n', " ").replace('|', "\\|");
            let names = names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            page += &format!("| {names} | {} | {default} | {meaning} |\n", value(key, &blocks));
        }
    }
    page
}

/// A block that stands in several places is listed at the first.
fn gather<'a>(schema: &'a Value, path: &str, blocks: &mut Vec<Block<'a>>) {
    if keys(schema).next().is_some() && find(schema, blocks).is_none() {
        let heading = if path.is_empty() { "Top level".to_owned() } else { format!("`{}`", &path[1..]) };
        blocks.push(Block { heading, schema });
    }
    for (name, key) in keys(schema) {
        gather(key, &format!("{path}.{name}"), blocks);
    }
    let cases = || {
        let case = |case: &'a Value| {
            (&case["if"]["properties"]["type"]["const"], &case["then"]["properties"]["properties"])
        };
        items(&schema["allOf"]).map(case)
    };
    for (_, block) in cases() {
        let alike = cases().filter(|(_, other)| other["properties"] == block["properties"]);
        let kinds = alike.filter_map(|(kind, _)| kind.as_str()).collect::<Vec<_>>().join(", ");
        gather(block, &format!("{}[{kinds}].properties", path.trim_end_matches("[]")), blocks);
    }
    for (inside, step) in [("items", "[]"), ("additionalProperties", ".NAME")] {
        if let Some(element) = schema.get(inside) {
            gather(element, &format!("{path}{step}"), blocks);
        }
    }
}

fn find<'a>(schema: &Value, blocks: &'a [Block]) -> Option<&'a str> {
    blocks
        .iter()
        .find(|block| block.schema["properties"] == schema["properties"])
        .map(|block| &block.heading[..])
}

fn value(schema: &Value, blocks: &[Block]) -> String {
    if let Some(heading) = find(schema, blocks) {
        let anchor =
            heading.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "");
        return format!("[block](#{})", anchor.to_lowercase());
    }
    if let Some(names) = schema["enum"].as_array() {
        return names.iter().map(code).collect::<Vec<_>>().join(" ");
    }
    match (schema["title"].as_str(), schema["type"].as_str()) {
        (Some(title), _) => title.to_owned(),
        (_, Some("array")) => format!("list: {}", value(&schema["items"], blocks)),
        (_, Some("object")) if schema["additionalProperties"] == false => "`{}`".to_owned(),
        (_, Some("object")) => format!("map: {}", value(&schema["additionalProperties"], blocks)),
        (_, Some("string")) => "text".to_owned(),
        (_, Some(kind)) => kind.to_owned(),
        (_, None) => "any".to_owned(),
    }
}

fn keys(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn code(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("`{value}`"), |text| format!("`{text}`"))
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
