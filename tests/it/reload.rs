//! SIGHUP.

mod connections;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::admin::Watched;
use crate::gateway::{Gateway, reply};
use crate::harness::{Sandbox, eventually, free_address, numbered, numbers, post};
use crate::listeners::authority::Authority;

fn start(sandbox: &Sandbox, config: &Value) -> Watched {
    sandbox.write("c.yml", config.to_string());
    Watched::start(sandbox, &["-c", "c.yml"])
}

/// Returns why it was refused, if it was.
#[track_caller]
fn reload(sandbox: &Sandbox, watched: &Watched, config: impl ToString) -> Option<String> {
    let before = watched.scrape().sum("reloads_total", "");
    sandbox.write("c.yml", config.to_string());
    watched.running.notify("HUP");
    watched.wait_for("reloads_total", "", before as u64 + 1);
    watched.status()["reloads"]["refusal"].as_str().map(str::to_owned)
}

fn http(name: &str, address: &str) -> Value {
    json!({"name": name, "type": "http", "properties": {"listen": address}})
}

fn folder(table: &str) -> Value {
    json!({"name": "files", "properties": {"out": "out", "table": table}})
}

fn cluster_target(address: &str) -> Value {
    let endpoint = format!("http://{address}");
    let properties = json!({"endpoint": endpoint, "database": "logs", "table": "T", "schema": "n:long", "max_open_time": 0.1});
    json!({"name": "adx", "properties": properties})
}

fn sorted(rows: &[Value]) -> Vec<u64> {
    let mut numbers = numbers(rows);
    numbers.sort_unstable();
    numbers
}

#[test]
fn under_load_each_event_meets_one_config_whole_and_arrives_once() {
    let (sandbox, address) = (Sandbox::new(), free_address());
    let config = |version: u64| {
        let (mut source, mut target) = (http("web", &address), folder(["even", "odd"][version as usize % 2]));
        source["pipelines"] = json!(["mark"]);
        // Every other target has another name and another place in the list.
        target["name"] = json!(format!("files{}", version % 3));
        let spare = json!({"name": "spare", "properties": {"out": "spare"}});
        let targets = if version.is_multiple_of(2) { json!([target]) } else { json!([spare, target]) };
        let mark =
            json!({"name": "mark", "functions": [{"eval": {"add": {"version": version.to_string()}}}]});
        json!({"sources": [source], "pipelines": [mark], "targets": targets})
    };
    let (watched, is_over) = (start(&sandbox, &config(0)), AtomicBool::new(false));
    let sent = std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let mut sent = 0;
            while !is_over.load(Ordering::Relaxed) {
                assert_eq!(post(&address, "/", &[], numbered(sent..sent + 20)).status, 200);
                sent += 20;
            }
            sent
        });
        let refusals: Vec<_> =
            (1..=9).filter_map(|version| reload(&sandbox, &watched, config(version))).collect();
        is_over.store(true, Ordering::Relaxed);
        assert_eq!(refusals, [""; 0]);
        sender.join().unwrap()
    });
    post(&address, "/", &[], numbered(sent..sent + 1));
    watched.running.signal("TERM").exits(0);
    let (even, odd) = (sandbox.rows("even"), sandbox.rows("odd"));
    assert!(even.iter().all(|row| row["version"].as_u64().unwrap() % 2 == 0));
    assert!(odd.iter().all(|row| row["version"].as_u64().unwrap() % 2 == 1));
    assert!(odd.iter().any(|row| row["n"] == sent && row["version"] == 9));
    assert_eq!(sorted(&[even, odd].concat()), (0..=sent).collect::<Vec<_>>());
}

#[test]
fn sources_come_go_and_change_and_files_go_on_from_their_positions() {
    let (sandbox, [same, guarded, removed, added]) = (Sandbox::new(), [(); 4].map(|()| free_address()));
    sandbox.write("in.json", numbered(0..3));
    sandbox.write("token", "first");
    let files =
        json!({"name": "files", "type": "file", "properties": {"paths": ["in.json"], "from_start": true}});
    let mut with_token = http("guarded", &guarded);
    with_token["properties"]["token"] = json!("${file:token}");
    let config =
        |last| json!({"sources": [files, http("same", &same), with_token, last], "targets": [folder("T")]});
    let watched = start(&sandbox, &config(http("removed", &removed)));
    let mut connection = TcpStream::connect(&same).unwrap();
    write!(connection, "POST / HTTP/1.1\r\nHost: h\r\nConnection: close\r\nContent-Length: 7\r\n\r\n{{\"n\"")
        .unwrap();
    assert_eq!(post(&removed, "/", &[], numbered(3..4)).status, 200);
    watched.wait_for("events_parsed_total", "files", 3);

    sandbox.write("token", "second");
    sandbox.write("in.json", numbered(0..3) + &numbered(4..5));
    assert_eq!(reload(&sandbox, &watched, config(http("added", &added))), None);
    let mut answer = String::new();
    connection.write_all(b":5}").and_then(|()| connection.read_to_string(&mut answer)).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200") && TcpStream::connect(&removed).is_err());
    let with = |token: &str| {
        post(&guarded, "/", &[&format!("Authorization: Bearer {token}")], numbered(6..7)).status
    };
    assert_eq!(
        [with("first"), with("second"), post(&added, "/", &[], numbered(7..8)).status],
        [401, 200, 200]
    );
    watched.wait_for("events_parsed_total", "files", 4);
    watched.running.signal("TERM").exits(0);
    assert_eq!(sorted(&sandbox.rows("T")), (0..8).collect::<Vec<_>>());
}

