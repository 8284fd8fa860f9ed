//! What a reload has to know of two configs: which sources are the same, and whether a fixed key differs.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::node::{Content, Node};
use super::{Config, Error, Queue, Source};

/// A larger file is no certificate or key.
const NAMED_FILE_BYTES: u64 = 1 << 20;

impl Source {
    /// Covers its `properties` and the files that they name, so that a new authority or credential is a change.
    pub(super) fn take_fingerprint(&mut self, node: &Node) {
        // A listener follows its own certificate, and keeps its connections.
        let unread: &[&str] = if self.kind.access().is_some() { &["cert", "key"] } else { &["paths"] };
        let mut hasher = DefaultHasher::new();
        node.get("properties").into_iter().for_each(|properties| hash(properties, Some(unread), &mut hasher));
        self.fingerprint = hasher.finish();
    }
}

/// Files are read except under the keys of `unread`, and not at all if it is `None`.
fn hash(node: &Node, unread: Option<&[&str]>, hasher: &mut DefaultHasher) {
    std::mem::discriminant(&node.content).hash(hasher);
    match &node.content {
        Content::Null => {}
        Content::Text(text) | Content::Literal(text) => {
            let is_small_file = |file: std::fs::Metadata| file.is_file() && file.len() <= NAMED_FILE_BYTES;
            let is_read = unread.is_some() && std::fs::metadata(text).is_ok_and(is_small_file);
            (text, is_read.then(|| std::fs::read(text).ok())).hash(hasher);
        }
        Content::List(items) => items.iter().for_each(|item| hash(item, unread, hasher)),
        Content::Map(entries) => {
            let mut entries: Vec<_> = entries.iter().map(|(key, value)| (key.as_text(), value)).collect();
            entries.sort_by_key(|(key, _)| *key);
            for (key, value) in entries {
                key.hash(hasher);
                hash(value, unread.filter(|keys| !keys.contains(&key.unwrap_or_default())), hasher);
            }
        }
    }
}

impl Config {
    /// Fails if `next` changes what is settled at the start.
    pub fn check_successor(&self, next: &Config) -> Result<(), Error> {
        // Every field is named, so that a new one cannot be missed.
        let Queue {
            path,
            size,
            segment_size,
            compression,
            mode,
            strict_ordering,
            drain_rate,
            dead_letter_size,
        } = &self.queue;
        let keys = [
            ("`data_dir`", self.data_dir == next.data_dir),
            ("`threads`", self.threads == next.threads),
            ("`memory`", self.memory == next.memory),
            ("`mailbox_size`", self.mailbox_size == next.mailbox_size),
            ("`admin`", self.admin == next.admin),
            ("`backpressure`", self.backpressure == next.backpressure),
            ("`queue.path`", *path == next.queue.path),
            ("`queue.size`", *size == next.queue.size),
            ("`queue.segment_size`", *segment_size == next.queue.segment_size),
            ("`queue.compression`", *compression == next.queue.compression),
            ("`queue.mode`", *mode == next.queue.mode),
            ("`queue.strict_ordering`", *strict_ordering == next.queue.strict_ordering),
            ("`queue.drain_rate`", *drain_rate == next.queue.drain_rate),
            ("`queue.dead_letter_size`", *dead_letter_size == next.queue.dead_letter_size),
        ];
        let changed: Vec<&str> = keys.iter().filter(|(_, is_same)| !is_same).map(|(key, _)| *key).collect();
        if changed.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("{} cannot change while it runs: undo that, or restart", changed.join(", "))))
    }
}
