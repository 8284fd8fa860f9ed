//! A value of every type, each chosen to show a way of losing it, and what counts as getting it back.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::table::KustoType;

#[derive(Clone, Copy)]
pub struct Sample {
    pub column: &'static str,
    pub kind: KustoType,
    pub json: &'static str,
}

const fn sample(column: &'static str, kind: KustoType, json: &'static str) -> Sample {
    Sample { column, kind, json }
}

pub const EVERY_TYPE: [Sample; 12] = [
    sample("bool", KustoType::Bool, "true"),
    sample("int", KustoType::Int, "-2147483647"),
    sample("long", KustoType::Long, "9007199254740993"),
    sample("real", KustoType::Real, "1046.8333333333335"),
    sample("decimal", KustoType::Decimal, r#""12345678901234567890.12345""#),
    sample("string", KustoType::String, r#"" é 日本 😀 \"a\", b\\c\nd""#),
    sample("datetime", KustoType::Datetime, r#""2024-05-01T10:00:00.1234567Z""#),
    sample("timespan", KustoType::Timespan, r#""-1.02:03:04.1234567""#),
    sample("guid", KustoType::Guid, r#""74be27de-1e4e-49d9-b579-fe0b331d3642""#),
    sample("dynamic", KustoType::Dynamic, r#"{"list":[1,"b,\"c"],"bag":{"k":true}}"#),
    sample("dynamic_text", KustoType::Dynamic, r#""plain words""#),
    sample("null", KustoType::Long, "null"),
];

/// All that the `raw` format carries.
pub const RAW_LINE: Sample = sample("_raw", KustoType::String, r#""é 日本 😀 \"a\", b\\c""#);

/// Valid JSON that a run passes on as it came, and that the service does not promise to read.
pub fn extremes() -> Vec<Sample> {
    static DEEP: LazyLock<String> = LazyLock::new(|| format!("{}1{}", "[".repeat(120), "]".repeat(120)));
    vec![
        sample("huge_number", KustoType::Dynamic, "[1e999]"),
        sample("deep_array", KustoType::Dynamic, &DEEP),
    ]
}

#[derive(Debug, PartialEq)]
pub enum Likeness {
    Same,
    /// A time lost digits, within the precision that it was sent with.
    Rounded,
    Changed,
}

impl Sample {
    /// `cell` is the JSON that a query gave. `precision` is that of the format's times.
    pub fn compare(&self, cell: &str, precision: SignedDuration) -> Likeness {
        let [sent, got] =
            [self.json, cell].map(|json| serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()));
        let is_same = match self.kind {
            KustoType::Bool => matches!(got.as_str(), "true" | "1"),
            KustoType::Real => sent.parse::<f64>() == got.parse(),
            KustoType::Decimal => sent == got.trim_end_matches('0'),
            KustoType::Guid => sent.eq_ignore_ascii_case(&got),
            KustoType::Dynamic => match [self.json, cell].map(serde_json::from_str::<Value>) {
                [Ok(sent), Ok(got)] => sent == got,
                _ => self.json == cell,
            },
            KustoType::Datetime => match [sent, got].map(|text| text.parse::<Timestamp>()) {
                [Ok(sent), Ok(got)] if sent == got => true,
                [Ok(sent), Ok(got)] if sent.duration_since(got).abs() < precision => {
                    return Likeness::Rounded;
                }
                _ => false,
            },
            KustoType::Int | KustoType::Long | KustoType::String | KustoType::Timespan => sent == got,
        };
        if is_same { Likeness::Same } else { Likeness::Changed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_spelling_is_the_same_value_and_a_lost_digit_is_not() {
        for (column, cell, expected) in [
            ("bool", "1", Likeness::Same),
            ("bool", "null", Likeness::Changed),
            ("long", "9007199254740992", Likeness::Changed),
            ("real", "1.0468333333333335e3", Likeness::Same),
            ("real", "1046.833333", Likeness::Changed),
            ("decimal", "12345678901234567890.1234500", Likeness::Same),
            ("datetime", r#""2024-05-01T10:00:00.123456Z""#, Likeness::Rounded),
            ("datetime", r#""2024-05-01T10:00:00.123Z""#, Likeness::Changed),
            ("dynamic", r#"{"bag":{"k":true},"list":[1,"b,\"c"]}"#, Likeness::Same),
            ("dynamic", r#""{\"list\":[1,\"b,\\\"c\"],\"bag\":{\"k\":true}}""#, Likeness::Changed),
            ("null", "0", Likeness::Changed),
        ] {
            let sample = EVERY_TYPE.iter().find(|sample| sample.column == column).unwrap();
            assert_eq!(sample.compare(cell, SignedDuration::from_micros(1)), expected, "{cell}");
        }
    }
}
