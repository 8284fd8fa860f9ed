//! What comes of reading a time: the instant, how sure that is, and what its owner could do about the unsure ones.

/// What a text says of its instant. More is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// A date with no time of day.
    Date,
    /// It names no zone, and is taken to be in the source's.
    Local,
    Zoned,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub ticks: i64,
    pub basis: Basis,
}

impl Reading {
    pub fn zoned(ticks: i64) -> Self {
        Self { ticks, basis: Basis::Zoned }
    }
}

/// The times that were not read in full.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Doubts {
    /// How many were refused, since they could be day-first or month-first.
    pub open_orders: u32,
    /// How many had a label that names no one zone.
    pub labels: u32,
    last_label: [u8; 8],
}

impl Doubts {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.open_orders | self.labels == 0
    }

    pub fn last_label(&self) -> &str {
        str::from_utf8(&self.last_label).unwrap_or_default().trim_end_matches('\0')
    }

    pub(super) fn add_label(&mut self, label: &[u8]) {
        self.last_label = std::array::from_fn(|at| label.get(at).copied().unwrap_or(0));
        self.labels += 1;
    }

    pub fn add(&mut self, other: Self) {
        self.open_orders += other.open_orders;
        self.labels += other.labels;
        if other.labels > 0 {
            self.last_label = other.last_label;
        }
    }
}
