//! Tells XML from text that only starts with `<`, such as a syslog priority, HTML or a word in angle brackets.

use super::tags::{Tag, TagKind, Tags, next_in_line, skip_space, trim_end};

const HTML_NAMES: &str = "html head body title meta link script style div span p br hr h1 h2 h3 h4 h5 h6 b i u em \
    strong font center pre img svg iframe ul ol li table tr td th form input button";

/// A quick test, which most lines fail at their first byte or their second.
#[inline(always)]
pub fn may_start(text: &[u8]) -> bool {
    matches!(text, [b'<', b'!' | b'?'.., ..])
}

fn is_html(text: &[u8], tag: Tag) -> bool {
    let name = tag.name(text);
    name.len() <= 6 && HTML_NAMES.split(' ').any(|known| known.as_bytes().eq_ignore_ascii_case(name))
        || name.eq_ignore_ascii_case(b"a") && text[tag.start..tag.end].windows(5).any(|word| word == b"href=")
}

/// Whether the tag opens an element that may have fields. `None` if it takes more text to tell.
pub fn opens_record(text: &[u8], tag: Tag) -> Option<bool> {
    match tag.kind {
        TagKind::Unclosed => None,
        _ if !tag.opens() || is_html(text, tag) => Some(false),
        _ if tag.has_attributes(text) => Some(true),
        TagKind::Empty => Some(false),
        _ => match text[skip_space(text, tag.end)..] {
            [] | [b'<'] => None,
            ref rest => Some(may_start(rest)),
        },
    }
}

/// The first tag that is no declaration or comment, and whether the text declares itself XML.
fn first_tag(text: &[u8]) -> (Option<Tag>, bool) {
    let mut tags = Tags::new(text);
    let start = tags.skip_prolog(0);
    (tags.starting_at(start), start > 0 && text.trim_ascii_start().starts_with(b"<?xml"))
}

/// Whether a record is worth parsing as XML.
pub fn looks_like_record(text: &[u8]) -> bool {
    let (tag, is_declared) = first_tag(text);
    is_declared || tag.is_some_and(|tag| opens_record(text, tag) == Some(true))
}

/// Whether a record that does not parse was meant as XML all the same.
pub fn is_meant(text: &[u8]) -> bool {
    let (tag, is_declared) = first_tag(text);
    let has_end_tag = || memchr::memmem::find(text, b"</").is_some();
    is_declared
        || tag.is_some_and(|tag| {
            let has_child = text[skip_space(text, tag.end)..].starts_with(b"<");
            tag.has_namespace(text)
                || has_child && (tag.has_attributes(text) || has_end_tag())
                || text.trim_ascii_end().ends_with(b">") && has_end_tag()
        })
}

/// Whether a stream that starts like this is XML. `None` if it takes more text to tell, which it never does if `is_all`.
pub fn starts_stream(text: &[u8], is_all: bool) -> Option<bool> {
    let text = text.trim_ascii_start();
    if text.len() > 1 && !may_start(text) || text.len() == 1 && text != b"<" {
        return Some(false);
    }
    let verdict = match first_tag(text) {
        (_, true) => Some(true),
        (None, _) => (!text.trim_ascii_end().ends_with(b">") && !text.is_empty()).then_some(false),
        (Some(tag), _) => opens_record(text, tag).and_then(|opens| {
            if !opens || tag.has_namespace(text) || next_in_line(text, tag.end) == Some(b'<') {
                return Some(opens);
            }
            // A sentence may start with a tag, but does not end with one.
            let rest = &text[tag.end..];
            let line = &rest[..memchr::memchr(b'\n', rest).or(is_all.then_some(rest.len()))?];
            let closes_later = || match Tags::new(text).next(tag.end + line.len()) {
                Some(next) => next.kind == TagKind::End && next.name(text) == tag.name(text),
                None => false,
            };
            Some(matches!(trim_end(line), [] | [.., b'>']) || closes_later())
        }),
    };
    verdict.or(is_all.then_some(false))
}
