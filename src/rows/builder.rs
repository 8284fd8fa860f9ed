//! Sorts one table's events into cells, column by column. Converting them waits for the end of the chunk, so that
//! a type is looked at once a column and not once a value.

use std::cmp::Ordering;
use std::sync::Arc;

use super::column_cells::ColumnCells;
use super::inferred;
use super::row_sources::RowSources;
use super::weight::{RowBounds, Weighed};
use crate::event::{Datatype, Event, Field, Kind, Names, Slot, Value, WellKnown, Wording};
use crate::flow::Chunk;
use crate::layout::system_fields::PIPE;
use crate::layout::{FieldColumns, Growth, Layout, MESSAGE, Match};
use crate::parse::json::Scanner;
use crate::parse::{Form, OriginReader, find_time};
use crate::plan::TablePlan;
use crate::table::Cell;
use crate::table::time::{DatetimeReader, Doubts};

/// What can be done with a field without a look at its [`FieldColumns`].
#[derive(Clone, Copy)]
struct FastPath {
    /// A column, or one of the two values below.
    column: u32,
    /// Values from this kind on need more: to be looked into, or to be given their text.
    slow_kind: Kind,
}

impl FastPath {
    const LEFTOVER: u32 = u32::MAX - 1;
    const NONE: u32 = u32::MAX;
}

/// The event in hand, and the means to look deeper into it.
pub(super) struct RowInput<'a> {
    pub source: &'a [u8],
    pub scanner: &'a mut Scanner,
    pub event: &'a Event,
    pub chunk: &'a Chunk,
    pub origin: &'a mut OriginReader,
    pub form: Form,
    /// `auto` chose its format.
    pub is_detected: bool,
    pub datetimes: &'a mut DatetimeReader,
}

impl RowInput<'_> {
    /// The event's time and the value that it was read from, or else the time of its arrival.
    #[inline]
    fn time(&mut self, receive_times: &mut u64, doubts: &mut Doubts) -> (i64, Value) {
        let time =
            find_time(self.event, self.scanner.names(), self.scanner.text(self.source), self.datetimes);
        if !self.datetimes.doubts.is_empty() {
            doubts.add(std::mem::take(&mut self.datetimes.doubts));
        }
        *receive_times += u64::from(time.is_none());
        time.map_or_else(
            || (self.chunk.parts[self.origin.part].received, Value::NULL),
            |time| (time.ticks, time.value),
        )
    }

    #[inline]
    pub fn is_guess(&self) -> bool {
        self.is_detected && self.form == Form::Parsed && self.event.datatype != Datatype::Json
    }

    fn field_at(&mut self, path: &str) -> Option<Field> {
        path.rmatch_indices('.').find_map(|(dot, _)| {
            let slot = self.scanner.names().find(Slot::ROOT, &path.as_bytes()[..dot])?;
            self.scanner.member_at(
                self.source,
                self.event.fields[self.event.position(slot)?],
                &path[dot + 1..],
            )
        })
    }

    /// The event as the only item of an array. It is made of the fields, since `_raw` keeps those that were removed.
    fn in_array(&mut self, members: &mut Vec<Field>) -> Value {
        let Event { fields, envelope, .. } = self.event;
        members.extend(fields.iter().filter(|field| envelope.iter().all(|own| own.value != field.value)));
        let edited = &mut self.scanner.store.edited;
        let item = Field { slot: Slot::ROOT, value: edited.add(Kind::Object, members) };
        members.clear();
        let array = edited.add(Kind::Array, &[item]);
        self.scanner.store.written(self.source, array)
    }

    /// An object that a function has edited gets its text only here, when a column takes it.
    #[inline]
    fn written(&mut self, cell: Cell) -> Cell {
        Cell { value: self.scanner.store.written(self.source, cell.value), ..cell }
    }
}

