//! Fills pages, compresses them and puts their headers in front.

use std::io;

use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder};
use bytes::Bytes;
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page as Content, PageWriter};
use parquet::errors::Result;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::dictionary::Dictionary;
use super::statistics::Summary;
use super::{hybrid, low_bytes, plain};
use crate::config::{DataPageVersion, ParquetVersion, Size};
use crate::encode::codec::{Codec, Search};
use crate::encode::{Settings, varint};
use crate::table::{Cells, KustoType};

/// As far back as zstd looks at its default level.
const PAGE_BYTES: usize = 512 << 10;
/// For values that gain nothing from those far before them.
const SHORT_PAGE_BYTES: usize = 96 << 10;
const HEADER_BYTES: usize = 64;

/// A page as it stands in the file.
pub struct Page {
    pub bytes: Bytes,
    /// Its header included.
    pub uncompressed_bytes: usize,
    pub rows: usize,
    /// Empty unless the settings ask for it.
    pub summary: Summary,
}

/// The encoding of a dictionary page, and that of the pages which point into it.
pub fn dictionary_encodings(settings: &Settings) -> (Encoding, Encoding) {
    match settings.parquet.version {
        ParquetVersion::V1_0 => (Encoding::PLAIN_DICTIONARY, Encoding::PLAIN_DICTIONARY),
        ParquetVersion::V2_4 | ParquetVersion::V2_6 => (Encoding::PLAIN, Encoding::RLE_DICTIONARY),
    }
}

impl Page {
    pub fn of_dictionary(dictionary: &Dictionary, physical: Physical, settings: &Settings) -> Result<Self> {
        let mut compressor =
            Compressor { has_longs: physical == Physical::INT64, search: Some(Search::Brisk) };
        let content = Content::DictionaryPage {
            buf: compressor.compress_values(dictionary.page(), 0, settings.codec)?,
            num_values: dictionary.len() as u32,
            encoding: dictionary_encodings(settings).0,
            is_sorted: false,
        };
        Self::new(content, dictionary.page().len(), settings)
    }

    fn new(content: Content, body_bytes: usize, settings: &Settings) -> Result<Self> {
        let compressed = content.buffer().clone();
        let mut out = TrackedWrite::new(Vec::with_capacity(HEADER_BYTES + compressed.len()));
        SerializedPageWriter::new(&mut out).write_page(CompressedPage::new(content, body_bytes))?;
        let mut bytes = out.into_inner()?;
        if settings.parquet.page_checksums {
            bytes = with_checksum(&bytes, crc32fast::hash(&compressed));
        }
        let uncompressed_bytes = bytes.len() - compressed.len() + body_bytes;
        Ok(Self { bytes: bytes.into(), uncompressed_bytes, rows: 0, summary: Summary::default() })
    }
}

/// It has plain values, booleans or dictionary indexes.
pub struct OpenPage {
    validity: NullBufferBuilder,
    values: Vec<u8>,
    flags: BooleanBufferBuilder,
    indexes: Vec<u16>,
    summary: Summary,
}

impl OpenPage {
    pub fn of_nulls(rows: usize) -> Self {
        let mut validity = NullBufferBuilder::new(0);
        validity.append_n_nulls(rows);
        let (values, flags, indexes) = (Vec::new(), BooleanBufferBuilder::new(0), Vec::new());
        Self { validity, values, flags, indexes, summary: Summary::of_nulls(rows) }
    }

    pub fn rows(&self) -> usize {
        self.validity.len()
    }

    pub fn value_bytes(&self) -> usize {
        self.values.len() + self.flags.len() / 8 + size_of_val(&self.indexes[..])
    }

    /// All but their values.
    pub fn add_rows(&mut self, cells: &Cells, settings: &Settings) {
        match cells.nulls {
            Some(nulls) => self.validity.append_buffer(nulls),
            None if cells.present() == 0 => self.validity.append_n_nulls(cells.len),
            None => self.validity.append_n_non_nulls(cells.len),
        }
        if settings.parquet.statistics || settings.parquet.page_indexes {
            self.summary.add(cells);
        }
    }

    pub fn add_values(&mut self, cells: &Cells) {
        plain::write(cells, &mut self.values, &mut self.flags);
    }

    pub fn add_indexes(&mut self, indexes: &[u16]) {
        self.indexes.extend_from_slice(indexes);
    }

