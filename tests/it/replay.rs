//! `queue replay` lets a mended pipeline rescue a dead letter, and neither samples nor hashes it a second time.

use serde_json::Value;

use crate::harness::Sandbox;

const SAMPLE: &str = "{sampling: {rate: 10}}";
const HASH: &str = r#"{mask: {rules: [{regex: 'user (\w+)', replace: "'user ' + C.Mask.md5(g1, 8)"}]}}"#;
/// The start of the MD5 of `alice`.
const ALICE: &str = "6384e2b2";

/// The user's name is looked for after `word`, and a line that gives none is a dead letter.
fn configure(sandbox: &Sandbox, functions: &str, word: &str) {
    let config = format!(
        "sources: [{{name: f, type: stdin, parser: none, pipelines: [p]}}]\n\
        pipelines: [{{name: p, functions: [{functions}, {{regex_extract: {{regex: '{word} (?<User>\\w+)'}}}}]}}]\n\
        targets: [{{name: a, properties: {{endpoint: local, table: R, schema: 'User:string'}}}}]"
    );
    sandbox.write("c.yml", config);
}

fn run(sandbox: &Sandbox, input: &str, code: i32) {
    let mut running = sandbox.start(&["run", "-c", "c.yml"]);
    running.feed(input);
    running.finish().exits(code);
}

fn replay(sandbox: &Sandbox, code: i32) {
    sandbox.run(&["queue", "replay", "-c", "c.yml"]).exits(code);
}

fn users(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.query("R").iter().map(|row| row["User"].clone()).collect()
}

fn logins(count: usize) -> String {
    (0..count).map(|n| format!("login user u{n}\n")).collect()
}

#[test]
fn a_sampled_letter_is_not_sampled_again_even_after_a_replay_that_fails() {
    let sandbox = Sandbox::new();
    configure(&sandbox, SAMPLE, "usr");
    run(&sandbox, &logins(1000), 3);
    replay(&sandbox, 3);
    assert_eq!(sandbox.dead_letters().len(), 100);
    configure(&sandbox, &format!("{{drop: {{}}, filter: 'false'}}, {SAMPLE}"), "user");
    replay(&sandbox, 0);
    assert_eq!(users(&sandbox), Vec::from_iter((0..100).map(|n| format!("u{}", 10 * n))));
}

#[test]
fn a_letter_gets_the_hash_that_live_traffic_gets() {
    let sandbox = Sandbox::new();
    configure(&sandbox, HASH, "usr");
    run(&sandbox, "login user alice\n", 3);
    configure(&sandbox, HASH, "user");
    replay(&sandbox, 0);
    run(&sandbox, "login user alice\n", 0);
    assert_eq!(users(&sandbox), [ALICE, ALICE]);
}

/// The pipeline's first function is mended between the run and the replay.
fn mended(input: &str, [broken, whole]: [&str; 2], mask: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    let write = |first| {
        let config = format!(
            "sources: [{{name: f, type: stdin, pipelines: [p]}}]\n\
            pipelines: [{{name: p, functions: [{first}, {{mask: {mask}}}]}}]\n\
            targets: [{{name: a, properties: {{endpoint: local, table: R, schema: 'User:string'}}}}]"
        );
        sandbox.write("c.yml", config);
    };
    write(broken);
    run(&sandbox, input, 3);
    write(whole);
    replay(&sandbox, 0);
    users(&sandbox)
}

#[test]
fn a_secret_that_only_the_mended_pipeline_finds_is_masked() {
    let hash = r#"{fields: [User, peer], rules: [{regex: '.+', replace: "C.Mask.md5(g0, 8)"}]}"#;
    let renames = ["{rename: {usr: User}}", "{rename: {login: User}}"];
    assert_eq!(mended(r#"{"login":"alice","peer":"bob"}"#, renames, hash), [ALICE]);

    let decodes = ["{eval: {add: {x: 'C.Decode.base64(b)'}}}", "{eval: {add: {User: 'C.Decode.base64(b)'}}}"];
    let hash = r#"{rules: [{regex: 'alice', replace: "C.Mask.md5(g0, 8)"}]}"#;
    assert_eq!(mended(r#"{"b":"YWxpY2U=","c":"alice"}"#, decodes, hash), [ALICE]);
}

#[test]
fn a_rule_that_matches_a_part_of_its_own_hash_leaves_it_alone() {
    let hash = r#"{rules: [{regex: 'alice|\d{3}', replace: "C.Mask.md5(g0, 8)"}]}"#;
    let renames = ["{rename: {usr: User}}", "{rename: {login: User}}"];
    assert_eq!(mended(r#"{"login":"alice"}"#, renames, hash), [ALICE]);
}

#[test]
fn a_replay_runs_the_rules_and_samplers_that_a_letter_has_not_passed() {
    let sandbox = Sandbox::new();
    let missed = HASH.replacen('{', "{filter: 'false', ", 1);
    configure(&sandbox, &missed, "usr");
    run(&sandbox, &"login user alice\n".repeat(20), 3);
    configure(&sandbox, &format!("{HASH}, {SAMPLE}"), "user");
    replay(&sandbox, 0);
    assert_eq!(users(&sandbox), [ALICE, ALICE]);
}

#[test]
fn a_letter_of_the_first_release_goes_through_every_function() {
    let sandbox = Sandbox::with_data_folder("letters-1");
    assert_eq!(sandbox.dead_letters()[0]["record"], format!("login user {ALICE}"));
    configure(&sandbox, HASH, "user");
    replay(&sandbox, 0);
    assert_eq!(users(&sandbox), ["27c1c8fe"]);
}

#[test]
fn a_letter_without_its_text_is_still_there_after_a_replay() {
    let sandbox = Sandbox::new();
    let config = r#"sources: [{name: f, type: stdin, parser: json, pipelines: [p]}]
pipelines: [{name: p, functions: [{mask: {fields: [pin], rules: [{regex: '.+', replace: "'X'"}]}}]}]
targets: [{name: a, properties: {endpoint: local, schema: 'n:long'}}]"#;
    sandbox.write("c.yml", config);
    run(&sandbox, "{\"pin\":4711,}\n", 3);
    replay(&sandbox, 3);
    let letters = sandbox.dead_letters();
    assert_eq!(
        (letters.len(), &letters[0]["record"], &letters[0]["origin"]),
        (1, &Value::Null, &"stdin".into())
    );
}
