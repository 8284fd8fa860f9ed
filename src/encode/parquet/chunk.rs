//! One column of a row group. It takes its values as they come, and keeps them only until they fill a page.

use std::io::{self, Read};

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;
use super::page::{Compressor, OpenPage, Page, dictionary_encodings};
use super::statistics::Summary;
use crate::config::Compression;
use crate::encode::Settings;
use crate::pieces::Pieces;
use crate::table::{Cells, KustoType};

pub struct ColumnWriter {
    /// Still there once it has stopped paying, if pages point into it.
    dictionary: Dictionary,
    is_plain: bool,
    open: OpenPage,
    pages: Vec<Page>,
    compressor: Compressor,
}

/// A column's pages, and its entry in the footer, whose offsets count from the first of them.
pub struct Chunk {
    pub pages: Pieces,
    pub entry: ColumnCloseResult,
}

impl ColumnWriter {
    /// Starts with `nulls` rows that have no value.
    pub fn new(kind: KustoType, nulls: usize) -> Self {
        Self {
            dictionary: Dictionary::default(),
            is_plain: false,
            open: OpenPage::of_nulls(nulls),
            pages: Vec::new(),
            compressor: Compressor::new(kind),
        }
    }

    pub fn encoded_bytes(&self) -> usize {
        self.pages.iter().map(|page| page.bytes.len()).sum()
    }

    /// `is_last` says that no more will follow.
    pub fn add(&mut self, batches: &[Cells], is_last: bool, settings: &Settings) -> Result<()> {
        let mut indexes = Vec::new();
        if !self.is_plain && self.dictionary.add(batches, is_last, &mut indexes).is_none() {
            if !self.dictionary.is_empty() {
                self.close_page(settings)?;
            }
            self.is_plain = true;
        }
        let mut indexes = &indexes[..];
        for cells in batches {
            self.open.add_rows(cells, settings);
            match self.is_plain {
                true => self.open.add_values(cells),
                false => {
                    self.open.add_indexes(indexes.split_off(..cells.present()).expect("one for each value"))
                }
            }
            if self.open.value_bytes() >= self.compressor.page_bytes(self.is_plain, settings) {
                self.close_page(settings)?;
            }
        }
        Ok(())
    }

    fn close_page(&mut self, settings: &Settings) -> Result<()> {
        if self.open.rows() > 0 {
            let entries = (!self.is_plain && !self.dictionary.is_empty()).then_some(self.dictionary.len());
            self.pages.push(self.open.close(entries, &mut self.compressor, settings)?);
        }
        Ok(())
    }

    pub fn finish(mut self, descriptor: &ColumnDescPtr, settings: &Settings) -> Result<Chunk> {
        self.close_page(settings)?;
        let (options, physical) = (&settings.parquet, descriptor.physical_type());
        let dictionary = (!self.dictionary.is_empty())
            .then(|| Page::of_dictionary(&self.dictionary, physical, settings))
            .transpose()?;
        let mut encodings = vec![Encoding::RLE];
        encodings.extend(dictionary.iter().flat_map(|_| <[_; 2]>::from(dictionary_encodings(settings))));
        encodings.extend((self.is_plain || dictionary.is_none()).then_some(Encoding::PLAIN));

        let first_data_page = dictionary.as_ref().map_or(0, |page| page.bytes.len());
        let mut indexes =
            options.page_indexes.then(|| (ColumnIndexBuilder::new(physical), OffsetIndexBuilder::new()));
        let (mut bytes, mut rows, mut whole) = (first_data_page, 0, Summary::default());
        for page in &self.pages {
            if let Some((bounds, offsets)) = &mut indexes {
                page.summary.add_to_index(physical, bounds);
                offsets.append_offset_and_size(bytes as i64, page.bytes.len() as i32);
                offsets.append_row_count(page.rows as i64);
            }
            whole.merge(&page.summary);
            (bytes, rows) = (bytes + page.bytes.len(), rows + page.rows);
        }

        let all = || dictionary.iter().chain(&self.pages);
        let mut metadata = ColumnChunkMetaData::builder(descriptor.clone())
            .set_compression_codec(codec(settings.codec.compression))
            .set_encodings(encodings)
            .set_num_values(rows as i64)
            .set_total_compressed_size(bytes as i64)
            .set_total_uncompressed_size(all().map(|page| page.uncompressed_bytes as i64).sum())
            .set_dictionary_page_offset(dictionary.is_some().then_some(0))
            .set_data_page_offset(first_data_page as i64);
        if options.statistics {
            metadata = metadata.set_statistics(whole.statistics(physical));
        }
        let (bounds, offsets) = indexes.unzip();
        let entry = ColumnCloseResult {
            bytes_written: bytes as u64,
            rows_written: rows as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: bounds.map(ColumnIndexBuilder::build).transpose()?,
            offset_index: offsets.map(OffsetIndexBuilder::build),
        };
        Ok(Chunk { pages: Pieces(all().map(|page| page.bytes.clone()).collect()), entry })
    }
}

/// The `parquet` crate copies a chunk's pages as if from another file.
impl ChunkReader for Pieces {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        let mut rest = self.clone();
        io::copy(&mut rest.by_ref().take(start), &mut io::sink())?;
        Ok(rest)
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes> {
        let mut bytes = vec![0; len];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl Length for Pieces {
    fn len(&self) -> u64 {
        self.0.iter().map(|piece| piece.len() as u64).sum()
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
