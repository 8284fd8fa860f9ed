//! The linear engine's parser knows no look-around or back-reference. So a named group stands in for each.

use regex_syntax::hir::Capture;

const LOOKS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];

/// What a named group in a translated pattern stands for.
pub(super) enum StandIn {
    /// With its place in [`LOOKS`].
    Look(usize),
    Reference {
        group: usize,
        ignores_case: bool,
    },
}

impl StandIn {
    /// The look-around that `text` starts with, and the length of its opening.
    pub fn look_at(text: &str) -> Option<(Self, usize)> {
        let place = LOOKS.iter().position(|opening| text.starts_with(opening))?;
        Some((Self::Look(place), LOOKS[place].len()))
    }

    /// The group's name, with the stand-in's number.
    pub fn name(number: usize) -> String {
        format!("_{number}")
    }

    pub fn of<'a>(group: &Capture, all: &'a [Self]) -> Option<&'a Self> {
        all.get(group.name.as_ref()?[1..].parse::<usize>().ok()?)
    }

    pub fn opening(&self) -> String {
        match self {
            Self::Look(place) => LOOKS[*place].to_owned(),
            // In JavaScript a group that took no part matches nothing, where PCRE2 would fail.
            Self::Reference { group, ignores_case } => {
                format!(r"(?({group})(?{}:\g{{{group}}})", if *ignores_case { "i" } else { "" })
            }
        }
    }
}
