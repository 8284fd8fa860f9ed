//! What Kafka says about each message besides its payload. A chunk keeps that as plain bytes, and JSON is made of it
//! only for an event whose `__kafka` is read or stored.

use std::ops::Range;

use crate::event::{close_json, write_json_string};

/// One partition's messages in one chunk.
#[derive(Debug)]
pub struct KafkaMessages {
    pub topic: String,
    pub partition: i32,
    messages: Vec<Message>,
    /// Each name and value, as places in `bytes`.
    headers: Vec<(Range<usize>, Option<Range<usize>>)>,
    bytes: Vec<u8>,
}

#[derive(Debug)]
struct Message {
    offset: u64,
    /// In milliseconds since 1970.
    timestamp: Option<i64>,
    key: Option<Range<usize>>,
    headers: Range<usize>,
}

impl KafkaMessages {
    pub fn new(topic: String, partition: i32) -> Self {
        Self { topic, partition, messages: Vec::new(), headers: Vec::new(), bytes: Vec::new() }
    }

    /// Whether a path or an expression may look at the headers: it names `__kafka`, and no other member of it.
    pub fn are_headers_read_by(text: &str) -> bool {
        let others = [".topic", ".partition", ".offset", ".key", ".timestamp"];
        text.split("__kafka").skip(1).any(|rest| !others.iter().any(|other| rest.starts_with(other)))
    }

    /// Returns the size of the key and the headers.
    pub fn push<'a>(
        &mut self,
        offset: u64,
        timestamp: Option<i64>,
        key: Option<&[u8]>,
        headers: impl Iterator<Item = (&'a str, Option<&'a [u8]>)>,
    ) -> usize {
        let (first_byte, first_header) = (self.bytes.len(), self.headers.len());
        let mut keep = |bytes: &[u8]| {
            self.bytes.extend_from_slice(bytes);
            self.bytes.len() - bytes.len()..self.bytes.len()
        };
        let key = key.map(&mut keep);
        self.headers.extend(headers.map(|(name, value)| (keep(name.as_bytes()), value.map(&mut keep))));
        self.messages.push(Message { offset, timestamp, key, headers: first_header..self.headers.len() });
        self.bytes.len() - first_byte
    }

    /// Readies it for reading. A partition that is assigned anew can go back to an earlier offset.
    pub fn sorted(mut self) -> Self {
        self.messages.sort_by_key(|message| message.offset);
        self
    }

    /// Appends the value of `__kafka`.
    pub fn write_json(&self, offset: u64, out: &mut Vec<u8>) {
        let found = self.messages.binary_search_by_key(&offset, |message| message.offset);
        let message = found.ok().map(|index| &self.messages[index]);
        let write_text = |text: Option<&Range<usize>>, out: &mut Vec<u8>| match text {
            Some(text) => {
                write_json_string(String::from_utf8_lossy(&self.bytes[text.clone()]).as_bytes(), out)
            }
            None => out.extend_from_slice(b"null"),
        };
        let mut digits = itoa::Buffer::new();
        out.extend_from_slice(b"{\"topic\":");
        write_json_string(self.topic.as_bytes(), out);
        out.extend_from_slice(b",\"partition\":");
        out.extend_from_slice(digits.format(self.partition).as_bytes());
        out.extend_from_slice(b",\"offset\":");
        out.extend_from_slice(digits.format(offset).as_bytes());
        out.extend_from_slice(b",\"key\":");
        write_text(message.and_then(|message| message.key.as_ref()), out);
        out.extend_from_slice(b",\"timestamp\":");
        let timestamp = message.and_then(|message| message.timestamp);
        out.extend_from_slice(timestamp.map_or("null", |timestamp| digits.format(timestamp)).as_bytes());
        out.extend_from_slice(b",\"headers\":{");
        for (name, value) in message.map_or(&[][..], |message| &self.headers[message.headers.clone()]) {
            write_text(Some(name), out);
            out.push(b':');
            write_text(value.as_ref(), out);
            out.push(b',');
        }
        close_json(b'}', out);
        out.push(b'}');
    }
}
