//! The `aggregate` function: adds an event to its group and window, in the sums of the slice in hand.

use anyhow::{Context, Result, bail, ensure};
use wildmatch::WildMatch;

use crate::aggregate::{Groups, Number, Sample};
use crate::config;
use crate::event::{Event, Field, Kind, Text, Value, minify_json, write_json_string};
use crate::flow::{Fingerprint, Statistic};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::evaluator::Formula;
use crate::pipeline::expr::Expr;
use crate::pipeline::field_name::Name;
use crate::pipeline::position::Position;
use crate::table::{read_long, read_real, with_point};
use crate::ticks::ticks_in;

const STATISTICS: [(&str, Statistic); 13] = [
    ("count", Statistic::Count),
    ("sum", Statistic::Sum),
    ("avg", Statistic::Avg),
    ("min", Statistic::Min),
    ("max", Statistic::Max),
    ("first", Statistic::First),
    ("last", Statistic::Last),
    ("earliest", Statistic::Earliest),
    ("latest", Statistic::Latest),
    ("distinct_count", Statistic::DistinctCount),
    ("dc", Statistic::DistinctCount),
    ("values", Statistic::Values),
    ("list", Statistic::List),
];

pub struct Aggregate {
    pub fingerprint: Fingerprint,
    /// In ticks.
    pub window: i64,
    pub keeps_nesting: bool,
    pub measures: Vec<Measure>,
    group_by: Vec<GroupBy>,
    passes_through: bool,
}

pub struct Measure {
    pub name: String,
    pub statistic: Statistic,
    /// Absent in `count()`.
    argument: Option<Formula>,
    condition: Option<Expr>,
}

enum GroupBy {
    /// With its name as JSON, and a colon.
    Field(Name, Vec<u8>),
    /// The members of an object, or else the top-level fields, whose names match. `prefix` is the object's path and a dot.
    Matching { parent: Option<Name>, prefix: String, pattern: WildMatch },
}

impl Aggregate {
    pub fn new(compiler: &mut Compiler, settings: &config::Aggregate) -> Result<Self> {
        let config::Aggregate { window, group_by, values, passthrough, keep_nesting } = settings;
        ensure!(window.0.as_millis() > 0, "`window` must be at least 1ms");
        ensure!(!values.0.is_empty(), "`values` is empty: write one such as `{{events: \"count()\"}}`");
        let measure = |(name, text): &(String, String)| {
            ensure!(
                name != "_time",
                "a row's `_time` is the start of its window: give the value another name"
            );
            ensure!(!group_by.contains(name), "`{name}` is in both `group_by` and `values`");
            Measure::new(compiler, name, text.trim()).with_context(|| format!("`{name}`"))
        };
        Ok(Self {
            measures: values.0.iter().map(measure).collect::<Result<_>>()?,
            group_by: group_by.iter().map(|path| GroupBy::new(compiler, path)).collect::<Result<_>>()?,
            fingerprint: Fingerprint::of(&serde_json::json!(["aggregate", settings])),
            window: ticks_in(window.0),
            keeps_nesting: *keep_nesting,
            passes_through: *passthrough,
        })
    }

    /// Returns whether the event goes on. One that is on its way to the dead letters does, and is counted in a replay.
    pub(in crate::pipeline) fn apply(&self, at: Position, editor: &mut Editor, event: &mut Event) -> bool {
        if event.edits.stays_a_dead_letter() || editor.passed.contains(&self.fingerprint) {
            return true;
        }
        let time = editor.time(event);
        let start = time - time.rem_euclid(self.window);
        editor.with_window(at, start, |editor, groups| {
            editor.with_buffer(|editor, buffer| self.add(groups, editor, event, time, buffer));
        });
        if self.passes_through {
            editor.note_passed(event, self.fingerprint);
        } else {
            editor.cache.sums.count_record(event);
        }
        self.passes_through
    }

    fn add(&self, groups: &mut Groups, editor: &mut Editor, event: &Event, time: i64, buffer: &mut Vec<u8>) {
        self.group_by.iter().for_each(|group_by| group_by.write(editor, event, buffer));
        let first = groups.find(buffer, self.measures.len());
        editor.index(event);
        for (place, Measure { statistic, argument, condition, .. }) in (first..).zip(&self.measures) {
            if !editor.passes(condition.as_ref(), event) {
                continue;
            }
            let value = argument.as_ref().map(|argument| editor.compute(argument, event, Name::RAW));
            let sample = match (value, statistic) {
                (Some(None | Some(Value { kind: Kind::Null, .. })), _) => None,
                (None, _) | (_, Statistic::Count) => Some(Sample::Number(Number::Whole(1), 1)),
                (Some(Some(value)), Statistic::Sum | Statistic::Avg | Statistic::Min | Statistic::Max) => {
                    number(editor.text(), value).map(|number| Sample::Number(number, 1))
                }
                (Some(Some(value)), _) => {
                    buffer.clear();
                    write_json(editor.text(), value, buffer);
                    Some(Sample::Json(buffer, time))
                }
            };
            sample.into_iter().for_each(|sample| groups.add(place, *statistic, sample));
        }
    }
}

