//! The sources that speak other products' protocols, and what they all promise.

mod elasticsearch;
mod hec;
mod otlp;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::harness::{Reply, Running, Sandbox, eventually, gzip, post};

const JSON: &str = "Content-Type: application/json";

/// For each type, its path and a request of one event, which has a field or a body of `one`.
pub const REQUESTS: [(&str, &str, &str); 3] = [
    ("splunk_hec", "/services/collector", r#"{"event":{"Body":"one"}}"#),
    ("elasticsearch", "/_bulk", "{\"index\":{}}\n{\"Body\":\"one\"}\n"),
    (
        "otlp",
        "/v1/logs",
        r#"{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"one"}}]}]}]}"#,
    ),
];

/// Writes `config.yml`. `properties` are the source's, and `target` those of a target that writes to a folder.
fn configure(sandbox: &Sandbox, kind: &str, properties: &str, target: &str) {
    let source = format!("{{name: in, type: {kind}, properties: {{listen: '127.0.0.1:0', {properties}}}}}");
    let target = format!("{{name: out, properties: {{out: out, {target}}}}}");
    sandbox.write("config.yml", format!("sources: [{source}]\ntargets: [{target}]\n"));
}

fn start(sandbox: &Sandbox, flags: &[&str]) -> (Running, String) {
    let running = sandbox.start(&[&["run", "-c", "config.yml"], flags].concat());
    let address = running.address();
    (running, address)
}

fn collector(kind: &str, properties: &str, target: &str) -> (Sandbox, Running, String) {
    let sandbox = Sandbox::new();
    configure(&sandbox, kind, properties, target);
    let (running, address) = start(&sandbox, &[]);
    (sandbox, running, address)
}

/// A request with no body.
fn ask(address: &str, method: &str, path: &str) -> Reply {
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "{method} {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.to_owned() }
}

fn json_of(reply: &Reply) -> Value {
    serde_json::from_str(&reply.body).unwrap_or_else(|_| panic!("{reply:?}"))
}

#[test]
fn what_was_acknowledged_survives_a_kill() {
    for (kind, path, body) in REQUESTS {
        let (sandbox, running, address) = collector(kind, "", "schema: 'Body:string'");
        assert_eq!(post(&address, path, &[JSON, "Content-Encoding: gzip"], gzip(body)).status, 200, "{kind}");
        running.signal("KILL");
        sandbox.run(&["run", "--out", "out"]).exits(0);
        assert_eq!(sandbox.rows("events"), [json!({"Body": "one"})], "{kind}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_body_in_tiny_chunks_takes_little_memory() {
    let (sandbox, running, address) = collector("http", "", "schema: '_raw:string'");
    let peak_kb = || -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
        status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    assert_eq!(post(&address, "/", &[], "first").status, 200);
    let (before, mut stream) = (peak_kb(), TcpStream::connect(&address).unwrap());
    let head = "POST / HTTP/1.1\r\nHost: h\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n";
    stream.write_all([head, &"1\r\nx\r\n".repeat(1_000_000), "0\r\n\r\n"].concat().as_bytes()).unwrap();
    assert!(std::io::read_to_string(stream).unwrap().starts_with("HTTP/1.1 200"));
    assert!(peak_kb() - before < 36 << 10, "{before} KB became {}", peak_kb());
    running.signal("TERM").exits(0);
    assert!(sandbox.rows("events").contains(&json!({"_raw": "x".repeat(1_000_000)})));
}

#[test]
fn a_refused_request_leaves_nothing_behind() {
    let padding = gzip(vec![b' '; 65 << 20]);
    for (kind, path, body) in REQUESTS {
        let (sandbox, running, address) = collector(kind, "token: s3cret", "schema: 'Body:string'");
        let token = "Authorization: Bearer s3cret";
        for (headers, body, statuses) in [
            (&[JSON][..], body.into(), &[401][..]),
            (&[JSON, "Authorization: Bearer s3cre"], body.into(), &[401, 403]),
            (&[JSON, token, "Content-Encoding: br"], body.into(), &[415]),
            (&[JSON, token, "Content-Encoding: gzip"], body.into(), &[400]),
            (&[JSON, token, "Content-Length: 70000000"], Vec::new(), &[413]),
            (&[JSON, token, "Content-Encoding: gzip"], [gzip(body), padding.clone()].concat(), &[413]),
        ] {
            let reply = post(&address, path, headers, body);
            assert!(statuses.contains(&reply.status), "{kind} {headers:?}: {reply:?}");
        }
        assert!(!running.signal("TERM").exits(0).stderr.contains("s3cre"));
        assert!(sandbox.rows("events").is_empty(), "{kind}");
    }
}

#[test]
fn a_full_queue_gets_a_status_that_senders_retry() {
    for ((kind, path, body), status) in REQUESTS.into_iter().zip([503, 429, 503]) {
        let sandbox = Sandbox::new();
        configure(&sandbox, kind, "", "schema: 'n:long'");
        let (_running, address) = start(&sandbox, &["--set", "queue.dead_letter_size=10KB"]);
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(20_000).collect();
        eventually("the dead letters fill their store", || {
            let reply = post(&address, path, &[JSON], body.replace("one", &noise));
            assert!(reply.status == 200 || reply.status == status, "{kind}: {reply:?}");
            reply.head.contains("retry-after: 1")
        });
        if kind == "splunk_hec" {
            let health = ask(&address, "GET", "/services/collector/health");
            assert_eq!((health.status, &json_of(&health)["code"]), (503, &json!(18)));
        }
    }
}

#[test]
fn an_open_address_needs_a_token_and_each_key_its_own_type() {
    let sandbox = Sandbox::new();
    let check = |setting: &str| sandbox.run(&["check", "--offline", "-c", "config.yml", "--set", setting]);
    for (kind, ..) in REQUESTS {
        configure(&sandbox, kind, "", "");
        check("sources.0.properties.listen=0.0.0.0:9").exits(2).says("auth: none");
    }
    check("sources.0.properties.version=9.0.0").exits(2).says("only for `elasticsearch`");
    configure(&sandbox, "elasticsearch", "", "");
    check("sources.0.properties.version=9").exits(2).says("8.19.0");
}
