use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::config::{Config, Override, Scope};
use crate::encode::json::ObjectWriter;
use crate::flow::{Chunk, Letters};
use crate::metrics::Notice;
use crate::plan::{Catalog, KnownSchemas, Plan};

struct Run {
    plan: Plan,
    output: Output,
}

fn plan(properties: &str) -> Plan {
    let (name, key) = ("--set".to_owned(), "targets.0.properties".to_owned());
    let set =
        Override { name, scope: Scope::RootYaml, key, value: format!("{{endpoint: local, {properties}}}") };
    Plan::compile(&Config::load(None, &[set]).unwrap()).unwrap()
}

fn only_slice(plan: &mut Plan, chunk: &mut Chunk) -> Output {
    let mut slices = Vec::new();
    let keep = |slice| {
        slices.push(slice);
        Ok(())
    };
    Worker::default().process_alone(plan, chunk, None, keep).unwrap();
    assert_eq!(slices.len(), 1);
    slices.remove(0)
}

fn run(properties: &str, input: &str) -> Run {
    let mut plan = plan(properties);
    assert!(
        Arc::make_mut(&mut plan.targets[0]).learn(Some(&Catalog::new()), &KnownSchemas::new()).is_empty()
    );
    let mut chunk = Chunk::new(Arc::default(), Arc::default(), input.into());
    chunk.parts[0].received = 0;
    let output = only_slice(&mut plan, &mut chunk);
    Run { plan, output }
}

impl Run {
    fn rows(&self, table: &str) -> Value {
        let batches =
            self.output.batches.iter().filter(|(destination, _)| destination.table.as_deref() == Some(table));
        let rows = batches.flat_map(|(_, rows)| {
            (0..rows.len()).map(|row| {
                let mut line = Vec::new();
                ObjectWriter::new(&rows.schema, rows).write(row, &mut line);
                serde_json::from_slice::<Value>(&line).unwrap()
            })
        });
        rows.collect()
    }

    fn schema(&self) -> String {
        self.plan.targets[0].tables["events"].layout.as_ref().unwrap().schema().to_string()
    }
}

fn reasons(letters: &Letters) -> Vec<(u64, String)> {
    let letters = Letters::read(&letters.compressed).unwrap().map(Result::unwrap);
    letters.map(|letter| (letter.line.unwrap(), letter.reason.into_owned())).collect()
}

#[test]
fn a_column_takes_its_own_name_first_and_a_tie_fills_nothing() {
    let input = r#"{"id.orig_h":"a","user":{"name":"b","id":{"n":1}},"@timestamp":1}
        {"ID_ORIG_H":"x","id_orig_h":"a","id-orig-h":"y","user":{"id":2}}
        {"user_name":"x","user":{"name":"y"},"USERNAME":"z"}"#;
    let run =
        run("schema: 'id_orig_h:string,UserName:string,timestamp:long,AdditionalFields:dynamic'", input);
    let expected = json!([
        {"id_orig_h": "a", "UserName": "b", "timestamp": 1, "AdditionalFields": {"user": {"id": {"n": 1}}}},
        {"id_orig_h": "a", "UserName": null, "timestamp": null,
            "AdditionalFields": {"ID_ORIG_H": "x", "id-orig-h": "y", "user": {"id": 2}}},
        {"id_orig_h": null, "UserName": null, "timestamp": null,
            "AdditionalFields": {"user_name": "x", "user": {"name": "y"}, "USERNAME": "z"}},
    ]);
    assert_eq!(run.rows("events"), expected);
    assert!(matches!(&run.output.notices[..], [(Notice::Tie { column, .. }, 2)] if column == "UserName"));
}

