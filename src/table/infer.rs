//! Names and types for columns that nobody has declared.

use super::column::is_absent;
use super::time::{DatetimeReader, LogTime};
use super::{KustoType, check_name, number};
use crate::event::{Kind, Text, Value};

/// Whole numbers up to this size are exact as doubles.
const EXACT_IN_REAL: u64 = 1 << 53;

/// The narrowest type that holds every value seen, unchanged.
#[derive(Default)]
pub struct TypeGuess {
    kind: Option<KustoType>,
    has_placeholder: bool,
    has_long_beyond_real: bool,
}

impl TypeGuess {
    pub fn observe(&mut self, text: Text, value: Value) {
        use KustoType::{Decimal, Dynamic, Long, Real};
        if is_absent(text, value) {
            self.has_placeholder |= value.is_text();
            return;
        }
        let seen = match value.kind {
            Kind::Bool => KustoType::Bool,
            Kind::Json => Dynamic,
            Kind::Untyped | Kind::Decoded if is_canonical_number(text.bytes(value)) => {
                self.number_type(text.bytes(value))
            }
            Kind::Untyped if LogTime::read(text.bytes(value)).is_some() => KustoType::Datetime,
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

    /// Whether a column that was inferred as `kind` would drop the zeros of `007`, or round a large whole number.
    #[inline(always)]
    pub fn would_alter(kind: KustoType, text: Text, value: Value) -> bool {
        const EXACT_DIGITS: usize = EXACT_IN_REAL.ilog10() as usize;
        match kind {
            KustoType::Long => {
                value.kind == Kind::Untyped
                    && value.len() > 1
                    && matches!(text.bytes(value), [b'0', b'0'..=b'9', ..])
            }
            KustoType::Real if value.is_written() && value.len() > EXACT_DIGITS => {
                let written = text.bytes(value).trim_ascii();
                let digits = written.strip_prefix(b"-").unwrap_or(written);
                let is_whole = digits.len() > EXACT_DIGITS && digits.iter().all(u8::is_ascii_digit);
                is_whole && number::digits(digits).is_none_or(|size| size > EXACT_IN_REAL)
            }
            _ => false,
        }
    }

    /// `None` while every value has been null.
    pub fn kind(&self) -> Option<KustoType> {
        self.kind.or(self.has_placeholder.then_some(KustoType::String))
    }
}

/// Whether a `long` or `real` would be written as this very text, unlike `007`, `1.50` or `1e3`.
fn is_canonical_number(text: &[u8]) -> bool {
    let is_figure = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'.');
    if !text.iter().all(is_figure) {
        return false;
    }
    if text.contains(&b'.') {
        number::real(text).is_some_and(|real| zmij::Buffer::new().format(real).as_bytes() == text)
    } else {
        number::long(text).is_some_and(|long| itoa::Buffer::new().format(long).as_bytes() == text)
    }
}

/// A column name for a field that a query can use without quoting: `id.orig_h` becomes `id_orig_h`.
pub fn column_name(field: &str) -> Option<String> {
    let words: Vec<&str> =
        field.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    [&name[..], name.trim_matches('_')].into_iter().find(|name| check_name(name).is_ok()).map(str::to_owned)
}
