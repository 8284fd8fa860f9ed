//! Input that is no text never becomes rows, and odd text still does.

use std::io::{Read, Write};
use std::net::UdpSocket;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{RUN, arrived, fixture, with_input, zip};
use crate::following::{RAW, await_lines, lines};
use crate::harness::{Sandbox, eventually, gzip, numbered, post};
use crate::listeners::{connect, listen_with};

const MESSAGE_PACK: &[u8] = b"\x82\xa3pin\xa7secret1\xa1n\x0a";

#[test]
fn a_binary_file_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let mut noise = vec![0; 20_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let files = [
        (b"ElfFile\0\0\0\n".to_vec(), "a Windows event log"),
        (gzip(b"\xd4\xc3\xb2\xa1\x02\0\x04\0\n"), "a packet capture"),
        (b"7z\xbc\xaf\x27\x1c\0\x04".to_vec(), "a 7z archive"),
        (b"Obj\x01\x04\x16avro.schema".to_vec(), "Avro"),
        (
            zip(&[("[Content_Types].xml", "<Types/>"), ("xl/workbook.xml", "<workbook/>")]),
            "an Office document",
        ),
        (MESSAGE_PACK.repeat(1000), "MessagePack"),
        (noise, "binary data"),
    ];
    for (n, (content, _)) in files.iter().enumerate() {
        sandbox.write(&format!("in/{n}.log"), content);
    }
    sandbox.write("in/good", numbered(0..2));
    let run = sandbox.run(&RUN).exits(1);
    for (n, (_, kind)) in files.iter().enumerate() {
        assert!(run.stderr.contains(&format!("{n}.log to its end: it is {kind}")), "{kind}: {}", run.stderr);
    }
    assert_eq!(arrived(&sandbox), [0, 1]);
}

#[test]
fn odd_text_is_read() {
    let utf16 = "\u{41e}\u{448}\u{438}\u{431}\u{43a}\u{430} 1\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    for start in [
        vec![0; 100_000],
        [&b"before the crash"[..], &[0; 3000]].concat(),
        b"\x1b[31mred\x1b[0m\x07\x08\r\n".repeat(500),
        b"J\xfcrgen \xe4\xf6\xfc\xdf\n".repeat(500),
        b"\x83\x8d\x83O\x83C\x83\x93 \x82\xa0\x82\xe8\x82\xaa\x82\xc6\x82\xa4\n".repeat(500),
        [Vec::from_iter(utf16).repeat(200), vec![0; 512]].concat().repeat(3),
    ] {
        let is_repaired = str::from_utf8(&start).is_err();
        let sandbox = with_input([&start[..], b"\nthe last line\n"].concat());
        sandbox.run(&[&["run", "in"], &RAW[..]].concat()).exits(if is_repaired { 3 } else { 0 });
        assert_eq!(lines(&sandbox).last().unwrap(), "the last line", "{:x?}", &start[..20]);
    }
}

#[test]
fn a_binary_request_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&["run", "--out", "out"]);
    for (headers, body, kind) in [
        (&[][..], MESSAGE_PACK.to_vec(), "MessagePack"),
        (&["Content-Encoding: gzip"], gzip(b"\x0a\x05hello\x10\x01"), "protobuf"),
        (&["Content-Type: application/x-protobuf"], b"\x0a\x0bhello world".to_vec(), "protobuf"),
        (&[], fixture("e.parquet"), "Parquet"),
        (&[], fixture("x.json.xz"), "xz data"),
        (&[], fixture("d.tar.gz"), "a tar archive"),
    ] {
        let reply = post(&address, "/", headers, body);
        assert!(
            reply.status == 415 && reply.body.contains(&format!("the body is {kind}")),
            "{kind}: {reply:?}"
        );
    }
    running.signal("TERM").exits(0);
    assert!(sandbox.rows("events").is_empty());
}

#[test]
fn a_tls_handshake_on_a_plain_port_closes_the_connection() {
    for kind in ["tcp", "syslog"] {
        let sandbox = Sandbox::new();
        let (running, address) = listen_with(&sandbox, kind, "", &[&["run"], &RAW[..]].concat());
        let mut stream = connect(&address);
        stream.write_all(b"\x16\x03\x01\x02\0\x01\0\x01\xfc\x03\x03\nlocalhost\n").unwrap();
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
        connect(&address).write_all(b"text\n").unwrap();
        await_lines(&sandbox, &["text".into()]);
        running.signal("TERM").exits(0).says("it is a TLS handshake");
    }
}

#[test]
fn a_binary_datagram_is_kept_whole_unless_there_are_masks() {
    let mask =
        "pipelines=[{name: p, functions: [{mask: {rules: [{regex: 'secret\\d', replace: \"'X'\"}]}}]}]";
    for masks in [&[][..], &["--set", mask, "--set", "routes=[{pipelines: [p]}]"]] {
        let sandbox = Sandbox::new();
        let (running, address) = listen_with(&sandbox, "syslog", "", &[&["run"], &RAW[..], masks].concat());
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        for datagram in [b"before", MESSAGE_PACK, b"after"] {
            socket.send_to(datagram, &address).unwrap();
        }
        await_lines(&sandbox, &["before".into(), "after".into()]);
        eventually("it is a dead letter", || !sandbox.dead_letters().is_empty());
        running.signal("TERM");
        let kept = masks.is_empty().then(|| BASE64_STANDARD.encode(MESSAGE_PACK));
        let [letter] = &sandbox.dead_letters()[..] else { panic!("not one letter") };
        assert!(letter["reason"].as_str().unwrap().starts_with("the message is MessagePack"), "{letter}");
        assert_eq!(letter["bytes"].as_str(), kept.as_deref());

        sandbox.run(&[&["queue", "replay"], &RAW[..], masks].concat());
        assert_eq!(sandbox.dead_letters()[0]["bytes"].as_str(), kept.as_deref());
        assert_eq!(lines(&sandbox).len(), 2);
    }
}
