//! Reads the groups of a match without allocating.

use regex::{CaptureLocations, Regex};
use regex_automata::util::pool::Pool;

/// Each worker's room for the groups of one regular expression.
#[derive(Debug)]
pub struct Groups(Pool<Option<CaptureLocations>>);

impl Default for Groups {
    fn default() -> Self {
        Self(Pool::new(|| None))
    }
}

impl Groups {
    /// Lends those of the first match at or after `from`. `regex` must be the same in every call.
    pub fn read<T>(
        &self,
        regex: &Regex,
        text: &str,
        from: usize,
        read: impl FnOnce(&CaptureLocations) -> T,
    ) -> Option<T> {
        let mut pooled = self.0.get();
        let groups = pooled.get_or_insert_with(|| regex.capture_locations());
        regex.captures_read_at(groups, text, from)?;
        Some(read(groups))
    }
}
