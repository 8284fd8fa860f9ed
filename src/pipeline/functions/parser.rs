//! The `parser` function: extracts fields from a text, writes it again with fewer, or writes the event's fields out.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::regex_extract::Patterns;
use super::{Function, grok};
use crate::config::{Parser, ParserFunction, ParserKind, ParserMode};
use crate::event::{Datatype, Event, Field, Hints, Kind, Slot, Value};
use crate::parse::rename_rivals;
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Expr, Val};
use crate::pipeline::field_name::Name;
use crate::pipeline::selector::Sieve;
use crate::pipeline::serialize::Serializer;

pub struct ParserStep {
    fields_from: FieldSource,
    serializer: Option<Serializer>,
    /// The order in which a positional format is written.
    order: Vec<Name>,
    source: Name,
    /// Where each worker keeps the parser, for a mask that reads `_raw` again.
    place: usize,
    destination: Option<Name>,
    sieve: Sieve,
    /// With the names `index`, `name` and `value`.
    filter: Option<(Expr, [Name; 3])>,
    /// A product reads `message` with it, so it stands in for the source's parser behind a syslog header.
    reads_payload: bool,
}

enum FieldSource {
    Format(Arc<Parser>),
    Patterns(Patterns),
    /// The event's own fields, and those of `_time` and `_raw` that are asked for by name.
    Event(Vec<Name>),
    /// The members of the source.
    Object,
}

impl ParserStep {
    pub fn new(compiler: &mut Compiler, given: &ParserFunction) -> Result<Self> {
        let has_patterns = !given.regex.is_empty() || !given.pattern.is_empty();
        let parser = match (&given.settings, &given.library) {
            (None, None) => Parser::default(),
            (Some(_), Some(_)) => bail!("`library` brings its own type and settings: remove it, or them"),
            _ if has_patterns => bail!("`regex` and `pattern` are for `type: regex` and `type: grok`"),
            (Some(settings), None) => settings.clone(),
            (None, Some(name)) => Parser::named(name, &compiler.config.parsers)?,
        };
        if parser.runtime.is_some() || matches!(parser.kind, ParserKind::Cri | ParserKind::Docker) {
            bail!("`cri` and `docker` join lines, so they must be the source's own `parser`");
        }
        if given.mode != ParserMode::Serialize {
            parser.check("").map_err(anyhow::Error::msg)?;
        }
        let serializer = (given.mode != ParserMode::Extract).then(|| Serializer::of(&parser)).transpose()?;
        let order = parser.fields.iter().map(|name| compiler.name(name)).collect();
        let fields_from = if has_patterns {
            let grok =
                given.pattern.iter().map(|pattern| grok::expand(pattern)).collect::<Result<Vec<_>>>()?;
            FieldSource::Patterns(Patterns::new(compiler, &[&given.regex[..], &grok].concat())?)
        } else if given.mode == ParserMode::Serialize {
            let is_named = |name: &&str| given.keep.iter().chain(&parser.fields).any(|own| own == name);
            let supplied = ["_raw", "_time"].into_iter().filter(is_named).map(|name| compiler.name(name));
            if given.source_field.is_some() {
                FieldSource::Object
            } else {
                FieldSource::Event(supplied.collect())
            }
        } else {
            let is_for_pan_os = parser.is_for_pan_os && serializer.is_none();
            FieldSource::Format(Arc::new(Parser { reads_every_row: true, is_for_pan_os, ..parser }))
        };
        let filter = given
            .fields_filter
            .as_deref()
            .map(|text| compiler.expr(text))
            .transpose()
            .context("`fields_filter`")?;
        Ok(Self {
            fields_from,
            serializer,
            order,
            reads_payload: compiler.is_in_routine && given.source_field.as_deref() == Some("message"),
            source: compiler.name_or_raw(&given.source_field),
            place: compiler.place(),
            destination: given.destination_field.as_deref().map(|name| compiler.name(name)),
            sieve: compiler.sieve(&given.keep, &given.remove, !given.keep.is_empty()),
            filter: filter
                .filter(|_| given.keep.is_empty())
                .map(|filter| (filter, ["index", "name", "value"].map(|name| compiler.name(name)))),
        })
    }

    /// Returns `false` if the text is missing or does not parse, which leaves the event as it was.
    fn read(&self, editor: &mut Editor, event: &Event, found: &mut Event) -> bool {
        let text = editor.get_written(event, self.source).filter(|text| text.kind != Kind::Null);
        match (&self.fields_from, text) {
            (FieldSource::Event(supplied), _) => {
                for name in supplied {
                    editor.index(event);
                    if editor.indexed(event, *name).is_some() {
                        continue;
                    }
                    let value = if *name == Name::TIME { editor.time_as_value(event) } else { text };
                    found.fields.extend(value.map(|value| Field { slot: editor.slot(*name), value }));
                }
                found.fields.extend_from_slice(&event.fields);
            }
            (_, None) => return false,
            (FieldSource::Object, Some(value)) if editor.text().is_object(value) => {
                found.fields.extend_from_slice(editor.members(Field { slot: Slot::ROOT, value }));
            }
            (FieldSource::Object, _) => return false,
            (FieldSource::Patterns(patterns), Some(text)) => {
                patterns.extract(editor, text, |field, _| found.fields.push(field))
            }
            (FieldSource::Format(parser), Some(text)) => {
                let read = editor.reader.read_value(parser, editor.source, text, found);
                if !text.is_as_it_came() {
                    let is_plain =
                        |field: &&mut Field| matches!(field.value.kind, Kind::Untyped | Kind::Text);
                    let texts = found.fields.iter_mut().filter(is_plain);
                    texts.for_each(|field| field.value.kind = Kind::Decoded);
                }
                return read.is_ok_and(|datatype| datatype != Datatype::Uncategorized);
            }
        }
        !found.fields.is_empty()
    }

