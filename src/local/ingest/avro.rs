//! Reads the records of an Avro container file with `arrow-avro`, so it shares no code with the collector's writer.
//!
//! The blocks are taken apart here. The library's own file reader takes a file that is cut short for a whole one, never
//! ends on a block that is longer than its records, and inflates a block to any size.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::RecordBatch;
use arrow_avro::compression::CompressionCodec;
use arrow_avro::reader::{Decoder, DecoderMode, HeaderInfo, ReaderBuilder, read_header_info};
use arrow_avro::schema::SchemaStore;
use arrow_schema::{DataType, FieldRef};
use flate2::read::{DeflateDecoder, MultiGzDecoder};

use super::arrow_json::Element;
use super::format::Format;
use super::record::{Object, Record, Sink};
use crate::limits;
use crate::local::error::{Code, Failure};

/// A block is inflated whole.
const BLOCK_BYTES: usize = limits::SERVICE_RECORD_BYTES;

/// Only a streaming request can be gzip.
pub fn read(file: &File, is_gzip: bool, max_bytes: u64, sink: &mut Sink) -> Result<()> {
    let data: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut input = BufReader::new(data);
    let header = read_header_info(&mut input).map_err(blame)?;
    let mut decoder = decoder(&header).map_err(blame)?;
    let mut total_bytes = 0;
    while !input.fill_buf().map_err(blame)?.is_empty() {
        let (count, block) = read_block(&mut input, &header).map_err(blame)?;
        total_bytes += block.len() as u64;
        ensure!(total_bytes <= max_bytes, Failure::too_large(max_bytes));
        let mut rest = &block[..];
        for number in 1..=count {
            rest = &rest[decoder.decode(rest).map_err(blame)?..];
            if (decoder.batch_is_full() || number == count)
                && let Some(batch) = decoder.flush().map_err(blame)?
            {
                read_batch(&batch, sink)?;
            }
        }
        ensure!(rest.is_empty(), blame(anyhow!("a block is longer than its records")));
    }
    Ok(())
}

/// Any error but the disk's is the blob's fault.
fn blame(error: impl Into<anyhow::Error>) -> anyhow::Error {
    let error = error.into();
    match error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error()) {
        Some(_) => error,
        None => Code::InvalidBlob.because(format!("the Avro file cannot be read: {error}")).into(),
    }
}

fn decoder(header: &HeaderInfo) -> Result<Decoder> {
    let mut schemas = SchemaStore::new();
    schemas.register(header.writer_schema()?)?;
    let builder = ReaderBuilder::new().with_decoder_mode(DecoderMode::UnframedDatum);
    let decoder =
        builder.with_writer_schema_store(schemas).with_batch_size(limits::LOCAL_READ_ROWS).build_decoder()?;
    decoder.schema().fields().iter().try_for_each(|field| takes_bytes(field.data_type()).map(drop))?;
    Ok(decoder)
}

/// Whether a value takes any of the file. Fails for a type in which a few bytes could ask for any amount of memory.
fn takes_bytes(kind: &DataType) -> Result<bool> {
    let any = |fields: &mut dyn Iterator<Item = &FieldRef>| {
        let mut takes_any = false;
        for field in fields {
            takes_any |=
                takes_bytes(field.data_type())? || field.is_nullable() && !field.data_type().is_null();
        }
        anyhow::Ok(takes_any)
    };
    match kind {
        DataType::Null | DataType::FixedSizeBinary(0) => return Ok(false),
        DataType::Struct(fields) => return any(&mut fields.iter()),
        DataType::FixedSizeBinary(width) => {
            ensure!(i64::from(*width) <= limits::CELL_BYTES as i64, "a fixed type is wider than a cell")
        }
        DataType::List(item) => ensure!(
            any(&mut [item].into_iter())?,
            "an array of values that take no bytes is not supported here"
        ),
        DataType::Map(entries, _) => drop(takes_bytes(entries.data_type())?),
        DataType::Union(fields, _) => drop(any(&mut fields.iter().map(|(_, field)| field))?),
        _ => {}
    }
    Ok(true)
}

fn read_batch(batch: &RecordBatch, sink: &mut Sink) -> Result<()> {
    for row in 0..batch.num_rows() {
        let mut record = Object::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            record.insert(field.name().into(), Element { format: Format::Avro, field, array, row }.input()?);
        }
        sink(&Record::Named(record))?;
    }
    Ok(())
}

/// The number of records, and their bytes.
fn read_block(input: &mut impl Read, header: &HeaderInfo) -> Result<(usize, Vec<u8>)> {
    let (count, length) = (read_length(input)?, read_length(input)?);
    let stored = read_all(input.by_ref().take(length as u64))?;
    ensure!(read_array(input)? == header.sync(), "a block does not end with the file's sync marker");
    let block = match header.compression()? {
        None => stored,
        Some(CompressionCodec::Deflate) => read_all(DeflateDecoder::new(&stored[..]))?,
        Some(CompressionCodec::ZStandard) => read_all(zstd::Decoder::new(&stored[..])?)?,
        Some(CompressionCodec::Snappy) => {
            let (compressed, crc) = stored.split_last_chunk().context("a block has no checksum")?;
            check_size(snap::raw::decompress_len(compressed)?)?;
            let block = snap::raw::Decoder::new().decompress_vec(compressed)?;
            ensure!(crc32fast::hash(&block) == u32::from_be_bytes(*crc), "a block fails its checksum");
            block
        }
        Some(other) => {
            bail!("the codec {other:?} is not supported here: use null, deflate, snappy or zstandard")
        }
    };
    ensure!(count <= block.len(), "a block cannot hold the {count} records that it claims");
    Ok((count, block))
}

fn read_length(input: &mut impl Read) -> Result<usize> {
    let mut zigzag = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let [byte] = read_array(input)?;
        zigzag |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            ensure!(zigzag & 1 == 0, "a length is negative");
            return Ok(zigzag >> 1);
        }
    }
    bail!("a length has more than 64 bits")
}

fn read_all(input: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    check_size(input.take(BLOCK_BYTES as u64 + 1).read_to_end(&mut bytes)?)?;
    Ok(bytes)
}

fn read_array<const BYTES: usize>(input: &mut impl Read) -> Result<[u8; BYTES]> {
    read_all(input.take(BYTES as u64))?.try_into().ok().context("it is cut short")
}

fn check_size(bytes: usize) -> Result<()> {
    ensure!(bytes <= BLOCK_BYTES, "a block is over {} MB", BLOCK_BYTES >> 20);
    Ok(())
}
