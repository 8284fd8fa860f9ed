//! Nothing is lost or repeated when the cluster has a backlog, changes its status table or fails an update policy.

use std::fs;
use std::ops::Range;
use std::time::Duration;

use serde_json::json;

use crate::faults::{Call, Fault, FaultyCluster, scene};
use crate::harness::{Finished, Running, Sandbox, eventually, numbered, numbers, post};

const RESEND_SOON: [&str; 2] = ["--resend-after", "50ms"];

fn backlogged() -> (FaultyCluster, Sandbox) {
    let (cluster, sandbox) = scene();
    cluster.suffer(json!({"lag": "1h"}));
    (cluster, sandbox)
}

/// The answer to the first post is lost, and each later attempt fails before its post.
fn in_doubt_and_resend_answered(status: u16) -> (FaultyCluster, Sandbox) {
    let ((cluster, sandbox), mut inserts) = (backlogged(), 0);
    cluster.fail(Call::Post, 1, || Fault::LoseAnswer);
    cluster.inject(move |request| {
        inserts += u32::from(request.call == Call::InsertRow);
        (request.call == Call::InsertRow && inserts > 1).then(|| Fault::status(status))
    });
    (cluster, sandbox)
}

fn collector(cluster: &FaultyCluster, sandbox: &Sandbox) -> (Running, String) {
    sandbox.collector(&cluster.run_args(&[&RESEND_SOON[..], &["--max-open-time", "0"]].concat()))
}

/// Returns once the cluster has answered the post of their blob.
fn send(cluster: &FaultyCluster, address: &str, numbers: Range<u64>) {
    let posts = cluster.requests(Call::Post).len();
    assert_eq!(post(address, "/", &[], numbered(numbers)).status, 200);
    eventually("the blob is posted and polled", || {
        let Some(post) = cluster.requests(Call::Post).get(posts).cloned() else { return false };
        let key = post.message()["IngestionStatusInTable"]["RowKey"].as_str().unwrap().to_owned();
        cluster.requests(Call::ReadRow).iter().any(|read| read.target.contains(&key))
    });
}

fn queue(cluster: &FaultyCluster, sandbox: &Sandbox, command: &[&str]) -> Finished {
    sandbox.run(&[&["queue"], command, &cluster.run_args(&[])[1..]].concat())
}

fn ingest(cluster: &FaultyCluster, sandbox: &Sandbox, more: &[&str]) -> Finished {
    let args = ["ingest", &cluster.url, "-db:logs", "-table:T", "-source:in.json", "-format:json"];
    let state = sandbox.path("state");
    sandbox.start_with(&[&args, more].concat(), &[("XDG_STATE_HOME", state.to_str().unwrap())]).finish()
}

#[track_caller]
fn has_each_once(cluster: &FaultyCluster, numbers: Range<u64>, posts: usize) {
    assert_eq!((cluster.numbers(), cluster.requests(Call::Post).len()), (numbers.collect(), posts));
}

#[test]
fn a_backlog_is_waited_out_with_a_warning() {
    let (cluster, sandbox) = backlogged();
    let running = sandbox.start(&cluster.run_args(&[&["in.json"], &RESEND_SOON[..]].concat()));
    for said in ["has given no verdict for", "waiting for the cluster's verdict on 3 rows in 1 blob"] {
        eventually(said, || running.output().contains(said));
    }
    cluster.suffer(json!({}));
    assert!(!running.finish().exits(0).says("3 rows delivered").stdout.contains("may repeat"));
    has_each_once(&cluster, 0..3, 1);
}

#[test]
fn a_run_over_files_ends_without_its_verdict_and_the_next_one_gets_it() {
    let (cluster, sandbox) = backlogged();
    let args = cluster.run_args(&[&["in.json", "--verdict-wait", "300ms"], &RESEND_SOON[..]].concat());
    sandbox.run(&args).exits(1).says("3 rows still queued").says("The next run asks for its verdict");
    sandbox.run(&["queue", "status"]).says("3 sent and not confirmed");
    cluster.suffer(json!({}));
    cluster.load(&sandbox, &[]).exits(0).says("3 rows delivered");
    has_each_once(&cluster, 0..3, 1);
}

