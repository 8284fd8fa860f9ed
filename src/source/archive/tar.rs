//! The members of a tar archive, which is read once from start to end.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::{self, Read};
use std::ops::ControlFlow;

use jiff::Timestamp;
use tar::{Archive, EntryType};

use super::member::{Enter, Flow, Member};
use crate::content::{TAR_BLOCK_BYTES, is_tar_header};
use crate::limits;
use crate::panics::contain;

pub fn each_member(input: &mut dyn Read, archive: &Member, enter: &mut Enter) -> Flow {
    let (mut names, mut header) = (HashMap::new(), Vec::new());
    loop {
        let error = match read(&mut header.as_slice().chain(&mut *input), archive, &mut names, enter) {
            Err(error) => error,
            done => return done,
        };
        // As GNU tar does, go on at the next block that is a header.
        header = vec![0; TAR_BLOCK_BYTES];
        while !is_tar_header(&header) {
            if input.read_exact(&mut header).is_err() {
                return Err(error);
            }
        }
        let error = io::Error::other(format!("a member with a damaged header is left out: {error}"));
        if enter(archive, Err(error)).is_break() {
            return Ok(ControlFlow::Break(()));
        }
    }
}

/// `names` counts the members of each name, since an archive that was appended to may have several.
fn read(
    input: &mut dyn Read,
    archive: &Member,
    names: &mut HashMap<Vec<u8>, u32>,
    enter: &mut Enter,
) -> Flow {
    let gap = Cell::new(None);
    let mut tar = Archive::new(Guarded { input, gap: &gap });
    // Archives may have been joined end to end, and a compressed one has its checksum last.
    tar.set_ignore_zeros(true);
    let mut entries = tar.entries()?;
    loop {
        gap.set(Some(Gap::default()));
        let Some(entry) = contain(|| entries.next()).map_err(io::Error::other)? else {
            let has_end_mark = gap.get().is_some_and(|gap| gap.zeros >= TAR_BLOCK_BYTES);
            return if has_end_mark { Ok(ControlFlow::Continue(())) } else { Err(cut_off()) };
        };
        let mut entry = entry?;
        gap.set(None);
        let kind = entry.header().entry_type();
        if matches!(kind, EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse) {
            let name = entry.path_bytes().into_owned();
            let seconds = entry.header().mtime().ok().and_then(|seconds| seconds.try_into().ok());
            let modified = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
            let earlier = *names.entry(name.clone()).and_modify(|count| *count += 1).or_default();
            if let Some(member) = archive.child(&name, earlier, entry.size(), modified)
                && enter(&member, Ok(&mut entry)).is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        io::copy(&mut entry, &mut io::sink())?;
    }
}

fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the archive is cut off")
}

/// What has been read since the last member's data.
#[derive(Clone, Copy, Default)]
struct Gap {
    zeros: usize,
    header_bytes: usize,
}

/// The library keeps a name of any length in memory, and takes a member that is cut off for a whole one.
struct Guarded<'a> {
    input: &'a mut dyn Read,
    /// `None` inside a member.
    gap: &'a Cell<Option<Gap>>,
}

impl Read for Guarded<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.input.read(out)?;
        let Some(mut gap) = self.gap.get() else {
            return if len == 0 && !out.is_empty() { Err(cut_off()) } else { Ok(len) };
        };
        match gap.header_bytes == 0 && out[..len].iter().all(|byte| *byte == 0) {
            true => gap.zeros += len,
            false => gap.header_bytes += len,
        }
        self.gap.set(Some(gap));
        if gap.header_bytes > limits::TAR_HEADER_BYTES {
            let megabytes = limits::TAR_HEADER_BYTES >> 20;
            return Err(io::Error::other(format!("a header is longer than {megabytes} MB")));
        }
        Ok(len)
    }
}
