//! A target's `field_format`.

use serde_json::{Value, json};

use crate::harness::{Finished, Sandbox};

const CEF: &str = "CEF:0|Acme|Wall|1.2|100|Port scan|7|";
const NETWORK: &str = "field_format: asim, table: T, schema: ASimNetworkSessionLogs";

fn run(sandbox: &Sandbox, properties: &str, input: &str) -> Finished {
    sandbox.write("in.log", input);
    sandbox
        .write("c.yml", format!("targets:\n- {{name: adx, properties: {{endpoint: local, {properties}}}}}"));
    sandbox.run(&["run", "in.log", "-c", "c.yml"])
}

/// The cells of table `T` that hold something, but for the time.
#[track_caller]
fn rows(properties: &str, input: &str) -> Value {
    let sandbox = Sandbox::new();
    run(&sandbox, properties, input).exits(0);
    assert_eq!(sandbox.dead_letters(), Vec::<Value>::new());
    let mut rows = sandbox.query("T");
    for row in rows.iter_mut().filter_map(Value::as_object_mut) {
        row.retain(|name, cell| name != "TimeGenerated" && !cell.is_null() && *cell != "");
    }
    rows.into()
}

#[test]
fn each_family_of_names_fills_the_same_asim_columns() {
    let expected = json!([{"SrcIpAddr": "10.0.0.1", "DstPortNumber": 443, "DvcAction": "deny"}]);
    for line in [
        r#"{"source":{"ip":"10.0.0.1"},"destination":{"port":443},"event":{"action":"deny"}}"#,
        r#"{"source.ip":"10.0.0.1","destination.port":443,"event.action":"deny"}"#,
        r#"{"src_ip":"10.0.0.1","dest_port":"443","action":"deny"}"#,
        "srcip=10.0.0.1 dstport=443 action=deny",
    ] {
        assert_eq!(rows(NETWORK, line), expected, "{line}");
    }
}

#[test]
fn a_request_is_a_url_only_in_cef() {
    let web = "field_format: asim, table: T, schema: ASimWebSessionLogs";
    let access = r#"10.0.0.2 - - [01/Jan/2024:00:00:00 +0000] "GET / HTTP/1.1" 200 5"#;
    let rows = rows(web, &format!("{CEF}src=10.0.0.1 request=http://a/b\n{access}\n"));
    assert_eq!([&rows[0]["Url"], &rows[0]["EventVendor"]], ["http://a/b", "Acme"]);
    assert_eq!(
        [&rows[1]["SrcIpAddr"], &rows[1]["AdditionalFields"]["request"]],
        ["10.0.0.2", "GET / HTTP/1.1"]
    );
}

#[test]
fn a_field_that_gets_no_column_keeps_its_name() {
    let events = [
        json!({"src": "10.0.0.1", "src_ip": "10.0.0.2", "dest": "web01"}),
        json!({"source": {"ip": "10.0.0.1", "port": 1, "geo": {"city_name": "Oslo", "x": 2}}, "SrcIpAddr": "::1"}),
        json!({"src": "10.0.0.1", "SrcIpAddr": null, "src_ip": ""}),
    ];
    let expected = json!([
        {"SrcIpAddr": "10.0.0.2", "AdditionalFields": {"src": "10.0.0.1", "dest": "web01"}},
        {"SrcIpAddr": "::1", "SrcPortNumber": 1, "SrcGeoCity": "Oslo",
            "AdditionalFields": {"source": {"ip": "10.0.0.1", "geo": {"x": 2}}}},
        {"SrcIpAddr": "10.0.0.1", "AdditionalFields": {"src_ip": ""}},
    ]);
    assert_eq!(rows(NETWORK, &events.map(|event| event.to_string()).join("\n")), expected);
}

#[test]
fn events_with_the_same_names_are_each_judged_by_their_values() {
    let cases = [
        (
            json!("10.0.0.1"),
            json!(1),
            json!({"SrcIpAddr": "10.0.0.1", "SrcPortNumber": 1, "AdditionalFields": {"src": "::1"}}),
        ),
        (
            json!("web01"),
            json!(1),
            json!({"SrcIpAddr": "::1", "SrcPortNumber": 1, "AdditionalFields": {"src_ip": "web01"}}),
        ),
        (
            json!("-"),
            json!(1u64 << 31),
            json!({"SrcIpAddr": "::1", "AdditionalFields": {"src_ip": "-", "source": {"port": 1u64 << 31}}}),
        ),
    ];
    let twice = || cases.iter().chain(&cases);
    let events =
        twice().map(|(address, port, _)| json!({"src_ip": address, "src": "::1", "source": {"port": port}}));
    let input: Vec<_> = events.map(|event| event.to_string()).collect();
    assert_eq!(rows(NETWORK, &input.join("\n")), twice().map(|(.., row)| row.clone()).collect::<Value>());
}

