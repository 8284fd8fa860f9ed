//! `adxflow ingest` with local files, against the embedded cluster.

mod blobs;
pub mod damaged;
mod direct;
#[cfg(unix)]
mod identities;
mod resuming;
mod splitting;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::archives::{fixture, tar, zip};
use crate::gateway::{Gateway, Request};
use crate::harness::{Finished, Running, Sandbox, gzip, numbers};

/// A sandbox with a table `T (n:long, text:string)`, and a state folder of its own.
struct Loader {
    sandbox: Sandbox,
}

impl Loader {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.query(".create table T (n:long, text:string)");
        Self { sandbox }
    }

    /// `in/0.csv` and so on, each with the row of its number.
    fn with_files(count: u64) -> Self {
        let loader = Self::new();
        (0..count).for_each(|n| loader.sandbox.write(&format!("in/{n}.csv"), format!("{n},row\n")));
        loader
    }

    fn start(&self, connection: &str, flags: &[&str], variables: &[(&str, &str)]) -> Running {
        let state = self.sandbox.path("state").display().to_string();
        let args = [&["ingest", connection, "-db:logs", "-table:T", "-source:in"], flags].concat();
        self.sandbox.start_with(&args, &[variables, &[("XDG_STATE_HOME", &state)]].concat())
    }

    fn load_into(&self, connection: &str, flags: &[&str]) -> Finished {
        self.start(connection, flags, &[]).finish()
    }

    fn load(&self, flags: &[&str]) -> Finished {
        self.load_into("local", flags)
    }

    /// Serves the cluster behind a gateway. `meddle` may answer a request in its place, and is given its address.
    fn front(&self, meddle: impl Fn(&Request, &str) -> Option<Vec<u8>> + Send + Sync + 'static) -> Front {
        let cluster = self.sandbox.start(&["local", "--listen", "0"]);
        let address = cluster.address();
        let gateway = Gateway::start(None, move |request| {
            // With our own `Host`, the cluster hands out storage that is behind the gateway too.
            meddle(request, &address).unwrap_or_else(|| request.relay_as(&address, request.header("host")))
        });
        Front { url: format!("http://{}", gateway.address), gateway, _cluster: cluster }
    }

    fn numbers(&self) -> Vec<u64> {
        let mut numbers = numbers(&self.sandbox.query("T"));
        numbers.sort_unstable();
        numbers
    }
}

struct Front {
    url: String,
    gateway: Gateway,
    _cluster: Running,
}

impl Front {
    fn messages(&self) -> Vec<Value> {
        let message = |request: &Request| {
            let text = request.text().split(['<', '>']).nth(4).unwrap().to_owned();
            serde_json::from_slice(&BASE64_STANDARD.decode(text).unwrap()).unwrap()
        };
        self.gateway.requests("/ingest/messages").iter().map(message).collect()
    }

    /// The `.ingest` commands.
    fn commands(&self) -> Vec<String> {
        let command = |request: &Request| {
            serde_json::from_slice::<Value>(&request.body).unwrap()["csl"].as_str().map(str::to_owned)
        };
        self.gateway
            .requests("/mgmt")
            .iter()
            .filter_map(command)
            .filter(|text| text.starts_with(".ingest"))
            .collect()
    }
}

fn report(finished: &Finished) -> Value {
    serde_json::from_str(&finished.stdout).unwrap()
}

#[test]
fn every_spelling_of_an_argument_means_the_same() {
    let loader = Loader::new();
    loader.sandbox.write("in/a.dat", "n\ttext\n1\tx\n");
    for flags in [
        &["-PATTERN:*.dat", "-F:TSV", "-ignoreFirst:TRUE", "-i:false", "-dontWait:false", "-prefix:"][..],
        &["--pattern", "*.dat", "--format", "tsv", "--ignore-first-row", "--interactive", "false"],
        &["/pattern:*.dat", "-format=tsv", "--ignoreFirstRow", "true", "-l:5", "-cr:10.0", "-nowam"],
    ] {
        loader.load(&[flags, &["--resend-all"]].concat()).exits(0).says("Loaded 1 file,");
    }
    assert_eq!(loader.numbers(), [1, 1, 1]);
    loader.load(&["/help"]).exits(0).says("--creation-time-pattern");
}

