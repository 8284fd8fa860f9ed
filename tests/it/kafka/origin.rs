//! `__kafka`.

use std::io::{Read, Write};

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::{BRISK, Broker, PATIENCE};
use crate::harness::{Sandbox, eventually};
use crate::listeners::connect;

#[test]
fn expressions_columns_and_dead_letters_have_each_message_s_own_details() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    for (n, payload) in (0..).zip(["{\"n\":0}", "{\"n\":1}", "{\"n\":2}\n{\"n\":3}", "{\"x\":4}"]) {
        let (key, trace) = (format!("k{n}"), format!("t{n}"));
        let headers = [("trace.id", &trace[..]), ("auth", "secret1")]
            .into_iter()
            .fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value: Some(value) }));
        let record = BaseRecord::to("logs").partition(1).key(&key).payload(payload).headers(headers);
        broker.producer.send(record.timestamp(1_772_359_200_000 + n)).unwrap();
    }
    broker.producer.flush(PATIENCE).unwrap();
    let configure = |filter: &str| {
        let config = format!(
            "sources: [{{name: bus, type: kafka, pipelines: [p], properties: {{group: readers, brokers: '{}', topics: logs, options: {{{BRISK}}}}}}}]
pipelines:
  - name: p
    functions:
      - mask: {{rules: [{{regex: 'secret\\d', replace: \"'X'\"}}]}}
      - {{filter: '{filter}', eval: {{add: {{at: '[__kafka.topic, __kafka.partition, __kafka.offset, __kafka.key].join()'}}}}}}
targets: [{{name: a, properties: {{out: out, schema: 'at:string,sent:long,trace:string', columns: {{sent: __kafka.timestamp, trace: __kafka.headers.trace.id}}}}}}]",
            broker.address
        );
        sandbox.write("c.yml", config);
    };
    configure("!x");
    let running = sandbox.start(&["run", "-c", "c.yml"]);
    eventually("all is committed", || broker.committed() == 4);
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.dead_letters()[0]["kafka"]["headers"], json!({"trace.id": "t3"}));

    configure("true");
    sandbox.run(&["queue", "replay", "-c", "c.yml"]).exits(0);
    let row = |n: i64| json!({"at": format!("logs,1,{n},k{n}"), "sent": 1_772_359_200_000 + n, "trace": format!("t{n}")});
    assert_eq!(sandbox.rows("events"), [0, 1, 2, 2, 3].map(row));
}

/// The client takes only text for a header's name, so this writes a `Produce` request of version 3 itself.
fn produce_with_headers(broker: &Broker, payload: &[u8], names: &[&[u8]]) {
    let short = |bytes: &[u8]| [&[2 * bytes.len() as u8], bytes].concat();
    let long = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let headers: Vec<u8> = names.iter().flat_map(|name| [short(name), short(b"v")].concat()).collect();
    let record = short(&[&[0, 0, 0, 1][..], &short(payload), &[2 * names.len() as u8], &headers].concat());
    let checked = [&[0; 22][..], &[0xff; 14], &[0, 0, 0, 1], &record].concat();
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0x82f6_3b78);
    let crc32c = !checked.iter().fold(!0, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift));
    let batch = long(&[&[0, 0, 0, 0, 2][..], &crc32c.to_be_bytes(), &checked].concat());
    let head = [0, 0, 0, 3, 0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff, 0, 1, 0, 0, 0x27, 0x10];
    let partition = b"\0\0\0\x01\0\x04logs\0\0\0\x01\0\0\0\0";
    let request = long(&[&head[..], partition, &long(&[&[0; 8][..], &batch].concat())].concat());
    let mut stream = connect(&broker.address);
    stream.write_all(&request).and_then(|()| stream.read_exact(&mut [0; 4])).unwrap();
}

#[test]
fn a_header_whose_name_is_not_text_costs_only_itself() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    produce_with_headers(&broker, b"{\"n\":1}", &[b"a", b"caf\xe9", b"b"]);
    let config = format!(
        "sources: [{{name: bus, type: kafka, properties: {{group: readers, brokers: '{}', topics: logs, options: {{{BRISK}}}}}}}]
targets: [{{name: a, properties: {{out: out, schema: 'n:long,headers:string', columns: {{headers: __kafka.headers}}}}}}]",
        broker.address
    );
    sandbox.write("c.yml", config);
    let running = sandbox.start(&["run", "-c", "c.yml"]);
    eventually("it is committed", || broker.committed() == 1);
    running.signal("TERM").exits(0);
    assert_eq!(sandbox.rows("events"), [json!({"n": 1, "headers": r#"{"a":"v","b":"v"}"#})]);
}
