//! The `otlp` source. OpenTelemetry's own encoders, and gRPC over HTTP/2, are in the interop tests.

use prost::encoding::bytes;
use serde_json::{Value, json};

use super::{JSON, collector, json_of};
use crate::harness::post;

const PATH: &str = "/v1/logs";
const PROTOBUF: &str = "Content-Type: application/x-protobuf";

fn request(records: Value) -> String {
    json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).to_string()
}

/// Wraps `content` in a field of each number, the outermost first.
fn nest(numbers: &[u32], content: &[u8]) -> Vec<u8> {
    numbers.iter().rev().fold(content.to_vec(), |inner, number| {
        let mut outer = Vec::new();
        bytes::encode(*number, &inner, &mut outer);
        outer
    })
}

#[test]
fn records_fill_the_exporters_table() {
    let (sandbox, running, address) = collector("otlp", "", "tables: [{table: OTELLogs, schema: OTELLogs}]");
    let attribute = |key: &str, value: Value| json!({"key": key, "value": value});
    let records = json!([
        {
            "timeUnixNano": "1767225600123456789", "observedTimeUnixNano": 1_767_225_601_000_000_000_u64,
            "severityNumber": 17, "severityText": "ERROR", "body": {"stringValue": "a \"b\"\nc"},
            "traceId": "5B8EFFF798038103D269B633813FC60C", "spanId": "eee19b7ec3c1b174", "new": [{"x": null}],
            "attributes": [
                attribute("int", json!({"intValue": "-9223372036854775808"})),
                attribute("nan", json!({"doubleValue": "NaN"})),
                attribute("list", json!({"arrayValue": {"values": [{"doubleValue": 1.5}, {"boolValue": false}, {}]}})),
                attribute("bytes", json!({"bytesValue": "-_8"})),
                attribute("scope.name", json!({"stringValue": "hidden"})),
            ],
        },
        {
            "observed_time_unix_nano": "1767225602000000000", "severityNumber": "SEVERITY_NUMBER_WARN2",
            "spanId": "0000000000000000", "traceId": null,
            "body": {"kvlistValue": {"values": [attribute("k", json!({"doubleValue": 2}))]}},
        },
    ]);
    let body = json!({"resourceLogs": [{
        "scopeLogs": [{"logRecords": records, "scope": {"name": "app", "version": ""}}],
        "resource": {"attributes": [attribute("service.name", json!({"stringValue": "shop"}))]},
    }]});
    let reply = post(&address, PATH, &["Content-Type: application/json; charset=utf-8"], body.to_string());
    assert_eq!((reply.status, &reply.body[..]), (200, "{}"));
    running.signal("TERM").exits(0);
    let attributes = r#"{"int":-9223372036854775808,"nan":"NaN","list":[1.5,false,null],"bytes":"+/8=","scope.name":"app"}"#;
    assert_eq!(
        sandbox.rows("OTELLogs"),
        [
            json!({
                "Timestamp": 1_767_225_600_123_456_u64, "ObservedTimestamp": 1_767_225_601_000_000_u64,
                "TraceID": "5b8efff798038103d269b633813fc60c", "SpanID": "eee19b7ec3c1b174",
                "SeverityText": "ERROR", "SeverityNumber": 17, "Body": "a \"b\"\nc",
                "ResourceAttributes": r#"{"service.name":"shop"}"#, "LogsAttributes": attributes,
            }),
            json!({
                "Timestamp": 1_767_225_602_000_000_u64, "ObservedTimestamp": 1_767_225_602_000_000_u64,
                "TraceID": "", "SpanID": "", "SeverityText": "", "SeverityNumber": 14, "Body": r#"{"k":2}"#,
                "ResourceAttributes": r#"{"service.name":"shop"}"#, "LogsAttributes": r#"{"scope.name":"app"}"#,
            }),
        ]
    );
}

