//! Times that are written as a count from some starting point.

use super::digits::{TICKS_PER_SECOND, fraction_ticks};
use crate::table::number::{self, Digits};

/// Seconds. A smaller number is far likelier a duration, or a spreadsheet's count of days, than a time before 1973.
const SMALLEST: i64 = 100_000_000;
/// Windows counts ticks from 1601, and .NET from the year 1.
const WINDOWS_START: i128 = 116_444_736_000_000_000;
const DOTNET_START: i128 = 621_355_968_000_000_000;

/// Seconds, milliseconds, microseconds or nanoseconds, told apart by size, or the ticks of Windows or .NET.
pub(super) fn any(number: &Digits) -> Option<i64> {
    let whole = number.scaled(0)?.0;
    let ticks = match (whole, whole.unsigned_abs()) {
        // Both span about 1990 to 2070.
        (122_000_000_000_000_000..148_000_000_000_000_000, _) => whole - WINDOWS_START,
        (627_000_000_000_000_000..653_000_000_000_000_000, _) => whole - DOTNET_START,
        (_, ..100_000_000_000) => number.scaled(7)?.0,
        (_, 100_000_000_000..100_000_000_000_000) => number.scaled(4)?.0,
        (_, 100_000_000_000_000..100_000_000_000_000_000) => number.scaled(1)?.0,
        _ => number.scaled(-2)?.0,
    };
    ticks.try_into().ok()
}

/// Whether a number that gives these ticks is a time at all. 0 is how many programs write the epoch itself.
pub(super) fn is_time(ticks: i64) -> bool {
    ticks == 0 || (ticks / TICKS_PER_SECOND).abs() >= SMALLEST
}

/// A shortcut for [`any`], for the years 2001 to 2286.
#[inline]
pub(super) fn usual(text: &[u8]) -> Option<i64> {
    let whole = |len: usize| number::digits(&text[..len]).filter(|_| text[0] != b'0');
    let ticks = match text.len() {
        12.. if text[10] == b'.' => {
            let (fraction, []) = fraction_ticks(&text[11..])? else { return None };
            whole(10)? * 10_000_000 + fraction as u64
        }
        10 => whole(10)? * 10_000_000,
        13 => whole(13)? * 10_000,
        16 => whole(16)? * 10,
        19 => whole(19)? / 100,
        _ => return None,
    };
    Some(ticks as i64)
}

/// The milliseconds in `/Date(1772359200000+0100)/`, as .NET writes a time in JSON. The offset changes nothing.
pub(super) fn in_microsoft_date(text: &[u8]) -> Option<&[u8]> {
    let inner = text.strip_prefix(b"/Date(")?.strip_suffix(b")/")?;
    Some(
        &inner[..inner
            .iter()
            .rposition(|byte| b"+-".contains(byte))
            .filter(|at| *at > 0)
            .unwrap_or(inner.len())],
    )
}

pub const TAI64N_BYTES: usize = 25;

/// The label that daemontools, runit and s6 put before a line, read as `tai64nlocal` does with no leap seconds.
pub fn tai64n(text: &[u8]) -> Option<i64> {
    let digits =
        str::from_utf8(text.strip_prefix(b"@40000000").filter(|_| text.len() == TAI64N_BYTES)?).ok()?;
    let both = u64::from_str_radix(digits, 16).ok()?;
    Some(((both >> 32) as i64 - 10) * TICKS_PER_SECOND + i64::from(both as u32) / 100)
}