impl Measure {
    /// Reads `statistic(argument)`, with or without `.where(condition)` after it.
    fn new(compiler: &mut Compiler, name: &str, text: &str) -> Result<Self> {
        let call = text.strip_suffix(')').and_then(|text| text.split_once('('));
        let known =
            call.and_then(|(word, rest)| Some((STATISTICS.iter().find(|own| own.0 == word.trim())?.1, rest)));
        let Some((statistic, rest)) = known else {
            let names = STATISTICS.map(|(name, _)| name).join(", ");
            bail!("`{text}` is not a statistic: write one such as `sum(bytes)`, with any of {names}");
        };
        let (argument, condition) = rest.rsplit_once(").where(").map_or((rest, None), |(a, b)| (a, Some(b)));
        let argument = Some(argument.trim()).filter(|argument| !argument.is_empty());
        ensure!(
            argument.is_some() || statistic == Statistic::Count,
            "`{text}` needs a field or an expression"
        );
        let argument =
            argument.map(|text| compiler.expr(text)).transpose()?.map(|expr| compiler.formula(expr));
        let condition = condition.map(|text| compiler.expr(text)).transpose()?;
        Ok(Self { name: name.to_owned(), statistic, argument, condition })
    }
}

impl GroupBy {
    fn new(compiler: &mut Compiler, path: &str) -> Result<Self> {
        ensure!(path != "_time", "`group_by` needs no `_time`, since each window has its own rows");
        let (prefix, last) = path.split_at(path.rfind('.').map_or(0, |dot| dot + 1));
        ensure!(!prefix.contains(['*', '?']), "`{path}`: only the last part of a path may have `*` or `?`");
        if last.contains(['*', '?']) {
            let parent = prefix.strip_suffix('.').map(|parent| compiler.name(parent));
            return Ok(Self::Matching { parent, prefix: prefix.to_owned(), pattern: WildMatch::new(last) });
        }
        let mut label = Vec::new();
        write_json_string(path.as_bytes(), &mut label);
        label.push(b':');
        Ok(Self::Field(compiler.name(path), label))
    }

    /// Appends its part of the event's key. A field that is null or missing has none.
    fn write(&self, editor: &mut Editor, event: &Event, key: &mut Vec<u8>) {
        match self {
            Self::Field(name, label) => {
                if let Some(value) = editor.get(event, *name).filter(|value| value.kind != Kind::Null) {
                    key.extend_from_slice(label);
                    write_json(editor.text(), value, key);
                    key.push(b',');
                }
            }
            Self::Matching { parent, prefix, pattern } => editor.with_list(|editor, fields| {
                let object = parent.and_then(|name| Some((editor.slot(name), editor.get(event, name)?)));
                match object.filter(|(_, value)| editor.text().is_object(*value)) {
                    Some((slot, value)) => fields.extend_from_slice(editor.members(Field { slot, value })),
                    None if parent.is_none() => fields.extend_from_slice(&event.fields),
                    None => {}
                }
                let name = |field: &Field| editor.names().name(field.slot);
                fields.retain(|field| {
                    field.value.kind != Kind::Null && name(field) != "_time" && pattern.matches(name(field))
                });
                fields.sort_by_key(name);
                for field in fields {
                    write_json_string([prefix, name(field)].concat().as_bytes(), key);
                    key.push(b':');
                    write_json(editor.text(), field.value, key);
                    key.push(b',');
                }
            }),
        }
    }
}

/// On one line. Text whose format cannot mark a number, as in CSV, is one if no digit of it would change.
fn write_json(text: Text, value: Value, out: &mut Vec<u8>) {
    let start = out.len();
    if matches!(value.kind, Kind::Untyped | Kind::LongText)
        && let written = text.bytes(value)
        && read_long(written).is_some_and(|whole| itoa::Buffer::new().format(whole).as_bytes() == written)
    {
        return out.extend_from_slice(written);
    }
    text.write_json(value, out);
    if value.is_nested() {
        minify_json(out, start);
    }
}

fn number(text: Text, value: Value) -> Option<Number> {
    let real = |written: &[u8]| read_real(written).filter(|real| real.is_finite()).map(Number::Real);
    let written = (value.is_written() && !value.is_nested()).then(|| text.bytes(value).trim_ascii())?;
    match value.kind {
        Kind::Bool => Some(Number::Whole((written == b"true").into())),
        Kind::CommaText => with_point(written, real),
        _ if written.contains(&b'.') => real(written),
        _ => read_long(written).map(Number::Whole).or_else(|| real(written)),
    }
}
