//! A disk that fills, and a data folder that goes.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};

use crate::admin::Watched;
use crate::harness::{Sandbox, eventually, free_address, noise, numbers, post, try_post};

/// A file system of 40 MB. It is mounted in the namespace of a process that does nothing else, which takes no root.
struct SmallDisk {
    holder: Child,
    root: String,
}

impl SmallDisk {
    fn new(sandbox: &Sandbox) -> Self {
        let folder = sandbox.path("mount");
        fs::create_dir(&folder).unwrap();
        let script = r#"mount -t tmpfs -o size=40m tmpfs "$0" && echo mounted && exec cat"#;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(&folder);
        let mut holder = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(said.is_some(), "these tests need user namespaces, or root");
        Self { root: format!("/proc/{}/root{}", holder.id(), folder.display()), holder }
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root)
    }

    fn fill(&self, bytes: u64) {
        let mut file = fs::File::options().create(true).append(true).open(self.path("fill")).unwrap();
        _ = io::copy(&mut io::repeat(0).take(bytes), &mut file);
    }

    fn free(&self) {
        fs::remove_file(self.path("fill")).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        _ = self.holder.wait();
    }
}

fn bulky(numbers: std::ops::Range<u64>) -> String {
    numbers.map(|n| format!("{{\"n\":{n},\"text\":\"{}\"}}\n", noise(n, 10_000))).collect()
}

#[test]
fn a_backlog_of_blobs_and_journal_is_delivered_with_no_free_space() {
    let (sandbox, cluster, away) = (Sandbox::new(), Sandbox::new(), free_address());
    let (disk, endpoint) = (SmallDisk::new(&sandbox), format!("http://{away}"));
    let (data, create) = (disk.path("data"), "targets.0.properties.create_tables=true");
    let target =
        ["--endpoint", &endpoint, "--database", "logs", "--table", "t", "--schema", "n:long,text:string"];
    let run = [&["run", "--data-dir", &data, "--set", create, "--batch-size", "300"], &target[..]].concat();
    let (running, address) = sandbox.collector(&run);
    assert_eq!(post(&address, "/", &[], bulky(0..500)).status, 200);
    running.signal("KILL");

    disk.fill(u64::MAX);
    let cluster_process = cluster.start(&["local", "--listen", &away]);
    cluster_process.address();
    sandbox.run(&run).exits(0);
    assert_eq!(cluster.query("t | count")[0]["Count"], 500);
}

#[test]
fn a_disk_that_fills_pushes_back_and_the_queue_grows_when_it_is_freed() {
    let sandbox = Sandbox::new();
    let disk = SmallDisk::new(&sandbox);
    disk.fill(34_000_000);
    let watched = Watched::start(
        &sandbox,
        &["--listen", "127.0.0.1:0", "--out", "out", "--data-dir", &disk.path("data")],
    );
    let (address, limit) = (watched.running.address(), || watched.scrape().sum("queue_limit_bytes", ""));
    assert_eq!(post(&address, "/", &[], bulky(0..10)).status, 200);
    assert!(limit() < 5e6);

    let mut next = 10;
    eventually("input is refused", || {
        disk.fill(u64::MAX);
        let reply = post(&address, "/", &[], bulky(next..next + 10));
        next += if reply.status == 200 { 10 } else { 0 };
        reply.status == 503 && reply.body.contains("the disk is nearly full")
    });
    disk.free();
    eventually("input is taken again", || post(&address, "/", &[], bulky(next..next + 10)).status == 200);
    eventually("the limit follows the free space", || limit() > 15e6);
    watched.running.signal("TERM").exits(0);
    assert!(numbers(&sandbox.rows("events")).into_iter().eq(0..next + 10));
}

#[test]
fn nothing_is_acknowledged_once_the_data_folder_is_deleted_or_replaced() {
    let harms: [fn(&Sandbox); 3] = [
        |sandbox| fs::remove_dir_all(sandbox.path("adxflow-data")).unwrap(),
        |sandbox| fs::remove_dir_all(sandbox.path("adxflow-data/journal")).unwrap(),
        |sandbox| {
            fs::rename(sandbox.path("adxflow-data"), sandbox.path("elsewhere")).unwrap();
            sandbox.write("adxflow-data/lock", "");
        },
    ];
    for harm in harms {
        let sandbox = Sandbox::new();
        let (running, address) = sandbox.collector(&["run", "--out", "out"]);
        assert_eq!(post(&address, "/", &[], "{\"n\":0}").status, 200);
        harm(&sandbox);
        assert!(!try_post(&address, "/", &[], b"{\"n\":1}").is_ok_and(|reply| reply.status == 200));
        running.finish().exits(1).says("has been deleted or replaced");
    }
}
