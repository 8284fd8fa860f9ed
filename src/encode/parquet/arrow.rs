//! Row groups by the Apache Arrow project's writer, the `parquet` crate. It serves every setting that changes the
//! layout of pages, and anyone whose cluster dislikes the pages of the fast path.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{BrotliLevel, Compression as Compressor, Encoding, GzipLevel, ZstdLevel};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl, get_column_writer};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use parquet::schema::types::{ColumnPath, SchemaDescriptor};

use super::checksum::ChecksumWriter;
use super::chunk::{ColumnChunk, PAGE_BYTES, RowGroups};
use crate::config::{Compression, DataPageVersion, ParquetVersion, Size, TimestampUnit};
use crate::encode::codec::Codec;
use crate::encode::settings::Settings;
use crate::encode::timestamp;
use crate::pieces::Pieces;
use crate::table::{Cells, Datum, KustoType, Rows, Schema};

/// The crate looks at a page's size only between batches of values, so small pages need small batches.
const PAGE_BYTES_PER_BATCH_VALUE: usize = 512;

pub fn encode(
    settings: &Settings,
    schema: &Schema,
    descriptor: &SchemaDescriptor,
    batches: &[Rows],
) -> Result<RowGroups> {
    let properties = Arc::new(properties(settings, schema)?);
    let encode_group = |batches: Vec<Rows>| {
        let mut batch_columns: Vec<_> = batches.iter().map(|rows| rows.columns(schema)).collect();
        let mut chunks = Vec::new();
        for column in descriptor.columns() {
            let mut pages = Vec::new();
            let sink = ChecksumWriter { out: &mut pages, is_enabled: settings.parquet.page_checksums };
            let mut writer = get_column_writer(column.clone(), properties.clone(), Box::new(sink));
            for cells in batch_columns.iter_mut().filter_map(Iterator::next) {
                write_cells(&mut writer, &cells, settings.timestamp_unit)?;
            }
            let entry = writer.close()?;
            chunks.push(ColumnChunk { pages: Pieces([Bytes::from(pages)].into()), entry });
        }
        Ok(chunks)
    };
    let limit = settings.parquet.row_group_rows.map_or(usize::MAX, |limit| limit.get());
    let mut rest: VecDeque<Rows> = batches.iter().filter(|rows| !rows.is_empty()).cloned().collect();
    let groups = std::iter::from_fn(|| (!rest.is_empty()).then(|| take_rows(&mut rest, limit)));
    Ok(RowGroups {
        groups: groups.map(encode_group).collect::<Result<_>>()?,
        raw_bytes: batches.iter().map(Rows::raw_bytes).sum(),
    })
}

fn properties(settings: &Settings, schema: &Schema) -> Result<WriterProperties> {
    let options = &settings.parquet;
    let page_bytes = options.page_size.map_or(PAGE_BYTES, Size::bytes);
    let mut properties = WriterProperties::builder()
        .set_writer_version(match options.data_page_version {
            DataPageVersion::V1 => WriterVersion::PARQUET_1_0,
            DataPageVersion::V2 => WriterVersion::PARQUET_2_0,
        })
        // With V2 pages the crate would choose delta encodings, which the service is not documented to read.
        .set_encoding(Encoding::PLAIN)
        // Its dictionary encoding has a name that Parquet 1.0 does not know.
        .set_dictionary_enabled(options.version != ParquetVersion::V1_0)
        .set_compression(compressor(settings.codec)?)
        .set_data_page_size_limit(page_bytes)
        .set_data_page_row_count_limit(usize::MAX)
        .set_write_batch_size((page_bytes / PAGE_BYTES_PER_BATCH_VALUE).clamp(1, 1024))
        .set_statistics_enabled(match (options.page_indexes, options.statistics) {
            (true, _) => EnabledStatistics::Page,
            (false, true) => EnabledStatistics::Chunk,
            (false, false) => EnabledStatistics::None,
        })
        .set_offset_index_disabled(!options.page_indexes);
    // The crate would cut a long JSON bound in the middle of a character.
    for column in schema.columns().iter().filter(|column| column.kind == KustoType::Dynamic) {
        let path = ColumnPath::new(vec![column.name.clone()]);
        properties = properties.set_column_statistics_enabled(path, EnabledStatistics::None);
    }
    Ok(properties.build())
}

