//! Backpressure, ordering, schedules and `adxflow queue`.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::faults::{Answer, Call, Fault, FaultyCluster};
use crate::harness::{Sandbox, eventually, noise, numbered, numbers, post};

/// One event of 100 KB that does not compress.
fn bulky(n: u64, table: &str) -> String {
    json!({"n": n, "text": noise(n, 100_000), "SystemS3": table}).to_string()
}

fn take_down(cluster: &FaultyCluster) {
    cluster.fail(Call::Upload, usize::MAX, || Fault::status(503));
}

#[test]
fn events_from_many_senders_arrive_once_while_blobs_close_fast() {
    const SENDERS: u64 = 8;
    const EACH: u64 = 25_000;
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&["run", "--out", "out", "--max-open-time", "100ms"]);
    std::thread::scope(|scope| {
        for sender in 0..SENDERS {
            let address = &address;
            scope.spawn(move || {
                for start in (sender * EACH..(sender + 1) * EACH).step_by(1000) {
                    while post(address, "/", &[], numbered(start..start + 1000)).status != 200 {}
                }
            });
        }
    });
    running.signal("TERM").exits(0);
    let mut found = numbers(&sandbox.rows("events"));
    found.sort_unstable();
    assert!(found.iter().copied().eq(0..SENDERS * EACH), "{} rows", found.len());
}

#[test]
fn a_few_events_go_at_the_idle_deadline_and_at_once_on_a_stop() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.start(&["run", "-", "--out", "out", "--max-idle-time", "200ms"]);
    run.feed(numbered(0..3));
    eventually("the idle blob is out", || sandbox.rows("events").len() == 3);
    run.finish().exits(0);

    let (running, address) = sandbox.collector(&["run", "--out", "out"]);
    post(&address, "/", &[], numbered(3..6));
    running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn a_stop_cuts_a_back_off_short_and_keeps_what_cannot_go() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long, text:string"), Sandbox::new());
    let args = cluster.run_args(&["--max-open-time", "0", "--grace-period", "1s"]);
    take_down(&cluster);
    let (running, address) = sandbox.collector(&args);
    post(&address, "/", &[], numbered(0..3));
    running.signal("TERM").exits(0).says("3 rows still queued");
    sandbox.run(&["queue", "status"]).exits(0).says("3 to be sent").says("last error");

    cluster.heal();
    let come_back_later =
        || Answer { status: 503, headers: vec![("retry-after".into(), "170".into())], ..Answer::default() };
    cluster.fail(Call::Upload, usize::MAX, move || Fault::Answer(come_back_later()));
    let (running, _) = sandbox.collector(&cluster.run_args(&[]));
    eventually("it has failed again", || running.output().contains("stays queued"));
    cluster.heal();
    running.signal("TERM").exits(0).says("3 rows delivered");
    assert_eq!(cluster.numbers(), [0, 1, 2]);
}

#[test]
fn drop_mode_counts_what_finds_no_room() {
    let (cluster, sandbox) = (FaultyCluster::with_table("n:long, text:string"), Sandbox::new());
    take_down(&cluster);
    let (running, address) =
        sandbox.collector(&cluster.run_args(&["--queue-size", "1MB", "--set", "backpressure=drop"]));
    let replies: Vec<_> = (0..40).map(|n| post(&address, "/", &[], bulky(n, "T"))).collect();
    assert!(replies.iter().all(|reply| reply.status == 200));
    let kept: Vec<u64> = (0..40).filter(|n| replies[*n as usize].body.contains("\"accepted\":1")).collect();
    let dropped = replies.iter().filter(|reply| reply.body.contains("\"dropped\":1")).count();
    assert!(dropped > 0 && dropped + kept.len() == 40);
    cluster.heal();
    running
        .signal("TERM")
        .exits(0)
        .says("the queue is full")
        .says(&format!("{dropped} events found no room"));
    assert_eq!(cluster.numbers(), kept);
}

