//! The `kafka` source, against librdkafka's mock cluster.

mod front;
mod origin;
mod sign_in;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::harness::{Running, Sandbox, eventually, numbered, numbers};

const PARTITIONS: i32 = 4;
const PATIENCE: Duration = Duration::from_secs(30);
/// The mock makes each rebalance last almost a whole session.
const BRISK: &str = "session.timeout.ms: 4000, heartbeat.interval.ms: 200";

struct Broker {
    producer: BaseProducer,
    observer: BaseConsumer,
    address: String,
    cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Broker {
    /// With the topic `logs`.
    fn start() -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("logs", PARTITIONS, 1).unwrap();
        let address = cluster.bootstrap_servers();
        let mut client = ClientConfig::new();
        client.set("bootstrap.servers", &address);
        let producer =
            client.clone().set("compression.type", "zstd").set("message.max.bytes", "20000000").create();
        let observer = client.set("group.id", "readers").create().unwrap();
        Self { producer: producer.unwrap(), observer, address, cluster }
    }

    fn send(&self, partition: i32, message: Option<&str>) {
        let record =
            BaseRecord::<(), str> { payload: message, ..BaseRecord::to("logs").partition(partition) };
        self.producer.send(record).unwrap();
        self.producer.flush(PATIENCE).unwrap();
    }

    /// How many messages the group has committed.
    fn committed(&self) -> i64 {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range("logs", 0, PARTITIONS - 1);
        let found = self.observer.committed_offsets(partitions, PATIENCE).unwrap();
        found
            .elements()
            .iter()
            .map(|entry| if let Offset::Offset(next) = entry.offset() { next } else { 0 })
            .sum()
    }

    /// `options` are librdkafka's.
    fn member(&self, sandbox: &Sandbox, options: &str, args: &[&str]) -> Running {
        configure(
            sandbox,
            &format!("brokers: '{}', topics: logs, options: {{{BRISK}, {options}}}", self.address),
        );
        sandbox.start(&[&RUN, args].concat())
    }
}

#[test]
fn a_message_is_decoded_by_the_sources_encoding() {
    let (sandbox, broker) = (Sandbox::new(), Broker::start());
    broker.send(0, Some("{\0\"\0n\0\"\0:\x007\0}\0"));
    let running = broker.member(&sandbox, "", &["--encoding", "utf-16le"]);
    eventually("it is committed", || broker.committed() == 1);
    running.signal("TERM").exits(0);
    assert_eq!((numbers(&sandbox.rows("events")), sandbox.dead_letters()), (vec![7], Vec::new()));
}

const RUN: [&str; 7] = ["run", "-c", "config.yml", "--out", "out", "--max-open-time", "100ms"];

fn configure(sandbox: &Sandbox, properties: &str) {
    sandbox.write(
        "config.yml",
        format!("sources: [{{name: bus, type: kafka, properties: {{group: readers, {properties}}}}}]"),
    );
}

fn send_numbered(producer: &BaseProducer, numbers: Range<u64>) {
    for (n, line) in numbers.clone().zip(numbered(numbers).lines()) {
        producer
            .send(BaseRecord::<(), str>::to("logs").partition(n as i32 % PARTITIONS).payload(line))
            .unwrap();
    }
    producer.flush(PATIENCE).unwrap();
}

#[track_caller]
fn assert_each_arrived_once(sandboxes: &[&Sandbox], count: u64) {
    let mut arrived: Vec<u64> =
        sandboxes.iter().flat_map(|sandbox| numbers(&sandbox.rows("events"))).collect();
    arrived.sort_unstable();
    assert!(arrived.iter().copied().eq(0..count), "{} rows for {count} events", arrived.len());
}

#[test]
fn a_new_group_starts_at_the_earliest_and_what_it_committed_survives_a_kill() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    send_numbered(&broker.producer, 0..30_000);
    let running = broker.member(&sandbox, "", &[]);
    eventually("all is committed", || broker.committed() == 30_000);
    running.signal("KILL");

    send_numbered(&broker.producer, 30_000..30_010);
    let running = broker.member(&sandbox, "", &[]);
    eventually("the rest is committed", || broker.committed() == 30_010);
    running.signal("TERM").exits(0).says("source `bus`: reading logs [0, 1, 2, 3]");
    assert_each_arrived_once(&[&sandbox], 30_010);
}

