//! Between ticks and the calendar.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

use super::digits::TICKS_PER_SECOND;

pub(super) const TICKS_PER_MINUTE: i64 = 60 * TICKS_PER_SECOND;
pub const TICKS_PER_DAY: i64 = 86_400 * TICKS_PER_SECOND;
/// The years 1 to 9999.
pub const DATETIME_RANGE: RangeInclusive<i64> = -621_355_968_000_000_000..=2_534_023_007_999_999_999;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub(super) fn civil_ticks(time: DateTime) -> i64 {
    let duration = time.duration_since(EPOCH);
    duration.as_secs() * TICKS_PER_SECOND + i64::from(duration.subsec_nanos()).div_euclid(100)
}

/// Quicker than [`civil`], but for the last two days of 9999, which are no `Timestamp`.
#[inline]
pub(super) fn date(ticks: i64) -> Option<Date> {
    let time = Timestamp::from_second(ticks.div_euclid(TICKS_PER_SECOND)).ok();
    time.map(|time| Offset::UTC.to_datetime(time)).or_else(|| civil(ticks)).map(|time| time.date())
}

pub(super) fn civil(ticks: i64) -> Option<DateTime> {
    EPOCH
        .checked_add(SignedDuration::new(ticks / TICKS_PER_SECOND, (ticks % TICKS_PER_SECOND) as i32 * 100))
        .ok()
}
