//! The input of the benchmarks, and what each step makes of it for the next.

use std::env;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use adxflow::config::{Config, LOCAL, Override, Scope};
use adxflow::flow::Chunk;
use adxflow::plan::{Catalog, KnownSchemas, Plan};
use adxflow::rows::Worker;
use adxflow::source::{Framer, decode};
use adxflow::table::Rows;
use anyhow::{Context, Result, ensure};
use arrow_array::{RecordBatch, new_null_array};
use arrow_schema::Schema;

/// About one row group. A debug build only shows that the benchmarks work.
const SAMPLE_BYTES: u64 = if cfg!(debug_assertions) { 600_000 } else { 16_000_000 };
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Sample {
    pub name: String,
    /// JSON lines.
    pub text: Vec<u8>,
    /// It has every column that the text needs.
    pub plan: Arc<Plan>,
    /// One batch a chunk.
    pub rows: Vec<Rows>,
}

pub fn load() -> Result<Vec<Sample>> {
    match env::var_os("BENCH_INPUT") {
        Some(path) => Ok(vec![from_file(path.as_ref()).context("BENCH_INPUT")?]),
        None => ["flat", "wide", "nested"].into_iter().map(generated).collect(),
    }
}

/// The load test's own logs, so that the figures of the two can be laid side by side.
fn generated(name: &str) -> Result<Sample> {
    let generator = Command::new(env::var_os("PYTHON").unwrap_or("python3".into()))
        .args(["-m", "loadtest.generators", name, &SAMPLE_BYTES.to_string()])
        .current_dir(ROOT)
        .stderr(Stdio::inherit())
        .output()
        .context("generating logs needs Python 3.11: install it, or set BENCH_INPUT")?;
    ensure!(generator.status.success(), "the generator of {name} logs failed");
    Sample::new(name, generator.stdout, Some(format!("{ROOT}/loadtest/schemas/{name}.txt")))
}

fn from_file(path: &Path) -> Result<Sample> {
    let mut reader = BufReader::new(decode(File::open(path)?)?);
    let mut text = Vec::new();
    reader.by_ref().take(SAMPLE_BYTES).read_to_end(&mut text)?;
    reader.read_until(b'\n', &mut text)?;
    Sample::new(
        &path.file_prefix().unwrap_or_default().to_string_lossy(),
        text,
        env::var("BENCH_SCHEMA").ok(),
    )
}

impl Sample {
    /// `schema` is what `--schema` takes. Without one, the columns are inferred.
    fn new(name: &str, text: Vec<u8>, schema: Option<String>) -> Result<Self> {
        let settings = [("endpoint", Some(LOCAL.to_owned())), ("schema", schema)].into_iter();
        let overrides = settings.filter_map(|(key, value)| {
            Some(Override { name: key.to_owned(), scope: Scope::Target, key: key.to_owned(), value: value? })
        });
        let mut plan = Plan::compile(&Config::load(None, &overrides.collect::<Vec<_>>())?)?;
        Arc::make_mut(&mut plan.targets[0]).learn(Some(&Catalog::new()), &KnownSchemas::new());

        let (mut worker, mut chunks, mut rows) = (Worker::default(), chunks(&text), Vec::new());
        // The first pass finds the columns, so that every batch of the second has them all.
        for chunk in &mut chunks {
            worker.process_alone(&mut plan, chunk, None, |_| Ok(()))?;
        }
        for chunk in &mut chunks {
            worker.process_alone(&mut plan, chunk, None, |output| {
                let problem = output.first_problem.unwrap_or_default();
                ensure!(problem.is_empty(), "every record must become a whole row: {name}{problem}");
                rows.extend(output.batches.into_iter().map(|(_, rows)| rows));
                Ok(())
            })?;
        }
        ensure!(!rows.is_empty(), "{name} has no records");
        Ok(Self { name: name.to_owned(), text, plan: Arc::new(plan), rows })
    }

    pub fn chunks(&self) -> Vec<Chunk> {
        chunks(&self.text)
    }

    /// A batch of ours leaves out its empty columns, and `ArrowWriter` needs the same ones in each.
    pub fn uniform_batches(&self) -> Vec<RecordBatch> {
        let schemas = self.rows.iter().map(|rows| Schema::clone(rows.batch.schema_ref()));
        let schema = Arc::new(Schema::try_merge(schemas).expect("a column has one type"));
        let batches = self.rows.iter().map(|rows| {
            let columns = schema.fields().iter().map(|field| {
                let column = rows.batch.column_by_name(field.name()).cloned();
                column.unwrap_or_else(|| new_null_array(field.data_type(), rows.len()))
            });
            RecordBatch::try_new(schema.clone(), columns.collect()).expect("the columns follow the schema")
        });
        batches.collect()
    }
}

/// Cut as a file source cuts them.
fn chunks(text: &[u8]) -> Vec<Chunk> {
    let mut framer = Framer::new(text, Arc::default(), Arc::default(), text.len());
    let pieces = std::iter::from_fn(|| framer.next_piece().expect("reading memory does not fail"));
    pieces.map(|piece| piece.chunk).collect()
}
