//! Knows the binary formats of messages that have no signature. A short one is mostly text, so only its structure
//! gives it away.

use super::controls::is_control;

/// Nothing but maps and arrays, with a word in them, or three if the bytes are cut short. They may have no control byte, and so look like Latin-1.
pub fn is_message_pack(mut rest: &[u8], is_cut: bool) -> bool {
    // How many values each open map or array still lacks, and whether it is a map.
    let (mut open, mut words) = (Vec::<(usize, bool)>::new(), 0);
    while let Some(&marker) = rest.split_off_first() {
        let is_string = matches!(marker, 0xa0..=0xbf | 0xd9..=0xdb);
        let is_in_place = match open.last() {
            // A count whose first byte is a letter is more likely a word that starts with Ü.
            None => matches!((marker, rest), (0x80..=0x9f, _) | (0xdc..=0xdf, [..b'\t', ..])),
            Some((left, true)) if left % 2 == 0 => is_string,
            Some(_) => marker != 0xc1,
        };
        if !is_in_place {
            return false;
        }
        let width = match marker {
            0xc4 | 0xc7 | 0xd9 => 1,
            0xc5 | 0xc8 | 0xda | 0xdc | 0xde => 2,
            0xc6 | 0xc9 | 0xdb | 0xdd | 0xdf => 4,
            _ => 0,
        };
        let Some(digits) = rest.split_off(..width) else { return is_cut && words >= 3 };
        let size = match marker {
            0x80..=0x9f => usize::from(marker & 15),
            0xa0..=0xbf => usize::from(marker & 31),
            0xca | 0xcb => 4 << (marker & 1),
            0xcc..=0xd3 => 1 << (marker & 3),
            0xd4..=0xd8 => 1 + (1 << (marker - 0xd4)),
            _ => {
                let has_type = matches!(marker, 0xc7..=0xc9);
                digits.iter().fold(0, |size, digit| size << 8 | usize::from(*digit)) + usize::from(has_type)
            }
        };
        open.last_mut().into_iter().for_each(|(left, _)| *left -= 1);
        match marker {
            0x80..=0x8f | 0xde | 0xdf => open.push((2 * size, true)),
            0x90..=0x9f | 0xdc | 0xdd => open.push((size, false)),
            _ => {
                let Some(value) = rest.split_off(..size) else { return is_cut && words >= 3 };
                words += usize::from(is_string && size > 0 && value.iter().all(u8::is_ascii_graphic));
            }
        }
        while open.pop_if(|(left, _)| *left == 0).is_some() {}
    }
    words > 0 && (is_cut || open.is_empty())
}

/// Fields in order from a low number, which end just where the bytes do unless those are cut short.
pub fn is_protobuf(mut rest: &[u8], is_cut: bool, depth: usize) -> bool {
    let varint = |rest: &mut &[u8]| prost::encoding::decode_varint(rest).ok();
    let (mut fields, mut last) = (0, 1);
    while !rest.is_empty() {
        let Some(tag) = varint(&mut rest).filter(|tag| tag >> 3 >= last && (fields > 0 || tag >> 3 <= 3))
        else {
            return false;
        };
        let size = match tag & 7 {
            0 => varint(&mut rest).map(|_| 0),
            1 => Some(8),
            2 => varint(&mut rest),
            5 => Some(4),
            _ => return false,
        };
        if size.and_then(|size| rest.split_off(..usize::try_from(size).ok()?)).is_none() {
            return is_cut && (fields >= 8 || depth < 8 && is_protobuf(rest, true, depth + 1));
        }
        (fields, last) = (fields + 1, tag >> 3);
    }
    fields > 0
}

/// A record with no schema in front has nothing to be known by, but that its words follow their own length, doubled.
/// It takes short words of two lengths, or one word among bytes that text would not have.
pub fn is_bare_avro(message: &[u8]) -> bool {
    let is_printable = |byte: &&u8| matches!(byte, b' '..=b'~');
    // The byte after a word may be printable too.
    let is_word = |at: &usize| {
        let (word, len) = (message[at + 1..].iter().take_while(is_printable).count(), message[*at] / 2);
        message[*at].is_multiple_of(2) && len >= 2 && (len.into()..=usize::from(len) + 1).contains(&word)
    };
    // Text has separators, and line breaks after its start.
    let is_short = |at: &usize| message[*at] <= 0x1a && (*at == 0 || is_control(message[*at]));
    let short_lengths =
        (0..message.len()).filter(is_short).filter(is_word).fold(0u32, |set, at| set | 1 << message[at]);
    let last_word = message.len() - message.iter().rev().take_while(is_printable).count();
    let has_outer_word = [0, last_word].iter().any(|at| *at < message.len() && is_word(at));
    // Lengths and a union's branches are even, and a time is a long run of bytes past ASCII.
    let has_even_control =
        message.iter().any(|byte| is_control(*byte) && *byte <= 0x1a && byte.is_multiple_of(2));
    let has_number = str::from_utf8(message).is_err()
        && message.windows(4).any(|bytes| bytes.iter().all(|byte| !byte.is_ascii()));
    let starts_oddly = matches!(message, [..=8 | b'\n'..=0x1a, ..])
        && message.iter().filter(|byte| is_control(**byte)).count() >= 2;
    short_lengths.count_ones() >= 2
        || short_lengths != 0 && starts_oddly
        || (short_lengths != 0 || has_outer_word) && has_even_control && has_number
}
