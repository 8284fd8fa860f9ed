//! The methods that are common enough to be compiled. On a value of another type, each gives nothing.

use std::ops::RangeInclusive;

use super::arguments::{Arguments, Builtin};
use super::date;
use super::operators::{are_identical, concatenate};
use super::regex_methods::{self, found_at, position, split_limit};
use super::text::{self, MAX_STRING_BYTES, is_space};
use super::value::{Val, list};

/// How many arguments a call may have, and what it does.
pub type BuiltinSignature = (RangeInclusive<usize>, Builtin);

/// Tells apart the methods that have a fast path.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    StartsWith,
    EndsWith,
    Includes,
    ChangeCase(Case),
    Other,
}

#[derive(Clone, Copy, Debug)]
pub enum Case {
    Lower,
    Upper,
}

impl Method {
    pub fn named(name: &str) -> Self {
        match name {
            "startsWith" => Self::StartsWith,
            "endsWith" => Self::EndsWith,
            "includes" => Self::Includes,
            "toLowerCase" => Self::ChangeCase(Case::Lower),
            "toUpperCase" => Self::ChangeCase(Case::Upper),
            _ => Self::Other,
        }
    }
}

pub fn find(name: &str) -> Option<BuiltinSignature> {
    Some(match name {
        "includes" => (1..=2, includes),
        "indexOf" => (1..=2, index_of),
        "lastIndexOf" => (1..=1, last_index_of),
        "startsWith" => (1..=2, |call| Some(Val::Bool(tail(call)?.starts_with(call.text(1)?)))),
        "endsWith" => (1..=1, |call| Some(Val::Bool(call.string()?.ends_with(call.text(1)?)))),
        "slice" => (0..=2, slice),
        "substring" => (0..=2, substring),
        "substr" => (0..=2, substr),
        "pop" => (0..=0, |call| call.value(0).items(call.arena)?.last().copied()),
        "shift" => (0..=0, |call| call.value(0).items(call.arena)?.first().copied()),
        "split" => (0..=2, split),
        "join" => (0..=1, join),
        "concat" => (0..=usize::MAX, concat),
        "replace" => (2..=2, |call| replace(call, 1)),
        "replaceAll" => (2..=2, |call| replace(call, usize::MAX)),
        "toLowerCase" => (0..=0, |call| change_case(call, str::make_ascii_lowercase, str::to_lowercase)),
        "toUpperCase" => (0..=0, |call| change_case(call, str::make_ascii_uppercase, str::to_uppercase)),
        "trim" => (0..=0, |call| Some(Val::Str(call.string()?.trim_matches(is_space)))),
        "toString" => (0..=0, |call| call.present_text(0).map(Val::Str)),
        "hasOwnProperty" => (1..=1, has_own_property),
        "getTime" => (0..=0, |call| millis(call).map(Val::Number)),
        "toISOString" => (0..=0, |call| date::to_iso(millis(call)?, call.arena).map(Val::Str)),
        _ => return None,
    })
}

fn clamped(index: i64) -> usize {
    usize::try_from(index.max(0)).unwrap_or(usize::MAX)
}

/// An index that counts from the end if it is negative.
fn relative(index: i64, length: usize) -> usize {
    clamped(if index < 0 { index + length as i64 } else { index }).min(length)
}

/// The string from where its search starts.
fn tail(call: Arguments<'_>) -> Option<&str> {
    let subject = call.string()?;
    Some(&subject[text::offset(subject, clamped(call.integer(2, 0))).0..])
}