#[test]
fn a_verdict_is_read_in_its_own_table_after_a_rotation_and_a_restart() {
    for restarts in [false, true] {
        let (cluster, sandbox) = backlogged();
        let (mut running, mut address) = collector(&cluster, &sandbox);
        send(&cluster, &address, 0..3);
        cluster.rotate();
        if restarts {
            running.signal("KILL");
            (running, address) = collector(&cluster, &sandbox);
        }
        send(&cluster, &address, 3..5);
        let tables = cluster.requests(Call::InsertRow).into_iter().map(|insert| insert.target);
        let tables: Vec<_> = tables.map(|target| target.split('?').next().unwrap().to_owned()).collect();
        assert_eq!(tables, ["/status", "/status1"]);
        cluster.suffer(json!({}));
        assert!(!running.signal("TERM").exits(0).says("5 rows delivered").stderr.contains("sig="));
        has_each_once(&cluster, 0..5, 2);
    }
}

#[test]
fn a_load_finds_its_verdict_in_a_retired_table() {
    let (cluster, sandbox) = backlogged();
    ingest(&cluster, &sandbox, &["-dontWait"]).exits(0);
    cluster.rotate();
    ingest(&cluster, &sandbox, &[&["-ingestTimeout:1s"], &RESEND_SOON[..]].concat())
        .exits(1)
        .says("no verdict yet");
    cluster.suffer(json!({}));
    ingest(&cluster, &sandbox, &[]).exits(0);
    has_each_once(&cluster, 0..3, 1);
}

#[test]
fn a_blob_whose_verdict_cannot_be_read_any_more_is_sent_again_only_when_asked() {
    let (cluster, sandbox) = scene();
    // The queue answers both posts, and the service never sees them.
    cluster.fail(Call::Post, 2, || Fault::status(201));
    cluster.suffer(json!({"signature_lifetime": "4s"}));
    sandbox.run(&cluster.run_args(&["in.json", "--verdict-wait", "0"])).exits(1);
    sandbox.write("in.json", numbered(3..5));
    ingest(&cluster, &sandbox, &["-dontWait"]).exits(0);
    cluster.suffer(json!({}));
    cluster.rotate();
    std::thread::sleep(Duration::from_secs(4));

    sandbox.run(&cluster.run_args(&[])).exits(3).says("queue replay --unconfirmed");
    let letter = &sandbox.dead_letters()[0];
    assert!(letter["delivered"] == false && letter["reason"].to_string().contains("unconfirmed"), "{letter}");
    queue(&cluster, &sandbox, &["replay"]).exits(0).says("3 rows in unconfirmed blobs");
    for _ in 0..2 {
        ingest(&cluster, &sandbox, &[]).exits(1).says("--resend-unconfirmed");
    }
    has_each_once(&cluster, 0..0, 2);

    queue(&cluster, &sandbox, &["replay", "--unconfirmed"]).exits(0).says("3 rows delivered");
    ingest(&cluster, &sandbox, &["--resend-unconfirmed"]).exits(0);
    has_each_once(&cluster, 0..5, 4);
    assert!(sandbox.dead_letters().is_empty());
}

#[test]
fn a_failed_transactional_update_policy_holds_the_blob_until_it_is_mended() {
    for (kind, code) in
        [("transient", "FailedDescendantTransaction"), ("permanent", "QuerySchemaDoesNotMatch")]
    {
        let (cluster, sandbox) = scene();
        cluster.suffer(json!({"update_policy": kind}));
        sandbox.run(&cluster.run_args(&["in.json", "--max-wait", "500ms"])).exits(1).says(code);
        sandbox.write("in.json", numbered(3..5));
        ingest(&cluster, &sandbox, &[]).exits(1).says(code);
        assert!(sandbox.dead_letters().is_empty() && cluster.numbers().is_empty());
        cluster.suffer(json!({}));
        sandbox.run(&cluster.run_args(&[])).exits(0).says("3 rows delivered");
        ingest(&cluster, &sandbox, &[]).exits(0);
        assert_eq!(cluster.numbers(), [0, 1, 2, 3, 4]);
    }
}

#[test]
fn a_partly_delivered_blob_is_replayed_only_when_asked() {
    let (cluster, sandbox) = scene();
    cluster.suffer(json!({"update_policy": "partial"}));
    cluster.load(&sandbox, &["exactly_once=true"]).exits(3);
    cluster.suffer(json!({}));
    queue(&cluster, &sandbox, &["replay", "--unconfirmed"]).exits(0).says("--partly-delivered");
    has_each_once(&cluster, 0..3, 1);
    let tagged = "--set=targets.0.properties.exactly_once=true";
    queue(&cluster, &sandbox, &["replay", "--partly-delivered", tagged]).exits(0);
    assert_eq!((cluster.numbers(), sandbox.dead_letters().len()), (vec![0, 0, 1, 1, 2, 2], 0));
}

