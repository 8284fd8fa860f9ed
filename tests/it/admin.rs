//! `--admin`: metrics that add up, the probes, who may look; and the log's forms.

use serde_json::{Value, json};

use crate::harness::{Reply, Running, Sandbox, eventually, free_address, gzip, numbered, post, request};

/// A collector with an admin address.
pub struct Watched {
    pub running: Running,
    pub admin: String,
}

impl Watched {
    pub fn start(sandbox: &Sandbox, more: &[&str]) -> Self {
        Self::start_with(sandbox, more, &[])
    }

    pub fn start_with(sandbox: &Sandbox, more: &[&str], variables: &[(&str, &str)]) -> Self {
        let running = sandbox.start_with(&[&["run", "--admin", "0"], more].concat(), variables);
        running.address();
        let output = running.output();
        let admin = output.split_once("metrics are at http://").unwrap().1.lines().next().unwrap().to_owned();
        let watched = Self { running, admin };
        eventually("it is ready", || watched.get("/readyz", &[]).status == 200);
        watched
    }

    pub fn get(&self, path: &str, headers: &[&str]) -> Reply {
        request("GET", &self.admin, path, headers, b"").unwrap()
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.get("/api/status", &[]).body).unwrap()
    }

    /// Every scrape is held to the equations of `docs/monitoring.md`.
    #[track_caller]
    pub fn scrape(&self) -> Scrape {
        let scrape = Scrape(self.get("/metrics", &[]).body);
        let sum = |prefix: &str, names: &[&str]| -> f64 {
            names.iter().map(|name| scrape.sum(&format!("{prefix}_{name}_total"), "")).sum()
        };
        let events = sum("events", &["parsed", "filtered", "dead_lettered", "dropped"]);
        assert_eq!(sum("events", &["received"]), events, "{}", scrape.0);
        let settled = sum("rows", &["confirmed", "unconfirmed", "skipped", "refused", "reread"]);
        assert_eq!(
            sum("rows", &["queued", "recovered"]),
            settled + scrape.sum("queue_rows", ""),
            "{}",
            scrape.0
        );
        scrape
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str, labels: &str, value: u64) {
        eventually(&format!("{name} {labels} is {value}"), || {
            self.scrape().sum(name, labels) == value as f64
        });
    }
}

pub struct Scrape(pub String);

impl Scrape {
    /// Of the series whose labels contain `labels`.
    pub fn sum(&self, name: &str, labels: &str) -> f64 {
        let is_wanted = |series: &str| {
            series.split('{').next().unwrap().strip_prefix("adxflow_") == Some(name)
                && series.contains(labels)
        };
        let samples = self.0.lines().filter_map(|line| line.rsplit_once(' '));
        samples.filter(|(series, _)| is_wanted(series)).map(|(_, value)| value.parse::<f64>().unwrap()).sum()
    }
}

const ROUTED: &str = r#"
sources: [{name: web, type: http, pipelines: [thin], properties: {listen: 0}}]
pipelines: [{name: thin, functions: [{drop: {}, filter: "n % 10 == 0"}]}]
routes: [{filter: "n >= 80", table: late}]
targets: [{name: files, properties: {out: out, table: early, schema: "n:long", batch_size: 30, max_idle_time: 1s}}]
"#;

#[test]
fn every_event_is_counted_once_by_source_and_by_table() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yml", ROUTED);
    let watched = Watched::start(&sandbox, &["-c", "c.yml"]);
    let body = numbered(0..100) + "{\"n\":\n";
    assert_eq!(post(&watched.running.address(), "/", &[], &body).status, 200);
    watched.wait_for("queue_rows", "", 0);
    let scrape = watched.scrape();
    for (name, labels, value) in [
        ("received_bytes_total", "source=\"web\"", body.len()),
        ("events_received_total", "source=\"web\"", 101),
        ("events_parsed_total", "source=\"web\"", 90),
        ("events_filtered_total", "source=\"web\"", 10),
        ("events_dead_lettered_total", "source=\"web\"", 1),
        ("rows_confirmed_total", "target=\"files\",table=\"early\"", 72),
        ("rows_confirmed_total", "table=\"late\"", 18),
        ("unplaced_fields_total", "table=\"early\"", 72),
        ("blobs_sealed_total", "reason=\"rows\"", 2),
        ("blobs_sealed_total", "reason=\"idle_time\"", 2),
        ("confirm_latency_seconds_count", "target=\"files\"", 4),
    ] {
        assert_eq!(scrape.sum(name, labels), value as f64, "{name} {labels} in\n{}", scrape.0);
    }
    let manual = include_str!("../../docs/monitoring.md");
    for name in scrape.0.lines().filter_map(|line| line.strip_prefix("# HELP adxflow_")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "the manual lacks {name}");
    }
}

