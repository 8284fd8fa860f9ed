//! The `splunk_hec` source.

use std::net::TcpListener;

use serde_json::{Value, json};

use super::{ask, collector, configure, json_of, start};
use crate::harness::{Sandbox, eventually, numbers, post};

const EVENT: &str = "/services/collector/event";
const CHANNEL: &str = "X-Splunk-Request-Channel: 0aeeac95-ac74-4aa9-b30d-6c4c0ac581ba";

fn without_nulls(mut rows: Vec<Value>) -> Vec<Value> {
    rows.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|_, cell| !cell.is_null()));
    rows
}

#[test]
fn an_event_is_parsed_and_joined_by_its_envelope() {
    let schema = "schema: '_time:datetime,host:string,envelopeHost:string,zone:string,n:long,Message:string'";
    let (sandbox, running, address) = collector("splunk_hec", "", schema);
    let body = concat!(
        r#"{"time":1767225600.25,"host":"a","fields":{"zone":"eu"},"event":{"n":1,"time":"2020-01-01T00:00:00Z"}}"#,
        r#"{"event":"n=2 host=\"b c\"","time":"1767225601"}"#,
        "\n [{\"event\":\"{\\\"n\\\":3}\", \"host\":null, \"fields\":{ }},\n",
        r#"{"event":"it broke\n  at line 4"}]"#,
    );
    let reply = post(&address, &format!("{EVENT}?host=d%22&time=1767225602"), &[], body);
    assert_eq!(reply.body, r#"{"text":"Success","code":0}"#);
    let raw = "/services/collector/raw/1.0?host=e&time=1767225603";
    assert_eq!(post(&address, raw, &[], "{\"n\":5}\nsix\n").status, 200);
    running.signal("TERM").exits(0);
    let time = |millis: u64| 1_767_225_600_000_000 + 1000 * millis;
    assert_eq!(
        without_nulls(sandbox.rows("events")),
        [
            json!({"_time": time(250), "host": "a", "zone": "eu", "n": 1}),
            json!({"_time": time(1000), "host": "b c", "envelopeHost": "d\"", "n": 2}),
            json!({"_time": time(2000), "host": "d\"", "n": 3}),
            json!({"_time": time(2000), "host": "d\"", "Message": "it broke\n  at line 4"}),
            json!({"_time": time(3000), "host": "e", "n": 5}),
            json!({"_time": time(3000), "host": "e", "Message": "six"}),
        ]
    );
}

#[test]
fn envelopes_that_are_nearly_alike_keep_their_own_values() {
    let (sandbox, running, address) =
        collector("splunk_hec", "", "schema: '_time:datetime,host:string,zone:string,n:long'");
    let (mut random, mut body, mut expected) = (fastrand::Rng::with_seed(1), String::new(), Vec::new());
    for n in 0..600u64 {
        let mut seldom = |usual: &'static str, rare| if random.u8(..12) == 0 { rare } else { usual };
        let (host, zone, has_time) = (seldom("a", "b"), seldom("eu", "us"), seldom("yes", "no") == "yes");
        let (time, seconds) = if has_time { (json!(1_767_225_601 + n), 1 + n) } else { (Value::Null, 0) };
        body += &json!({"host": host, "event": {"n": n}, "time": time, "fields": {"zone": zone}}).to_string();
        expected.push(
            json!({"_time": (1_767_225_600 + seconds) * 1_000_000, "host": host, "zone": zone, "n": n}),
        );
    }
    assert_eq!(post(&address, &format!("{EVENT}?time=1767225600"), &[], &body).status, 200);
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.rows("events"), expected);
}