#[test]
fn a_second_message_that_joins_the_batch_of_the_first_shares_its_failure() {
    let (cluster, sandbox) = backlogged();
    cluster.fail(Call::Post, 1, || Fault::LoseAnswer);
    let running = sandbox.start(&cluster.run_args(&[&["in.json"], &RESEND_SOON[..]].concat()));
    eventually("the second is turned away", || cluster.sandbox.query(".show ingestion failures").len() == 1);
    cluster.suffer(json!({"update_policy": "permanent"}));
    running.finish().exits(1).says("3 rows still queued");
    cluster.suffer(json!({}));
    cluster.load(&sandbox, &[]).exits(0).says("3 rows delivered");
    has_each_once(&cluster, 0..3, 3);
}

#[test]
fn an_attempt_that_is_stored_while_the_resend_is_held_up_ends_the_delivery() {
    let (cluster, sandbox) = in_doubt_and_resend_answered(503);
    let running = sandbox.start(&cluster.run_args(&[&["in.json"], &RESEND_SOON[..]].concat()));
    eventually("the resend has begun", || cluster.requests(Call::InsertRow).len() > 1);
    cluster.suffer(json!({}));
    eventually("the first is stored", || cluster.numbers().len() == 3);
    std::thread::sleep(Duration::from_secs(1));
    cluster.heal();
    running.finish().exits(0).says("3 rows delivered");
    has_each_once(&cluster, 0..3, 1);
}

#[test]
fn a_load_that_gives_up_on_a_resend_still_watches_the_first_attempt() {
    let (cluster, sandbox) = in_doubt_and_resend_answered(400);
    ingest(&cluster, &sandbox, &RESEND_SOON).exits(1).says("1 file failed");
    cluster.heal();
    cluster.suffer(json!({}));
    eventually("the first is stored", || cluster.numbers().len() == 3);
    ingest(&cluster, &sandbox, &[]).exits(0);
    has_each_once(&cluster, 0..3, 1);
}

#[test]
fn a_failed_update_policy_holds_a_stream() {
    let (cluster, sandbox) = scene();
    let code = "UpdatePolicy_FailedDescendantTransaction";
    let error = json!({"error": {"code": code, "message": "it failed", "@permanent": true}});
    cluster.fail(Call::Stream, 1, move || Fault::json(400, error.clone()));
    cluster.load(&sandbox, &["mode=streaming"]).exits(1).says("3 rows still queued");
    assert!(sandbox.dead_letters().is_empty());
}

#[test]
fn retries_of_the_cluster_cause_a_resend_only_once_it_gives_up() {
    let (cluster, sandbox) = scene();
    cluster.suffer(json!({"retries": 2, "lag": "100ms"}));
    cluster.load(&sandbox, &["resend_after=10ms"]).exits(0);
    assert_eq!(cluster.sandbox.query(".show ingestion failures").len(), 2);
    has_each_once(&cluster, 0..3, 1);

    cluster.suffer(json!({"retries": 9}));
    sandbox.write("in.json", numbered(3..5));
    sandbox
        .run(&cluster.run_args(&["in.json", "--max-wait", "300ms"]))
        .exits(1)
        .says("RetryAttemptsExceeded");
    cluster.suffer(json!({}));
    cluster.load(&sandbox, &[]).exits(0);
    assert_eq!(cluster.numbers(), [0, 1, 2, 3, 4]);
}

#[test]
fn an_error_about_the_set_up_holds_the_table_and_makes_no_dead_letter() {
    let (cluster, sandbox) = scene();
    let code = "BadRequest_DataCapacityLimitReached";
    let verdict = json!({"Status": "Failed", "FailureStatus": "Permanent", "ErrorCode": code});
    cluster.fail(Call::Post, 1, || Fault::status(201));
    cluster.fail(Call::ReadRow, 1, move || Fault::json(200, verdict.clone()));
    cluster.load(&sandbox, &[]).exits(1).says(code);
    assert!(sandbox.dead_letters().is_empty());
    cluster.load(&sandbox, &[]).exits(0);
    has_each_once(&cluster, 0..3, 2);
}

