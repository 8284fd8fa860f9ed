//! The second half of a chunk's pass: each event gets its table's field format and goes to that table's builder. One
//! whose table has no known schema is put aside as pending, and holds up no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::builder::RowInput;
use super::builder_pool::BuilderPool;
use super::event_text::{EventReader, EventWriter};
use super::output::{Collector, Output};
use super::pending::PendingBuilder;
use super::row_sources::RowSource;
use super::table_choice::TableChoice;
use super::transform::{Bound, Sink, form_of, note_failures};
use super::walker::{Visitor, Walker, fault_of};
use super::window::{Extent, Refusal, Window};
use crate::config::ParserKind;
use crate::event::{Edits, Event, Field, Kind, Slot, Value};
use crate::flow::{Chunk, Destination, Part};
use crate::metrics::{Notice, shown};
use crate::panics::fail_point;
use crate::parse::{Form, event_time};
use crate::pipeline::Editor;
use crate::pipeline::expr::failure;
use crate::plan::{Named, Plan, TablePlan, Widening};

/// Lasts for one slice.
pub(super) struct Placer<'a> {
    builders: &'a mut BuilderPool,
    collector: Collector<'a>,
    /// One for each target of the part `chosen_for`.
    choices: Vec<TableChoice<'a>>,
    chosen_for: Option<&'a Part>,
    /// By route: its table in the target that it last gave an event to.
    routed: Vec<Option<TableChoice<'a>>>,
    /// The rows of a blob that is read again have no source, and have had theirs.
    has_field_formats: bool,
    pending: BTreeMap<Arc<Destination>, PendingBuilder>,
    draft: Vec<u8>,
    kept_as_text: u64,
    /// The length of the values of the event in hand, if they need not come from its text.
    made_bytes: usize,
}

impl<'a> Placer<'a> {
    pub fn new(builders: &'a mut BuilderPool, plan: &'a Plan, chunk: &'a Chunk, window: &Window) -> Self {
        Self {
            builders,
            collector: Collector::new(plan, chunk, window),
            choices: Vec::new(),
            chosen_for: None,
            routed: Vec::new(),
            has_field_formats: !chunk.rules.name.is_empty(),
            pending: BTreeMap::new(),
            draft: Vec::new(),
            kept_as_text: 0,
            made_bytes: 0,
        }
    }

    #[inline]
    fn choose_tables(&mut self, part: usize) {
        let part = &self.collector.chunk.parts[part];
        // A request may have a part for each event.
        let is_like =
            |before: &Part| Arc::ptr_eq(&before.origin, &part.origin) && before.targets == part.targets;
        if !self.chosen_for.replace(part).is_some_and(is_like) {
            let targets =
                (0..self.collector.plan.targets.len()).filter(|target| part.targets.contains(*target));
            self.choices.clear();
            self.choices
                .extend(targets.map(|target| TableChoice::for_part(target, part, &mut self.collector)));
        }
    }

    /// For records that meet no function, and so go to every target just as they are parsed.
    pub fn place_records(&mut self, walker: &mut Walker) {
        walker.each_part(self.collector.chunk, |walker, part| {
            self.choose_tables(part);
            let choices = std::mem::take(&mut self.choices);
            let is_full = walker.walk(part, &mut AsParsed { placer: self, choices: &choices });
            self.choices = choices;
            is_full
        });
    }

    /// For a chunk that has a pending event in each part.
    pub fn place_pending(&mut self, walker: &mut Walker, may_redirect: bool) {
        let chunk = self.collector.chunk;
        walker.each_part(chunk, |Walker { reader, event, cache, window }, part| {
            self.choose_tables(part);
            window.begin_record();
            let (mut editor, mut is_accepted) = (Editor::new(chunk, part, reader, cache), true);
            for index in 0..self.choices.len() {
                let (usual, refusal) = (self.choices[index], window.refusal.as_ref());
                is_accepted &= self.place_stored(&mut editor, event, usual, may_redirect, refusal);
            }
            self.collector.count_record(part, is_accepted);
            window.end_record(event, Sink::is_full(self, &mut editor), &editor)
        });
    }