pub(super) struct TableBuilder {
    pub table: Arc<TablePlan>,
    pub rows: RowSources,
    pub columns: Vec<ColumnCells>,
    /// Fields that no column took.
    pub leftovers: Vec<Cell>,
    /// A leftover came later than its place in the record.
    pub is_disordered: bool,
    /// A column for each time that two fields tied for it.
    pub ties: Vec<usize>,
    pub receive_times: u64,
    weighed: Weighed,
    pub bounds: RowBounds,
    pub doubts: Doubts,
    /// For an inferred table that has no time column yet: the field with the first event's time.
    pub first_time_field: Option<Slot>,
    is_inferred: bool,
    keeps_leftovers: bool,
    /// See [`Layout::sufficient_columns`].
    sufficient: Option<Box<[usize]>>,
    /// This chunk's system fields, each with its column.
    system: Vec<(Field, Option<usize>)>,
    /// By slot.
    fast_paths: Vec<FastPath>,
    columns_by_slot: Vec<Option<FieldColumns>>,
    /// A stack of the fields of the objects that are being looked into.
    nested: Vec<Field>,
}

impl TableBuilder {
    pub fn new(table: Arc<TablePlan>) -> Self {
        Self {
            columns: (0..layout(&table).shape.columns.len()).map(ColumnCells::new).collect(),
            keeps_leftovers: layout(&table).keeps_leftovers(),
            sufficient: layout(&table).sufficient_columns(),
            system: Vec::new(),
            weighed: Weighed::default(),
            bounds: RowBounds::of(layout(&table)),
            is_inferred: layout(&table).growth == Growth::Inferred,
            table,
            rows: RowSources::default(),
            leftovers: Vec::new(),
            is_disordered: false,
            ties: Vec::new(),
            receive_times: 0,
            doubts: Doubts::default(),
            first_time_field: None,
            fast_paths: Vec::new(),
            columns_by_slot: Vec::new(),
            nested: Vec::new(),
        }
    }

    /// Readies it for the next chunk. A table that the last one had no rows for gives its memory back.
    pub fn clear(&mut self) {
        self.columns.iter_mut().for_each(ColumnCells::clear);
        self.leftovers.shrink_to(2 * self.leftovers.len());
        self.leftovers.clear();
        self.rows.clear();
        self.ties.clear();
        self.weighed = Weighed::default();
        self.system.clear();
        (self.is_disordered, self.receive_times, self.doubts) = (false, 0, Doubts::default());
    }

    /// The memory that its rows will take.
    pub fn weigh(&mut self, names: &Names) -> usize {
        self.weighed.update(
            self.rows.len(),
            &self.columns,
            &self.leftovers,
            self.keeps_leftovers.then_some(names),
        )
    }

    /// Adds a row, unless it would hold nothing but a time, or lose an unparsed record.
    /// `routing` is the field that named this table.
    #[inline(always)]
    pub fn add(&mut self, input: &mut RowInput, routing: Option<Slot>) -> bool {
        let row = self.rows.len() as u32;
        let first_leftover = self.leftovers.len();
        let mut fields = &input.event.fields[..];
        while let [field, rest @ ..] =
            place_plain(&self.fast_paths, &mut self.columns, &mut self.leftovers, fields, row)
        {
            let cell = Cell { row, slot: field.slot, value: field.value };
            if !self.place(cell, input) && Some(field.slot) != routing {
                self.leftovers.push(input.written(cell));
            }
            fields = rest;
        }
        if input.event.is_message_spare() {
            let message = input.scanner.names().well_known(WellKnown::MESSAGE);
            if let Some(at) =
                self.leftovers[first_leftover..].iter().position(|cell| Some(cell.slot) == message)
            {
                self.leftovers.remove(first_leftover + at);
            }
        }
        let has_value = |column: &usize| {
            self.columns[*column].in_row(row).is_some_and(|cell| cell.value.kind != Kind::Null)
        };
        let is_whole = input.form == Form::Parsed
            && input.event.hints.wording == Wording::Fields
            && !input.event.edits.is_raw_wanted
            && (input.event.envelope.is_empty() || !input.is_guess())
            && self.sufficient.as_ref().is_some_and(|columns| columns.iter().all(has_value));
        if !is_whole && !self.complete(row, first_leftover, input) {
            return false;
        }
        if self.is_inferred {
            self.fill_time_column(row, input);
        }
        self.rows.push(input.event, input.origin.part);
        true
    }

