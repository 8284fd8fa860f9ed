//! Kusto's unit of time. Instants are counted in it from the Unix epoch.

pub const NANOSECONDS_PER_TICK: i64 = 100;

pub fn ticks_of(time: jiff::Timestamp) -> i64 {
    (time.as_nanosecond() / i128::from(NANOSECONDS_PER_TICK)) as i64
}

pub fn ticks_in(duration: std::time::Duration) -> i64 {
    i64::try_from(duration.as_nanos() / NANOSECONDS_PER_TICK as u128).unwrap_or(i64::MAX)
}