#[test]
fn each_shape_of_message_becomes_its_events_and_a_bad_one_is_named_by_its_offset() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    let oversized = "x".repeat(17 << 20);
    for message in [
        Some("{\"n\":0}"),
        None,
        Some("{\"n\":"),
        Some("{\n  \"n\": 1\n}"),
        Some(r#"{"records": [{"n":2}, {"n":3}]}"#),
        Some("{\"records\": [\n{\"n\":4},\n{\"n\":5}\n]}"),
        Some(r#"{"records":[]}"#),
        Some("{\"n\":6}\n{\"n\":7}\n"),
        Some(&oversized),
        Some(r#"{"records":[{"n":99}],"n":8}"#),
        Some("a trace\n  of two lines"),
    ] {
        broker.send(2, message);
    }
    let running = broker.member(&sandbox, "", &["--schema", "n:long"]);
    eventually("all is committed", || broker.committed() == 11);
    running.signal("TERM").exits(0);
    assert_each_arrived_once(&[&sandbox], 9);
    let letters = sandbox.dead_letters();
    let lines: Vec<_> = letters.iter().map(|letter| letter["line"].as_u64().unwrap()).collect();
    assert_eq!(lines, [2, 8, 10], "{letters:?}");
    assert_eq!(letters[2]["origin"], "topic logs, partition 2");
    assert_eq!(letters[2]["record"], "a trace\n  of two lines");
}

/// The classic protocol's hand-overs are in `tests/interop`, on a real broker, which lacks this protocol.
#[test]
fn a_member_that_joins_or_leaves_by_the_consumer_protocol_makes_nothing_come_twice() {
    let (broker, first, second) = (Broker::start(), Sandbox::new(), Sandbox::new());
    let start = |sandbox| {
        // With no timer to speak of, only the hand-over can have committed.
        let options = "auto.commit.interval.ms: 600000, group.protocol: consumer";
        configure(sandbox, &format!("brokers: '{}', topics: logs, options: {{{options}}}", broker.address));
        let running = sandbox.start(&RUN);
        eventually("it has rows", || !sandbox.files("out").is_empty());
        running
    };
    let (is_over, producer) = (AtomicBool::new(false), &broker.producer);
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            let mut sent = 0;
            while !is_over.load(Ordering::Relaxed) && sent < 100_000 {
                send_numbered(producer, sent..sent + 8);
                sent += 8;
                thread::sleep(Duration::from_millis(5));
            }
            sent
        });
        let (leaver, stayer) = (start(&first), start(&second));
        leaver.signal("TERM").exits(0).says("giving up logs");
        eventually("it has every partition", || stayer.output().matches("reading logs").count() == 2);
        is_over.store(true, Ordering::Relaxed);
        let sent = load.join().unwrap();
        eventually("all has arrived", || {
            let arrived = [&first, &second].into_iter().flat_map(|sandbox| numbers(&sandbox.rows("events")));
            arrived.collect::<std::collections::BTreeSet<u64>>().into_iter().eq(0..sent)
        });
        stayer.signal("TERM").exits(0);
        assert_each_arrived_once(&[&first, &second], sent);
        assert_eq!(broker.committed(), sent as i64);
    });
}

#[test]
fn a_full_queue_stops_the_reading_but_not_the_membership() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    // A file where its folder should be holds the table until someone moves it.
    sandbox.write("out/events", "");
    for n in 0..100 {
        let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(100_000).collect();
        broker.send(n % PARTITIONS, Some(&format!("{{\"n\":{n},\"text\":\"{noise}\"}}")));
    }
    let running =
        broker.member(&sandbox, "max.poll.interval.ms: 4000", &["--queue-size", "2MB", "--memory", "8MB"]);
    eventually("some is committed", || broker.committed() > 0);
    thread::sleep(Duration::from_secs(6));
    assert!(broker.committed() < 100, "{}", running.output());

    std::fs::remove_file(sandbox.path("out/events")).unwrap();
    eventually("all is committed", || broker.committed() == 100);
    let log = running.signal("TERM").exits(0).stderr;
    assert!(log.matches("reading logs").count() == 1 && !log.contains("giving up"), "{log}");
    assert_each_arrived_once(&[&sandbox], 100);
}

#[test]
fn dont_send_logs_commits_nothing() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    send_numbered(&broker.producer, 0..10);
    let running = broker.member(&sandbox, "", &["--set", "targets.0.properties.debug.dont_send_logs=true"]);
    eventually("it has dropped rows", || running.output().contains("no rows are sent"));
    running.signal("TERM").exits(0).says("no offset is committed");
    assert_eq!(broker.committed(), 0);
}

