//! The memory that lookup files take.

use serde_json::json;

use crate::harness::{Running, Sandbox, eventually, post};

const CONFIG: &str = "pipelines: [{name: p, functions: [{lookup: {file: sites.csv, field: k}}]}]";

/// Without the program's own code, which is paged in as it runs.
fn resident_bytes(running: &Running) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", running.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

#[test]
fn a_lookup_takes_under_three_times_its_file_and_a_reload_frees_the_old_one() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yml", CONFIG);
    sandbox.write("sites.csv", "k,a,b,c,d,e,f,g,h\nkey,0,,,,,,,\n");
    let args = ["run", "-c", "a.yml", "--pipeline", "p", "--out", "out", "--schema", "k:string,a:long"];
    let (running, address) = sandbox.collector(&[&args[..], &["--threads", "4"]].concat());
    let send = || assert_eq!(post(&address, "/", &[], r#"{"k":"key"}"#).status, 200);
    send();
    let without = resident_bytes(&running);

    let rows: String = (0..500_000).map(|key| format!("{key},1,2,3,4,5,6,7,8\n")).collect();
    for version in 1..=3 {
        sandbox.write("sites.csv", format!("k,a,b,c,d,e,f,g,h\n{rows}key,{version},,,,,,,\n"));
        running.notify("HUP");
        eventually("it has reloaded", || running.output().matches("reloaded").count() == version);
        send();
        eventually("one copy is left", || resident_bytes(&running) < without + 2 * rows.len());
    }
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.rows("events"), [0, 1, 2, 3].map(|a| json!({"k": "key", "a": a})));
}

#[test]
fn cells_of_any_length_are_added_in_any_order() {
    let sandbox = Sandbox::new();
    let lengths = [0, 1, 63, 64, 65, 4095, 4096, 300_000];
    let row = |length: &usize| format!("{},{length},\"é,\"\"{length}\"\n", "x".repeat(*length));
    sandbox.write(
        "sites.csv",
        "a,k,b\n".to_owned() + &lengths.iter().map(row).collect::<String>() + "late,1,\n",
    );
    sandbox.write("a.yml", CONFIG.replace("field: k", "field: k, add: [b, a]"));
    sandbox.write("in.log", lengths.map(|k| format!("{{\"k\":{k}}}\n")).concat());
    let events = sandbox.run(&["preview", "in.log", "-c", "a.yml", "--pipeline", "p"]).exits(0).json_lines();
    let found: Vec<_> = events.iter().map(|event| json!([event["a"], event["b"]])).collect();
    assert_eq!(found, lengths.map(|length| json!(["x".repeat(length), format!("é,\"{length}")])));
}
