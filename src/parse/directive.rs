//! The lines that name the values of later ones: ELFF's `#Fields:`, Zeek's `#fields` and `#types`, and the line of
//! bare names that starts a file of AWS flow logs.

use super::cloud_logs::{CLOUDFRONT, VPC_FLOW};
use super::declared::snake_case;
use super::delimited::line_end;
use super::header::distinct_names;
use crate::config::{FieldType, Parser, ParserKind};
use crate::flow::Header;

/// The header from the line at `start` on, if that line gives one. `current` is the one before.
#[inline]
pub(super) fn directive(
    parser: &Parser,
    text: &[u8],
    start: usize,
    current: Option<&Header>,
) -> Option<Header> {
    let line = || &text[start..line_end(text, start)];
    match text.get(start)? {
        b'#' if let Some(list) = list_after(b"#Fields", line()) => {
            let header = fields(parser, list);
            let has_local_clock = header.names.iter().any(|name| name == "time-local");
            let said = says_local_time(&text[..start]).or(current.map(|current| current.is_local_time));
            Some(Header { is_local_time: has_local_clock || said == Some(true), ..header })
        }
        b'#' if let Some(is_local_time) = says_local_time(line()) => {
            Some(Header { is_local_time, ..current?.clone() })
        }
        b'#' => {
            let types = list_after(b"#types", line())?.split('\t').map(zeek_type).collect();
            Some(Header { types, ..current?.clone() })
        }
        b'a'..=b'z' if may_have_bare_names(parser, current) => bare_names(parser, line()),
        _ => None,
    }
}

/// The header in force at the end of `text`, if it is a new one.
pub(super) fn last_header(parser: &Parser, text: &[u8], current: Option<&Header>) -> Option<Header> {
    let lead: &[u8] = if may_have_bare_names(parser, current) { b"\n" } else { b"\n#" };
    let starts =
        std::iter::once(0).chain(memchr::memmem::find_iter(text, lead).map(|line_break| line_break + 1));
    starts.fold(None, |last, start| directive(parser, text, start, last.as_ref().or(current)).or(last))
}

#[inline]
fn may_have_bare_names(parser: &Parser, current: Option<&Header>) -> bool {
    parser.follow_header
        || parser.kind == ParserKind::Auto
            && current.is_none_or(|header| header.format.as_deref() == Some(VPC_FLOW))
}

fn list_after<'a>(word: &[u8], line: &'a [u8]) -> Option<std::borrow::Cow<'a, str>> {
    let (found, [b':' | b'\t', list @ ..]) = line.split_at_checked(word.len())? else { return None };
    found.eq_ignore_ascii_case(word).then(|| String::from_utf8_lossy(list))
}

fn fields(parser: &Parser, list: impl AsRef<str>) -> Header {
    let list = list.as_ref();
    // Exchange has commas.
    let delimiter =
        [',', ';', '|'].into_iter().find(|delimiter| list.contains(*delimiter) && !list.contains('\t'));
    let written: Vec<&str> = match delimiter {
        Some(delimiter) => list.split(delimiter).map(str::trim).collect(),
        None => list.split_ascii_whitespace().collect(),
    };
    let format = written.contains(&"x-edge-location").then(|| CLOUDFRONT.to_owned());
    let spelt = |name: &&str| if parser.follow_header { snake_case(name) } else { (*name).to_owned() };
    let names = distinct_names(written.iter().map(spelt));
    Header { names, delimiter, is_directive: delimiter.is_some(), format, ..Header::default() }
}

/// Whether the directives at the end of `text` have Windows Firewall's `#Time Format: Local`. `None` if they
/// name no format.
fn says_local_time(text: &[u8]) -> Option<bool> {
    const DIRECTIVES: usize = 5;
    let lines = text.trim_ascii_end().rsplit(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let mut directives = lines.take(DIRECTIVES).take_while(|line| line.starts_with(b"#"));
    directives
        .find_map(|line| list_after(b"#Time Format", line))
        .map(|format| format.trim().eq_ignore_ascii_case("Local"))
}

/// A line of names, of which the format knows most.
fn bare_names(parser: &Parser, line: &[u8]) -> Option<Header> {
    let is_name = |word: &[u8]| {
        word.first().is_some_and(u8::is_ascii_lowercase)
            && word.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
    };
    line.trim_ascii_end().split(|byte| *byte == b' ').all(is_name).then_some(())?;
    let format = if parser.follow_header { parser } else { Parser::built_in(VPC_FLOW)? };
    let names = distinct_names(str::from_utf8(line).ok()?.split_ascii_whitespace().map(snake_case));
    let known = names.iter().filter(|name| format.fields.contains(name) || format.types.contains_key(*name));
    // `start`, `end` and `action` are words of prose too.
    let is_sure =
        parser.follow_header || known.clone().any(|name| name.contains('_') || name.ends_with("addr"));
    let is_header = is_sure && names.len() > 1 && 2 * known.count() > names.len();
    is_header.then(|| Header {
        names,
        format: (!parser.follow_header).then(|| VPC_FLOW.into()),
        ..Header::default()
    })
}

fn zeek_type(name: &str) -> FieldType {
    match name {
        "count" | "int" | "port" => FieldType::Long,
        "double" | "interval" => FieldType::Real,
        "bool" => FieldType::Bool,
        "time" => FieldType::Datetime,
        _ => FieldType::String,
    }
}