#[test]
fn the_counts_hold_through_a_crash_an_outage_and_records_that_wait_for_a_schema() {
    let (sandbox, cluster, cluster_address) = (Sandbox::new(), Sandbox::new(), free_address());
    cluster.query(".create table T (n:long)");
    let endpoint = format!("http://{cluster_address}");
    let flags =
        ["--listen", "0", "--endpoint", &endpoint, "--database", "logs", "--table", "T", "--batch-size", "4"];
    let first = Watched::start(&sandbox, &flags);
    post(&first.running.address(), "/", &[], numbered(0..10));
    first.wait_for("queue_rows", "table=\"(held)\",state=\"sealed\"", 8);
    first.running.signal("KILL");

    let watched = Watched::start(&sandbox, &[&flags[..], &["--max-idle-time", "0.1"]].concat());
    post(&watched.running.address(), "/", &[], numbered(10..15));
    watched.wait_for("table_trouble", "kind=\"retrying\"", 1);
    assert!(watched.scrape().sum("queue_oldest_age_seconds", "") > 0.0);
    assert_eq!(
        (watched.get("/readyz", &[]).status, &watched.status()["verdict"]["stage"]),
        (200, &json!("cluster"))
    );
    let _cluster = cluster.start(&["local", "--listen", &cluster_address]);
    watched.wait_for("rows_confirmed_total", "table=\"T\"", 15);
    watched.wait_for("rows_reread_total", "", 15);
    let scrape = watched.scrape();
    let received = ["--listen", "(queue)"].map(|source| scrape.sum("events_received_total", source));
    assert_eq!((scrape.sum("rows_recovered_total", ""), received), (10.0, [5.0, 15.0]));
}

#[test]
fn a_full_queue_is_unready_but_healthy_and_its_drops_are_counted() {
    let (sandbox, endpoint) = (Sandbox::new(), format!("http://{}", free_address()));
    let target = ["--endpoint", &endpoint, "--database", "logs", "--table", "T", "--schema", "noise:string"];
    let more = ["--listen", "0", "--queue-size", "1MB", "--set", "backpressure=drop"];
    let watched = Watched::start(&sandbox, &[&target[..], &more].concat());
    let (address, mut random, mut sent) = (watched.running.address(), fastrand::Rng::with_seed(3), 0.0);
    eventually("it drops and is unready", || {
        let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect();
        sent += 1.0;
        post(&address, "/", &[], json!({"noise": noise}).to_string()).body.contains("\"dropped\":1")
            && watched.get("/readyz", &[]).body == "the queue is full\n"
    });
    assert_eq!(watched.get("/healthz", &[]).status, 200);
    eventually("retries are counted", || watched.scrape().sum("retries_total", "cause=\"network\"") > 0.0);
    let scrape = watched.scrape();
    assert!(scrape.sum("events_dropped_total", "") > 0.0 && scrape.sum("events_received_total", "") == sent);
}

#[test]
fn a_stage_that_keeps_input_waiting_is_named() {
    let sandbox = Sandbox::new();
    let mut watched =
        Watched::start(&sandbox, &["-", "--listen", "0", "--out", "out", "--mailbox-size", "1KB"]);
    let events = numbered(0..20_000);
    eventually("a stage sets the pace", || {
        watched.running.feed(&events);
        watched.status()["verdict"]["stage"].is_string()
    });
    assert!(watched.scrape().sum("mailbox_blocked_seconds_total", "parser") > 0.0);
}

#[test]
fn senders_cannot_make_up_labels_and_late_tables_share_one() {
    let sandbox = Sandbox::new();
    let tables: Vec<Value> =
        (0..505).map(|n| json!({"table": format!("t{n}"), "schema": "n:long"})).collect();
    sandbox.write(
        "c.yml",
        json!({"targets": [{"name": "files", "properties": {"out": "out", "tables": tables}}]}).to_string(),
    );
    let watched = Watched::start(&sandbox, &["-c", "c.yml", "--listen", "0"]);
    let events: String = (0..600).map(|n| format!("{{\"SystemS3\":\"t{n}\",\"n\":1}}\n")).collect();
    post(&watched.running.address(), "/", &[], events);
    let scrape = watched.scrape();
    assert_eq!(scrape.0.matches("\nadxflow_rows_queued_total{").count(), 501);
    assert!(scrape.sum("rows_queued_total", "") == 600.0 && !scrape.0.contains("t599"));
}