#[test]
fn each_fault_gets_splunks_code_and_earlier_events_are_kept() {
    let (sandbox, running, address) =
        collector("splunk_hec", "token: t, allowed_tables: [events]", "schema: 'n:long'");
    let (token, stray) = ("Authorization: Splunk t", r#"{"event":{"n":9}}"#);
    let deep = format!("{{\"event\":{}", "[".repeat(100_000));
    for (query, headers, body, status, code, bad_event) in [
        ("", &[][..], stray, 401, 2, None),
        ("", &["Authorization: t"], stray, 401, 3, None),
        ("", &["Authorization: Splunk u"], stray, 403, 4, None),
        ("?token=t", &[], stray, 400, 16, None),
        ("?channel=x", &[token], stray, 400, 11, None),
        ("?index=other", &[token], stray, 400, 7, None),
        ("", &[token], " ", 400, 5, None),
        ("", &["Authorization: Basic eDp0"], r#"{"event":{"n":0}}"#, 200, 0, None),
        ("", &[token], r#"{"event":{"n":1}}{"event":{"n":9}"#, 400, 6, Some(1)),
        ("", &[token], r#"{"event":{"n":2}}{"host":"h"}{"event":{"n":9}}"#, 400, 12, Some(1)),
        ("", &[token], r#"{"event":""}"#, 400, 13, Some(0)),
        ("", &[token], r#"{"event":{"n":9},"fields":"{}"}"#, 400, 15, Some(0)),
        ("", &[token], r#"{"event":{"n":9},"index":"other"}"#, 400, 7, Some(0)),
        ("", &[token], &deep, 400, 6, Some(0)),
    ] {
        let reply = post(&address, &format!("{EVENT}{query}"), headers, body);
        let answer = json_of(&reply);
        let got = (reply.status, answer["code"].as_u64(), answer["invalid-event-number"].as_u64());
        assert_eq!(got, (status, Some(code), bad_event), "{query} {headers:?} {body:.80}");
    }
    assert_eq!(
        ask(&address, "GET", "/services/collector/health/1.0").body,
        r#"{"text":"HEC is healthy","code":17}"#
    );
    running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1, 2]);
}

#[test]
fn neither_a_list_nor_a_wrong_guess_takes_text_from_its_column() {
    let (sandbox, running, address) = collector("splunk_hec", "", "schema: 'host:string,Message:string'");
    assert_eq!(
        post(&address, &format!("{EVENT}?host=h"), &[], r#"{"event":[{},{}]}{"event":"a=1 b=2"}"#).status,
        200
    );
    let swelling = format!("/services/collector/raw?host={}", "h".repeat(5000));
    assert_eq!(post(&address, &swelling, &[], "x\n".repeat(10_000)).status, 413);
    running.signal("TERM").exits(0);
    assert_eq!(
        sandbox.rows("events"),
        ["[{},{}]", "a=1 b=2"].map(|text| json!({"host": "h", "Message": text}))
    );
}

#[test]
fn only_an_id_that_was_given_out_reads_true_and_only_once() {
    let (_sandbox, _running, address) = collector("splunk_hec", "", "");
    let send = |body| json_of(&post(&address, EVENT, &[CHANNEL], body))["ackId"].as_u64();
    assert_eq!([r#"{"event":"a"}"#, "{}", r#"{"event":"b"}"#].map(send), [Some(0), None, Some(1)]);
    let query = |path: &str, headers: &[&str]| json_of(&post(&address, path, headers, r#"{"acks":[1,1,2]}"#));
    let other = "/services/collector/ack?channel=00000000-0000-0000-0000-000000000001";
    assert_eq!(query(other, &[]), json!({"acks": {"1": false, "2": false}}));
    assert_eq!(query("/services/collector/ack", &[CHANNEL]), json!({"acks": {"1": true, "2": false}}));
    assert_eq!(query("/services/collector/ack", &[CHANNEL]), json!({"acks": {"1": false, "2": false}}));
    assert_eq!(query("/services/collector/ack", &[])["code"], 10);
}

#[test]
fn the_id_of_a_dropped_request_never_reads_true() {
    let sandbox = Sandbox::new();
    configure(&sandbox, "splunk_hec", "", "schema: 'n:long'");
    let (running, address) =
        start(&sandbox, &["--set", "queue.dead_letter_size=10KB", "--set", "backpressure=drop"]);
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(20_000).collect();
    let send =
        || json_of(&post(&address, EVENT, &[CHANNEL], json!({"event": noise}).to_string()))["ackId"].clone();
    eventually("the dead letters fill their store", || {
        send().is_u64() && running.output().contains("events dropped")
    });
    let dropped = send();
    let answer =
        post(&address, "/services/collector/ack", &[CHANNEL], json!({"acks": [0, dropped]}).to_string());
    assert_eq!(json_of(&answer), json!({"acks": {"0": true, dropped.to_string(): false}}));
}

#[test]
fn an_index_chooses_its_table_across_many_chunks() {
    let target = "schema: 'n:long', tables: [{table: odd, schema: 'n:long,index:string'}]";
    let (sandbox, running, address) = collector("splunk_hec", "", target);
    let event = |n: u64| json!({"index": (["main", "odd"][n as usize % 2]), "event": {"n": n}}).to_string();
    assert_eq!(post(&address, EVENT, &[], (0..20_000).map(event).collect::<String>()).status, 200);
    running.signal("TERM").exits(0);
    for (table, first) in [("events", 0), ("odd", 1)] {
        assert!(numbers(&sandbox.rows(table)).into_iter().eq((first..20_000).step_by(2)), "{table}");
    }
}

#[test]
fn a_dead_letter_is_replayed_with_its_envelope() {
    let (sandbox, running, address) = collector("splunk_hec", "", "schema: 'host:string'");
    assert_eq!(post(&address, EVENT, &[], r#"{"host":"a","event":"one\ntwo"}"#).status, 200);
    running.signal("TERM");
    configure(&sandbox, "splunk_hec", "", "schema: 'host:string,_raw:string'");
    sandbox.run(&["queue", "replay", "-c", "config.yml"]).exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"host": "a", "_raw": "one\ntwo"})]);
}

#[test]
fn a_dead_letters_envelope_is_masked_and_can_still_be_replayed() {
    let sandbox = Sandbox::new();
    let configure = |schema: &str| {
        let mask = |regex: &str| json!({"mask": {"rules": [{"regex": regex, "replace": "'*'"}]}});
        let config = json!({
            "sources": [{"name": "in", "type": "splunk_hec", "pipelines": ["hide"], "properties": {"listen": "127.0.0.1:0"}}],
            "pipelines": [{"name": "hide", "functions": [mask(r"key=\S+"), mask(r"^\d{16}$")]}],
            "targets": [{"name": "out", "properties": {"out": "out", "schema": schema}}],
        });
        sandbox.write("config.yml", config.to_string());
    };
    configure("other:string");
    let (running, address) = start(&sandbox, &[]);
    let event = r#"{"fields":{"card":4111111111111111,"url":"a?key=s3cret"},"host":"h","event":"text"}"#;
    assert_eq!(post(&address, EVENT, &[], event).status, 200);
    running.signal("TERM");
    let letters = json!(sandbox.dead_letters()).to_string();
    assert!(!letters.contains("41111111") && !letters.contains("s3cret"), "{letters}");
    configure("card:string,url:string,host:string,_raw:string");
    sandbox.run(&["queue", "replay", "-c", "config.yml"]).exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"card": "*", "url": "a?*", "host": "h", "_raw": "text"})]);
}

#[test]
fn events_that_wait_for_their_schema_keep_their_envelopes() {
    let (sandbox, cluster) = (Sandbox::new(), Sandbox::new());
    let endpoint = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let url = format!("http://{endpoint}");
    cluster.query(".create table t (host:string, n:long)");
    configure(&sandbox, "splunk_hec", "", "database: logs, table: t, max_open_time: 1s");
    let (_running, address) = start(&sandbox, &["--endpoint", &url]);
    let events = r#"{"host":"a","event":{"n":0}}{"host":"a","event":{"n":1}}{"host":"b","event":{"n":2}}"#;
    assert_eq!(post(&address, EVENT, &[], events).status, 200);

    let local = cluster.start(&["local", "--listen", &endpoint]);
    local.address();
    let rows = || sandbox.run(&["query", "t", "--endpoint", &url, "--database", "logs", "--output", "json"]);
    eventually("the rows arrive", || rows().json_lines().len() == 3);
    let expected = [("a", 0), ("a", 1), ("b", 2)].map(|(host, n)| json!({"host": host, "n": n}));
    assert_eq!(rows().json_lines(), expected);
}