    /// Leaves it empty. `entries` is the size of the dictionary, if it points into one.
    pub fn close(
        &mut self,
        entries: Option<usize>,
        compressor: &mut Compressor,
        settings: &Settings,
    ) -> Result<Page> {
        let (rows, nulls, body) = (self.rows(), self.validity.finish(), &mut self.values);
        match entries {
            Some(entries) => hybrid::write_indexes(&self.indexes, entries, body),
            None => body.extend_from_slice(self.flags.as_slice()),
        }
        let mut levels = Vec::new();
        hybrid::write_levels(rows, nulls.as_ref(), &mut levels);
        let encoding = entries.map_or(Encoding::PLAIN, |_| dictionary_encodings(settings).1);
        let mut compress = |bytes: &[u8], values_start| match entries {
            Some(_) => settings.codec.compress_with(bytes, Search::Brisk),
            None => compressor.compress_values(bytes, values_start, settings.codec),
        };
        let page = if settings.parquet.data_page_version == DataPageVersion::V1 {
            levels.splice(..0, (levels.len() as u32).to_le_bytes());
            body.splice(..0, levels.iter().copied());
            let content = Content::DataPage {
                buf: compress(body, levels.len())?,
                num_values: rows as u32,
                encoding,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            Page::new(content, body.len(), settings)?
        } else {
            let content = Content::DataPageV2 {
                buf: Bytes::from([&levels[..], &compress(body, 0)?].concat()),
                num_values: rows as u32,
                encoding,
                num_nulls: nulls.map_or(0, |nulls| nulls.null_count() as u32),
                num_rows: rows as u32,
                def_levels_byte_len: levels.len() as u32,
                rep_levels_byte_len: 0,
                is_compressed: true,
                statistics: None,
            };
            Page::new(content, levels.len() + body.len(), settings)?
        };
        self.values.clear();
        self.flags.truncate(0);
        self.indexes.clear();
        Ok(Page { rows, summary: std::mem::take(&mut self.summary), ..page })
    }
}

/// Compresses one column's plain values in the way that suits them.
pub struct Compressor {
    has_longs: bool,
    /// What the first page has shown.
    search: Option<Search>,
}

impl Compressor {
    pub fn new(kind: KustoType) -> Self {
        Self {
            has_longs: matches!(kind, KustoType::Long | KustoType::Datetime | KustoType::Timespan),
            search: None,
        }
    }

    /// A page is closed with the first batch that takes it past this size.
    pub fn page_bytes(&self, is_plain: bool, settings: &Settings) -> usize {
        let is_short = is_plain && settings.codec.takes_shortcuts();
        settings.parquet.page_size.map(Size::bytes).unwrap_or(match self.search {
            _ if is_short && self.has_longs => SHORT_PAGE_BYTES,
            None if is_short => Search::TRIAL_BYTES,
            Some(Search::None) => SHORT_PAGE_BYTES,
            _ => PAGE_BYTES,
        })
    }

    fn compress_values(&mut self, bytes: &[u8], values_start: usize, codec: Codec) -> io::Result<Bytes> {
        if !codec.takes_shortcuts() {
            return codec.compress(bytes);
        }
        if let Some(frame) = self.has_longs.then(|| low_bytes::compress(bytes, values_start)).flatten() {
            return Ok(frame.into());
        }
        let compressed = codec.compress_with(bytes, self.search.unwrap_or(Search::Brisk))?;
        if !self.has_longs {
            self.search.get_or_insert_with(|| Search::after(bytes, compressed.len()));
        }
        Ok(compressed)
    }
}

/// Adds field 4, `crc`, to a page's header, since the `parquet` crate never writes it.
///
/// The header is compact Thrift and opens with three required integers. Each field is a byte, whose high half is
/// the step from the last field's number, and then a varint.
fn with_checksum(page: &[u8], crc: u32) -> Vec<u8> {
    const ONE_STEP: u8 = 0x10;
    const I32: u8 = 5;
    let mut end = 0;
    for _ in 0..3 {
        debug_assert_eq!(page[end], ONE_STEP | I32);
        end += 2 + page[end + 1..].iter().take_while(|byte| **byte >= 0x80).count();
    }
    let mut summed = page[..end].to_vec();
    summed.push(ONE_STEP | I32);
    varint::write_signed(crc.cast_signed().into(), &mut summed);
    summed.push(page[end] - ONE_STEP);
    summed.extend_from_slice(&page[end + 1..]);
    summed
}
