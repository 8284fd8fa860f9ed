//! Queued ingestion against a cluster that misbehaves, and the properties of its messages.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::faults::{Answer, Call, Fault, scene};
use crate::harness::{Sandbox, eventually, numbered, post};

#[test]
fn a_blob_that_is_queued_and_then_refused_becomes_a_dead_letter() {
    let (cluster, sandbox) = scene();
    let verdict =
        json!({"Status": "Failed", "FailureStatus": "Permanent", "ErrorCode": "BadRequest_InvalidBlob"});
    cluster.fail(Call::Post, 1, || Fault::status(201));
    cluster.fail(Call::ReadRow, 1, move || Fault::json(200, verdict.clone()));
    let finished = cluster.load(&sandbox, &[]).exits(3).says("BadRequest_InvalidBlob");
    assert!(!finished.stdout.contains("delivered"), "{}", finished.stdout);
    assert_eq!((sandbox.dead_letters().len(), cluster.requests(Call::Post).len()), (1, 1));
}

#[test]
fn a_post_that_is_cut_off_is_sent_again_only_if_no_verdict_comes() {
    for (fault, posts) in [((|| Fault::LoseAnswer) as fn() -> Fault, 1), (|| Fault::HangUp, 2)] {
        let (cluster, sandbox) = scene();
        cluster.fail(Call::Post, 1, fault);
        let finished = cluster.load(&sandbox, &["resend_after=200ms"]).exits(0);
        assert_eq!(finished.stdout.contains("may repeat"), posts == 2);
        assert_eq!((cluster.numbers(), cluster.requests(Call::Post).len()), (vec![0, 1, 2], posts));
    }
}

#[test]
fn a_missing_role_fails_a_run_over_files_and_the_next_run_delivers() {
    let (cluster, sandbox) = scene();
    let denial = json!({"error": {"code": "Forbidden", "@message": "Principal 'aadapp=1;2' may not"}});
    cluster.fail(Call::Resources, usize::MAX, move || Fault::json(403, denial.clone()));
    let run = || cluster.load(&sandbox, &[]);
    run().exits(1).says(".add database ['logs'] ingestors ('aadapp=1;2')");
    cluster.heal();
    run().exits(0);
    assert_eq!(cluster.numbers(), [0, 1, 2]);
}

#[test]
fn signatures_that_expire_or_are_revoked_are_renewed_and_lose_nothing() {
    const LIFETIME: Duration = Duration::from_millis(600);
    let (cluster, sandbox) = scene();
    let (mut issued, mut uploads) = (Instant::now(), 0..);
    cluster.inject(move |request| match request.call {
        Call::Resources => {
            issued = Instant::now();
            None
        }
        Call::Command => None,
        call => {
            let is_revoked = call == Call::Upload && uploads.next() == Some(0);
            let headers = vec![("x-ms-error-code".into(), "AuthenticationFailed".into())];
            let refusal = Fault::Answer(Answer { status: 403, headers, ..Answer::default() });
            (is_revoked || issued.elapsed() > LIFETIME).then_some(refusal)
        }
    });
    let running = sandbox.start(&cluster.run_args(&["--listen", "127.0.0.1:0", "--batch-size", "1"]));
    for n in 0..2 {
        assert_eq!(post(&running.address(), "/", &[], numbered(n..n + 1)).status, 200);
        eventually("the row is in", || cluster.numbers() == Vec::from_iter(0..=n));
        std::thread::sleep(LIFETIME);
    }
    assert!(!running.signal("TERM").exits(0).says("2 rows delivered").stderr.contains("sig="));
    assert!(cluster.requests(Call::Resources).len() >= 3);
}

#[test]
fn a_storage_account_that_never_answers_is_named_and_left_for_another() {
    let (cluster, sandbox) = scene();
    // The same container under another host name is another account.
    cluster.fail(Call::Resources, usize::MAX, || {
        Fault::Rewrite(Box::new(|body| {
            let mut reply: serde_json::Value = serde_json::from_str(&body).unwrap();
            let rows = reply["Tables"][0]["Rows"].as_array_mut().unwrap();
            rows.push(json!(["TempStorage", rows[0][1].as_str().unwrap().replace("127.0.0.1", "localhost")]));
            reply.to_string()
        }))
    });
    cluster.fail(Call::Upload, 1, || Fault::Silence);
    let finished = cluster.load(&sandbox, &["timeout=1"]);

    let [silent, other] = &cluster.requests(Call::Upload)[..] else { panic!("not two uploads") };
    assert_ne!(silent.header("host"), other.header("host"));
    let (host, id) = (silent.header("host").unwrap(), silent.header("x-ms-client-request-id").unwrap());
    finished.exits(0).says(&format!("uploading to http://{host}/blobs: no answer for 1s (request id {id})"));
    assert_eq!(cluster.numbers(), [0, 1, 2]);
}

