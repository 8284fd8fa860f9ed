//! Reads timespans.

use super::digits::{TICKS_PER_SECOND, fraction_ticks, two_digits};
use crate::table::number::Digits;

/// `[-][d.]hh:mm:ss[.fffffff]`, or a number with a unit such as `250ms`. A bare number has no unit, and is refused.
pub fn read_timespan(text: &[u8]) -> Option<i64> {
    let text = std::str::from_utf8(text).ok()?;
    let Some((days_and_hours, rest)) = text.split_once(':') else {
        const UNITS: [(&str, i32, i128); 7] = [
            ("ns", -2, 1),
            ("us", 1, 1),
            ("ms", 4, 1),
            ("s", 7, 1),
            ("m", 7, 60),
            ("h", 7, 3600),
            ("d", 7, 86_400),
        ];
        return UNITS.iter().find_map(|(unit, shift, factor)| {
            let number = Digits::parse(text.strip_suffix(unit)?.trim_end().as_bytes())?;
            number.scaled(*shift)?.0.checked_mul(*factor)?.try_into().ok()
        });
    };
    let unsigned = days_and_hours.strip_prefix('-').unwrap_or(days_and_hours);
    let (days, hours) = unsigned.split_once('.').unwrap_or(("0", unsigned));
    let [m1, m2, b':', s1, s2, ref fraction @ ..] = *rest.as_bytes() else { return None };
    let fraction = match fraction {
        [] => 0,
        [b'.', digits @ ..] => fraction_ticks(digits).filter(|(_, rest)| rest.is_empty())?.0,
        _ => return None,
    };
    let below_sixty = |tens, ones| two_digits(tens, ones).filter(|value| *value < 60).map(i128::from);
    let hours = i128::from(days.parse::<u32>().ok()?) * 24 + i128::from(hours.parse::<u32>().ok()?);
    let seconds = (hours * 60 + below_sixty(m1, m2)?) * 60 + below_sixty(s1, s2)?;
    let ticks = seconds * i128::from(TICKS_PER_SECOND) + i128::from(fraction);
    if text.starts_with('-') { -ticks } else { ticks }.try_into().ok()
}
