//! `new Date`, and the `C.Time` functions with their d3 formats.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::arguments::Arguments;
use super::date::{parse, timestamp};
use super::error::CompileError;
use super::value::Val;

/// Rounded to microseconds, since a float holds 0.123 s as a little less.
fn from_seconds(seconds: Val<'_>) -> Option<Timestamp> {
    let micros = match seconds {
        Val::Date(millis) => return timestamp(millis),
        Val::Null | Val::Str("") => return None,
        _ => (seconds.to_number() * 1e6).round(),
    };
    Timestamp::from_microsecond(micros.is_finite().then_some(micros as i64)?).ok()
}

pub fn new_date(call: Arguments<'_>) -> Option<Val<'_>> {
    let millis = call.string().map_or_else(|| call.number(0), parse);
    Some(Val::Date(timestamp(millis).map_or(f64::NAN, |time| time.as_millisecond() as f64)))
}

/// Turns a d3 time format into jiff's.
pub fn translate_format(format: &str, is_for_parsing: bool) -> Result<String, CompileError> {
    let (mut out, mut chars) = (String::new(), format.chars().peekable());
    while let Some(c) = chars.next() {
        out.push(c);
        if c != '%' {
            continue;
        }
        out.extend(chars.next_if(|padding| "-_0".contains(*padding)));
        match chars.next() {
            Some('L') => out.push_str("3f"),
            Some('f') => out.push_str(if is_for_parsing { "f" } else { "6f" }),
            Some('Z') => out.push('z'),
            Some(same) if "aAbBdegGHIjmMpsSuUVwWyYz%".contains(same) => out.push(same),
            other => {
                let token = String::from_iter(other);
                return Err(CompileError::new(format!("`%{token}` is not supported in a time format")));
            }
        }
    }
    Ok(out)
}

/// UTC, unless the third argument is false.
fn zone(call: Arguments<'_>) -> TimeZone {
    if call.optional(2).is_none_or(Val::is_truthy) { TimeZone::UTC } else { TimeZone::system() }
}

pub fn strftime(call: Arguments<'_>) -> Option<Val<'_>> {
    let time = from_seconds(call.value(0))?.to_zoned_datetime(zone(call));
    let mut out = bumpalo::collections::String::with_capacity_in(32, call.arena);
    BrokenDownTime::from(&time).format(call.text(1)?, jiff::fmt::StdFmtWrite(&mut out)).ok()?;
    Some(Val::Str(out.into_bump_str()))
}

pub fn strptime(call: Arguments<'_>) -> Option<Val<'_>> {
    let time = parse_with(call.text(1)?, call.text(0)?, &zone(call));
    Some(time.map_or(Val::Null, |time| Val::Date(time.as_millisecond() as f64)))
}

fn parse_with(format: &str, text: &str, zone: &TimeZone) -> Option<Timestamp> {
    // d3 has one token for `+0100`, `+01:00` and `Z`, and jiff does not.
    let parts = BrokenDownTime::parse(format, text).ok().or_else(|| {
        let text = text.strip_suffix('Z').map_or_else(|| text.to_owned(), |start| format!("{start}+00:00"));
        BrokenDownTime::parse(format.replace("%z", "%:z"), text).ok()
    })?;
    if let Some(time) = parts.timestamp() {
        return Some(time);
    }
    let date = parts.to_date().or_else(|_| {
        let year = parts.year().unwrap_or_else(|| zone.to_datetime(Timestamp::now()).year());
        civil::Date::new(year, parts.month().unwrap_or(1), parts.day().unwrap_or(1))
    });
    let time = date.ok()?.to_datetime(parts.to_time().ok()?);
    parts.offset().map_or_else(|| zone.to_timestamp(time), |offset| offset.to_timestamp(time)).ok()
}

pub fn check_zone(name: &str) -> Result<(), CompileError> {
    let refusal = |_| CompileError::new(format!("`{name}` is not a time zone such as Europe/Paris"));
    TimeZone::get(name).map(drop).map_err(refusal)
}

/// Moves a time in seconds or milliseconds by the difference between two zones' clocks, and gives milliseconds.
pub fn adjust_zone(call: Arguments<'_>) -> Option<Val<'_>> {
    // As seconds, this would be after the year 5000.
    const LEAST_MILLIS: f64 = 1e11;
    let time =
        if call.number(0) >= LEAST_MILLIS { timestamp(call.number(0)) } else { from_seconds(call.value(0)) }?;
    let offset = |at| Some(i64::from(TimeZone::get(call.text(at)?).ok()?.to_offset(time).seconds()));
    let from = if call.optional(2).is_some() { offset(2)? } else { 0 };
    Some(Val::Number((time.as_millisecond() + (offset(1)? - from) * 1000) as f64))
}
