//! The `parser` function: extracts fields from a text, writes it again with fewer, or writes the event's fields out.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::compile::Compiler;
use super::expr::{Expr, Val};
use super::extract::Patterns;
use super::select::Sieve;
use super::serialize::{Serializer, write_object};
use super::{Function, Name, Subject, grok};
use crate::config::{Parser, ParserFunction, ParserKind, ParserMode};
use crate::event::{Datatype, Event, Field, Kind, Value};
use crate::parse::Fault;

pub(super) struct ParserStep {
    reading: Reading,
    serializer: Option<Serializer>,
    /// The order in which a positional format is written.
    order: Vec<Name>,
    source: Name,
    destination: Option<Name>,
    sieve: Sieve,
    /// With the names `index`, `name` and `value`.
    filter: Option<(Expr, [Name; 3])>,
}

enum Reading {
    Format(Arc<Parser>),
    Patterns(Patterns),
    /// The event's own fields.
    Event,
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
        if given.mode != ParserMode::Serialize {
            parser.check("").map_err(anyhow::Error::msg)?;
        }
        let serializer = (given.mode != ParserMode::Extract).then(|| Serializer::of(&parser)).transpose()?;
        let order = parser.fields.iter().map(|name| compiler.name(name)).collect();
        let reading = if has_patterns {
            let grok =
                given.pattern.iter().map(|pattern| grok::expand(pattern)).collect::<Result<Vec<_>>>()?;
            Reading::Patterns(Patterns::new(compiler, &[&given.regex[..], &grok].concat())?)
        } else if given.mode == ParserMode::Serialize {
            ensure!(
                given.source_field.is_none(),
                "`mode: serialize` writes the event's fields, and reads no `source_field`"
            );
            Reading::Event
        } else {
            Reading::Format(Arc::new(parser))
        };
        let filter = given
            .fields_filter
            .as_deref()
            .map(|text| compiler.expr(text))
            .transpose()
            .context("`fields_filter`")?;
        Ok(Self {
            reading,
            serializer,
            order,
            source: compiler.name_or_raw(&given.source_field),
            destination: given.destination_field.as_deref().map(|name| compiler.name(name)),
            sieve: Sieve {
                keep: compiler.selector(&given.keep),
                remove: compiler.selector(&given.remove),
                is_exclusive: !given.keep.is_empty(),
            },
            filter: filter
                .filter(|_| given.keep.is_empty())
                .map(|filter| (filter, ["index", "name", "value"].map(|name| compiler.name(name)))),
        })
    }

    /// Returns `false` if the text is missing or does not parse, which leaves the event as it was.
    fn read(&self, subject: &mut Subject, event: &Event, found: &mut Event) -> bool {
        let text = subject.get(event, self.source).filter(|text| text.kind != Kind::Null);
        match (&self.reading, text) {
            (Reading::Event, _) => found.fields.extend_from_slice(&event.fields),
            (_, None) => return false,
            (Reading::Patterns(patterns), Some(text)) => patterns.extract(subject, text, &mut found.fields),
            (Reading::Format(parser), Some(text)) => {
                let read = if text.is_in_source() {
                    subject.reader.read(parser, subject.source, text.start as usize..text.end as usize, found)
                } else {
                    subject
                        .with_text(text, |subject, copy| subject.read_apart(parser, copy.as_bytes(), found))
                };
                return read.is_ok_and(|datatype| datatype != Datatype::Uncategorized);
            }
        }
        !found.fields.is_empty()
    }

    /// Takes out the fields that are not wanted. A positional format keeps their places.
    fn choose(&self, subject: &mut Subject, event: &Event, fields: &mut Vec<Field>) {
        let keeps_places = self.serializer.as_ref().is_some_and(Serializer::is_positional);
        let mut index = 0.0;
        fields.retain_mut(|field| {
            let left = self.sieve.sift(subject, *field).filter(|value| {
                self.filter.as_ref().is_none_or(|(filter, [index_name, name, value_name])| {
                    let locals = [
                        (*index_name, Val::Number(index)),
                        (*name, Val::Str(subject.names().name(field.slot))),
                        (*value_name, subject.val(*value)),
                    ];
                    subject.eval(filter, event, &locals).is_truthy()
                })
            });
            index += 1.0;
            field.value = left.unwrap_or(Value::NULL);
            left.is_some() || keeps_places
        });
    }

    /// Whether the source has parsed this very text already.
    fn is_redundant(&self, event: &Event) -> bool {
        matches!(&self.reading, Reading::Format(parser) if parser.kind == ParserKind::Auto)
            && self.source == Name::RAW
            && self.destination.is_none()
            && event.edits.text.is_none()
            && event.datatype != Datatype::Uncategorized
    }
}

impl Function for ParserStep {
    fn apply(&self, subject: &mut Subject, event: &mut Event) {
        if self.is_redundant(event) {
            return;
        }
        subject.with_event(|subject, found| {
            if !self.read(subject, event, found) {
                return;
            }
            if self.serializer.is_some() && !self.order.is_empty() {
                let listed = found.fields.len();
                for name in &self.order {
                    let value = subject.get(found, *name).unwrap_or(Value::NULL);
                    found.fields.push(Field { slot: subject.slot(*name), value });
                }
                found.fields.drain(..listed);
            }
            if !self.sieve.is_empty() || self.filter.is_some() {
                self.choose(subject, event, &mut found.fields);
            }
            event.edits.is_extracted |= self.source == Name::RAW && self.serializer.is_none();
            match (&self.serializer, self.destination) {
                (Some(serializer), destination) => {
                    let text = subject
                        .build(Kind::Decoded, |subject, out| serializer.write(subject, &found.fields, out));
                    subject.set(event, destination.unwrap_or(self.source), Some(text));
                }
                (None, Some(destination)) => {
                    let object =
                        subject.build(Kind::Built, |subject, out| write_object(subject, &found.fields, out));
                    subject.set(event, destination, Some(object));
                }
                (None, None) => {
                    subject.set_all(event, &found.fields);
                    event.stamp = found.stamp.or(event.stamp);
                }
            }
        });
    }
}

impl Subject<'_> {
    /// Parses a text that is not part of the chunk.
    pub(super) fn read_apart(
        &mut self,
        parser: &Arc<Parser>,
        text: &[u8],
        found: &mut Event,
    ) -> Result<Datatype, Fault> {
        // Those are places in the chunk.
        let lone_surrogates = std::mem::take(&mut self.reader.scanner.store.scratch.lone_surrogates);
        let read = self.reader.read(parser, text, 0..text.len(), found);
        self.reader.scanner.store.scratch.lone_surrogates = lone_surrogates;
        for value in found.fields.iter_mut().map(|field| &mut field.value).chain(&mut found.stamp) {
            *value = self.adopt(text, *value);
        }
        read
    }
}
