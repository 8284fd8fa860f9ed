//! Where a stream can be taken up again without reading what came before.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Header, Nesting};
use crate::config::Runtime;

/// What the start of a stream has shown about the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// Whether it is settled that there is a header, or none.
    pub has_looked: bool,
    pub header: Option<Arc<Header>>,
    /// It is a container's log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Runtime>,
    /// Its records are XML elements, which may span lines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_xml: bool,
    /// Unknown until the first line has ended.
    pub lines_end_with_cr: Option<bool>,
}

/// A place between two records of a stream's text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub offset: u64,
    pub lines_before: u64,
    #[serde(flatten)]
    pub nesting: Nesting,
    pub outline: Outline,
    /// The checksums of the first and of the last bytes before it.
    pub edges: [u32; 2],
    /// In a UTF-16 file, how many 16-bit units the text before it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub utf16_units: Option<u64>,
}

/// What the file system knows a file by. An inode alone is given out again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
    pub born: Option<jiff::Timestamp>,
}

impl FileId {
    /// A device may get another number each time that it is mounted.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.inode, self.born) == (other.inode, other.born)
    }
}

/// How far a followed file has been taken in, and how to find it again.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// The path at which it was first found.
    pub first_path: String,
    /// The same with links resolved. Rotations are looked for beside it.
    pub real_path: String,
    pub id: FileId,
    /// Of its folder. If that is missing or another, the file may only be out of sight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder_id: Option<FileId>,
    pub bookmark: Bookmark,
}
