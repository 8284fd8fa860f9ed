//! Joins a runtime's entries into records: the parts of a split line, and with `multiline` the lines of an event.
//!
//! Each stream is joined apart. A stream is cut only where no record is under way, so nothing has to be remembered
//! from one chunk to the next, and a position in a file stays one offset.

use std::io::Write;

use jiff::Timestamp;
use memchr::memmem;

use super::entry::{Entry, STREAMS};
use crate::config::Runtime;
use crate::flow::Joining;
use crate::limits;
use crate::parse::json::Cursor;
use crate::parse::{lines, multiline};

pub struct Joiner<'a> {
    runtime: Runtime,
    joining: Option<&'a Joining>,
    /// A fast path: entries that are not split are already records, and need not be read one by one.
    passes_whole_lines: bool,
    /// One for each stream.
    drafts: [Draft; STREAMS.len()],
    /// The places at which no record is under way so far, in order.
    cuts: Vec<usize>,
    /// Where records go, if they are wanted.
    out: Option<Vec<u8>>,
}

/// A record that may go on.
#[derive(Default)]
struct Draft {
    /// Where its first entry starts. `None` between records.
    start: Option<usize>,
    time: Vec<u8>,
    attrs: Vec<u8>,
    text: Vec<u8>,
    lines: usize,
    is_partial: bool,
    last_time: Option<Timestamp>,
}

impl<'a> Joiner<'a> {
    pub fn new(runtime: Runtime, joining: Option<&'a Joining>) -> Self {
        let passes_whole_lines = runtime == Runtime::Cri && joining.is_none();
        Self { runtime, joining, passes_whole_lines, drafts: Default::default(), cuts: Vec::new(), out: None }
    }

    /// The place up to which every record is whole. If the stream `is_silent`, only a split line may go on.
    pub fn last_boundary(mut self, text: &[u8], is_silent: bool) -> usize {
        let whole = &text[..lines::whole_len(text)];
        if self.has_nothing_to_join(whole) {
            return whole.len();
        }
        self.walk(whole);
        let open =
            self.drafts.iter().filter(|draft| draft.is_partial || !is_silent).filter_map(|draft| draft.start);
        let Some(start) = open.min() else { return whole.len() };
        match self.cuts.iter().copied().rfind(|cut| *cut <= start).unwrap_or(0) {
            // Two streams can overlap without end.
            0 if text.len() >= limits::RECORD_BYTES => whole.len(),
            cut => cut,
        }
    }

    /// Rewrites whole entries as `time stream F text`. A record of several lines has their count in its tag, `F:3`,
    /// and one with labels has `F:1:attrs` and then those. A blank line stands for each entry that is joined away.
    pub fn rewrite(mut self, text: &mut Vec<u8>) {
        // A runtime's own tags must not be taken for those that are written here.
        self.passes_whole_lines &= memmem::find(text, b" F:").is_none();
        if self.passes_whole_lines && self.has_nothing_to_join(text) {
            return;
        }
        self.out = Some(Vec::with_capacity(text.len()));
        self.walk(text);
        let first = usize::from(self.drafts[1].start < self.drafts[0].start);
        [first, 1 - first].into_iter().for_each(|stream| self.finish(stream));
        text.clear();
        text.extend(self.out.unwrap_or_default());
    }