    #[inline(never)]
    fn fill_time_column(&mut self, row: u32, input: &mut RowInput) {
        let (names, text) = (input.scanner.names(), input.scanner.text(input.source));
        let Some(column) = layout(&self.table).time_column else {
            if row == 0 {
                self.first_time_field = inferred::time_field(input.event, names, text, input.datetimes);
            }
            return;
        };
        let time = input.time(&mut self.receive_times, &mut self.doubts);
        let text = input.scanner.text(input.source);
        self.leftovers.extend(inferred::fill_time(
            &mut self.columns[column],
            row,
            time,
            layout(&self.table).known.is_time_column_older && !input.event.edits.is_time_set,
            text,
            input.datetimes,
        ));
    }

    /// Supplies what the event's fields do not, or else takes the row back and returns `false`.
    #[inline(never)]
    fn complete(&mut self, row: u32, first_leftover: usize, input: &mut RowInput) -> bool {
        let layout = layout(&self.table);
        let is_text = input.form == Form::Parsed && layout.grows() && {
            let (names, text) = (input.scanner.names(), input.scanner.text(input.source));
            inferred::is_text(
                input.event,
                (&mut self.leftovers, first_leftover),
                self.is_inferred,
                names,
                text,
            )
        };
        let form = if is_text { Form::Text } else { input.form };
        let gets_column = form == Form::Text
            && layout.unparsed.is_none()
            && self.is_inferred
            && !input.event.is_message_spare();
        let text_column = match form {
            Form::Parsed => layout.raw,
            Form::Malformed => layout.malformed,
            Form::Text if gets_column => {
                // As a leftover it gets a column.
                let slot = input.scanner.store.names.slot(Slot::ROOT, MESSAGE.as_bytes());
                self.leftovers.push(Cell { row, slot, value: input.event.raw_field() });
                None
            }
            Form::Text => layout.unparsed,
        };
        let has_path = || input.chunk.parts[input.origin.part].origin.provenance.path.is_some();
        let log = layout.log.filter(|_| !input.event.envelope.is_empty() && has_path());
        let was_once_text = || {
            let Event { datatype, hints, .. } = input.event;
            matches!(datatype, Datatype::Xml)
                || hints.is_cloud_log
                || input.chunk.parts[input.origin.part].is_wrapped
        };
        let log = log.or(layout.unparsed.filter(|_| layout.known.is_text_column_older && was_once_text()));
        for column in text_column.into_iter().chain(log) {
            supply(&mut self.columns[column], row, || input.event.raw_field());
        }
        if let Some(column) = layout.wrapper.filter(|_| input.event.hints.is_from_wrapper) {
            supply(&mut self.columns[column], row, || input.in_array(&mut self.nested));
        }
        for (path, column) in &layout.item_columns {
            if self.columns[*column].in_row(row).is_none()
                && let Some(Field { slot, value }) = input.field_at(path)
            {
                // The overflow column has the whole array, and so any item that does not fit.
                let slot = if layout.overflow.is_some() { Slot::ROOT } else { slot };
                self.columns[*column].push(input.written(Cell { row, slot, value }));
            }
        }
        let text_column = text_column.or(log);
        // An envelope's fields do not show that a guess at the record's format suits the table.
        let envelope = if input.is_guess() { &input.event.envelope[..] } else { &[] };
        let counts = |cell: &mut Cell| {
            (cell.value.kind != Kind::Null || layout.times.is_empty())
                && envelope.iter().all(|field| field.value != cell.value)
        };
        let is_filled = |column: &usize| self.columns[*column].in_row(row).is_some_and(counts);
        let has_content = layout.content.iter().any(is_filled)
            || self.keeps_leftovers
                && self.leftovers[first_leftover..].iter().any(|cell| cell.value.kind != Kind::Null);
        // Fields that a pipeline has added are no stand-in for a text that nothing has read.
        let edits = &input.event.edits;
        let loses_text = input.form != Form::Parsed
            && !(text_column.is_some() || gets_column || edits.is_raw_used || edits.is_raw_removed);
        if !has_content || loses_text {
            self.leftovers.truncate(first_leftover);
            self.columns.iter_mut().for_each(|cells| cells.remove_row(row));
            return false;
        }
        for (column, mark) in layout.marks.iter().filter(|_| input.is_detected) {
            let (_, text) = input.event.datatype.marks()[*mark];
            supply(&mut self.columns[*column], row, || input.scanner.store.scratch.add(text.as_bytes()));
        }
        for (field, path, column) in &layout.origin_columns {
            if let Some(value) =
                input.origin.get_inside((*field, path), input.chunk, input.scanner, input.event)
            {
                // It beats a field of the record's that has the same name.
                self.columns[*column].remove_row(row);
                supply(&mut self.columns[*column], row, || value);
            }
        }
        let mut time = None;
        for column in &layout.times {
            supply(&mut self.columns[*column], row, || {
                // An inferred table's time column counts them.
                let counts = if self.is_inferred { &mut 0 } else { &mut self.receive_times };
                Value::instant(*time.get_or_insert_with(|| input.time(counts, &mut self.doubts).0))
            });
        }
        if !layout.system.is_empty() {
            self.add_system_fields(row, first_leftover, input);
        }
        true
    }

