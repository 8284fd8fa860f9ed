//! Nothing is allocated for each event between a chunk's text and its columns.

use std::sync::Arc;

use adxflow::config::Config;
use adxflow::plan::{Catalog, KnownSchemas, Plan};
use adxflow::rows::{Slicer, Worker};
use adxflow::source::Framer;
use serde_json::{Value, json};

use crate::harness::Sandbox;

const FEW_EVENTS: u64 = 300;
const MANY_EVENTS: u64 = 2400;
/// A buffer that doubles as it fills is allocated a few times more.
const SPARE_ALLOCATIONS: u64 = 100;
const SCHEMA: &str = "Timestamp:datetime,n:long,s:string,r:real,d:dynamic,UserName:string,message:string,\
    request:string,AdditionalFields:dynamic";

const JSON: &str =
    r#"{"ts":"2026-03-02T08:00:00.@Z","n":@,"s":"a\n@","r":@.5,"d":[@],"user":{"name":"u@"},"more":@}"#;
const PAIRS: &str = r#"time=2026-03-02T08:00:00Z n=@ s="a \"@\"" r=@.5 more=@"#;
const ACCESS: &str = r#"10.0.0.1 - u@ [02/Mar/2026:08:00:00 +0100] "GET /@ HTTP/1.1" 200 @ "-" "a \"b\"""#;
const SYSLOG: &str = r#"<13>1 2026-03-02T08:00:00Z host app @ - [id k="@"] said @"#;
const OLD_SYSLOG: &str = "<13>Mar  2 08:00:00 host app[@]: said @";
const CEF: &str = r"<13>Mar  2 08:00:00 host CEF:0|a|b|1|@|name|5|rt=177243840@ n=@ s=a b\=@";
const LEEF: &str = "LEEF:1.0|a|b|1|@|n=@\ts=a b@";
const XML: &str = r#"<e n="@"><s>a &amp; @</s><d><x k="@"/><x><![CDATA[@]]></x></d></e>"#;
const WINDOWS: &str = "<Event xmlns='e'><System><EventID>@</EventID></System>\
    <EventData><Data Name='n'>@</Data><Data>said @</Data></EventData></Event>";

/// `parser` reads `header` and then copies of `lines`, in which `@` is replaced by a number.
fn assert_no_growth(parser: &str, functions: Value, header: &str, lines: &[&str]) {
    let plan = plan(parser, functions);
    let mut worker = Worker::default();
    let mut allocations = |events: u64| {
        let records = (0..events).zip(lines.iter().cycle());
        let records = records.map(|(number, line)| line.replace('@', &format!("1{number:03}")) + "\n");
        let text = header.to_owned() + &records.collect::<String>();
        let mut framer =
            Framer::new(text.as_bytes(), plan.sources["input"].clone(), Arc::default(), text.len());
        let counted = allocation_counter::measure(|| {
            let mut chunk = framer.next_piece().unwrap().unwrap().chunk;
            let output = worker.process(&plan, &mut chunk, &mut Slicer::default()).unwrap();
            assert_eq!((output.tallies[0].accepted, output.first_problem), (events, None), "{lines:?}");
        });
        counted.count_total
    };
    // The first chunk teaches the worker its names.
    allocations(MANY_EVENTS);
    let (few, many) = (allocations(FEW_EVENTS), allocations(MANY_EVENTS));
    assert!(few > 0, "nothing is counted");
    assert!(many <= few + SPARE_ALLOCATIONS, "{parser} on {lines:?}: {few} allocations grow to {many}");
}

fn plan(parser: &str, functions: Value) -> Arc<Plan> {
    let pipelines = if functions == json!([]) { json!([]) } else { json!(["steps"]) };
    let config = json!({
        "sources": [{"name": "input", "type": "stdin", "parser": parser, "pipelines": pipelines}],
        "pipelines": [{"name": "steps", "functions": functions}],
        "targets": [{"name": "adx", "properties": {"endpoint": "local", "schema": SCHEMA}}],
    });
    let sandbox = Sandbox::new();
    sandbox.write("config.yaml", config.to_string());
    let mut plan = Plan::compile(&Config::load(Some(&sandbox.path("config.yaml")), &[]).unwrap()).unwrap();
    Arc::make_mut(&mut plan.targets[0]).learn(Some(&Catalog::new()), &KnownSchemas::new());
    Arc::new(plan)
}

#[test]
fn no_parser_allocates_for_each_event() {
    let logs = [
        ("json", "", JSON),
        ("csv", "n,s,r\n", r#"@,"a, ""@""",@.5"#),
        ("tsv", "n\ts\tr\n", "@\ta @\t@.5"),
        ("elff", "#Fields: date time n s\n", "2026-03-02 08:00:00 @ a@"),
        ("kv", "", PAIRS),
        ("clf", "", ACCESS),
        ("syslog", "", SYSLOG),
        ("syslog", "", OLD_SYSLOG),
        ("cef", "", CEF),
        ("leef", "", LEEF),
        ("xml", "", XML),
        ("xml", "<Events>", WINDOWS),
        ("none", "", "said @"),
    ];
    for (parser, header, line) in logs {
        assert_no_growth(parser, json!([]), header, &[line]);
    }
}

#[test]
fn detection_does_not_allocate_for_each_event() {
    assert_no_growth("auto", json!([]), "", &[JSON, PAIRS, ACCESS, SYSLOG, OLD_SYSLOG, CEF, LEEF, XML]);
}

#[test]
fn a_pipeline_does_not_allocate_for_each_event() {
    let functions = json!([
        {"drop": {}, "filter": "n < 0 || s.startsWith('x')"},
        {"eval": {"add": {"message": "`${user.name}/${n * 2}`.toUpperCase()", "large": "r > 1500"}}},
        {"rename": {"more": "request"}},
    ]);
    assert_no_growth("json", functions, "", &[JSON]);
}

#[test]
fn a_mask_does_not_allocate_for_each_match() {
    let rules = json!([{"regex": r"(u|said )\d+", "replace": "g1 + '*'"}, {"regex": r#"more\W+\d+"#, "replace": "'X'"}]);
    for fields in [json!(["*"]), json!(["user.name", "message", "more"])] {
        let functions = json!([{"mask": {"rules": rules, "fields": fields}}]);
        assert_no_growth("auto", functions, "", &[JSON, PAIRS, ACCESS, OLD_SYSLOG, CEF]);
    }
}

#[test]
fn edits_of_nested_values_do_not_allocate_for_each_event() {
    let functions = json!([
        {"eval": {"add": {"user.id": "d[0]", "d": "{of: user, parts: s.split('a')}"}, "remove": ["d.of.name"]}},
        {"rename": {"more": "user.more"}},
        {"unroll": {"field": "d.parts"}},
    ]);
    assert_no_growth("json", functions, "", &[JSON]);
}

#[test]
fn patterns_do_not_allocate_for_each_event() {
    let functions = json!([{"timestamp": {"regex": "took (\\d+)"}}, {"parser": {"type": "grok", "pattern": "%{WORD:s} %{INT:n} %{GREEDYDATA:message}"}}]);
    assert_no_growth("none", functions, "", &["took @ ms for u@"]);
}
