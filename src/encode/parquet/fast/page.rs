//! Fills pages, compresses them and puts their headers in front.

use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder};
use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page as Content, PageWriter};
use parquet::errors::Result;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::dictionary::Dictionary;
use super::{hybrid, plain};
use crate::encode::codec::Codec;
use crate::table::Cells;

const HEADER_BYTES: usize = 64;

/// A page as it stands in the file.
pub struct Page {
    pub bytes: Bytes,
    /// Its header included.
    pub uncompressed_bytes: usize,
}

impl Page {
    pub fn of_dictionary(dictionary: &Dictionary, codec: Codec) -> Result<Self> {
        let content = Content::DictionaryPage {
            buf: codec.compress(dictionary.page())?,
            num_values: dictionary.len() as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        Self::new(content, dictionary.page().len())
    }

    fn new(content: Content, body_bytes: usize) -> Result<Self> {
        let mut out = TrackedWrite::new(Vec::with_capacity(HEADER_BYTES + content.buffer().len()));
        let written =
            SerializedPageWriter::new(&mut out).write_page(CompressedPage::new(content, body_bytes))?;
        Ok(Self { bytes: out.into_inner()?.into(), uncompressed_bytes: written.uncompressed_size })
    }
}

/// It has plain values, booleans or dictionary indexes.
pub struct OpenPage {
    validity: NullBufferBuilder,
    values: Vec<u8>,
    flags: BooleanBufferBuilder,
    indexes: Vec<u16>,
}

#[derive(Clone, Copy, Default)]
pub struct PageSize {
    rows: usize,
    value_bytes: usize,
    flags: usize,
    indexes: usize,
}

impl OpenPage {
    pub fn size(&self) -> PageSize {
        PageSize {
            rows: self.rows(),
            value_bytes: self.values.len(),
            flags: self.flags.len(),
            indexes: self.indexes.len(),
        }
    }

    pub fn truncate(&mut self, size: PageSize) {
        self.validity.truncate(size.rows);
        self.values.truncate(size.value_bytes);
        self.flags.truncate(size.flags);
        self.indexes.truncate(size.indexes);
    }

    pub fn of_nulls(rows: usize) -> Self {
        let mut validity = NullBufferBuilder::new(0);
        validity.append_n_nulls(rows);
        Self { validity, values: Vec::new(), flags: BooleanBufferBuilder::new(0), indexes: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.validity.len()
    }

    pub fn value_bytes(&self) -> usize {
        self.values.len() + self.flags.len() / 8 + size_of_val(&self.indexes[..])
    }

    /// All but their values.
    pub fn add_rows(&mut self, cells: &Cells) {
        match cells.nulls {
            Some(nulls) => self.validity.append_buffer(nulls),
            None if cells.present() == 0 => self.validity.append_n_nulls(cells.len),
            None => self.validity.append_n_non_nulls(cells.len),
        }
    }

    pub fn add_values(&mut self, cells: &Cells) {
        plain::write(cells, &mut self.values, &mut self.flags);
    }

    pub fn add_indexes(&mut self, indexes: &[u16]) {
        self.indexes.extend_from_slice(indexes);
    }

    /// Leaves it empty. `entries` is the size of the dictionary, if it points into one.
    pub fn close(&mut self, entries: Option<usize>, codec: Codec) -> Result<Page> {
        let (rows, nulls, body) = (self.rows(), self.validity.finish(), &mut self.values);
        match entries {
            Some(entries) => hybrid::write_indexes(&self.indexes, entries, body),
            None => body.extend_from_slice(self.flags.as_slice()),
        }
        let mut levels = Vec::new();
        hybrid::write_levels(rows, nulls.as_ref(), &mut levels);
        levels.splice(..0, (levels.len() as u32).to_le_bytes());
        body.splice(..0, levels);
        let content = Content::DataPage {
            buf: codec.compress(body)?,
            num_values: rows as u32,
            encoding: entries.map_or(Encoding::PLAIN, |_| Encoding::RLE_DICTIONARY),
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let page = Page::new(content, body.len())?;
        self.values.clear();
        self.flags.truncate(0);
        self.indexes.clear();
        Ok(page)
    }
}
