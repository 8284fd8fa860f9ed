//! The fields that a config names. Each has a number, by which a worker finds its slot without a search.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// The number of a field's name, or of a path such as `user.name`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Name(pub usize);

impl Name {
    pub const RAW: Name = Name(0);
    pub const TIME: Name = Name(1);
    /// `__e` itself, which only an expression can read.
    pub const EVENT: Name = Name(2);

    /// Whether it has a value even where the event has no such field.
    #[inline]
    pub fn is_supplied(self) -> bool {
        self == Self::RAW || self == Self::TIME
    }
}

/// Spells `items[0].id` as `items.0.id`, and `items[*]` as `items.*`.
pub fn with_dots(path: &str) -> Cow<'_, str> {
    static INDEX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([0-9]+|\*)\]").expect("a valid pattern"));
    INDEX.replace_all(path, ".$1")
}