    #[inline(never)]
    fn add_system_fields(&mut self, row: u32, first_leftover: usize, input: &mut RowInput) {
        if self.system.is_empty() {
            self.system.extend(layout(&self.table).system.iter().map(|(field, column)| {
                let text = field.value.as_deref().unwrap_or(&input.chunk.rules.name);
                (input.scanner.store.make_field(field.name, text), *column)
            }));
        }
        for (&(Field { slot, value }, column), (field, _)) in
            self.system.iter().zip(&layout(&self.table).system)
        {
            let value = input.event.edits.pipeline.filter(|_| field.name == PIPE).unwrap_or(value);
            match column {
                Some(column) => supply(&mut self.columns[column], row, || value),
                None if self.leftovers[first_leftover..].iter().any(|own| own.slot == slot) => {}
                None => self.leftovers.push(Cell { row, slot, value }),
            }
        }
    }

    /// Whether a field of that name would fill one of the `columns`.
    pub fn fills_any(&mut self, columns: &[usize], slot: Slot, names: &Names) -> bool {
        self.know(slot, names);
        columns_of(&self.columns_by_slot, slot).iter().any(|(column, _)| columns.contains(column))
    }

    #[inline(always)]
    fn know(&mut self, slot: Slot, names: &Names) {
        if self.columns_by_slot.get(slot.index()).is_none_or(Option::is_none) {
            self.learn(slot, names);
        }
    }

    /// Returns whether the field has been dealt with, which makes it no leftover for the caller.
    fn place(&mut self, cell: Cell, input: &mut RowInput) -> bool {
        let slot = cell.slot.index();
        self.know(cell.slot, input.scanner.names());
        let (mut is_placed, mut written) = (false, cell);
        for index in 0.. {
            let Some((column, rank)) = columns_of(&self.columns_by_slot, cell.slot).get(index).copied()
            else {
                break;
            };
            written = input.written(written);
            is_placed |= self.contend(column, rank, written);
        }
        let looks_inside = self.fast_paths[slot].slow_kind == Kind::Json;
        if !(looks_inside && input.scanner.text(input.source).is_object(cell.value)) {
            return is_placed;
        }

        let (first_field, first_leftover) = (self.nested.len(), self.leftovers.len());
        let object = Field { slot: cell.slot, value: cell.value };
        self.nested.extend_from_slice(input.scanner.members(input.source, object));
        let (mut next, end, mut is_split) = (first_field, self.nested.len(), false);
        while next < end {
            let (members, leftovers) = (&self.nested[next..], self.leftovers.len());
            let rest =
                place_plain(&self.fast_paths, &mut self.columns, &mut self.leftovers, members, cell.row);
            is_split |= members.len() - rest.len() > self.leftovers.len() - leftovers;
            let Some(&Field { slot, value }) = rest.first() else { break };
            next = end - rest.len() + 1;
            let inner = Cell { row: cell.row, slot, value };
            if self.place(inner, input) {
                is_split = true;
            } else {
                self.leftovers.push(input.written(inner));
            }
        }
        self.nested.truncate(first_field);
        if is_placed || !is_split {
            // The object is kept whole, in its column or as one leftover. Fields that it displaced stay.
            let names = input.scanner.names();
            let inner =
                self.leftovers.extract_if(first_leftover.., |inner| names.is_inside(inner.slot, cell.slot));
            inner.for_each(drop);
        }
        is_placed || is_split
    }

