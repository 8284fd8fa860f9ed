//! A value is a span of text and its kind, so that copying one copies no text. The span lies in the chunk, or in
//! the worker's scratch text if the value had to be decoded or worked out.

use super::names::Slot;

/// Offsets from here on are those of the scratch text. No chunk is this long.
pub(super) const SCRATCH_START: u32 = 1 << 31;

/// As wide as the offsets beside it, so that a value has no padding to copy.
/// The order makes each question about a kind one comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u32)]
pub enum Kind {
    #[default]
    Null,
    /// A time that the engine supplies. See [`Value::instant`].
    Instant,
    /// `true` or `false`.
    Bool,
    /// A JSON number, as written.
    Number,
    /// Text from a format that does not tell it from a number or a time.
    Untyped,
    /// Text whose format declares its type. It stays text until a column takes it.
    LongText,
    RealText,
    BoolText,
    TimeText,
    /// Digits with a decimal comma, from a table with semicolons.
    CommaText,
    /// Text that its format marks as such.
    Text,
    /// Text that had escapes, or that a function has worked out.
    Decoded,
    /// A valid JSON object or array that nothing has changed, as written.
    Json,
    /// An object that a function has changed or made. It has members, and no text until a column takes it.
    Object,
    /// The same for an array.
    Array,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    pub start: u32,
    pub end: u32,
    pub kind: Kind,
}

/// A value under a name. The items of an array all have the array's own slot.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Field {
    pub value: Value,
    pub slot: Slot,
}

impl Value {
    pub const NULL: Value = Value { start: 0, end: 0, kind: Kind::Null };

    pub fn new(kind: Kind, start: usize, end: usize) -> Self {
        debug_assert!(start <= end && u32::try_from(end).is_ok());
        Self { start: start as u32, end: end as u32, kind }
    }

    /// A time has no text to point at, so its ticks take the place of the span.
    pub fn instant(ticks: i64) -> Self {
        Self { start: ticks as u32, end: (ticks >> 32) as u32, kind: Kind::Instant }
    }

    pub fn ticks(self) -> i64 {
        debug_assert_eq!(self.kind, Kind::Instant);
        (i64::from(self.end) << 32) | i64::from(self.start)
    }

    /// The bytes from `start` to `end` of its own text.
    #[inline]
    pub fn part(self, kind: Kind, start: usize, end: usize) -> Self {
        Self::new(kind, self.start as usize + start, self.start as usize + end)
    }

    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// The length of its text, if it has one.
    #[inline]
    pub fn written_len(self) -> usize {
        if self.is_written() { self.len() } else { 0 }
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn is_in_source(self) -> bool {
        self.start < SCRATCH_START
    }

    /// Whether it stands in the chunk, and no function has worked it out. What is cut from any other text is
    /// [`Kind::Decoded`] too, so that a column is inferred alike wherever the text happens to lie.
    #[inline]
    pub fn is_as_it_came(self) -> bool {
        self.is_in_source() && self.kind != Kind::Decoded
    }

    /// Whether its span spells it out.
    #[inline]
    pub fn is_written(self) -> bool {
        (Kind::Bool..=Kind::Json).contains(&self.kind)
    }

    #[inline]
    pub fn is_text(self) -> bool {
        (Kind::Untyped..=Kind::Decoded).contains(&self.kind)
    }

    /// Whether it is an object or an array.
    #[inline]
    pub fn is_nested(self) -> bool {
        self.kind >= Kind::Json
    }

    /// Whether it is an object or an array that has no text yet.
    #[inline]
    pub fn is_edited(self) -> bool {
        self.kind > Kind::Json
    }
}

/// Leaves each field what `left_of` gives it, but for those that are `is_untouched`. Most are, and they move in runs.
#[inline(always)]
pub fn sift_fields<C>(
    fields: &mut Vec<Field>,
    context: &mut C,
    is_untouched: impl Fn(&C, Slot) -> bool,
    mut left_of: impl FnMut(&mut C, Field) -> Option<Value>,
) {
    let (mut kept, mut next) = (0, 0);
    loop {
        let run = fields[next..].iter().position(|field| !is_untouched(context, field.slot));
        let run = run.unwrap_or(fields.len() - next);
        if run > 0 && kept < next {
            fields.copy_within(next..next + run, kept);
        }
        (kept, next) = (kept + run, next + run + 1);
        let Some(&field) = fields.get(next - 1) else { return fields.truncate(kept) };
        if let Some(value) = left_of(context, field) {
            fields[kept] = Field { value, ..field };
            kept += 1;
        }
    }
}
