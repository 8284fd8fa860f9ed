//! Writes datetimes and timespans as the service spells them.

use super::{DATETIME_RANGE, TICKS_PER_DAY, TICKS_PER_SECOND, date};

/// Appends `2026-03-01T10:00:00.1234567Z`.
pub fn write_datetime(ticks: i64, out: &mut Vec<u8>) {
    let ticks = ticks.clamp(*DATETIME_RANGE.start(), *DATETIME_RANGE.end());
    let date = date(ticks).expect("the range is inside jiff's");
    let mut text = *b"0000-00-00T";
    put_digits(&mut text[..4], date.year() as u64);
    put_digits(&mut text[5..7], date.month() as u64);
    put_digits(&mut text[8..10], date.day() as u64);
    out.extend_from_slice(&text);
    out.extend_from_slice(&clock(ticks.rem_euclid(TICKS_PER_DAY) as u64));
    out.push(b'Z');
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
    let clock = clock(rest);
    out.extend_from_slice(clock.strip_suffix(b".0000000").unwrap_or(&clock));
}

/// Appends seconds since the Unix epoch, with only as many decimals as it takes.
pub fn write_epoch_seconds(ticks: i64, out: &mut Vec<u8>) {
    let (size, per_second) = (ticks.unsigned_abs(), TICKS_PER_SECOND as u64);
    out.extend((ticks < 0).then_some(b'-'));
    out.extend_from_slice(itoa::Buffer::new().format(size / per_second).as_bytes());
    let mut fraction = *b".0000000";
    put_digits(&mut fraction[1..], size % per_second);
    let len = fraction.iter().rposition(|digit| *digit > b'0').map_or(0, |last| last + 1);
    out.extend_from_slice(&fraction[..len]);
}

fn clock(ticks_of_day: u64) -> [u8; 16] {
    let seconds = ticks_of_day / TICKS_PER_SECOND as u64;
    let mut text = *b"00:00:00.0000000";
    put_digits(&mut text[..2], seconds / 3600);
    put_digits(&mut text[3..5], seconds / 60 % 60);
    put_digits(&mut text[6..8], seconds % 60);
    put_digits(&mut text[9..], ticks_of_day % TICKS_PER_SECOND as u64);
    text
}

#[inline(always)]
fn put_digits(out: &mut [u8], mut value: u64) {
    for digit in out.iter_mut().rev() {
        *digit = b'0' + (value % 10) as u8;
        value /= 10;
    }
}
