//! Files that are large, or too large.

use std::fs::File;

use super::{Loader, report};
use crate::harness::gzip;

#[test]
fn text_is_cut_between_records_and_loses_only_its_header() {
    let each = |record: fn(u64) -> String, separator| (0..30).map(record).collect::<Vec<_>>().join(separator);
    let csv = format!("n,text\r\n{}", each(|n| format!("{n},\"a \"\"\n{n},b\"\"\n\""), "\r\n"));
    let object = |n| format!("{{\"n\": {n},\n\"text\": \"}}\\\"\\\\\", \"more\": [{{}}]}}");
    for (name, content, flag) in [
        ("a.csv", csv.clone().into_bytes(), "-ignoreFirst:true"),
        ("a.csv.gz", gzip(&csv), "-ignoreFirst:true"),
        ("a.csv", each(|n| format!("{n},5\" disk"), "\n").into_bytes(), "-filesInBatch:2"),
        ("a.json", each(|n| format!("{{\"n\":{n}}}"), "\n").into_bytes(), "-f:json"),
        ("a.json", each(object, "").into_bytes(), "-f:multijson"),
        ("a.json", format!("[{}]\n", each(object, ",\n")).into_bytes(), "-f:multijson"),
    ] {
        let loader = Loader::new();
        loader.sandbox.write(name, content);
        let flags = [&format!("-source:{name}"), flag, "--output=json"];
        let first = report(&loader.load(&[&flags[..], &["--split-size=100"]].concat()).exits(0));
        assert!(first["succeeded"].as_u64().unwrap() > 2, "{name} {flag}: {first}");
        // It is cut as before, whatever the flag now says.
        assert_eq!(report(&loader.load(&flags).exits(0))["skipped"], first["succeeded"]);
        assert_eq!(loader.numbers(), Vec::from_iter(0..30), "{name} {flag}");
    }
}

#[test]
fn a_binary_file_past_the_limit_stops_the_load_before_it_starts() {
    let loader = Loader::with_files(1);
    File::create(loader.sandbox.path("in/huge.parquet")).unwrap().set_len(7 << 30).unwrap();
    loader.load(&["-pattern:*"]).exits(1).says("huge.parquet: it holds 7.5 GB").says("nothing was sent");
    assert!(loader.numbers().is_empty());
    loader.load(&["-pattern:*", "-noSizeLimit", "-listOnly"]).exits(0);
}

#[test]
fn text_goes_in_blocks_as_one_gzip_member_with_its_true_size() {
    let (loader, mut random) = (Loader::new(), fastrand::Rng::with_seed(1));
    let mut line = |n| {
        format!(
            "{n},{}\n",
            std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect::<String>()
        )
    };
    let text: String = (0..70).map(&mut line).collect();
    loader.sandbox.write("in/a.csv", &text);
    let front = loader.front(|_, _| None);
    loader.load_into(&front.url, &[]).exits(0);

    let mut blocks = front.gateway.requests("blockid=");
    blocks.sort_by_key(|block| block.target.clone());
    assert_eq!(blocks.len(), 2);
    let blob: Vec<u8> = blocks.into_iter().flat_map(|block| block.body).collect();
    assert!(std::io::read_to_string(flate2::read::GzDecoder::new(&blob[..])).unwrap() == text);
    assert_eq!(front.messages()[0]["RawDataSize"], text.len());

    // Two members, of which the trailer knows only the last.
    loader.sandbox.write("in/b.csv.gz", [blob, gzip("70,x\n")].concat());
    let listed = loader.load(&["-pattern:*.gz", "-list", "--output=json"]).exits(0).json_lines();
    assert!(listed[0]["raw_bytes"].as_u64().unwrap().abs_diff(text.len() as u64) < 300_000);
}
