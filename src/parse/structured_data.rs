//! RFC 5424's structured data, as JSON: `[id a="1"]` becomes `{"id":{"a":"1"}}`.

use std::io::Write;

use super::byte_search::find;
use super::parsing::skip_spaces;
use crate::event::write_json_string;

/// Replaces `json` with the elements at `at`, and returns where they end. `None` if there is no whole one.
pub(super) fn write_json(text: &[u8], mut at: usize, json: &mut Vec<u8>) -> Option<usize> {
    json.clear();
    let (mut whole_len, mut ids) = (0, Keys::default());
    while text.get(at) == Some(&b'[') {
        json.push(if json.is_empty() { b'{' } else { b',' });
        let Some(end) = element(text, at + 1, &mut ids, json) else { break };
        (at, whole_len) = (end, json.len());
    }
    json.truncate(whole_len);
    json.push(b'}');
    (whole_len > 0).then_some(at)
}

/// The keys of one object. A name that comes again is numbered, as in pairs, since the service keeps only one of a key.
#[derive(Default)]
struct Keys<'a> {
    /// So many need no allocation.
    first: [&'a [u8]; 32],
    len: usize,
    others: foldhash::HashMap<&'a [u8], usize>,
}

impl<'a> Keys<'a> {
    fn write(&mut self, name: &'a [u8], json: &mut Vec<u8>) {
        let mut earlier = self.first[..self.len].iter().filter(|known| **known == name).count();
        match self.first.get_mut(self.len) {
            Some(free) => (*free, self.len) = (name, self.len + 1),
            None => earlier += *self.others.entry(name).and_modify(|count| *count += 1).or_default(),
        }
        write_json_string(name, json);
        if earlier > 0 {
            json.pop();
            _ = write!(json, "#{}\"", earlier + 1);
        }
    }
}

fn element<'a>(text: &'a [u8], start: usize, ids: &mut Keys<'a>, json: &mut Vec<u8>) -> Option<usize> {
    let id = name_at(text, start)?;
    let mut names = Keys::default();
    ids.write(id, json);
    json.extend_from_slice(b":{");
    let (mut at, mut is_in_list) = (skip_spaces(text, start + id.len()), false);
    while *text.get(at)? != b']' {
        let name = name_at(text, at)?;
        let value_start = at + name.len() + 2;
        text.get(value_start - 2..value_start).filter(|between| *between == b"=\"")?;
        let close = closing_quote(text, value_start)?;
        at = skip_spaces(text, close + 1);

        // A name may come several times in a row, and its values then make a list.
        let is_repeated = text[at..].strip_prefix(name).is_some_and(|rest| rest.starts_with(b"="));
        json.extend((json.last() != Some(&b'{')).then_some(b','));
        if !is_in_list {
            names.write(name, json);
            json.extend_from_slice(if is_repeated { b":[" } else { b":" });
        }
        write_value(&text[value_start..close], json);
        json.extend((is_in_list && !is_repeated).then_some(b']'));
        is_in_list = is_repeated;
    }
    json.push(b'}');
    Some(at + 1)
}

fn name_at(text: &[u8], start: usize) -> Option<&[u8]> {
    let end = find(text, start..text.len(), [b' ', b'=', b']', b'"']);
    (end > start).then(|| &text[start..end])
}

fn closing_quote(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

fn write_value(mut value: &[u8], json: &mut Vec<u8>) {
    let is_escape = |pair: &[u8]| matches!(pair, [b'\\', b'"' | b'\\' | b']']);
    let (start, mut from) = (json.len(), 0);
    loop {
        let escape = value[from..].windows(2).position(is_escape).map(|at| from + at);
        // Each piece is written as a string, and joins the last where their quotes meet.
        let seam = json.len();
        write_json_string(&value[..escape.unwrap_or(value.len())], json);
        if seam > start {
            json.drain(seam - 1..=seam);
        }
        let Some(escape) = escape else { return };
        (value, from) = (&value[escape + 1..], 1);
    }
}