#[test]
fn only_a_run_over_files_flushes_and_a_row_is_filed_under_the_id_of_its_message() {
    let (cluster, sandbox) = scene();
    cluster.load(&sandbox, &[]).exits(0);
    let (running, address) = sandbox.collector(&cluster.run_args(&[]));
    post(&address, "/", &[], numbered(3..5));
    running.signal("TERM").exits(0);
    let messages: Vec<_> = cluster.requests(Call::Post).iter().map(|post| post.message()).collect();
    assert_eq!(Vec::from_iter(messages.iter().map(|message| &message["FlushImmediately"])), [true, false]);
    assert_eq!(messages[0]["IngestionStatusInTable"]["PartitionKey"], messages[0]["Id"]);
}

/// The port is found as another user would find it.
#[cfg(target_os = "linux")]
#[test]
fn the_embedded_cluster_of_a_run_serves_nobody_else() {
    let sandbox = Sandbox::new();
    let open = sandbox.start(&["local", "--listen", "127.0.0.1:0"]);
    let command = json!({"csl": ".get ingestion resources"}).to_string();
    let resources = post(&open.address(), "/v1/rest/mgmt", &[], command).body;
    let old_grant = resources.split_once("/ingest?").unwrap().1.split('"').next().unwrap().to_owned();
    open.signal("TERM");
    let mut running = sandbox.start(&["run", "-", "--max-open-time", "0"]);
    running.feed(numbered(0..3));
    eventually("the rows are in", || sandbox.files("adxflow-data/local/logs/events").len() == 2);

    let handles = fs::read_dir(format!("/proc/{}/fd", running.id())).unwrap();
    let handles: Vec<_> = handles.filter_map(|handle| fs::read_link(handle.ok()?.path()).ok()).collect();
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    let port = sockets.lines().map(|line| Vec::from_iter(line.split_whitespace())).find_map(|socket| {
        let is_its_listener =
            socket[3] == "0A" && handles.contains(&format!("socket:[{}]", socket[9]).into());
        is_its_listener.then(|| u16::from_str_radix(socket[1].split_once(':').unwrap().1, 16).unwrap())
    });
    let (address, query) = (format!("127.0.0.1:{}", port.unwrap()), json!({"db": "logs", "csl": "events"}));
    for path in
        ["/v1/rest/query", "/v2/rest/query", "/v1/rest/mgmt", "/v1/rest/ingest/logs/events", "/rotate"]
    {
        for headers in [&[][..], &["Authorization: Bearer guess"]] {
            assert_eq!(post(&address, path, headers, query.to_string()).status, 401, "{path}");
        }
    }
    for grant in ["", &old_grant] {
        assert_eq!(post(&address, &format!("/ingest/messages?{grant}"), &[], "").status, 403);
    }
    running.finish().exits(0);
}

/// It has blobs that are sealed, streaming, posting, queued and settled, of the events 0 to 5 for each table.
#[test]
fn a_data_folder_of_version_1_with_blobs_in_each_stage_is_delivered() {
    let sandbox = Sandbox::with_data_folder("stages-1");
    let target = |name, key: &str, value| {
        let properties = json!({"endpoint": "local", "table": name, "schema": "n:long", key: value});
        json!({"name": name, "type": "azdx", "properties": properties})
    };
    let targets = [
        target("rows", "report_method", "table"),
        target("messages", "report_method", "queue"),
        target("streams", "mode", "streaming"),
    ];
    sandbox.write("c.yml", json!({"targets": targets}).to_string());
    sandbox.run(&["run", "-c", "c.yml"]).exits(0);
    for table in ["rows", "messages", "streams"] {
        let mut found = numbers(&sandbox.query(table));
        found.sort_unstable();
        assert_eq!(found, [0, 1, 2, 3, 4, 5], "{table}");
    }
    assert_eq!(sandbox.run(&["queue", "status"]).stdout, "Nothing is queued.\n");
}

#[test]
fn a_blob_whose_stage_cannot_be_read_is_reported_and_not_sent_again() {
    let sandbox = Sandbox::with_data_folder("stages-1");
    let before = sandbox.query("rows").len();
    sandbox.edit_manifest(r#""stage":\{"(posting|queued)""#, r#""stage":{"unheard_of""#);
    sandbox.run(&["run", "--table", "rows"]).says("unconfirmed dead letter: its stored stage cannot be read");
    let mut found = numbers(&sandbox.query("rows"));
    found.sort_unstable();
    assert!(
        found.len() > before && found.len() < 6 && found.windows(2).all(|pair| pair[0] < pair[1]),
        "{found:?}"
    );
    sandbox.run(&["queue", "status"]).says("unconfirmed");
}