    fn place_stored(
        &mut self,
        editor: &mut Editor<'_>,
        event: &mut Event,
        usual: TableChoice<'a>,
        may_redirect: bool,
        refusal: Option<&Refusal>,
    ) -> bool {
        let (chunk, part) = (self.collector.chunk, editor.origin.part);
        let (at, end) = (chunk.envelope(part).end, chunk.parts[part].end);
        let store = &mut editor.reader.scanner.store;
        let may_be_read = refusal.is_none_or(|refusal| refusal.extent == Extent::Parsed);
        let mut reader = EventReader {
            source: &chunk.text[..end],
            at,
            store,
            products: &self.collector.plan.program.products,
        };
        let read = may_be_read.then(|| reader.read(event)).flatten();
        self.made_bytes = end - at;
        let reason = match read {
            Some(_) if let Some(refusal) = refusal => refusal.reason.clone(),
            Some(None) => return self.place(editor, event, form_of(event), &usual),
            Some(Some(name)) => match usual.routed_to(name) {
                TableChoice { table: Named::Unknown, .. } if may_redirect => {
                    self.collector.note(Notice::UnknownTable(shown(name)), 1);
                    return self.place(editor, event, form_of(event), &usual);
                }
                TableChoice { table: Named::Unknown, .. } => {
                    format!("it waited for the table `{name}`, which neither the config nor the cluster has")
                }
                decided => return self.place(editor, event, form_of(event), &decided),
            },
            None => {
                (event.raw, event.edits) = (Value::new(Kind::Text, at, end), Edits::default());
                "the pending event cannot be read".to_owned()
            }
        };
        self.collector.reject(
            RowSource::of(event, part),
            editor.text(),
            Some(&usual.target.pending),
            &reason,
        );
        false
    }

    /// Gives the event to one target. Returns `false` if it became a dead letter.
    #[inline]
    fn place(&mut self, editor: &mut Editor, event: &mut Event, form: Form, choice: &TableChoice) -> bool {
        let (table, routing) = match choice.named_by_event(editor, event, &mut self.collector) {
            Some((table, field)) => (table, Some(field)),
            None => (choice.table, None),
        };
        let (chunk, part) = (self.collector.chunk, editor.origin.part);
        let destination = match table {
            Named::Table(table) if table.layout.is_some() => {
                let is_added =
                    if table.field_format.is_some() && self.has_field_formats && form != Form::Malformed {
                        self.add_formatted(editor, event, form, (choice.index, table), routing)
                    } else {
                        self.add_row(editor, event, form, table, routing)
                    };
                if is_added {
                    if !chunk.repairs.is_empty() {
                        self.copy_if_repaired(editor, event, form, choice, &table.destination);
                    }
                    return true;
                }
                Some(&*table.destination)
            }
            Named::Table(_) | Named::Undecided => {
                let table = choice.configured.filter(|_| routing.is_none());
                let masked =
                    (form == Form::Malformed).then(|| self.malformed_to_store(editor, event, choice));
                let stored = masked.as_ref().unwrap_or(event);
                // A text that a mask could not be applied to must not wait on disk.
                if !stored.edits.is_text_withheld {
                    self.put_aside(editor, stored, &choice.target.pending, table);
                    if !chunk.repairs.is_empty() {
                        self.copy_if_repaired(editor, event, form, choice, &choice.target.pending);
                    }
                    return true;
                }
                None
            }
            Named::Unknown => None,
        };
        let reason = why_no_row(form, editor, event, destination.is_some());
        let destination = destination.or(Some(&choice.target.pending));
        let masked = (form == Form::Malformed).then(|| self.malformed_to_store(editor, event, choice));
        self.collector.reject(
            RowSource::of(masked.as_ref().unwrap_or(event), part),
            editor.text(),
            destination,
            &reason,
        );
        false
    }