#[cfg(unix)]
#[test]
fn a_link_named_lightingest_is_the_loader() {
    let loader = Loader::with_files(1);
    let link = loader.sandbox.path("LightIngest");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_adxflow"), &link).unwrap();
    let mut command = std::process::Command::new(link);
    command.args(["local", "-table:T", "-source:in"]).current_dir(loader.sandbox.path("")).env_clear();
    assert!(command.env("XDG_STATE_HOME", loader.sandbox.path("state")).output().unwrap().status.success());
    assert_eq!(loader.numbers(), [0]);
}

#[test]
fn wrong_usage_is_named_and_no_secret_is_repeated() {
    let loader = Loader::with_files(1);
    for (connection, flag, expected) in [
        ("local", "-tabel:s3cret", "did you mean --table?"),
        ("local", "s3cret", "put values in quotes"),
        ("local", "-dontWait:s3cret", "true or false"),
        ("local", "-prefix:a", "is for blobs"),
        ("local", "-format:xml", "use one of csv"),
        ("local", "-mi:me", "GUID"),
        ("local", "-source:account/container;s3cret", "neither a path"),
        ("local", "-source:ftp://host/container;s3cret", "not a storage URL"),
        ("http://127.0.0.1:1;AppKey=s3cret", "-v", "Authority Id"),
        ("http://127.0.0.1:1;Fed=True;s3cret=", "-v", "item 3"),
    ] {
        let finished = loader.load_into(connection, &[flag]).exits(2).says(expected);
        assert!(!finished.stderr.contains("s3cret"), "{}", finished.stderr);
    }
}