#[test]
fn the_config_adds_names_and_takes_them_away() {
    let properties = format!("{NETWORK}, field_map: {{peer.address: DstIpAddr, level: ''}}");
    assert_eq!(
        rows(&properties, r#"{"dst":"10.0.0.1","peer":{"address":"10.0.0.2"},"level":3}"#),
        json!([{"DstIpAddr": "10.0.0.2", "AdditionalFields": {"dst": "10.0.0.1", "level": 3}}])
    );
}

#[test]
fn cef_fills_common_security_log_and_int_twins_only_when_they_fit() {
    let line =
        format!(r"{CEF}src=10.0.0.1 externalId=a-1 cn1=5 cn2=5000000000 cn3=many dir=C:\\x note=a;b=c");
    let expected = json!([{
        "DeviceVendor": "Acme", "DeviceProduct": "Wall", "DeviceVersion": "1.2", "DeviceEventClassID": "100",
        "Activity": "Port scan", "LogSeverity": "7", "SourceIP": "10.0.0.1", "ExtID": "a-1",
        "DeviceCustomNumber1": 5, "FieldDeviceCustomNumber1": 5, "FieldDeviceCustomNumber2": 5_000_000_000u64,
        "AdditionalExtensions": r#"cn3=many;dir=C:\x;note="a;b=c";"#,
    }]);
    for setting in ["field_format: csl,", ""] {
        assert_eq!(rows(&format!("{setting} table: T, schema: CommonSecurityLog"), &line), expected);
    }
}

#[test]
fn the_default_for_common_security_log_touches_only_cef() {
    let input = r#"{"deviceVendor":"Acme","src":"10.0.0.1"} {"Activity":"a","src":"10.0.0.2"}"#;
    assert_eq!(
        rows("table: T, schema: CommonSecurityLog", &input.replace(' ', "\n")),
        json!([{"DeviceVendor": "Acme", "SourceIP": "10.0.0.1"}, {"Activity": "a"}])
    );
}

#[test]
fn csl_keeps_the_time_the_table_and_earlier_extensions() {
    let sandbox = Sandbox::new();
    let line = format!("{CEF}rt=1700000000000 SystemS3=T AdditionalExtensions=a=1 b=2");
    run(&sandbox, "field_format: csl, tables: [{table: T, schema: CommonSecurityLog}]", &line).exits(0);
    let row = &sandbox.query("T")[0];
    assert!(row["TimeGenerated"].as_str().unwrap().starts_with("2023-11-14T22:13:20"), "{row}");
    assert_eq!([&row["ReceiptTime"], &row["AdditionalExtensions"]], ["1700000000000", "a=1;b=2;"]);
}

#[test]
fn it_runs_after_the_pipelines_and_for_its_own_target_alone() {
    let sandbox = Sandbox::new();
    sandbox.write("in.log", r#"{"from":"10.0.0.1"}"#);
    let target = |name, more| {
        format!(
            "- {{name: {name}, pipelines: [p], properties: {{endpoint: local, table: {name}, {more}}}}}\n"
        )
    };
    let pipelines = "pipelines: [{name: p, functions: [{rename: {from: src}}]}]";
    let targets = target("a", "field_format: asim") + &target("b", "");
    sandbox.write("c.yml", format!("{pipelines}\ntargets:\n{targets}"));
    sandbox.run(&["run", "in.log", "-c", "c.yml"]).exits(0);
    assert_eq!([&sandbox.query("a")[0]["SrcIpAddr"], &sandbox.query("b")[0]["src"]], ["10.0.0.1"; 2]);
}

#[test]
fn a_wrong_setting_is_refused_with_its_fix() {
    for (properties, fix) in [
        ("field_format: ocsf", "use one of asim, csl"),
        ("field_format: asim, field_map: {a: SrcIpAdr}", "its nearest is `SrcIpAddr`"),
        ("field_map: {a: SrcIpAddr}", "set that to `asim` or `csl`"),
    ] {
        run(&Sandbox::new(), properties, "").exits(2).says(fix);
    }
}
