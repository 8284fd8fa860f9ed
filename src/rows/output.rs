//! What comes of a slice of a chunk.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::repaired;
use super::row_sources::RowSource;
use super::scale::Scale;
use super::window::Window;
use crate::aggregate::Update;
use crate::event::{Event, Text, Value};
use crate::flow::{
    Chunk, Destination, Fingerprint, Header, Letter, LetterWriter, Letters, LineCounter, NewHeader, Part,
    Provenance, Syntax, Tally,
};
use crate::limits;
use crate::metrics::{Notice, shown};
use crate::pipeline::Editor;
use crate::plan::{Plan, TargetPlan};
use crate::table::Rows;

/// Letters are compressed as they are written.
const LETTER_BYTES_PER_WEIGHT: usize = 4;

#[derive(Debug, Default)]
pub struct Output {
    /// At most one for each destination.
    pub batches: Vec<(Arc<Destination>, Rows)>,
    pub sums: Update,
    /// Records that became no row.
    pub letters: Letters,
    /// Records whose row lacks a value.
    pub copies: Letters,
    /// The place and reason of the first letter or copy, for the log.
    pub first_problem: Option<String>,
    /// Lines for `log_invalid_rows`, each with the checksum of its record.
    pub invalid_rows: Vec<(u32, String)>,
    /// One for each part of the chunk.
    pub tallies: Vec<Tally>,
    pub notices: Vec<(Notice, u64)>,
    /// The reason of each letter whose record has met a bug.
    pub panics: Vec<String>,
}

/// Gathers an [`Output`].
pub(super) struct Collector<'a> {
    pub plan: &'a Plan,
    pub chunk: &'a Chunk,
    pub scale: Scale,
    pub batches: Vec<(Arc<Destination>, Rows)>,
    tallies: Vec<Tally>,
    /// The part and the start of the last record that an event came of, and whether it counts as accepted.
    last_record: Option<(usize, u32, bool)>,
    pub new_headers: Vec<NewHeader>,
    letters: LetterWriter,
    copies: LetterWriter,
    last_repaired: Option<Value>,
    first_problem: Option<String>,
    invalid_rows: Vec<(u32, String)>,
    notices: HashMap<Notice, u64>,
    lines: LineCounter,
}

impl<'a> Collector<'a> {
    pub fn new(plan: &'a Plan, chunk: &'a Chunk, window: &Window) -> Self {
        Self {
            plan,
            chunk,
            scale: Scale::new(window),
            batches: Vec::new(),
            tallies: vec![Tally::default(); chunk.parts.len()],
            new_headers: Vec::new(),
            letters: LetterWriter::default(),
            copies: LetterWriter::default(),
            last_repaired: None,
            first_problem: None,
            invalid_rows: Vec::new(),
            notices: HashMap::new(),
            last_record: None,
            lines: LineCounter::default(),
        }
    }

    pub fn note(&mut self, notice: Notice, count: u64) {
        if count > 0 {
            *self.notices.entry(notice).or_default() += count;
        }
    }

    #[inline]
    pub fn count_record(&mut self, part: usize, is_accepted: bool) {
        let tally = &mut self.tallies[part];
        *if is_accepted { &mut tally.accepted } else { &mut tally.rejected } += 1;
    }

    /// A record is accepted unless one of its events became a dead letter. Those come one after another.
    #[inline]
    pub fn count_event(&mut self, part: usize, event: &Event, is_accepted: bool) {
        let is_same = |(own, start, _): &(usize, u32, bool)| (*own, *start) == (part, event.raw.start);
        match self.last_record.filter(is_same) {
            None => self.count_record(part, is_accepted),
            Some((.., true)) if !is_accepted => {
                self.tallies[part].accepted -= 1;
                self.count_record(part, false);
            }
            Some(_) => return,
        }
        self.last_record = Some((part, event.raw.start, is_accepted));
    }

    /// Accepts the records that gave no event. `records` has the number of all, for each part, and
    /// `aggregated` of those that an `aggregate` has taken.
    pub fn count_filtered(&mut self, records: &[u64], aggregated: u64) {
        let mut all = 0;
        for (tally, records) in self.tallies.iter_mut().zip(records) {
            let filtered = records - tally.accepted - tally.rejected;
            tally.accepted += filtered;
            all += filtered;
        }
        self.note(Notice::Aggregated, all.min(aggregated));
        self.note(Notice::Filtered, all.saturating_sub(aggregated));
    }

