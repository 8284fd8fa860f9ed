use super::*;

const MARKER: [u8; 16] = [7; 16];

/// A length or a count.
fn long(value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::encode_varint(2 * value as u64, &mut bytes);
    bytes
}

/// Each block is a count and its records.
fn file(fields: Value, codec: &str, blocks: &[(usize, &[u8])]) -> Vec<u8> {
    let sized = |bytes: &[u8]| [&long(bytes.len())[..], bytes].concat();
    let schema = json!({"type": "record", "name": "Event", "fields": fields}).to_string();
    let mut file = b"Obj\x01\x04".to_vec();
    file.extend(["avro.schema", &schema, "avro.codec", codec].iter().flat_map(|text| sized(text.as_bytes())));
    file.extend([0].iter().chain(&MARKER));
    for (count, records) in blocks {
        file.extend([long(*count), sized(records), MARKER.to_vec()].concat());
    }
    file
}

#[test]
fn unions_enums_bytes_and_decimals_are_converted() {
    with_table("u:dynamic,e:string,b:dynamic,k:dynamic,m:decimal", async |local, _| {
        let fields = json!([
            {"name": "u", "type": ["null", "string", {"type": "map", "values": "long"}]},
            {"name": "e", "type": {"type": "enum", "name": "Level", "symbols": ["low", "high"]}},
            {"name": "b", "type": "bytes"},
            {"name": "k", "type": {"type": "fixed", "name": "Key", "size": 1}},
            {"name": "m", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 3}},
        ]);
        let rest = b"\x02\x04\x00\xff\x09\x02\xe7";
        let records =
            [&b"\x00"[..], b"\x02\x06[1]", b"\x04\x02\x02a\x03\x00"].map(|union| [union, rest].concat());
        let later = records[1..].concat();
        let blocks = [(1, &records[0][..]), (0, &[][..]), (2, &later[..])];
        assert_eq!(local.ingest("a.avro", file(fields, "null", &blocks)).await, SUCCEEDED);
        let rows =
            [json!(null), json!([1]), json!({"a": -2})].map(|u| json!([u, "high", [0, 255], [9], "-0.025"]));
        assert_eq!(local.rows("T").await, json!(rows));
    });
}

#[test]
fn a_damaged_file_is_refused_whole() {
    with_table("n:long", async |local, _| {
        let numbers =
            |codec, blocks: &[(usize, &[u8])]| file(json!([{"name": "n", "type": "long"}]), codec, blocks);
        let whole = numbers("null", &[(1, &[2]), (1, &[4])]);
        for file in [
            whole[..whole.len() - 1].to_vec(),
            whole[..whole.len() - 17].to_vec(),
            numbers("null", &[(1, &[2, 4])]),
            numbers("null", &[(2, &[0x82, 4])]),
            numbers("snappy", &[(1, &[2])]),
            numbers("xz", &[(1, &[2])]),
        ] {
            assert_eq!(local.ingest("a.avro", file).await, "BadRequest_InvalidBlob");
        }
        assert_eq!(local.ingest("a.avro", whole).await, SUCCEEDED);
        assert_eq!(local.rows("T").await, json!([[1], [2]]));
    });
}
