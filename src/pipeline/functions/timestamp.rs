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
use crate::table::time::DatetimeReader;
use crate::ticks::ticks_of;

/// A time is looked for only near the start of a long text.
const SEARCHED_BYTES: usize = 150;
/// Finds the spellings that need no `format`.
const USUAL_TIMES: &str = r"/\d{4}[-\/]\d\d[-\/]\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[-+]\d\d:?\d\d)?|\d\d\/\w{3}\/\d{4}(?::\d\d){3}(?: [-+]\d{4})?/";

pub struct Timestamp {
    source: Name,
    matcher: Option<Matcher>,
    usual: regex::Regex,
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
        // Milliseconds, as Cribl's formats spell them.
        let format = format.as_ref().map(|format| format.replace("%L", "%f"));
        format.as_ref().map(|format| strtime::format(format, &jiff::ZonedDateTime::now())).transpose()?;
        Ok(Self {
            source,
            matcher: regex
                .as_deref()
                .map(JsRegex::parse)
                .transpose()?
                .map(|parsed| Matcher::new(parsed.regex)),
            usual: JsRegex::parse(USUAL_TIMES)?.regex,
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
        let Some(format) = &self.format else {
            let start = &text[..text.floor_char_boundary(SEARCHED_BYTES)];
            return reader
                .read(text.trim().as_bytes())
                .or_else(|| reader.read(self.usual.find(start)?.as_str().as_bytes()));
        };
        let (parts, _) = strtime::BrokenDownTime::parse_prefix(format, text.trim_start()).ok()?;
        match parts.to_timestamp() {
            Ok(time) => Some(ticks_of(time)),
            Err(_) => reader.read(parts.to_datetime().ok()?.to_string().as_bytes()),
        }
    }
}

impl Function for Timestamp {
    fn apply(&self, editor: &mut Editor, event: &mut Event) {
        let Some(text) = editor.get_written(event, self.source).map(|value| editor.str(value)) else {
            return;
        };
        let ticks = match &self.zone {
            Some(zone) => self.ticks(text, &mut DatetimeReader::new(zone.clone())),
            None => self.ticks(text, &mut editor.datetimes.borrow_mut()),
        };
        if let Some(ticks) = ticks {
            event.stamp = Some(Value::instant(ticks));
            let own = editor.slot(Name::TIME);
            event.fields.retain(|field| field.slot != own);
        }
    }
}