    #[cold]
    fn learn(&mut self, slot: Slot, names: &Names) {
        let takers = layout(&self.table).columns_for(names, slot);
        if self.fast_paths.len() <= slot.index() {
            self.fast_paths
                .resize(slot.index() + 1, FastPath { column: FastPath::NONE, slow_kind: Kind::Json });
            self.columns_by_slot.resize_with(slot.index() + 1, || None);
        }
        let column = match takers.columns[..] {
            // It is a leftover only in the events whose table it did not choose.
            [] if names.well_known(WellKnown::TABLE) == Some(slot) => FastPath::NONE,
            [] => FastPath::LEFTOVER,
            [(column, _)] => column as u32,
            _ => FastPath::NONE,
        };
        self.fast_paths[slot.index()] =
            FastPath { column, slow_kind: if takers.looks_inside { Kind::Json } else { Kind::Object } };
        self.columns_by_slot[slot.index()] = Some(takers);
    }

    /// Offers a field to a column that another may have filled in this row. Returns whether it took it.
    #[inline]
    fn contend(&mut self, column: usize, rank: Match, cell: Cell) -> bool {
        let cells = &mut self.columns[column];
        let Some(holder) = cells.in_row(cell.row) else {
            cells.push(cell);
            return true;
        };
        if holder.slot == cell.slot {
            // Of two fields with one name, the last counts, and the other is left over.
            self.leftovers.push(std::mem::replace(holder, cell));
            self.is_disordered = true;
            return true;
        }
        let is_vacant = holder.slot == Slot::ROOT;
        let holder_match =
            columns_of(&self.columns_by_slot, holder.slot).iter().find(|(held, _)| *held == column);
        let outcome = rank.cmp(&holder_match.map_or(Match::Loose, |(_, rank)| *rank));
        if outcome == Ordering::Less {
            return false;
        }
        if !is_vacant {
            self.leftovers.push(*holder);
            self.is_disordered = true;
        }
        if outcome == Ordering::Equal {
            self.ties.push(column);
            *holder = Cell { row: cell.row, slot: Slot::ROOT, value: Value::NULL };
            return false;
        }
        *holder = cell;
        true
    }
}

/// The loop that places most fields. It calls nothing. Returns the rest, from the first that needs more thought.
#[inline(never)]
fn place_plain<'a>(
    fast_paths: &[FastPath],
    columns: &mut [ColumnCells],
    leftovers: &mut Vec<Cell>,
    mut fields: &'a [Field],
    row: u32,
) -> &'a [Field] {
    while let [Field { slot, value }, rest @ ..] = fields
        && let Some(fast_path) = fast_paths.get(slot.index())
        && value.kind < fast_path.slow_kind
    {
        let cell = Cell { row, slot: *slot, value: *value };
        if let Some(cells) = columns.get_mut(fast_path.column as usize) {
            if !cells.try_push(cell) {
                break;
            }
        } else if fast_path.column == FastPath::LEFTOVER && leftovers.len() < leftovers.capacity() {
            leftovers.push(cell);
        } else {
            break;
        }
        fields = rest;
    }
    fields
}

fn columns_of(columns_by_slot: &[Option<FieldColumns>], slot: Slot) -> &[(usize, Match)] {
    columns_by_slot[slot.index()].as_ref().map_or(&[], |takers| &takers.columns)
}

pub(super) fn layout(table: &TablePlan) -> &Layout {
    table.layout.as_ref().expect("events are pending until their table has a schema")
}

/// Fills a cell that the event's own fields have left missing or null.
#[inline]
fn supply(cells: &mut ColumnCells, row: u32, value: impl FnOnce() -> Value) {
    if cells.in_row(row).is_none_or(|own| own.value.kind == Kind::Null) {
        cells.remove_row(row);
        cells.push(Cell { row, slot: Slot::ROOT, value: value() });
    }
}