#[test]
fn a_held_table_takes_half_the_queue_and_then_only_its_own_input_waits() {
    let sandbox = Sandbox::new();
    // A file where its folder should be holds the table until someone moves it.
    sandbox.write("out/held", "");
    let tables = "targets.0.properties.tables=[{table: held}]";
    let args = ["run", "--out", "out", "--queue-size", "2MB", "--max-open-time", "0", "--set", tables];
    let (running, address) = sandbox.collector(&args);
    let taken = (0..40).find(|n| post(&address, "/", &[], bulky(*n, "held")).status == 503).unwrap();
    let mixed = post(&address, "/", &[], numbered(0..1) + &bulky(99, "held"));
    assert!(mixed.status == 503 && mixed.body.contains("half the queue"), "{mixed:?}");
    assert_eq!(post(&address, "/", &[], numbered(1..2)).status, 200);
    eventually("the other table's row is out", || numbers(&sandbox.rows("events")) == [1]);

    std::fs::remove_file(sandbox.path("out/held")).unwrap();
    eventually("the table is taken again", || post(&address, "/", &[], bulky(taken, "held")).status == 200);
    running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.rows("held")), (0..=taken).collect::<Vec<_>>());
}

#[test]
fn a_run_over_files_fails_instead_of_waiting_for_a_held_table_to_make_room() {
    let sandbox = Sandbox::new();
    sandbox.write("out/events", "");
    sandbox.write("in.json", (0..200).map(|n| bulky(n, "events") + "\n").collect::<String>());
    let args =
        ["run", "in.json", "--out", "out", "--queue-size", "1MB", "--max-size", "200KB", "--memory", "8MB"];
    sandbox.run(&args).exits(1).says("not read to its end");
    std::fs::remove_file(sandbox.path("out/events")).unwrap();
    sandbox.run(&args).exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), (0..200).collect::<Vec<_>>());
}

#[test]
fn the_backlog_goes_first_unless_ordering_is_relaxed() {
    for (settings, new_data_passes) in
        [(&[][..], false), (&["--set", "queue.strict_ordering=false", "--set", "queue.drain_rate=1"], true)]
    {
        let (cluster, sandbox) = (FaultyCluster::with_table("n:long, text:string"), Sandbox::new());
        take_down(&cluster);
        sandbox.write("old.json", numbered(0..4));
        sandbox.write("new.json", numbered(9..10));
        sandbox.run(&cluster.run_args(&["old.json", "--batch-size", "1", "--max-wait", "0"])).exits(1);
        cluster.heal();
        sandbox.run(&cluster.run_args(&[&["new.json", "--uploads", "1"], settings].concat())).exits(0);
        let arrived = numbers(&cluster.sandbox.query("T | take 9"));
        let position = |n| arrived.iter().position(|found| *found == n).unwrap();
        assert!(arrived.len() == 5 && (position(9) < position(3)) == new_data_passes, "{arrived:?}");
        assert!((0..3).all(|n| position(n) < position(n + 1)), "{arrived:?}");
    }
}

#[test]
fn a_schedule_keeps_sealed_blobs_on_disk_until_its_time() {
    for (schedule, is_soon) in [
        ("interval=1h", false),
        ("cron=0 0 29 2 *", false),
        ("interval=2s", true),
        ("cron=*/2 * * * * *", true),
    ] {
        let sandbox = Sandbox::new();
        let schedule = format!("targets.0.properties.{schedule}");
        let open_time = if is_soon { "1h" } else { "0" };
        let (running, address) =
            sandbox.collector(&["run", "--out", "out", "--max-open-time", open_time, "--set", &schedule]);
        let sent = Instant::now();
        post(&address, "/", &[], numbered(0..3));
        if is_soon {
            eventually("a run has sent them", || sandbox.rows("events").len() == 3);
        } else {
            eventually("they wait", || {
                sandbox.run(&["queue", "status"]).stdout.contains("3 to be sent")
                    && sent.elapsed() > Duration::from_millis(500)
            });
            assert!(sandbox.rows("events").is_empty());
        }
        running.signal("TERM").exits(0).says("3 rows delivered");
    }
}

#[test]
fn memory_mode_writes_no_journal_and_says_what_it_gives_up() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&["run", "--out", "out", "--set", "queue.mode=memory"]);
    assert_eq!(post(&address, "/", &[], numbered(0..3)).status, 200);
    assert!(sandbox.files("adxflow-data/journal").is_empty());
    running.signal("TERM").exits(0).says("a crash loses acknowledged events").says("3 rows delivered");
}

