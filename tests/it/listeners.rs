//! What every listener has: TLS, client certificates, allowed networks and limits.

pub mod authority;
mod syslog;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use authority::{Authority, MUTUAL_TLS, TLS};

use crate::harness::{Finished, Running, Sandbox, eventually, numbered, numbers, post};

fn source(kind: &str, properties: &str) -> String {
    format!("sources=[{{name: in, type: {kind}, properties: {{{properties}}}}}]")
}

/// Starts a collector with one source on a free port of loopback, and returns its address too.
pub fn listen_with(sandbox: &Sandbox, kind: &str, properties: &str, args: &[&str]) -> (Running, String) {
    let source = source(kind, &format!("listen: '127.0.0.1:0', {properties}"));
    let running = sandbox.start(&[args, &["--set", &source]].concat());
    let address = || {
        let output = running.output();
        let (_, url) = output.split_once("listening on ")?;
        Some(url.split_once("://")?.1.split_once('\n')?.0.to_owned())
    };
    eventually("it listens", || address().is_some());
    let address = address().unwrap();
    (running, address)
}

fn listen(sandbox: &Sandbox, kind: &str, properties: &str) -> (Running, String) {
    listen_with(sandbox, kind, properties, &["run", "--out", "out"])
}

fn check(sandbox: &Sandbox, kind: &str, properties: &str) -> Finished {
    sandbox.run(&["check", "--offline", "--set", &source(kind, properties)])
}

pub fn connect(address: &str) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream
}

/// Leaves the connection open. `None` if no answer comes.
pub fn post_number(stream: &mut (impl Read + Write), n: u64) -> Option<u16> {
    let body = numbered(n..n + 1);
    let request =
        format!("POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).ok()?;
    status(stream)
}

/// Reads one reply whole.
pub fn status(stream: &mut impl Read) -> Option<u16> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let status = head.first()?.strip_prefix("HTTP/1.1 ")?.get(..3)?.parse().ok();
    match head.iter().find_map(|line| line.strip_prefix("content-length: ")) {
        Some(len) => reader.read_exact(&mut vec![0; len.parse().ok()?]).ok()?,
        // It comes in chunks.
        None => _ = reader.lines().map_while(Result::ok).skip_while(|line| line != "0").nth(1),
    }
    status
}

#[test]
fn https_takes_requests_and_follows_a_renewed_certificate() {
    let sandbox = Sandbox::new();
    let old = Authority::of(&sandbox);
    let (running, address) = listen(&sandbox, "http", TLS);
    assert_eq!(post_number(&mut old.connect(&address, None), 0), Some(200));
    assert_eq!(post_number(&mut connect(&address), 99), None);

    sandbox.write("key.pem", "half written");
    eventually("the bad key is noticed", || {
        let mut client = old.connect(&address, None);
        client.conn.complete_io(&mut client.sock).unwrap();
        running.output().contains("keeps the certificate")
    });
    let new = Authority::of(&sandbox);
    eventually("the new one is shown", || post_number(&mut new.connect(&address, None), 1) == Some(200));
    running.signal("TERM").exits(0).says("listening on https://");
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1]);
}

#[test]
fn with_a_client_ca_only_its_certificates_get_in() {
    let sandbox = Sandbox::new();
    let (own, other) = (Authority::of(&sandbox), Authority::new());
    for (kind, status) in [("http", 200), ("proxy", 404)] {
        let (running, address) = listen(&sandbox, kind, MUTUAL_TLS);
        assert_eq!(post_number(&mut own.connect(&address, None), 1), None);
        assert_eq!(post_number(&mut own.connect(&address, Some(&other)), 2), None);
        assert_eq!(post_number(&mut own.connect(&address, Some(&own)), 3), Some(status));
        running.signal("TERM").exits(0);
    }
    assert_eq!(numbers(&sandbox.rows("events")), [3]);
}

#[test]
fn a_client_certificate_is_authentication_and_tls_alone_is_not() {
    let sandbox = Sandbox::new();
    Authority::of(&sandbox);
    let open = |properties: &str| check(&sandbox, "http", &format!("listen: '0.0.0.0:8443', {properties}"));
    open(MUTUAL_TLS).exits(0);
    open(TLS).exits(2).says("anyone who can reach");
    open("allowed_networks: [10.0.0.0/8]").exits(2).says("anyone who can reach");
    open(&format!("auth: none, {MUTUAL_TLS}")).exits(2).says("contradicts");
}

#[test]
fn wrong_settings_are_named_and_no_key_is_shown() {
    let sandbox = Sandbox::new();
    sandbox.write("other.pem", Authority::of(&sandbox).issue().1.serialize_pem());
    for (properties, error) in [
        ("tls: {cert: gone.pem, key: key.pem}", "gone.pem as `tls.cert`"),
        ("tls: {cert: key.pem, key: key.pem}", "no certificate"),
        ("tls: {cert: cert.pem, key: cert.pem}", "no private key"),
        ("tls: {cert: cert.pem, key: other.pem}", "not the key of the first certificate"),
        ("tls: {cert: cert.pem, key: key.pem, client_ca: key.pem}", "`tls.client_ca`"),
        ("tls: {cert: cert.pem, key: '${file:key.pem}'}", "path, not its content"),
        ("allowed_networks: [10.0.0.0/33]", "is not a network"),
        ("allowed_networks: []", "nobody could send"),
    ] {
        let finished = check(&sandbox, "http", &format!("listen: 8443, {properties}")).exits(2).says(error);
        assert!(!finished.stderr.contains("BEGIN"));
    }
}

#[test]
fn http_from_outside_the_allowed_networks_is_refused_and_counted() {
    let sandbox = Sandbox::new();
    let (running, address) = listen(&sandbox, "http", "allowed_networks: [192.0.2.0/24, '::1']");
    assert_eq!(post(&address, "/", &[], numbered(0..1)).status, 403);
    running.signal("TERM").exits(0).says("outside `allowed_networks` was refused (1 time)");

    let (running, address) = listen(&sandbox, "http", "allowed_networks: [192.0.2.1, 127.0.0.0/8]");
    assert_eq!(post(&address, "/", &[], numbered(1..2)).status, 200);
    running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), [1]);
}

#[test]
fn an_http_connection_past_the_limit_is_told_to_come_back() {
    let sandbox = Sandbox::new();
    let (running, address) = listen(&sandbox, "http", "max_connections: 1");
    let mut first = connect(&address);
    assert_eq!(post_number(&mut first, 0), Some(200));
    let refused = post(&address, "/", &[], numbered(9..10));
    assert!(refused.status == 503 && refused.head.contains("retry-after"), "{refused:?}");
    assert_eq!(post_number(&mut first, 1), Some(200));
    drop(first);
    eventually("its seat is free", || post(&address, "/", &[], numbered(2..3)).status == 200);
    running.signal("TERM").exits(0).says("raise `max_connections`");
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1, 2]);
}

#[test]
fn a_token_that_no_source_would_ask_for_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(0..1));
    sandbox.run(&["run", "in.json", "--listen-token", "t"]).exits(2).says("no source listens for HTTP");
}