#[test]
fn with_no_token_it_is_for_this_machine_and_its_own_page_alone() {
    let sandbox = Sandbox::new();
    sandbox.run(&["run", "--admin", "0.0.0.0:0"]).exits(2).says("set --admin-token");
    let watched = Watched::start(&sandbox, &["--listen", "0", "--out", "out"]);
    let own_origin = format!("Origin: http://{}", watched.admin);
    for path in ["/", "/page.js", "/metrics", "/api/status", "/api/letters"] {
        for (header, status) in [
            (&own_origin[..], 200),
            ("Host: localhost:1", 200),
            ("Host: [::1]", 200),
            ("Host: localhost.example.com", 403),
            ("Origin: http://example.com", 403),
            ("Origin: http://127.0.0.1:1", 403),
            ("Origin: null", 403),
        ] {
            let reply = watched.get(path, &[header]);
            assert_eq!(reply.status, status, "{path} {header}");
            assert!(reply.head.contains("content-security-policy: default-src 'none'"));
        }
    }
    let preview =
        |headers: &[&str], body: &str| post(&watched.admin, "/api/preview?source=--listen", headers, body);
    assert_eq!(preview(&["Origin: http://example.com"], "{}").status, 403);
    assert!(preview(&[], &" ".repeat(270_000)).body.contains("may be 256 KB"));
    assert!(preview(&[], "{\"n\":9007199254740993}").body.contains("Z\",\"9007199254740993\"]]"));
    assert_eq!(watched.scrape().sum("events_received_total", ""), 0.0);
}

#[test]
fn a_token_guards_all_but_the_probes() {
    let sandbox = Sandbox::new();
    let watched = Watched::start(&sandbox, &["--listen", "0", "--out", "out", "--admin-token", "s3cret"]);
    let host = "Host: collector.example.com";
    for path in ["/", "/metrics", "/api/status", "/api/letters"] {
        let statuses =
            [&[host][..], &["Authorization: Bearer s3cre"], &[host, "Authorization: Bearer s3cret"]];
        assert_eq!(statuses.map(|headers| watched.get(path, headers).status), [401, 401, 200], "{path}");
    }
    assert_eq!(post(&watched.admin, "/api/preview?source=--listen", &[], "{}").status, 401);
    assert_eq!(["/healthz", "/readyz"].map(|path| watched.get(path, &[host]).status), [200, 200]);
}

#[test]
fn a_json_log_has_one_object_a_line_and_a_flood_of_errors_is_folded() {
    let sandbox = Sandbox::new();
    for file in 0..60 {
        sandbox.write(&format!("in/{file}.gz"), &gzip(numbered(0..100))[..15]);
    }
    let log = |more: &[&str], code| -> Vec<Value> {
        let finished =
            sandbox.run(&[&["run", "--out", "out", "--log-format", "json"], more].concat()).exits(code);
        finished.stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let errors = |lines: Vec<Value>| -> Vec<Value> {
        lines.into_iter().filter(|line| line["level"] == "ERROR").collect()
    };
    let folded = errors(log(&["in"], 1));
    assert_eq!((folded.len(), &folded[50]["folded"]), (51, &json!(10)));
    assert_eq!(errors(log(&["in", "--verbose"], 1)).len(), 60);
    assert!(log(&["absent"], 2)[0]["message"].as_str().unwrap().contains("absent"));
}

#[test]
fn a_line_that_repeats_is_written_once_and_counted() {
    let (sandbox, cluster) = (Sandbox::new(), Sandbox::new());
    let running = cluster.start(&["local", "--listen", "127.0.0.1:0"]);
    cluster.query(".create table T (n:long)");
    let properties = json!({
        "endpoint": format!("http://{}", running.address()), "database": "logs", "table": "T", "batch_size": 1,
        "extent_tags": ["ingest-by:a"], "ingest_if_not_exists": ["a"],
    });
    sandbox.write("c.yml", json!({"targets": [{"name": "t", "properties": properties}]}).to_string());
    sandbox.write("in.json", numbered(0..5));
    let finished = sandbox.run(&["run", "-c", "c.yml", "in.json"]).exits(0).says("folded=3");
    assert_eq!(finished.stderr.matches("the cluster skipped 1 rows").count(), 2);
}
