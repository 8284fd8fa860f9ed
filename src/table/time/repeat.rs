//! Reads a time that differs from the one before only in its seconds, whatever its spelling.

use super::{TICKS_PER_SECOND, fraction_ticks, two_digits};

const LONGEST: usize = 40;
/// Before 1980, some zones changed their offset in the middle of a minute.
const EARLIEST: i64 = 315_532_800 * TICKS_PER_SECOND;

pub(super) struct Repeat {
    text: [u8; LONGEST],
    /// Zero until a time has been learnt.
    len: usize,
    /// Where the seconds and their fraction are.
    start: usize,
    end: usize,
    minute_ticks: i64,
}

impl Default for Repeat {
    fn default() -> Self {
        Self { text: [0; LONGEST], len: 0, start: 0, end: 0, minute_ticks: 0 }
    }
}

impl Repeat {
    #[inline]
    pub fn read(&self, text: &[u8]) -> Option<i64> {
        let Self { text: known, len, start, end, .. } = self;
        let is_alike =
            text.len() == *len && text[..*start] == known[..*start] && text[*end..] == known[*end..*len];
        let (ticks, spelt) = seconds(text.get(*start..).filter(|_| is_alike)?)?;
        (start + spelt == *end).then_some(self.minute_ticks + ticks)
    }

    pub fn learn(&mut self, text: &[u8], ticks: i64) {
        // From the end, since an access log has a colon after the year too.
        let is_clock = |clock: &[u8]| matches!(clock, [b'0'..=b'9', b':', _, _, b':', _, _]);
        let Some(start) = text.windows(7).rposition(is_clock).map(|hour| hour + 5) else { return };
        // In `+01:00:30` they are an offset's.
        let is_offset = start >= 7 && matches!(text[start - 7], b'+' | b'-');
        if let Some((seconds, spelt)) = seconds(&text[start..])
            && text.len() <= LONGEST
            && ticks >= EARLIEST
            && !is_offset
        {
            self.text[..text.len()].copy_from_slice(text);
            (self.len, self.start, self.end, self.minute_ticks) =
                (text.len(), start, start + spelt, ticks - seconds);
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
