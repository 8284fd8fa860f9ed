//! Files that are followed through rotations, restarts and crashes.

#[cfg(target_os = "linux")]
mod odd_files;
mod positions;

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::ops::Range;

use serde_json::json;

use crate::harness::{Running, Sandbox, eventually, gzip, numbered, numbers, read_parquet};

/// Each record as it came, in a blob that is sealed at once.
pub const RAW: [&str; 6] = ["--out", "out", "--schema", "_raw:string", "--max-open-time", "50ms"];

pub fn rows_in(sandbox: &Sandbox, folder: &str) -> Vec<serde_json::Value> {
    let blobs =
        sandbox.files(folder).into_iter().filter(|path| path.extension().is_some_and(|end| end == "parquet"));
    blobs.flat_map(|path| read_parquet(&path)).collect()
}

pub fn lines(sandbox: &Sandbox) -> Vec<String> {
    rows_in(sandbox, "out").iter().map(|row| row["_raw"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn await_lines(sandbox: &Sandbox, expected: &[String]) {
    eventually("enough lines have come", || lines(sandbox).len() >= expected.len());
    let (mut found, mut expected) = (lines(sandbox), expected.to_vec());
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

/// A folder of logs, and every line that has been written to it.
struct Logs {
    sandbox: Sandbox,
    written: Vec<String>,
}

impl Logs {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        fs::create_dir(sandbox.path("logs")).unwrap();
        Self { sandbox, written: Vec::new() }
    }

    fn follow(&self, pattern: &str) -> Running {
        self.sandbox.start(&[&["run", "--follow", pattern, "--parser", "none"], &RAW[..]].concat())
    }

    fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        let path = self.sandbox.path(&format!("logs/{name}"));
        OpenOptions::new().create(true).append(true).open(path).unwrap().write_all(text.as_ref()).unwrap();
    }

    fn say(&mut self, name: &str, line: &str) {
        self.append(name, format!("{line}\n"));
        self.written.push(line.to_owned());
    }

    fn count(&mut self, name: &str, numbers: Range<usize>) {
        numbers.for_each(|n| self.say(name, &format!("line number {n}")));
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.sandbox.path("logs").join(from), self.sandbox.path("logs").join(to)).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.sandbox.path("logs").join(name)).unwrap()
    }

    fn copy_and_truncate(&self, from: &str, to: &str) {
        self.append(to, self.read(from));
        self.sandbox.write(&format!("logs/{from}"), "");
    }

    fn remove(&self, name: &str) {
        fs::remove_file(self.sandbox.path("logs").join(name)).unwrap();
    }

    #[track_caller]
    fn arrive(&self) {
        await_lines(&self.sandbox, &self.written);
    }

    /// Anything sent twice has come by the end.
    #[track_caller]
    fn stop(&self, running: Running) {
        self.arrive();
        running.signal("TERM").exits(0);
        self.arrive();
    }
}

#[test]
fn every_line_of_files_that_start_alike_arrives_once_through_each_rotation() {
    let long_header = "a header that all files share ".repeat(50);
    for (pattern, header, is_stopped) in [
        ("logs/*.log", "header", false),
        ("logs", &long_header[..], false),
        ("logs/*.log", &long_header[..], true),
        ("logs", "header", true),
    ] {
        let mut logs = Logs::new();
        logs.say("tiny.log", "ten bytes");
        logs.say("app.log", header);
        logs.count("app.log", 0..10);
        let mut running = logs.follow(pattern);
        let rotations: [fn(&Logs); 3] = [
            |logs| logs.rename("app.log", "app.log.1"),
            |logs| logs.copy_and_truncate("app.log", "app.log.2"),
            |logs| logs.remove("app.log"),
        ];
        for (round, rotate) in (1..).zip(rotations) {
            logs.arrive();
            let live = match is_stopped {
                true => running.signal("KILL").code.and(None),
                false => Some(running),
            };
            if round < 3 {
                logs.count("app.log", 100 * round..100 * round + 5);
            }
            rotate(&logs);
            logs.say("app.log", header);
            logs.count("app.log", 100 * round + 5..100 * round + 50);
            running = live.unwrap_or_else(|| logs.follow(pattern));
        }
        logs.stop(running);
    }
}

#[test]
fn a_compressed_rotation_gives_only_what_was_not_sent() {
    let mut logs = Logs::new();
    logs.count("app.log", 0..200);
    logs.count("small.log", 1000..1002);
    logs.stop(logs.follow("logs"));
    for (name, numbers) in [("app.log", 200..210), ("small.log", 1002..1004)] {
        logs.count(name, numbers);
        logs.append(&format!("{name}.1.gz"), gzip(logs.read(name)));
        logs.remove(name);
    }
    logs.stop(logs.follow("logs"));
    logs.count("app.log", 300..301);
    logs.stop(logs.follow("logs"));
}

#[test]
fn a_copy_that_lacks_the_last_lines_read_is_not_sent() {
    let mut logs = Logs::new();
    logs.count("app.log", 0..200);
    let running = logs.follow("logs");
    logs.arrive();
    logs.append("app.log.1", logs.read("app.log"));
    logs.count("app.log", 200..210);
    logs.arrive();
    logs.sandbox.write("logs/app.log", "");
    logs.count("app.log", 210..220);
    logs.stop(running);
}

