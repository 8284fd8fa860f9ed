//! The groups of one match, as the engine that found it has them.

#[derive(Clone, Copy)]
pub enum Groups<'a> {
    Native(&'a pcre2::bytes::CaptureLocations),
    Linear(&'a regex::CaptureLocations),
}

impl Groups<'_> {
    /// The group's start and end, if it took part.
    #[inline]
    pub fn get(self, group: usize) -> Option<(usize, usize)> {
        match self {
            Self::Native(groups) => groups.get(group),
            Self::Linear(groups) => groups.get(group),
        }
    }
}