    #[inline(always)]
    fn add_row(
        &mut self,
        editor: &mut Editor,
        event: &Event,
        form: Form,
        table: &Arc<TablePlan>,
        routing: Option<Slot>,
    ) -> bool {
        let (chunk, part) = (self.collector.chunk, editor.origin.part);
        let mut input = RowInput {
            source: editor.source,
            scanner: &mut editor.reader.scanner,
            event,
            chunk,
            origin: &mut editor.origin,
            form,
            is_detected: chunk.rules.parser.kind == ParserKind::Auto,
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
            let repeated_bytes = if event.product.is_some() { event.raw.len() } else { 0 };
            let other_bytes = chunk.parts[part].envelope_len + self.made_bytes.max(repeated_bytes);
            self.collector.scale.add_estimate(builder.bounds.estimate(
                event,
                other_bytes,
                input.scanner.names(),
            ));
            let is_unparsed = input.form != Form::Parsed && !event.has_product_fields();
            self.kept_as_text += u64::from(is_unparsed && chunk.rules.parser.kind != ParserKind::None);
        }
        is_added
    }

    #[inline(never)]
    fn add_formatted(
        &mut self,
        editor: &mut Editor,
        event: &mut Event,
        form: Form,
        (target, table): (usize, &Arc<TablePlan>),
        routing: Option<Slot>,
    ) -> bool {
        let Some(format) = &table.field_format else { return false };
        let (mut is_added, builder) = (false, self.builders.of(table));
        let is_spared = |field: &&Field| builder.fills_any(&format.other_columns, field.slot, editor.names());
        let spared: Vec<_> = event
            .fields
            .iter()
            .take_while(|_| !format.other_columns.is_empty())
            .filter(is_spared)
            .copied()
            .collect();
        editor.with_copy_unless(false, event, |editor, copy| {
            self.collector.plan.program.apply_field_format(target, format, editor, copy);
            for field in &spared {
                copy.fields.extend(copy.position(field.slot).is_none().then_some(*field));
            }
            let before = std::mem::replace(&mut self.made_bytes, made_bytes(copy));
            is_added = self.add_row(editor, copy, form, table, routing);
            self.made_bytes = before;
        });
        is_added
    }

    #[cold]
    fn copy_if_repaired(
        &mut self,
        editor: &mut Editor,
        event: &Event,
        form: Form,
        choice: &TableChoice,
        destination: &Destination,
    ) {
        let masked = (form == Form::Malformed).then(|| self.malformed_to_store(editor, event, choice));
        let source = RowSource::of(masked.as_ref().unwrap_or(event), editor.origin.part);
        self.collector.copy_if_repaired(source, editor.text(), destination);
    }

    /// A record that did not parse, with its fault, and with the masks whose filters it could not pass.
    #[cold]
    fn malformed_to_store(&self, editor: &mut Editor, event: &Event, choice: &TableChoice) -> Event {
        let mut copy = Event { fields: Vec::new(), envelope: event.envelope.clone(), ..*event };
        copy.edits.fault = event.edits.fault.or_else(|| Some(fault_of(editor.reader, event)));
        self.collector.plan.program.mask_malformed(choice.index, editor, &mut copy);
        Event { fields: event.fields.clone(), ..copy }
    }

    #[inline(never)]
    fn put_aside(
        &mut self,
        editor: &mut Editor,
        event: &Event,
        destination: &Arc<Destination>,
        table: Option<&str>,
    ) {
        let (chunk, source) = (self.collector.chunk, RowSource::of(event, editor.origin.part));
        let builder = self.pending.entry(destination.clone()).or_default();
        let (names, text) = (editor.names(), editor.text());
        let time = event_time(event, names, text, &mut editor.datetimes.borrow_mut());
        self.draft.clear();
        EventWriter { names, text, out: &mut self.draft }.write(event, time, table);
        let line = self.collector.line(source);
        let stored = (self.collector.syntax(source, text), self.collector.provenance(source, text, line));
        let bytes = builder.add(&self.draft, &chunk.rules, &chunk.parts[editor.origin.part], line, stored);
        self.collector.scale.add(bytes);
    }

