//! Matches the paths of fields against a list of patterns with `*` and `?`.
//!
//! A member goes on from where its parent's path left each pattern. So a name costs only its own length, however
//! deep it lies and however long the names above it are.

use super::field_name::with_dots;
use crate::event::{BySlot, Names, Slot, split_repeat};

/// The first pattern that matches a path decides, and one that starts with `!` decides against.
pub(super) struct Wildcards {
    /// The patterns one after another, each with a step for its end.
    steps: Vec<Step>,
    at_top_level: Progress,
    pub has_dot: bool,
}

struct Step {
    /// `None` at the end of a pattern.
    symbol: Option<char>,
    /// How many characters lead here, if none of them is a wildcard.
    spelt_out: Option<usize>,
    selects: bool,
    has_dot: bool,
}

/// How far the patterns have come with a field's path and the dot after it.
#[derive(Clone, Default)]
pub(super) struct Progress {
    /// A field that no pattern matches goes with the object that it is in.
    pub is_selected: bool,
    steps: Vec<usize>,
    characters: usize,
}

/// One worker's progress for each name that has members.
pub(super) type Parents = BySlot<Progress>;

/// A pattern that may still match something inside a field.
pub(super) struct Open {
    /// It has no `!`, and has a dot.
    pub selects_a_path: bool,
    /// It spells the field's path out.
    pub names_the_field: bool,
}

impl Wildcards {
    pub fn new(given: &[String]) -> Self {
        let mut this = Self { steps: Vec::new(), at_top_level: Progress::default(), has_dot: false };
        let mut starts = Vec::new();
        for pattern in given {
            let (text, selects) =
                pattern.strip_prefix('!').map_or((&pattern[..], true), |rest| (rest, false));
            // Brackets are an index, or a part of a flat name.
            let dotted = with_dots(text);
            for text in [text, &dotted].into_iter().take(if dotted == text { 1 } else { 2 }) {
                let (first, has_dot, mut spelt_out) = (this.steps.len(), text.contains('.'), Some(0));
                for symbol in text.chars().map(Some).chain([None]) {
                    this.steps.push(Step { symbol, spelt_out, selects, has_dot });
                    spelt_out =
                        spelt_out.filter(|_| !matches!(symbol, Some('*' | '?'))).map(|count| count + 1);
                }
                this.has_dot |= has_dot;
                this.enter(first, &mut starts);
            }
        }
        this.at_top_level.steps = starts;
        this
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    #[cold]
    pub fn judge(&self, parents: &mut Parents, names: &Names, slot: Slot) -> Progress {
        let parent = names.parent(slot);
        if parent != Slot::ROOT && parents.get(parent).is_none() {
            let progress = self.judge(parents, names, parent);
            parents.get_or_insert_with(parent, || progress);
        }
        let mut progress = parents.get(parent).unwrap_or(&self.at_top_level).clone();
        // A repeat goes with its key's first value, unless a pattern matches its own name.
        let (name, (key, _)) = (names.name(slot), split_repeat(names.name(slot)));
        for part in [key, &name[key.len()..]] {
            self.advance(&mut progress, part);
            let matched =
                progress.steps.iter().map(|step| &self.steps[*step]).find(|step| step.symbol.is_none());
            progress.is_selected = matched.map_or(progress.is_selected, |end| end.selects);
        }
        self.advance(&mut progress, ".");
        progress
    }

    pub fn open<'a>(&'a self, progress: &'a Progress) -> impl Iterator<Item = Open> + Clone {
        progress.steps.iter().map(|step| &self.steps[*step]).map(|step| Open {
            selects_a_path: step.selects && step.has_dot,
            names_the_field: step.spelt_out == Some(progress.characters),
        })
    }

    fn advance(&self, progress: &mut Progress, text: &str) {
        let mut next = Vec::new();
        for character in text.chars() {
            for step in progress.steps.drain(..) {
                match self.steps[step].symbol {
                    Some('*') => self.enter(step, &mut next),
                    Some(symbol) if symbol == '?' || symbol == character => self.enter(step + 1, &mut next),
                    _ => {}
                }
            }
            next.sort_unstable();
            next.dedup();
            std::mem::swap(&mut progress.steps, &mut next);
            progress.characters += 1;
        }
    }

    /// A `*` may stand for nothing, so the step after it is reached too.
    fn enter(&self, step: usize, reached: &mut Vec<usize>) {
        let stars = self.steps[step..].iter().take_while(|step| step.symbol == Some('*')).count();
        reached.extend(step..=step + stars);
    }
}

#[cfg(test)]
mod tests {
    use wildmatch::WildMatch;

    use super::*;

    #[test]
    fn a_path_is_judged_as_its_whole_text_would_be() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |symbols: &[char], longest| -> String {
            (0..rng.usize(..=longest)).map(|_| *rng.choice(symbols).unwrap()).collect()
        };
        for _ in 0..2000 {
            let patterns = ["", "!", ""].map(|sign| sign.to_owned() + &text(&['a', 'é', '.', '*', '?'], 5));
            let (wildcards, mut parents, mut names) =
                (Wildcards::new(&patterns), Parents::default(), Names::default());
            let (mut slot, mut expected) = (Slot::ROOT, false);
            for _ in 0..3 {
                slot = names.slot(slot, text(&['a', 'é', '.'], 2).as_bytes());
                let path = names.path(slot);
                let own = patterns
                    .iter()
                    .find(|pattern| WildMatch::new(pattern.trim_start_matches('!')).matches(&path));
                expected = own.map_or(expected, |pattern| !pattern.starts_with('!'));
                assert_eq!(
                    wildcards.judge(&mut parents, &names, slot).is_selected,
                    expected,
                    "{patterns:?} on {path}"
                );
            }
        }
    }
}
