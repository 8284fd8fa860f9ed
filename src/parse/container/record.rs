//! Takes a record that has been [joined](super::Joiner::rewrite) out of its prefix.

use std::ops::Range;

use super::entry::{Entry, STREAMS};
use crate::event::{Event, Field, Kind, Slot, Store, Value};
use crate::flow::Chunk;
use crate::parse::json::Cursor;
use crate::parse::lines;

/// The envelope's fields, in the order of [`Wrapped::values`].
const NAMES: [&str; 3] = ["time", "stream", "attrs"];

struct Wrapped {
    /// Null for one that it lacks.
    values: [Value; NAMES.len()],
    /// Where the app's text starts.
    start: usize,
    lines: usize,
}

impl Wrapped {
    #[inline]
    fn read(text: &[u8], line: Range<usize>) -> Option<Self> {
        let entry = Entry::of_cri(&text[line.clone()])?;
        let (time_end, mut start) = (line.start + entry.time.len(), line.end - entry.text.len());
        let stream = Value::new(Kind::Text, time_end + 1, time_end + 1 + STREAMS[entry.stream].len());
        let (mut values, mut lines) =
            ([Value::new(Kind::Text, line.start, time_end), stream, Value::NULL], 1);
        if let [b':', tags @ ..] = entry.other_tags {
            let count = tags.strip_suffix(b":attrs");
            lines = str::from_utf8(count.unwrap_or(tags)).ok()?.parse().ok()?;
            if count.is_some() {
                let len = Cursor::new(entry.text).value().ok()?.len();
                (values[2], start) = (Value::new(Kind::Json, start, start + len), start + len);
            }
        }
        Some(Self { values, start, lines })
    }
}

/// Lasts for one part of a chunk.
#[derive(Default)]
pub struct Unwrapper {
    slots: Option<[Slot; NAMES.len()]>,
    /// The part's own envelope.
    shared: Vec<Field>,
}

impl Unwrapper {
    /// The next record that is not blank, from `at` on. A line with no prefix is a record as it is.
    #[inline]
    pub fn next(
        &mut self,
        text: &[u8],
        at: &mut usize,
        store: &mut Store,
        event: &mut Event,
    ) -> Option<Range<usize>> {
        let slots = *self.slots.get_or_insert_with(|| {
            self.shared.clone_from(&event.envelope);
            NAMES.map(|name| store.names.slot(Slot::ROOT, name.as_bytes()))
        });
        let (span, values) = next_record(text, at)?;
        event.envelope.clear();
        let own = slots.into_iter().zip(values).filter(|(_, value)| value.kind != Kind::Null);
        own.for_each(|(slot, value)| event.envelope.push(Field { slot, value }));
        event.envelope.extend_from_slice(&self.shared);
        Some(span)
    }
}

#[inline]
fn next_record(text: &[u8], at: &mut usize) -> Option<(Range<usize>, [Value; NAMES.len()])> {
    loop {
        let line = lines::next(text, *at)?;
        *at = line.end + 1;
        let Some(Wrapped { values, start, lines }) = Wrapped::read(text, line.clone()) else {
            return Some((line, Default::default()));
        };
        let mut end = line.end;
        if lines > 1 {
            *at = memchr::memchr_iter(b'\n', &text[end..]).nth(lines - 1).map_or(text.len(), |len| end + len);
            end = start + lines::end_of_last(&text[start..*at]);
        }
        if !text[start..end].trim_ascii_start().is_empty() {
            return Some((start..end, values));
        }
    }
}

/// The JSON of what the runtime says of the record at `start`, as a dead letter keeps it.
pub fn envelope_before(chunk: &Chunk, part: usize, start: usize) -> Option<Vec<u8>> {
    let from = chunk.parts[part].is_wrapped.then(|| chunk.start_of(part))?;
    let line_start = from + lines::whole_len(chunk.text.get(from..start)?);
    let Wrapped { values, .. } = Wrapped::read(&chunk.text, line_start..start)?;
    let member = |(name, value): (&str, Value)| {
        let text = String::from_utf8_lossy(&chunk.text[value.start as usize..value.end as usize]);
        if value.kind == Kind::Json { format!(r#""{name}":{text}"#) } else { format!(r#""{name}":"{text}""#) }
    };
    let members = NAMES.into_iter().zip(values).filter(|(_, value)| value.kind != Kind::Null).map(member);
    Some(format!("{{{}}}", Vec::from_iter(members).join(",")).into_bytes())
}