#[test]
fn a_mapping_goes_by_name_or_inline_with_the_kind_of_the_format() {
    let mapping = r#"[{"Column":"n","Properties":{"Path":"$.n"}},{"Column":"text","ConstValue":"same"}]"#;
    let yaml = "[{Column: n, Properties: {Path: $.n}}, {Column: text, ConstValue: same}]";
    for (setting, key, sent) in [
        ("m", "ingestionMappingReference", "m"),
        (yaml, "ingestionMapping", mapping),
        (&format!(" {mapping}"), "ingestionMapping", mapping),
    ] {
        let (cluster, sandbox) = scene();
        cluster.sandbox.query(&format!(".create table T ingestion json mapping 'm' '{mapping}'"));
        cluster.load(&sandbox, &[&format!("mapping={setting}")]).exits(0);
        let properties = &cluster.requests(Call::Post)[0].message()["AdditionalProperties"];
        assert_eq!((&properties[key], &properties["ingestionMappingType"]), (&json!(sent), &json!("Json")));
        assert_eq!(cluster.sandbox.query("T")[2], json!({"n": 2, "text": "same"}));
    }
}

#[test]
fn the_properties_reach_the_message_and_the_table() {
    let (cluster, sandbox) = scene();
    let properties = [
        "extent_tags=[web, 'drop-by:\"old\"']",
        "additional_properties.creationTime=2020-01-02T00:00:00Z",
        "retain_blob_on_success=true",
        "flush_immediately=false",
        "blob_name_suffix=.edge-1",
        "parallel_parts=10",
    ];
    cluster.load(&sandbox, &properties).exits(0);
    let message = cluster.requests(Call::Post)[0].message();
    assert_eq!(json!([message["RetainBlobOnSuccess"], message["FlushImmediately"]]), json!([true, false]));
    assert!(message["BlobPath"].as_str().unwrap().contains(".edge-1.parquet?"));
    let extent = &cluster.sandbox.query(".show table T extents")[0];
    assert_eq!(
        json!([extent["Tags"], extent["MinCreatedOn"]]),
        json!(["web\r\ndrop-by:\"old\"", "2020-01-02T00:00:00.0000000Z"])
    );
}

#[test]
fn exactly_once_makes_a_second_copy_harmless() {
    for (exactly_once, expected) in [(true, vec![0, 1, 2]), (false, vec![0, 0, 1, 1, 2, 2])] {
        let (cluster, sandbox) = scene();
        cluster.fail(Call::Post, 1, || Fault::LoseAnswer);
        cluster.fail(Call::ReadRow, 1, || Fault::json(200, json!({"Status": "Pending"})));
        let finished = cluster.load(&sandbox, &[&format!("exactly_once={exactly_once}"), "resend_after=1us"]);
        assert_eq!(finished.exits(0).says("3 rows delivered").stdout.contains("may repeat"), !exactly_once);
        assert_eq!((cluster.numbers(), cluster.requests(Call::Post).len()), (expected, 2));
    }
}

#[test]
fn a_tagged_load_from_another_folder_is_skipped_and_says_so() {
    let (cluster, first) = scene();
    let second = Sandbox::new();
    second.write("in.json", numbered(0..3));
    let tags = ["extent_tags=ingest-by:day-1", "ingest_if_not_exists=day-1"];
    cluster.load(&first, &tags).exits(0).says("skips all later ones").says("3 rows delivered");
    assert!(!cluster.load(&second, &tags).exits(0).says("3 rows skipped").stdout.contains("delivered"));
    assert_eq!(cluster.numbers(), [0, 1, 2]);
}

#[test]
fn a_setting_that_cannot_be_honoured_is_refused_at_the_start() {
    let (cluster, sandbox) = scene();
    let (streaming, long_tag) = ("mode=streaming", format!("extent_tags={}", "x".repeat(40_000)));
    for (properties, reason) in [
        (&[streaming, "extent_tags=a"][..], "streaming cannot honour `extent_tags`"),
        (&[streaming, "exactly_once=true"], "streaming cannot honour `exactly_once`"),
        (&[streaming, "mapping=[{Column: n, Path: $.n}]"], "an inline `mapping`"),
        (&[streaming, "format=parquet"], "`format: parquet`"),
        (&[streaming, "max_size=5MB"], "over 4MB"),
        (&[streaming, "retry.limit=9s"], "from 10s to 180s"),
        (&[streaming, "retry.multiplier=nan"], "from 1 to 20"),
        (&[streaming, "fallback_to_queued=false", "report_level=none"], "`report_level` is for queued blobs"),
        (&["retry.timeouts=false"], "`retry` needs `mode: streaming`"),
        (&["parallel_parts=11"], "from 1 to 10"),
        (&["blob_name_suffix=a/b"], "`blob_name_suffix` may have"),
        (&["additional_properties.IngestionMapping=x"], "use `mapping`"),
        (&["ingest_if_not_exists=ingest-by:a"], "without `ingest-by:`"),
        (&["failure_wait=1m"], "needs `report_level: failures_only`"),
        (&[&long_tag], "too long for a queue message"),
    ] {
        cluster.load(&sandbox, properties).exits(2).says(reason);
    }
    assert!(cluster.requests(Call::Command).is_empty());
}
