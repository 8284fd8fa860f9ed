//! One Cribl function's `conf` as the functions here that have its effect.

use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::assignments::{assignments, in_blocks};
use super::block::{Block, tidy};
use super::field_lists::{selects, sparing_internal_fields};
use super::scope::Scope;
use super::{breakers, parser, volume};

/// What Cribl makes of a name that `_NAME_0` has matched.
const CLEAN_NAME: &str = "name.replace(/^[_0-9]+|[^a-zA-Z0-9_]+/g, '')";
/// Holds a text from before a mask, to tell whether that has matched.
const UNMASKED: &str = "__unmasked";

/// `remarks` takes the differences that let no more data through. Any other is an error.
pub fn convert(id: &str, conf: &mut Block, scope: &Scope, remarks: &mut Vec<String>) -> Result<Vec<Value>> {
    let steps = match id {
        "aggregate_metrics" | "prometheus" | "publish_metrics" | "rollup_metrics" | "otlp_metrics"
        | "drop_dimensions" => {
            bail!("it is a metrics function, and adxflow carries logs")
        }
        "redis" => bail!("adxflow does not use Redis: try `lookup`, `suppress` or `aggregate`"),
        "auto_timestamp" => vec![timestamp(conf, remarks)?],
        "chain" => Vec::from_iter(
            scope.pipeline(&conf.required("processor")?).map(|name| json!({"chain": {"pipeline": name}})),
        ),
        "clone" => clone(conf)?,
        "code" => code(conf)?,
        "drop" => vec![json!({"drop": {}})],
        "dynamic_sampling" => vec![volume::dynamic_sampling(conf)?],
        "eval" => eval(conf, remarks)?,
        "event_breaker" => breakers::function(conf)?,
        "flatten" => vec![flatten(conf)?],
        "geoip" => geoip(conf, scope)?,
        "grok" => vec![parser::grok(conf)?],
        "json_unroll" => vec![json_unroll(conf)?],
        "lookup" => vec![lookup(conf, scope)?],
        "mask" => mask(conf)?,
        "numerify" => vec![numerify(conf)?],
        "regex_extract" => regex_extract(conf)?,
        "regex_filter" => vec![regex_filter(conf)?],
        "rename" => rename(conf)?,
        "sampling" => volume::sampling(conf)?,
        "serde" => vec![parser::parse(conf)?],
        "serialize" => vec![parser::serialize(conf)?],
        "suppress" => volume::suppress(conf)?,
        "unroll" => vec![unroll(conf)?],
        _ => bail!("there is no function with its effect here"),
    };
    conf.finish(&json!({"addToEvent": false, "dbLookup": false}))?;
    Ok(steps)
}

fn eval(conf: &mut Block, remarks: &mut Vec<String>) -> Result<Vec<Value>> {
    let mut steps = assignments(conf, "add")?;
    let (mut keep, mut remove) = (conf.fields("keep")?, sparing_internal_fields(conf.fields("remove")?));
    // Here the record goes only if `remove` names it, and then whatever `keep` says.
    let list = match selects(&remove, "_raw") {
        true if selects(&keep, "_raw") => Some(&mut keep),
        true => Some(&mut remove),
        false => None,
    };
    if let Some(list) = list.filter(|list| !list.iter().any(|pattern| pattern == "_raw")) {
        list.push("_raw".into());
    }
    if selects(&keep, "_raw") {
        remove.retain(|pattern| pattern != "_raw");
    }
    if remove.is_empty() && !keep.is_empty() {
        remarks.push("`keep` is left out: in Cribl's Eval it only shields fields from `remove`".into());
        keep.clear();
    }
    let add = steps.pop_if(|last| last.get("eval").is_some()).map(|mut last| last["eval"]["add"].take());
    steps.push(json!({"eval": tidy(json!({"add": add, "keep": keep, "remove": remove}))}));
    Ok(steps)
}

fn code(conf: &mut Block) -> Result<Vec<Value>> {
    conf.skip(&["maxNumOfIterations", "activeLogSampleRate", "useUniqueLogChannel"]);
    Ok(Vec::from_iter(conf.text("code")?.map(|script| json!({"code": {"script": script}}))))
}

fn clone(conf: &mut Block) -> Result<Vec<Value>> {
    let copies = conf.clones()?;
    Ok(Vec::from_iter((!copies.is_empty()).then(|| json!({"clone": {"copies": copies}}))))
}

