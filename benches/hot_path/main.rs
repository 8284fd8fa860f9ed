//! Each step from JSON lines to Parquet, on one thread, beside the usual crate for that step.
//!
//! Throughput is always in bytes of input, so the times of the steps can be compared. `README.md` in the folder
//! above says how to run them.

mod sample;

use std::hint::black_box;
use std::sync::LazyLock;

use adxflow::encode::{Encoder, Settings};
use adxflow::parse::json::{Records, Scanner};
use adxflow::rows::{Slicer, Worker};
use arrow_array::RecordBatch;
use criterion::measurement::WallTime;
use criterion::{
    BatchSize, BenchmarkGroup, Criterion, SamplingMode, Throughput, criterion_group, criterion_main,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use sample::Sample;

// As in the binary.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static SAMPLES: LazyLock<Vec<Sample>> =
    LazyLock::new(|| sample::load().expect("the input cannot be prepared"));

fn for_each_sample(
    criterion: &mut Criterion,
    step: &str,
    add: impl Fn(&mut BenchmarkGroup<WallTime>, &Sample),
) {
    for sample in SAMPLES.iter() {
        let mut group = criterion.benchmark_group(format!("{step}/{}", sample.name));
        group
            .throughput(Throughput::BytesDecimal(sample.text.len() as u64))
            .sampling_mode(SamplingMode::Flat);
        add(&mut group, sample);
        group.finish();
    }
}

/// Both sides check UTF-8 and the whole grammar, and unescape strings. The tape also holds parsed numbers and the
/// insides of nested values, which the scanner leaves as text.
fn parse(criterion: &mut Criterion) {
    for_each_sample(criterion, "parse", |group, sample| {
        group.bench_function("adxflow", |bencher| {
            let (mut scanner, mut fields, mut chunks) = (Scanner::default(), Vec::new(), sample.chunks());
            bencher.iter(|| {
                for chunk in &mut chunks {
                    chunk.repair_text();
                    scanner.start_text();
                    let mut records =
                        Records::new(&chunk.text, 0, Default::default(), chunk.rules.wrapper_keys);
                    while let Some(record) = records.read(&mut scanner, &mut fields) {
                        black_box((record, &fields));
                    }
                }
            });
        });
        group.bench_function("simd-json tape", |bencher| {
            let mut buffers = simd_json::Buffers::default();
            let lines: Vec<_> = adxflow::parse::lines::spans(&sample.text, 0).collect();
            // It unescapes in place, so it needs a fresh copy, which is not timed.
            let copy = || sample.text.clone();
            let parse_lines = |text: &mut Vec<u8>| {
                let mut spare = simd_json::Tape::null();
                for line in &lines {
                    let mut tape = spare.reset();
                    simd_json::fill_tape(&mut text[line.clone()], &mut buffers, &mut tape).unwrap();
                    spare = black_box(tape).reset();
                }
            };
            bencher.iter_batched_ref(copy, parse_lines, BatchSize::PerIteration);
        });
    });
}

/// From text to typed columns, so parsing is part of it.
fn build(criterion: &mut Criterion) {
    for_each_sample(criterion, "build", |group, sample| {
        group.bench_function("adxflow", |bencher| {
            let (mut worker, mut chunks) = (Worker::default(), sample.chunks());
            bencher.iter(|| {
                for chunk in &mut chunks {
                    black_box(worker.process(&sample.plan, chunk, &mut Slicer::default()).unwrap());
                }
            });
        });
    });
}

/// From those columns to a file of one row group, in memory.
fn encode(criterion: &mut Criterion) {
    for_each_sample(criterion, "encode", |group, sample| {
        group.bench_function("adxflow", |bencher| {
            let encoder = Encoder::new(sample.rows[0].schema.clone(), Settings::default()).unwrap();
            bencher.iter(|| {
                let mut file = encoder.start_file(Vec::new()).unwrap();
                file.append(encoder.encode(&sample.rows).unwrap()).unwrap();
                file.finish().unwrap()
            });
        });
        let zstd = Compression::ZSTD(ZstdLevel::default());
        let defaults = || WriterProperties::builder().set_compression(zstd);
        let plain = defaults().set_dictionary_enabled(false).set_statistics_enabled(EnabledStatistics::None);
        for (name, properties) in [("ArrowWriter", defaults().build()), ("ArrowWriter, plain", plain.build())]
        {
            group.bench_function(name, |bencher| {
                let batches = sample.uniform_batches();
                bencher.iter(|| write_with_arrow(&batches, properties.clone()).unwrap());
            });
        }
    });
}

fn write_with_arrow(
    batches: &[RecordBatch],
    properties: WriterProperties,
) -> parquet::errors::Result<Vec<u8>> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batches[0].schema(), Some(properties))?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    writer.into_inner()
}

criterion_group!(benches, parse, build, encode);
criterion_main!(benches);
