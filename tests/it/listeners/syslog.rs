//! The `syslog` and `tcp` sources.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, UdpSocket};
use std::time::Duration;

use serde_json::json;

use super::authority::{Authority, MUTUAL_TLS};
use super::{check, connect, listen, listen_with};
use crate::faults::{Call, Fault, FaultyCluster};
use crate::harness::{Sandbox, eventually, numbered, numbers};

const RAW: [&str; 5] = ["run", "--out", "out", "--schema", "_raw:string"];

fn raw_rows(sandbox: &Sandbox) -> Vec<String> {
    sandbox.rows("events").iter().map(|row| row["_raw"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn wait_for_close(stream: &mut TcpStream) {
    let read = stream.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
    assert!(matches!(read, Ok(_) | Err(ErrorKind::ConnectionReset)), "{read:?}");
}

/// Returns once the collector has read all of it.
fn send(address: &str, text: impl AsRef<[u8]>) {
    let mut stream = connect(address);
    stream.write_all(text.as_ref()).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    wait_for_close(&mut stream);
}

fn udp(address: &str) -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.connect(address).unwrap();
    socket
}

#[test]
fn a_date_is_no_octet_count_and_a_counted_frame_keeps_its_line_break() {
    let sandbox = Sandbox::new();
    let (running, address) = listen_with(&sandbox, "syslog", "protocol: tcp", &RAW);
    send(&address, "2019-02-19T12:02:54Z h a\n11 <13>one\ntwo<13>x\n");
    running.signal("TERM").exits(0);
    assert_eq!(raw_rows(&sandbox), ["2019-02-19T12:02:54Z h a", "<13>one\ntwo", "<13>x"]);
}

#[test]
fn one_port_takes_udp_and_tcp_and_a_datagram_is_one_event() {
    let sandbox = Sandbox::new();
    let args = ["run", "--out", "out", "--schema", "severity:long,host:string,message:string"];
    let (running, address) = listen_with(&sandbox, "syslog", "", &args);
    send(&address, "<11>1 2026-03-01T10:00:00Z web app 7 - - with no ending");
    for datagram in ["<14>Mar  1 10:00:00 db app: one\n two\n", "", "<12>Mar  1 10:00:00 db app: three\0"] {
        udp(&address).send(datagram.as_bytes()).unwrap();
    }
    running.signal("TERM").exits(0);
    let mut rows = sandbox.rows("events");
    rows.sort_by_key(|row| row["severity"].as_u64());
    let row = |severity, host, message| json!({"severity": severity, "host": host, "message": message});
    assert_eq!(rows, [row(3, "web", "with no ending"), row(4, "db", "three"), row(6, "db", "one\n two")]);
}

#[test]
fn events_from_many_connections_arrive_once_and_in_each_senders_order() {
    const SENDERS: u64 = 100;
    const EACH: u64 = 300;
    let sandbox = Sandbox::new();
    let args = ["run", "--out", "out", "--schema", "n:long"];
    let (running, address) = listen_with(&sandbox, "syslog", "protocol: tcp", &args);
    let frame = |n: u64| {
        let padding = "x".repeat(if n.is_multiple_of(EACH) { 20_000 } else { 50 });
        let message = format!("<13>1 - h a - - - {{\"n\":{n},\"text\":\"{padding}\"}}");
        if n.is_multiple_of(7) { format!("{} {message}", message.len()) } else { message + "\n" }
    };
    let texts =
        (0..SENDERS).map(|sender| (sender * EACH..(sender + 1) * EACH).map(frame).collect::<String>());
    let mut senders: Vec<_> = texts.map(|text| (connect(&address), text)).collect();
    // More of them are in the middle of a long frame than may be at once.
    senders.iter_mut().for_each(|(stream, text)| stream.write_all(&text.as_bytes()[..10_000]).unwrap());
    std::thread::scope(|scope| {
        for (stream, text) in &mut senders {
            scope.spawn(|| {
                stream.write_all(&text.as_bytes()[10_000..]).unwrap();
                stream.shutdown(Shutdown::Write).unwrap();
                wait_for_close(stream);
            });
        }
    });
    running.signal("TERM").exits(0);
    let mut found = numbers(&sandbox.rows("events"));
    found.sort_by_key(|n| n / EACH);
    assert!(found.iter().copied().eq(0..SENDERS * EACH), "{} rows", found.len());
}

#[test]
fn a_stop_takes_what_open_connections_have_sent() {
    let sandbox = Sandbox::new();
    let (running, address) = listen_with(&sandbox, "tcp", "", &RAW);
    let mut stream = connect(&address);
    stream.write_all(b"4 <1>ab\r\nunfinished").unwrap();
    running.signal("TERM").exits(0);
    assert_eq!(raw_rows(&sandbox), ["4 <1>ab", "unfinished"]);
}

#[test]
fn a_lone_event_reaches_the_journal_and_outlives_a_kill() {
    let sandbox = Sandbox::new();
    let (running, address) = listen(&sandbox, "tcp", "");
    let mut stream = connect(&address);
    stream.write_all(numbered(7..8).as_bytes()).unwrap();
    let holds_it =
        |path| memchr::memmem::find(&std::fs::read(path).unwrap_or_default(), b"event number 7").is_some();
    eventually("it is on disk", || sandbox.files("adxflow-data").into_iter().any(holds_it));
    running.signal("KILL");
    sandbox.run(&["run", "--out", "out"]).exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), [7]);
}

