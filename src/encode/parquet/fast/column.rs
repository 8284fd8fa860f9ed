//! One column of a row group. It takes its values as they come, and keeps them only until they fill a page.

use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::{Dictionary, DictionarySize};
use super::page::{OpenPage, Page, PageSize};
use crate::config::Compression;
use crate::encode::codec::Codec;
use crate::encode::parquet::chunk::{ColumnChunk, PAGE_BYTES};
use crate::pieces::Pieces;
use crate::table::Cells;

pub struct ColumnWriter {
    /// Still there once it has stopped paying, if pages point into it.
    dictionary: Dictionary,
    is_plain: bool,
    open: OpenPage,
    pages: Vec<Page>,
    codec: Codec,
    /// What [`ColumnWriter::go_back`] leaves of the open page and the dictionary.
    remembered: (PageSize, DictionarySize),
}

impl ColumnWriter {
    /// Starts with `nulls` rows that have no value.
    pub fn new(codec: Codec, nulls: usize) -> Self {
        let open = OpenPage::of_nulls(nulls);
        let (dictionary, remembered) = Default::default();
        Self { dictionary, is_plain: false, open, pages: Vec::new(), codec, remembered }
    }

    pub fn encoded_bytes(&self) -> usize {
        self.pages.iter().map(|page| page.bytes.len()).sum()
    }

    pub fn remember(&mut self) {
        self.remembered = (self.open.size(), self.dictionary.size());
    }

    /// Undoes an [`ColumnWriter::add`] that was not the last, however far it got. No more can be added then.
    pub fn go_back(&mut self) {
        self.open.truncate(self.remembered.0);
        self.dictionary.freeze_at(self.remembered.1);
    }

    pub fn close_full_page(&mut self) -> Result<()> {
        if self.open.value_bytes() >= PAGE_BYTES { self.close_page() } else { Ok(()) }
    }

    /// `is_last` says that no more will follow. Otherwise the values all stay in the open page.
    pub fn add(&mut self, batches: &[Cells], is_last: bool) -> Result<()> {
        let mut indexes = Vec::new();
        if !self.is_plain && self.dictionary.add(batches, is_last, &mut indexes).is_none() {
            if !self.dictionary.is_empty() {
                self.close_page()?;
                self.remembered.0 = PageSize::default();
            }
            self.is_plain = true;
        }
        let mut indexes = &indexes[..];
        for cells in batches {
            self.open.add_rows(cells);
            match self.is_plain {
                true => self.open.add_values(cells),
                false => {
                    self.open.add_indexes(indexes.split_off(..cells.present()).expect("one for each value"))
                }
            }
            if is_last {
                self.close_full_page()?;
            }
        }
        Ok(())
    }

    fn close_page(&mut self) -> Result<()> {
        if self.open.rows() > 0 {
            let entries = (!self.is_plain && !self.dictionary.is_empty()).then_some(self.dictionary.len());
            self.pages.push(self.open.close(entries, self.codec)?);
        }
        Ok(())
    }

    pub fn finish(mut self, descriptor: &ColumnDescPtr, rows: usize) -> Result<ColumnChunk> {
        self.close_page()?;
        let dictionary = (!self.dictionary.is_empty())
            .then(|| Page::of_dictionary(&self.dictionary, self.codec))
            .transpose()?;
        let mut encodings = vec![Encoding::RLE, Encoding::PLAIN];
        encodings.extend(dictionary.is_some().then_some(Encoding::RLE_DICTIONARY));

        let first_data_page = dictionary.as_ref().map_or(0, |page| page.bytes.len());
        let bytes = first_data_page + self.encoded_bytes();
        let all = || dictionary.iter().chain(&self.pages);
        let metadata = ColumnChunkMetaData::builder(descriptor.clone())
            .set_compression_codec(codec(self.codec.compression))
            .set_encodings(encodings)
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes as i64)
            .set_total_uncompressed_size(all().map(|page| page.uncompressed_bytes as i64).sum())
            .set_dictionary_page_offset(dictionary.is_some().then_some(0))
            .set_data_page_offset(first_data_page as i64);
        let entry = ColumnCloseResult {
            bytes_written: bytes as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok(ColumnChunk { pages: Pieces(all().map(|page| page.bytes.clone()).collect()), entry })
    }
}

fn codec(compression: Compression) -> CompressionCodec {
    match compression {
        Compression::None => CompressionCodec::UNCOMPRESSED,
        Compression::Gzip => CompressionCodec::GZIP,
        Compression::Snappy => CompressionCodec::SNAPPY,
        Compression::Zstd => CompressionCodec::ZSTD,
        Compression::Brotli => CompressionCodec::BROTLI,
        Compression::Lz4 => CompressionCodec::LZ4_RAW,
        Compression::Deflate => unreachable!("the config allows bare deflate only for Avro"),
    }
}