#[test]
fn the_format_follows_the_extension_and_the_packing_the_content() {
    let loader = Loader::new();
    loader.sandbox.write("in/a.tsv", "1\ta,b\n");
    loader.sandbox.write("in/deep/b.ndjson.gz", gzip(r#"{"n":2}"#));
    loader.sandbox.write("in/c.csv", gzip("3,x\n"));
    loader.sandbox.write("in/d.csv.gz", "4,x\n");
    loader.sandbox.write("in/e.csv", "");
    loader.load(&["-pattern:*", "-tag:a", "-tag:drop-by:b"]).exits(0).says("1 file skipped: empty");
    assert_eq!(loader.numbers(), [1, 2, 3, 4]);
    assert_eq!(loader.sandbox.query(".show table T extents")[0]["Tags"], "a\r\ndrop-by:b");
}

#[test]
fn a_failure_is_named_with_the_services_reason() {
    let loader = Loader::with_files(2);
    loader.sandbox.write("in/bad.csv", "7,\"open\n");
    loader.sandbox.write("in/notes.txt", "x");
    let finished = loader.load(&["-trace:traces"]).exits(1).says("bad.csv: Stream_ClosingQuoteMissing");
    let finished = finished.says("1 file left out by the pattern *.csv");
    assert!(std::fs::read_to_string(&loader.sandbox.files("traces")[0]).unwrap().contains("0.csv: loaded"));
    assert!(!finished.stderr.contains("0.csv: loaded"));

    let report = report(&loader.load(&["--output", "json"]).exits(1));
    assert_eq!(
        [&report["ok"], &report["skipped"], &report["left_out"]],
        [&json!(false), &json!(2), &json!(1)]
    );
    assert!(report["failed"][0]["source"].as_str().unwrap().ends_with("in/bad.csv"));
    loader.load(&["-pattern:*.json"]).exits(1).says("No file matched").says("4 files left out");
    loader.load(&["-table:Missing", "-limit:1"]).exits(1).says("0.csv: BadRequest_TableNotExist");
    assert_eq!(loader.numbers(), [0, 1]);
}

const DATED: &str = "-creationTimePattern:'in/'yyyy/MM/dd'/'";

#[test]
fn a_creation_time_pattern_must_fit_every_file_before_any_is_sent() {
    let loader = Loader::new();
    loader.sandbox.write("in/2002/12/01/a.csv", "1,x\n");
    loader.sandbox.write("in/stray.csv", "2,x\n");
    loader.load(&[DATED]).exits(2).says("stray.csv: -creationTimePattern finds no time");
    assert!(loader.numbers().is_empty());

    let single = [DATED, "-source:in/2002/12/01/a.csv", "-pattern:*.json"];
    let nowhere = "http://127.0.0.1:1";
    loader
        .load_into(nowhere, &[&single[..], &["-list"]].concat())
        .exits(0)
        .says("4  2002-12-01T00:00:00Z  csv");
    loader.load(&single).exits(0);
    assert_eq!(
        loader.sandbox.query(".show table T extents")[0]["MinCreatedOn"],
        "2002-12-01T00:00:00.0000000Z"
    );
}

#[test]
fn creation_times_are_checked_against_the_policies_and_the_fixes_work() {
    let loader = Loader::new();
    loader.sandbox.write("in/2002/12/01/a.csv", "1,x\n");
    loader.sandbox.query(".alter-merge table T policy retention softdelete = 30d");
    let apply_fix =
        |text: &str| loader.sandbox.query(text.split("run: ").nth(1).unwrap().lines().next().unwrap());

    let refused =
        loader.load(&[DATED]).exits(1).says("retention policy of table T keeps data for 30.00:00:00");
    assert!(loader.numbers().is_empty());
    apply_fix(&refused.stdout);
    apply_fix(&loader.load(&[DATED]).exits(0).says("Lookback of 14.00:00:00").stderr);
    assert!(!loader.load(&[DATED, "--resend-all"]).exits(0).stderr.contains("Lookback"));
}

#[test]
fn a_repeat_sends_everything_again_at_the_given_rate() {
    let loader = Loader::with_files(3);
    let started = std::time::Instant::now();
    loader.load(&["-repeat:1", "-rateCount:10"]).exits(0);
    assert!(started.elapsed().as_millis() >= 400);
    assert_eq!(loader.numbers(), [0, 0, 1, 1, 2, 2]);
}

#[test]
fn run_backdates_each_file_in_a_blob_of_its_own() {
    let (sandbox, pattern) = (Sandbox::new(), "--creation-time-pattern='in/'yyyy'/'");
    for (n, name) in ["2001/a", "2001/b", "2002/a"].into_iter().enumerate() {
        sandbox.write(&format!("in/{name}.log"), format!("n={n} text=x\n"));
    }
    sandbox.write("stray.log", "n=9 text=x\n");
    sandbox.run(&["run", "in", "stray.log", pattern]).exits(2).says("finds no time in:\n  stray.log");
    sandbox.run(&["run", "in", pattern, "--mode=streaming"]).exits(2).says("needs queued ingestion");
    // With a limit on rows, they pass through the journal.
    for (table, flag) in [("A", "--from-start"), ("B", "--batch-size=100")] {
        sandbox.run(&["run", "in", pattern, flag, "--table", table]).exits(0);
        let extents = sandbox.query(&format!(".show table {table} extents | order by MinCreatedOn asc"));
        let days: Vec<_> = extents
            .iter()
            .map(|row| (&row["MinCreatedOn"].as_str().unwrap()[..10], row["RowCount"].as_u64()))
            .collect();
        assert_eq!(days, [("2001-01-01", Some(2)), ("2002-01-01", Some(1))]);
    }
    sandbox.query(".alter-merge table A policy retention softdelete = 30d");
    sandbox.run(&["run", "in", pattern, "--table=A"]).exits(1).says("retention policy");
}

#[test]
fn only_a_format_that_can_have_a_header_loses_its_first_row() {
    let loader = Loader::new();
    loader.sandbox.write("in/a.csv", "n,text\n1,row\n");
    loader.sandbox.write("in/b.json", "{\"n\":2}\n{\"n\":3}\n");
    loader.load(&["-ignoreFirstRow:true", "-pattern:*"]).exits(0);
    assert_eq!(loader.numbers(), [1, 2, 3]);
}

#[test]
fn what_the_service_cannot_read_is_refused_with_advice() {
    let for_run = |what: &str| format!("does not read {what}: unpack it, or send it with `adxflow run`");
    for (content, message) in [
        (fixture("h.csv.bz2"), for_run("bzip2 data")),
        (fixture("x.json.xz"), for_run("xz data")),
        (tar(&[("a.csv", "1,row\n")]), for_run("a tar archive")),
        (fixture("g.csv.tar.gz"), for_run("a tar archive inside gzip data")),
        (zip(&[("a.csv.gz", gzip("1,row\n"))]), for_run("gzip data inside a zip archive")),
        (fixture("e.parquet"), "it is Parquet, and not csv".to_owned()),
    ] {
        let loader = Loader::new();
        loader.sandbox.write("in/a.csv", content);
        let load = loader.load(&[]).says(&message);
        assert!(load.code != Some(0) && loader.sandbox.query("T").is_empty(), "{load:?}");
    }
}
