//! Writes JSON strings and finds what they cannot hold, sixteen bytes at a time.

use wide::u8x16;

/// Appends the first `len` bytes of `onward`. Most cells are short, and a fixed copy beats a call to `memcpy`.
#[inline(always)]
pub fn append_short(out: &mut Vec<u8>, onward: &[u8], len: usize) {
    match onward.first_chunk::<32>() {
        Some(block) if len <= block.len() => {
            let end = out.len() + len;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&onward[..len]),
    }
}

/// The start of a text that is shorter than a fixed-size read, and then `fill`.
#[cold]
pub(crate) fn padded<const LEN: usize>(text: &[u8], fill: u8) -> [u8; LEN] {
    let (mut block, len) = ([fill; LEN], text.len().min(LEN));
    block[..len].copy_from_slice(&text[..len]);
    block
}

/// A bit for each byte that a JSON string cannot hold as it is: a quote, a backslash or a control character.
#[inline(always)]
pub(crate) fn json_specials(block: &[u8; 16]) -> u32 {
    let bytes = u8x16::from_array(*block);
    let controls = bytes.min(u8x16::splat(0x1f)).simd_eq(bytes);
    (controls | bytes.simd_eq(u8x16::splat(b'"')) | bytes.simd_eq(u8x16::splat(b'\\'))).to_bitmask()
}

/// The length of the longest prefix in which no byte is special to a JSON string.
#[inline(always)]
pub(crate) fn json_plain_len(bytes: &[u8]) -> usize {
    let mut len = 0;
    while let Some(block) = bytes[len..].first_chunk() {
        let specials = json_specials(block);
        if specials != 0 {
            return len + specials.trailing_zeros() as usize;
        }
        len += block.len();
    }
    // The rest is usually plain too. Its two ends, which may overlap, cover it.
    let (rest, mut ends) = (&bytes[len..], [b' '; 16]);
    if let (Some(first), Some(last)) = (rest.first_chunk::<8>(), rest.last_chunk::<8>()) {
        ends.copy_from_slice([*first, *last].as_flattened());
    } else if let (Some(first), Some(last)) = (rest.first_chunk::<4>(), rest.last_chunk::<4>()) {
        ends[..8].copy_from_slice([*first, *last].as_flattened());
    }
    if rest.len() >= 4 && json_specials(&ends) == 0 {
        return bytes.len();
    }
    len + rest.iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..0x20)).count()
}

/// Appends UTF-8 text as a JSON string, quotes included.
pub fn write_json_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    loop {
        let plain = json_plain_len(text);
        out.extend_from_slice(&text[..plain]);
        match text.get(plain) {
            None => break,
            Some(b'\n') => out.extend_from_slice(b"\\n"),
            Some(b'\r') => out.extend_from_slice(b"\\r"),
            Some(0x08) => out.extend_from_slice(b"\\b"),
            Some(0x0c) => out.extend_from_slice(b"\\f"),
            Some(b'\t') => out.extend_from_slice(b"\\t"),
            Some(&byte @ (b'"' | b'\\')) => out.extend_from_slice(&[b'\\', byte]),
            Some(control) => out.extend_from_slice(format!("\\u{control:04x}").as_bytes()),
        }
        text = &text[plain + 1..];
    }
    out.push(b'"');
}

/// Ends an object or an array whose items each end with a comma.
#[inline]
pub fn close_json(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

/// Takes the space between tokens out of the valid JSON in `out` from `start` on.
pub fn minify_json(out: &mut Vec<u8>, start: usize) {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let is_space = |byte: &mut u8| {
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_in_string && *byte <= b' '
    };
    out.extract_if(start.., is_space).for_each(drop);
}