#[test]
fn chosen_columns_beat_names() {
    let run =
        run("schema: 'a:long,b:long,o:dynamic', columns: {a: o.x, b: o.x}", r#"{"a":1,"o":{"x":2,"y":3}}"#);
    assert_eq!(run.rows("events"), json!([{"a": 2, "b": 2, "o": {"x": 2, "y": 3}}]));
    assert!(matches!(&run.output.notices[..], [(Notice::Unplaced { field, .. }, 1)] if field == "a"));
}

#[test]
fn a_value_that_does_not_fit_goes_to_the_overflow_column_or_else_to_a_copy() {
    let input = "{\"n\":\"-\",\"s\":\"-\"}\n{\"n\":1.5,\"s\":1.50,\"Rest\":{\"k\":1 }}";
    let kept = run("schema: 'n:int,s:string,Rest:dynamic', overflow_column: Rest", input);
    let expected =
        json!([{"n": null, "s": "-", "Rest": null}, {"n": null, "s": "1.50", "Rest": {"k": 1, "n": 1.5}}]);
    assert_eq!((kept.rows("events"), kept.output.copies.count), (expected, 0));

    let copied = run("schema: 'n:int,s:string'", input);
    assert_eq!(reasons(&copied.output.copies), [(2, "`1.5` does not fit n:int".to_owned())]);
    assert_eq!(copied.output.tallies[0].accepted, 2);
}

#[test]
fn the_record_and_its_time_fill_their_columns_unless_a_field_does() {
    let input = "{\"time\":\"soon\",\"ts\":\"1970-01-01T00:00:01.5Z\"}\n{\"_raw\":\"own\",\"TimeGenerated\":\"1970-01-01T00:00:02Z\"}\nplain";
    let run = run("schema: '_raw:string,_time:real,TimeGenerated:datetime'", input);
    let expected = json!([
        {"_raw": "{\"time\":\"soon\",\"ts\":\"1970-01-01T00:00:01.5Z\"}", "_time": 1.5, "TimeGenerated": "1970-01-01T00:00:01.5000000Z"},
        {"_raw": "own", "_time": 2.0, "TimeGenerated": "1970-01-01T00:00:02.0000000Z"},
        {"_raw": "plain", "_time": 0.0, "TimeGenerated": "1970-01-01T00:00:00.0000000Z"},
    ]);
    assert_eq!(run.rows("events"), expected);
    assert!(run.output.notices.contains(&(Notice::ReceiveTime, 1)));
}

#[test]
fn no_row_holds_nothing_but_a_time() {
    let run = run(
        "schema: 'TimeGenerated:datetime,n:long'",
        "{\"TimeGenerated\":1,\"x\":1}\n\n{\"n\":NaN}\n{\"n\":2}",
    );
    assert_eq!(run.rows("events"), json!([{"TimeGenerated": "1970-01-01T00:00:00.0000000Z", "n": 2}]));
    let expected = [
        (1, "no field but a time matches a column of the table".to_owned()),
        (3, "NaN and Infinity are not JSON, at byte 6 of the record".to_owned()),
    ];
    assert_eq!(reasons(&run.output.letters), expected);
}

#[test]
fn an_event_names_its_table_or_falls_to_the_catch_all() {
    let input = r#"{"SystemS3":"A","n":1} {"SystemS3":"B","n":2} {"n":3} {"SystemS3":"no such]table","n":4}"#;
    let run = run("schema: 'n:long', tables: [{table: A}, {name: B, schema: 'n:long'}]", input);
    let rows = ["A", "B", "events"].map(|table| run.rows(table));
    assert_eq!(
        rows,
        [
            json!([{"Timestamp": "1970-01-01T00:00:00.0000000Z", "n": 1}]),
            json!([{"n": 2}]),
            json!([{"n": 3}, {"n": 4}])
        ]
    );
    assert!(run.output.notices.contains(&(Notice::UnknownTable("no such]table".into()), 1)));
}

#[test]
fn inferred_types_hold_every_value_unchanged() {
    let input = r#"{"@t":"2024-05-01T10:00:00Z","n":1,"r":1,"big":1,"mix":1,"d":1,"wide":9007199254740993,"no":null}
        {"@t":"","n":2,"r":0.5,"big":12345678901234567890,"mix":true,"d":[1],"wide":0.5,"a.b":1,"a/b":2,"":3}"#;
    let run = run("", input);
    let expected = "t:datetime,n:long,r:real,big:decimal,mix:string,d:dynamic,wide:string,a_b:long,AdditionalFields:dynamic";
    assert_eq!(run.schema(), expected);
    assert_eq!(run.rows("events")[1]["AdditionalFields"], json!({"a.b": 1, "a/b": 2, "": 3}));
}

#[test]
fn a_whole_number_that_an_inferred_real_would_round_overflows() {
    let Run { mut plan, .. } = run("", r#"{"n":0.5}"#);
    let later = r#"{"n":9007199254740992} {"n":-9007199254740993} {"n":0.1234567890123456789}"#;
    let mut chunk = Chunk::new(Arc::default(), Arc::default(), later.into());
    let output = only_slice(&mut plan, &mut chunk);
    let rows = Run { plan, output }.rows("events");
    assert_eq!(rows[0]["n"].as_f64(), Some(9007199254740992.0));
    assert_eq!(
        (&rows[1]["n"], &rows[1]["AdditionalFields"]),
        (&Value::Null, &json!({"n": -9007199254740993i64}))
    );
    assert_eq!(rows[2]["n"].as_f64(), Some(0.12345678901234568));
}

#[test]
fn fields_past_the_column_limit_overflow() {
    let fields: serde_json::Map<_, _> = (0..502).map(|index| (format!("f{index}"), json!(index))).collect();
    let row = &run("", &Value::Object(fields).to_string()).rows("events")[0];
    assert_eq!(
        (&row["f498"], &row["AdditionalFields"]),
        (&json!(498), &json!({"f499": 499, "f500": 500, "f501": 501}))
    );
}

#[test]
fn pending_events_become_the_rows_they_would_have_been() {
    let input = "{\"n\":1}\n\n{\"n\":\n{\"n\":3}";
    let mut waiting = plan("");
    let mut chunk = Chunk::new(Arc::default(), Arc::default(), input.into());
    chunk.parts[0].received = 0;
    let stored = only_slice(&mut waiting, &mut chunk).batches;
    assert_eq!(stored[0].0.table, None);

    let direct = run("schema: 'n:long,_time:long'", input);
    let mut plan = direct.plan.clone();
    let mut chunks = pending::release(&stored[0].1, &plan, false).unwrap();
    let released = Run { output: only_slice(&mut plan, &mut chunks[0]), plan };
    assert_eq!(released.rows("events"), direct.rows("events"));
    assert_eq!(reasons(&released.output.letters), reasons(&direct.output.letters));
}

#[test]
fn a_column_reads_an_item_of_an_array() {
    let properties = "schema: 'first:long,tag:string', columns: {first: 'order.items[0].id', tag: tags.1}";
    let input = r#"{"order":{"items":[{"id":7},{"id":8}]},"tags":["a","b"]} {"order":{"items":[{"id":"x"}]},"tags":["c","d"]}"#;
    let run = run(properties, input);
    let cells = |row: &Value| (row["first"].as_u64(), row["tag"].as_str().map(str::to_owned));
    let rows: Vec<_> = run.rows("events").as_array().unwrap().iter().map(cells).collect();
    assert_eq!(rows, [(Some(7), Some("b".to_owned())), (None, Some("d".to_owned()))]);
    assert_eq!(run.output.copies.count, 1);
}