#[test]
fn a_reload_that_ends_dont_send_logs_reads_again_what_was_dropped() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    send_numbered(&broker.producer, 0..10);
    sandbox.write("dry", "true");
    let running =
        broker.member(&sandbox, "", &["--set", "targets.0.properties.debug.dont_send_logs=${file:dry}"]);
    eventually("it has dropped rows", || running.output().contains("no rows are sent"));
    sandbox.write("dry", "false");
    running.notify("HUP");
    eventually("all is committed", || broker.committed() == 10);
    running.signal("TERM").exits(0);
    assert_each_arrived_once(&[&sandbox], 10);
}

#[test]
fn brokers_that_are_away_hold_up_neither_the_start_nor_the_stop() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    send_numbered(&broker.producer, 0..10);
    broker.cluster.broker_down(1).unwrap();
    let running = broker.member(&sandbox, "auto.commit.interval.ms: 600000", &[]);
    eventually("it says so", || running.output().contains("Connection refused"));
    broker.cluster.broker_up(1).unwrap();
    eventually("all has arrived", || sandbox.rows("events").len() == 10);
    broker.cluster.broker_down(1).unwrap();
    running.signal("TERM").exits(0).says("read again");
}

#[test]
fn a_fenced_member_ends_the_process_and_loses_nothing() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    send_numbered(&broker.producer, 0..10);
    let running = broker.member(&sandbox, "", &[]);
    eventually("all is committed", || broker.committed() == 10);
    let fenced = RDKafkaRespErr::RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID;
    broker.cluster.request_errors(RDKafkaApiKey::Heartbeat, &[fenced]);
    running.finish().exits(1).says("fenced by other consumer");
    sandbox.run(&["run", "--out", "out"]).exits(0);
    assert_each_arrived_once(&[&sandbox], 10);
}

#[test]
fn check_asks_for_the_topics_and_joins_no_group() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    let check = |topic: &str| {
        configure(&sandbox, &format!("brokers: '{}', topics: {topic}", broker.address));
        sandbox.run(&["check", "-c", "config.yml"])
    };
    check("logs").exits(0).says("4 partitions");
    check("lgos").exits(1).says("topic `lgos`: UnknownTopicOrPartition");
}

#[test]
fn a_wrong_setting_is_refused_without_its_secret() {
    let sandbox = Sandbox::new();
    let near = |rest: &str| format!("brokers: '127.0.0.1:1', topics: logs, {rest}");
    for (properties, complaint) in [
        ("topics: logs".into(), "`brokers` must list"),
        ("brokers: 'Endpoint=sb://a/;SharedAccessKey=s3cret', topics: logs".into(), "HOST:PORT"),
        ("brokers: '127.0.0.1:1'".into(), "`topics` is required"),
        ("brokers: '127.0.0.1:1', topics: 'a,b'".into(), "`a,b` is not a topic"),
        (near("connection_string: s3cret"), "Endpoint=sb://HOST/"),
        (near("connection_string: s3cret, entra: {}"), "two ways to sign in"),
        (near("entra: {}"), "set `auth`"),
        (near("entra: {client_secret: s3cret}"), "needs `tenant_id`"),
        (near("tls: {cert: s3cret}"), "`tls.cert`"),
        (near("tls: {status: false, ca_file: ca.pem}"), "would go unused"),
        (near("options: {enable.auto.offset.store: true}"), "when its message is on disk"),
        (near("options: {sasl.pasword: s3cret}"), "refuses `sasl.pasword`"),
    ] {
        configure(&sandbox, &properties);
        let refusal =
            sandbox.run(&["check", "--offline", "-c", "config.yml"]).exits(2).says(complaint).stderr;
        assert!(refusal.contains("source `bus`") && !refusal.contains("s3cret"), "{refusal}");
    }
}

#[test]
fn an_avro_message_is_kept_whole_as_a_dead_letter() {
    let (broker, sandbox) = (Broker::start(), Sandbox::new());
    for message in ["{\"n\":0}", "\0\0\0\0\x07\x0ahello\x02\n", "\x0ahello\x02\x08info", "{\"n\":1}"] {
        broker.send(0, Some(message));
    }
    let running = broker.member(&sandbox, "", &[]);
    eventually("all is committed", || broker.committed() == 4);
    running.signal("TERM");
    assert_each_arrived_once(&[&sandbox], 2);
    let kept =
        |letter: &serde_json::Value| serde_json::json!([letter["line"], letter["record"], letter["bytes"]]);
    assert_eq!(
        serde_json::Value::from_iter(sandbox.dead_letters().iter().map(kept)),
        serde_json::json!([[1, null, "AAAAAAcKaGVsbG8CCg=="], [2, null, "CmhlbGxvAghpbmZv"]])
    );
}