fn compressor(Codec { compression, level }: Codec) -> Result<Compressor> {
    Ok(match compression {
        Compression::None => Compressor::UNCOMPRESSED,
        Compression::Gzip => Compressor::GZIP(GzipLevel::try_new(level.unsigned_abs())?),
        Compression::Snappy => Compressor::SNAPPY,
        Compression::Zstd => Compressor::ZSTD(ZstdLevel::try_new(level)?),
        Compression::Brotli => Compressor::BROTLI(BrotliLevel::try_new(level.unsigned_abs())?),
        Compression::Lz4 => Compressor::LZ4_RAW,
        Compression::Deflate => unreachable!("the config allows bare deflate only for Avro"),
    })
}

/// Takes up to `count` rows off the front.
fn take_rows(batches: &mut VecDeque<Rows>, mut count: usize) -> Vec<Rows> {
    let mut taken = Vec::new();
    while count > 0
        && let Some(mut rows) = batches.pop_front()
    {
        if rows.len() > count {
            batches.push_front(rows.slice(count, rows.len() - count));
            rows = rows.slice(0, count);
        }
        count -= rows.len();
        taken.push(rows);
    }
    taken
}

fn write_cells(writer: &mut ColumnWriter, cells: &Cells, unit: TimestampUnit) -> Result<()> {
    let integer = |datum: Datum| match datum {
        Datum::Long(value) | Datum::Timespan(value) => Some(value),
        Datum::Datetime(ticks) => timestamp::in_unit(ticks, unit),
        _ => None,
    };
    let bytes = |datum: Datum| match datum {
        Datum::Decimal(text) | Datum::String(text) | Datum::Dynamic(text) => Some(text.to_vec()),
        Datum::Guid(guid) => Some(guid.as_bytes().to_vec()),
        _ => None,
    };
    match writer {
        ColumnWriter::BoolColumnWriter(writer) => {
            write_values(
                writer,
                cells,
                |datum| if let Datum::Bool(value) = datum { Some(value) } else { None },
            )
        }
        ColumnWriter::DoubleColumnWriter(writer) => {
            write_values(
                writer,
                cells,
                |datum| if let Datum::Real(value) = datum { Some(value) } else { None },
            )
        }
        ColumnWriter::Int32ColumnWriter(writer) => {
            write_values(writer, cells, |datum| Some(integer(datum)? as i32))
        }
        ColumnWriter::Int64ColumnWriter(writer) => write_values(writer, cells, integer),
        ColumnWriter::ByteArrayColumnWriter(writer) => {
            write_values(writer, cells, |datum| Some(bytes(datum)?.into()))
        }
        ColumnWriter::FixedLenByteArrayColumnWriter(writer) => {
            write_values(writer, cells, |datum| Some(bytes(datum)?.into()))
        }
        ColumnWriter::Int96ColumnWriter(_) | ColumnWriter::FloatColumnWriter(_) => {
            unreachable!("no Kusto type is stored so")
        }
    }
}

/// `value` gives `None` for a null.
fn write_values<T: DataType>(
    writer: &mut ColumnWriterImpl<T>,
    cells: &Cells,
    value: impl Fn(Datum) -> Option<T::T>,
) -> Result<()> {
    let (mut values, mut levels) = (Vec::with_capacity(cells.present()), Vec::with_capacity(cells.len));
    for value in (0..cells.len).map(|row| value(cells.get(row))) {
        levels.push(i16::from(value.is_some()));
        values.extend(value);
    }
    writer.write_batch(&values, Some(&levels), None).map(drop)
}
