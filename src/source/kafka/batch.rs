//! Gathers messages into a chunk, and notes how far they reach in each partition.

use std::sync::Arc;
use std::time::Instant;

use rdkafka::message::Headers;
use rdkafka::{Message, Offset, TopicPartitionList};
use tokio::sync::watch;

use crate::config::KafkaSource;
use crate::flow::{Buffers, Chunk, KafkaMessages, Origin, Part, SourceRules, TableAccess};
use crate::limits;
use crate::panics::contain;
use crate::parse::json::opens_wrapper;
use crate::plan::Plan;
use crate::source::setting::Setting;

/// How a source's messages become chunks.
pub struct Layout {
    rules: Arc<SourceRules>,
    buffers: Buffers,
    access: TableAccess,
    plan: watch::Receiver<Arc<Plan>>,
}

impl Layout {
    pub fn new(config: &KafkaSource, setting: &Setting) -> Self {
        Self {
            rules: setting.rules.clone(),
            plan: setting.intake.plan.clone(),
            buffers: setting.intake.buffers.clone(),
            access: config
                .allowed_tables
                .as_deref()
                .map_or(TableAccess::Any, |only| TableAccess::Only(only.into())),
        }
    }
}

/// The client panics at a name that is not UTF-8, and has no other way to read it, so that header is left out.
fn readable(headers: &impl Headers) -> impl Iterator<Item = (&str, Option<&[u8]>)> {
    let each = (0..headers.count()).filter_map(|index| contain(|| headers.try_get(index)).ok()?);
    each.map(|header| (header.key, header.value))
}

/// A partition with messages in the batch.
struct Reach {
    messages: KafkaMessages,
    origin: Arc<Origin>,
    next_offset: i64,
}

pub struct Batch<'a> {
    layout: &'a Layout,
    chunk: Chunk,
    reaches: Vec<Reach>,
    /// Of the last message. Messages come in runs.
    latest: usize,
    /// The client parses a message's headers only when asked, so they are left alone unless the config reads them.
    keeps_headers: bool,
    /// The size of the keys and headers that are kept.
    side_bytes: usize,
    pub opened: Instant,
}

impl<'a> Batch<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let text = layout.buffers.take_empty();
        let chunk = Chunk::new(layout.rules.clone(), Arc::default(), text);
        let keeps_headers = layout.plan.borrow().reads_kafka_headers();
        Self {
            layout,
            chunk,
            reaches: Vec::new(),
            latest: 0,
            keeps_headers,
            side_bytes: 0,
            opened: Instant::now(),
        }
    }

    pub fn has_room_for(&self, message: &impl Message) -> bool {
        let bytes = message.payload().map_or(0, <[u8]>::len);
        self.chunk.text.len() + self.side_bytes + bytes < limits::CHUNK_BYTES
            && self.chunk.parts.len() < limits::CHUNK_PARTS
    }

    /// A message's line number is its offset, so that a dead letter says where to find it.
    pub fn push(&mut self, message: &impl Message) {
        let (rules, bytes) = (&self.layout.rules, message.payload().unwrap_or_default());
        let is_text = rules.is_text(bytes);
        let payload = &*if is_text { rules.decode(bytes) } else { bytes.into() };
        let is_oversized =
            payload.len() > limits::RECORD_BYTES && !opens_wrapper(self.layout.rules.wrapper_keys, payload);
        let follows_on = self.advance(message);
        let headers = self.keeps_headers.then(|| message.headers()).flatten();
        self.side_bytes += self.reaches[self.latest].messages.push(
            message.offset().unsigned_abs(),
            message.timestamp().to_millis(),
            message.key(),
            headers.into_iter().flat_map(readable),
        );
        let last = self.chunk.parts.last().expect("a chunk has a part");
        if !follows_on || last.is_one_record || last.is_oversized || is_oversized {
            let (origin, first_line) =
                (self.reaches[self.latest].origin.clone(), message.offset().unsigned_abs());
            let part = Part { origin, first_line, is_oversized, is_one_record: false, ..last.clone() };
            if self.chunk.text.is_empty() {
                self.chunk.parts.clear();
            }
            self.chunk.parts.push(part);
        }
        let text = if is_oversized { &payload[..limits::OVERSIZED_SAMPLE_BYTES] } else { payload };
        if is_text { self.chunk.append_message(text) } else { self.chunk.append_binary(text) }
    }

    /// Returns whether the message comes straight after the last one, in the same partition.
    fn advance(&mut self, message: &impl Message) -> bool {
        let (topic, partition, offset) = (message.topic(), message.partition(), message.offset());
        let is_its = |reach: &Reach| reach.messages.partition == partition && reach.messages.topic == topic;
        let is_same = self.reaches.get(self.latest).is_some_and(is_its);
        if !is_same {
            self.latest = self.reaches.iter().position(is_its).unwrap_or_else(|| {
                let name = format!("topic {topic}, partition {partition}");
                let origin =
                    Arc::new(Origin { name, access: self.layout.access.clone(), ..Origin::default() });
                self.reaches.push(Reach {
                    messages: KafkaMessages::new(topic.to_owned(), partition),
                    origin,
                    next_offset: offset,
                });
                self.reaches.len() - 1
            });
        }
        std::mem::replace(&mut self.reaches[self.latest].next_offset, offset + 1) == offset && is_same
    }

    /// With the offsets to commit once the chunk is on disk.
    pub fn finish(self) -> (Chunk, TopicPartitionList) {
        let mut offsets = TopicPartitionList::with_capacity(self.reaches.len());
        for Reach { messages, origin, next_offset } in self.reaches {
            let mut entry = offsets.add_partition(&messages.topic, messages.partition);
            entry.set_offset(Offset::Offset(next_offset)).expect("an offset is not negative");
            origin.kafka_messages.get_or_init(|| Arc::new(messages.sorted()));
        }
        (self.chunk, offsets)
    }
}
