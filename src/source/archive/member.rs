//! What is known of a file in an archive, apart from its bytes. Each member is a stream with a name and a position
//! of its own.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use jiff::Timestamp;

use crate::config::ParserKind;
use crate::flow::{FileKey, Origin, SourceRules};
use crate::path_text;
use crate::source::Framer;

/// Whether to go on, or why an archive cannot be read further.
pub(super) type Flow = io::Result<ControlFlow<()>>;
/// Gets each member's bytes, or the reason why there are none.
pub(super) type Enter<'a> = dyn FnMut(&Member, io::Result<&mut dyn Read>) -> ControlFlow<()> + 'a;

/// The file on disk counts as a member too, with an empty path and key.
#[derive(Clone, Default)]
pub struct Member {
    /// What follows the file's path for people, such as `/logs/app.log`.
    pub path: String,
    /// What follows it in a [`FileKey`]. No two members of a file have the same.
    pub key: String,
    /// A guess at the length of its text.
    pub(super) expected_bytes: usize,
    pub(super) modified: Option<Timestamp>,
    /// How many archives and compressions it is inside.
    pub(super) layers: usize,
    /// Its text was made from rows.
    pub(super) is_json: bool,
    /// Its text is UTF-8, whatever its source's `encoding`.
    pub(super) is_decoded: bool,
}

impl Member {
    pub(super) fn whole(bytes: u64) -> Self {
        Self { expected_bytes: bytes.try_into().unwrap_or(usize::MAX), ..Self::default() }
    }

    pub(super) fn inflated(&self) -> Self {
        let key = if self.layers == 0 { String::new() } else { self.inner_key() };
        Self { key, layers: self.layers + 1, ..self.clone() }
    }

    pub(super) fn rows(&self) -> Self {
        Self {
            key: self.inner_key(),
            expected_bytes: usize::MAX,
            is_json: true,
            is_decoded: true,
            ..self.clone()
        }
    }

    /// The empty key is kept for the text that a follower would find in the file, since the two share positions.
    fn inner_key(&self) -> String {
        if self.key.is_empty() { FileKey::MEMBER_MARK.into() } else { self.key.clone() }
    }

    /// `earlier` members of this archive have had the same name. `None` for what macOS adds to an archive.
    pub(super) fn child(
        &self,
        name: &[u8],
        earlier: u32,
        bytes: u64,
        modified: Option<Timestamp>,
    ) -> Option<Self> {
        let shown = path_text::show_bytes(name);
        let shown = shown.trim_start_matches("./").trim_start_matches('/');
        let file_name = shown.rsplit('/').next().unwrap_or_default();
        let is_litter = file_name.starts_with("._")
            || file_name == ".DS_Store"
            || shown.split('/').any(|part| part == "__MACOSX");
        (!is_litter).then(|| Self {
            path: format!("{}/{shown}", self.path),
            key: format!("{}{}{earlier}:{}", self.key, FileKey::MEMBER_MARK, name.escape_ascii()),
            modified: modified.or(self.modified),
            layers: self.layers + 1,
            ..Self::whole(bytes)
        })
    }

    /// Given that of the file on disk.
    pub fn origin(&self, file: &Origin) -> Origin {
        let modified = self.modified.or(file.provenance.written_by);
        Origin::of_file(format!("{}{}", file.name, self.path)).modified_at(modified)
    }

    pub fn framer<R: Read>(&self, text: R, source: &Arc<SourceRules>, origin: Arc<Origin>) -> Framer<R> {
        Framer::new(text, self.rules(source), origin, self.expected_bytes)
            .decoding(source.encoding.filter(|_| !self.is_decoded))
            .with_checksums()
    }

    /// Rows have their fields already, whatever the source expects of text.
    fn rules(&self, source: &Arc<SourceRules>) -> Arc<SourceRules> {
        let reads_json = matches!(source.parser.kind, ParserKind::Auto | ParserKind::Json)
            && source.parser.runtime.is_none()
            && source.joining.is_none();
        match self.is_json && !reads_json {
            true => {
                Arc::new(SourceRules { parser: Arc::default(), joining: None, ..SourceRules::clone(source) })
            }
            false => source.clone(),
        }
    }
}
