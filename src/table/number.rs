//! Numbers from text. A value is taken only if its column can hold it: nothing is cut short or wrapped.

/// The significant digits of a Kusto `decimal`.
const DECIMAL_DIGITS: usize = 34;

/// A number in decimal notation: its digits, with no loss, and where the point stands among them.
pub(super) struct Digits<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i32,
}

impl<'a> Digits<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let take_digits =
            |text: &'a [u8]| text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
        let is_negative = text.first() == Some(&b'-');
        let (whole, rest) = take_digits(&text[usize::from(is_negative || text.first() == Some(&b'+'))..]);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&rest[..0], rest), take_digits);
        let exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => std::str::from_utf8(exponent).ok()?.parse::<i16>().ok()?.into(),
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Self { is_negative, whole, fraction, exponent })
    }

    fn digits(&self) -> impl Iterator<Item = u8> + Clone {
        self.whole.iter().chain(self.fraction).copied()
    }

    /// The number times `10^shift`, rounded toward zero, and whether that is exact.
    pub fn scaled(&self, shift: i32) -> Option<(i128, bool)> {
        let point = self.whole.len() as i64 + i64::from(self.exponent + shift);
        let kept = point.max(0) as usize;
        let mut value = self
            .digits()
            .take(kept)
            .try_fold(0i128, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()))?;
        let missing = kept.saturating_sub(self.whole.len() + self.fraction.len());
        if value != 0 {
            value = value.checked_mul(10i128.checked_pow(missing as u32)?)?;
        }
        let is_exact = self.digits().skip(kept).all(|digit| digit == b'0');
        Some((if self.is_negative { -value } else { value }, is_exact))
    }
}

/// The last bytes of a number, eight at most, each less `0` and with zeros in front. They are converted at once.
#[derive(Clone, Copy)]
pub(super) struct Word(u64);

impl Word {
    pub const BYTES: usize = 8;
    const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);
    const POINT: u8 = b'.' ^ b'0';

    /// The first `len` of the bytes, from 1 to 8.
    #[inline(always)]
    pub fn starting(bytes: &[u8; 8], len: usize) -> Self {
        Self((u64::from_le_bytes(*bytes) ^ Self::ZEROS) << (64 - 8 * len))
    }

    /// The last `len` of the bytes, from 1 to 8.
    #[inline(always)]
    pub fn ending(bytes: &[u8; 8], len: usize) -> Self {
        Self((u64::from_le_bytes(*bytes) ^ Self::ZEROS) & u64::MAX << (64 - 8 * len))
    }

    /// The top bit of the first byte that is no digit is the lowest that is set.
    #[inline(always)]
    fn others(self) -> u64 {
        (self.0 | self.0.wrapping_add(0x7676_7676_7676_7676)) & 0x8080_8080_8080_8080
    }

    /// `None` unless it is all digits.
    #[inline(always)]
    pub fn whole(self) -> Option<u32> {
        let pairs = self.0.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
        let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
        (self.others() == 0).then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
    }

    /// `None` unless it is digits with one point at most, and ends in a digit. Both sides of the division are
    /// exact, so the result is the nearest double.
    #[inline(always)]
    pub fn real(self) -> Option<f64> {
        const SCALES: [f64; 7] = [1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1];
        if self.others() == 0 {
            return self.whole().map(f64::from);
        }
        let point = self.others().trailing_zeros() as usize / 8;
        let scale = SCALES.get(point).filter(|_| self.0.to_le_bytes()[point] == Self::POINT)?;
        let before = (1 << (8 * point)) - 1;
        Some(f64::from(Self((self.0 & before) << 8 | self.0 & !before << 8).whole()?) / scale)
    }

    /// Whether a number starts with neither a point nor a spare zero.
    #[inline(always)]
    pub fn starts_plainly(self, len: usize) -> bool {
        let [first, second, ..] = (self.0 >> (64 - 8 * len)).to_le_bytes();
        matches!(first, 1..=9) || first == 0 && (len == 1 || second == Self::POINT)
    }

    /// Whether a number has no spare zero at the end of a fraction.
    #[inline(always)]
    pub fn ends_plainly(self) -> bool {
        let [.., before, last] = self.0.to_le_bytes();
        last != 0 || before == Self::POINT || self.others() == 0
    }

    #[inline(always)]
    pub fn boolean(self, len: usize) -> Option<bool> {
        let is = |word: &[u8; 8], word_len| (self.0 == Self::starting(word, word_len).0) & (len == word_len);
        let truth = is(b"true    ", 4);
        (truth | is(b"false   ", 5)).then_some(truth)
    }
}

/// The value and the count of the digits that the bytes start with, if there are from one to seven.
#[inline(always)]
pub fn leading_digits(bytes: &[u8; 8]) -> Option<(u32, usize)> {
    let len = Word::starting(bytes, Word::BYTES).others().trailing_zeros() as usize / 8;
    (1..Word::BYTES).contains(&len).then(|| Word::starting(bytes, len).whole())?.map(|value| (value, len))
}

/// One to nineteen digits and nothing else.
#[inline]
pub fn digits(text: &[u8]) -> Option<u64> {
    let (words, rest) = text.as_chunks();
    let mut value = (1..=19).contains(&text.len()).then_some(0)?;
    for word in words {
        value = value * 100_000_000 + u64::from(Word::starting(word, 8).whole()?);
    }
    rest.iter().try_fold(value, |value, digit| Some(value * 10 + u64::from(char::from(*digit).to_digit(10)?)))
}