/// What an array is searched for. A number is read once, and not for each item.
fn wanted(call: Arguments<'_>) -> Val<'_> {
    call.value(1).as_number().map_or(call.value(1), Val::Number)
}

fn find_item<'a>(call: Arguments<'a>, is_wanted: impl Fn(Val<'a>) -> bool) -> Option<Option<usize>> {
    let items = call.value(0).items(call.arena)?;
    Some((relative(call.integer(2, 0), items.len())..items.len()).find(|&index| is_wanted(items[index])))
}

fn includes(call: Arguments<'_>) -> Option<Val<'_>> {
    if let Some(tail) = tail(call) {
        return Some(Val::Bool(tail.contains(call.text(1)?)));
    }
    let is_nan = |value| matches!(value, Val::Number(number) if number.is_nan());
    let wanted = wanted(call);
    let found = find_item(call, |item| are_identical(item, wanted) || (is_nan(item) && is_nan(wanted)))?;
    Some(Val::Bool(found.is_some()))
}

fn index_of(call: Arguments<'_>) -> Option<Val<'_>> {
    let (Some(subject), Some(tail)) = (call.string(), tail(call)) else {
        let wanted = wanted(call);
        return find_item(call, |item| are_identical(item, wanted)).map(found_at);
    };
    let found = memchr::memmem::find(tail.as_bytes(), call.text(1)?.as_bytes());
    Some(position(subject, found.map(|offset| subject.len() - tail.len() + offset)))
}

fn last_index_of(call: Arguments<'_>) -> Option<Val<'_>> {
    if let Some(subject) = call.string() {
        return Some(position(subject, subject.rfind(call.text(1)?)));
    }
    let (items, wanted) = (call.value(0).items(call.arena)?, wanted(call));
    Some(found_at(items.iter().rposition(|&item| are_identical(item, wanted))))
}

fn slice(call: Arguments<'_>) -> Option<Val<'_>> {
    let bounds = |length| (relative(call.integer(1, 0), length), relative(call.integer(2, i64::MAX), length));
    if let Some(subject) = call.string() {
        let (start, end) = bounds(text::length(subject));
        return text::slice(subject, start, end, call.arena).map(Val::Str);
    }
    let items = call.value(0).items(call.arena)?;
    let (start, end) = bounds(items.len());
    Some(Val::Array(items.get(start..end).unwrap_or_default()))
}

fn substring(call: Arguments<'_>) -> Option<Val<'_>> {
    let (one, other) = (clamped(call.integer(1, 0)), clamped(call.integer(2, i64::MAX)));
    text::slice(call.string()?, one.min(other), one.max(other), call.arena).map(Val::Str)
}

fn substr(call: Arguments<'_>) -> Option<Val<'_>> {
    let subject = call.string()?;
    let start = relative(call.integer(1, 0), text::length(subject));
    text::slice(subject, start, start.saturating_add(clamped(call.integer(2, i64::MAX))), call.arena)
        .map(Val::Str)
}

fn split(call: Arguments<'_>) -> Option<Val<'_>> {
    let (subject, limit, arena) = (call.string()?, split_limit(call.optional(2)), call.arena);
    let pieces = match call.optional(1).map(|separator| separator.to_str(arena)) {
        None => list([Val::Str(subject)].into_iter().take(limit), arena),
        Some("") => list(subject.matches(|_| true).map(Val::Str).take(limit), arena),
        Some(separator) => list(subject.split(separator).map(Val::Str).take(limit), arena),
    };
    pieces.map(Val::Array)
}

fn join(call: Arguments<'_>) -> Option<Val<'_>> {
    let separator = call.optional(1).unwrap_or(Val::Str(",")).text(call.arena)?;
    call.value(0).join(separator, call.arena).map(Val::Str)
}

fn concat(call: Arguments<'_>) -> Option<Val<'_>> {
    if !call.value(0).is_array() {
        return call.string().and_then(|_| concatenate(call.values, call.arena));
    }
    let lists =
        call.values.iter().map(|value| value.items(call.arena).unwrap_or(std::slice::from_ref(value)));
    list(lists.flatten().copied(), call.arena).map(Val::Array)
}

fn replace(call: Arguments<'_>, limit: usize) -> Option<Val<'_>> {
    let subject = call.string()?;
    let matches = subject.match_indices(call.text(1)?).map(|(start, found)| start..start + found.len());
    regex_methods::replace(subject, matches.take(limit), call.text(2)?, None, call.arena)
}

#[inline(always)]
fn change_case(call: Arguments<'_>, ascii: fn(&mut str), unicode: fn(&str) -> String) -> Option<Val<'_>> {
    let subject = call.string().filter(|subject| subject.len() <= MAX_STRING_BYTES)?;
    if !subject.is_ascii() {
        return text::collect(unicode(subject).chars(), call.arena).map(Val::Str);
    }
    let copy = call.arena.alloc_str(subject);
    ascii(copy);
    Some(Val::Str(copy))
}

fn has_own_property(call: Arguments<'_>) -> Option<Val<'_>> {
    let subject = Some(call.value(0)).filter(|subject| !subject.is_nullish())?;
    Some(Val::Bool(!matches!(subject.member(call.text(1)?, call.arena), Val::Undefined)))
}

fn millis(call: Arguments<'_>) -> Option<f64> {
    if let Val::Date(millis) = call.value(0) { Some(millis) } else { None }
}
