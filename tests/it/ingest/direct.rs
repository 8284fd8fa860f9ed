//! `.ingest` commands to an engine.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::Loader;
use crate::gateway::{Request, reply};
use crate::harness::gzip;

/// Answers `.show version` as a real cluster's service would.
pub fn posing_as(request: &Request, service: &str) -> Option<Vec<u8>> {
    let table = json!({"Columns": [{"ColumnName": "ServiceType"}], "Rows": [[service]]});
    request.text().contains(".show version").then(|| reply(200, json!({"Tables": [table]})))
}

#[test]
fn the_endpoint_decides_between_commands_and_messages() {
    let loader = Loader::with_files(3);
    let engine = loader.front(|request, _| posing_as(request, "Engine"));
    loader.load_into(&engine.url, &["-tag:it's \\ odd"]).exits(0).says("direct");
    assert_eq!((engine.commands().len(), engine.messages().len()), (1, 0));
    assert!(engine.commands()[0].starts_with(".ingest async into table ['T'] (h'http"));
    assert_eq!(loader.sandbox.query(".show table T extents")[0]["Tags"], "it's \\ odd");

    let queues = loader.front(|request, _| posing_as(request, "DataManagement"));
    loader.load_into(&queues.url, &["-forceSync:true"]).exits(2).says("is for direct ingestion");
    loader.load_into(&queues.url, &["-forceSync:false", "-parallel:2"]).exits(0);
    assert_eq!((queues.commands().len(), queues.messages().len()), (0, 3));
}

#[test]
fn a_batch_closes_at_its_count_its_size_or_another_creation_time() {
    let loader = Loader::new();
    for n in 0..6 {
        loader
            .sandbox
            .write(&format!("in/{}-{n}.csv", 2020 + n / 5), format!("{n},{}\n", "x".repeat(300_000)));
    }
    for (flag, sizes) in
        [("-filesInBatch:4", [4, 2]), ("-batch:1", [3, 3]), ("-creationTimePattern:'in/'yyyy'-'", [5, 1])]
    {
        let front = loader.front(|_, _| None);
        loader.load_into(&front.url, &[flag, "-forceSync", "-parallel:1"]).exits(0);
        let commands = front.commands();
        assert!(commands[0].starts_with(".ingest into"));
        assert_eq!(Vec::from_iter(commands.iter().map(|text| text.matches("h'http").count())), sizes);
    }
    let extents = loader.sandbox.query(".show table T extents");
    assert_eq!(extents[17]["MinCreatedOn"], "2021-01-01T00:00:00.0000000Z");
}

#[test]
fn a_bad_file_holds_up_no_other_of_its_batch() {
    for flag in ["-forceSync", "-filesInBatch:9"] {
        let loader = Loader::with_files(2);
        loader.sandbox.write("in/bad.csv", "7,\"open\n");
        loader.load(&[flag]).exits(1).says("Stream_ClosingQuoteMissing").says("1 file failed");
        assert_eq!(loader.numbers(), [0, 1]);
    }
}

#[test]
fn an_operation_is_followed_by_a_later_run_and_a_throttled_command_is_repeated() {
    let (loader, is_busy) = (Loader::with_files(2), AtomicBool::new(true));
    let front = loader.front(move |request, _| {
        (request.text().contains(".ingest") && is_busy.swap(false, Ordering::Relaxed)).then(|| reply(429, ""))
    });
    loader.load_into(&front.url, &["-filesInBatch:9", "-dontWait"]).exits(0).says("Queued 2 files");
    loader.load_into(&front.url, &[]).exits(0).says("2 files skipped");
    assert_eq!((front.commands().len(), loader.numbers()), (2, vec![0, 1]));
}

#[test]
fn a_command_whose_answer_is_lost_is_unconfirmed() {
    let loader = Loader::with_files(1);
    let front = loader.front(|request, _| {
        posing_as(request, "Engine").or_else(|| request.text().contains(".ingest").then(Vec::new))
    });
    for _ in 0..2 {
        loader.load_into(&front.url, &["-ingestTimeout:2s"]).exits(1).says("1 file unconfirmed");
    }
    assert_eq!(front.commands().len(), 1);
}

#[test]
fn an_engine_on_this_machine_that_lends_no_storage_is_given_paths() {
    let loader = Loader::with_files(2);
    let emulator = loader.front(|request, _| {
        let extents = json!({"Tables": [{"Columns": [{"ColumnName": "HasErrors"}], "Rows": [[false]]}]});
        let unknown = json!({"error": {"code": "General_BadRequest", "@permanent": true}});
        posing_as(request, "Engine")
            .or_else(|| request.text().contains(".get ingestion").then(|| reply(400, unknown)))
            .or_else(|| request.text().contains(".ingest").then(|| reply(200, extents)))
    });
    loader.load_into(&emulator.url, &["-forceSync", "-noSizeLimit"]).exits(0).says("mount their folder");
    let paths = ["in/0.csv", "in/1.csv"].map(|name| loader.sandbox.path(name).canonicalize().unwrap());
    let [first, second] = paths.map(|path| format!("h'{}'", path.display()));
    assert_eq!(
        emulator.commands(),
        [format!(".ingest into table ['T'] ({first}, {second}) with (format='csv')")]
    );

    loader.sandbox.write("in/packed.csv", gzip("2,row\n"));
    loader.load_into(&emulator.url, &["-forceSync"]).exits(1).says("tells compression by a file's name");
    loader.sandbox.write("in/packed.csv", "2,row\n".repeat(1000));
    loader.load_into(&emulator.url, &["-forceSync", "--split-size=1KB"]).exits(1).says("reads files whole");
    assert_eq!(emulator.commands().len(), 1);
}
