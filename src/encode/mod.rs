//! File formats from record batches. No I/O beyond the writer that the caller brings.
//!
//! A file is made of blocks, which are encoded apart, on any thread, and then joined in order.

mod avro;
mod codec;
pub mod json;
pub mod parquet;
mod settings;
mod text;
mod timestamp;
mod varint;

#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;

pub use self::codec::Codec;
pub use self::parquet::Draft;
pub use self::settings::{Alteration, RAW_COLUMN, Settings, Unfit};
pub use self::text::gzip;
use crate::config::{Compression, Format};
use crate::panics::fail_point;
use crate::table::{Cells, Rows, Schema};

/// What the blocks of one file share.
pub struct Encoder {
    schema: Arc<Schema>,
    settings: Settings,
    inner: FormatEncoder,
}

enum FormatEncoder {
    Parquet(parquet::Encoder),
    Avro(avro::SyncMarker),
    Text,
}

/// Encoded rows that have no place in a file yet.
pub struct Block {
    raw_bytes: usize,
    content: Content,
}

enum Content {
    Parquet(parquet::RowGroups),
    Avro(Bytes),
    Text(text::TextBlock),
}

impl From<parquet::RowGroups> for Block {
    fn from(groups: parquet::RowGroups) -> Self {
        Self { raw_bytes: groups.raw_bytes, content: Content::Parquet(groups) }
    }
}

impl Block {
    /// What it adds to the size of its file before compression: for text the very bytes, for Avro the records,
    /// and for Parquet the values in plain encoding.
    pub fn raw_bytes(&self) -> usize {
        self.raw_bytes
    }

    pub fn encoded_bytes(&self) -> usize {
        match &self.content {
            Content::Parquet(groups) => groups.encoded_bytes(),
            Content::Avro(blocks) => blocks.len(),
            Content::Text(text) => text.bytes.len(),
        }
    }
}

impl Format {
    const ALL: [Self; 6] = [Self::Parquet, Self::Avro, Self::Json, Self::Multijson, Self::Csv, Self::Raw];

    pub fn service_name(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            // The service's `avro` has also named an older reader, with no logical types.
            Self::Avro => "apacheavro",
            // It takes lines too, and fails on a bad one where the service's `json` would skip it.
            Self::Json | Self::Multijson => "multijson",
            Self::Csv => "csv",
            // The service's `raw` would make one row of the whole blob.
            Self::Raw => "txt",
        }
    }

    /// The service takes a blob for gzip by its name alone.
    fn extension(self, is_gzip: bool) -> &'static str {
        let (plain, gzipped) = match self {
            Self::Parquet => return "parquet",
            Self::Avro => return "avro",
            Self::Json => ("json", "json.gz"),
            Self::Multijson => ("multijson", "multijson.gz"),
            Self::Csv => ("csv", "csv.gz"),
            Self::Raw => ("txt", "txt.gz"),
        };
        if is_gzip { gzipped } else { plain }
    }

    /// Whether an encoder gives its blobs these two names.
    pub fn is_sealed_as(service_name: &str, extension: &str) -> bool {
        // Earlier releases sealed Avro under its short name, and an edge may still have such blobs.
        let service_name = if service_name == "avro" { Self::Avro.service_name() } else { service_name };
        let mut formats = Self::ALL.into_iter().filter(|format| format.service_name() == service_name);
        formats.any(|format| [false, true].map(|is_gzip| format.extension(is_gzip)).contains(&extension))
    }
}

impl Settings {
    /// What `rows` add to the uncompressed size of a blob of `schema`: never less, and seldom more.
    pub fn raw_bytes(&self, schema: &Schema, rows: &Rows) -> usize {
        match self.format {
            Format::Parquet => rows.raw_bytes(),
            Format::Avro => avro::raw_bytes(self, schema, rows),
            Format::Json | Format::Multijson | Format::Csv | Format::Raw => {
                text::raw_bytes(self, schema, rows)
            }
        }
    }

