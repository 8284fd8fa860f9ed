//! Datetimes in the units of the binary formats.

use super::settings::Alteration;
use crate::config::TimestampUnit;
use crate::table::{Datum, Rows, Values};
use crate::ticks::NANOSECONDS_PER_TICK;

pub const TICKS_PER_MICROSECOND: i64 = 10;

/// `None` for a time that the unit cannot reach.
#[inline]
pub fn in_unit(ticks: i64, unit: TimestampUnit) -> Option<i64> {
    match unit {
        TimestampUnit::Millis => Some(ticks.div_euclid(1000 * TICKS_PER_MICROSECOND)),
        TimestampUnit::Micros => Some(ticks.div_euclid(TICKS_PER_MICROSECOND)),
        TimestampUnit::Nanos => ticks.checked_mul(NANOSECONDS_PER_TICK),
    }
}

pub fn alterations(unit: TimestampUnit, rows: &Rows) -> Vec<Alteration> {
    if unit != TimestampUnit::Nanos {
        return Vec::new();
    }
    let reason =
        "`timestamp_unit: nanos` reaches only from 1677 to 2262, so a time outside that was left out";
    let columns = rows.columns(&rows.schema).enumerate();
    let times = columns.filter(|(_, cells)| matches!(cells.values, Values::Datetime(_)));
    let lost = times.flat_map(|(column, cells)| {
        let is_lost = move |row: &usize| {
            matches!(cells.get(*row), Datum::Datetime(ticks) if in_unit(ticks, unit).is_none())
        };
        (0..cells.len).filter(is_lost).map(move |row| Alteration { row, column, reason })
    });
    lost.collect()
}
