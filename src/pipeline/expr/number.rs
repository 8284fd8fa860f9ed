//! Numbers to and from text, by JavaScript's rules.

use bumpalo::Bump;

use super::text::{StringBuilder, is_space};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;
const ZEROS: &str = "000000000000000000000";

/// `Number(text)`.
pub fn parse(text: &str) -> f64 {
    let text = text.trim_matches(is_space);
    let radix = match text.as_bytes() {
        [] => return 0.0,
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => return whole(decimal_prefix(text), text),
    };
    whole(integer_prefix(&text[2..], radix), &text[2..])
}

fn whole((number, length): (f64, usize), text: &str) -> f64 {
    if length == text.len() { number } else { f64::NAN }
}

fn split_sign(text: &str) -> (f64, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (-1.0, rest),
        None => (1.0, text.strip_prefix('+').unwrap_or(text)),
    }
}

/// The decimal number that `text` starts with, and its length.
pub fn decimal_prefix(text: &str) -> (f64, usize) {
    let (sign, unsigned) = split_sign(text);
    if unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return fast_float2::parse_partial(text).unwrap_or((f64::NAN, 0));
    }
    unsigned
        .strip_prefix("Infinity")
        .map_or((f64::NAN, 0), |rest| (sign * f64::INFINITY, text.len() - rest.len()))
}

fn integer_prefix(text: &str, radix: u32) -> (f64, usize) {
    let digits = text.chars().map_while(|c| c.to_digit(radix));
    let length = digits.clone().count();
    let number = match u128::from_str_radix(&text[..length], radix) {
        Ok(exact) => exact as f64,
        Err(_) if length == 0 => f64::NAN,
        Err(_) => digits.fold(0.0, |sum, digit| sum * f64::from(radix) + f64::from(digit)),
    };
    (number, length)
}

/// `parseInt(text, radix)`, where a radix of 0 is none.
pub fn parse_int(text: &str, radix: i32) -> f64 {
    let (sign, digits) = split_sign(text.trim_start_matches(is_space));
    let after_prefix = digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X"));
    let (digits, radix) = match (radix, after_prefix) {
        (0 | 16, Some(hex)) => (hex, 16),
        (0, None) => (digits, 10),
        (2..=36, _) => (digits, radix as u32),
        _ => return f64::NAN,
    };
    sign * integer_prefix(digits, radix).0
}

pub fn to_int32(number: f64) -> i32 {
    (number % 4_294_967_296.0) as i64 as i32
}

#[inline]
pub fn as_integer(number: f64) -> Option<i64> {
    (number.abs() <= MAX_SAFE_INTEGER && number as i64 as f64 == number).then_some(number as i64)
}

/// `String(number)`, in pieces.
pub fn write(number: f64, emit: &mut dyn FnMut(&str)) {
    if let Some(integer) = as_integer(number) {
        return emit(itoa::Buffer::new().format(integer));
    }
    if number.is_nan() {
        return emit("NaN");
    }
    if number < 0.0 {
        emit("-");
    }
    if number.is_infinite() {
        return emit("Infinity");
    }
    let mut buffer = zmij::Buffer::new();
    let shortest = buffer.format_finite(number.abs());
    let Some((mantissa, exponent)) = shortest.split_once('e') else {
        return emit(shortest.strip_suffix(".0").unwrap_or(shortest));
    };
    // JavaScript stays with plain notation over a wider range than the formatter does.
    let (first, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let pieces = match exponent.parse::<isize>().unwrap_or_default() {
        power @ -6..0 => ["0.", &ZEROS[..power.unsigned_abs() - 1], first, fraction],
        power @ 0..21 => [first, fraction, &ZEROS[..power.unsigned_abs().saturating_sub(fraction.len())], ""],
        21.. => [mantissa, "e+", exponent.trim_start_matches('+'), ""],
        _ => [shortest, "", "", ""],
    };
    pieces.into_iter().for_each(emit);
}

pub fn to_text(number: f64, arena: &Bump) -> Option<&str> {
    let mut out = StringBuilder::new(24, arena);
    write(number, &mut |piece| out.push(piece));
    out.finish()
}

/// `Math.round`, which rounds a half towards positive infinity.
pub fn round(number: f64) -> f64 {
    let below = number.floor();
    (if number - below >= 0.5 { below + 1.0 } else { below }).copysign(number)
}

pub fn power(base: f64, exponent: f64) -> f64 {
    let has_no_answer = exponent.is_nan() || (base.abs() == 1.0 && exponent.is_infinite());
    if has_no_answer { f64::NAN } else { base.powf(exponent) }
}
