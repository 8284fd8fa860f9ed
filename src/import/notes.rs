//! What the importer has to tell the user.

use std::fmt::Display;
use std::path::Path;

#[derive(Default)]
pub(super) struct Notes {
    lines: Vec<String>,
    /// Each folder into which a pack was unpacked, and the file that it came from.
    pub aliases: Vec<(String, String)>,
}

impl Notes {
    pub fn add(&mut self, file: &Path, note: impl Display) {
        self.say(format!("{}: {note}", file.display()));
    }

    pub fn say(&mut self, note: impl Into<String>) {
        self.lines.push(note.into());
    }

    pub fn finish(self) -> Vec<String> {
        let named =
            |line: String| self.aliases.iter().fold(line, |line, (folder, file)| line.replace(folder, file));
        self.lines.into_iter().map(named).collect()
    }
}
