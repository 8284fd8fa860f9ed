//! Whole chunks, from framing through pipelines to Parquet, and back from there.

use std::sync::{Arc, LazyLock};

use adxflow::encode::{Encoder, Settings};
use adxflow::flow::Letters;
use adxflow::pipeline::States;
use adxflow::plan::Plan;
use adxflow::rows::{Output, Worker};
use adxflow::source::Framer;
use adxflow::table::{Rows, Values};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use super::plans;

/// The text between two of these is repeated.
pub const REPEAT: u8 = 0xff;
/// It stands for the number of the repetition.
pub const NUMBER: u8 = 0xfe;
/// The pipelines whose names start with `mask` hide it.
pub const SECRET: &str = "hunter2";

const LONGEST_TEXT: usize = 1 << 20;
/// The config's `memory`, and 100 MB.
const MEMORY_BYTES: u64 = 132_000_000;
/// A long name in each row makes gigabytes of a chunk. The slices after these would show nothing new.
const CHECKED_ROW_BYTES: usize = 24 << 20;

/// Each pipeline with a declared schema, and with an inferred one.
static PLANS: LazyLock<Vec<(String, Plan)>> = LazyLock::new(|| {
    let names = plans::config().pipelines.into_iter().map(|pipeline| pipeline.name);
    let with = |(name, is_inferred): (String, bool)| {
        let mut config = plans::config();
        config.pipelines.retain(|pipeline| pipeline.name == name);
        config.sources.iter_mut().for_each(|source| source.pipelines = vec![name.clone()]);
        config.targets[0].properties.schema.take_if(|_| is_inferred);
        (name, plans::compile(&config))
    };
    names.flat_map(|name| [(name.clone(), false), (name, true)]).map(with).collect()
});

/// `size` says how long the repeated parts of `text` become: 1 MB, halved up to 15 times.
pub fn check(source: u8, plan: u8, size: u8, text: &[u8]) {
    let (name, plan) = &PLANS[usize::from(plan) % PLANS.len()];
    let Some(rules) = plans::source(plan, source) else { return };
    let text = grown(text, LONGEST_TEXT >> (size % 16));
    let mut framer = Framer::new(&text[..], rules.clone(), Arc::default(), text.len());
    let (mut plan, mut worker, mut states) = (plan.clone(), Worker::default(), States::default());
    let mut row_bytes = 0;
    let memory = allocation_counter::measure(|| {
        while let Some(mut piece) = framer.next_piece().expect("reading memory does not fail") {
            let done = worker.process_alone(&mut plan, &mut piece.chunk, Some(&mut states), |output| {
                check_slice(&output, name.starts_with("mask"));
                row_bytes += output.batches.iter().map(|(_, rows)| rows.memory_bytes()).sum::<usize>();
                anyhow::ensure!(row_bytes < CHECKED_ROW_BYTES);
                Ok(())
            });
            if row_bytes >= CHECKED_ROW_BYTES {
                break;
            }
            done.expect("the table takes the columns that its rows need");
        }
    });
    assert!(memory.bytes_max <= MEMORY_BYTES, "it took {} bytes", memory.bytes_max);
}

fn grown(text: &[u8], size: usize) -> Vec<u8> {
    let pieces = || text.split(|byte| *byte == REPEAT);
    let (share, mut out) = (size / (pieces().count() / 2).max(1), Vec::new());
    for (index, piece) in pieces().enumerate() {
        let end = out.len() + if index % 2 == 1 { share } else { 0 };
        for number in 0.. {
            let parts: Vec<_> = piece.split(|byte| *byte == NUMBER).collect();
            out.extend(parts.join(format!("{number}").as_bytes()));
            if piece.is_empty() || out.len() >= end {
                break;
            }
        }
    }
    out.truncate(LONGEST_TEXT);
    out
}

fn check_slice(output: &Output, is_masked: bool) {
    assert_eq!(output.panics, [""; 0], "a record has met a bug");
    let rejected: u64 = output.tallies.iter().map(|tally| tally.rejected).sum();
    assert!(rejected <= output.letters.count, "a rejected record has no dead letter");
    let secret = memchr::memmem::Finder::new(SECRET);
    let check_text = |text: &[u8]| {
        assert!(simdutf8::basic::from_utf8(text).is_ok(), "a text is not UTF-8");
        assert!(
            !is_masked || secret.find(text).is_none(),
            "a secret is in {:.300}",
            String::from_utf8_lossy(text)
        );
    };
    for letters in [&output.letters, &output.copies].into_iter().filter(|letters| letters.count > 0) {
        let read = Letters::read(&letters.compressed).expect("the letters can be read").map(|letter| {
            check_text(&serde_json::to_vec(&letter.expect("a letter can be read")).expect("it is JSON"));
        });
        assert_eq!(read.count() as u64, letters.count);
    }
    for (_, rows) in &output.batches {
        let encoder =
            Encoder::new(rows.schema.clone(), Settings::default()).expect("the schema suits Parquet");
        let mut file = encoder.start_file(Vec::new()).expect("writing to memory does not fail");
        file.append(encoder.encode(std::slice::from_ref(rows)).expect("the rows can be encoded")).unwrap();
        let file = file.finish().expect("the file can be finished");
        allocation_counter::opt_out(|| read_back(file, rows, &check_text));
    }
}

/// The `parquet` crate must find the same nulls, texts and whole numbers.
fn read_back(file: Vec<u8>, rows: &Rows, check_text: &impl Fn(&[u8])) {
    let mut reader =
        ParquetRecordBatchReader::try_new(bytes::Bytes::from(file), rows.len()).expect("it is Parquet");
    let batch = reader.next().expect("it has rows").expect("its pages can be read");
    assert_eq!((batch.num_rows(), batch.num_columns()), (rows.len(), rows.schema.columns().len()));
    batch.schema_ref().fields().iter().for_each(|field| check_text(field.name().as_bytes()));
    for (cells, read) in rows.columns(&rows.schema).zip(batch.columns()) {
        match cells.values {
            Values::AllNull => assert_eq!(read.null_count(), rows.len()),
            Values::String(texts) | Values::Dynamic(texts) => {
                let read = read.as_string::<i32>().iter().map(|text| text.map(str::as_bytes));
                assert!(read.eq(texts), "the texts differ");
                texts.iter().flatten().for_each(check_text);
            }
            Values::Long(numbers) => {
                let is_there = |row: usize| cells.nulls.is_none_or(|nulls| nulls.is_valid(row));
                let written =
                    numbers.iter().enumerate().map(|(row, number)| is_there(row).then_some(*number));
                assert!(
                    written.eq(read.as_primitive::<arrow_array::types::Int64Type>()),
                    "the numbers differ"
                );
            }
            _ => assert_eq!(read.null_count(), cells.nulls.map_or(0, |nulls| nulls.null_count())),
        }
    }
}
