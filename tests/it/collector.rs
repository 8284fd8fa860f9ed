//! `adxflow run --listen`, and delivery to a cluster in another process.

use serde_json::json;

use crate::harness::{Running, Sandbox, eventually, free_address, gzip, numbered, numbers, post};

fn collector(sandbox: &Sandbox, more: &[&str]) -> (Running, String) {
    sandbox.collector(&[&["run"], more].concat())
}

fn cluster_at(cluster: &Sandbox, address: &str) -> Running {
    let running = cluster.start(&["local", "--listen", address]);
    running.address();
    running
}

#[test]
fn each_request_gets_the_documented_answer() {
    let sandbox = Sandbox::new();
    let (running, address) = collector(&sandbox, &["--out", "out", "--listen-token", "s3cret"]);
    let token = "Authorization: Bearer s3cret";
    let bomb = gzip(vec![b'\n'; 65 << 20]);
    for (path, headers, body, status, answer) in [
        ("/", &[token][..], b"{\"n\":0}\n{\"n\":\n".to_vec(), 200, "{\"accepted\":1,\"rejected\":1}"),
        (
            "/ingest/events",
            &[token, "Content-Encoding: gzip"],
            gzip("[{\"n\":1},{\"n\":2}]"),
            200,
            "\"accepted\":2",
        ),
        (
            "/",
            &[token, "Content-Encoding: zstd"],
            zstd::encode_all(&b"{\"n\":3}"[..], 1).unwrap(),
            200,
            "\"accepted\":1",
        ),
        ("/", &[token], Vec::new(), 200, "\"accepted\":0"),
        ("/", &[], b"{\"n\":9}".to_vec(), 401, "token"),
        ("/", &["Authorization: Bearer s3cre"], b"{\"n\":9}".to_vec(), 401, "token"),
        ("/ingest/missing", &[token], b"{\"n\":9}".to_vec(), 404, "no such table"),
        ("/ingest/..%2Fx", &[token], b"{\"n\":9}".to_vec(), 404, "no such table"),
        ("/", &[token, "Content-Encoding: br"], b"x".to_vec(), 415, "gzip"),
        (
            "/",
            &[token, "Content-Encoding: gzip"],
            gzip(numbered(9..999))[..500].to_vec(),
            400,
            "cannot be read",
        ),
        ("/", &[token, "Content-Length: 70000000"], Vec::new(), 413, "64 MB"),
        ("/", &[token, "Content-Encoding: gzip"], [gzip("{\"n\":9}\n"), bomb].concat(), 413, "64 MB"),
    ] {
        let reply = post(&address, path, headers, body);
        assert!(reply.status == status && reply.body.contains(answer), "{path} {headers:?}: {reply:?}");
    }
    assert_eq!(sandbox.dead_letters()[0]["line"], 2);
    assert!(!running.signal("TERM").exits(0).stderr.contains("s3cret"));
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1, 2, 3]);
}

#[test]
fn what_was_acknowledged_survives_kill_9_and_arrives_once() {
    let sandbox = Sandbox::new();
    for round in 0..3 {
        let (running, address) = collector(&sandbox, &["--out", "out", "--batch-size", "130"]);
        std::thread::scope(|scope| {
            for sender in 0..4 {
                let (address, first) = (&address, round * 400 + sender * 100);
                scope.spawn(move || {
                    for start in (first..first + 100).step_by(10) {
                        assert_eq!(
                            post(address, "/", &[], numbered(start..start + 10) + "{bad}\n").status,
                            200
                        );
                    }
                });
            }
        });
        running.signal("KILL");
    }
    sandbox.run(&["run", "--out", "out"]).exits(0);
    let mut found = numbers(&sandbox.rows("events"));
    found.sort_unstable();
    assert_eq!((found, sandbox.dead_letters().len()), ((0..1200).collect(), 120));
    assert!(
        sandbox.files("adxflow-data/journal").is_empty() && sandbox.files("adxflow-data/blobs").is_empty()
    );
}

#[test]
fn a_quiet_collector_delivers_by_itself_and_finds_new_tables() {
    let sandbox = Sandbox::new();
    let (running, address) = collector(&sandbox, &[]);
    sandbox.query(".create table Late (n:long)");
    assert_eq!(post(&address, "/ingest/Late", &[], "{\"n\":1}").status, 200);
    assert_eq!(post(&address, "/", &[], "{\"n\":2,\"SystemS3\":\"Late\"}").status, 200);
    eventually("both rows are in", || sandbox.query("Late | take 5") == [json!({"n": 1}), json!({"n": 2})]);
    sandbox.run(&["run"]).exits(1).says("another adxflow is using it");
    running.signal("INT").exits(0).says("logs.Late: 2 rows delivered");
}