    pub fn note_invalid(&mut self, source: RowSource, text: Text, reason: impl FnOnce() -> String) {
        if self.invalid_rows.len() == limits::LOGGED_INVALID_ROWS {
            return;
        }
        let chunk = self.chunk;
        let record = text.bytes(source.text);
        let checksum = crc32fast::hash(record);
        if self.invalid_rows.iter().all(|(noted, _)| *noted != checksum) {
            let (origin, line) = (shown(&chunk.parts[source.part as usize].origin.name), self.line(source));
            let record = shown(&String::from_utf8_lossy(record));
            self.invalid_rows.push((checksum, format!("{origin}, line {line}: {}: {record}", reason())));
        }
    }

    pub fn line(&mut self, source: RowSource) -> u64 {
        self.lines.line(self.chunk, source.part as usize, source.raw.start as usize)
    }

    pub fn syntax(&self, source: RowSource, text: Text) -> Syntax {
        let (chunk, part) = (self.chunk, source.part as usize);
        let mut header = chunk.header_at(part, source.raw.start as usize, &self.new_headers).cloned();
        if let (Some(masked), Some(header)) = (source.header, &mut header) {
            let names = serde_json::from_slice(text.bytes(masked)).unwrap_or_default();
            *header = Arc::new(Header { names, ..Header::clone(header) });
        }
        let wrapped = crate::parse::envelope_before(chunk, part, source.raw.start as usize);
        let own = wrapped.as_deref().unwrap_or(&chunk.text[chunk.envelope(part)]);
        let envelope = source.envelope.map_or(own, |masked| text.bytes(masked));
        Syntax {
            parser: chunk.rules.parser.name.clone(),
            timezone: chunk.rules.zone.as_ref().map(|zone| zone.iana_name().unwrap_or("local").to_owned()),
            date_order: chunk.rules.date_order,
            envelope: String::from_utf8_lossy(envelope).into_owned(),
            header,
            is_one_record: chunk.parts[part].is_one_record
                || chunk.parts[part].is_xml
                || wrapped.is_some()
                || chunk.rules.joining.is_some(),
        }
    }

    pub fn provenance(&self, source: RowSource, text: Text, line: u64) -> Provenance {
        let part = &self.chunk.parts[source.part as usize];
        let mut provenance = part.origin.provenance.clone();
        provenance
            .passed
            .extend(source.passed.into_iter().flat_map(|all| Fingerprint::all_in(text.bytes(all))));
        provenance.passed.sort_unstable();
        provenance.passed.dedup();
        if part.is_from_kafka() {
            provenance.kafka = Some(self.kafka_to_store(part, line));
        }
        provenance
    }

    /// No mask has seen the key or the headers, so those that one would change are left out.
    fn kafka_to_store(&self, part: &Part, line: u64) -> serde_json::Value {
        let mut json = Vec::new();
        part.write_kafka(line, &mut json);
        let mut kafka: serde_json::Value = serde_json::from_slice(&json).expect("it was written as JSON");
        let is_secret = |name: &str, value: &serde_json::Value| {
            let (program, value) = (&self.plan.program, value.as_str().unwrap_or_default());
            program.would_mask(value) || program.would_mask(&format!("{name}={value}"))
        };
        if is_secret("key", &kafka["key"]) {
            kafka["key"].take();
        }
        if let Some(headers) = kafka["headers"].as_object_mut() {
            headers.retain(|name, value| !is_secret(name, value));
        }
        kafka
    }

    pub fn reject(&mut self, source: RowSource, text: Text, destination: Option<&Destination>, reason: &str) {
        if self.discards(source, destination, reason) {
            return;
        }
        let letter = self.letter(source, text, destination, reason);
        self.scale.add(self.letters.write(&letter) / LETTER_BYTES_PER_WEIGHT);
    }

    /// Rejects a record for its fault. With no destination, that is for all of its targets.
    #[cold]
    pub fn reject_faulty(&mut self, editor: &Editor, event: &Event, destination: Option<&Destination>) {
        let reason = String::from_utf8_lossy(editor.text().bytes(event.edits.fault.unwrap_or_default()));
        self.reject(RowSource::of(event, editor.origin.part), editor.text(), destination, &reason);
    }

    pub fn copy(
        &mut self,
        source: RowSource,
        text: Text,
        destination: &Destination,
        column: Option<&str>,
        reason: &str,
    ) {
        if self.scale.has_failed() || self.discards(source, Some(destination), reason) {
            return;
        }
        let letter = Letter {
            delivered: true,
            column: column.map(Into::into),
            ..self.letter(source, text, Some(destination), reason)
        };
        self.scale.add(self.copies.write(&letter) / LETTER_BYTES_PER_WEIGHT);
    }

