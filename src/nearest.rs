//! The name that was probably meant, for an error about one that is unknown.

/// The first of the known names that take the fewest edits to reach from `name`, and how many they take.
pub fn nearest<T: AsRef<str>>(name: &str, known: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let with_edits = |known: T| {
        let edits = strsim::damerau_levenshtein(name, known.as_ref());
        (known, edits)
    };
    known.into_iter().map(with_edits).min_by_key(|(_, edits)| *edits)
}
