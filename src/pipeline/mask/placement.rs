//! Decides which tokens a match changes when it is not inside one. In loose text it is replaced as it stands. In JSON,
//! CSV and XML only the inside of a token is ever edited, so the text stays in its format.

use std::ops::Range;

use super::document::{Document, Edits, Token};
use super::escaping::Escaping;

/// What to do with a change that does not keep the structure between the values that it runs over.
#[derive(Clone, Copy, PartialEq)]
pub enum Overrun {
    Ignore,
    /// Make it if it touches only one value.
    OneValue,
    EveryValue,
}

/// Only JSON such as `{}` has no tokens.
pub fn is_strict_at(document: &Document, at: usize) -> bool {
    let tokens = &document.tokens;
    let index = tokens.partition_point(|token| token.decoded.end() <= at);
    tokens.get(index).or(tokens.last()).is_none_or(|token| token.is_strict)
}

/// Makes edits of a match in the decoded text. Unless `is_wide`, only selected tokens get any.
pub fn place(
    document: &Document,
    mut hit: Range<usize>,
    replacement: &str,
    overrun: Overrun,
    is_wide: bool,
    edits: &mut Edits,
) {
    let (decoded, is_strict) = (document.decoded(), is_strict_at(document, hit.start));
    hit.end = past_inner_quote(document, &hit);
    let Some((old, new)) = change(decoded, &hit, replacement) else { return };
    let may_edit = |token: &Token| is_wide || token.is_selected;
    if let Some(token) = document.holder(&old).map(|holder| &document.tokens[holder]) {
        let unquoted = new.strip_prefix('"').and_then(|new| new.strip_suffix('"'));
        let new = unquoted.filter(|_| is_strict && token.escaping == Escaping::JsonLiteral).unwrap_or(new);
        return edits.extend(may_edit(token).then_some((old, new)));
    }
    let values = document.tokens[document.overlapped(&old)].iter().filter(|token| !token.is_name);
    let part = |token: &Token| token.decoded.start().max(old.start)..token.decoded.end().min(old.end);
    if let Some(parts) = split_as(decoded, &old, values.clone().map(part), new) {
        let parts = values.zip(parts).filter(|(token, new)| may_edit(token) && decoded[part(token)] != **new);
        edits.extend(parts.map(|(token, new)| (part(token), new)));
    } else if !is_strict {
        edits.extend(is_wide.then_some((old.clone(), new)));
    } else if overrun == Overrun::EveryValue || overrun == Overrun::OneValue && values.clone().count() == 1 {
        edits.extend(values.filter(|token| may_edit(token)).map(|token| (part(token), as_value(new, token))));
    }
}

/// A pattern such as `"key":"[^"]*"` takes a quote inside the value for its end. Returns where it meant to end.
fn past_inner_quote(document: &Document, hit: &Range<usize>) -> usize {
    let decoded = document.decoded().as_bytes();
    let last = document.tokens[document.overlapped(hit)].last();
    let Some(value) = last.map(|token| token.decoded.range()).filter(|value| hit.start < value.start) else {
        return hit.end;
    };
    let quote = decoded[value.start - 1];
    match decoded.get(hit.end - 1..=hit.end) {
        _ if hit.end > value.end || !b"\"'".contains(&quote) || decoded.get(value.end) != Some(&quote) => {
            hit.end
        }
        Some([last, _]) if *last == quote => value.end + 1,
        Some([_, next]) if *next == quote => value.end,
        _ => hit.end,
    }
}

/// The part of a match that its replacement does not repeat, and the rest of the replacement.
pub fn change<'a>(text: &str, found: &Range<usize>, new: &'a str) -> Option<(Range<usize>, &'a str)> {
    fn shared(old: impl Iterator<Item = char>, new: impl Iterator<Item = char>) -> usize {
        old.zip(new).take_while(|(old, new)| old == new).map(|(old, _)| old.len_utf8()).sum()
    }
    let old = &text[found.clone()];
    let before = shared(old.chars(), new.chars());
    let after = shared(old[before..].chars().rev(), new[before..].chars().rev());
    (old != new).then(|| (found.start + before..found.end - after, &new[before..new.len() - after]))
}

/// A new text for each of the `values` in `old`, if `new` repeats all that stands between them.
fn split_as<'a>(
    text: &'a str,
    old: &Range<usize>,
    values: impl Iterator<Item = Range<usize>> + Clone,
    new: &'a str,
) -> Option<impl Iterator<Item = &'a str>> {
    let is_filled = values.clone().next()?.start == old.start && values.clone().last()?.end == old.end;
    let gaps = values.clone().zip(values.skip(1)).map(|(value, next)| Some(&text[value.end..next.start]));
    let parts = gaps.chain([None]).scan(new, |rest, gap| {
        let Some(gap) = gap else { return Some(Some(*rest)) };
        let split = rest.split_once(gap);
        *rest = split.map_or("", |(_, after)| after);
        Some(split.map(|(part, _)| part))
    });
    (is_filled && parts.clone().all(|part| part.is_some())).then(|| parts.flatten())
}

/// What a replacement for a JSON pair has for its value.
fn as_value<'a>(new: &'a str, token: &Token) -> &'a str {
    if !matches!(token.escaping, Escaping::JsonString | Escaping::JsonLiteral) {
        return new;
    }
    new.rsplit_once("\":").map_or(new, |(_, value)| value).trim_end_matches(',').trim_matches('"')
}
