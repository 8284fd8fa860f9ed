//! Gives an event the names and values of one of Sentinel's tables. It is a part of placing, and works on a copy.

mod column_names;
mod family;
mod renaming;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::Result;
pub(super) use column_names::check_field_map;
use column_names::{Additions, ColumnNames};
pub(super) use family::Family;
pub use family::TableFormat;
use renaming::{Mapping, Renamer};

use super::compiler::Compiler;
use super::editor::Editor;
use super::field_name::Name;
use super::products::Products;
use super::routine::{Routine, run_in_place};
use super::serialize::write_quoted;
use super::step::Step;
use super::step_builder::compile_list;
use crate::config::{AsimSchema, Config, FieldFormat, FormatFunctions, ParserKind};
use crate::event::{Datatype, Event, Field, Kind, Slot, Value, WellKnown};
use crate::parse::event_time;
use crate::table::time::write_datetime;

const WINDOWS_PRODUCT: &str = "windows_event";

/// By [`Family`].
static FORMATS: [OnceLock<(Routine, Format)>; Family::ALL.len()] = [const { OnceLock::new() }; _];

struct Format {
    family: Family,
    columns: ColumnNames,
    /// By column.
    names: Vec<Name>,
    before: Vec<Step>,
    functions: Vec<Step>,
    /// For ASIM: by [`AsimSchema`], and last for an event that suits none. Each has the columns that it wants.
    schemas: Vec<(Vec<Step>, Vec<bool>)>,
    last: Vec<Step>,
    /// They take the event's time unless a field fills them.
    times: Vec<Name>,
    /// The column that takes the fields that no other does.
    rest: Option<Name>,
    /// Marks CEF and LEEF that a pipeline has parsed, or that came as JSON.
    vendor: Name,
    /// Where each worker keeps its [`Renamers`].
    place: usize,
}

/// A target, a schema and a product.
type EventKind = (usize, Option<AsimSchema>, Option<u32>);
type Renamers = foldhash::HashMap<EventKind, Renamer>;

/// Each target's `field_map`.
#[derive(Default)]
pub(super) struct FieldMaps(Vec<BTreeMap<String, String>>);

impl FieldMaps {
    pub fn new(config: &Config) -> Result<Self> {
        let maps = config.targets.iter().map(|target| {
            let families = match target.properties.field_format {
                Some(FieldFormat::Asim) => &[Family::Asim][..],
                Some(FieldFormat::Csl) => &[Family::Csl],
                _ => &Family::ALL,
            };
            let map = &target.properties.field_map;
            check_field_map(map, families)
                .map_err(|error| error.context(format!("target `{}`", target.name)))?;
            Ok(map.clone())
        });
        maps.collect::<Result<_>>().map(Self)
    }

    pub fn apply(
        &self,
        target: usize,
        table: &TableFormat,
        products: &Products,
        editor: &mut Editor,
        event: &mut Event,
    ) {
        let family = table.family;
        let (routine, format) = FORMATS[family as usize].get_or_init(|| Format::of(family));
        let needs_product = family == Family::Asim || family.is_for_windows();
        if needs_product && event.product.is_none() && editor.parser.kind != ParserKind::Auto {
            products.recognize(editor, event);
        }
        routine.run(editor, event, |editor, event| {
            let is_cef = matches!(event.datatype, Datatype::Cef | Datatype::Leef)
                || editor.get_top_level(event, format.vendor).is_some();
            // Other events may have the columns' own names, or none that the format knows.
            let is_foreign = family == Family::Csl && !table.is_chosen && !is_cef
                || family.is_for_windows() && products.name_of(event) != Some(WINDOWS_PRODUCT);
            if is_foreign {
                return;
            }
            // The event's time is found by field names, such as `rt`, which are about to change.
            let time = event_time(event, editor.names(), editor.text(), &mut editor.datetimes.borrow_mut());
            event.stamp = time.map(Value::instant).or(event.stamp);
            let (product, mut schema) = (event.product.filter(|_| family == Family::Asim), table.schema);
            if let Some(mark) = product {
                schema = products.prepare_for_asim(mark, schema, editor, event);
            } else if let Some(mark) = event.product.filter(|_| family.is_for_windows()) {
                products.prepare(mark, editor, event);
            }
            let additions = Additions {
                configured: &self.0[target],
                of_product: product.map(|mark| products.field_map(mark)),
                wanted: format.schemas.get(schema_place(schema)).map(|(_, wanted)| &wanted[..]),
            };
            let Format { columns, names, .. } = format;
            let mapping = Mapping { columns, names, additions, drops_blanks: family == Family::Asim, is_cef };
            format.fill(&mapping, (target, schema, product.map(|mark| mark.number)), editor, event);
            editor.index(event);
            for column in &format.times {
                fill_time(*column, time.unwrap_or(editor.received), table.has_time_columns, editor, event);
            }
        });
    }
}

