//! Reads a time that differs from the one before only in its seconds, whatever its spelling.

use super::digits::{TICKS_PER_SECOND, fraction_ticks, two_digits};
use super::reading::{Basis, Reading};

const LONGEST: usize = 56;
/// Before 1980, some zones changed their offset in the middle of a minute.
const EARLIEST: i64 = 315_532_800 * TICKS_PER_SECOND;

pub(super) struct Repeat {
    text: [u8; LONGEST],
    /// Zero until a time has been learnt.
    len: usize,
    /// Where the seconds and their fraction are.
    start: usize,
    end: usize,
    minute: Reading,
}

impl Default for Repeat {
    fn default() -> Self {
        Self {
            text: [0; LONGEST],
            len: 0,
            start: 0,
            end: 0,
            minute: Reading { ticks: 0, basis: Basis::Local },
        }
    }
}

impl Repeat {
    #[inline]
    pub fn read(&self, text: &[u8]) -> Option<Reading> {
        let Self { text: known, len, start, end, minute } = self;
        let is_alike =
            text.len() == *len && text[..*start] == known[..*start] && text[*end..] == known[*end..*len];
        let (ticks, spelt) = seconds(text.get(*start..).filter(|_| is_alike)?)?;
        (start + spelt == *end).then_some(Reading { ticks: minute.ticks + ticks, ..*minute })
    }

    /// The seconds are at `start`.
    pub fn learn(&mut self, text: &[u8], start: usize, time: Reading) {
        if let Some((seconds, spelt)) = seconds(&text[start..])
            && text.len() <= LONGEST
            && time.ticks >= EARLIEST
        {
            self.text[..text.len()].copy_from_slice(text);
            (self.len, self.start, self.end) = (text.len(), start, start + spelt);
            self.minute = Reading { ticks: time.ticks - seconds, ..time };
        }
    }
}

/// The seconds at the start of `text` in ticks, and their length.
#[inline]
fn seconds(text: &[u8]) -> Option<(i64, usize)> {
    let [tens, ones, rest @ ..] = text else { return None };
    let whole = two_digits(*tens, *ones).filter(|whole| *whole < 60)?;
    let (fraction, rest) = rest.strip_prefix(b".").and_then(fraction_ticks).unwrap_or((0, rest));
    Some((i64::from(whole) * TICKS_PER_SECOND + fraction, text.len() - rest.len()))
}
