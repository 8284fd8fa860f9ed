//! The `elasticsearch` source.

use serde_json::json;

use super::{ask, collector, json_of};
use crate::harness::{numbered, numbers, post};

#[test]
fn shippers_get_through_their_handshakes() {
    let (_sandbox, _running, address) = collector("elasticsearch", "version: 7.10.2", "");
    for (method, path, status, text) in [
        ("GET", "/", 200, r#""number":"7.10.2","build_flavor":"default""#),
        ("HEAD", "/", 200, ""),
        ("GET", "/_license?human=false", 200, r#""status":"active""#),
        ("GET", "/_xpack", 200, r#""ilm":{"available":true"#),
        ("GET", "/_cluster/health", 200, "green"),
        ("GET", "/_ilm/policy/filebeat", 200, "{}"),
        ("HEAD", "/_index_template/filebeat-8.19.0", 200, ""),
        ("GET", "/_cat/templates/filebeat-7.17.0", 200, "filebeat-7.17.0"),
        ("PUT", "/_data_stream/filebeat-8.19.0", 200, "acknowledged"),
        ("HEAD", "/ecs-logstash", 200, ""),
        ("GET", "/_search", 404, "/_bulk"),
        ("POST", "/app/_doc", 404, "/_bulk"),
        ("DELETE", "/app", 404, "/_bulk"),
        ("GET", "/_bulk", 405, "POST"),
    ] {
        let reply = ask(&address, method, path);
        assert!(reply.status == status && reply.body.contains(text), "{method} {path}: {reply:?}");
        assert!(
            reply.head.contains("x-elastic-product: elasticsearch")
                && reply.head.contains("application/json")
        );
    }
}

#[test]
fn a_large_request_gets_all_its_items() {
    let (sandbox, running, address) = collector("elasticsearch", "", "");
    let body =
        format!("{{\"index\":{{}}}}\n{}", numbered(0..20_480).trim_end().replace('\n', "\n{\"index\":{}}\n"));
    assert_eq!(json_of(&post(&address, "/_bulk", &[], body))["items"].as_array().unwrap().len(), 20_480);
    running.signal("TERM").exits(0);
    assert!(numbers(&sandbox.rows("events")).into_iter().eq(0..20_480));
}

#[test]
fn each_action_gets_its_item_and_each_document_its_table() {
    let target = "schema: 'n:long,index:string', tables: [{table: app, schema: 'n:long'}]";
    let (sandbox, running, address) = collector("elasticsearch", "token: t, index_field: index", target);
    let lines = [
        r#"{"index":{}}"#,
        r#"{"n":0}"#,
        r#"{"delete":{"_id":"1"}}"#,
        r#"{ "create" : {"_id":"2", "_index":"l\u006fgs-1"} }"#,
        r#"{"n":1}"#,
        r#"{"update":{"_id":"1"}}"#,
        r#"{"doc":{"n":9}}"#,
        r#"{"index":{}}"#,
        r#"{"n":"#,
        r#"{"index":{}}"#,
        r#"{"n":2}"#,
    ];
    // The key of Beats, `id:t`.
    let key = "Authorization: ApiKey aWQ6dA==";
    let answer = json_of(&post(&address, "/app/_bulk", &[key], lines.join("\r\n")));
    let items = answer["items"].as_array().unwrap().iter().flat_map(|item| item.as_object().unwrap());
    let items: Vec<_> = items.map(|(action, item)| format!("{action} {}", item["status"])).collect();
    assert_eq!(items, ["index 201", "delete 400", "create 201", "update 400", "index 201", "index 201"]);
    assert_eq!(answer["errors"], true);

    let reply = post(&address, "/_bulk", &[key], "{\"create\":{}}\n{\"n\":3}\n");
    assert!(reply.body.ends_with(r#""errors":false,"items":[{"create":{"status":201}}]}"#), "{reply:?}");
    for ending in ["{\"n\":9}\n", "{\"index\":{}}\n", "{\"index\":{}} x\n{}\n", "{\"index\":1}\n{}\n"] {
        let reply = post(&address, "/_bulk", &[key], format!("{{\"index\":{{}}}}\n{{\"n\":9}}\n{ending}"));
        assert!(reply.status == 400 && reply.body.contains("action 2"), "{reply:?}");
    }
    running.signal("TERM");
    assert_eq!(numbers(&sandbox.rows("app")), [0, 2]);
    assert_eq!(sandbox.rows("events"), [json!({"n": 1, "index": "logs-1"}), json!({"n": 3, "index": null})]);
    assert_eq!(sandbox.dead_letters().len(), 1);
}

#[test]
fn a_broken_document_neither_joins_its_neighbours_nor_vanishes() {
    let (sandbox, running, address) = collector("elasticsearch", "", "schema: 'n:long'");
    let documents = [r#"{"f":"#, r#"{"n":0}"#, "}", "[", r#"{"n":1}"#];
    let body = documents.map(|document| format!("{{\"index\":{{}}}}\n{document}\n")).concat();
    assert_eq!(post(&address, "/_bulk", &[], body).status, 200);
    running.signal("TERM");
    assert_eq!(numbers(&sandbox.rows("events")), [0, 1]);
    let kept: Vec<_> = sandbox.dead_letters().iter().map(|letter| letter["record"].clone()).collect();
    assert_eq!(kept, [r#"{"f":"#, "}", "["]);
}