fn mask(conf: &mut Block) -> Result<Vec<Value>> {
    static EVENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(^|[^\w.'"`])event(\??\.|\[)"#).expect("a valid pattern"));
    conf.skip(&["depth"]);
    let rules = conf.each("rules", |rule| {
        let replace = rule.text("replaceExpr")?.unwrap_or_else(|| "''".into());
        Ok(json!({"regex": rule.required("matchRegex")?, "replace": EVENT.replace_all(&replace, "${1}__e$2")}))
    })?;
    let mut fields = sparing_internal_fields(conf.fields("fields")?);
    if fields.is_empty() {
        fields.push("_raw".into());
    }
    let (mask, mut flags) =
        (json!({"mask": {"plain": true, "fields": fields, "rules": rules}}), assignments(conf, "flags")?);
    if flags.is_empty() {
        return Ok(Vec::from_iter((!rules.is_empty()).then_some(mask)));
    }
    ensure!(fields == ["_raw"], "`flags` can be carried over only for a mask of `_raw`");
    flags.iter_mut().for_each(|step| step["filter"] = format!("{UNMASKED} !== _raw").into());
    let (before, after) =
        (json!({"eval": {"add": {UNMASKED: "_raw"}}}), json!({"eval": {"remove": [UNMASKED]}}));
    Ok([vec![before, mask], flags, vec![after]].concat())
}

fn rename(conf: &mut Block) -> Result<Vec<Value>> {
    conf.skip(&["wildcardDepth"]);
    let objects = conf.fields("baseFields")?;
    ensure!(objects.iter().all(|path| !path.contains(['*', '!'])), "`baseFields` has a wildcard");
    let pairs = conf
        .each("rename", |pair| Ok((pair.required_field("currentName")?, pair.required_field("newName")?)))?;
    let inside = |object: &String| {
        Vec::from_iter(pairs.iter().map(|(old, new)| (format!("{object}.{old}"), format!("{object}.{new}"))))
    };
    let pairs = if objects.is_empty() { pairs.clone() } else { objects.iter().flat_map(inside).collect() };
    let by_expression = conf
        .unusual("renameExpr", "")?
        .map(|name| json!({"rename_all": tidy(json!({"name": name, "inside": objects}))}));
    Ok(in_blocks(pairs).into_iter().map(|pairs| json!({"rename": pairs})).chain(by_expression).collect())
}

fn regex_extract(conf: &mut Block) -> Result<Vec<Value>> {
    static NAMED_GROUP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\(\?<[^=!]").expect("a valid pattern"));
    let mut patterns = parser::patterns(conf, "regex")?;
    patterns.retain(|pattern| NAMED_GROUP.is_match(pattern));
    let has_pairs = patterns.iter().any(|pattern| pattern.contains("<_NAME_") || pattern.contains("<_KEY_"));
    let name = conf.unusual("fieldNameExpression", "")?.unwrap_or_else(|| CLEAN_NAME.into());
    let mut keys = tidy(json!({
        "regex": patterns,
        "source_field": conf.field("source")?.filter(|name| name != "_raw"),
        "max_matches": conf.unusual("iterations", "100")?.filter(|count| count != "0"),
        "name": has_pairs.then_some(name),
    }));
    keys[if conf.is_on("overwrite")? { "overwrite" } else { "collect" }] = true.into();
    Ok(Vec::from_iter((!patterns.is_empty()).then(|| json!({"regex_extract": keys}))))
}

fn regex_filter(conf: &mut Block) -> Result<Value> {
    let field = conf.field("field")?.unwrap_or_else(|| "_raw".into());
    let value: String = field.split('.').map(|name| format!("[{}]", Value::from(name))).collect();
    let tests =
        parser::patterns(conf, "regex")?.into_iter().map(|pattern| format!("{pattern}.test(__e{value})"));
    Ok(json!({"drop": {}, "filter": format!("({})", Vec::from_iter(tests).join(" || "))}))
}

fn numerify(conf: &mut Block) -> Result<Value> {
    let flipped =
        |pattern: &String| pattern.strip_prefix('!').map_or_else(|| format!("!{pattern}"), str::to_owned);
    let ignored = conf.fields("ignoreFields")?;
    let fields: Vec<_> = ignored.iter().map(flipped).chain(["*".into()]).collect();
    let digits = conf.take("digits");
    let (round, digits) = match conf.unusual("format", "none")?.as_deref() {
        None => (None, None),
        Some("fix") => (Some("nearest"), digits.or(Some(2.into()))),
        Some("floor") => (Some("down"), None),
        Some("ceil") => (Some("up"), None),
        Some(other) => bail!("the format `{other}` has no equal here"),
    };
    Ok(json!({"numerify": tidy(json!({
        "fields": fields,
        "depth": conf.take("depth").unwrap_or(5.into()),
        "fields_filter": conf.unusual("filterExpr", "true")?,
        "loose": true,
        "round": round,
        "digits": digits,
    }))}))
}

fn flatten(conf: &mut Block) -> Result<Value> {
    let delimiter = conf.0.shift_remove("delimiter").filter(Value::is_string).unwrap_or("_".into());
    let mut keys = tidy(
        json!({"fields": conf.fields("fields")?, "prefix": conf.text("prefix")?, "depth": conf.unusual("depth", "0")?}),
    );
    keys["delimiter"] = delimiter;
    Ok(json!({"flatten": keys}))
}

fn unroll(conf: &mut Block) -> Result<Value> {
    let items = conf.text("srcExpr")?.unwrap_or_else(|| "_raw".into());
    Ok(
        json!({"unroll": {"items": items, "destination_field": conf.field("dstField")?.unwrap_or_else(|| "_raw".into())}}),
    )
}

/// Each event's `_raw` is the record without the array, and with one item's members.
fn json_unroll(conf: &mut Block) -> Result<Value> {
    let path = Value::from_iter(conf.required("path")?.split('.').map(str::trim));
    let item = match conf.unusual("name", "")? {
        Some(name) => format!("{{{}: item}}", Value::from(name.trim())),
        None => "(typeof item === 'object' ? item : {value: item})".into(),
    };
    let items = format!(
        "(() => {{ try {{ const all = typeof _raw === 'string' ? JSON.parse(_raw) : _raw, path = {path}, last = path.pop(); \
         const parent = path.reduce((own, key) => own[key], all), items = parent[last]; delete parent[last]; \
         return items.map((item) => JSON.stringify({{...all, ...{item}}})) }} catch {{}} }})()"
    );
    Ok(json!({"unroll": {"items": items, "destination_field": "_raw"}}))
}

fn geoip(conf: &mut Block, scope: &Scope) -> Result<Vec<Value>> {
    let file = scope.lookup(&conf.required("file")?)?;
    let first = (conf.field("inField")?.unwrap_or_else(|| "ip".into()), conf.field("outField")?);
    let others = conf.each("additionalFields", |own| {
        Ok((own.required_field("extraInField")?, own.field("extraOutField")?))
    })?;
    let step =
        |(field, result)| json!({"geoip": tidy(json!({"file": file, "field": field, "result": result}))});
    Ok([first].into_iter().chain(others).map(step).collect())
}

fn lookup(conf: &mut Block, scope: &Scope) -> Result<Value> {
    conf.skip(&["reloadPeriodSec"]);
    let (fields, columns): (Vec<_>, Vec<_>) = conf
        .each("inFields", |key| {
            let field = key.required_field("eventField")?;
            Ok((field.clone(), key.text("lookupField")?.unwrap_or(field)))
        })?
        .into_iter()
        .unzip();
    let (mut set, mut defaults) = (Map::new(), Map::new());
    for (column, field, default) in conf.each("outFields", |out| {
        Ok((out.required("lookupField")?, out.field("eventField")?, out.text("defaultValue")?))
    })? {
        let field = field.unwrap_or_else(|| column.clone());
        defaults.extend(default.map(|text| (field.clone(), text.into())));
        set.insert(field, column.into());
    }
    let (matching, pick) = (conf.unusual("matchMode", "exact")?, conf.text("matchType")?);
    Ok(json!({"lookup": tidy(json!({
        "file": scope.lookup(&conf.required("file")?)?,
        "field": fields,
        "column": columns,
        "match": matching,
        "pick": matching.as_ref().map(|_| pick.unwrap_or_else(|| "first".into())),
        "ignore_case": conf.is_on("ignoreCase")?.then_some(true),
        "set": set,
        "defaults": defaults,
    }))}))
}

fn timestamp(conf: &mut Block, remarks: &mut Vec<String>) -> Result<Value> {
    conf.skip(&["earliestDateAllowed", "latestDateAllowed", "defaultTime", "spacer"]);
    remarks.push("it takes a time of any age; with none, `_time` stays".into());
    let formats = conf.each("timestamps", |own| {
        Ok(tidy(json!({"regex": own.text("regex")?, "format": own.text("strptime")?.as_deref().map(breakers::time_format)})))
    })?;
    Ok(json!({"timestamp": tidy(json!({
        "source_field": conf.field("srcField")?.filter(|name| name != "_raw"),
        "destination_field": conf.field("dstField")?.filter(|name| name != "_time"),
        "formats": formats,
        "timezone": breakers::zone(conf.text("defaultTimezone")?),
        "offset": conf.unusual("offset", "0")?,
        "max_length": conf.unusual("maxLen", "0")?.unwrap_or_else(|| "150".into()),
        "value": conf.unusual("timeExpression", "time.getTime() / 1000")?,
    }))}))
}
