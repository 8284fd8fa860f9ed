//! Vendors' formats, and the routes that go by them.

use serde_json::{Value, json};

use crate::harness::Sandbox;

/// Each has a made-up `line`, its `product`, its ASIM `table`, and some `cells` of its row there.
const CASES: &str = include_str!("../fixtures/products.ndjson");
const FIREWALL_LOG: &str = include_str!("../../examples/vendors.log");
const MANDATORY: [&str; 9] = [
    "EventCount",
    "EventStartTime",
    "EventEndTime",
    "EventType",
    "EventResult",
    "EventSeverity",
    "EventVendor",
    "EventProduct",
    "EventSchemaVersion",
];

fn firewall_line(index: usize) -> &'static str {
    FIREWALL_LOG.lines().nth(index).unwrap()
}

#[track_caller]
fn run(config: &str, input: &str, flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", input);
    sandbox.write("c.yml", config);
    sandbox.run(&[&["run", "in.log", "-c", "c.yml"], flags].concat()).exits(0);
    sandbox
}

fn with_functions(functions: &str) -> String {
    format!("pipelines: [{{name: p, functions: [{functions}]}}]\nroutes: [{{pipelines: [p]}}]")
}

#[test]
fn each_product_of_a_mixed_stream_fills_its_own_table_and_the_asim_table_that_suits_it() {
    let cases: Vec<Value> = CASES.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let lines = Vec::from_iter(cases.iter().map(|case| case["line"].as_str().unwrap()));
    let sandbox = run("routes: [{tables: [asim, products]}]", &lines.join("\n"), &[]);
    let mut tables = std::collections::HashMap::new();
    for case in &cases {
        let mut next_row = |name: &Value| {
            let rows = tables.entry(name.clone()).or_insert_with(|| sandbox.query(name.as_str().unwrap()));
            assert!(!rows.is_empty(), "{name} lacks {case}");
            rows.remove(0)
        };
        next_row(&case["product"]);
        let row = next_row(&case["table"]);
        for (column, cell) in case["cells"].as_object().unwrap() {
            assert_eq!(&row[column], cell, "{column} of {}", case["line"]);
        }
        assert_eq!(row["Type"], case["table"]);
        for column in MANDATORY {
            assert!(!row[column].is_null() && row[column] != "", "{column} of {}", case["line"]);
        }
    }
    assert!(tables.values().all(Vec::is_empty), "{tables:?}");
}

#[test]
fn the_manuals_firewall_job_sends_each_line_to_its_tables() {
    let sandbox = Sandbox::new();
    sandbox.write("examples/vendors.log", FIREWALL_LOG);
    sandbox.write("c.yml", include_str!("../../examples/firewall.yml"));
    sandbox.run(&["run", "-c", "c.yml"]).exits(0);
    let counts = [
        ("ASimNetworkSessionLogs", 6),
        ("palo_alto_traffic", 1),
        ("palo_alto_threat", 1),
        ("cisco_asa", 2),
        ("fortigate", 1),
        ("check_point", 1),
        ("sshd", 1),
        ("CommonSecurityLog", 1),
        ("Syslog", 1),
    ];
    assert_eq!(counts.map(|(table, _)| (table, sandbox.rows(table).len())), counts);
    assert_eq!(sandbox.files("out").len(), counts.len());
    assert_eq!(sandbox.rows("CommonSecurityLog")[0]["SourceIP"], "198.51.100.26");
}

#[test]
fn a_payload_has_its_types_and_is_stored_twice_only_if_asked() {
    let line = firewall_line(0);
    let payload = line.split_once("pa-1 ").unwrap().1;
    let row = run("{}", line, &[]).query("events").remove(0);
    let cells = ["serial_number", "bytes_sent", "rule_uuid", "message"].map(|name| row.get(name).cloned());
    let uuid = "5f0c9a52-0000-4000-8000-000000000001";
    assert_eq!(cells, [Some(json!("007100000001")), Some(json!(1000)), Some(json!(uuid)), None]);

    let declared = run("{}", line, &["--schema", "message:string,bytes:long"]).query("events");
    assert_eq!(declared, [json!({"message": payload, "bytes": 3000})]);
    let read = run(&with_functions("{eval: {add: {size: message.length, from: __product}}}"), line, &[]);
    let row = read.query("events").remove(0);
    assert_eq!((&row["size"], &row["from"]), (&json!(payload.len()), &json!("palo_alto_traffic")));
    assert_eq!(row.get("message"), None);
    let kept = run(&with_functions("{eval: {keep: [message]}}"), line, &[]).query("events");
    assert_eq!(kept[0]["message"], payload);
}

#[test]
fn a_pan_os_parser_reads_each_line_by_its_own_type() {
    let input = [firewall_line(0), firewall_line(1), firewall_line(0)].join("\n");
    let flags = ["--parser", "palo_alto_traffic", "--schema", "bytes:long,url_filename:string"];
    let traffic = json!({"bytes": 3000, "url_filename": ""});
    assert_eq!(
        run("{}", &input, &flags).query("events"),
        [traffic.clone(), json!({"bytes": null, "url_filename": "example.net/a,b"}), traffic]
    );
}