    /// A fast path. `true` is sure, but for a Docker entry that is not spelt as Docker spells it.
    fn has_nothing_to_join(&self, text: &[u8]) -> bool {
        let has = |needle: &[u8]| memmem::find(text, needle).is_some();
        self.joining.is_none()
            && match self.runtime {
                Runtime::Cri => unsplit_len(text) == text.len(),
                Runtime::Docker => {
                    let ends = memmem::find_iter(text, br#"\n","stream":"#).count();
                    ends == memchr::memchr_iter(b'\n', text).count() && !has(br#"\\n","stream":"#)
                }
            }
    }

    fn walk(&mut self, text: &[u8]) {
        let (mut cursor, mut start) = (Cursor::default(), 0);
        while start < text.len() {
            if self.passes_whole_lines
                && self.drafts.iter().all(|draft| draft.start.is_none())
                && let len @ 1.. = unsplit_len(&text[start..])
            {
                self.write(&[&text[start..start + len]]);
                start += len;
                continue;
            }
            let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |len| start + len);
            let line = &text[start..end];
            self.cuts.push(start);
            for stream in 0..STREAMS.len() {
                if self.drafts[stream].start.is_some_and(|first| end - first > limits::SPLIT_LINE_BYTES) {
                    self.finish(stream);
                }
            }
            match Entry::read(self.runtime, line.strip_suffix(b"\r").unwrap_or(line), &mut cursor) {
                Some(entry) => self.take(&entry, start),
                None => self.write(&[line, b"\n"]),
            }
            start = end + 1;
        }
    }

    fn take(&mut self, entry: &Entry, start: usize) {
        let may_go_on = entry.is_partial || self.joining.is_some();
        let needs_time = may_go_on || self.drafts.iter().any(|draft| draft.start.is_some());
        let time = needs_time.then(|| entry.timestamp()).flatten();
        let wait = self
            .joining
            .map_or(limits::SPLIT_LINE_WAIT, |joining| joining.timeout.max(limits::SPLIT_LINE_WAIT));
        for stream in 0..STREAMS.len() {
            let draft = &self.drafts[stream];
            let is_stale = draft
                .last_time
                .zip(time)
                .is_some_and(|(last, now)| now.duration_since(last).unsigned_abs() > wait);
            if is_stale || stream == entry.stream && !draft.goes_on_with(entry, self.joining) {
                self.finish(stream);
            }
        }
        let draft = &mut self.drafts[entry.stream];
        let is_joined_away = draft.start.is_some() && draft.is_partial;
        match draft.start {
            Some(first) => self.cuts.truncate(self.cuts.partition_point(|cut| *cut <= first)),
            None => draft.begin(entry, start),
        }
        if !is_joined_away {
            draft.text.extend((draft.lines > 0).then_some(b'\n'));
            draft.lines += 1;
        }
        draft.text.extend_from_slice(entry.text);
        (draft.is_partial, draft.last_time) = (entry.is_partial, time);
        if !may_go_on {
            self.finish(entry.stream);
        }
        if is_joined_away {
            self.write(&[b"\n"]);
        }
    }

    fn finish(&mut self, stream: usize) {
        let Draft { start, time, attrs, text, .. } = &mut self.drafts[stream];
        let (Some(_), Some(out)) = (start.take(), &mut self.out) else { return };
        [time, &b" "[..], STREAMS[stream], b" F"].iter().for_each(|part| out.extend_from_slice(part));
        match 1 + memchr::memchr_iter(b'\n', text).count() {
            1 if attrs.is_empty() => {}
            lines => _ = write!(out, ":{lines}{}", if attrs.is_empty() { "" } else { ":attrs" }),
        }
        [b" ", &attrs[..], text, b"\n"].iter().for_each(|part| out.extend_from_slice(part));
    }

    fn write(&mut self, parts: &[&[u8]]) {
        self.out.iter_mut().for_each(|out| parts.iter().for_each(|part| out.extend_from_slice(part)));
    }
}

/// The length of the CRI entries before the first that may be a part of a line.
fn unsplit_len(text: &[u8]) -> usize {
    let is_tag = |at: &usize| STREAMS.iter().any(|stream| text[..*at].ends_with(stream));
    memmem::find_iter(text, b" P").find(is_tag).map_or(text.len(), |at| lines::whole_len(&text[..at]))
}

impl Draft {
    fn begin(&mut self, entry: &Entry, start: usize) {
        entry.time.clone_into(&mut self.time);
        entry.attrs.clone_into(&mut self.attrs);
        self.text.clear();
        (self.start, self.lines) = (Some(start), 0);
    }

    fn goes_on_with(&self, entry: &Entry, joining: Option<&Joining>) -> bool {
        let is_its_next_line = |joining: &Joining| {
            let line = entry.text.strip_suffix(b"\r").unwrap_or(entry.text);
            self.lines < joining.max_lines
                && self.text.len() + line.len() < joining.max_bytes
                && (line.trim_ascii_start().is_empty() || !multiline::starts_event(joining, line))
        };
        self.start.is_some() && (self.is_partial || joining.is_some_and(is_its_next_line))
    }
}