#[test]
fn a_half_written_line_waits_for_its_end_or_for_its_file_to_be_deleted() {
    let mut logs = Logs::new();
    logs.say("a.log", "whole");
    logs.append("a.log", "first ");
    logs.stop(logs.follow("logs/*.log"));
    let running = logs.follow("logs/*.log");
    logs.append("a.log", "half\nno ending");
    logs.written.push("first half".into());
    logs.arrive();
    logs.remove("a.log");
    logs.written.push("no ending".into());
    logs.stop(running);
}

#[test]
fn an_overlong_line_with_no_end_is_a_dead_letter_once_its_file_is_deleted() {
    let mut logs = Logs::new();
    logs.say("a.log", "whole");
    logs.append("a.log", "x".repeat(17 << 20));
    let running = logs.follow("logs/*.log");
    logs.arrive();
    logs.remove("a.log");
    eventually("it is reported", || running.output().contains("longer than 16 MB"));
    running.signal("TERM");
    assert_eq!(logs.sandbox.dead_letters().len(), 1);
    logs.arrive();
}

#[test]
fn a_header_and_an_encoding_hold_after_a_restart() {
    let logs = Logs::new();
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let run = |rows: usize| {
        let args =
            ["run", "-f", "logs", "--out", "out", "--schema", "n:long,x:string", "--max-open-time", "50ms"];
        let running = logs.sandbox.start(&args);
        eventually("the rows have come", || rows_in(&logs.sandbox, "out").len() >= rows);
        running.signal("TERM").exits(0);
    };
    logs.append("a.csv", "\u{feff}x;n\na;0\n");
    logs.append("b.csv", utf16("\u{feff}n,x\r\n1,b\r\n"));
    run(2);
    logs.append("a.csv", "\"c\nc\";2\n");
    logs.append("b.csv", utf16("3,d\r\n"));
    logs.append("c.json", "{\"n\":4}");
    run(5);
    let mut found = numbers(&rows_in(&logs.sandbox, "out"));
    found.sort();
    assert_eq!(found, [0, 1, 2, 3, 4]);
}

#[test]
fn kills_at_any_moment_lose_and_repeat_nothing() {
    let (logs, mut total) = (Logs::new(), 0);
    let args = ["run", "-f", "logs", "--out", "out", "--schema", "n:long", "--max-open-time", "50ms"];
    for round in 0..6 {
        logs.append("a.log", numbered(total..total + 20_000));
        total += 20_000;
        let running = logs.sandbox.start(&args);
        eventually("it follows", || running.output().contains("following"));
        std::thread::sleep(std::time::Duration::from_millis(30 * round));
        running.signal("KILL");
    }
    let running = logs.sandbox.start(&args);
    eventually("the rows have come", || rows_in(&logs.sandbox, "out").len() as u64 >= total);
    running.signal("TERM").exits(0);
    let mut found = numbers(&rows_in(&logs.sandbox, "out"));
    found.sort();
    assert!(found.into_iter().eq(0..total));
}

#[test]
fn following_goes_on_from_a_plain_run_and_a_new_target_gets_everything() {
    let mut logs = Logs::new();
    logs.count("a.log", 0..3);
    logs.sandbox.run(&[&["run", "logs"], &RAW[..]].concat()).exits(0);
    logs.count("a.log", 3..6);
    logs.stop(logs.follow("logs"));

    let target = |out: &str| {
        let properties = json!({"out": out, "schema": "_raw:string", "max_open_time": "50ms"});
        json!({"name": out, "type": "azdx", "properties": properties})
    };
    let configure = |targets: &[&str]| {
        let source = json!({"name": "s", "type": "file", "properties": {"paths": ["logs"], "follow": true}});
        let targets: Vec<_> = targets.iter().copied().map(target).collect();
        logs.sandbox.write("c.yaml", json!({"sources": [source], "targets": targets}).to_string());
    };
    configure(&["out"]);
    let running = logs.sandbox.start(&["run", "-c", "c.yaml"]);
    eventually("it follows", || running.output().contains("following"));
    configure(&["out", "second"]);
    logs.count("a.log", 6..9);
    logs.arrive();
    running.notify("HUP");
    eventually("the new target has it all", || rows_in(&logs.sandbox, "second").len() == 9);
    logs.count("a.log", 9..12);
    logs.stop(running);
    assert_eq!(rows_in(&logs.sandbox, "second").len(), 12);
}

#[test]
fn many_files_take_few_handles() {
    let mut logs = Logs::new();
    (0..600).for_each(|n| logs.count(&format!("{n}.log"), n..n + 1));
    let running = logs.follow("logs/*.log");
    logs.arrive();
    #[cfg(target_os = "linux")]
    assert!(fs::read_dir(format!("/proc/{}/fd", running.id())).unwrap().count() < 320);
    logs.stop(running);
}

#[test]
fn only_files_can_be_followed() {
    let sandbox = Sandbox::new();
    sandbox.run(&["run", "--follow", "-"]).exits(2).says("remove `follow`");
    sandbox.run(&["run", "--follow"]).exits(2).says("none is named");
    sandbox.run(&["run", "--follow", "logs/[a"]).exits(2).says("is no glob");
}