    /// `None` if the slice has failed by its weight.
    pub fn finish(mut self, walker: &Walker) -> Option<Result<Output, Vec<Widening>>> {
        let scanner = &walker.reader.scanner;
        // A product's functions also run where no pipeline does.
        note_failures(&failure::take_since(0), &mut self.collector);
        self.collector.scale.finish(|| self.builders.weigh(scanner.names()));
        if walker.has_failed() || self.collector.scale.has_failed() {
            return None;
        }
        let (text, mut widenings) = (scanner.text(&self.collector.chunk.text), Vec::new());
        self.builders.each_used(|builder| {
            fail_point("convert", || {
                (0..builder.rows.len()).map(|row| text.bytes(builder.rows.get(row as u32).raw))
            });
            widenings.extend(builder.finish(text, scanner.names(), &mut self.collector).err());
        });
        if self.collector.scale.has_failed() {
            return None;
        }
        if !widenings.is_empty() {
            return Some(Err(widenings));
        }
        let pending = self.pending.into_iter().map(|(destination, events)| (destination, events.finish()));
        self.collector.batches.extend(pending);
        self.collector.note(Notice::KeptAsText, self.kept_as_text);
        Some(Ok(self.collector.finish()))
    }
}

impl<'a> Sink<'a> for Placer<'a> {
    fn collector(&mut self) -> &mut Collector<'a> {
        &mut self.collector
    }

    #[inline]
    fn is_full(&mut self, editor: &mut Editor) -> bool {
        self.collector.scale.check(editor, |names| self.builders.weigh(names))
    }

    fn take(&mut self, editor: &mut Editor, event: &mut Event, Bound { target, route }: Bound) -> bool {
        self.choose_tables(editor.origin.part);
        self.made_bytes = made_bytes(event);
        let (program, choices) = (&self.collector.plan.program, &self.choices);
        let usual = || *choices.iter().find(|choice| choice.index == target).expect("a target of the part");
        let mut second = None;
        let choice = match route.map(|route| (route, program.table_of(route))) {
            None => usual(),
            Some((route, Some(table))) => {
                self.routed.resize(self.routed.len().max(route + 1), None);
                let known = self.routed[route].filter(|known| known.index == target);
                known.unwrap_or_else(|| *self.routed[route].insert(usual().routed_to(table)))
            }
            Some((route, None)) => {
                let mut tables = program.tables_of(route, event).into_iter().flatten();
                let first = tables.next().map_or_else(usual, |table| usual().routed_to(table));
                second = tables.next().map(|table| usual().routed_to(table));
                first
            }
        };
        if event.edits.is_held {
            self.collector.plan.program.mask_held(target, editor, event);
            self.collector.reject_faulty(editor, event, Some(&choice.target.pending));
            return false;
        }
        let mut is_accepted = true;
        for choice in std::iter::once(choice).chain(second) {
            is_accepted &= self.place(editor, event, form_of(event), &choice);
        }
        is_accepted
    }
}

#[inline]
fn made_bytes(event: &Event) -> usize {
    event.fields.iter().map(|field| field.value.written_len()).sum()
}

struct AsParsed<'p, 'a> {
    placer: &'p mut Placer<'a>,
    choices: &'p [TableChoice<'a>],
}

impl<'a> Visitor<'a> for AsParsed<'_, 'a> {
    fn collector(&mut self) -> &mut Collector<'a> {
        &mut self.placer.collector
    }

    #[inline]
    fn is_full(&mut self, editor: &mut Editor) -> bool {
        Sink::is_full(self.placer, editor)
    }

    #[inline]
    fn visit(&mut self, editor: &mut Editor, event: &mut Event, form: Form) {
        let mut is_accepted = true;
        for choice in self.choices {
            is_accepted &= self.placer.place(editor, event, form, choice);
        }
        self.placer.collector.count_record(editor.origin.part, is_accepted);
    }

    fn visit_refused(&mut self, editor: &mut Editor, event: &mut Event) {
        self.placer.collector.reject_faulty(editor, event, None);
        self.placer.collector.count_record(editor.origin.part, false);
    }
}

#[cold]
fn why_no_row(form: Form, editor: &Editor, event: &Event, has_table: bool) -> String {
    match form {
        Form::Malformed => match event.edits.fault {
            Some(fault) => String::from_utf8_lossy(editor.text().bytes(fault)).into_owned(),
            None => editor.reader.fault().describe(event.raw),
        },
        _ if !has_table => {
            "the event names no known table, and there is no catch-all: set --table".to_owned()
        }
        Form::Text => "the record is plain text, and the table has no `_raw` or `Message` column".to_owned(),
        Form::Parsed => "no field but a time matches a column of the table".to_owned(),
    }
}