    /// An empty block, if the format can fill one bit by bit.
    pub fn draft(&self) -> Option<Draft> {
        (self.format == Format::Parquet && parquet::takes_fast_path(self)).then(|| Draft::new(self.codec))
    }

    pub fn alterations(&self, rows: &Rows) -> Vec<Alteration> {
        match self.format {
            Format::Parquet | Format::Avro => timestamp::alterations(self.timestamp_unit, rows),
            Format::Raw => text::raw_alterations(rows),
            Format::Json | Format::Multijson | Format::Csv => Vec::new(),
        }
    }
}

impl Encoder {
    pub fn new(schema: Arc<Schema>, settings: Settings) -> io::Result<Self> {
        let inner = match settings.format {
            Format::Parquet => {
                FormatEncoder::Parquet(parquet::Encoder::new(schema.clone(), settings.clone())?)
            }
            Format::Avro => FormatEncoder::Avro(uuid::Uuid::new_v4().into_bytes()),
            Format::Json | Format::Multijson | Format::Csv | Format::Raw => FormatEncoder::Text,
        };
        Ok(Self { schema, settings, inner })
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// The service's name for the format.
    pub fn format(&self) -> &'static str {
        self.settings.format.service_name()
    }

    pub fn extension(&self) -> &'static str {
        self.settings.format.extension(self.settings.codec.compression == Compression::Gzip)
    }

    /// There must be a row, and the encoder's schema must be each batch's own or extend it.
    pub fn encode(&self, batches: &[Rows]) -> io::Result<Block> {
        let Self { schema, settings, .. } = self;
        fail_point("encode", || batches.iter().flat_map(|rows| rows.columns(schema)).flat_map(Cells::texts));
        Ok(match &self.inner {
            FormatEncoder::Parquet(encoder) => encoder.encode(batches)?.into(),
            FormatEncoder::Avro(marker) => {
                let (blocks, raw_bytes) = avro::encode(settings, schema, marker, batches)?;
                Block { raw_bytes, content: Content::Avro(blocks) }
            }
            FormatEncoder::Text => {
                let text = text::encode(settings, schema, batches)?;
                Block { raw_bytes: text::block_bytes(settings.format, &text), content: Content::Text(text) }
            }
        })
    }

    /// Closes a draft from this encoder's settings.
    pub fn finish(&self, draft: Draft) -> io::Result<Block> {
        let FormatEncoder::Parquet(encoder) = &self.inner else { unreachable!("only Parquet has drafts") };
        Ok(encoder.finish(draft, &[])?.into())
    }

    pub fn start_file<W: Write + Send>(&self, mut out: W) -> io::Result<Writer<W>> {
        let Self { schema, settings, .. } = self;
        Ok(Writer(match &self.inner {
            FormatEncoder::Parquet(encoder) => File::Parquet(Box::new(encoder.start_file(out)?)),
            FormatEncoder::Avro(marker) => {
                avro::write_header(settings, schema, marker, &mut out)?;
                File::Avro(out)
            }
            FormatEncoder::Text => File::Text(text::Writer::start(settings.format, settings.codec, out)?),
        }))
    }
}

pub struct Writer<W: Write>(File<W>);

enum File<W: Write> {
    Parquet(Box<parquet::Writer<W>>),
    Avro(W),
    Text(text::Writer<W>),
}

impl<W: Write + Send> Writer<W> {
    /// The block must come from the encoder that started this file.
    pub fn append(&mut self, block: Block) -> io::Result<()> {
        match (&mut self.0, block.content) {
            (File::Parquet(writer), Content::Parquet(groups)) => Ok(writer.append(groups)?),
            (File::Avro(out), Content::Avro(blocks)) => out.write_all(&blocks),
            (File::Text(writer), Content::Text(text)) => writer.append(&text),
            _ => unreachable!("a block of another format"),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            File::Parquet(writer) => Ok(writer.finish()?),
            File::Avro(out) => Ok(out),
            File::Text(writer) => writer.finish(),
        }
    }
}
