//! Makes values of `__source` and its kin, when something reads them. It also gives a syslog line that names no host
//! its sender's address.

use std::io::Write;

use super::json::Scanner;
use crate::event::{Datatype, Event, Field, Kind, Slot, Store, Value};
use crate::flow::{Chunk, LineCounter, OriginField};

/// Lasts for one part of a chunk.
#[derive(Default)]
pub struct OriginReader {
    pub part: usize,
    /// By [`OriginField`].
    values: [Option<Value>; OriginField::ALL.len()],
    /// The record that the value of `__kafka` was made for, and the same for `__datatype`.
    record: Value,
    datatype: Datatype,
    lines: LineCounter,
    host: Option<Slot>,
}

impl OriginReader {
    pub fn new(part: usize) -> Self {
        Self { part, ..Self::default() }
    }

    /// `None` if the event's source has no such thing.
    pub fn get(
        &mut self,
        field: OriginField,
        chunk: &Chunk,
        store: &mut Store,
        event: &Event,
    ) -> Option<Value> {
        let is_stale = match field {
            OriginField::Kafka => std::mem::replace(&mut self.record, event.raw) != event.raw,
            OriginField::Datatype => std::mem::replace(&mut self.datatype, event.datatype) != event.datatype,
            OriginField::Product => true,
            _ => false,
        };
        if is_stale || self.values[field as usize].is_none() {
            self.values[field as usize] = self.make(field, chunk, store, event);
        }
        self.values[field as usize]
    }

    fn make(&mut self, field: OriginField, chunk: &Chunk, store: &mut Store, event: &Event) -> Option<Value> {
        let part = &chunk.parts[self.part];
        Some(match field {
            OriginField::Source => store.scratch.add(chunk.rules.name.as_bytes()),
            OriginField::Path => store.scratch.add(part.origin.provenance.path.as_ref()?.as_bytes()),
            OriginField::Sender => {
                let sender = part.origin.provenance.sender?;
                store.build(&[], Kind::Decoded, |_, out| _ = write!(out, "{sender}"))
            }
            OriginField::Kafka if part.is_from_kafka() => {
                let line = self.lines.line(chunk, self.part, event.raw.start as usize);
                store.build(&[], Kind::Json, |_, out| part.write_kafka(line, out))
            }
            OriginField::Kafka => return None,
            OriginField::Product => event.product?.name,
            OriginField::Datatype => store.scratch.add(event.datatype.name().as_bytes()),
        })
    }

    /// The value at a path inside the field, such as `headers.trace.id` in `__kafka`.
    pub fn get_inside(
        &mut self,
        (field, path): (OriginField, &str),
        chunk: &Chunk,
        scanner: &mut Scanner,
        event: &Event,
    ) -> Option<Value> {
        let value = self.get(field, chunk, &mut scanner.store, event)?;
        if path.is_empty() {
            return Some(value);
        }
        let parent = Field { slot: scanner.store.names.slot(Slot::ROOT, field.name().as_bytes()), value };
        scanner.member_at(&[], parent, path).map(|found| found.value)
    }

    /// Call it only for a part that has a sender.
    #[inline]
    pub fn name_syslog_host(&mut self, chunk: &Chunk, store: &mut Store, event: &mut Event) {
        let has_header = match event.datatype {
            Datatype::Syslog => true,
            Datatype::Json
            | Datatype::Kv
            | Datatype::Cef
            | Datatype::Leef
            | Datatype::Xml
            | Datatype::Snare => {
                matches!(chunk.text[event.raw.start as usize..], [b'<', b'0'..=b'9', ..])
            }
            _ => false,
        };
        if has_header {
            let slot = *self.host.get_or_insert_with(|| store.names.slot(Slot::ROOT, b"host"));
            if event.fields.iter().all(|field| field.slot != slot) {
                let sender = self.get(OriginField::Sender, chunk, store, event);
                event.fields.extend(sender.map(|value| Field { slot, value }));
            }
        }
    }
}