#[test]
fn a_table_of_ones_own_takes_the_time_and_single_attributes() {
    let target = "schema: 'TimeGenerated:datetime,User:string', columns: {User: LogsAttributes.user.name}";
    let (sandbox, running, address) = collector("otlp", "", target);
    let user = json!([{"key": "user.name", "value": {"stringValue": "ada"}}]);
    let records = json!([{"timeUnixNano": "1767225600000000000", "attributes": user}, {}]);
    let answer = json_of(&post(&address, PATH, &[JSON], request(records)));
    assert_eq!(answer["partialSuccess"]["rejectedLogRecords"], 1, "{answer}");
    running.signal("TERM");
    assert_eq!(sandbox.rows("events"), [json!({"TimeGenerated": 1_767_225_600_000_000_u64, "User": "ada"})]);
}

#[test]
fn broken_text_and_a_huge_number_do_not_cost_a_request() {
    let (sandbox, running, address) = collector("otlp", "", "schema: 'Body:string,SeverityNumber:int'");
    let values: [&[u8]; 3] = [
        br#""stringValue":"cut \ud83d""#,
        b"\"stringValue\":\"caf\xff 1\"",
        br#""doubleValue":100000000000000000000"#,
    ];
    let template = request(json!([{"severityNumber": 9, "body": {"X": 0}}]));
    let (before, after) = template.split_once(r#""X":0"#).unwrap();
    for value in values {
        let reply = post(&address, PATH, &[JSON], [before.as_bytes(), value, after.as_bytes()].concat());
        assert_eq!(reply.status, 200, "{reply:?}");
    }
    running.signal("TERM").exits(0);
    let rows =
        ["cut \u{fffd}", "caf\u{fffd} 1", "1e+20"].map(|body| json!({"Body": body, "SeverityNumber": 9}));
    assert_eq!(sandbox.rows("events"), rows);
}

#[test]
fn a_bad_request_is_refused_whole() {
    let (sandbox, running, address) = collector("otlp", "", "schema: 'Body:string'");
    let good = nest(&[1, 2, 2, 5, 1], b"caf\xff");
    let deep = nest(&[&[1, 2, 2, 5][..], &[5, 1].repeat(2000)].concat(), b"");
    let resource = nest(&[1, 1, 1], &[b'k'; 100_000]);
    let swelling = nest(&[1], &[resource, nest(&[2], &nest(&[2], b"").repeat(2000))].concat());
    let deep_json =
        request(json!([{"body": "X"}])).replace("\"X\"", &r#"{"arrayValue":{"values":["#.repeat(9000));
    for (header, body, status, reason) in [
        (PROTOBUF, [&good[..], &good[..5]].concat(), 400, "cut off"),
        (PROTOBUF, [good.clone(), deep].concat(), 400, "nested"),
        (PROTOBUF, swelling, 413, "send fewer"),
        (JSON, deep_json.into(), 400, "nested"),
        (JSON, format!("[{}0]", "0,".repeat(9_000_000)).into(), 413, "send fewer"),
        (JSON, request(json!([{}])).replace("}]}]}]}", "}]}]").into(), 400, "not JSON"),
        (JSON, request(json!([{"body": {"intValue": 1.5}}])).into(), 400, "`intValue` must be a whole"),
        (
            JSON,
            request(json!([{}, {"traceId": "W47/95gDgQPSabYzgT/GDA=="}])).into(),
            400,
            "`traceId` must be in hex",
        ),
        (JSON, request(json!({})).into(), 400, "not a JSON array"),
        ("Content-Type: text/plain", good.clone(), 415, "Content-Type"),
    ] {
        let reply = post(&address, PATH, &[header], body);
        assert!(reply.status == status && reply.body.contains(reason), "{reason}: {reply:?}");
    }
    assert_eq!(post(&address, "/v1/traces", &[PROTOBUF], &good).status, 404);
    let reply = post(&address, PATH, &[PROTOBUF], &good);
    assert!(reply.status == 200 && reply.body.is_empty() && reply.head.contains("x-protobuf"), "{reply:?}");
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"Body": "caf\u{fffd}"})]);
}
