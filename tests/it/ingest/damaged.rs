//! The embedded cluster, with damaged blobs and damaged files of its own.

use std::fs;

use super::{Loader, report};
use crate::harness::{Sandbox, numbered};

/// Copies with a byte changed, or with the largest 32-bit varint written over five.
pub fn damaged_copies(whole: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut dice = fastrand::Rng::with_seed(16);
    (0..count).map(move |n| {
        let (mut copy, at) = (whole.to_vec(), dice.usize(..whole.len() - 5));
        match n % 3 {
            0 => copy[at..at + 5].copy_from_slice(b"\xfe\xff\xff\xff\x0f"),
            _ => copy[at] = dice.u8(..),
        }
        copy
    })
}

fn blob(format: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", numbered(0..4).repeat(10));
    let flags = ["--format", format, "--compression", "none", "--schema", "n:long,text:string"];
    sandbox.run(&[&["run", "in.json", "--out", "out"], &flags[..]].concat()).exits(0);
    fs::read(&sandbox.files("out")[0]).unwrap()
}

#[test]
fn a_damaged_blob_fails_alone() {
    let count = std::env::var("DAMAGED_COPIES").map_or(150, |count| count.parse().unwrap());
    for format in ["parquet", "avro"] {
        let (loader, whole) = (Loader::new(), blob(format));
        for (n, copy) in damaged_copies(&whole, count).chain([whole.clone()]).enumerate() {
            loader.sandbox.write(&format!("in/{n}.{format}"), copy);
        }
        let report = report(&loader.load(&["--output:json", "-pattern:*"]).exits(1));
        let (loaded, failed) = (report["succeeded"].as_u64().unwrap(), report["failed"].as_array().unwrap());
        assert!(loaded > 0 && loaded as usize + failed.len() == count + 1, "{report}");
        assert!(
            failed.iter().all(|fault| fault["reason"].as_str().unwrap().contains("BadRequest_")),
            "{report}"
        );
        assert!(loader.sandbox.query("T").len() >= 40);
    }
}

#[test]
fn a_page_that_claims_a_huge_dictionary_is_refused() {
    let (loader, mut blob) = (Loader::new(), blob("parquet"));
    // A dictionary's own header, which says that it has four values.
    let at = memchr::memmem::find(&blob, b"\x4c\x15\x08").unwrap() + 2;
    blob[at..at + 5].copy_from_slice(b"\xfe\xff\xff\xff\x0f");
    loader.sandbox.write("in/huge.parquet", blob);
    loader.load(&["-pattern:*"]).exits(1).says("claims 2147483647 values");
}

#[test]
fn a_damaged_table_file_fails_only_the_query_that_reads_it() {
    let loader = Loader::new();
    let cluster = loader.sandbox.start(&["local", "--listen", "0"]);
    let (address, mut failures) = (cluster.address(), 0);
    for copy in damaged_copies(&blob("parquet"), 400) {
        loader.sandbox.write("adxflow-data/local/logs/T/0.parquet", copy);
        let body = r#"{"db":"logs","csl":"T"}"#;
        let reply =
            crate::harness::post(&address, "/v2/rest/query", &["Content-Type: application/json"], body);
        failures += usize::from(reply.body.contains("cannot read") && reply.body.contains("0.parquet"));
    }
    assert!(failures > 100, "{failures}");
    cluster.signal("TERM").exits(0);
}

#[test]
fn no_damaged_file_of_the_cluster_stops_a_run() {
    let loader = Loader::with_files(1);
    loader.load(&[]).exits(0);
    for name in ["__cluster.json", "__ledger.jsonl", "logs/T/_table.json", "logs/T/0.parquet"] {
        loader.sandbox.write(&format!("adxflow-data/local/{name}"), b"{\"vers\xff\x00");
    }
    loader.sandbox.write("in.json", numbered(0..3));
    loader.sandbox.run(&["run", "in.json"]).exits(0);
    assert_eq!(loader.sandbox.query("events").len(), 3);
    loader.sandbox.run(&["query", "T"]).exits(1).says("_table.json");
}
