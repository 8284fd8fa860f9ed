//! The `timestamp` function: sets the event's time from a text.

use anyhow::{Context, Result};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use super::Function;
use crate::config;
use crate::event::{Event, Slot, Value};
use crate::pipeline::compiler::Compiler;
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Expr, Haystack, JsRegex, Matcher, Val};
use crate::pipeline::field_name::Name;
use crate::table::time::{DatetimeReader, LogTime, TICKS_PER_SECOND};

/// A time is looked for only near the start of a long text.
const SEARCHED_BYTES: usize = 150;

pub struct Timestamp {
    source: Name,
    destination: Name,
    /// The first that finds a time counts.
    formats: Vec<Format>,
    /// The source's own if unset.
    zone: Option<Option<TimeZone>>,
    offset: usize,
    max_length: Option<usize>,
    /// With the name `time`.
    value: Option<(Expr, Name)>,
}

struct Format {
    matcher: Option<Matcher>,
    format: Option<String>,
}

impl Format {
    fn new(regex: &Option<String>, format: &Option<String>) -> Result<Self> {
        // `%L` is milliseconds, as Cribl's formats spell them. jiff cannot read `%Z`, but what follows a format is read.
        let format =
            format.as_ref().map(|format| format.trim_end_matches("%Z").trim_end().replace("%L", "%f"));
        format.as_ref().map(|format| strtime::format(format, &jiff::ZonedDateTime::now())).transpose()?;
        Ok(Self { matcher: regex.as_deref().map(JsRegex::parse).transpose()?.map(Matcher::new), format })
    }
}

impl Timestamp {
    pub fn new(compiler: &mut Compiler, given: &config::Timestamp) -> Result<Self> {
        let formats =
            given.formats.iter().map(|own| (&own.regex, &own.format)).chain([(&given.regex, &given.format)]);
        let value = given.value.as_deref().map(|text| compiler.expr(text)).transpose().context("`value`")?;
        Ok(Self {
            source: compiler.name_or_raw(&given.source_field),
            destination: given.destination_field.as_deref().map_or(Name::TIME, |name| compiler.name(name)),
            formats: formats.map(|(regex, format)| Format::new(regex, format)).collect::<Result<_>>()?,
            zone: given.timezone.as_deref().map(config::time_zone).transpose()?,
            offset: given.offset,
            max_length: given.max_length,
            value: value.map(|value| (value, compiler.name("time"))),
        })
    }

    fn ticks(&self, text: &str, reader: &mut DatetimeReader) -> Option<i64> {
        let end_of = |text: &str, characters| match characters < text.len() {
            true => text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at),
            false => text.len(),
        };
        let text = &text[end_of(text, self.offset)..];
        let text = self.max_length.map_or(text, |length| &text[..end_of(text, length)]);
        self.formats.iter().find_map(|format| self.read_as(format, text, reader))
    }

    fn read_as(
        &self,
        Format { matcher, format }: &Format,
        mut text: &str,
        reader: &mut DatetimeReader,
    ) -> Option<i64> {
        if let Some(matcher) = matcher {
            let (start, end) =
                matcher.groups(Haystack::new(text), 0, |groups| groups.get(1).or(groups.get(0)))??;
            text = &text[start..end];
        }
        if let Some(format) = format {
            let time = reader.read_as(text.trim_start().as_bytes(), format, self.zone.is_none());
            return time.map(|time| time.ticks);
        }
        let searched = self.max_length.unwrap_or(SEARCHED_BYTES);
        reader.read(text.trim().as_bytes()).or_else(|| reader.read(first_time(text.as_bytes(), searched)?))
    }

    fn set(&self, editor: &mut Editor, event: &mut Event, ticks: i64) {
        if self.destination == Name::TIME && self.value.is_none() {
            (event.stamp, event.edits.is_time_set) = (Some(Value::instant(ticks)), true);
            let own = editor.slot(Name::TIME);
            return event.fields.retain(|field| field.slot != own);
        }
        let value = editor.evaluate_again(event, |evaluator| {
            let result = match &self.value {
                Some((value, time)) => evaluator.eval_with(
                    value,
                    &[(*time, Val::Date(ticks.div_euclid(TICKS_PER_SECOND / 1000) as f64))],
                ),
                None => Val::Number(ticks as f64 / TICKS_PER_SECOND as f64),
            };
            evaluator.tree.store(result, Slot::ROOT)
        });
        editor.set(event, self.destination, value);
    }
}

/// The first date with a time of day that starts a word.
fn first_time(text: &[u8], searched: usize) -> Option<&[u8]> {
    let starts_word = |at: &usize| *at == 0 || !text[at - 1].is_ascii_alphanumeric();
    (0..text.len().min(searched)).filter(starts_word).find_map(|at| {
        let (time, rest) = LogTime::read_start(&text[at..])?;
        time.has_clock().then(|| &text[at..text.len() - rest.len()])
    })
}

impl Function for Timestamp {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let Some(text) = editor.get_written(event, self.source).map(|value| editor.str(value)) else {
            return;
        };
        let mut datetimes = editor.datetimes.borrow_mut();
        let ticks = match &self.zone {
            Some(zone) => {
                let mut own = datetimes.in_zone(zone.clone());
                let ticks = self.ticks(text, &mut own);
                datetimes.doubts.add(own.doubts);
                ticks
            }
            None => self.ticks(text, &mut datetimes),
        };
        drop(datetimes);
        if let Some(ticks) = ticks {
            self.set(editor, event, ticks);
        }
    }
}
