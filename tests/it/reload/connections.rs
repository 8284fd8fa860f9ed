//! Sockets and connections through a reload that changes their source.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::{folder, http, reload, sorted, start};
use crate::harness::{Sandbox, eventually, free_address, numbered, post};
use crate::listeners::authority::Authority;
use crate::listeners::{connect, post_number, status};

/// Its source has another name and time zone in each version, and a pipeline that puts the version in each event.
fn versioned(kind: &str, properties: Value, version: u64) -> Value {
    let (name, timezone) = (format!("in{version}"), ["UTC", "Asia/Tokyo"][version as usize % 2]);
    let source = json!({"name": name, "type": kind, "timezone": timezone, "pipelines": ["mark"], "properties": properties});
    let add = json!({"version": version.to_string(), "from": "__source"});
    let mut target = folder("T");
    target["properties"]["schema"] = json!("n:long,version:long,from:string");
    json!({"sources": [source, http("other", "0")], "pipelines": [{"name": "mark", "functions": [{"eval": {"add": add}}]}], "targets": [target]})
}

fn is_closed(stream: &mut impl Read) -> bool {
    use std::io::ErrorKind::{TimedOut, WouldBlock};
    stream
        .read_to_end(&mut Vec::new())
        .err()
        .is_none_or(|error| ![TimedOut, WouldBlock].contains(&error.kind()))
}

#[test]
fn senders_that_never_stop_lose_nothing_and_each_event_meets_one_config() {
    for (kind, is_udp) in [("http", false), ("tcp", false), ("syslog", false), ("syslog", true)] {
        let (sandbox, address, is_over) = (Sandbox::new(), free_address(), AtomicBool::new(false));
        let config = |version| versioned(kind, json!({"listen": address}), version);
        let watched = start(&sandbox, &config(0));
        let (mut stream, datagrams) = (connect(&address), UdpSocket::bind("127.0.0.1:0").unwrap());
        let mut send = |n: u64| match kind {
            "http" => assert_eq!(post_number(&mut stream, n), Some(200)),
            _ if is_udp => _ = datagrams.send_to(numbered(n..n + 1).as_bytes(), &address).unwrap(),
            _ => stream.write_all(numbered(n..n + 1).as_bytes()).unwrap(),
        };
        let sent = std::thread::scope(|scope| {
            let sender = scope.spawn(|| {
                let numbers = (0..).take_while(|_| !is_over.load(Ordering::Relaxed));
                numbers.map(&mut send).inspect(|()| std::thread::sleep(Duration::from_millis(2))).count()
                    as u64
            });
            let refusals: Vec<_> =
                (1..=5).filter_map(|version| reload(&sandbox, &watched, config(version))).collect();
            is_over.store(true, Ordering::Relaxed);
            assert_eq!(refusals, [""; 0]);
            sender.join().unwrap()
        });
        send(sent);
        watched.running.signal("TERM").exits(0);
        let rows = sandbox.rows("T");
        assert_eq!(sorted(&rows), (0..=sent).collect::<Vec<_>>(), "{kind}");
        assert!(rows.iter().all(|row| row["from"] == format!("in{}", row["version"])), "{kind}: {rows:?}");
        assert_eq!(rows.iter().find(|row| row["n"] == sent).unwrap()["version"], 5, "{kind}");
    }
}

