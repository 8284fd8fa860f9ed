//! `adxflow run` over archives, compressed files and Parquet.

mod binary;
mod bodies;
mod parquet;

use std::io::{Cursor, Write};
use std::path::Path;

use serde_json::json;

use crate::following::{RAW, await_lines};
use crate::harness::{Sandbox, eventually, gzip, numbered, numbers};

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/archives").join(name)).unwrap()
}

pub fn tar(members: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.as_ref().len() as u64);
        match name.as_bytes() {
            [.., b'/'] => header.set_entry_type(tar::EntryType::Directory),
            b"link" => header.set_entry_type(tar::EntryType::Symlink),
            _ => {}
        }
        archive.append_data(&mut header, name, content.as_ref()).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn zip(members: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    for (name, content) in members {
        match name.as_bytes() {
            [.., b'/'] => archive.add_directory(*name, options).unwrap(),
            b"link" => archive.add_symlink(*name, "a.json", options).unwrap(),
            _ => {
                archive.start_file(*name, options).unwrap();
                archive.write_all(content.as_ref()).unwrap();
            }
        }
    }
    archive.finish().unwrap().into_inner()
}

fn bzip2(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

const RUN: [&str; 4] = ["run", "in", "--out", "out"];

fn with_input(content: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in", content);
    sandbox
}

fn arrived(sandbox: &Sandbox) -> Vec<u64> {
    let mut found = numbers(&sandbox.rows("events"));
    found.sort_unstable();
    found
}

#[test]
fn each_kind_is_known_by_its_content_and_sent_once() {
    let singles = ["a.json.gz", "b.json.bz2", "e.parquet", "f.csv", "h.csv.bz2", "i.tar.xz", "x.json.xz"];
    let doubles = ["c.json.zip", "d.tar.gz", "g.csv.tar.gz"];
    for name in singles.iter().chain(&doubles) {
        let (sandbox, copies) = (with_input(fixture(name)), 1 + usize::from(doubles.contains(name)));
        sandbox.run(&["schema", "in"]).exits(0).says("['ts']:datetime");
        assert_eq!(sandbox.run(&["preview", "in"]).exits(0).json_lines().len(), 100 * copies, "{name}");
        sandbox.run(&RUN).exits(0);
        for _ in 0..2 {
            sandbox.run(&RUN).exits(0).says("--from-start");
        }
        assert_eq!(arrived(&sandbox), Vec::from_iter((0..100).flat_map(|n| vec![n; copies])), "{name}");
        sandbox.run(&[&RUN[..], &["--from-start"]].concat()).exits(0);
        assert_eq!(arrived(&sandbox).len(), 200 * copies, "{name}");
    }
}

#[test]
fn each_member_is_a_stream_of_its_own() {
    let long_name = format!("{}.csv", "long/".repeat(30) + "c");
    let utf16 = "\u{feff}{\"n\":3}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let members = [
        ("a.json", b"{\"n\":0}".to_vec()),
        ("folder/", Vec::new()),
        ("link", Vec::new()),
        ("empty", Vec::new()),
        ("._a.json", b"\0\x05\x16\x07\0\x02\0\0Mac OS X".to_vec()),
        ("__MACOSX/folder/b", b"litter".to_vec()),
        ("folder/b.csv.gz", gzip("n,x\n1,one\n")),
        (&long_name, b"x,n\ntwo,2\n".to_vec()),
        ("inner.zip", zip(&[("d", utf16), ("e.bz2", [bzip2("{\"n\""), bzip2(":4}\n")].concat())])),
    ];
    let paths = ["a.json", "folder/b.csv.gz", &long_name, "inner.zip/d", "inner.zip/e.bz2"];
    let expected =
        Vec::from_iter((0..).zip(paths).map(|(n, path)| json!({"n": n, "at": format!("in/{path}")})));
    let plain = tar(&members);
    for content in
        [zip(&members), gzip(&plain), bzip2(&plain), zstd::encode_all(&plain[..], 1).unwrap(), plain]
    {
        let sandbox = with_input(content);
        let properties = "{out: out, schema: 'n:long,at:string', columns: {at: __path}}";
        sandbox.write("c.yml", format!("targets: [{{name: a, properties: {properties}}}]"));
        sandbox.run(&["run", "in", "-c", "c.yml"]).exits(0);
        assert_eq!(sandbox.rows("events"), expected);
    }
}

#[test]
fn the_source_s_encoding_is_for_members_that_have_no_other() {
    let marked = "\u{feff}{\"text\":\"é\"}".as_bytes().to_vec();
    let members = [("a", b"{\"text\":\"\xe9\"}".to_vec()), ("b", marked), ("c", fixture("types.parquet"))];
    let sandbox = with_input(tar(&members));
    sandbox.run(&[&RUN[..], &["--encoding", "latin1", "--schema", "text:string"]].concat());
    let texts = Vec::from_iter(sandbox.rows("events").into_iter().map(|row| row["text"].clone()));
    assert_eq!(texts[..3], ["é", "é", "007\n\"é\""]);
}

#[test]
fn a_killed_run_goes_on_within_a_member() {
    let members = [("a", numbered(0..60_000)), ("b", numbered(60_000..120_000))];
    for content in [zip(&members), gzip(tar(&members)), parquet::numbered(0..120_000)] {
        let (sandbox, args) = (with_input(content), [&RUN[..], &["--batch-size", "7001"]].concat());
        let run = sandbox.start(&args);
        eventually("a blob is out", || !sandbox.files("out/events").is_empty());
        run.signal("KILL");
        sandbox.run(&args).exits(0);
        assert!(arrived(&sandbox).into_iter().eq(0..120_000));
    }
}