#[test]
fn each_connection_of_csv_has_its_own_header() {
    let sandbox = Sandbox::new();
    let args = ["run", "--out", "out", "--parser", "csv", "--schema", "n:long,text:string"];
    let (running, address) = listen_with(&sandbox, "tcp", "", &args);
    send(&address, "n,text\n1,\"a\nb\"\n");
    send(&address, "text,n\nc,2\n");
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"n": 1, "text": "a\nb"}), json!({"n": 2, "text": "c"})]);
}

#[test]
fn a_frame_past_the_limit_is_a_dead_letter_and_the_connection_goes_on() {
    let sandbox = Sandbox::new();
    let (running, address) = listen_with(&sandbox, "syslog", "protocol: tcp", &RAW);
    let long = format!("<13>{}", "x".repeat(2 << 20));
    send(&address, format!("<1>a\n{long}\n<2>b\n{} {long}<3>c\n", long.len()));
    running.signal("TERM").exits(0);
    assert_eq!(raw_rows(&sandbox), ["<1>a", "<2>b", "<3>c"]);
    let letters = json!(sandbox.dead_letters()).to_string();
    assert_eq!(letters.matches("1 MB over TCP").count(), 2);
    assert!(letters.contains("a connection from 127.0.0.1") && letters.len() < 10_000);
}

#[test]
fn tls_takes_both_framings_from_senders_with_a_good_certificate() {
    let sandbox = Sandbox::new();
    let (own, other) = (Authority::of(&sandbox), Authority::new());
    let (running, address) = listen_with(&sandbox, "syslog", MUTUAL_TLS, &RAW);
    for issuer in [None, Some(&other)] {
        let mut stream = own.connect(&address, issuer);
        assert!(stream.write_all(b"<1>no\n").and_then(|()| stream.read(&mut [0])).is_err());
    }
    send(&address, "<1>plain\n");
    udp(&address).send(b"<1>plain").unwrap();
    let text = format!("6 <1>a\nb{}", "<2>c\n".repeat(20_000));
    own.connect(&address, Some(&own)).write_all(text.as_bytes()).unwrap();
    running.signal("TERM").exits(0).says("a TLS handshake failed (3 times)");
    assert!(raw_rows(&sandbox) == [vec!["<1>a\nb"], vec!["<2>c"; 20_000]].concat());
}

#[test]
fn senders_outside_the_allowed_networks_are_refused_and_counted() {
    let sandbox = Sandbox::new();
    let (running, address) = listen_with(&sandbox, "syslog", "allowed_networks: [127.0.0.2]", &RAW);
    _ = TcpStream::connect(&address).and_then(|mut stream| stream.write_all(b"<1>no\n"));
    udp(&address).send(b"<1>no").unwrap();
    let is_linux = cfg!(target_os = "linux");
    if is_linux {
        UdpSocket::bind("127.0.0.2:0").unwrap().send_to(b"<1>yes", &address).unwrap();
    }
    running.signal("TERM").exits(0).says("outside `allowed_networks` was refused (2 times)");
    assert_eq!(raw_rows(&sandbox), ["<1>yes"][..is_linux.into()]);
}

