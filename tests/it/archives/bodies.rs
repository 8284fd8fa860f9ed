//! Request bodies in deflate and snappy.

use std::io::Read;

use flate2::Compression;
use flate2::read::{DeflateEncoder, ZlibEncoder};

use super::arrived;
use crate::harness::{Sandbox, numbered, post};

fn packings(text: &[u8]) -> [(&'static str, Vec<u8>); 4] {
    let all = |encoder: &mut dyn Read| {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        bytes
    };
    [
        ("Content-Encoding: deflate", all(&mut ZlibEncoder::new(text, Compression::fast()))),
        ("Content-Encoding: deflate", all(&mut DeflateEncoder::new(text, Compression::fast()))),
        ("Content-Encoding: snappy", snap::raw::Encoder::new().compress_vec(text).unwrap()),
        ("Content-Encoding: Snappy", all(&mut snap::read::FrameEncoder::new(text))),
    ]
}

#[test]
fn each_is_taken_whole_or_not_at_all() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&["run", "--out", "out"]);
    for (header, body) in packings(numbered(0..20_000).as_bytes()) {
        let status = |body: &[u8]| post(&address, "/", &[header], body).status;
        let answers =
            [&body[..], &body[..body.len() - 3], &[&body[..], b"more"].concat(), b"{\"n\":1}\n", b""];
        assert_eq!(answers.map(status), [200, 400, 400, 400, 200], "{header}");
    }
    // A stream of frames may start again, and a block starts with its size.
    let [.., (header, framed)] = packings(&vec![b' '; 1 << 20]);
    for bomb in [framed.repeat(65), [&b"\x80\x80\xc0\x20"[..], &vec![0; 4 << 20]].concat()] {
        assert_eq!(post(&address, "/", &[header], bomb).status, 413);
    }
    running.signal("TERM").exits(0);
    assert!(arrived(&sandbox).into_iter().eq((0..20_000).flat_map(|n| [n; 4])));
}

#[test]
fn a_protocol_that_rewrites_its_body_takes_them_too() {
    let sandbox = Sandbox::new();
    let (running, address) =
        crate::listeners::listen_with(&sandbox, "elasticsearch", "", &["run", "--out", "out"]);
    for (header, body) in packings(b"{\"index\":{}}\n{\"n\":1}\n") {
        assert_eq!(post(&address, "/_bulk", &[header], body).status, 200, "{header}");
    }
    running.signal("TERM").exits(0);
    assert_eq!(arrived(&sandbox), [1; 4]);
}