#[test]
fn an_http_connection_gets_a_new_token_and_networks_but_nothing_of_a_refused_config() {
    for (kind, path, body) in [("http", "/", "{\"n\":0}")].into_iter().chain(crate::protocols::REQUESTS) {
        let (sandbox, address) = (Sandbox::new(), free_address());
        let config = |token: &str, network: &str| {
            versioned(kind, json!({"listen": address, "token": token, "allowed_networks": [network]}), 0)
        };
        let (watched, mut stream) = (start(&sandbox, &config("old", "127.0.0.1")), connect(&address));
        let mut is_taken = |token: &str| {
            let head = format!("Host: h\r\nContent-Type: application/json\r\nAuthorization: Bearer {token}");
            let request =
                format!("POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
            stream.write_all(request.as_bytes()).unwrap();
            let status = status(&mut stream).unwrap();
            assert!([200, 401, 403].contains(&status), "{kind}: {status}");
            status == 200
        };
        // A refusal closes its connection.
        let is_refused = |token: &str| {
            let headers = ["Content-Type: application/json", &format!("Authorization: Bearer {token}")];
            [401, 403].contains(&post(&address, path, &headers, body).status)
        };
        assert!(is_taken("old"));
        // Found only when the sources start.
        let mut refused = config("new", "127.0.0.1");
        refused["sources"].as_array_mut().unwrap().push(http("twin", &address));
        assert!(reload(&sandbox, &watched, refused).unwrap().contains("cannot listen"));
        assert!(is_taken("old") && is_refused("new"), "{kind}");
        assert_eq!(reload(&sandbox, &watched, config("new", "127.0.0.1")), None);
        assert!(is_taken("new") && is_refused("old"), "{kind}");
        assert_eq!(reload(&sandbox, &watched, config("new", "192.0.2.1")), None);
        assert!(!is_taken("new"), "{kind}");
    }
}

#[test]
fn an_upload_that_spans_a_reload_is_read_by_the_new_parser() {
    let (sandbox, address) = (Sandbox::new(), free_address());
    let mut config = versioned("http", json!({"listen": address}), 1);
    config["sources"][0]["parser"] = json!("json");
    let (watched, mut stream) = (start(&sandbox, &config), connect(&address));
    let body = format!("n,text\n7,{}\n", "x".repeat(40_000));
    write!(stream, "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: {}\r\n\r\n{}", body.len(), &body[..30_000])
        .unwrap();
    eventually("it has begun", || watched.scrape().sum("mailbox_bytes", "\"sources\"") > 0.0);
    config["sources"][0]["parser"] = json!("csv");
    assert_eq!(reload(&sandbox, &watched, config), None);
    stream.write_all(&body.as_bytes()[30_000..]).unwrap();
    assert_eq!(status(&mut stream), Some(200));
    watched.running.signal("TERM").exits(0);
    assert_eq!(sorted(&sandbox.rows("T")), [7]);
}

#[test]
fn a_tcp_connection_keeps_its_header_its_half_line_and_its_seat_until_its_network_is_barred() {
    let (sandbox, address) = (Sandbox::new(), free_address());
    let config = |version, network: &str| {
        let properties = json!({"listen": address, "max_connections": 1, "allowed_networks": [network]});
        let mut config = versioned("tcp", properties, version);
        config["sources"][0]["parser"] = json!("csv");
        config
    };
    let (watched, mut stream) = (start(&sandbox, &config(0, "127.0.0.1")), connect(&address));
    stream.write_all(b"text,n\na,1\nb,2\nc,3").unwrap();
    watched.wait_for("events_parsed_total", "in0", 2);
    assert_eq!(reload(&sandbox, &watched, config(1, "127.0.0.1")), None);
    stream.write_all(b"4\nd,5").unwrap();
    watched.wait_for("events_parsed_total", "in1", 1);
    assert!(TcpStream::connect(&address).map_or(true, |mut second| is_closed(&mut second)));
    assert_eq!(reload(&sandbox, &watched, config(2, "192.0.2.1")), None);
    assert!(is_closed(&mut stream));
    watched.running.signal("TERM").exits(0).says("raise `max_connections`");
    let row = |n, version| json!({"n": n, "version": version, "from": format!("in{version}")});
    assert_eq!(sandbox.rows("T"), [row(1, 0), row(2, 0), row(34, 1)]);
}

#[test]
fn a_port_stays_open_while_its_source_changes_type_and_tls_and_a_connection_while_its_files_move() {
    let (sandbox, address, is_over) = (Sandbox::new(), free_address(), AtomicBool::new(false));
    let first = Authority::of(&sandbox);
    let plain = |kind| versioned(kind, json!({"listen": address}), 0);
    let secure =
        |cert, key| versioned("http", json!({"listen": address, "tls": {"cert": cert, "key": key}}), 0);
    let watched = start(&sandbox, &plain("http"));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let error = TcpStream::connect(&address).err().map(|error| error.kind());
                assert_ne!(error, Some(std::io::ErrorKind::ConnectionRefused));
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        let mut refused = plain("tcp");
        refused["sources"].as_array_mut().unwrap().push(http("twin", &address));
        let configs = [plain("syslog"), plain("otlp"), refused, plain("tcp"), secure("cert.pem", "key.pem")];
        let are_refused = configs.map(|config| reload(&sandbox, &watched, config).is_some());
        is_over.store(true, Ordering::Relaxed);
        assert_eq!(are_refused, [false, false, true, false, false]);
    });
    let (mut stream, second) = (first.connect(&address, None), Authority::new());
    assert_eq!(post_number(&mut stream, 0), Some(200));
    let (certificate, key) = second.issue();
    sandbox.write("both.pem", certificate.pem() + &key.serialize_pem());
    assert_eq!(reload(&sandbox, &watched, secure("both.pem", "both.pem")), None);
    assert_eq!(post_number(&mut stream, 1), Some(200));
    assert_eq!(post_number(&mut second.connect(&address, None), 2), Some(200));
    assert_eq!(reload(&sandbox, &watched, plain("http")), None);
    assert!(is_closed(&mut stream) && post(&address, "/", &[], numbered(3..4)).status == 200);
    watched.running.signal("TERM").exits(0);
    assert_eq!(sorted(&sandbox.rows("T")), [0, 1, 2, 3]);
}
