//! The least and greatest values of a page or a column, for readers that skip by them.

use std::cmp::Ordering;

use parquet::basic::Type as Physical;
use parquet::data_type::ByteArray;
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::encode::timestamp::TICKS_PER_MICROSECOND;
use crate::table::{Cells, Datum};

/// Longer text is cut short, since the footer stays in memory until the blob is sealed.
const BOUND_BYTES: usize = 64;

#[derive(Default)]
pub struct Summary {
    /// `None` if every cell is null.
    range: Option<(Kept, Kept)>,
    nulls: u64,
    nans: u64,
}

/// A value that outlives its batch.
enum Kept {
    Text(Vec<u8>),
    Other(Datum<'static>),
}

impl Kept {
    fn new(datum: Datum) -> Self {
        Self::Other(match datum {
            Datum::Decimal(text) | Datum::String(text) | Datum::Dynamic(text) => {
                return Self::Text(text.into());
            }
            Datum::Null => Datum::Null,
            Datum::Bool(value) => Datum::Bool(value),
            Datum::Long(value) => Datum::Long(value),
            Datum::Real(value) => Datum::Real(value),
            Datum::Datetime(ticks) => Datum::Datetime(ticks),
            Datum::Timespan(ticks) => Datum::Timespan(ticks),
            Datum::Guid(guid) => Datum::Guid(guid),
        })
    }

    fn get(&self) -> Datum<'_> {
        match self {
            Self::Text(text) => Datum::String(text),
            Self::Other(datum) => *datum,
        }
    }
}

/// A bound in plain encoding.
struct Bound {
    bytes: Vec<u8>,
    is_exact: bool,
}

impl Summary {
    pub fn of_nulls(rows: usize) -> Self {
        Self { nulls: rows as u64, ..Self::default() }
    }

    pub fn add(&mut self, cells: &Cells) {
        for datum in (0..cells.len).map(|row| cells.get(row)) {
            self.nulls += u64::from(matches!(datum, Datum::Null));
            self.nans += u64::from(is_nan(datum));
            self.include(datum);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        if let Some((least, greatest)) = &other.range {
            self.include(least.get());
            self.include(greatest.get());
        }
        self.nulls += other.nulls;
        self.nans += other.nans;
    }

    /// NaN is a bound only where there is no number.
    fn include(&mut self, datum: Datum) {
        match &mut self.range {
            _ if matches!(datum, Datum::Null) => {}
            Some((least, _)) if is_nan(datum) && !is_nan(least.get()) => {}
            Some((least, greatest)) if is_nan(datum) == is_nan(least.get()) => {
                if compare(datum, least.get()).is_lt() {
                    *least = Kept::new(datum);
                } else if compare(datum, greatest.get()).is_gt() {
                    *greatest = Kept::new(datum);
                }
            }
            range => *range = Some((Kept::new(datum), Kept::new(datum))),
        }
    }

    pub fn add_to_index(&self, physical: Physical, index: &mut ColumnIndexBuilder) {
        let (least, greatest) =
            self.bounds(physical).map(|(least, greatest)| (least.bytes, greatest.bytes)).unwrap_or_default();
        let nans = (physical == Physical::DOUBLE).then_some(self.nans as i64);
        index.append(self.range.is_none(), least, greatest, self.nulls as i64, nans);
    }

    pub fn statistics(&self, physical: Physical) -> Statistics {
        fn fixed<const BYTES: usize>(bytes: Vec<u8>) -> [u8; BYTES] {
            bytes.try_into().expect("a bound has the width of its type")
        }
        match physical {
            Physical::BOOLEAN => Statistics::Boolean(self.typed(physical, |bytes| bytes == [1])),
            Physical::INT32 => {
                Statistics::Int32(self.typed(physical, |bytes| i32::from_le_bytes(fixed(bytes))))
            }
            Physical::INT64 => {
                Statistics::Int64(self.typed(physical, |bytes| i64::from_le_bytes(fixed(bytes))))
            }
            Physical::DOUBLE => Statistics::Double(
                self.typed(physical, |bytes| f64::from_le_bytes(fixed(bytes)))
                    .with_nan_count(Some(self.nans)),
            ),
            Physical::FIXED_LEN_BYTE_ARRAY => Statistics::FixedLenByteArray(self.typed(physical, Into::into)),
            _ => Statistics::ByteArray(self.typed(physical, ByteArray::from)),
        }
    }

    fn typed<T>(&self, physical: Physical, read: impl Fn(Vec<u8>) -> T) -> ValueStatistics<T> {
        let Some((least, greatest)) = self.bounds(physical) else {
            return ValueStatistics::new(None, None, None, Some(self.nulls), false);
        };
        ValueStatistics::new(
            Some(read(least.bytes)),
            Some(read(greatest.bytes)),
            None,
            Some(self.nulls),
            false,
        )
        .with_min_is_exact(least.is_exact)
        .with_max_is_exact(greatest.is_exact)
    }

    fn bounds(&self, physical: Physical) -> Option<(Bound, Bound)> {
        let (least, greatest) = self.range.as_ref()?;
        Some((
            bound(least.get(), physical, Ordering::Less),
            bound(greatest.get(), physical, Ordering::Greater),
        ))
    }
}

fn is_nan(datum: Datum) -> bool {
    matches!(datum, Datum::Real(value) if value.is_nan())
}

/// In the order that the footer declares for the column.
fn compare(a: Datum, b: Datum) -> Ordering {
    use Datum::{Bool, Datetime, Decimal, Dynamic, Guid, Long, Real, String, Timespan};
    match (a, b) {
        (Bool(a), Bool(b)) => a.cmp(&b),
        (Long(a), Long(b)) | (Datetime(a), Datetime(b)) | (Timespan(a), Timespan(b)) => a.cmp(&b),
        (Real(a), Real(b)) => a.total_cmp(&b),
        (Guid(a), Guid(b)) => a.cmp(&b),
        (Decimal(a) | String(a) | Dynamic(a), String(b)) => a.cmp(b),
        _ => unreachable!("a column has one type"),
    }
}

/// `side` is the way in which the bound may differ from the value.
fn bound(datum: Datum, physical: Physical, side: Ordering) -> Bound {
    let bytes = match datum {
        Datum::Null => Vec::new(),
        Datum::Bool(value) => vec![value.into()],
        Datum::Long(value) if physical == Physical::INT32 => (value as i32).to_le_bytes().into(),
        Datum::Long(value) | Datum::Timespan(value) => value.to_le_bytes().into(),
        Datum::Datetime(ticks) => ticks.div_euclid(TICKS_PER_MICROSECOND).to_le_bytes().into(),
        Datum::Real(value) => value.to_le_bytes().into(),
        Datum::Guid(guid) => guid.into(),
        Datum::Decimal(text) | Datum::String(text) | Datum::Dynamic(text) => match shorten(text, side) {
            Some(short) => return Bound { bytes: short.into(), is_exact: false },
            None => text.into(),
        },
    };
    Bound { bytes, is_exact: true }
}

/// A prefix sorts before its text, and a prefix whose last character is raised sorts after it.
fn shorten(text: &[u8], side: Ordering) -> Option<String> {
    let cut = text.get(..BOUND_BYTES).filter(|cut| cut.len() < text.len())?;
    let mut prefix = cut.utf8_chunks().next()?.valid().to_owned();
    while side.is_gt() {
        if let Some(raised) = char::from_u32(u32::from(prefix.pop()?) + 1) {
            prefix.push(raised);
            break;
        }
    }
    Some(prefix)
}