#[test]
fn of_an_archive_that_has_changed_only_what_is_new_is_sent() {
    for pack in [|members: &[(&str, String)]| tar(members), |members: &[(&str, String)]| zip(members)] {
        let sandbox = with_input(pack(&[
            ("same", numbered(0..2)),
            ("grown", numbered(2..4)),
            ("other", numbered(4..5)),
        ]));
        sandbox.run(&RUN).exits(0);
        sandbox.run(&RUN).exits(0);
        let members = [("new", 9..10), ("grown", 2..4), ("other", 5..7), ("same", 0..2)];
        let mut members = members.map(|(name, range)| (name, numbered(range)));
        members[1].1 += &numbered(7..9);
        sandbox.write("in", pack(&members));
        sandbox.run(&RUN).exits(0).says("5 rows delivered");
        sandbox.run(&RUN).exits(0);
        assert_eq!(arrived(&sandbox), Vec::from_iter(0..10));
    }
}

#[test]
fn start_from_the_end_skips_the_archives_that_are_there() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yml", "sources: [{name: a, type: file, properties: {paths: [in], start_from: end}}]");
    sandbox.write("in/rows", fixture("e.parquet"));
    for n in 0..3 {
        sandbox.write(&format!("in/{n}"), zip(&[("a", numbered(n..n + 1))]));
        sandbox.run(&["run", "-c", "c.yml", "--out", "out"]).exits(0);
    }
    assert_eq!(arrived(&sandbox), [1, 2]);
}

#[test]
fn a_cut_off_archive_fails_by_name_and_goes_on_once_it_is_whole() {
    let members = [("a", numbered(0..3000)), ("b", numbered(3000..9000))];
    let plain = tar(&members);
    for (whole, message) in [
        (gzip(&plain), "cannot read in/b to its end"),
        (bzip2(&plain), "cannot read in/b to its end"),
        (zip(&members), "cannot read in to its end: it is a zip archive that is damaged, cut off"),
        (parquet::numbered(0..9000), "cannot read in to its end: it is Parquet that is damaged or cut off"),
        (plain, "cannot read in/b to its end: the archive is cut off"),
    ] {
        let sandbox = with_input(&whole[..whole.len() * 3 / 4]);
        for _ in 0..2 {
            sandbox.run(&RUN).exits(1).says(message);
        }
        sandbox.write("in", whole);
        sandbox.run(&RUN).exits(0);
        assert!(arrived(&sandbox).into_iter().eq(0..9000), "{message}");
    }
    with_input(&tar(&[("a", numbered(0..1))])[..1024]).run(&RUN).exits(1).says("the archive is cut off");
    with_input(&fixture("x.json.xz")[..300]).run(&RUN).exits(1).says("cannot read in to its end");
}

#[test]
fn a_bad_member_costs_only_itself() {
    let three = [("a", numbered(0..1)), ("b", numbered(5..6)), ("c", numbered(1..2))];
    let mut bad_header = tar(&three);
    bad_header[1024 + 150] ^= 1;
    let around = |name, bad: &[u8]| {
        zip(&[("a", numbered(0..1).as_bytes()), (name, bad), ("c", numbered(1..2).as_bytes())])
    };
    let deep = (0..8).fold(numbered(5..6).into_bytes(), |inner, _| gzip(inner));
    for (content, message) in [
        (bad_header, "a member with a damaged header is left out"),
        (around("b.gz", &gzip(numbered(5..6))[..20]), "cannot read in/b.gz to its end"),
        (around("b.png", b"\x89PNG\r\n\x1a\n"), "cannot read in/b.png to its end: it is a PNG image"),
        (around("deep", &deep), "in/deep to its end: it has more than 8 layers"),
        (
            tar(&[("a", numbered(0..1).into_bytes()), ("z", fixture("locked.zip"))]),
            "in/z/locked.json to its end: it is encrypted",
        ),
    ] {
        let sandbox = with_input(content);
        assert_eq!(sandbox.run(&["preview", "in"]).exits(1).json_lines().len(), 2, "{message}");
        sandbox.run(&RUN).exits(1).says(message);
        assert_eq!(arrived(&sandbox), [0, 1], "{message}");
    }
}

#[test]
fn standard_input_and_a_follower_take_compressed_text_and_refuse_archives_by_name() {
    let sandbox = Sandbox::new();
    let refused = [("c.json.zip", "a zip archive"), ("d.tar.gz", "a tar archive"), ("e.parquet", "Parquet")];
    let piped = |name| {
        let mut run = sandbox.start(&["run", "-", "--out", "piped"]);
        run.feed(fixture(name));
        run.finish()
    };
    for name in ["b.json.bz2", "x.json.xz"] {
        piped(name).exits(0).says("100 rows delivered");
    }
    for (name, kind) in refused {
        piped(name).exits(1).says(&format!("stdin to its end: it is {kind}"));
        sandbox.write(&format!("logs/{name}"), fixture(name));
    }
    sandbox.write("logs/old.bz2", bzip2("packed\n"));
    sandbox.write("logs/core", b"\x7fELF\x02\x01\nline\n");
    let running = sandbox.start(&[&["run", "logs", "--follow"], &RAW[..]].concat());
    for kind in refused.map(|(_, kind)| kind).into_iter().chain(["an executable"]) {
        eventually(kind, || running.output().contains(&format!("it is {kind}")));
    }
    await_lines(&sandbox, &["packed".into()]);
    running.signal("TERM");
    await_lines(&sandbox, &["packed".into()]);
}
