//! What keeps a replay from masking a text twice.

use serde_json::json;

use super::{letters, mask};

#[test]
fn a_rule_keeps_its_fingerprint_and_leaves_what_it_has_made() {
    let (first, sample) = (mask("a", "aa"), json!({"sampling": {"rate": 2}}));
    let (sandbox, stored) = letters(&[first.clone(), sample], "a b", &["--schema", "n:long"]);
    let passed = json!(["02faf97596fabf86", "09d9bea7d0f3a340", "8c6c6220f3ecedba"]);
    assert_eq!(stored[0]["passed"], passed, "stored fingerprints would no longer match");

    let target =
        json!({"name": "t", "pipelines": ["p"], "properties": {"out": "out", "schema": "_raw:string"}});
    let pipeline = json!({"name": "p", "functions": [first, mask("b", "bb")]});
    sandbox.write("a.yml", json!({"pipelines": [pipeline], "targets": [target]}).to_string());
    sandbox.run(&["queue", "replay", "-c", "a.yml"]).exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"_raw": "aa bb"})]);
}
