//! The text of a file that may still be written to.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use crate::flow::Bookmark;
use crate::limits::EDGE_BYTES;
use crate::parse::BOM;
use crate::source::decode::{decode, is_compressed};
use crate::source::edges::Edges;

/// At the end of what there is, a read fails with `WouldBlock`. Only a compressed file that is complete has an end.
pub struct Text<'a> {
    reader: Box<dyn Read + 'a>,
    /// It can be read from the middle, being neither compressed nor UTF-16.
    pub is_plain: bool,
    pub is_compressed: bool,
}

impl<'a> Text<'a> {
    /// The text from `offset` on, and the edges of what is before it. `None` if there is not so much.
    pub fn at(mut file: &'a File, offset: u64) -> io::Result<Option<(Self, Edges)>> {
        file.rewind()?;
        let start = read_up_to(&mut file, 4)?;
        let is_compressed = is_compressed(&start);
        let is_plain = !is_compressed && !is_utf16(&start);
        let base = if start.starts_with(BOM) { BOM.len() as u64 } else { 0 };
        file.seek(SeekFrom::Start(base))?;
        let reader: Box<dyn Read> = if is_plain { Box::new(file) } else { Box::new(decode(file)?) };
        let mut text = Self { reader, is_plain, is_compressed };

        let mut edges = Edges { utf16_units: (!is_plain && !is_compressed).then_some(0), ..Edges::default() };
        if !is_plain {
            let mut before = text.by_ref().take(offset);
            or_dry(io::copy(&mut before, &mut edges))?;
            return Ok((before.limit() == 0).then_some((text, edges)));
        }
        let edge = offset.min(EDGE_BYTES as u64);
        edges.extend(&read_up_to(&mut text, edge)?);
        let tail_start = edge.max(offset - edge);
        file.seek(SeekFrom::Start(base + tail_start))?;
        let tail = read_up_to(&mut text, offset - tail_start)?;
        let len = edges.head.len() as u64 + (tail_start - edge) + tail.len() as u64;
        edges.extend(&tail);
        Ok((len == offset).then_some((text, edges)))
    }

    /// `None` unless the file holds the text that the bookmark was made in.
    pub fn after(file: &'a File, bookmark: &Bookmark) -> io::Result<Option<(Self, Edges)>> {
        let holds = |(_, edges): &(Self, Edges)| edges.checksums() == bookmark.edges;
        if let Some(units) = bookmark.utf16_units
            && let Some(found) = Self::at_utf16_unit(file, units)?.filter(holds)
        {
            return Ok(Some(found));
        }
        Ok(Self::at(file, bookmark.offset)?.filter(holds))
    }

    /// The fast path of [`Self::at`], which decodes only the edges. `None` near the start, or if it is not UTF-16.
    fn at_utf16_unit(mut file: &'a File, units: u64) -> io::Result<Option<(Self, Edges)>> {
        // More than an edge, since it may start with the second half of a pair.
        const TAIL_UNITS: u64 = EDGE_BYTES as u64 + 2;
        let Some(tail_start) = units.checked_sub(TAIL_UNITS) else { return Ok(None) };
        file.rewind()?;
        let bom = read_up_to(&mut file, 2)?;
        if !is_utf16(&bom) {
            return Ok(None);
        }
        let (head, _) = Self::head(file)?;
        let mut from_tail = |bytes| {
            file.seek(SeekFrom::Start(2 + 2 * tail_start))?;
            decode(io::Cursor::new(bom.clone()).chain(file.take(bytes)))
        };
        let tail_len = io::copy(&mut from_tail(2 * TAIL_UNITS)?, &mut io::sink())?;
        let mut text = Self { reader: Box::new(from_tail(u64::MAX)?), is_plain: false, is_compressed: false };
        let mut edges = Edges::default();
        edges.extend(&read_up_to(&mut text, tail_len)?);
        Ok(Some((text, Edges { head, utf16_units: Some(units), ..edges })))
    }

    /// The length and edges of the whole text, if it is shorter than `limit`.
    pub fn end_before(file: &File, limit: u64) -> io::Result<Option<(u64, Edges)>> {
        let Some((mut text, _)) = Text::at(file, 0)? else { return Ok(None) };
        let mut handle = file;
        let len = match text.is_plain {
            true => file.metadata()?.len().saturating_sub(handle.stream_position()?),
            false => or_dry(io::copy(&mut text.by_ref().take(limit), &mut io::sink()))?,
        };
        Ok(if len < limit { Text::at(file, len)?.map(|(_, edges)| (len, edges)) } else { None })
    }

    /// Up to an edge's length of the start of a file's text, and whether the file is compressed.
    pub fn head(file: &File) -> io::Result<(Vec<u8>, bool)> {
        let Some((mut text, _)) = Text::at(file, 0)? else { return Ok(Default::default()) };
        Ok((read_up_to(&mut text, EDGE_BYTES as u64)?, text.is_compressed))
    }

    /// The bookmark after the NULs that a file starts with if it was cut back under a writer that does not append.
    pub fn start(file: &File) -> io::Result<Bookmark> {
        let (mut offset, mut edges) = (0, Edges::default());
        if let Some((text, _)) = Text::at(file, 0)?.filter(|(text, _)| text.is_plain) {
            let mut text = BufReader::new(text);
            while let bytes = or_dry(text.fill_buf())?
                && let len @ 1.. = bytes.iter().take_while(|byte| **byte == 0).count()
            {
                edges.extend(&bytes[..len]);
                text.consume(len);
                offset += len as u64;
            }
        }
        Ok(Bookmark { offset, edges: edges.checksums(), ..Bookmark::default() })
    }
}

impl Read for Text<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.reader.read(out) {
            Ok(0) if !self.is_compressed => Err(io::ErrorKind::WouldBlock.into()),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(io::ErrorKind::WouldBlock.into())
            }
            read => read,
        }
    }
}

fn is_utf16(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

fn read_up_to(text: &mut impl Read, len: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(len as usize);
    or_dry(text.take(len).read_to_end(&mut bytes))?;
    Ok(bytes)
}

pub fn or_dry<T: Default>(read: io::Result<T>) -> io::Result<T> {
    match read {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(T::default()),
        read => read,
    }
}