/// Also takes `3.0` and `1e3`, which are whole numbers.
#[inline]
pub fn long(text: &[u8]) -> Option<i64> {
    let (sign, unsigned) = text.strip_prefix(b"-").map_or((1, text), |unsigned| (-1, unsigned));
    if let Some(Ok(size)) = digits(unsigned).map(i64::try_from) {
        return Some(sign * size);
    }
    match Digits::parse(text)?.scaled(0)? {
        (value, true) => value.try_into().ok(),
        (_, false) => None,
    }
}

/// The nearest double. Digits too large or too small for one do not become infinity or zero.
#[inline]
pub fn real(text: &[u8]) -> Option<f64> {
    let value: f64 = fast_float2::parse(text).ok()?;
    if value.is_infinite() || value == 0.0 {
        let mut mantissa = text.iter().take_while(|byte| !matches!(byte, b'e' | b'E'));
        if mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
            return None;
        }
    }
    Some(value)
}

#[inline]
pub(super) fn boolean(text: &[u8]) -> Option<bool> {
    match text {
        b"true" | b"1" | b"T" => Some(true),
        b"false" | b"0" | b"F" => Some(false),
        _ if text.eq_ignore_ascii_case(b"true") => Some(true),
        _ => text.eq_ignore_ascii_case(b"false").then_some(false),
    }
}

/// Lends `read` a number with a point in place of its decimal comma.
pub fn with_point<T>(text: &[u8], read: impl FnOnce(&[u8]) -> Option<T>) -> Option<T> {
    let mut buffer = [0; 2 * DECIMAL_DIGITS];
    let copy = buffer.get_mut(..text.len())?;
    copy.copy_from_slice(text);
    copy[text.iter().position(|byte| *byte == b',')?] = b'.';
    read(copy)
}

/// Appends the number as plain digits, which is the spelling that the service reads. Appends nothing on `None`.
pub(super) fn write_decimal(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let number = Digits::parse(text)?;
    let scale = (number.fraction.len() as i64 - i64::from(number.exponent)).max(0) as usize;
    let trailing_zeros = number.fraction.iter().rev().take_while(|digit| **digit == b'0').count();
    // Zeros at the end are kept as written while they fit.
    let (scale, value) = [scale, scale.saturating_sub(trailing_zeros)].into_iter().find_map(|scale| {
        let (value, _) = number.scaled(scale as i32).filter(|_| scale <= DECIMAL_DIGITS)?;
        (value.unsigned_abs() < 10u128.pow(DECIMAL_DIGITS as u32)).then_some((scale, value))
    })?;

    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs()).as_bytes();
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend((value < 0).then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
        out.extend_from_slice(fraction);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_is_exact_or_refused() {
        for (text, expected) in [
            ("9007199254740993", Some(9007199254740993)),
            ("-9223372036854775808", Some(i64::MIN)),
            ("007", Some(7)),
            ("3.00", Some(3)),
            ("12e2", Some(1200)),
            ("0e999", Some(0)),
            ("9223372036854775808", None),
            ("1.5", None),
            ("1e999", None),
            ("1,000", None),
            ("-", None),
        ] {
            assert_eq!(long(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn a_real_is_the_nearest_double_and_never_an_overflow() {
        assert_eq!(real(b"1046.8333333333335"), Some(1046.8333333333335));
        assert_eq!(real(b"0.0e5"), Some(0.0));
        assert_eq!(real(b"-Infinity"), Some(f64::NEG_INFINITY));
        assert_eq!((real(b"1e999"), real(b"1e-999"), real(b"1x")), (None, None, None));
    }

    #[test]
    fn a_word_gives_what_the_standard_library_does_or_nothing() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let bytes = [(); 8]
                .map(|()| *random.choice(b"0123456789012345678901234567890123456789..-e/:\xc3").unwrap());
            let len = random.usize(1..=8);
            let (word, text) = (Word::starting(&bytes, len), String::from_utf8_lossy(&bytes[..len]));
            assert_eq!(word.whole(), text.parse().ok(), "{text}");
            assert!(word.real().is_none_or(|real| text.parse() == Ok(real)), "{text}");
            read += usize::from(word.real().is_some() && text.contains('.'));
        }
        assert!(read > 3000, "{read}");
        let truth = |text: &[u8; 8], len| Word::starting(text, len).boolean(len);
        assert_eq!(
            [truth(b"true,   ", 4), truth(b"false,  ", 5), truth(b"0true   ", 5)],
            [Some(true), Some(false), None]
        );
    }

    #[test]
    fn a_decimal_keeps_its_digits() {
        for (text, expected) in [
            ("1.10", "1.10"),
            ("-0.005", "-0.005"),
            ("1.5e3", "1500"),
            ("15e-4", "0.0015"),
            ("1234567890123456789012345678901234", "1234567890123456789012345678901234"),
            ("1.5000000000000000000000000000000000000000", "1.5"),
            ("12345678901234567890123456789012345", ""),
            ("1e-40", ""),
        ] {
            let mut out = Vec::new();
            assert_eq!(write_decimal(text.as_bytes(), &mut out).is_some(), !expected.is_empty(), "{text}");
            assert_eq!(out, expected.as_bytes());
        }
    }
}
