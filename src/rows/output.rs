//! What comes of a chunk.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::row_sources::RowSource;
use crate::event::{Edits, Event, Text};
use crate::flow::{Chunk, Destination, Header, Letter, LetterWriter, Letters, Syntax, Tally};
use crate::limits;
use crate::metrics::{Notice, shown};
use crate::pipeline::Editor;
use crate::plan::{Plan, TargetPlan};
use crate::table::Rows;

#[derive(Debug, Default)]
pub struct Output {
    /// At most one for each destination.
    pub batches: Vec<(Arc<Destination>, Rows)>,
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
}

/// Gathers an [`Output`].
pub(super) struct Collector<'a> {
    plan: &'a Plan,
    pub chunk: &'a Chunk,
    pub batches: Vec<(Arc<Destination>, Rows)>,
    pub tallies: Vec<Tally>,
    /// Each header that takes over inside a part, and where.
    pub new_headers: Vec<(usize, Arc<Header>)>,
    letters: LetterWriter,
    copies: LetterWriter,
    first_problem: Option<String>,
    invalid_rows: Vec<(u32, String)>,
    notices: HashMap<Notice, u64>,
    /// The last offset whose line was asked for, its part and that line.
    last_line: Option<(usize, usize, u64)>,
}

impl<'a> Collector<'a> {
    pub fn new(plan: &'a Plan, chunk: &'a Chunk) -> Self {
        Self {
            plan,
            chunk,
            batches: Vec::new(),
            tallies: vec![Tally::default(); chunk.parts.len()],
            new_headers: Vec::new(),
            letters: LetterWriter::default(),
            copies: LetterWriter::default(),
            first_problem: None,
            invalid_rows: Vec::new(),
            notices: HashMap::new(),
            last_line: None,
        }
    }

    pub fn note(&mut self, notice: Notice, count: u64) {
        if count > 0 {
            *self.notices.entry(notice).or_default() += count;
        }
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

    /// Lines are counted only when one is needed, and from the last that was.
    pub fn line(&mut self, source: RowSource) -> u64 {
        let (part, offset) = (source.part as usize, source.raw.start as usize);
        let (from, line) = match self.last_line {
            Some((from, last_part, line)) if last_part == part && from <= offset => (from, line),
            _ => (self.chunk.start_of(part), self.chunk.parts[part].first_line),
        };
        let line = line + memchr::memchr_iter(b'\n', &self.chunk.text[from..offset]).count() as u64;
        self.last_line = Some((offset, part, line));
        line
    }

    pub fn syntax(&self, source: RowSource) -> Syntax {
        let (chunk, part) = (self.chunk, source.part as usize);
        let earlier = self.new_headers.partition_point(|(at, _)| *at < source.raw.start as usize);
        let new = self.new_headers[..earlier].last().filter(|(at, _)| *at >= chunk.start_of(part));
        let header = new.map(|(_, header)| header).or(chunk.parts[part].header.as_ref());
        let envelope = String::from_utf8_lossy(&chunk.text[chunk.envelope(part)]).into_owned();
        let is_one_record = chunk.parts[part].is_one_record || chunk.rules.joining.is_some();
        Syntax { parser: chunk.rules.parser.name.clone(), envelope, header: header.cloned(), is_one_record }
    }

    pub fn reject(&mut self, source: RowSource, text: Text, destination: Option<&Destination>, reason: &str) {
        if self.discards(source, destination, reason) {
            return;
        }
        let letter = self.letter(source, text, destination, reason);
        self.letters.write(&letter);
    }

    /// Rejects a record that no target or pipeline gets to see.
    #[cold]
    pub fn refuse(&mut self, part: usize, editor: &mut Editor, event: &mut Event, reason: &str) {
        self.plan.program.mask_refused(editor, event, self.chunk.parts[part].is_oversized);
        self.reject(RowSource::of(event, part), editor.text(), None, reason);
        event.edits = Edits::default();
        self.tallies[part].rejected += 1;
    }

    /// A record that did not parse, as a dead letter for `target` may show it.
    #[cold]
    pub fn masked_malformed(&self, editor: &mut Editor, event: &Event, target: usize) -> Event {
        self.plan.program.mask_malformed(&self.chunk.rules.name, target, editor, event)
    }

    pub fn copy(
        &mut self,
        source: RowSource,
        text: Text,
        destination: &Destination,
        column: &str,
        reason: &str,
    ) {
        if self.discards(source, Some(destination), reason) {
            return;
        }
        let letter = Letter {
            delivered: true,
            column: Some(column.into()),
            ..self.letter(source, text, Some(destination), reason)
        };
        self.copies.write(&letter);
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
        let is_too_long = record.len().max(source.raw.len()) > limits::RECORD_BYTES;
        let kept = if is_too_long { record.len().min(limits::OVERSIZED_SAMPLE_BYTES) } else { record.len() };
        let mut syntax = self.syntax(source);
        if let Some(masked) = source.envelope {
            syntax.envelope = String::from_utf8_lossy(text.bytes(masked)).into_owned();
        }
        if let (Some(masked), Some(header)) = (source.header, &mut syntax.header) {
            let names = serde_json::from_slice(text.bytes(masked)).unwrap_or_default();
            *header = Arc::new(Header { names, ..**header });
        }
        let (mut reason, mut record) = (Cow::from(reason), Some(&record[..kept]));
        let cut_short = part.is_oversized || kept < source.text.len();
        if source.is_text_withheld {
            reason += "; its text is not kept, since a mask could not be applied to it";
            (record, syntax) = (None, Syntax::default());
        }
        Letter {
            time: jiff::Timestamp::now(),
            reason,
            destination: destination.map(Cow::Borrowed),
            source: Some(chunk.rules.name.as_str().into()),
            origin: origin.into(),
            line: Some(line),
            table: part.origin.table.as_deref().map(Into::into),
            access: part.origin.access.clone(),
            syntax,
            cut_short,
            record: record.map(String::from_utf8_lossy),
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
            letters: self.letters.finish(),
            copies: self.copies.finish(),
            first_problem: self.first_problem,
            invalid_rows: self.invalid_rows,
            tallies: self.tallies,
            notices,
        }
    }
}
