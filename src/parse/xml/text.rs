//! The text of elements and attributes. Control characters and line breaks stay as they are written, and so does an
//! `&` that starts no reference of XML's own.

use quick_xml::escape::resolve_xml_entity;

use super::tags::{CDATA_END, CDATA_START, TagKind, Tags};

/// The length and the character of the `&amp;`, `&#38;` or `&#x26;` that `text` starts with.
pub fn read_reference(text: &[u8]) -> Option<(usize, char)> {
    let len = text[1..].iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'#')?;
    let name = str::from_utf8(text[1..len + 2].strip_suffix(b";")?).ok()?;
    let character = match (name.strip_prefix("#x"), name.strip_prefix('#')) {
        (Some(digits), _) => char::from_u32(u32::from_str_radix(digits, 16).ok()?)?,
        (_, Some(digits)) => char::from_u32(digits.parse().ok()?)?,
        _ => resolve_xml_entity(name)?.chars().next()?,
    };
    Some((len + 2, character))
}

#[inline]
pub fn is_plain(spelt: &[u8]) -> bool {
    memchr::memchr2(b'&', b'<', spelt).is_none()
}

/// Gives `take` the value piece by piece, with references and CDATA resolved and without comments.
pub fn decode(spelt: &[u8], mut take: impl FnMut(&[u8])) {
    let (mut tags, mut at) = (Tags::new(spelt), 0);
    while let Some(len) = memchr::memchr2(b'&', b'<', &spelt[at..]) {
        take(&spelt[at..at + len]);
        at += len;
        if let Some(tag) = tags.starting_at(at) {
            if tag.kind == TagKind::Cdata {
                take(&spelt[at + CDATA_START.len()..tag.end - CDATA_END.len()]);
            }
            at = tag.end;
        } else {
            let (len, character) = read_reference(&spelt[at..]).unwrap_or((1, '&'));
            take(character.encode_utf8(&mut [0; 4]).as_bytes());
            at += len;
        }
    }
    take(&spelt[at..]);
}
