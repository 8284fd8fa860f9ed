//! Writes datetimes and timespans as the service spells them.

use super::civil::{DATETIME_RANGE, TICKS_PER_DAY, TICKS_PER_MINUTE, date};
use super::digits::TICKS_PER_SECOND;

const DATETIME: &[u8; 28] = b"0000-00-00T00:00:00.0000000Z";

/// Appends `2026-03-01T10:00:00.1234567Z`.
pub fn write_datetime(ticks: i64, out: &mut Vec<u8>) {
    DatetimeWriter::default().write(ticks, out);
}

/// The same for many, which are likely to share their minute.
pub struct DatetimeWriter {
    minute: Option<i64>,
    /// Spelt out as far as that minute.
    text: [u8; DATETIME.len()],
}

impl Default for DatetimeWriter {
    fn default() -> Self {
        Self { minute: None, text: *DATETIME }
    }
}

impl DatetimeWriter {
    #[inline]
    pub fn write(&mut self, ticks: i64, out: &mut Vec<u8>) {
        let ticks = ticks.clamp(*DATETIME_RANGE.start(), *DATETIME_RANGE.end());
        let (minute, rest) = (ticks.div_euclid(TICKS_PER_MINUTE), ticks.rem_euclid(TICKS_PER_MINUTE));
        if self.minute.replace(minute) != Some(minute) {
            let date = date(ticks).expect("the range is inside jiff's");
            put_digits(&mut self.text[..4], date.year() as u32);
            put_digits(&mut self.text[5..7], date.month() as u32);
            put_digits(&mut self.text[8..10], date.day() as u32);
            put_minute(&mut self.text[11..], ticks.rem_euclid(TICKS_PER_DAY) as u64);
        }
        let start = out.len();
        out.extend_from_slice(&self.text);
        put_second(&mut out[start + 17..], rest as u32);
    }
}

/// Appends `[-][d.]hh:mm:ss[.fffffff]`.
pub fn write_timespan(ticks: i64, out: &mut Vec<u8>) {
    let (days, rest) =
        (ticks.unsigned_abs() / TICKS_PER_DAY as u64, ticks.unsigned_abs() % TICKS_PER_DAY as u64);
    out.extend((ticks < 0).then_some(b'-'));
    if days > 0 {
        out.extend_from_slice(itoa::Buffer::new().format(days).as_bytes());
        out.push(b'.');
    }
    let mut clock = *b"00:00:00.0000000";
    put_minute(&mut clock, rest);
    put_second(&mut clock[6..], (rest % TICKS_PER_MINUTE as u64) as u32);
    out.extend_from_slice(clock.strip_suffix(b".0000000").unwrap_or(&clock));
}

/// Appends seconds since the Unix epoch, with only as many decimals as it takes.
pub fn write_epoch_seconds(ticks: i64, out: &mut Vec<u8>) {
    let (size, per_second) = (ticks.unsigned_abs(), TICKS_PER_SECOND as u64);
    out.extend((ticks < 0).then_some(b'-'));
    out.extend_from_slice(itoa::Buffer::new().format(size / per_second).as_bytes());
    let mut fraction = *b".0000000";
    put_digits(&mut fraction[1..], (size % per_second) as u32);
    let len = fraction.iter().rposition(|digit| *digit > b'0').map_or(0, |last| last + 1);
    out.extend_from_slice(&fraction[..len]);
}

/// `hh:mm`.
#[inline(always)]
fn put_minute(out: &mut [u8], ticks_of_day: u64) {
    let minutes = (ticks_of_day / TICKS_PER_MINUTE as u64) as u32;
    put_digits(&mut out[..2], minutes / 60);
    put_digits(&mut out[3..5], minutes % 60);
}

/// `ss.fffffff`.
#[inline(always)]
fn put_second(out: &mut [u8], ticks_of_minute: u32) {
    put_digits(&mut out[3..10], ticks_of_minute % TICKS_PER_SECOND as u32);
    put_digits(&mut out[..2], ticks_of_minute / TICKS_PER_SECOND as u32);
}

#[inline(always)]
fn put_digits(out: &mut [u8], mut value: u32) {
    for digit in out.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}