#[test]
fn a_bad_config_is_refused_whole_and_the_old_one_runs_on() {
    let (sandbox, address, cluster) = (Sandbox::new(), free_address(), Sandbox::new());
    let (occupant, running_cluster) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), cluster.start(&["local", "--listen", "127.0.0.1:0"]));
    sandbox.write("in.json", numbered(100..200));
    let watched = start(&sandbox, &json!({"sources": [http("web", &address)], "targets": [folder("T")]}));
    let with = |key: &str, value: Value| {
        let mut config = json!({"sources": [http("web", &address)], "targets": [folder("Other")]});
        config[key] = value;
        config.to_string()
    };
    let files = json!({"name": "files", "type": "file", "properties": {"paths": ["in.json"]}});
    let taken = http("web", &occupant.local_addr().unwrap().to_string());
    let refused = [
        ("sources: [".to_owned(), "c.yml, line 1"),
        (String::new(), "no source that keeps running"),
        (with("sauces", json!([])), "unknown key `sauces`"),
        (with("routes", json!([{"filter": "n >"}])), "route"),
        (with("memory", json!("1GB")), "`memory` cannot change while it runs"),
        (with("queue", json!({"size": "1GB", "mode": "memory"})), "`queue.size`, `queue.mode` cannot change"),
        (with("sources", json!([taken])), "source `web`: cannot listen on"),
        // Found only once the first two have started.
        (
            with("sources", json!([files, http("new", &address), http("twin", &address)])),
            "source `twin`: cannot listen on",
        ),
        (with("targets", json!([cluster_target(&running_cluster.address())])), ".create-merge table ['T']"),
    ];
    for (n, (config, reason)) in (0..).zip(&refused) {
        let refusal = reload(&sandbox, &watched, config).unwrap();
        assert!(refusal.contains(reason), "{refusal}");
        assert_eq!(post(&address, "/", &[], numbered(n..n + 1)).status, 200);
    }
    watched.wait_for("last_reload_refused", "", 1);
    watched.running.signal("TERM").exits(0).says("the old one runs on");
    assert_eq!(sorted(&sandbox.rows("T")), (0..9).collect::<Vec<_>>());
    assert!(sandbox.files("out/Other").is_empty());
}

#[test]
fn a_tls_connection_outlasts_a_renewal_and_a_refusal_but_not_a_new_authority() {
    let (sandbox, address, occupant) =
        (Sandbox::new(), free_address(), TcpListener::bind("127.0.0.1:0").unwrap());
    let config = |listen: &str| {
        let tls = json!({"cert": "cert.pem", "key": "key.pem", "client_ca": "ca.pem"});
        let lines = json!({"name": "lines", "type": "tcp", "properties": {"listen": listen, "tls": tls}});
        json!({"sources": [http("web", "0"), lines], "targets": [folder("T")]})
    };
    let first = Authority::of(&sandbox);
    let watched = start(&sandbox, &config(&address));
    let send = |connection: &mut dyn Write, n: u64| {
        connection.write_all(numbered(n..n + 1).as_bytes()).unwrap();
        watched.wait_for("events_parsed_total", "lines", n + 1);
    };
    let mut connection = first.connect(&address, Some(&first));
    send(&mut connection, 0);
    let (certificate, key) = first.issue();
    sandbox.write("cert.pem", certificate.pem());
    sandbox.write("key.pem", key.serialize_pem());
    assert_eq!(reload(&sandbox, &watched, config(&address)), None);
    assert!(reload(&sandbox, &watched, config(&occupant.local_addr().unwrap().to_string())).is_some());
    sandbox.write("ca.pem", "half written");
    assert!(reload(&sandbox, &watched, config(&address)).unwrap().contains("tls.client_ca"));
    send(&mut connection, 1);

    let second = Authority::of(&sandbox);
    assert_eq!(reload(&sandbox, &watched, config(&address)), None);
    assert_eq!(connection.read(&mut [0]).unwrap_or_default(), 0);
    send(&mut second.connect(&address, Some(&second)), 2);
}

