//! The record behind each row, for the dead letters that converting its values may call for.

use crate::event::{Edits, Event, Kind, Value};

#[derive(Clone, Copy)]
pub(super) struct RowSource {
    pub raw: Value,
    /// As pipelines have left it, so that a dead letter shows nothing that they have masked.
    pub text: Value,
    /// Likewise, if they have masked any of it.
    pub envelope: Option<Value>,
    pub header: Option<Value>,
    pub is_text_withheld: bool,
    /// As [`Edits::passed`]. Only a record that became no row is replayed, and needs it.
    pub passed: Option<Value>,
    pub part: u32,
}

impl RowSource {
    pub fn of(event: &Event, part: usize) -> Self {
        let Edits { envelope, header, is_text_withheld, passed, .. } = event.edits;
        Self {
            raw: event.raw,
            text: event.text(),
            envelope,
            header,
            is_text_withheld,
            passed,
            part: part as u32,
        }
    }
}

#[derive(Default)]
pub(super) struct RowSources {
    spans: Vec<Span>,
    /// The rows whose text or envelope a pipeline has changed, in order.
    edited: Vec<(u32, RowSource)>,
}

struct Span {
    start: u32,
    len: u32,
    part: u32,
}

impl RowSources {
    #[inline(always)]
    pub fn push(&mut self, event: &Event, part: usize) {
        if event.edits.text.is_some() || event.edits.envelope.is_some() || event.edits.header.is_some() {
            self.edited.push((self.spans.len() as u32, RowSource::of(event, part)));
        }
        self.spans.push(Span { start: event.raw.start, len: event.raw.len() as u32, part: part as u32 });
    }

    pub fn get(&self, row: u32) -> RowSource {
        if let Ok(found) = self.edited.binary_search_by_key(&row, |(row, _)| *row) {
            return self.edited[found].1;
        }
        let Span { start, len, part } = self.spans[row as usize];
        let raw = Value { start, end: start + len, kind: Kind::Text };
        RowSource {
            raw,
            text: raw,
            envelope: None,
            header: None,
            is_text_withheld: false,
            passed: None,
            part,
        }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The length of the longest record, as it came or as it has become.
    pub fn longest(&self) -> usize {
        let edited = self.edited.iter().map(|(_, source)| source.text.len());
        self.spans.iter().map(|span| span.len as usize).chain(edited).max().unwrap_or(0)
    }

    pub fn clear(&mut self) {
        self.spans.clear();
        self.edited.clear();
    }
}
