//! Finds the texts in a file. A plain or compressed file has one, an archive has one for each member, and Parquet's
//! rows count as lines of JSON. The same file always gives the same texts, so a position in one can be resumed.

mod member;
mod parquet;
mod tar;
mod zip;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::ControlFlow;

use indicatif::ProgressBar;

use self::member::Flow;
pub use self::member::Member;
use self::parquet::JsonLines;
use super::decode::transcode;
use super::inflate::Inflater;
use super::peek::{Peeked, not_text};
use crate::content::Content;
use crate::limits;
use crate::panics::contain;

/// Gets each text, and each failure with the member or archive that it has cost.
pub type Visit<'a> = dyn FnMut(&Member, io::Result<&mut dyn Read>) -> ControlFlow<()> + 'a;

/// `progress` counts the bytes of the file itself.
pub fn each_text(file: &File, progress: &ProgressBar, visit: &mut Visit) {
    let bytes = file.metadata().map_or(0, |metadata| metadata.len());
    let (whole, mut input) = (Member::whole(bytes), Peeked::new(progress.wrap_read(file)));
    let mut walk = Walk { visit };
    if !matches!(input.content(), Content::Zip | Content::Parquet) {
        _ = walk.settle(&whole, |walk| walk.read(&whole, &mut input));
        return;
    }
    let rest = bytes.saturating_sub({ file }.stream_position().unwrap_or(0));
    _ = walk.settle(&whole, |walk| walk.read_file(&whole, input.content(), file.try_clone()?));
    progress.inc(rest);
}

struct Walk<'a, 'b> {
    visit: &'a mut Visit<'b>,
}

impl Walk<'_, '_> {
    /// Whatever goes wrong in `read` costs only this member.
    fn settle(&mut self, member: &Member, read: impl FnOnce(&mut Self) -> Flow) -> ControlFlow<()> {
        read(self).unwrap_or_else(|error| (self.visit)(member, Err(error)))
    }

    fn enter(&mut self, member: &Member, input: io::Result<&mut dyn Read>) -> ControlFlow<()> {
        self.settle(member, |walk| walk.read(member, &mut Peeked::new(Contained(input?))))
    }

    fn read(&mut self, member: &Member, input: &mut Peeked<impl Read>) -> Flow {
        match input.content() {
            _ if input.is_all_nuls() => Ok(ControlFlow::Continue(())),
            Content::Text => {
                let member = Member { is_decoded: input.is_marked(), ..member.clone() };
                Ok((self.visit)(&member, Ok(&mut transcode(input, None))))
            }
            Content::Binary(name) => Err(input.take_error().unwrap_or_else(|| not_text(name))),
            _ if member.layers >= limits::ARCHIVE_LAYERS => Err(io::Error::other(format!(
                "it has more than {} layers of archives and compression: unpack it first",
                limits::ARCHIVE_LAYERS
            ))),
            Content::Compressed(codec) => {
                Ok(self.enter(&member.inflated(), Ok(&mut Inflater::new(Some(codec), input)?)))
            }
            Content::Tar => tar::each_member(input, member, &mut |member, input| self.enter(member, input)),
            content @ (Content::Zip | Content::Parquet) => self.read_file(member, content, spool(input)?),
        }
    }

    /// These two are read from their end.
    fn read_file(&mut self, member: &Member, content: Content, file: File) -> Flow {
        if content == Content::Zip {
            return zip::each_member(file, member, &mut |member, input| self.enter(member, input));
        }
        let mut rows = JsonLines::open(file)?;
        Ok((self.visit)(&member.rows(), Ok(&mut rows)))
    }
}

/// A panic in the reader is an error of that read.
struct Contained<R>(R);

impl<R: Read> Read for Contained<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        contain(|| self.0.read(out)).map_err(io::Error::other)?
    }
}

/// A copy in a file that has no name, and so goes with its handle.
fn spool(input: &mut impl Read) -> io::Result<File> {
    let mut file = tempfile::tempfile().map_err(|error| {
        io::Error::other(format!("no temporary file can be made for it, so set TMPDIR: {error}"))
    })?;
    if io::copy(&mut input.take(limits::SPOOLED_MEMBER_BYTES + 1), &mut file)? > limits::SPOOLED_MEMBER_BYTES
    {
        let gigabytes = limits::SPOOLED_MEMBER_BYTES >> 30;
        return Err(io::Error::other(format!("it is packed and holds over {gigabytes} GB: unpack it first")));
    }
    Ok(file)
}
