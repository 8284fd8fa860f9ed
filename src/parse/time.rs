//! Which of an event's values is its time. `docs/time.md` gives the rule.

use std::ops::Range;

use super::json::{Cursor, Malformed};
use super::line_start::LineStart;
use crate::config::DateOrder;
use crate::event::{Datatype, Event, Kind, Names, Slot, Text, TimeName, Value, WellKnown};
use crate::flow::Chunk;
use crate::table::read_long;
use crate::table::time::{
    Arrival, Basis, DATETIME_RANGE, DatetimeReader, Doubts, LogTime, Reading, TICKS_PER_DAY,
};
use crate::ticks::ticks_of;

/// No time is this long, even with the name of its zone.
const TIME_BYTES: usize = 80;

#[derive(Clone, Copy)]
pub struct EventTime {
    pub ticks: i64,
    basis: Basis,
    /// The value that it was read from. Null if it took several.
    pub value: Value,
}

impl EventTime {
    fn new(Reading { ticks, basis }: Reading, value: Value) -> Self {
        Self { ticks, basis, value }
    }
}

pub fn arrival(chunk: &Chunk, part: usize) -> Arrival {
    let part = &chunk.parts[part];
    Arrival { received: part.received, written_by: part.origin.provenance.written_by.map(ticks_of) }
}

/// Reads times as one part of a chunk means them.
#[inline]
pub fn datetime_reader(chunk: &Chunk, part: usize) -> DatetimeReader {
    DatetimeReader::for_source(chunk.rules.zone.clone(), chunk.rules.date_order, arrival(chunk, part))
}

/// In ticks.
#[inline]
pub fn event_time(event: &Event, names: &Names, text: Text, datetimes: &mut DatetimeReader) -> Option<i64> {
    find_time(event, names, text, datetimes).map(|time| time.ticks)
}

/// Leaves in `datetimes` the doubts that bear on the result.
#[inline]
pub fn find_time(
    event: &Event,
    names: &Names,
    text: Text,
    datetimes: &mut DatetimeReader,
) -> Option<EventTime> {
    let has_rule_of_its_own = matches!(event.datatype, Datatype::Cef | Datatype::Leef);
    if let Some(stamp @ Value { kind: Kind::Instant, .. }) = event.stamp
        && !(event.edits.is_time_set || has_rule_of_its_own)
    {
        return Some(EventTime::new(Reading::zoned(stamp.ticks()), stamp));
    }
    let before = datetimes.doubts;
    let find =
        |slot: Option<Slot>| slot.and_then(|slot| event.fields.iter().find(|field| field.slot == slot));
    // A fast path: nothing beats a time with a zone under the best name that any event has had.
    if event.stamp.is_none()
        && !has_rule_of_its_own
        && let Some(field) = find(names.well_known(WellKnown::TIME)).or_else(|| find(names.best_time_name()))
        && field.value.is_written()
        && Some(field.value) != event.hints.header_time
    {
        if let Some(time @ Reading { basis: Basis::Zoned, .. }) =
            datetimes.read_plausible(text.bytes(field.value)).filter(|time| !is_placeholder(time.ticks))
        {
            return Some(EventTime::new(time, field.value));
        }
        datetimes.doubts = before;
    }
    let mut search = Search::new(event, names, text, datetimes);
    if search.present == 0 && event.stamp.is_none() && event.hints.header_time.is_none() {
        return None;
    }
    let time = search.best().or(search.placeholder);
    if datetimes.doubts != before {
        let Doubts { open_orders, labels, .. } = &mut datetimes.doubts;
        let basis = time.map(|time| time.basis);
        *open_orders = (*open_orders).min(before.open_orders + u32::from(basis < Some(Basis::Zoned)));
        *labels = (*labels).min(before.labels + u32::from(basis == Some(Basis::Local)));
    }
    time
}

struct Search<'a> {
    event: &'a Event,
    names: &'a Names,
    text: Text<'a>,
    datetimes: &'a mut DatetimeReader,
    /// A bit for each [`TimeName`] that the event has, and where its first such field is.
    present: u64,
    positions: [u32; TimeName::COUNT],
    /// The first that a field has held. It counts only if nothing else does.
    placeholder: Option<EventTime>,
}

