//! Why an expression, a regular expression or a lookup file was refused.

/// Characters of the text that are shown on each side of the place.
const SHOWN: usize = 40;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}{place}")]
pub struct CompileError {
    cause: String,
    place: String,
    pub(super) verdict: Verdict,
}

/// What an error in the compiled subset says of the text as JavaScript.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    /// QuickJS may take it, and otherwise this error stands.
    Unsure,
    /// It is a mistake, even if QuickJS would take it.
    Wrong,
    /// The subset ends there, so the last word is QuickJS's.
    Beyond,
}

impl CompileError {
    pub(super) fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), place: String::new(), verdict: Verdict::Unsure }
    }

    pub(super) fn beyond_the_subset() -> Self {
        Self { verdict: Verdict::Beyond, ..Self::new("the compiled subset lacks this") }
    }

    pub(super) fn for_certain(self) -> Self {
        Self { verdict: Verdict::Wrong, ..self }
    }

    /// Takes the other's place if it has none of its own.
    pub(super) fn or_at(self, other: &Self) -> Self {
        if self.place.is_empty() { Self { place: other.place.clone(), ..self } } else { self }
    }

    /// Points at byte `offset` of `text`, instead of any earlier place.
    pub(super) fn at(self, text: &str, offset: usize) -> Self {
        let before = text[..offset].chars().count();
        let skipped = before.saturating_sub(SHOWN);
        let on_one_line = text.chars().map(|c| if c.is_control() { ' ' } else { c });
        let excerpt: String = on_one_line.skip(skipped).take(2 * SHOWN).collect();
        let indent = " ".repeat(before - skipped);
        Self { place: format!(", at character {}:\n  {excerpt}\n  {indent}^", before + 1), ..self }
    }
}