    /// For a record that has become a row. The events of one record share a copy.
    #[cold]
    pub fn copy_if_repaired(&mut self, source: RowSource, text: Text, destination: &Destination) {
        let repairs = repaired::repairs(self.chunk, source);
        if !repairs.is_empty() && self.last_repaired.replace(source.raw) != Some(source.raw) {
            let reason = Notice::describe([(&repaired::notice(repairs), None)].into_iter());
            self.copy(source, text, destination, None, &reason);
        }
    }

    /// A letter that concerns only targets with `dont_send_logs` is counted and not kept.
    fn discards(&mut self, source: RowSource, destination: Option<&Destination>, reason: &str) -> bool {
        let part = &self.chunk.parts[source.part as usize];
        let is_concerned = |(index, target): &(usize, &Arc<TargetPlan>)| {
            destination.map_or(part.targets.contains(*index), |own| Arc::ptr_eq(&own.target, &target.id))
        };
        let mut concerned = self.plan.targets.iter().enumerate().filter(is_concerned);
        let is_discarded = concerned.all(|(_, target)| target.properties.is_dry());
        if is_discarded {
            tracing::debug!("{}, line {}: {reason}", shown(&part.origin.name), self.line(source));
            self.note(Notice::UnstoredLetter, 1);
        }
        is_discarded
    }

    fn letter<'b>(
        &mut self,
        source: RowSource,
        text: Text<'b>,
        destination: Option<&'b Destination>,
        reason: &'b str,
    ) -> Letter<'b>
    where
        'a: 'b,
    {
        let (chunk, line) = (self.chunk, self.line(source));
        let part = &chunk.parts[source.part as usize];
        let origin = &part.origin.name;
        self.first_problem.get_or_insert_with(|| format!("{}, line {line}: {reason}", shown(origin)));
        let record = text.bytes(source.text);
        let is_too_long = !part.is_binary && record.len().max(source.raw.len()) > limits::RECORD_BYTES;
        let kept = if is_too_long { record.len().min(limits::OVERSIZED_SAMPLE_BYTES) } else { record.len() };
        let (mut reason, mut record) = (Cow::from(reason), Some(&record[..kept]));
        let (mut syntax, cut_short) =
            (self.syntax(source, text), part.is_oversized || kept < source.text.len());
        if source.is_text_withheld {
            reason += "; its text is not kept, since a mask could not be applied to it";
            (record, syntax) = (None, Syntax::default());
        }
        let is_repaired = !cut_short && !repaired::repairs(chunk, source).is_empty();
        let bytes = record.filter(|_| is_repaired).and_then(|record| {
            let bytes = repaired::bytes(chunk, source, record, &self.plan.program);
            if bytes.is_none() {
                reason += "; its bytes are not kept, since they may hold what a mask is to hide";
            }
            bytes
        });
        let mut record = record.map(String::from_utf8_lossy);
        let binary = record.take_if(|_| part.is_binary).map(Cow::into_owned);
        Letter {
            time: crate::clock::now(),
            reason,
            destination: destination.map(Cow::Borrowed),
            source: Some(chunk.rules.name.as_str().into()),
            origin: origin.into(),
            line: Some(line),
            table: part.origin.table.as_deref().map(Into::into),
            access: part.origin.access.clone(),
            syntax,
            provenance: self.provenance(source, text, line),
            cut_short,
            record,
            bytes: binary.or_else(|| bytes.map(|bytes| BASE64_STANDARD.encode(bytes))),
            ..Letter::default()
        }
    }

    pub fn finish(mut self) -> Output {
        let is_dry = |table: &Destination| self.plan.target(table).is_some_and(|own| own.properties.is_dry());
        let unsent: Vec<_> = self.batches.extract_if(.., |(table, _)| is_dry(table)).collect();
        for (table, rows) in unsent {
            self.note(Notice::UnsentRow(table.to_string()), rows.len() as u64);
        }
        let mut notices: Vec<_> = self.notices.into_iter().collect();
        notices.sort();
        Output {
            batches: self.batches,
            sums: Update::default(),
            letters: self.letters.finish(),
            copies: self.copies.finish(),
            first_problem: self.first_problem,
            invalid_rows: self.invalid_rows,
            tallies: self.tallies,
            notices,
            panics: Vec::new(),
        }
    }
}
