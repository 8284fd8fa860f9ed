//! Which of an event's values is its time.

use crate::event::{Datatype, Event, Kind, Names, Text, Value, WellKnown, WellKnownPositions};
use crate::table::time::DatetimeReader;

/// In ticks: the first that parses of the format's own time and the fields that usually hold one.
#[inline]
pub fn event_time(event: &Event, names: &Names, text: Text, datetimes: &mut DatetimeReader) -> Option<i64> {
    let mut read = |value: Value| match value.kind {
        Kind::Instant => Some(value.ticks()),
        _ => datetimes.read(text.bytes(value).trim_ascii()),
    };
    let own = match event.datatype {
        Datatype::Cef => event.get(names, WellKnown::CEF_TIME),
        Datatype::Leef => event.get(names, WellKnown::LEEF_TIME),
        _ => None,
    };
    if let Some(ticks) = own.and_then(&mut read).or_else(|| read(event.stamp?)) {
        return Some(ticks);
    }
    let positions = WellKnownPositions::find(names, event.fields.iter().map(|field| field.slot));
    let field = |name| Some(event.fields[positions.of(name)?].value);
    let whole = WellKnown::TIMES.into_iter().filter_map(field).find_map(read);
    whole.or_else(|| spread_time(event.datatype, |name| Some(text.bytes(field(name)?)), datetimes))
}

/// From the fields `date` and `time`, with `tz` if that is an offset.
fn spread_time<'a>(
    datatype: Datatype,
    field: impl Fn(WellKnown) -> Option<&'a [u8]>,
    datetimes: &mut DatetimeReader,
) -> Option<i64> {
    let zone: &[u8] = match datatype {
        Datatype::Json => return None,
        // The format's rule, whatever the server's own zone.
        Datatype::Elff => b"Z",
        _ => field(WellKnown::OFFSET).filter(|zone| matches!(zone, [b'+' | b'-', ..])).unwrap_or_default(),
    };
    let (mut joined, mut len) = ([0; 48], 0);
    for part in [field(WellKnown::DATE)?, b" ", field(WellKnown::CLOCK)?, zone] {
        joined.get_mut(len..len + part.len())?.copy_from_slice(part);
        len += part.len();
    }
    datetimes.read(&joined[..len])
}
