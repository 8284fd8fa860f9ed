//! The `timestamp` function: sets the event's time from a text.

use anyhow::Result;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use super::Function;
use crate::config;
use crate::event::{Event, Value};
use crate::pipeline::editor::Editor;
use crate::pipeline::expr::{Haystack, JsRegex, Matcher};
use crate::pipeline::field_name::Name;
use crate::table::time::{DatetimeReader, LogTime};

/// A time is looked for only near the start of a long text.
const SEARCHED_BYTES: usize = 150;

pub struct Timestamp {
    source: Name,
    matcher: Option<Matcher>,
    format: Option<String>,
    /// The source's own if unset.
    zone: Option<Option<TimeZone>>,
}

impl Timestamp {
    pub fn new(
        source: Name,
        regex: &Option<String>,
        format: &Option<String>,
        zone: &Option<String>,
    ) -> Result<Self> {
        // `%L` is milliseconds, as Cribl's formats spell them. jiff cannot read `%Z`, but what follows a format is read.
        let format =
            format.as_ref().map(|format| format.trim_end_matches("%Z").trim_end().replace("%L", "%f"));
        format.as_ref().map(|format| strtime::format(format, &jiff::ZonedDateTime::now())).transpose()?;
        Ok(Self {
            source,
            matcher: regex
                .as_deref()
                .map(JsRegex::parse)
                .transpose()?
                .map(|parsed| Matcher::new(parsed.regex)),
            format,
            zone: zone.as_deref().map(config::time_zone).transpose()?,
        })
    }

    fn ticks(&self, mut text: &str, reader: &mut DatetimeReader) -> Option<i64> {
        if let Some(matcher) = &self.matcher {
            let (start, end) =
                matcher.groups(Haystack::new(text), 0, |groups| groups.get(1).or(groups.get(0)))??;
            text = &text[start..end];
        }
        if let Some(format) = &self.format {
            let time = reader.read_as(text.trim_start().as_bytes(), format, self.zone.is_none());
            return time.map(|time| time.ticks);
        }
        reader.read(text.trim().as_bytes()).or_else(|| reader.read(first_time(text.as_bytes())?))
    }
}

/// The first date with a time of day that starts a word.
fn first_time(text: &[u8]) -> Option<&[u8]> {
    let starts_word = |at: &usize| *at == 0 || !text[at - 1].is_ascii_alphanumeric();
    (0..text.len().min(SEARCHED_BYTES)).filter(starts_word).find_map(|at| {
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
        if let Some(ticks) = ticks {
            (event.stamp, event.edits.is_time_set) = (Some(Value::instant(ticks)), true);
            let own = editor.slot(Name::TIME);
            event.fields.retain(|field| field.slot != own);
        }
    }
}
