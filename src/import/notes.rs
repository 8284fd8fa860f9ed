//! What the importer has to tell the user.

use std::fmt::Display;
use std::path::Path;

#[derive(Default)]
pub(super) struct Notes(pub Vec<String>);

impl Notes {
    pub(super) fn add(&mut self, file: &Path, note: impl Display) {
        self.0.push(format!("{}: {note}", file.display()));
    }
}
