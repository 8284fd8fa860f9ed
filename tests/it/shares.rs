//! One source's junk, or one target's outage, holds back only its own input.

use crate::admin::Watched;
use crate::harness::{Sandbox, eventually, free_address, noise, numbers, post};

fn junk() -> String {
    (0..2000).map(|n| format!("x {}\n", noise(n, 1000))).collect()
}

#[test]
fn a_source_that_fills_its_share_of_the_dead_letters_is_refused_alone_also_after_a_restart() {
    let sandbox = Sandbox::new();
    let (good, bad) = (free_address(), free_address());
    let source = |name, address| format!("{{name: {name}, type: http, properties: {{listen: '{address}'}}}}");
    let sources = [source("good", &good), source("bad", &bad)].join(", ");
    sandbox.write("c.yml", format!("queue: {{dead_letter_size: 1MB}}\nsources: [{sources}]"));
    for n in 0..2 {
        let watched = Watched::start(&sandbox, &["-c", "c.yml", "--out", "out", "--schema", "n:long"]);
        assert_eq!(post(&bad, "/", &[], junk()).status, [200, 503][n]);
        let refusal = post(&bad, "/", &[], "{\"n\":9}");
        assert!(refusal.status == 503 && refusal.body.contains("dead-letter store"), "{refusal:?}");
        assert_eq!(post(&good, "/", &[], format!("{{\"n\":{n}}}")).status, 200);
        assert_eq!(
            (watched.get("/readyz", &[]).status, watched.scrape().sum("shares_used_up", "")),
            (200, 1.0)
        );
        let headline = "Input from source `bad` is held back: the dead-letter store is full";
        assert_eq!(watched.status()["verdict"]["headline"], headline);
        watched.running.signal("TERM").exits(0);
    }
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1]);
}

/// Events with an `n` go to a folder, and the others to a cluster.
fn near_and_away(away: &str) -> String {
    let properties = format!(
        "endpoint: 'http://{away}', database: logs, table: t, schema: 'Message:string', create_tables: true, max_open_time: 1s"
    );
    let routes = "routes: [{filter: n, targets: [near]}, {targets: [away]}]";
    let near = "{name: near, properties: {out: out, max_open_time: 50ms}}";
    format!("queue: {{size: 1MB}}\n{routes}\ntargets: [{near}, {{name: away, properties: {{{properties}}}}}]")
}

#[test]
fn a_target_that_is_away_holds_back_only_input_with_rows_for_it_until_it_is_back() {
    let (sandbox, cluster, away) = (Sandbox::new(), Sandbox::new(), free_address());
    sandbox.write("c.yml", near_and_away(&away));
    let (running, address) = sandbox.collector(&["run", "-c", "c.yml"]);
    assert_eq!(post(&address, "/", &[], junk()).status, 200);
    eventually("its share is used up", || running.output().contains("rows for target `away` waits"));
    let refusal = post(&address, "/", &[], "{\"n\":9}\nx y");
    assert!(refusal.status == 503 && refusal.body.contains("the queue is full"), "{refusal:?}");
    assert_eq!(post(&address, "/", &[], "{\"n\":1}").status, 200);

    let _cluster = cluster.start(&["local", "--listen", &away]);
    eventually("there is room again", || post(&address, "/", &[], "x y").status == 200);
    running.signal("TERM").exits(0);
    assert_eq!(numbers(&sandbox.rows("events")), [1]);
    assert_eq!(cluster.query("t | count")[0]["Count"], 2001);
}

#[test]
fn a_followed_file_for_a_full_target_holds_up_no_other() {
    let (sandbox, cluster, away) = (Sandbox::new(), Sandbox::new(), free_address());
    sandbox.write("c.yml", near_and_away(&away));
    sandbox.write("logs/away.log", junk() + "\n");
    let running = sandbox.start(&["run", "-c", "c.yml", "--follow", "logs"]);
    eventually("its share is used up", || running.output().contains("rows for target `away` waits"));
    sandbox.write("logs/a.log", "x y\n");
    for n in 1..=2 {
        sandbox.write(&format!("logs/near-{n}.log"), format!("{{\"n\":{n}}}\n"));
        eventually("the other file is read", || sandbox.rows("events").len() == n);
    }
    std::fs::remove_file(sandbox.path("logs/a.log")).unwrap();
    let _cluster = cluster.start(&["local", "--listen", &away]);
    let count = || cluster.run(&["query", "t | count"]).stdout.contains("2001");
    eventually("the file that waited is read", count);
}
