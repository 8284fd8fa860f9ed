use super::*;
use crate::limits::{CELL_BYTES, SERVICE_RECORD_BYTES};

const EVERY_TYPE: &str =
    "b:bool,i:int,l:long,r:real,m:decimal,s:string,t:datetime,p:timespan,g:guid,d:dynamic";

#[test]
fn every_type_arrives_alike_from_json_and_csv() {
    with_table(EVERY_TYPE, async |local, _| {
        let guid = "5b0c7c1e-6f0a-4d3b-9a55-0d2f1f6f7a10";
        let json = format!(
            r#"{{"b":true,"i":-7,"l":9007199254740993,"r":0.1,"m":1.10,"s":"a\"\n\u00e9",
            "t":"2026-03-01T10:00:00.123456Z","p":"1.02:03:04","g":"{guid}","d":{{"k":[1]}}}}"#
        );
        let csv = format!(
            "true,-7,9007199254740993,0.1,1.10,\"a\"\"\né\",2026-03-01 10:00:00.123456,1.02:03:04,{guid},\"{{\"\"k\"\":[1]}}\""
        );
        assert_eq!(local.ingest("a.multijson.gz", gzip(json.as_bytes())).await, SUCCEEDED);
        assert_eq!(local.ingest("a.csv", csv).await, SUCCEEDED);

        let row = json!([
            true, -7, 9007199254740993i64, 0.1, "1.10", "a\"\né", "2026-03-01T10:00:00.1234560Z", "1.02:03:04", guid, {"k": [1]}
        ]);
        assert_eq!(local.rows("T").await, json!([row, row]));
    });
}

#[test]
fn json_skips_bad_lines_and_misfits_without_a_word() {
    with_table("a:long,s:string,t:datetime", async |local, _| {
        let lines = b"\xef\xbb\xbf{\"a\":1,\"S\":\"case\"}\n{\"a\":\n\n{\"a\":\"x\",\"s\":\"\xff\\ud800\",\"t\":1700000000}";
        assert_eq!(local.ingest("a.json", lines).await, SUCCEEDED);
        assert_eq!(local.rows("T").await, json!([[1, "", null], [null, "\u{fffd}\u{fffd}", null]]));
    });
}

#[test]
fn bad_data_fails_the_whole_blob() {
    with_table("a:long,d:dynamic", async |local, _| {
        let zipped = gzip(b"1,2\n");
        let huge_dynamic = format!(r#"{{"d":["{}"]}}"#, "x".repeat(CELL_BYTES));
        for (name, data, code) in [
            ("a.csv", &b""[..], "BadRequest_EmptyBlob"),
            ("a.csv.gz", &gzip(b""), "BadRequest_NoRecordsOrWrongFormat"),
            ("a.csv.gz", b"1,2", "BadRequest_InvalidArchive"),
            ("a.csv.gz", &zipped[..zipped.len() - 4], "BadRequest_InvalidArchive"),
            ("a.csv", &zipped, "BadRequest_InvalidBlob"),
            ("a.parquet.gz", &zipped, "BadRequest_InvalidBlob"),
            ("a.csv", b"1,2\n3\n", "Stream_WrongNumberOfFields"),
            ("a.csv", b"1,2\n3,\"4\n", "Stream_ClosingQuoteMissing"),
            ("a.json", b"[{\"a\":1}]", "BadRequest_NoRecordsOrWrongFormat"),
            ("a.json", huge_dynamic.as_bytes(), "Stream_DynamicPropertyBagTooLarge"),
            ("a.multijson", b"[]", "BadRequest_NoRecordsOrWrongFormat"),
            ("a.multijson", b"{\"a\":1}{\"a\":NaN}", "BadRequest_InvalidBlob"),
            ("a.multijson", b"{\"a\":1}{\"a\":2", "BadRequest_InvalidBlob"),
            ("a.multijson", b"[{\"a\":1},]", "BadRequest_InvalidBlob"),
            ("a.multijson", b"[{\"a\":1}", "BadRequest_InvalidBlob"),
            ("a.txt", &vec![b'x'; SERVICE_RECORD_BYTES + 1], "Stream_InputStreamTooLarge"),
        ] {
            assert_eq!(local.ingest(name, data).await, code, "{name} of {} bytes", data.len());
        }
        assert_eq!(local.rows("T | count").await, json!([[0]]));
    });
}

#[test]
fn a_long_string_is_cut_at_a_character() {
    with_table("s:string", async |local, _| {
        assert_eq!(local.ingest("a.raw", format!("x{}", "é".repeat(CELL_BYTES))).await, SUCCEEDED);
        assert_eq!(local.rows("T").await[0][0].as_str().unwrap().len(), CELL_BYTES - 1);
    });
}

#[test]
fn an_array_longer_than_every_buffer_keeps_its_order() {
    with_table("n:long,s:string", async |local, _| {
        let records: Value = (0..3000).map(|n| json!({"n": n, "s": "x".repeat(n % 200)})).collect();
        assert_eq!(local.ingest("a.multijson", format!("{records:#}")).await, SUCCEEDED);
        let rows: Value = (0..3000).map(|n| json!([n, "x".repeat(n % 200)])).collect();
        assert_eq!(local.rows("T").await, rows);
    });
}

#[test]
fn delimited_formats_go_by_position() {
    with_table("a:string,b:string", async |local, _| {
        let header = json!({"format": "TSV", "ignoreFirstRecord": true});
        assert_eq!(local.ingest_with("x", "b\ta\r\n1\t2\r\n", header).await, SUCCEEDED);
        assert_eq!(local.ingest("x.psv", "3|4|5").await, SUCCEEDED);
        assert_eq!(local.ingest("x.txt", "6,\"7\n\n").await, SUCCEEDED);
        assert_eq!(local.rows("T").await, json!([["1", "2"], ["3", "4"], ["6,\"7", ""]]));
    });
}

#[test]
fn numbers_past_64_bits_keep_every_digit() {
    with_table("m:decimal,s:string", async |local, _| {
        let json = r#"{"m":1234567890123456789012345.10,"s":[123456789012345678901234567890, 1e999]}"#;
        assert_eq!(local.ingest("a.multijson", json).await, SUCCEEDED);
        let row = json!(["1234567890123456789012345.10", "[123456789012345678901234567890, 1e999]"]);
        assert_eq!(local.rows("T").await, json!([row]));
    });
}