#[test]
fn new_credentials_free_the_blobs_that_the_old_ones_held_up() {
    let (sandbox, address, cluster) = (Sandbox::new(), free_address(), Sandbox::new());
    cluster.query(".create table T (n:long)");
    let running_cluster = cluster.start(&["local", "--listen", "127.0.0.1:0"]);
    let behind = running_cluster.address();
    let gateway = Gateway::start(None, move |request| match request.header("authorization") {
        "Bearer expired" => reply(401, ""),
        _ => request.relay(&behind),
    });
    let mut target = cluster_target(&gateway.address);
    target["properties"]["token"] = json!("${file:token}");
    let config = json!({"sources": [http("web", &address)], "targets": [target]});
    sandbox.write("token", "expired");
    let watched = start(&sandbox, &config);
    post(&address, "/", &[], numbered(0..3));
    watched.wait_for("table_trouble", "table=\"T\",kind=\"held\"", 1);
    assert!(watched.scrape().sum("retries_total", "cause=\"credentials\"") > 0.0);
    sandbox.write("token", "fresh");
    assert_eq!(reload(&sandbox, &watched, config), None);
    watched.wait_for("rows_confirmed_total", "", 3);
    assert_eq!(sorted(&cluster.query("T | take 9")), [0, 1, 2]);
}

#[test]
fn rows_go_to_the_target_that_they_were_taken_in_for() {
    let (sandbox, address, cluster, cluster_address) =
        (Sandbox::new(), free_address(), Sandbox::new(), free_address());
    cluster.query(".create table T (n:long)");
    let config = |target| json!({"grace_period": 0, "sources": [http("web", &address)], "targets": [target]});
    let first = start(&sandbox, &config(cluster_target(&cluster_address)));
    post(&address, "/", &[], numbered(0..2));
    first.running.signal("TERM").exits(0);

    let watched = start(&sandbox, &config(folder("T")));
    watched.wait_for("queue_rows", "stranded", 2);
    assert_eq!(reload(&sandbox, &watched, config(cluster_target(&cluster_address))), None);
    watched.wait_for("queue_rows", "stranded", 0);
    post(&address, "/", &[], numbered(2..4));
    assert_eq!(reload(&sandbox, &watched, config(folder("T"))), None);
    post(&address, "/", &[], numbered(4..5));
    let _cluster = cluster.start(&["local", "--listen", &cluster_address]);
    watched.wait_for("rows_confirmed_total", "target=\"adx\"", 4);
    assert_eq!(sorted(&cluster.query("T | take 9")), [0, 1, 2, 3]);
}

#[test]
fn a_schedule_and_a_batch_size_can_come_and_go() {
    let (sandbox, address) = (Sandbox::new(), free_address());
    let config = |key: &str, value: Value| {
        let mut target = folder("T");
        target["properties"][key] = value;
        json!({"sources": [http("web", &address)], "targets": [target]})
    };
    let watched = start(&sandbox, &config("cron", json!("0 0 29 2 *")));
    post(&address, "/", &[], numbered(0..3));
    assert_eq!(reload(&sandbox, &watched, config("cron", json!("0 0 29 2 *"))), None);
    watched.wait_for("queue_rows", "sealed", 3);
    assert_eq!(reload(&sandbox, &watched, config("batch_size", json!(1))), None);
    post(&address, "/", &[], numbered(3..6));
    watched.wait_for("sent_blobs_total", "", 4);
}

#[cfg(target_os = "linux")]
#[test]
fn threads_and_handles_do_not_pile_up() {
    let (sandbox, address) = (Sandbox::new(), free_address());
    let config = |version: u64| {
        let mut source = http("web", &address);
        // Every third version needs a server of its own.
        source["type"] = json!(if version.is_multiple_of(3) { "elasticsearch" } else { "http" });
        source["parser"] = json!(["auto", "json"][version as usize % 2]);
        json!({"sources": [source], "targets": [{"name": "t", "properties": {"endpoint": "local"}}]})
    };
    let watched = start(&sandbox, &config(0));
    let held = || {
        ["task", "fd"]
            .map(|kind| std::fs::read_dir(format!("/proc/{}/{kind}", watched.running.id())).unwrap().count())
    };
    let go_through = |versions: std::ops::Range<u64>| {
        for version in versions.clone() {
            assert_eq!(reload(&sandbox, &watched, config(version)), None);
            let (path, action) =
                if version.is_multiple_of(3) { ("/_bulk", "{\"index\":{}}\n") } else { ("/", "") };
            post(&address, path, &[], action.to_owned() + &numbered(version..version + 1));
        }
        watched.wait_for("rows_confirmed_total", "", versions.end - 1);
    };
    go_through(1..4);
    let before = held();
    go_through(4..24);
    eventually("it holds what it did before", || {
        held().iter().zip(before).all(|(now, before)| *now <= before + 5)
    });
}
