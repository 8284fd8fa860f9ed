//! Cribl's functions that cut volume.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::{Map, Value, json};

use super::assignments::assignments;
use super::block::{Block, tidy};
use crate::config::Span;

/// Only the first rule that matches an event applies.
pub fn sampling(conf: &mut Block) -> Result<Vec<Value>> {
    let rules = conf.each("rules", |rule| Ok((rule.filter()?, rule.required("rate")?)))?;
    let (mut steps, mut no_earlier) = (Vec::new(), String::new());
    for (filter, rate) in rules {
        let filter = filter.as_deref().unwrap_or("true");
        steps.push(json!({"sampling": {"rate": rate}, "filter": format!("{no_earlier}({filter})")}));
        no_earlier += &format!("!({filter}) && ");
    }
    steps.push(json!({"eval": {"add": {"sampled": "1"}}, "filter": no_earlier + "true"}));
    Ok(steps)
}

pub fn dynamic_sampling(conf: &mut Block) -> Result<Value> {
    Ok(json!({"dynamic_sampling": tidy(json!({
        "key": conf.text("keyExpr")?,
        "mode": conf.text("mode")?,
        "period": conf.unusual("samplePeriod", "0")?,
        "min_events": conf.take("minEvents"),
        "max_rate": conf.take("maxSampleRate"),
    }))}))
}

pub fn suppress(conf: &mut Block) -> Result<Vec<Value>> {
    conf.skip(&["maxCacheSize", "cacheIdleTimeoutPeriods", "numEventsIdleTimeoutTrigger"]);
    let drops = conf.flag("dropEventsMode")? != Some(false);
    let suppress = json!({"suppress": tidy(json!({
        "key": conf.required("keyExpr")?,
        "allow": conf.unusual("allow", "0")?,
        "period": conf.unusual("suppressPeriodSec", "0")?.unwrap_or_else(|| "300".into()),
        "drop": drops,
        "by_event_time": true,
    }))});
    Ok([suppress].into_iter().chain(drops.then(|| json!({"eval": {"add": {"suppress": "0"}}}))).collect())
}

/// It takes the function's `filter` and `final` itself, since its rows are not the events that those are about.
pub fn aggregation(conf: &mut Block, filter: Option<String>, is_final: bool) -> Result<Vec<Value>> {
    let window = conf.required("timeWindow")?;
    let seconds = window.parse::<Span>()?.0.as_secs_f64();
    let (prefix, mut values) = (conf.text("prefix")?.unwrap_or_default(), Map::new());
    let start = format!("Math.floor(_time / {seconds}) * {seconds}");
    values.insert("starttime".into(), format!("min({start})").into());
    values.insert("endtime".into(), format!("min({start} + {seconds})").into());
    let mut cuts = Map::new();
    for text in conf.texts("aggregations")? {
        let (name, statistic, most_items) =
            statistic(&text).with_context(|| format!("`{text}` is no statistic"))?;
        let name = format!("{prefix}{name}");
        let cut = |most| format!("__e[{}]?.slice(0, {most})", Value::from(&*name)).into();
        cuts.extend(most_items.map(|most| (name.clone(), cut(most))));
        values.insert(name, statistic.into());
    }
    let passes_through = conf.is_on("passthrough")?;
    let aggregate = tidy(json!({
        "window": window,
        "group_by": conf.fields("groupbys")?,
        "values": values,
        "passthrough": passes_through.then_some(true),
        "keep_nesting": conf.is_on("preserveGroupBys")?.then_some(true),
    }));
    let mut steps = vec![tidy(json!({"aggregate": aggregate, "filter": filter}))];
    let cutting = (!cuts.is_empty()).then(|| json!({"eval": {"add": cuts}}));
    for mut step in cutting.into_iter().chain(assignments(conf, "add")?) {
        step["filter"] = "starttime !== undefined && endtime !== undefined".into();
        steps.push(step);
    }
    ensure!(
        !(is_final && passes_through && steps.len() > 1),
        "`final` cannot go with both `passthrough` and `add`"
    );
    steps.last_mut().filter(|_| is_final).into_iter().for_each(|last| last["final"] = true.into());
    conf.skip(&[
        "flushEventLimit",
        "flushMemLimit",
        "flushOnInputClose",
        "lagTolerance",
        "idleTimeLimit",
        "sendResetEvent",
    ]);
    conf.finish(&json!({"cumulative": false, "metricsMode": false, "sufficientStatsOnly": false, "mergeSufficientStats": false, "shouldTreatDotsAsLiterals": false}))?;
    Ok(steps)
}

/// The field and the statistic of `sum(bytes).where(ok).as(total)`, and the most items of a `list`. A name in quotes is
/// a field's there.
fn statistic(text: &str) -> Option<(String, String, Option<usize>)> {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?s)^(\w+)\((.*?)\)(\.where\(.*?\))?(?:\.as\(([^()]*)\))?(\.where\(.*\))?$")
            .expect("a valid pattern")
    });
    let found = PARTS.captures(text.trim())?;
    let (word, argument) = (&found[1], found[2].trim());
    let limited =
        argument.rsplit_once(',').and_then(|(rest, most)| Some((rest.trim(), most.trim().parse().ok()?)));
    let (argument, most_items) =
        if word == "list" { limited.unwrap_or((argument, 100)) } else { (argument, 0) };
    let bare = |name: &str| name.trim().trim_matches(['\'', '"']).to_owned();
    let is_name = argument != bare(argument) && !bare(argument).contains(['\'', '"']);
    let name = match found.get(4) {
        Some(given) => bare(given.as_str()),
        None if argument.is_empty() => word.to_owned(),
        None => format!("{}_{word}", bare(argument)),
    };
    let argument = if is_name { format!("__e[{argument}]") } else { argument.to_owned() };
    Some((
        name,
        format!("{word}({argument}){}", found.get(3).or(found.get(5)).map_or("", |own| own.as_str())),
        Some(most_items).filter(|most| *most > 0),
    ))
}