#[test]
fn events_taken_while_the_cluster_is_away_get_its_schema_when_it_is_back() {
    let (sandbox, cluster, cluster_address) = (Sandbox::new(), Sandbox::new(), free_address());
    cluster.query(".create table T (n:long, TimeGenerated:datetime)");
    cluster.query(".create table Other (n:string)");
    let endpoint = format!("http://{cluster_address}");
    let target = ["--endpoint", &endpoint, "--database", "logs", "--table", "T", "--grace-period", "0"];
    let (running, address) = collector(&sandbox, &target);
    assert_eq!(
        post(
            &address,
            "/",
            &[],
            "{\"n\":\"1\",\"ts\":\"1970-01-01T00:00:00Z\"}\n{\"n\":2,\"SystemS3\":\"Other\"}"
        )
        .status,
        200
    );
    running.signal("TERM").exits(0).says("2 rows still queued");
    sandbox.run(&["queue", "status"]).exits(0).says("2 rows");

    let (_running, address) = collector(&sandbox, &target);
    assert_eq!(post(&address, "/ingest/Other", &[], "{\"n\":3}").status, 200);
    let _cluster = cluster_at(&cluster, &cluster_address);
    eventually("all rows are in", || {
        cluster.query("Other | count") == [json!({"Count": 2})] && cluster.query("T | take 5").len() == 1
    });
    assert_eq!(
        cluster.query("T | take 5"),
        [json!({"n": 1, "TimeGenerated": "1970-01-01T00:00:00.0000000Z"})]
    );
}

#[test]
fn a_run_that_cannot_deliver_fails_and_the_next_one_does() {
    let (sandbox, cluster, cluster_address) = (Sandbox::new(), Sandbox::new(), free_address());
    let endpoint = format!("http://{cluster_address}");
    let target = ["--endpoint", &endpoint, "--database", "logs", "--table", "T"];
    let run = |more: &[&str]| sandbox.run(&[&["run"], &target[..], more].concat());
    sandbox.write("in.json", numbered(0..3));
    run(&["in.json", "--schema", "n:long", "--max-wait", "0"]).exits(1).says("3 rows still queued");

    let _cluster = cluster_at(&cluster, &cluster_address);
    run(&["in.json"])
        .exits(1)
        .says(".create-merge table ['T'] (['Timestamp']:datetime, ['n']:long, ['text']:string)");
    run(&[]).exits(1).says(".create-merge table ['T'] (['n']:long)");
    run(&["--set", "targets.0.properties.create_tables=true"]).exits(0).says("3 rows delivered");
    assert_eq!(numbers(&cluster.query("T | take 5")), [0, 1, 2]);
}

#[test]
fn a_full_queue_turns_senders_away_and_takes_nothing_of_theirs() {
    let (sandbox, cluster, cluster_address) = (Sandbox::new(), Sandbox::new(), free_address());
    cluster.query(".create table T (n:long, noise:string)");
    let endpoint = format!("http://{cluster_address}");
    let target =
        ["--endpoint", &endpoint, "--database", "logs", "--table", "T", "--schema", "n:long,noise:string"];
    let (running, address) = collector(&sandbox, &[&target[..], &["--queue-size", "1MB"]].concat());
    let mut random = fastrand::Rng::with_seed(3);
    let mut send = |n: u64| {
        let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect();
        post(&address, "/", &[], json!({"n": n, "noise": noise}).to_string())
    };
    let (taken, refusal) = (0..100).map(|n| (n, send(n))).find(|(_, reply)| reply.status != 200).unwrap();
    assert!(refusal.status == 503 && refusal.head.contains("retry-after: 1"), "{refusal:?}");

    let _cluster = cluster_at(&cluster, &cluster_address);
    eventually("it takes input again", || send(taken).status == 200);
    running.signal("TERM").exits(0);
    let mut found = numbers(&cluster.query("T | take 200"));
    found.sort_unstable();
    assert_eq!(found, (0..=taken).collect::<Vec<_>>());
}
