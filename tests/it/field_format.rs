//! The formats of Sentinel's tables, and a target's `field_format`.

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

/// Every row of an ASIM table has these.
const SUPPLIED: [&str; 10] = [
    "Type",
    "Dvc",
    "EventCount",
    "EventStartTime",
    "EventEndTime",
    "EventType",
    "EventResult",
    "EventSeverity",
    "EventProduct",
    "EventSchemaVersion",
];

/// The cells of table `T` that hold something, but for the time and those that any event would get.
#[track_caller]
fn rows(properties: &str, input: &str) -> Value {
    let sandbox = Sandbox::new();
    run(&sandbox, properties, input).exits(0);
    assert_eq!(sandbox.dead_letters(), Vec::<Value>::new());
    let mut rows = sandbox.query("T");
    for row in rows.iter_mut().filter_map(Value::as_object_mut) {
        row.retain(|name, cell| {
            name != "TimeGenerated" && !cell.is_null() && *cell != "" && *cell != "Unknown"
        });
        if row.contains_key("EventSchemaVersion") {
            row.retain(|name, _| !SUPPLIED.contains(&&name[..]));
        }
    }
    rows.into()
}

#[test]
fn each_family_of_names_fills_the_same_asim_columns() {
    let expected = json!([{"SrcIpAddr": "10.0.0.1", "DstPortNumber": 443, "DvcAction": "Deny", "DvcOriginalAction": "deny"}]);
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
        ("field_format: csl, field_map: {a: SrcIpAddr}", "the format has no column `SrcIpAddr`"),
    ] {
        run(&Sandbox::new(), properties, "").exits(2).says(fix);
    }
}

#[test]
fn asim_gets_its_words_and_mandatory_cells_but_keeps_those_that_are_given() {
    let sandbox = Sandbox::new();
    let input = r#"{"ts":"2026-12-14T10:00:00Z","proto":17,"action":"blocked","type":"x","start":"soon"}
{"ts":"2026-12-14T10:00:00Z","action":"odd","EventResult":"Partial","EventCount":3,"direction":"in"}"#;
    run(&sandbox, "table: T, schema: ASimNetworkSessionLogs", input).exits(0);
    let columns = ["NetworkProtocol", "DvcAction", "EventResult", "EventCount", "NetworkDirection", "Type"];
    let rows = sandbox.query("T");
    assert_eq!(
        Value::from_iter(rows.iter().map(|row| json!(columns.map(|column| &row[column])))),
        json!([
            ["UDP", "Deny", "Failure", 1, "", "ASimNetworkSessionLogs"],
            ["", "", "Partial", 3, "Inbound", "ASimNetworkSessionLogs"]
        ])
    );
    assert_eq!(rows[0]["EventStartTime"], rows[0]["TimeGenerated"]);
    let others = &rows[0]["AdditionalFields"];
    assert_eq!(
        [&others["type"], &others["OriginalEventStartTime"], &rows[1]["DvcOriginalAction"]],
        ["x", "soon", "odd"]
    );
}

#[test]
fn syslog_gets_the_header_and_the_whole_message_whatever_its_format() {
    let input = "<38>Dec 14 10:00:00 web1 sshd[41]: Server listening\n<131>Dec 14 10:00:00 web2 app: host=db a=1\nno header";
    let mut rows = rows("table: T, schema: Syslog", input);
    for row in rows.as_array_mut().unwrap().iter_mut().filter_map(Value::as_object_mut) {
        assert!(row.remove("EventTime").is_some());
        assert_eq!(row.remove("Type").unwrap(), "Syslog");
    }
    let expected = json!([
        {"Computer": "web1", "HostName": "web1", "Facility": "auth", "SeverityLevel": "info", "ProcessName": "sshd",
            "ProcessID": 41, "SyslogMessage": "Server listening"},
        {"Computer": "web2", "HostName": "web2", "Facility": "local0", "SeverityLevel": "err", "ProcessName": "app",
            "SyslogMessage": "host=db a=1"},
        {"SyslogMessage": "no header"},
    ]);
    assert_eq!(rows, expected);
}