fn schema_place(schema: Option<AsimSchema>) -> usize {
    schema.map_or(AsimSchema::ALL.len(), |schema| schema as usize)
}

/// Gives the column `ticks`, unless a field has given it a time. Any other value of its own stays beside it.
fn fill_time(column: Name, ticks: i64, is_datetime: bool, editor: &mut Editor, event: &mut Event) {
    let own = editor.indexed(event, column).map(|position| event.fields[position].value);
    let read = match own {
        Some(own) if own.kind == Kind::Instant => return,
        Some(own) if !editor.lacks(event, column) => {
            let written = editor.written(own);
            let read = editor.datetimes.borrow_mut().read(editor.text().bytes(written).trim_ascii());
            if read.is_none() {
                let slot = editor.slot_of(&format!("Original{}", editor.names().name(editor.slot(column))));
                editor.set_slot(event, slot, Some(own));
                editor.index(event);
            }
            read
        }
        _ => None,
    };
    let ticks = read.unwrap_or(ticks);
    let time = match is_datetime {
        true => Value::instant(ticks),
        false => editor.build(Kind::TimeText, |_, out| write_datetime(ticks, out)),
    };
    editor.assign(event, column, Some(time));
}

/// Whether the event still has each value that its record has.
fn is_as_recorded(editor: &mut Editor, event: &Event) -> bool {
    editor.with_event(|editor, recorded| {
        let read = editor.reader.read_value(editor.parser, editor.source, event.text(), recorded);
        editor.index(event);
        let bytes = |value: Value| value.is_written().then(|| editor.text().bytes(value));
        let is_there = |field: &Field| {
            let own = editor.cache.index.position(event, field.slot).map(|at| event.fields[at].value);
            own.is_some_and(|own| bytes(own) == bytes(field.value))
        };
        read.is_ok() && recorded.fields.iter().all(is_there)
    })
}

impl Format {
    fn of(family: Family) -> (Routine, Self) {
        Routine::built_in(family as usize, |compiler| Self::compile(compiler, family))
    }

    /// Gives the fields their names, and runs the format's functions around that.
    fn fill(
        &self,
        mapping: &Mapping,
        kind @ (_, schema, _): EventKind,
        editor: &mut Editor,
        event: &mut Event,
    ) {
        let (is_syslog, was_raw_removed) = (self.family == Family::Syslog, event.edits.is_raw_removed);
        // `SyslogMessage` may come from `_raw`, which must not bring back what a pipeline has hidden.
        let is_changed = is_syslog
            && event.edits.pipeline.is_some()
            && event.datatype != Datatype::Uncategorized
            && (event.datatype != Datatype::Syslog
                || event.get(editor.names(), WellKnown::MESSAGE).is_none())
            && (was_raw_removed || !is_as_recorded(editor, event));
        event.edits.is_raw_removed |= is_changed;
        if is_syslog {
            // A sender may have used the names of its functions' own.
            editor.drop_scratch_fields(event);
            editor.forget_index();
        }
        run_in_place(&self.before, editor, event);
        let unmapped = editor.with_state(self.place, |editor, renamers: &mut Renamers| {
            renamers.entry(kind).or_default().rename(mapping, editor, event)
        });
        editor.forget_index();
        match self.rest {
            Some(column) if self.family == Family::Csl => fold(column, unmapped, editor, event),
            Some(column) if is_changed || !is_syslog => gather(column, unmapped, editor, event),
            _ => {}
        }
        let of_schema = self.schemas.get(schema_place(schema)).map_or(&[][..], |(steps, _)| steps);
        for steps in [&self.functions, of_schema, &self.last] {
            run_in_place(steps, editor, event);
        }
        event.edits.is_raw_removed = was_raw_removed;
    }

