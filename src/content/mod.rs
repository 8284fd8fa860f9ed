//! Tells what some input is from its first bytes, since names lie and streams have none.
//!
//! Text gets the benefit of the doubt: it may be in any encoding, have control bytes as separators, or hold a few by
//! accident.

mod controls;
mod structure;
#[cfg(test)]
mod tests;

use std::fmt;

use self::controls::{explains_its_controls, has_controls, has_many_controls, is_utf16};
use self::structure::{is_bare_avro, is_message_pack, is_protobuf};

/// So much of the start is looked at.
pub const SAMPLE_BYTES: usize = 8 << 10;
pub const TAR_BLOCK_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Codec {
    /// Four bytes are enough.
    pub fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // Parallel compressors begin with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9']
            | [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', ..] => Some(Self::Xz),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content {
    Text,
    Compressed(Codec),
    Zip,
    Tar,
    Parquet,
    /// What it is, in words that follow "it is".
    Binary(&'static str),
}

const TLS: &str = "a TLS handshake";

/// No text starts with one of these.
const SIGNATURES: [(&[u8], &str); 26] = [
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"MSCF\0\0\0\0", "a cabinet archive"),
    (b"\x04\x22\x4d\x18", "LZ4 data"),
    (b"\xff\x06\0\0sNaPpY", "snappy data"),
    (b"ElfFile\0", "a Windows event log (evtx)"),
    (b"LPKSHHRH", "a systemd journal"),
    (b"Obj\x01", "Avro"),
    (b"ARROW1\0\0", "Arrow"),
    (b"SQLite format 3\0", "an SQLite database"),
    (b"\xd4\xc3\xb2\xa1\x02\0", "a packet capture"),
    (b"\xa1\xb2\xc3\xd4\0\x02", "a packet capture"),
    (b"\x4d\x3c\xb2\xa1\x02\0", "a packet capture"),
    (b"\x1f\x9d\x90", "data packed by `compress`"),
    (b"\x16\x03\x01", TLS),
    (b"\x16\x03\x03", TLS),
    (b"\x89PNG\r\n", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"GIF87a", "a GIF image"),
    (b"GIF89a", "a GIF image"),
    (b"%PDF-", "a PDF document"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1", "an Office document"),
    (b"\x7fELF", "an executable"),
    (b"MZ\x90\0", "an executable"),
    (b"\xcf\xfa\xed\xfe", "an executable"),
    (b"\xff\xfe\0\0", "UTF-32"),
];

impl Content {
    pub const UNKNOWN: Self = Self::Binary("binary data");

    pub fn of(start: &[u8]) -> Self {
        let start = &start[..start.len().min(SAMPLE_BYTES)];
        match start {
            _ if is_tar_header(start) => Self::Tar,
            _ if let Some(codec) = Codec::of(start) => Self::Compressed(codec),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            // A page's header follows, or the footer of a file with no rows.
            [b'P', b'A', b'R', b'1', 0x15, ..] => Self::Parquet,
            [b'\n', b'\r', b'\r', b'\n', _, _, 0, 0, ..] => Self::Binary("a packet capture"),
            _ => text_or_binary(start),
        }
    }

    /// For a whole message, which unlike a file has no cause to start with NULs.
    #[inline]
    pub fn of_message(message: &[u8]) -> Self {
        let message = &message[..message.len().min(SAMPLE_BYTES)];
        match message {
            [b'{', b'"', ..] | [b'<', b'0'..=b'9', ..] => Self::Text,
            [b' '..=b'~', ..] if !has_controls(message) => Self::Text,
            // A zero and a schema's number, or Avro's own mark and a schema's fingerprint.
            [0, 0, _, _, _, _, ..] if message[2..5] != [0; 3] => {
                Self::Binary("in a schema registry's format")
            }
            [0xc3, 1, ..] => Self::Binary("Avro"),
            _ => match Self::of(message) {
                Self::Text if !explains_its_controls(message) && is_bare_avro(message) => Self::UNKNOWN,
                content => content,
            },
        }
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text => "text",
            Self::Compressed(Codec::Gzip) => "gzip data",
            Self::Compressed(Codec::Zstd) => "zstd data",
            Self::Compressed(Codec::Bzip2) => "bzip2 data",
            Self::Compressed(Codec::Xz) => "xz data",
            Self::Zip => "a zip archive",
            Self::Tar => "a tar archive",
            Self::Parquet => "Parquet",
            Self::Binary(name) => name,
        })
    }
}

/// The oldest kind has no signature, but all have this checksum.
pub fn is_tar_header(start: &[u8]) -> bool {
    let Some(block) = start.get(..TAR_BLOCK_BYTES).filter(|block| block.contains(&0)) else { return false };
    let sum: u32 =
        block[..148].iter().chain(&[b' '; 8]).chain(&block[156..]).map(|byte| u32::from(*byte)).sum();
    tar::Header::from_byte_slice(block).cksum().is_ok_and(|stated| stated == sum)
}

fn text_or_binary(start: &[u8]) -> Content {
    if let Some((_, name)) = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)) {
        return Content::Binary(name);
    }
    let is_cut = start.len() == SAMPLE_BYTES;
    if is_message_pack(start, is_cut) {
        return Content::Binary("MessagePack");
    }
    if !has_controls(start) || is_utf16(start) {
        return Content::Text;
    }
    if is_protobuf(start, is_cut, 0) {
        return Content::Binary("protobuf");
    }
    if has_many_controls(start) { Content::UNKNOWN } else { Content::Text }
}