#[test]
fn syslog_does_not_bring_back_a_value_that_a_pipeline_has_hidden() {
    let mask = "{mask: {plain: true, fields: [pin], rules: [{regex: .+, replace: \"''\"}]}}";
    for function in
        ["{eval: {remove: [pin]}}", "{eval: {add: {pin: undefined}}}", "{rename: {pin: __x}}", mask]
    {
        let sandbox = Sandbox::new();
        let header = "<38>Dec 14 10:00:00 web1 app:";
        sandbox.write("in.log", format!("{header} user=kim pin=7391\n{header} a=1 b=2"));
        sandbox.write("c.yml", format!("pipelines: [{{name: p, functions: [{function}]}}]"));
        sandbox.run(&["run", "in.log", "-c", "c.yml", "--pipeline", "p", "--schema", "Syslog"]).exits(0);
        let rows = sandbox.query("events");
        let left = rows[0]["SyslogMessage"].as_str().unwrap();
        assert!(left.contains(r#""user":"kim""#) && !left.contains("7391"), "{function}: {left}");
        assert_eq!([&rows[0]["Computer"], &rows[1]["SyslogMessage"]], ["web1", "a=1 b=2"]);
    }
}

#[test]
fn a_record_cannot_name_its_own_sender_in_syslog() {
    let rows = rows(
        "table: T, schema: Syslog",
        r#"{"message":"a","__sender":"192.0.2.9","__header":{"message":"z"}}"#,
    );
    assert_eq!((&rows[0]["SyslogMessage"], rows[0].get("HostIP")), (&json!("a"), None));
}

#[test]
fn asims_times_reach_an_inferred_table_and_an_overflow_column() {
    let input = r#"{"ts":"2026-12-14T10:00:00Z","action":"deny"}"#;
    for schema in ["", ", schema: 'DvcAction:string,AdditionalFields:dynamic'"] {
        let sandbox = Sandbox::new();
        run(&sandbox, &format!("field_format: asim, table: T{schema}"), input).exits(0);
        let row = &sandbox.query("T")[0];
        let time = row.get("EventEndTime").unwrap_or(&row["AdditionalFields"]["EventEndTime"]);
        assert!(time.as_str().unwrap().starts_with("2026-12-14T10:00:00"), "{row}");
    }
}

#[test]
fn a_table_is_known_by_its_columns_and_its_other_columns_still_fill() {
    let line = "<38>Dec 14 10:00:00 web1 app: up";
    let table = "table: T, schema: 'SyslogMessage:string,Facility:string,SeverityLevel:string,Host:string'";
    assert_eq!(
        rows(table, line),
        json!([{"SyslogMessage": "up", "Facility": "auth", "SeverityLevel": "info", "Host": "web1"}])
    );
    assert_eq!(
        rows(&format!("{table}, field_format: none"), line),
        json!([{"Facility": "4", "Host": "web1"}])
    );
}

#[test]
fn each_shipper_of_windows_events_fills_both_of_their_tables() {
    let xml = "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System><Provider Name='Audit'/>\
        <EventID>4624</EventID><Channel>Security</Channel><Computer>pc-1</Computer></System><EventData>\
        <Data Name='TargetUserName'>kim</Data><Data Name='LogonType'>3</Data><Data Name='Rare'>x</Data></EventData></Event>";
    let nxlog = json!({"EventID": 4624, "SourceName": "Audit", "Channel": "Security", "Hostname": "pc-1",
        "TargetUserName": "kim", "LogonType": "3", "Rare": "x"});
    let winlogbeat = json!({"type": "log", "winlog": {"event_id": "4624", "provider_name": "Audit", "channel": "Security",
        "computer_name": "pc-1", "event_data": {"TargetUserName": "kim", "LogonType": "3", "Rare": "x"}}});
    let input = format!("{xml}\n{nxlog}\n{winlogbeat}");
    let [security, windows] =
        ["SecurityEvent", "WindowsEvent"].map(|schema| rows(&format!("table: T, schema: {schema}"), &input));
    for (security, windows) in (0..3).map(|index| (&security[index], &windows[index])) {
        let columns = ["EventID", "Computer", "EventSourceName", "Account", "LogonTypeName", "Type"];
        assert_eq!(
            json!(columns.map(|column| &security[column])),
            json!([4624, "pc-1", "Audit", "kim", "3 - Network", "SecurityEvent"])
        );
        assert!(security["EventData"].as_str().unwrap().contains(r#""Rare":"x""#), "{security}");
        let cells = [&windows["Provider"], &windows["Computer"], &windows["EventData"]["TargetUserName"]];
        assert_eq!(cells, ["Audit", "pc-1", "kim"]);
    }
}