    fn compile(compiler: &mut Compiler, family: Family) -> Result<Self> {
        let (columns, given) = (ColumnNames::new(family), FormatFunctions::read(family.files().1));
        let mut schemas = Vec::new();
        for schema in AsimSchema::ALL.map(Some).into_iter().chain([None]).filter(|_| family == Family::Asim) {
            let name = schema.map_or("Other".into(), |schema| format!("{schema:?}"));
            schemas.push((compile_list(compiler, &name, &given.schemas[&name])?, columns.wanted_by(schema)));
        }
        let rest = match family {
            Family::Asim => None,
            Family::Csl => Some("AdditionalExtensions"),
            Family::Syslog => Some("SyslogMessage"),
            Family::SecurityEvent | Family::WindowsEvent => Some("EventData"),
        };
        Ok(Self {
            family,
            before: compile_list(compiler, "before", &given.before)?,
            functions: compile_list(compiler, "functions", &given.functions)?,
            schemas,
            last: compile_list(compiler, "last", &given.last)?,
            names: columns.columns.iter().map(|column| compiler.name(&column.name)).collect(),
            columns,
            times: family.time_columns().iter().map(|name| compiler.name(name)).collect(),
            rest: rest.map(|name| compiler.name(name)),
            vendor: compiler.name("deviceVendor"),
            place: compiler.place(),
        })
    }
}

/// Moves the event's first `count` fields to `taken`, but for those that the engine reads.
fn take_unmapped(count: usize, editor: &mut Editor, event: &mut Event, taken: &mut Vec<Field>) {
    let table = editor.names().well_known(WellKnown::TABLE).unwrap_or(Slot::ROOT);
    let staying = [table, editor.slot(Name::RAW), editor.slot(Name::TIME)];
    taken.extend(event.fields.extract_if(..count, |field| !staying.contains(&field.slot)));
}

/// Makes `column` an object of the unmapped fields, unless the event has its own.
fn gather(column: Name, count: usize, editor: &mut Editor, event: &mut Event) {
    if count > 0 && editor.get_top_level(event, column).is_none() {
        editor.with_list(|editor, members| {
            take_unmapped(count, editor, event, members);
            let object = editor.store().edited.add(Kind::Object, members);
            editor.set(event, column, Some(object));
            editor.forget_index();
        });
    }
}

/// Moves the unmapped fields to the end of `column` as `k=v;`.
fn fold(column: Name, count: usize, editor: &mut Editor, event: &mut Event) {
    editor.with_list(|editor, pairs| {
        take_unmapped(count, editor, event, pairs);
        if pairs.is_empty() {
            return;
        }
        pairs.iter_mut().for_each(|pair| pair.value = editor.written(pair.value));
        let before = editor.get_written(event, column).unwrap_or(Value::NULL);
        let folded = editor.with_buffer(|editor, out| {
            let text =
                |value: Value| if value.kind == Kind::Null { &[][..] } else { editor.text().bytes(value) };
            out.extend_from_slice(text(before));
            out.extend(out.last().is_some_and(|last| *last != b';').then_some(b';'));
            for pair in pairs.iter() {
                write_term(editor.names().name(pair.slot).as_bytes(), out);
                out.push(b'=');
                write_term(text(pair.value), out);
                out.push(b';');
            }
            editor.add(Kind::Decoded, out)
        });
        editor.set(event, column, Some(folded));
    });
}

/// Quotes only what would read as further pairs, so that a path keeps its single backslashes.
fn write_term(text: &[u8], out: &mut Vec<u8>) {
    if text.contains(&b';') {
        write_quoted(text, b";", Some(b'"'), Some(b'\\'), out);
    } else {
        out.extend_from_slice(text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_compiles_and_needs_no_script_engine() {
        let config = Config::default();
        for family in Family::ALL {
            let mut compiler = Compiler::new(&config, Default::default());
            Format::compile(&mut compiler, family).unwrap();
            assert_eq!(compiler.slow_expressions, []);
        }
    }
}