#[test]
fn a_connection_past_the_limit_is_reset_and_one_that_ends_no_frame_is_closed() {
    let sandbox = Sandbox::new();
    let (running, address) = listen_with(&sandbox, "tcp", "max_connections: 1", &RAW);
    let _seated = connect(&address);
    _ = TcpStream::connect(&address).map(|mut refused| wait_for_close(&mut refused));
    running.signal("TERM").exits(0).says("too many are open (1 time)");

    let (running, address) = listen_with(&sandbox, "tcp", "idle_timeout: 300ms", &RAW);
    let [mut idle, mut stalled, mut trickling] = [(); 3].map(|()| connect(&address));
    stalled.write_all(&[b's'; 5000]).unwrap();
    eventually("a trickle is cut off", || trickling.write_all(b" ").is_err());
    wait_for_close(&mut idle);
    wait_for_close(&mut stalled);
    running.signal("TERM").exits(0).says("it was idle (2 times)").says("too slowly (1 time)");
    assert_eq!(raw_rows(&sandbox), ["s".repeat(5000)]);
}

#[test]
fn made_up_table_names_make_no_tables_and_only_so_many_are_remembered() {
    let sandbox = Sandbox::new();
    let (running, address) = listen(&sandbox, "tcp", "");
    send(
        &address,
        (0..5000).map(|n| format!("{{\"n\":{n},\"SystemS3\":\"made{n}\"}}\n")).collect::<String>(),
    );
    let finished = running.signal("TERM").exits(0).says("than can be listed");
    assert!(finished.stdout.matches("`made").count() <= 1000);
    assert_eq!((sandbox.rows("events").len(), sandbox.files("out").len()), (5000, 1));
}

#[test]
fn a_full_queue_holds_tcp_back_and_every_datagram_is_delivered_or_counted() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long, text:string"), Sandbox::new());
    cluster.fail(Call::Upload, usize::MAX, || Fault::status(503));
    let args = cluster.run_args(&["--queue-size", "1MB", "--memory", "8MB", "--max-open-time", "100ms"]);
    let (running, address) = listen_with(&sandbox, "syslog", "", &args);
    let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(50_000).collect();
    let event = |n: u64| format!("{{\"n\":{n},\"text\":\"{n}{text}\"}}\n");
    let mut stream = connect(&address);
    stream.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
    let (mut sent, mut unsent) = (0, Vec::new());
    eventually("the sender is held back", || {
        while unsent.len() < 200_000 {
            unsent.extend(event(sent).bytes());
            sent += 1;
        }
        stream.write(&unsent).map(|len| drop(unsent.drain(..len))).is_err()
            && running.output().contains("is full")
    });

    // More than any receive buffer that is asked for.
    let (socket, datagrams) = (udp(&address), if cfg!(target_os = "linux") { 1500 } else { 0 });
    (sent..sent + datagrams).for_each(|n| _ = socket.send(event(n).as_bytes()).unwrap());
    cluster.heal();
    stream.set_write_timeout(None).unwrap();
    stream.write_all(&unsent).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    wait_for_close(&mut stream);
    let finished = running.signal("TERM").exits(0);
    let (by_tcp, by_udp): (Vec<u64>, Vec<u64>) = cluster.numbers().into_iter().partition(|n| *n < sent);
    assert!(by_tcp.into_iter().eq(0..sent));
    if datagrams > 0 {
        let lost = indicatif::HumanCount(datagrams - by_udp.len() as u64);
        finished.says(&format!("the receive buffer was full ({lost} times)"));
    }
}

#[test]
fn settings_that_would_do_nothing_are_errors() {
    let sandbox = Sandbox::new();
    for (kind, properties, error) in [
        ("syslog", "protocol: tls", "needs a certificate"),
        ("syslog", "protocol: udp, tls: {cert: a, key: b}", "`tls` is for connections"),
        ("syslog", "protocol: udp, idle_timeout: 5", "`idle_timeout` is for connections"),
        ("syslog", "tls: {cert: a, key: b}", "a as `tls.cert`"),
        ("tcp", "protocol: udp", "takes no UDP"),
    ] {
        check(&sandbox, kind, &format!("listen: 5514, {properties}")).exits(2).says(error);
    }
    let syslog = super::source("syslog", "listen: 0");
    sandbox
        .run(&["run", "--set", &syslog, "--listen-token", "t"])
        .exits(2)
        .says("no source listens for HTTP");
    sandbox
        .run(&["check", "--offline", "--set", &syslog, "--parser", "elff"])
        .exits(2)
        .says("no header line");
}
