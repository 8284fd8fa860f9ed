//! Strings: found, checked and unescaped in one pass.

use super::syntax::{Malformed, Problem};
use crate::event::{Kind, Scratch, Value, json_plain_len, json_specials, padded};
use crate::parse::byte_search;

const BLOCK: usize = 64;
/// A block, and room for fixed-size copies to run past its end.
const WINDOW: usize = 2 * BLOCK + 16;

/// What each one-letter escape stands for; 0 where there is no such escape.
const ESCAPES: [u8; 256] = {
    let mut table = [0; 256];
    table[b'"' as usize] = b'"';
    table[b'\\' as usize] = b'\\';
    table[b'/' as usize] = b'/';
    table[b'b' as usize] = 0x08;
    table[b'f' as usize] = 0x0c;
    table[b'n' as usize] = b'\n';
    table[b'r' as usize] = b'\r';
    table[b't' as usize] = b'\t';
    table
};

impl Scratch {
    /// Reads the string whose opening quote is at `quote`. Also returns the position after its closing quote.
    #[inline(always)]
    pub(super) fn read_json_string(
        &mut self,
        text: &[u8],
        quote: usize,
    ) -> Result<(Value, usize), Malformed> {
        let start = quote + 1;
        let special = start + json_plain_len(&text[start..]);
        if text.get(special) == Some(&b'"') {
            return Ok((Value::new(Kind::Text, start, special), special + 1));
        }
        self.decode(text, start, special)
    }

    #[inline(never)]
    fn decode(&mut self, text: &[u8], start: usize, mut at: usize) -> Result<(Value, usize), Malformed> {
        let first = self.used;
        let mut used = first + (at - start);
        room_at(&mut self.bytes, used);
        self.bytes[first..used].copy_from_slice(&text[start..at]);

        let mut padding;
        loop {
            let window = match text[at..].first_chunk::<WINDOW>() {
                Some(window) => window,
                None => {
                    // The padding is control characters, which stop the scan.
                    padding = padded(&text[at..], 0);
                    &padding
                }
            };
            let (read, written, stopped) = decode_block(window, room_at(&mut self.bytes, used));
            at += read;
            used += written;
            if !stopped {
                continue;
            }
            match text.get(at) {
                Some(b'"') => {
                    self.used = used;
                    return Ok((self.since(first), at + 1));
                }
                Some(b'\\') => {
                    let (character, next) = self.unicode_escape(text, at)?;
                    used += character.encode_utf8(room_at(&mut self.bytes, used)).len();
                    at = next;
                }
                Some(b'\n' | b'\r') => return Err(Problem::CutOff.at(text, at)),
                _ => return Err(Problem::ControlCharacter.at(text, at)),
            }
        }
    }

    /// Reads `\uXXXX`, or a pair of them. Half a pair becomes U+FFFD, as invalid UTF-8 does.
    fn unicode_escape(&mut self, text: &[u8], at: usize) -> Result<(char, usize), Malformed> {
        let Some(unit) = utf16_unit(text, at) else {
            let rest = &text[at + 1..];
            let is_cut_off =
                rest.len() < 5 && rest.iter().all(|byte| *byte == b'u' || byte.is_ascii_hexdigit());
            return Err(Problem::BadEscape.at(text, if is_cut_off { text.len() } else { at }));
        };
        let units = std::iter::once(unit).chain(std::iter::once_with(|| utf16_unit(text, at + 6)).flatten());
        if let Some(Ok(character)) = char::decode_utf16(units).next() {
            return Ok((character, at + 6 * character.len_utf16()));
        }
        let digits = at as u32 + 2;
        // A nested value is read again when a column looks into it.
        if self.lone_surrogates.last().is_none_or(|last| *last < digits) {
            self.lone_surrogates.push(digits);
        }
        Ok((char::REPLACEMENT_CHARACTER, at + 6))
    }
}

#[inline(always)]
fn room_at(buffer: &mut Vec<u8>, at: usize) -> &mut [u8; WINDOW] {
    if buffer.len() < at + WINDOW {
        buffer.resize((at + WINDOW).next_power_of_two(), 0);
    }
    buffer[at..].first_chunk_mut().expect("the buffer has just grown")
}

/// Copies a block, resolving one-letter escapes. Returns the bytes read and written, and whether something else
/// stopped it.
#[inline(always)]
fn decode_block(window: &[u8; WINDOW], out: &mut [u8; WINDOW]) -> (usize, usize, bool) {
    const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    let (mut specials, backslashes) = (0, byte_search::bits(window.first_chunk().expect("a block"), [b'\\']));
    for (index, part) in window[..BLOCK].as_chunks().0.iter().enumerate() {
        specials |= u64::from(json_specials(part)) << (16 * index);
    }
    // In a run of backslashes every other one starts an escape. The borrow marks those, and what the last escapes.
    let runs = ((backslashes << 1 | ODD_BITS).wrapping_sub(backslashes)) ^ ODD_BITS;
    let starts = runs & backslashes;
    let stops = specials & !backslashes & !(starts << 1);
    let mut escapes = starts & stops.wrapping_sub(1) & !stops;
    let read = if stops == 0 { BLOCK + (starts >> 63) as usize } else { stops.trailing_zeros() as usize };

    out[..BLOCK].copy_from_slice(&window[..BLOCK]);
    let mut saved = 0;
    while escapes != 0 {
        let at = escapes.trailing_zeros() as usize;
        // It is below a block anyway. Saying so removes the bounds checks.
        let written = (at - saved) % BLOCK;
        out[written] = ESCAPES[usize::from(window[at + 1])];
        if out[written] == 0 {
            return (at, written, true);
        }
        out[written + 1..][..BLOCK].copy_from_slice(&window[at + 2..][..BLOCK]);
        saved += 1;
        escapes &= escapes - 1;
    }
    (read, read - saved, stops != 0)
}

fn utf16_unit(text: &[u8], at: usize) -> Option<u16> {
    let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
}
