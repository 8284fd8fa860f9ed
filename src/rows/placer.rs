//! Chooses each event's table, and gives the event to that table's builder.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::builder::{RowInput, TableBuilder};
use super::held::HeldBuilder;
use super::output::{Collector, Output};
use super::row_sources::RowSource;
use crate::config::ParserKind;
use crate::event::{Event, Kind, Value, WellKnown};
use crate::flow::{Part, TableAccess};
use crate::metrics::{Notice, shown};
use crate::parse::json::Scanner;
use crate::parse::{Form, Reader};
use crate::pipeline::Editor;
use crate::plan::{Named, Plan, TablePlan, TargetPlan, Widening};

#[derive(Default)]
pub(super) struct Builders {
    all: Vec<TableBuilder>,
    /// By the address of the table's plan, which the builder keeps alive.
    index: foldhash::HashMap<usize, usize>,
    /// The last of its entries to be asked for.
    last: (usize, usize),
    /// Those that the last chunk used, and those that this one does.
    recent: Vec<usize>,
    used: Vec<usize>,
}

impl Builders {
    #[inline]
    fn of(&mut self, table: &Arc<TablePlan>) -> &mut TableBuilder {
        if self.last.0 != Arc::as_ptr(table).addr() {
            self.turn_to(table);
        }
        &mut self.all[self.last.1]
    }

    #[inline(never)]
    fn turn_to(&mut self, table: &Arc<TablePlan>) {
        let address = Arc::as_ptr(table).addr();
        let index = *self.index.entry(address).or_insert_with(|| {
            self.all.push(TableBuilder::new(table.clone()));
            self.all.len() - 1
        });
        if self.all[index].rows.is_empty() && !self.used.contains(&index) {
            self.used.push(index);
        }
        self.last = (address, index);
    }

    pub fn clear(&mut self) {
        self.recent.retain(|index| !self.used.contains(index));
        self.recent.iter().chain(&self.used).for_each(|index| self.all[*index].clear());
        self.last = (0, 0);
        self.recent = std::mem::take(&mut self.used);
    }
}

/// Where the events of one part go in one target, unless they name a table themselves.
#[derive(Clone, Copy)]
pub(super) struct Fallback<'a> {
    pub index: usize,
    pub target: &'a TargetPlan,
    table: Named<'a>,
    /// The sender or a route named it, which beats a name in the event.
    is_requested: bool,
}

impl Fallback<'_> {
    pub fn routed_to(self, table: &str) -> Self {
        Self { table: self.target.named(table, &TableAccess::Any), is_requested: true, ..self }
    }
}

/// Lasts for one chunk.
pub(super) struct Placer<'a> {
    builders: &'a mut Builders,
    pub collector: Collector<'a>,
    held: BTreeMap<usize, HeldBuilder>,
    kept_as_text: u64,
}

impl<'a> Placer<'a> {
    pub fn new(builders: &'a mut Builders, collector: Collector<'a>) -> Self {
        Self { builders, collector, held: BTreeMap::new(), kept_as_text: 0 }
    }

