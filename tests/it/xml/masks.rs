//! Secrets in XML are masked in the fields and in `_raw` alike, and the markup stays.

use serde_json::{Value, json};

use super::NAMESPACE;
use crate::masking::{assert_masks, letters, mask, with};

fn windows(data: &str) -> String {
    format!("<Event {NAMESPACE}><System><EventID>1</EventID></System><EventData>{data}</EventData></Event>")
}

#[test]
fn a_secret_is_masked_in_any_escaping_at_any_depth() {
    for (value, expected) in [
        ("4111111111111111", "&lt;X&gt;"),
        ("&#52;1111111111&#x31;1111 &amp; more", "&lt;X&gt; &amp; more"),
        ("<![CDATA[a < 4111111111111111]]>", "<![CDATA[a < ]]>&lt;X&gt;<![CDATA[]]>"),
        ("41111111<![CDATA[1111]]>1111", "&lt;X&gt;<![CDATA[]]>"),
        ("\n 4111111111111111\n", "\n &lt;X&gt;\n"),
    ] {
        for record in [
            "<e><a>@</a><b><c>@</c><c k='v'>@</c></b></e>".to_owned(),
            format!("<14>Jan  4 12:00:00 h app: {}", windows("<Data Name='a'>@</Data><Data>@</Data>")),
        ] {
            let [input, output] = [value, expected].map(|value| record.replace('@', value));
            assert_masks("xml", &mask(r"\b\d{16}\b", "<X>"), &input, &output);
        }
    }
    let record = "<e k='@'><m><![CDATA[@ & so on]]></m><n k=\"@\"/></e>";
    assert_masks(
        "auto",
        &mask(r"pw=\w+", "pw=[X]"),
        &record.replace('@', "pw=abc"),
        &record.replace('@', "pw=[X]"),
    );
}

#[test]
fn a_rule_that_names_the_markup_reaches_the_fields() {
    for (regex, replace, record) in [
        ("(<pin>)[^<]*", "g1 + 'X'", "<e><pin>@</pin><o><pin>@</pin></o></e>".to_owned()),
        ("(pin=')[^']*", "g1 + 'X'", "<e pin='@'><o pin='@'/></e>".to_owned()),
        ("(Name='Pin'>)[^<]*", "g1 + 'X'", windows("<Data Name='Pin'>@</Data><Data Name='n'>7</Data>")),
        ("^(12|a&b c)$", "'X'", "<e><a> @ </a><o><b>@ </b></o></e>".to_owned()),
    ] {
        let function = json!({"mask": {"rules": [{"regex": regex, "replace": replace}]}});
        for secret in ["12", "a&amp;b c"] {
            assert_masks("auto", &function, &record.replace('@', secret), &record.replace('@', "X"));
        }
    }
}

#[test]
fn chosen_fields_change_in_their_own_places_only() {
    for (chosen, record) in [
        (
            json!(["user.name", "id"]),
            "<user id='@'><user><name>@</name><of>user</of></user><n>user</n></user>".to_owned(),
        ),
        (json!(["item.k"]), "<e a='user'><item k='@'/><item><k>@</k></item></e>".to_owned()),
        (
            json!(["Target"]),
            windows(
                "<Data Name='Subject'>user</Data><Data Name='Target'>@</Data><Data Name='Target'>@</Data>",
            ),
        ),
    ] {
        let function = with(mask(".+", "X"), "fields", chosen);
        assert_masks("auto", &function, &record.replace('@', "user"), &record.replace('@', "X"));
    }
}

#[test]
fn a_broken_records_dead_letter_is_masked() {
    let records = ["<e k='v'><a>@</a><b>cut", "<e k='v'><a><![CDATA[x]]>@</b></e>", "<e k='v'><a k='@"];
    let text = |secret: &str| records.map(|record| record.replace('@', secret));
    let (_, found) =
        letters(&[mask(r"pw=\w+", "pw=X")], &text("p&#119;=abc").join("\n"), &["--schema", "n:long"]);
    assert_eq!(
        found.iter().map(|letter| letter["record"].clone()).collect::<Value>(),
        json!(text("p&#119;=X"))
    );
}
