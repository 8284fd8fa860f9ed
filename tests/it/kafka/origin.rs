//! `__kafka`.

use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer};
use serde_json::json;

use super::{BRISK, Broker, PATIENCE};
use crate::harness::{Sandbox, eventually};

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