    pub fn fallback<'p>(&mut self, index: usize, target: &'p TargetPlan, part: &Part) -> Fallback<'p> {
        if let Some(name) = &part.origin.table {
            match target.named(name, &part.origin.access) {
                Named::Unknown => self.collector.note(Notice::UnknownTable(shown(name)), 1),
                table => return Fallback { index, target, table, is_requested: true },
            }
        }
        let catch_all = target.properties.catch_all().and_then(|name| target.tables.get(name));
        Fallback { index, target, table: catch_all.map_or(Named::Unknown, Named::Table), is_requested: false }
    }

    /// Gives the event to one target. Returns `false` if it became a dead letter.
    #[inline]
    pub fn place(
        &mut self,
        editor: &mut Editor,
        event: &Event,
        part_index: usize,
        form: Form,
        fallback: &Fallback,
    ) -> bool {
        let chunk = self.collector.chunk;
        let part = &chunk.parts[part_index];
        let (mut table, mut routing) = (fallback.table, None);
        if !fallback.is_requested
            && let Some(value) =
                event.get(editor.names(), WellKnown::TABLE).filter(|value| value.kind != Kind::Null)
        {
            let name = str::from_utf8(editor.text().bytes(value)).unwrap_or_default();
            match fallback.target.named(name, &part.origin.access) {
                Named::Unknown => self.collector.note(Notice::UnknownTable(shown(name)), 1),
                named => (table, routing) = (named, editor.names().well_known(WellKnown::TABLE)),
            }
        }

        let is_detected = chunk.rules.parser.kind == ParserKind::Auto;
        let destination = match table {
            Named::Table(table) if table.layout.is_some() => {
                let mut input = RowInput {
                    source: editor.source,
                    scanner: &mut editor.reader.scanner,
                    event,
                    source_name: &chunk.rules.name,
                    form,
                    is_detected,
                    part: part_index,
                    received: part.received,
                    datetimes: editor.datetimes.get_mut(),
                };
                let builder = self.builders.of(table);
                let mut is_added = builder.add(&mut input, routing);
                if !is_added && input.is_guess() {
                    // A guess must not cost a line its place in a table of plain text.
                    input.form = Form::Text;
                    is_added = builder.add(&mut input, routing);
                }
                if is_added {
                    let is_unparsed = input.form != Form::Parsed;
                    self.kept_as_text +=
                        u64::from(is_unparsed && chunk.rules.parser.kind != ParserKind::None);
                    return true;
                }
                Some(&*table.destination)
            }
            Named::Table(_) | Named::Undecided => {
                self.hold(event, part_index, fallback.index);
                return true;
            }
            Named::Unknown => None,
        };
        let reason = why_no_row(form, editor.reader, event.raw, destination.is_some());
        let destination = destination.or(Some(&fallback.target.held));
        let masked =
            (form == Form::Malformed).then(|| self.collector.masked_malformed(editor, event, fallback.index));
        self.collector.reject(
            RowSource::of(masked.as_ref().unwrap_or(event), part_index),
            editor.text(),
            destination,
            &reason,
        );
        false
    }

    /// Keeps the record as it came, until the target's schemas are known.
    pub fn hold(&mut self, event: &Event, part: usize, target: usize) {
        let (chunk, source) = (self.collector.chunk, RowSource::of(event, part));
        let (line, syntax) = (self.collector.line(source), self.collector.syntax(source));
        let record = &chunk.text[event.raw.start as usize..event.raw.end as usize];
        self.held.entry(target).or_default().add(record, &chunk.rules.name, &chunk.parts[part], line, syntax);
    }

    pub fn finish(mut self, plan: &Plan, scanner: &Scanner) -> Result<Output, Vec<Widening>> {
        let (builders, chunk) = (self.builders, self.collector.chunk);
        let mut widenings = Vec::new();
        for index in &builders.used {
            let builder = &mut builders.all[*index];
            if !builder.rows.is_empty() {
                let finished =
                    builder.finish(scanner.text(&chunk.text), scanner.names(), &mut self.collector);
                widenings.extend(finished.err());
            }
        }
        if !widenings.is_empty() {
            return Err(widenings);
        }
        for (target, held) in self.held {
            self.collector.batches.push((plan.targets[target].held.clone(), held.finish()));
        }
        self.collector.note(Notice::InvalidUtf8, chunk.repairs);
        self.collector.note(Notice::KeptAsText, self.kept_as_text);
        Ok(self.collector.finish())
    }
}

#[cold]
fn why_no_row(form: Form, reader: &Reader, raw: Value, has_table: bool) -> String {
    match form {
        Form::Malformed => reader.fault().describe(raw),
        _ if !has_table => {
            "the event names no known table, and there is no catch-all: set --table".to_owned()
        }
        Form::Text => "the record is plain text, and the table has no `_raw` or `Message` column".to_owned(),
        Form::Parsed => "no field but a time matches a column of the table".to_owned(),
    }
}
