//! A count with its noun, for messages.

use indicatif::HumanCount;

pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number), if number == 1 { "" } else { "s" })
}
