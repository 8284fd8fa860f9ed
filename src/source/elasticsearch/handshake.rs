//! What shippers ask before they send. Whatever they would set up is said to be there already.

use actix_web::http::Method;
use serde_json::{Value, json};

const NAME: &str = "adxflow";
/// In 2100.
const LICENSE_END_MILLIS: u64 = 4_102_444_800_000;

/// `None` for what only a real cluster can do.
pub fn answer(method: &Method, path: &[&str], version: &str) -> Option<Value> {
    let is_question = matches!(*method, Method::GET | Method::HEAD);
    let license = || {
        json!({
            "uid": NAME, "type": "basic", "mode": "basic", "status": "active",
            "expiry_date_in_millis": LICENSE_END_MILLIS,
        })
    };
    Some(match path {
        // Logstash checks the tagline and the flavor of any version before 7.14.
        [] if is_question => json!({
            "name": NAME,
            "cluster_name": NAME,
            "cluster_uuid": NAME,
            "version": {"number": version, "build_flavor": "default"},
            "tagline": "You Know, for Search",
        }),
        ["_license"] | ["_xpack", "license"] if is_question => json!({"license": license()}),
        ["_xpack"] if is_question => {
            json!({"license": license(), "features": {"ilm": {"available": true, "enabled": true}}})
        }
        ["_cluster", "health", ..] if is_question => json!({"cluster_name": NAME, "status": "green"}),
        ["_nodes", ..] if is_question => json!({"nodes": {}}),
        // Beats look for the name anywhere in the answer.
        ["_cat", "templates", name] if is_question => json!([{"name": name}]),
        _ if is_setup(path) && is_question => json!({}),
        _ if is_setup(path) && matches!(*method, Method::PUT | Method::POST) => json!({"acknowledged": true}),
        _ => return None,
    })
}

/// Whether the path is that of an index, or of a setting for one.
fn is_setup(path: &[&str]) -> bool {
    const SETTINGS: [&str; 7] =
        ["_alias", "_component_template", "_data_stream", "_ilm", "_index_template", "_ingest", "_template"];
    match path {
        [first, ..] if first.starts_with('_') => SETTINGS.contains(first),
        _ => path.len() == 1,
    }
}
