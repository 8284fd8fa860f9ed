//! The digits of a time of day, read as ticks.

use crate::table::number::Word;

pub const TICKS_PER_SECOND: i64 = 10_000_000;

pub(super) const FRACTION_DIGITS: usize = 7;

/// By the number of digits after the point.
pub(super) const TICKS_PER_UNIT: [i64; FRACTION_DIGITS + 1] =
    [0, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];

#[inline]
pub(super) fn two_digits(tens: u8, ones: u8) -> Option<i8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| ((tens - b'0') * 10 + (ones - b'0')) as i8)
}

/// The digits after the point, as ticks, and what follows them.
#[inline(always)]
pub(super) fn fraction_ticks(text: &[u8]) -> Option<(i64, &[u8])> {
    let (mut value, mut count) = (0, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(count) {
        if count < FRACTION_DIGITS {
            value = value * 10 + i64::from(digit - b'0');
        }
        count += 1;
    }
    (count > 0).then(|| (value * TICKS_PER_UNIT[count.min(FRACTION_DIGITS)], &text[count..]))
}

/// A shortcut for [`fraction_ticks`] of `digits`, which end `text`, where `Z` or `+01:00` follows.
#[inline(always)]
pub(super) fn short_fraction<'a>(text: &[u8], digits: &'a [u8]) -> Option<(i64, &'a [u8])> {
    let count = match digits {
        [fraction @ .., b'Z'] | [fraction @ .., b'+' | b'-', _, _, b':', _, _] => fraction.len(),
        _ => return None,
    };
    let (unit, zone) = (TICKS_PER_UNIT.get(count).filter(|_| count > 0)?, &digits[count..]);
    Some((
        i64::from(Word::ending(text[..text.len() - zone.len()].last_chunk()?, count).whole()?) * unit,
        zone,
    ))
}