    /// Leaves the fields of a positional format, with null for each that is missing.
    fn put_in_order(&self, editor: &mut Editor, found: &mut Event) {
        editor.forget_index();
        editor.index(found);
        editor.with_list(|editor, listed| {
            for name in &self.order {
                let value = match editor.indexed(found, *name) {
                    Some(position) => Some(found.fields[position].value),
                    None => editor.is_path(*name).then(|| editor.get(found, *name)).flatten(),
                };
                listed.push(Field { slot: editor.slot(*name), value: value.unwrap_or(Value::NULL) });
            }
            std::mem::swap(listed, &mut found.fields);
        });
        editor.forget_index();
    }

    /// Takes out the fields that are not wanted. A positional format keeps their places.
    fn choose(&self, editor: &mut Editor, event: &Event, fields: &mut Vec<Field>) {
        let keeps_places = self.serializer.as_ref().is_some_and(Serializer::is_positional);
        if !keeps_places && self.filter.is_none() {
            return self.sieve.sift(editor, fields);
        }
        let mut index = 0.0;
        fields.retain_mut(|field| {
            let left = self.sieve.sift_one(editor, *field).filter(|value| {
                self.filter.as_ref().is_none_or(|(filter, [index_name, name, value_name])| {
                    !editor.is_overspent()
                        && editor.evaluate_again(event, |evaluator| {
                            let locals = [
                                (*index_name, Val::Number(index)),
                                (*name, Val::Str(evaluator.tree.name(field.slot))),
                                (*value_name, evaluator.tree.read(Field { value: *value, ..*field })),
                            ];
                            evaluator.eval_with(filter, &locals).is_truthy()
                        })
                })
            });
            index += 1.0;
            field.value = left.unwrap_or(Value::NULL);
            left.is_some() || keeps_places
        });
    }

    /// Whether the source has parsed this very text already.
    fn is_redundant(&self, event: &Event) -> bool {
        matches!(&self.fields_from, FieldSource::Format(parser) if parser.kind == ParserKind::Auto)
            && self.source == Name::RAW
            && self.destination.is_none()
            && event.edits.text.is_none()
            && event.datatype != Datatype::Uncategorized
    }
}

impl Function for ParserStep {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        if self.is_redundant(event) {
            return;
        }
        editor.with_event(|editor, found| {
            if !self.read(editor, event, found) {
                return;
            }
            if self.serializer.is_some() && !self.order.is_empty() {
                self.put_in_order(editor, found);
            }
            if !self.sieve.is_empty() || self.filter.is_some() {
                editor.open_allowance(event);
                self.choose(editor, event, &mut found.fields);
                if editor.is_overspent() {
                    return editor.withhold(event);
                }
            }
            if self.source == Name::RAW && self.serializer.is_none() {
                (event.edits.is_extracted, event.edits.is_raw_wanted) = (true, false);
            }
            if let (Name::RAW, FieldSource::Format(parser)) = (self.source, &self.fields_from) {
                editor.with_state(self.place, |_, kept: &mut Option<_>| {
                    _ = kept.get_or_insert_with(|| parser.clone())
                });
                event.edits.raw_parser = Some(self.place as u32);
            }
            match (&self.serializer, self.destination) {
                (Some(serializer), destination) => {
                    let text = serializer.write(editor, &mut found.fields);
                    let usual =
                        if matches!(self.fields_from, FieldSource::Object) { Name::RAW } else { self.source };
                    editor.set(event, destination.unwrap_or(usual), Some(text));
                }
                (None, Some(destination)) => {
                    let object = editor.store().edited.add(Kind::Object, &found.fields);
                    editor.set(event, destination, Some(object));
                }
                (None, None) if let FieldSource::Patterns(patterns) = &self.fields_from => {
                    patterns.add_to(editor, event, &found.fields, true);
                }
                (None, None) if self.reads_payload && event.datatype == Datatype::Syslog => {
                    editor.with_buffer(|editor, draft| {
                        rename_rivals(
                            &mut event.fields,
                            &found.fields,
                            "syslog",
                            &mut editor.store().names,
                            draft,
                        );
                    });
                    event.fields.extend_from_slice(&found.fields);
                    editor.forget_index();
                }
                (None, None) => {
                    editor.set_all(event, &found.fields, true);
                    event.stamp = found.stamp.filter(|_| !event.edits.is_time_set).or(event.stamp);
                    if found.hints.header_time.is_some() {
                        let Hints { wording, is_from_wrapper, .. } = event.hints;
                        event.hints = Hints { wording, is_from_wrapper, ..found.hints };
                    }
                }
            }
        });
    }
}