#[test]
fn a_mask_of_the_message_reaches_what_a_product_has_cut_from_it() {
    let input = [firewall_line(0), &firewall_line(7).replace("user test", "user kim")].join("\n");
    let bare = "%ASA-5-111008: User 'kim' executed the 'login' command.";
    for setting in
        ["", "fields: [message],", "fields: [message], plain: true,", "fields: [_raw], plain: true,"]
    {
        let mask = format!("{{mask: {{{setting} rules: [{{regex: kim, replace: \"'X'\"}}]}}}}");
        let rows = run(&with_functions(&mask), &input, &[]).query("events");
        assert_eq!([&rows[0]["source_user"], &rows[1]["user"]], ["corp\\X", "X"], "{setting}");
        assert!(!json!(rows).to_string().contains("kim"), "{setting} {rows:?}");
        if !setting.contains("[message], plain") {
            let row = run(&with_functions(&mask), bare, &[]).query("events").remove(0);
            assert_eq!([&row["user"], &row["Message"]], ["X", &bare.replace("kim", "X")], "{setting}");
        }
    }
}

#[test]
fn a_pipelines_own_extraction_beats_the_products() {
    for setting in ["", "collect: true,"] {
        let function =
            format!(r"{{regex_extract: {{{setting} source_field: message, regex: 'for (?<user>\S+)'}}}}");
        assert_eq!(
            run(&with_functions(&function), firewall_line(7), &[]).query("events")[0]["user"],
            "invalid"
        );
    }
}

#[test]
fn a_line_that_only_starts_like_a_product_keeps_its_words() {
    let texts = [
        r#"[user:"kim"] card declined"#,
        r#"[a:"1"; b:"2"] card declined"#,
        "1,2 things,a b,SYSTEM, is down",
    ];
    let input = texts.map(|text| format!("<14>Dec 14 10:15:00 web-1 app: {text}")).join("\n");
    let rows = run("{}", &input, &[]).query("events");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["message"])), texts);
}

#[test]
fn a_pipeline_that_runs_the_librarys_parser_still_chooses_the_fields() {
    let parser = "{parser: {library: palo_alto_traffic, source_field: message, keep: [bytes]}}";
    let row = run(&with_functions(parser), firewall_line(0), &[]).query("events").remove(0);
    assert_eq!((row.get("bytes"), row.get("source_user")), (Some(&json!(3000)), None));
    let unused = run(&format!("pipelines: [{{name: p, functions: [{parser}]}}]"), firewall_line(0), &[]);
    assert_eq!(unused.query("events")[0]["source_user"], "corp\\kim");
}

#[test]
fn a_printed_product_can_be_changed_and_one_can_be_added_or_turned_off() {
    let printed = Sandbox::new().run(&["generate", "product", "sshd"]).exits(0).stdout;
    let others = r#"  - {name: cisco_asa, disabled: true}
  - name: cron
    detect: [{appname: cron$, message: job}]
    functions: [{regex_extract: {source_field: message, regex: 'job (?<state>\w+)'}}]
    asim: [{schema: AuditEvent, fields: {Operation: state}}]
routes: [{tables: [asim]}]"#;
    let input = [2, 7, 8].map(firewall_line).join("\n");
    let sandbox = run(&(printed.replace("OpenSSH", "Ours") + others), &input, &[]);
    assert_eq!(sandbox.query("ASimAuthenticationEventLogs")[0]["EventProduct"], "Ours");
    assert_eq!(sandbox.query("ASimAuditEventLogs")[0]["Operation"], "started");
    let rest = sandbox.query("events");
    assert_eq!((rest.len(), &rest[0]["host"], rest[0].get("logid")), (1, &json!("asa-1"), None));
}

#[test]
fn a_wrong_product_or_route_is_refused_with_its_fix() {
    for (config, fix) in [
        ("routes: [{tables: [cisco]}]", "use asim, products, ASimNetworkSessionLogs"),
        ("routes: [{tables: [asim], table: T}]", "remove one"),
        (
            "pipelines: [{name: p, functions: [{aggregate: {window: 1s, values: {n: count()}}}]}]\n\
             routes: [{tables: [asim], pipelines: [p]}]",
            "give that a route with a `table`",
        ),
        ("products: [{name: a}]", "`detect` needs at least one entry"),
        ("products: [{name: a, detect: [{m: '(?=x)'}]}]", "product `a`: `detect`: `m`"),
        (
            "products: [{name: a, detect: [{m: x}], functions: [{drop: {}}]}]",
            "move any other function to a pipeline",
        ),
        ("products: [{name: a, detect: [{m: x}], field_map: {m: SrcIp}}]", "its nearest is"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("in.log", "a");
        sandbox.write("c.yml", config);
        sandbox.run(&["run", "in.log", "-c", "c.yml"]).exits(2).says(fix);
    }
}
