//! Keeps masked names apart. Of two members with one name only the last counts, so a second `CARD` becomes `CARD_2`.

use std::collections::{HashMap, HashSet};

use super::document::{Document, Edits};

/// The names of one object.
#[derive(Default)]
struct Siblings {
    taken: HashSet<String>,
    counts: HashMap<String, usize>,
}

impl Siblings {
    fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_owned());
    }

    /// The masked name, with a number if another has it.
    fn distinct(&mut self, masked: &str) -> String {
        let (count, mut name) = (self.counts.entry(masked.to_owned()).or_insert(1), masked.to_owned());
        while !self.taken.insert(name.clone()) {
            *count += 1;
            name = format!("{masked}_{count}");
        }
        name
    }
}

/// The new name of each of `names` that `masked` has one for.
pub fn distinct<'a>(names: impl Iterator<Item = &'a str>, masked: &mut [Option<String>]) {
    let mut siblings = Siblings::default();
    names.zip(&*masked).filter(|(_, masked)| masked.is_none()).for_each(|(name, _)| siblings.reserve(name));
    masked.iter_mut().flatten().for_each(|name| *name = siblings.distinct(name));
}

/// Does the same in the JSON objects of a document.
pub fn keep_apart(document: &mut Document, edits: &mut Edits) {
    if !document.tokens.iter().any(|token| token.is_changed && token.object.is_some()) {
        return;
    }
    let names = || document.tokens.iter().enumerate().filter(|(_, token)| token.object.is_some());
    let mut objects: HashMap<_, Siblings> = HashMap::new();
    for (index, token) in names().filter(|(_, token)| !token.is_changed) {
        objects.entry(token.object).or_default().reserve(document.value(index));
    }
    edits.clear();
    for (index, token) in names().filter(|(_, token)| token.is_changed && token.is_strict) {
        let (masked, end) = (document.value(index), token.decoded.end());
        let name = objects.entry(token.object).or_default().distinct(masked);
        edits.extend((name != masked).then(|| (end..end, &name[masked.len()..])));
    }
    if !edits.list.is_empty() {
        document.apply(edits);
    }
}