#[test]
fn a_compressed_queue_elsewhere_survives_a_kill_and_is_not_left_behind() {
    let sandbox = Sandbox::new();
    let queue = ["--out", "out", "--set", "queue={path: elsewhere, compression: zstd, segment_size: 64KB}"];
    let (running, address) = sandbox.collector(&[&["run"], &queue[..]].concat());
    for start in (0..40_000).step_by(5000) {
        post(&address, "/", &[], numbered(start..start + 5000));
    }
    running.signal("KILL");
    let segments = sandbox.files("elsewhere/journal");
    let bytes: u64 = segments.iter().map(|path| path.metadata().unwrap().len()).sum();
    assert!(
        segments.len() > 1 && bytes < numbered(0..40_000).len() as u64 / 4,
        "{segments:?} of {bytes} bytes"
    );
    sandbox.run(&["run", "--out", "out"]).exits(1).says("still holds rows");
    sandbox.run(&[&["run"], &queue[..]].concat()).exits(0).says("40,000 rows delivered");
}

#[test]
fn replay_takes_undelivered_letters_through_the_new_config_once() {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", "{\"n\":0}\n{\"n\":\"x\"}\n{\"other\":1}\nplain text\n");
    sandbox.run(&["run", "in.json", "--out", "out", "--schema", "n:long"]).exits(3);
    assert_eq!(sandbox.run(&["queue", "dead", "--records"]).stdout, "{\"other\":1}\nplain text\n");

    let replay =
        |schema| sandbox.run(&["queue", "replay", "--out", "out", "--table", "later", "--schema", schema]);
    replay("other:long").exits(3).says("logs.later: 1 row ");
    assert_eq!(sandbox.dead_letters()[0]["line"], 4);
    replay("other:long,Message:string").exits(0);
    replay("other:long,Message:string").exits(0).says("Read 0 records");
    assert_eq!(sandbox.rows("later"), [json!({"other": 1}), json!({"other": null, "Message": "plain text"})]);
    sandbox.run(&["queue", "status"]).says("0 undelivered records").says("1 record that lost a value");
}

#[test]
fn replay_converts_a_held_blob_to_the_table_as_it_is_now() {
    for format in ["parquet", "json"] {
        let (cluster, sandbox) = (FaultyCluster::with_table("n:long, text:string"), Sandbox::new());
        sandbox.write("in.json", numbered(0..3));
        let wrong_type = ["in.json", "--schema", "n:string,text:string", "--format", format];
        sandbox.run(&cluster.run_args(&wrong_type)).exits(1).says("3 rows still queued");
        sandbox.run(&["run", "--out", "out"]).exits(1).says("not a target of this run");
        sandbox.run(&[&["queue", "replay"], &cluster.run_args(&[])[1..]].concat()).exits(0);
        assert_eq!(cluster.numbers(), [0, 1, 2]);
        sandbox.run(&["queue", "status"]).says("Nothing is queued");
    }
}

#[test]
fn clear_asks_first_and_spares_dead_letters_unless_told() {
    let sandbox = Sandbox::new();
    let (running, address) = sandbox.collector(&["run", "--out", "out"]);
    post(&address, "/", &[], numbered(0..3) + "{bad}");
    sandbox.run(&["queue", "clear", "--yes"]).exits(1).says("another adxflow");
    running.signal("KILL");
    sandbox.run(&["queue", "clear"]).exits(1).says("3 in the journal").says("nothing was deleted");
    let mut clear = sandbox.start(&["queue", "clear"]);
    clear.feed("y\n");
    clear.finish().exits(0);
    sandbox.run(&["run", "--out", "out"]).exits(0);
    assert_eq!((sandbox.rows("events").len(), sandbox.dead_letters().len()), (0, 1));
    sandbox.run(&["queue", "clear", "--dead", "--yes"]).exits(0);
    assert!(sandbox.dead_letters().is_empty());
}

#[test]
fn a_full_dead_letter_store_pushes_back_and_copies_make_way() {
    let sandbox = Sandbox::new();
    let args =
        ["run", "--out", "out", "--schema", "n:long,text:long", "--set", "queue.dead_letter_size=500KB"];
    let (running, address) = sandbox.collector(&args);
    assert!((0..10).all(|n| post(&address, "/", &[], bulky(n, "events")).status == 200));
    let copies = sandbox.dead_letters();
    assert!(copies.len() < 10 && copies.last().unwrap()["record"] == bulky(9, "events"));

    let mut undeliverable = (0..20).map(|n| post(&address, "/", &[], format!("x{}", bulky(n, "events"))));
    assert!(
        undeliverable.find(|reply| reply.status == 503).unwrap().body.contains("dead-letter store is full")
    );
    running.signal("TERM").exits(0).says("made way").says("10 rows delivered");
}
