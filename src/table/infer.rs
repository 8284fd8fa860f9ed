//! Names and types for columns that nobody has declared.

use super::time::{DatetimeReader, LogTime, Style};
use super::{KustoType, check_name, number};
use crate::event::{Kind, Text, Value};

/// Whole numbers up to this size are exact as doubles.
const EXACT_IN_REAL: u64 = 1 << 53;
/// A double gives back any number of this many digits.
const EXACT_DIGITS: usize = f64::DIGITS as usize;

/// The narrowest type that holds every value seen, unchanged.
#[derive(Default)]
pub struct TypeGuess {
    kind: Option<KustoType>,
    /// What an empty value or `-` suggests, for want of a better one.
    placeholder: Option<KustoType>,
    has_long_beyond_real: bool,
}

impl TypeGuess {
    pub fn observe(&mut self, text: Text, value: Value) {
        use KustoType::{Decimal, Dynamic, Long, Real};
        if is_absent(text, value) {
            self.placeholder = declared_type(value.kind)
                .or(self.placeholder)
                .or(value.is_text().then_some(KustoType::String));
            return;
        }
        let seen = match value.kind {
            Kind::Bool => KustoType::Bool,
            Kind::Json => Dynamic,
            Kind::Untyped | Kind::Decoded if is_canonical_number(text.bytes(value)) => {
                self.number_type(text.bytes(value))
            }
            Kind::LongText => self.number_type(text.bytes(value)),
            kind if let Some(declared) = declared_type(kind) => declared,
            _ if is_datetime(value.kind, text.bytes(value)) => KustoType::Datetime,
            Kind::Number => self.number_type(text.bytes(value)),
            _ if DatetimeReader::new(None).is_rfc3339(text.bytes(value)) => KustoType::Datetime,
            _ => KustoType::String,
        };
        self.kind = Some(match (self.kind.unwrap_or(seen), seen) {
            (Dynamic, _) | (_, Dynamic) => Dynamic,
            (Long | Real, Long | Real) if self.kind == Some(Real) || seen == Real => {
                if self.has_long_beyond_real { KustoType::String } else { Real }
            }
            (Long, Decimal) | (Decimal, Long) => Decimal,
            (known, seen) if known == seen => known,
            _ => KustoType::String,
        });
    }

    fn number_type(&mut self, digits: &[u8]) -> KustoType {
        if digits.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) {
            return if number::real(digits).is_some() { KustoType::Real } else { KustoType::String };
        }
        match number::long(digits) {
            Some(value) => {
                self.has_long_beyond_real |= value.unsigned_abs() > EXACT_IN_REAL;
                KustoType::Long
            }
            None if number::write_decimal(digits, &mut Vec::new()).is_some() => KustoType::Decimal,
            None => KustoType::String,
        }
    }

    /// `None` while every value has been null.
    pub fn kind(&self) -> Option<KustoType> {
        self.kind.or(self.placeholder)
    }
}

fn declared_type(kind: Kind) -> Option<KustoType> {
    match kind {
        Kind::LongText => Some(KustoType::Long),
        Kind::RealText | Kind::CommaText => Some(KustoType::Real),
        Kind::BoolText => Some(KustoType::Bool),
        Kind::TimeText => Some(KustoType::Datetime),
        _ => None,
    }
}

/// Whether a value means "nothing here" to a column that is not text.
#[inline]
pub(super) fn is_absent(text: Text, value: Value) -> bool {
    value.kind == Kind::Null || value.is_text() && matches!(text.bytes(value), b"" | b"-")
}

/// Whether a column that was inferred as `kind` would change a value. Text has to come back as it was written, and
/// what its format calls a number has to keep its size.
#[inline(always)]
pub(super) fn would_alter(kind: KustoType, text: Text, value: Value) -> bool {
    let is_text = matches!(value.kind, Kind::Untyped | Kind::Text | Kind::Decoded);
    match kind {
        KustoType::Long => is_text && !is_plain_whole(text.bytes(value)),
        KustoType::Real if value.is_written() => {
            is_text && !is_canonical_number(text.bytes(value)) || is_whole_beyond_real(text.bytes(value))
        }
        KustoType::Decimal => is_text && !is_plain_decimal(text.bytes(value)),
        KustoType::Bool => {
            value.kind == Kind::Number || is_text && !matches!(text.bytes(value), b"true" | b"false")
        }
        _ => false,
    }
}

#[inline]
fn is_whole_beyond_real(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    digits.len() > EXACT_DIGITS
        && digits.iter().all(u8::is_ascii_digit)
        && number::digits(digits).is_none_or(|size| size > EXACT_IN_REAL)
}

/// Digits with no plus and no zeros in front.
fn is_plain_whole(text: &[u8]) -> bool {
    match text {
        [b'-', b'1'..=b'9', rest @ ..] | [b'1'..=b'9', rest @ ..] => rest.iter().all(u8::is_ascii_digit),
        _ => text == b"0",
    }
}

/// The same, or with a fraction.
fn is_plain_decimal(text: &[u8]) -> bool {
    let Some(point) = text.iter().position(|byte| *byte == b'.') else { return is_plain_whole(text) };
    let (whole, fraction) = (&text[..point], &text[point + 1..]);
    (whole == b"-0" || is_plain_whole(whole))
        && !fraction.is_empty()
        && fraction.iter().all(u8::is_ascii_digit)
}

/// A time of day on a date whose order is in no doubt. Where a format marks text as such, the year must come first.
fn is_datetime(kind: Kind, text: &[u8]) -> bool {
    LogTime::read(text).filter(LogTime::has_clock).is_some_and(|time| match time.style {
        Style::YearFirst => true,
        Style::Syslog | Style::Words => kind == Kind::Untyped,
        Style::Compact | Style::Figures | Style::Glog => false,
    })
}

/// Whether a `long` or `real` would be written as this very text, unlike `007`, `1.50` or `1e3`.
fn is_canonical_number(text: &[u8]) -> bool {
    if is_plain_whole(text) {
        return number::long(text).is_some();
    }
    let is_shortest =
        || number::real(text).is_some_and(|real| zmij::Buffer::new().format(real).as_bytes() == text);
    is_plain_decimal(text)
        && (!text.ends_with(b"0") || text.ends_with(b".0"))
        && (text.len() <= EXACT_DIGITS + ".".len() || is_shortest())
}

/// A column name for a field that a query can use without quoting: `id.orig_h` becomes `id_orig_h`.
pub fn column_name(field: &str) -> Option<String> {
    let words: Vec<&str> =
        field.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    [&name[..], name.trim_matches('_')].into_iter().find(|name| check_name(name).is_ok()).map(str::to_owned)
}
