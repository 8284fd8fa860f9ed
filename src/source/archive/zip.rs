//! The members of a zip archive, in the order of its directory.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;

use jiff::tz::Offset;
use jiff::{Timestamp, civil};
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::member::{Enter, Flow, Member};
use crate::panics::contain;
use crate::source::peek::not_text;

/// A zip file with one of these is no archive of logs.
const MARKERS: [(&str, &str); 3] = [
    ("[Content_Types].xml", "an Office document"),
    ("META-INF/manifest.xml", "an OpenDocument file"),
    ("META-INF/MANIFEST.MF", "a Java archive"),
];
/// Their data is a stream with its own signature, which is decompressed as a file of that kind is.
const STREAMS: [CompressionMethod; 3] =
    [CompressionMethod::BZIP2, CompressionMethod::XZ, CompressionMethod::ZSTD];

pub fn each_member(file: File, archive: &Member, enter: &mut Enter) -> Flow {
    let damaged = |cause: &dyn Display| {
        io::Error::other(format!(
            "it is a zip archive that is damaged, cut off or one of several parts: {cause}"
        ))
    };
    let opened = contain(|| ZipArchive::new(BufReader::new(file))).map_err(io::Error::other)?;
    let mut zip = opened.map_err(|error| damaged(&error))?;
    // What was found is an archive inside it, or one that was appended to it.
    if zip.offset() > 0 {
        return Err(damaged(&"its directory covers only its end"));
    }
    if let Some((_, kind)) = MARKERS.iter().find(|(name, _)| zip.index_for_name(name).is_some()) {
        return Err(not_text(kind));
    }
    for index in 0..zip.len() {
        let name = zip.name_for_index(index).unwrap_or_default().to_owned();
        let facts = zip.by_index_raw(index).map(|entry| {
            let is_stream = STREAMS.contains(&entry.compression()) && !entry.encrypted();
            (entry.is_file(), is_stream, entry.size(), entry.last_modified().and_then(latest_time))
        });
        // Opening it will fail in the same way.
        let (is_file, is_stream, bytes, modified) = facts.unwrap_or((true, false, 0, None));
        let Some(member) = archive.child(name.as_bytes(), 0, bytes, modified).filter(|_| is_file) else {
            continue;
        };
        let flow = match if is_stream { zip.by_index_raw(index) } else { zip.by_index(index) } {
            Ok(mut entry) => enter(&member, Ok(&mut entry)),
            Err(ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED)) => {
                enter(&member, Err(io::Error::other("it is encrypted: unpack it first")))
            }
            Err(error) => enter(&member, Err(io::Error::other(error))),
        };
        if flow.is_break() {
            return Ok(flow);
        }
    }
    let (read, directory) = (zip.len(), zip.central_directory_start());
    if count_entries(zip.into_inner(), directory)? > read {
        return Err(io::Error::other(
            "several members have one name, and only the last is read: unpack it first",
        ));
    }
    Ok(ControlFlow::Continue(()))
}

/// The library keeps one entry of each name, and does not say so.
fn count_entries(mut file: BufReader<File>, directory: u64) -> io::Result<usize> {
    file.seek(SeekFrom::Start(directory))?;
    let (mut entry, mut count) = ([0; 46], 0);
    while file.read_exact(&mut entry).is_ok() && entry.starts_with(b"PK\x01\x02") {
        // Of its name, its extra fields and its comment.
        let lengths = entry[28..34].as_chunks().0.iter().map(|length| i64::from(u16::from_le_bytes(*length)));
        file.seek_relative(lengths.sum())?;
        count += 1;
    }
    Ok(count)
}

/// A member's time has no zone, so this takes the one that makes it latest.
fn latest_time(time: zip::DateTime) -> Option<Timestamp> {
    let [month, day, hour, minute] =
        [time.month(), time.day(), time.hour(), time.minute()].map(u8::cast_signed);
    let time = civil::DateTime::new(time.year().cast_signed(), month, day, hour, minute, 0, 0).ok()?;
    Offset::constant(-12).to_timestamp(time).ok()
}