impl<'a> Search<'a> {
    #[inline]
    fn new(event: &'a Event, names: &'a Names, text: Text<'a>, datetimes: &'a mut DatetimeReader) -> Self {
        let (mut present, mut positions) = (0, [0; _]);
        for (position, field) in event.fields.iter().enumerate().rev() {
            let name = names.time_name(field.slot);
            // Many a count has a name like `packets`.
            let may_count = name < TimeName::LIKELY || name == TimeName::LIKELY && may_be_time(field.value);
            if may_count && Some(field.value) != event.hints.header_time {
                present |= 1 << name.0;
                positions[usize::from(name.0)] = position as u32;
            }
        }
        Self { event, names, text, datetimes, present, positions, placeholder: None }
    }

    #[inline]
    fn field(&self, name: TimeName) -> Option<Value> {
        (self.present >> name.0 & 1 == 1)
            .then(|| self.event.fields[self.positions[usize::from(name.0)] as usize].value)
    }

    fn bytes(&self, name: TimeName) -> Option<&'a [u8]> {
        self.field(name).filter(|value| value.is_written()).map(|value| self.text.bytes(value).trim_ascii())
    }

    /// Those of `ranks` that the event has, best first.
    #[inline]
    fn among(&self, ranks: Range<u8>) -> impl Iterator<Item = TimeName> + use<> {
        let mut left = self.present & ((1 << ranks.end) - (1 << ranks.start));
        std::iter::from_fn(move || {
            let name = (left != 0).then(|| TimeName(left.trailing_zeros() as u8))?;
            left &= left - 1;
            Some(name)
        })
    }

    #[inline(never)]
    fn best(&mut self) -> Option<EventTime> {
        let event = self.event;
        if let Some(time) = self.chosen() {
            return Some(time);
        }
        let of_format = match event.datatype {
            Datatype::Cef => self.named(TimeName::CEF),
            Datatype::Leef => self.named(TimeName::LEEF),
            _ => None,
        };
        let is_zoned = |time: &EventTime| time.basis == Basis::Zoned;
        if let Some(time) = of_format.filter(is_zoned).or_else(|| self.read(event.stamp?, TimeName::NONE)) {
            return Some(time);
        }
        // Defender's export gives the time of publishing, and the event in `properties`.
        if self.bytes(TimeName::AZURE) == Some(b"Publish")
            && let Some((_, time)) = self.nested().filter(|(name, _)| TimeName::STRONG.contains(&name.0))
        {
            return Some(time);
        }
        let mut best = of_format;
        for name in self.among(TimeName::STRONG) {
            best = better(best, self.named(name));
            if best.as_ref().is_some_and(is_zoned) {
                return best;
            }
        }
        if self.among(0..TimeName::WEAK.end).nth(1).is_some() {
            best = better(best, self.spread());
        }
        let (kept, header) = match event.hints.header_time {
            Some(kept @ Value { kind: Kind::Instant, .. }) => (Some(kept), None),
            header => (None, header),
        };
        if let Some(header) = header.filter(|_| !best.as_ref().is_some_and(is_zoned)) {
            best = better(best, self.header(header));
            if event.datatype == Datatype::Syslog && !best.as_ref().is_some_and(is_zoned) {
                // A bare number may as well be an id, unless the header bears it out.
                let text = self.text;
                let is_likely = |time: &EventTime| {
                    text.bytes(time.value).iter().any(|byte| !byte.is_ascii_digit())
                        || best.is_none_or(|header| time.ticks.abs_diff(header.ticks) <= TICKS_PER_DAY as u64)
                };
                best = better(best, self.in_message().filter(is_zoned).filter(is_likely));
            }
        }
        best.or_else(|| self.plain(kept?)).or_else(|| self.last_resort())
    }

    /// What a pipeline has set.
    #[inline]
    fn chosen(&mut self) -> Option<EventTime> {
        let value =
            self.field(TimeName::SET).or(self.event.stamp).filter(|_| self.event.edits.is_time_set)?;
        let ticks = match value.kind {
            Kind::Instant => value.ticks(),
            _ if value.is_written() => self.datetimes.read_chosen(self.text.bytes(value).trim_ascii())?,
            _ => return None,
        };
        Some(EventTime::new(Reading::zoned(ticks), Value::NULL))
    }

    #[inline]
    fn header(&mut self, value: Value) -> Option<EventTime> {
        if self.event.hints.is_year_first && !self.datetimes.has_order() {
            return Some(EventTime::new(
                self.datetimes.read_in_order(self.text.bytes(value), DateOrder::Ymd)?,
                value,
            ));
        }
        self.plain(value)
    }

    fn named(&mut self, name: TimeName) -> Option<EventTime> {
        let time = self.read(self.field(name)?, name)?;
        if is_placeholder(time.ticks) {
            self.placeholder.get_or_insert(time);
            return None;
        }
        Some(time)
    }

    /// A value that the event's other fields say nothing about.
    #[inline]
    fn plain(&mut self, value: Value) -> Option<EventTime> {
        let time = match value.kind {
            Kind::Instant => Reading::zoned(value.ticks()),
            _ if value.is_written() => self.datetimes.read_plausible(self.text.bytes(value).trim_ascii())?,
            _ => return None,
        };
        Some(EventTime::new(time, value))
    }

    fn read(&mut self, value: Value, name: TimeName) -> Option<EventTime> {
        if value.kind == Kind::Json {
            return self.inside(self.text.bytes(value), true).map(|(_, time)| time);
        }
        if !value.is_text() {
            return self.plain(value);
        }
        let mut written = self.text.bytes(value).trim_ascii();
        if self.event.datatype == Datatype::Kv && value.kind == Kind::Untyped {
            written = with_clock(written, self.text.onward(value));
        }
        let pattern = self.bytes(TimeName::LEEF_FORMAT).filter(|_| name == TimeName::LEEF);
        let time = pattern.and_then(|pattern| self.datetimes.read_as_java(written, pattern)).or_else(|| {
            let is_azure =
                self.field(TimeName::AZURE).is_some() && written.iter().take(3).any(|byte| *byte == b'/');
            let known = is_azure.then(|| self.datetimes.read_in_order(written, DateOrder::Mdy)).flatten();
            known.or_else(|| self.in_stated_zone(&[written], name == TimeName::UTC))
        });
        Some(EventTime::new(time?, value))
    }

    /// Reads the text that `parts` make, in the zone that the event states if the text has none.
    fn in_stated_zone(&mut self, parts: &[&[u8]], is_utc: bool) -> Option<Reading> {
        let zone = if is_utc { Some(&b"Z"[..]) } else { self.bytes(TimeName::ZONE) };
        if let ([whole], None) = (parts, zone) {
            return self.datetimes.read_plausible(whole);
        }
        let (mut joined, mut len) = ([0; TIME_BYTES], 0);
        let mut append = |part: &[u8]| {
            joined.get_mut(len..len + part.len())?.copy_from_slice(part);
            len += part.len();
            Some(len)
        };
        let bare_len = parts.iter().try_fold(0, |_, part| append(part))?;
        let has_clock = parts.len() > 1 || parts[0].contains(&b':');
        let zoned_len = zone.filter(|_| has_clock).and_then(|zone| append(b" ").and(append(zone)));
        let zoned = zoned_len.and_then(|len| self.datetimes.read_plausible(&joined[..len]));
        zoned.or_else(|| self.datetimes.read_plausible(&joined[..bare_len]))
    }

    /// From one field that holds a date and another that holds a time of day.
    fn spread(&mut self) -> Option<EventTime> {
        let values = || self.among(0..TimeName::WEAK.end).filter_map(|name| self.bytes(name));
        let (separator, clock) = values().find_map(|value| match value {
            [_, b':', ..] | [_, _, b':', ..] => Some((b" ", value)),
            [_, _, _, _, _, _] if value.iter().all(u8::is_ascii_digit) => Some((b"T", value)),
            _ => None,
        })?;
        let date = values()
            .find(|value| *value != clock && LogTime::read(value).is_some_and(|date| !date.has_clock()))?;
        // The format's rule, whatever the server's own zone.
        let is_utc = self.event.datatype == Datatype::Elff && !self.event.hints.is_local_time;
        Some(EventTime::new(self.in_stated_zone(&[date, separator, clock], is_utc)?, Value::NULL))
    }

    /// The time that an application has put at the start of its syslog message.
    #[inline]
    fn in_message(&mut self) -> Option<EventTime> {
        let message = self.field(TimeName::TEXT).filter(|value| value.is_text())?;
        // A relay may have left the sender's whole header there.
        let may_start_with_time = match self.text.bytes(message) {
            // A row of values, as PAN-OS sends.
            [_, b',', ..] => false,
            text => matches!(text, [b'0'..=b'9', ..] | [b'[' | b'<', b'0'..=b'9', ..]),
        };
        may_start_with_time.then(|| self.in_line(message))?
    }

    fn in_line(&mut self, line: Value) -> Option<EventTime> {
        let span = LineStart::read(self.text.bytes(line))?.time;
        self.plain(line.part(Kind::Untyped, span.start, span.end))
    }

    /// Every field of a name that many share.
    fn all(&self, name: TimeName) -> impl Iterator<Item = Value> + use<'a> {
        let (names, fields) =
            (self.names, if self.field(name).is_some() { &self.event.fields[..] } else { &[] });
        fields.iter().filter(move |field| names.time_name(field.slot) == name).map(|field| field.value)
    }

    fn nested(&mut self) -> Option<(TimeName, EventTime)> {
        let objects = self.all(TimeName::NEST).filter(|object| object.kind == Kind::Json);
        objects.filter_map(|object| self.inside(self.text.bytes(object), true)).min_by_key(|(name, _)| *name)
    }

    fn last_resort(&mut self) -> Option<EventTime> {
        let nested = self.nested();
        let nested_before = |end: TimeName| nested.filter(|(name, _)| *name < end).map(|(_, time)| time);
        nested_before(TimeName(TimeName::WEAK.start))
            .or_else(|| self.among(TimeName::WEAK).find_map(|name| self.named(name)))
            .or_else(|| self.in_line(self.field(TimeName::TEXT).filter(|line| line.is_text())?))
            .or_else(|| {
                self.all(TimeName::LIKELY).filter(|value| may_be_time(*value)).find_map(|value| {
                    self.read(value, TimeName::LIKELY).filter(|time| self.is_past(time.ticks, time.basis))
                })
            })
            .or_else(|| nested_before(TimeName::NONE))
    }

    /// A name that only sounds like a time needs a value that looks like the event's.
    fn is_past(&self, ticks: i64, basis: Basis) -> bool {
        basis > Basis::Date && self.datetimes.is_past(ticks)
    }

    /// The best time among an object's members, such as MongoDB's `{"$date":…}`. If `goes_deeper`, a member that is
    /// named for a time or an event may hold it in turn.
    #[inline(never)]
    fn inside(&mut self, object: &[u8], goes_deeper: bool) -> Option<(TimeName, EventTime)> {
        let (mut cursor, mut deeper) = (Cursor::new(object), None);
        let (mut best, mut fraction): (Option<(TimeName, EventTime)>, _) = (None, 0);
        let read = cursor.object(|cursor, name| {
            let (value, text) = (cursor.value()?, cursor.text());
            // Log4j's `instant` has it beside `epochSecond`.
            if text.bytes(name) == b"nanoOfSecond" && value.kind == Kind::Number {
                fraction = read_long(text.bytes(value)).map_or(0, |nanos| nanos.clamp(0, 999_999_999) / 100);
            }
            if goes_deeper && deeper.is_none() && value.kind == Kind::Json {
                let (written, rank) = (text.bytes(name), TimeName::of(text.bytes(name)));
                if TimeName::STRONG.contains(&rank.0)
                    || rank == TimeName::NEST
                    || written.ends_with(b"_event")
                {
                    deeper = self
                        .inside(text.bytes(value), false)
                        .filter(|(name, _)| TimeName::STRONG.contains(&name.0));
                }
            }
            if may_be_time(value)
                && let name = TimeName::of(text.bytes(name))
                && (name.0 < TimeName::WEAK.end || name == TimeName::LIKELY)
                && best.is_none_or(|(known, _)| name < known)
                && let Some(time) = self.datetimes.read_plausible(text.bytes(value))
                && (name != TimeName::LIKELY || self.is_past(time.ticks, time.basis))
            {
                best = Some((name, EventTime::new(time, Value::NULL)));
            }
            Ok::<_, Malformed>(())
        });
        read.ok()
            .and(best.or(deeper))
            .map(|(name, time)| (name, EventTime { ticks: time.ticks + fraction, ..time }))
    }
}

/// In `time=2026-03-01 10:00:00` a space has ended the value too soon. `onward` is the text from the date on.
fn with_clock<'a>(date: &'a [u8], onward: &'a [u8]) -> &'a [u8] {
    let goes_on = matches!(onward.get(date.len()..), Some([b' ', b'0'..=b'9', ..]));
    match goes_on.then(|| LogTime::read_start(onward)).flatten() {
        Some((time, rest)) if time.has_clock() => &onward[..onward.len() - rest.len()],
        _ => date,
    }
}

/// The zero of Unix, and that of Go and .NET, which stand for a time that was never set.
#[inline]
fn is_placeholder(ticks: i64) -> bool {
    ticks == 0 || ticks == *DATETIME_RANGE.start()
}

fn may_be_time(value: Value) -> bool {
    (Kind::Number..Kind::Json).contains(&value.kind) && (10..TIME_BYTES).contains(&value.len())
}

/// Of two that say as much, the first.
#[inline]
fn better(first: Option<EventTime>, second: Option<EventTime>) -> Option<EventTime> {
    if second.map(|time| time.basis) > first.map(|time| time.basis) { second } else { first }
}
