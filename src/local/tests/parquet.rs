use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use arrow_array::types::Int32Type;
use arrow_array::{
    ArrayRef, BinaryArray, Decimal128Array, Int16Array, Int64Array, ListArray, RecordBatch, StringArray,
    TimestampMillisecondArray,
};

use super::*;
use crate::encode::parquet::Encoder;
use crate::limits::CELL_BYTES;
use crate::table::{Rows, Schema};

/// A file of ours with one row, whose columns all hold text.
fn our_file(columns: &str, cells: &[&str]) -> Vec<u8> {
    let schema: Arc<Schema> = Arc::new(columns.parse().unwrap());
    let arrays = cells.iter().map(|cell| Some(Arc::new(BinaryArray::from_iter_values([cell])) as ArrayRef));
    let encoder = Encoder::new(schema.clone(), Default::default()).unwrap();
    let mut writer = encoder.start_file(Vec::new()).unwrap();
    writer.append(encoder.encode(&[Rows::new(schema, 1, arrays)]).unwrap()).unwrap();
    writer.finish().unwrap()
}

fn foreign_file(columns: Vec<(&str, ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn texts(text: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![text]))
}

#[test]
fn a_file_with_the_tables_types_is_kept_byte_for_byte() {
    with_table("s:string,d:dynamic,n:long", async |local, folder| {
        let files = [
            our_file("s:string,d:dynamic", &["a", "[1]"]),
            foreign_file(vec![("n", Arc::new(Int64Array::from(vec![2]))), ("s", texts("b"))]),
        ];
        for file in &files {
            assert_eq!(local.ingest("a.parquet", file.clone()).await, SUCCEEDED);
        }
        let stored: Vec<_> = table_files(folder).iter().map(|path| std::fs::read(path).unwrap()).collect();
        assert_eq!(stored, files);
        assert_eq!(local.rows("T").await, json!([["a", [1], null], ["b", null, 2]]));
    });
}

#[test]
fn what_the_service_would_drop_is_not_kept() {
    with_table("s:string,m:decimal", async |local, _| {
        for file in [
            our_file("s:string", &[&"x".repeat(CELL_BYTES + 1)]),
            our_file("m:string", &["\"junk"]),
            our_file("later:string", &["early"]),
        ] {
            assert_eq!(local.ingest("a.parquet", file).await, SUCCEEDED);
        }
        local.rows(".alter-merge table T (later:long)").await;
        let empty = json!(["", null, null]);
        assert_eq!(local.rows("T").await, json!([["x".repeat(CELL_BYTES), null, null], empty, empty]));
    });
}

#[test]
fn documented_conversions_are_made() {
    with_table("n:long,m:decimal,t:datetime,list:dynamic,d:dynamic,r:real", async |local, _| {
        let file = foreign_file(vec![
            ("n", Arc::new(Int16Array::from(vec![-3]))),
            ("m", Arc::new(Decimal128Array::from(vec![110]).with_precision_and_scale(20, 2).unwrap())),
            ("t", Arc::new(TimestampMillisecondArray::from(vec![1500]))),
            ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]))),
            ("d", texts(r#"{"k":1}"#)),
            ("r", texts("0.5")),
        ]);
        assert_eq!(local.ingest("a.parquet", file).await, SUCCEEDED);
        let row = json!([-3, "1.10", "1970-01-01T00:00:01.5000000Z", [1, null], {"k": 1}, 0.5]);
        assert_eq!(local.rows("T").await, json!([row]));
    });
}

#[test]
fn undocumented_conversions_fail_unless_a_transform_makes_them() {
    with_table("t:datetime,p:timespan,b:bool", async |local, _| {
        let numbers = || Arc::new(Int64Array::from(vec![60])) as ArrayRef;
        for column in [("t", texts("2026-03-01")), ("t", numbers()), ("p", numbers()), ("b", texts("true"))] {
            assert_eq!(local.ingest("a.parquet", foreign_file(vec![column])).await, "BadRequest_InvalidBlob");
        }
        let mapping = r#"[{"Column":"t","Properties":{"Field":"ts","Transform":"DateTimeFromUnixSeconds"}}]"#;
        let file = foreign_file(vec![("other", texts("x")), ("ts", numbers())]);
        assert_eq!(
            local.ingest_with("a.parquet", file, json!({"ingestionMapping": mapping})).await,
            SUCCEEDED
        );
        assert_eq!(local.rows("T").await, json!([["1970-01-01T00:01:00.0000000Z", null, null]]));
    });
}

#[test]
fn a_damaged_file_is_refused() {
    with_table("s:string", async |local, _| {
        let whole = foreign_file(vec![("s", texts("some text"))]);
        let mut garbled = whole.clone();
        garbled[4..20].fill(0xff);
        let mut ours = our_file("s:string", &["some text"]);
        ours[4..20].fill(0xff);
        for file in [&whole[..whole.len() - 1], &garbled, &ours, b"1,2"] {
            assert_eq!(local.ingest("a.parquet", file).await, "BadRequest_InvalidBlob");
        }
    });
}

#[test]
fn a_dynamic_value_of_ours_that_is_not_json_is_stored_as_a_string() {
    with_table("d:dynamic", async |local, _| {
        assert_eq!(local.ingest("a.parquet", our_file("d:dynamic", &["{\"cut\":"])).await, SUCCEEDED);
        assert_eq!(local.rows("T").await, json!([["{\"cut\":"]]));
    });
}
