//! Positions through plain runs, absences and time.

use super::*;

impl Logs {
    #[track_caller]
    pub(super) fn run_plainly(&self, pattern: &str) {
        self.sandbox.run(&[&["run", pattern, "--parser", "none"], &RAW[..]].concat()).exits(0);
        self.arrive();
    }

    /// How many positions there are, and how many of their files are known to be gone.
    fn positions(&self) -> (usize, usize) {
        let folder = adxflow::queue::Folder::to_read(&self.sandbox.path("adxflow-data"));
        let files = adxflow::queue::State::read(&folder).unwrap().files;
        (files.len(), files.values().filter(|progress| progress.gone_since.is_some()).count())
    }

    fn let_years_pass(&self) {
        self.sandbox.edit_manifest(r#""gone_since":"\d+"#, r#""gone_since":"2001"#);
    }
}

#[test]
fn plain_runs_and_following_take_turns_through_rotations() {
    for lines in [2, 200] {
        let mut logs = Logs::new();
        let mut next = 0;
        let mut write = |logs: &mut Logs, name: &str| {
            logs.count(name, next..next + lines);
            next += lines;
        };
        let names = ["still.log", "moved.log", "copied.log", "packed.log"];
        names.iter().for_each(|name| write(&mut logs, name));
        logs.stop(logs.follow("logs"));
        logs.run_plainly("logs");
        names.iter().for_each(|name| write(&mut logs, name));
        logs.run_plainly("logs");
        names.iter().for_each(|name| write(&mut logs, name));
        logs.stop(logs.follow("logs"));

        names.iter().for_each(|name| write(&mut logs, name));
        logs.rename("moved.log", "moved.log.1");
        logs.copy_and_truncate("copied.log", "copied.log.1");
        logs.append("packed.log.1.gz", gzip(logs.read("packed.log")));
        logs.remove("packed.log");
        names.iter().for_each(|name| write(&mut logs, name));
        logs.run_plainly("logs");
        logs.run_plainly("logs");
        names.iter().for_each(|name| write(&mut logs, name));
        logs.stop(logs.follow("logs"));
    }
}

#[test]
fn files_that_are_out_of_sight_go_on_and_those_long_gone_are_dropped() {
    let mut logs = Logs::new();
    for folder in ["renamed", "share", "here"] {
        fs::create_dir(logs.sandbox.path(&format!("logs/{folder}"))).unwrap();
        logs.count(&format!("{folder}/long.log"), 0..200);
        logs.count(&format!("{folder}/short.log"), 300..302);
    }
    logs.count("here/deleted.log", 400..402);
    let running = logs.follow("logs/*/*.log");
    logs.arrive();
    logs.rename("renamed", "../renamed");
    logs.rename("share", "../share");
    logs.rename("here/short.log", "../short.log");
    logs.remove("here/deleted.log");
    eventually("they are missed", || logs.positions() == (7, 6));

    logs.rename("../renamed", "renamed");
    logs.count("renamed/short.log", 500..501);
    logs.count("renamed/long.log", 501..502);
    // This is a new file, which only starts as the deleted one did.
    logs.count("here/deleted.log", 400..403);
    logs.stop(running);

    let running = logs.follow("logs/*/*.log");
    logs.count("here/long.log", 502..503);
    logs.arrive();
    logs.rename("../short.log", "here/short.log");
    logs.count("here/short.log", 503..504);
    // Everything on a share can have another inode when it is mounted again.
    fs::create_dir(logs.sandbox.path("mounted")).unwrap();
    logs.append("../mounted/long.log.1", logs.read("../share/long.log"));
    logs.count("../mounted/long.log.1", 504..505);
    logs.append("../mounted/short.log", logs.read("../share/short.log"));
    logs.count("../mounted/short.log", 505..506);
    logs.rename("../mounted", "share");
    logs.stop(running);
    assert_eq!(logs.positions(), (8, 1));

    logs.let_years_pass();
    let running = logs.follow("logs/*/*.log");
    eventually("the deleted file's position is dropped", || logs.positions() == (7, 0));
    logs.stop(running);
}

#[test]
fn a_file_that_is_replaced_by_a_longer_copy_goes_on() {
    let mut logs = Logs::new();
    logs.count("a.log", 0..200);
    let running = logs.follow("logs/*.log");
    logs.arrive();
    logs.append(".next", logs.read("a.log"));
    logs.count(".next", 200..201);
    logs.rename(".next", "a.log");
    logs.stop(running);
}

#[test]
fn plain_runs_drop_the_positions_of_files_that_are_long_gone() {
    let mut logs = Logs::new();
    (0..3).for_each(|n| logs.count(&format!("{n}.log"), n..n + 1));
    logs.run_plainly("logs");
    logs.rename("0.log", "../0.log");
    logs.remove("1.log");
    logs.run_plainly("logs");
    assert_eq!(logs.positions(), (3, 2));
    logs.let_years_pass();
    logs.rename("../0.log", "0.log");
    logs.run_plainly("logs");
    assert_eq!(logs.positions(), (2, 0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_utf16_file_is_not_read_again_as_it_grows() {
    for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
        let mut logs = Logs::new();
        let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(bytes_of));
        let say = |logs: &mut Logs, n: usize| {
            let line = format!("{n} {}", "é漢😀".repeat(300 + n % 3));
            logs.append("a.log", utf16(&format!("{line}\r\n")));
            logs.written.push(line);
        };
        logs.append("a.log", utf16("\u{feff}"));
        (0..400).for_each(|n| say(&mut logs, n));
        logs.stop(logs.follow("logs"));
        // As 0.1.0 stored it.
        logs.sandbox.edit_manifest(r#","utf16_units":\d+"#, "");
        say(&mut logs, 400);
        logs.stop(logs.follow("logs"));

        let running = logs.follow("logs");
        for n in 401..405 {
            say(&mut logs, n);
            logs.arrive();
        }
        let tasks =
            fs::read_dir(format!("/proc/{}/task", running.id())).unwrap().flatten().map(|task| task.path());
        let mut followers =
            tasks.filter(|task| fs::read(task.join("comm")).is_ok_and(|name| name == b"follower\n"));
        let counts = fs::read_to_string(followers.next().unwrap().join("io")).unwrap();
        let read: usize = counts.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!(read < logs.read("a.log").len() / 2, "{read}");
        logs.stop(running);
    }
}
