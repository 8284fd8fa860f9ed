//! What a JSON record can stand inside: a top-level array, or a wrapper such as `{"Records":[…]}`. A stream can be cut
//! in either, so each place in it says which.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Nesting {
    /// It is inside a top-level JSON array, or an XML document's root.
    pub in_list: bool,
    /// It is inside a wrapper, which may be an element of that array.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_wrapper: bool,
}

/// The keys that make a wrapper of an object that has no other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WrapperKeys([bool; Self::NAMES.len()]);

impl WrapperKeys {
    pub const CLOUDTRAIL: &str = "Records";
    pub const AZURE: &str = "records";
    pub const NAMES: [&str; 2] = [Self::CLOUDTRAIL, Self::AZURE];

    pub fn chosen_by(is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(Self::NAMES.map(is_wanted))
    }

    pub fn contains(self, name: &[u8]) -> bool {
        Self::NAMES.iter().zip(self.0).any(|(own, is_in)| is_in && own.as_bytes() == name)
    }

    /// Adds the key that a path such as `Records[0].id` starts with, if any.
    pub fn add_start_of(&mut self, path: &str) {
        let first = path.trim_start_matches(['!', '$', '.']).split(['.', '[', '*']).next();
        *self = Self::chosen_by(|name| self.contains(name.as_bytes()) || Some(name) == first);
    }
}
