use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelector};
use parquet::basic::Encoding;
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::*;
use crate::config::{Compression, DataPageVersion, Size};
use crate::encode::codec::Codec;
use crate::encode::json::ObjectWriter;
use crate::encode::tests::{SCHEMA, random_rows};

/// With the columns of the last batch, which extend those of the others.
fn lines(batches: &[Rows]) -> Vec<String> {
    let line = |writer: &ObjectWriter, row| {
        let mut line = Vec::new();
        writer.write(row, &mut line);
        String::from_utf8(line).unwrap()
    };
    let batch_lines = |rows: &Rows| {
        let writer = ObjectWriter::new(&batches.last().unwrap().schema, rows);
        (0..rows.len()).map(|row| line(&writer, row)).collect::<Vec<_>>()
    };
    batches.iter().flat_map(batch_lines).collect()
}

#[test]
fn either_writer_gives_back_every_type_in_every_codec_and_at_every_dictionary_width() {
    let schema: Arc<Schema> = Arc::new(SCHEMA.parse().unwrap());
    let arrow = ParquetOptions { writer: serde_json::from_str(r#""arrow""#).unwrap(), ..Default::default() };
    let everything = ParquetOptions {
        data_page_version: DataPageVersion::V2,
        row_group_rows: 700.try_into().ok(),
        page_indexes: true,
        page_checksums: true,
        ..Default::default()
    };
    let oldest = ParquetOptions { version: ParquetVersion::V1_0, ..Default::default() };
    for (options, compression) in [
        (&ParquetOptions::default(), Compression::Zstd),
        (&arrow, Compression::Zstd),
        (&arrow, Compression::Gzip),
        (&arrow, Compression::Brotli),
        (&everything, Compression::Snappy),
        (&everything, Compression::None),
        (&oldest, Compression::Lz4),
    ] {
        let codec = Codec::new(compression, None);
        let settings = Settings { parquet: options.clone().into(), codec, ..Settings::default() };
        assert_eq!(settings.draft().is_some(), *options == ParquetOptions::default());
        let encoder = Encoder::new(schema.clone(), settings).unwrap();
        let mut random = fastrand::Rng::with_seed(2);
        let mut writer = encoder.start_file(Vec::new()).unwrap();
        let mut written = Vec::new();
        for distinct in [1, 2, 4, 16, 200, 300, 1_000_000] {
            let batches: Vec<Rows> = (0..5).map(|_| random_rows(&schema, &mut random, distinct)).collect();
            writer.append(encoder.encode(&batches).unwrap()).unwrap();
            written.extend(batches);
        }
        let file = Bytes::from(writer.finish().unwrap());
        assert!(lines(&read(&file, &schema)) == lines(&written), "{options:?} with {compression}");
    }
}

#[test]
fn a_draft_reads_back_whole_as_its_table_widens_and_its_dictionaries_give_out() {
    let schema: Arc<Schema> = Arc::new(SCHEMA.parse().unwrap());
    let narrow = Arc::new(Schema::new(schema.columns()[..3].to_vec()).unwrap());
    let mut random = fastrand::Rng::with_seed(3);
    let (mut draft, mut written) = (Settings::default().draft().unwrap(), Vec::new());
    for (schema, distinct) in [(&narrow, 3), (&schema, 300), (&schema, 1_000_000), (&schema, 2)] {
        let count = if distinct > 300 { 60 } else { 4 };
        let batches: Vec<Rows> = (0..count).map(|_| random_rows(schema, &mut random, distinct)).collect();
        assert!(draft.try_add(schema, &batches).unwrap());
        written.extend(batches);
    }
    let encoder = Encoder::new(schema.clone(), Settings::default()).unwrap();
    let mut writer = encoder.start_file(Vec::new()).unwrap();
    writer.append(encoder.finish(draft, &[]).unwrap()).unwrap();
    let file = Bytes::from(writer.finish().unwrap());

    let pages = SerializedFileReader::new(file.clone()).unwrap();
    let pages = pages.get_row_group(0).unwrap().get_column_page_reader(schema.position("s").unwrap());
    let encodings: Vec<Encoding> = pages.unwrap().map(|page| page.unwrap().encoding()).collect();
    assert_eq!(encodings[1..3], [Encoding::RLE_DICTIONARY, Encoding::PLAIN]);
    assert!(lines(&read(&file, &schema)) == lines(&written));
}

fn read(file: &Bytes, schema: &Arc<Schema>) -> Vec<Rows> {
    Reader::new(file.clone(), schema.clone(), 1000).unwrap().map(Result::unwrap).collect()
}

#[test]
fn pages_keep_near_their_size_and_a_reader_can_skip_by_their_index() {
    const PAGE_BYTES: usize = 2000;
    let schema: Arc<Schema> = Arc::new("l:long,s:string".parse().unwrap());
    let options = ParquetOptions {
        page_size: Some(Size(PAGE_BYTES as u64)),
        page_indexes: true,
        page_checksums: true,
        ..ParquetOptions::default()
    };
    let encoder =
        Encoder::new(schema.clone(), Settings { parquet: options.into(), ..Settings::default() }).unwrap();
    let mut random = fastrand::Rng::with_seed(4);
    let mut writer = encoder.start_file(Vec::new()).unwrap();
    for distinct in [16, 1_000_000] {
        let batches: Vec<Rows> = (0..20).map(|_| random_rows(&schema, &mut random, distinct)).collect();
        writer.append(encoder.encode(&batches).unwrap()).unwrap();
    }
    let file = Bytes::from(writer.finish().unwrap());

    let plain = SerializedFileReader::new(file.clone()).unwrap();
    let pages = plain.get_row_group(1).unwrap().get_column_page_reader(1).unwrap();
    let data_pages = pages.map(Result::unwrap).filter(|page| page.is_data_page());
    let largest = data_pages.map(|page| page.buffer().len()).max().unwrap();
    assert!((PAGE_BYTES * 9 / 10..PAGE_BYTES * 11 / 10).contains(&largest), "{largest}");

    let open = || {
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
        ParquetRecordBatchReaderBuilder::try_new_with_options(file.clone(), options)
            .unwrap()
            .with_batch_size(1 << 20)
    };
    let all = open().build().unwrap().next().unwrap().unwrap();
    for start in (0..all.num_rows() - 50).step_by(1500) {
        let selection = vec![RowSelector::skip(start), RowSelector::select(50)];
        let some = open().with_row_selection(selection.into()).build().unwrap().next().unwrap().unwrap();
        assert_eq!(some, all.slice(start, 50));
    }
}
