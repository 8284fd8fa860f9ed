//! What a local file holds, judged by its content and not by its name.

use std::fmt::Display;
use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use jiff::Timestamp;
use zip::ZipArchive;

use super::format::{Format, Layout};
use super::job::{Job, Listed, Packing};
use crate::content::{self, Codec, Content};
use crate::kusto::Blob;
use crate::path_text;

/// So much of a gzip file is inflated to learn its ratio.
const SAMPLE_BYTES: u64 = 256 << 10;
/// A gzip trailer counts modulo this.
const TRAILER_WRAP: f64 = (1u64 << 32) as f64;

pub fn listed(name: &Path, metadata: &Metadata) -> io::Result<Listed> {
    Ok(Listed { name: path_text::store(name), bytes: metadata.len(), version: version(metadata)? })
}

fn version(metadata: &Metadata) -> io::Result<String> {
    let time = metadata.modified()?;
    Ok(Timestamp::try_from(time).map_or_else(|_| format!("{time:?}"), |time| time.to_string()))
}

pub fn check_unchanged(path: &Path, file: &Listed) -> io::Result<()> {
    let metadata = path.metadata()?;
    if metadata.len() == file.bytes && version(&metadata)? == file.version {
        return Ok(());
    }
    Err(io::Error::other("it changed after it was listed: run again once it is complete"))
}

/// For an engine that opens the file itself. It reads all of it, and tells its packing by its name.
pub fn in_place(path: &Path, job: &Job) -> io::Result<Blob> {
    let named = match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "gz" => Packing::Gzip,
        Some(extension) if extension == "zip" => Packing::Zip,
        _ => Packing::Plain,
    };
    if job.piece.is_some() {
        return Err(io::Error::other("this engine reads files whole: use -noSizeLimit, and no --split-size"));
    }
    if named != job.packing {
        return Err(io::Error::other(
            "this engine tells compression by a file's name: end it in .gz or .zip if it is one, and only then",
        ));
    }
    check_unchanged(path, &job.file)?;
    let address =
        path.to_str().ok_or_else(|| io::Error::other("this engine needs a name in UTF-8: rename it"))?;
    Ok(Blob::Foreign { address: address.to_owned(), suffix: "".into() })
}

/// How the file is packed, and its size when it is not. For a large gzip file that may be an estimate.
pub fn inspect(path: &Path, bytes: u64, format: Format) -> io::Result<(Packing, u64)> {
    let mut file = File::open(path)?;
    let outside = content(&file);
    file.rewind()?;
    let (packing, raw_bytes, inside) = match outside {
        Content::Compressed(Codec::Gzip) => {
            let inside = content(MultiGzDecoder::new(&file));
            (Packing::Gzip, inflated_bytes(&mut file, bytes)?, inside)
        }
        Content::Zip => {
            let mut archive = ZipArchive::new(file).ok();
            let sum = archive.as_ref().and_then(|archive| archive.decompressed_size()?.try_into().ok());
            (Packing::Zip, sum.unwrap_or(bytes), archive.as_mut().map_or(Content::Text, first_member))
        }
        _ => (Packing::Plain, bytes, outside),
    };
    let takes_any_bytes = format.layout() == Layout::Binary || format.name() == "raw";
    match inside {
        Content::Text => Ok((packing, raw_bytes)),
        Content::Parquet | Content::Binary(_) if takes_any_bytes => Ok((packing, raw_bytes)),
        Content::Parquet | Content::Binary(_) => Err(io::Error::other(format!(
            "it is {inside}, and not {}: give its -format, if the service reads that",
            format.name()
        ))),
        _ if packing == Packing::Plain => Err(is_for_run(inside)),
        _ => Err(is_for_run(format_args!("{inside} inside {outside}"))),
    }
}

/// A blob is not read here, so it is judged by its name.
pub fn check_blob_name(name: &str) -> io::Result<()> {
    let name = name.to_ascii_lowercase();
    let extension = name.trim_end_matches(".gz").rsplit_once('.').map_or("", |(_, extension)| extension);
    match extension {
        "tar" | "tgz" | "tbz2" | "txz" | "bz2" | "xz" | "zst" => {
            Err(is_for_run(format_args!(".{extension} files")))
        }
        _ => Ok(()),
    }
}

fn is_for_run(what: impl Display) -> io::Error {
    io::Error::other(format!("the service does not read {what}: unpack it, or send it with `adxflow run`"))
}

/// Damage is for the service to report.
fn content(input: impl Read) -> Content {
    let mut start = Vec::new();
    _ = input.take(content::SAMPLE_BYTES as u64).read_to_end(&mut start);
    Content::of(&start)
}

fn first_member(archive: &mut ZipArchive<File>) -> Content {
    let count = archive.len();
    let content_at = |index| archive.by_index(index).ok().filter(|entry| entry.is_file()).map(content);
    (0..count).find_map(content_at).unwrap_or(Content::Text)
}

/// The trailer is exact, but it wraps and counts only the last member. So it is believed if a sample agrees.
fn inflated_bytes(file: &mut File, bytes: u64) -> io::Result<u64> {
    file.rewind()?;
    let (mut sample, mut buffer, mut sampled) =
        (MultiGzDecoder::new((&*file).take(SAMPLE_BYTES)), vec![0; 32 << 10], 0);
    // Damage is for the service to report.
    while let Ok(length @ 1..) = sample.read(&mut buffer) {
        sampled += length as u64;
    }
    if bytes <= SAMPLE_BYTES {
        return Ok(sampled);
    }
    let estimate = sampled as f64 * bytes as f64 / SAMPLE_BYTES as f64;
    let mut trailer = [0; 4];
    file.seek(SeekFrom::End(-4))?;
    file.read_exact(&mut trailer)?;
    let trailer = f64::from(u32::from_le_bytes(trailer));
    let nearest = trailer + ((estimate - trailer) / TRAILER_WRAP).round().max(0.0) * TRAILER_WRAP;
    Ok(if (0.6..2.0).contains(&(nearest / estimate)) { nearest } else { estimate } as u64)
}

/// The file's text from `offset` on.
pub fn text_from(path: &Path, packing: Packing, offset: u64) -> io::Result<Box<dyn Read + Send>> {
    let mut file = File::open(path)?;
    if packing != Packing::Gzip {
        file.seek(SeekFrom::Start(offset))?;
        return Ok(Box::new(file));
    }
    let mut text = BufReader::with_capacity(SAMPLE_BYTES as usize, MultiGzDecoder::new(file));
    io::copy(&mut (&mut text).take(offset), &mut io::sink())?;
    Ok(Box::new(text))
}
