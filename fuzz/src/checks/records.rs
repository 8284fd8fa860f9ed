//! The parsers of records, from framing to typed rows.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock};

use adxflow::config::ParserKind;
use adxflow::encode::json::ObjectWriter;
use adxflow::flow::{Header, Letters, SourceRules};
use adxflow::parse::xml::starts_stream;
use adxflow::plan::Plan;
use adxflow::rows::{Output, Worker};
use adxflow::source::Framer;
use serde_json::value::RawValue;

use super::plans;

/// In 2026. It is fixed, since a time with no year depends on it.
const RECEIVED_TICKS: i64 = 17_800_000_000_000_000;

static PLAN: LazyLock<Plan> = LazyLock::new(|| plans::compile(&plans::config()));

#[derive(Default)]
struct Outcome {
    /// As JSON.
    rows: Vec<String>,
    dead_records: Vec<String>,
    /// What the first lines were taken for: the header, and how many titles stand above it.
    preamble: Option<(Option<Arc<Header>>, usize)>,
}

/// The text must give the same rows whether it comes at once or `read_bytes` at a time, and all of it must be kept.
pub fn check(source: u8, read_bytes: usize, text: &[u8]) {
    let Some(rules) = plans::source(&PLAN, source) else { return };
    let whole = convert(Framer::new(text, rules.clone(), Arc::default(), text.len()));
    let cut = convert(Framer::new(Trickle { text, read_bytes }, rules.clone(), Arc::default(), 0).live());
    // A pipe's header and line ends are judged on the text that has come by then, which may be too little to tell.
    if whole.preamble == cut.preamble
        && !has_early_bare_cr(text)
        && !has_stray_punctuation(rules, [&whole, &cut])
    {
        assert_eq!(whole.rows, cut.rows, "the cuts change the rows");
        assert_eq!(whole.dead_records, cut.dead_records, "the cuts change the dead letters");
    }

    for outcome in [whole, cut].into_iter().filter(|outcome| is_all_records(rules, outcome, text)) {
        let kept = outcome.rows.iter().map(|row| raw_cell(row)).chain(outcome.dead_records);
        let kept_len: usize = kept.map(|record| letters_and_digits(record.as_bytes())).sum();
        assert_eq!(kept_len, letters_and_digits(text), "text is lost or repeated");
    }
}

fn convert(mut framer: Framer<impl Read>) -> Outcome {
    let (mut worker, mut outcome) = (Worker::default(), Outcome::default());
    while let Some(mut piece) = framer.next_piece().expect("reading memory does not fail") {
        let part = &mut piece.chunk.parts[0];
        part.received = RECEIVED_TICKS;
        outcome.preamble.get_or_insert((part.header.clone(), part.titles));
        let take = |output| {
            outcome.add(output);
            Ok(())
        };
        worker
            .process_alone(&mut PLAN.clone(), &mut piece.chunk, None, take)
            .expect("the table has a schema");
    }
    outcome
}

impl Outcome {
    fn add(&mut self, output: Output) {
        assert_eq!(output.panics, [""; 0], "a record has met a bug");
        let row_count: usize = output.batches.iter().map(|(_, rows)| rows.len()).sum();
        assert_eq!(output.tallies[0].accepted, row_count as u64);
        assert_eq!(output.tallies[0].rejected, output.letters.count);
        for (_, rows) in &output.batches {
            let writer = ObjectWriter::without_nulls(&rows.schema, rows);
            for row in 0..rows.len() {
                let mut json = Vec::new();
                writer.write(row, &mut json);
                self.rows.push(String::from_utf8(json).expect("a row is UTF-8"));
            }
        }
        if output.letters.count > 0 {
            let letters = Letters::read(&output.letters.compressed).expect("the letters can be read");
            let records = letters.map(|letter| letter.expect("a letter can be read").record);
            self.dead_records.extend(records.flatten().map(String::from));
        }
    }
}

fn raw_cell(row: &str) -> String {
    let cells: std::collections::HashMap<&str, &RawValue> = serde_json::from_str(row).expect("a row is JSON");
    cells.get("_raw").and_then(|cell| serde_json::from_str(cell.get()).ok()).unwrap_or_default()
}

fn has_early_bare_cr(text: &[u8]) -> bool {
    let first_line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
    first_line.strip_suffix(b"\r").unwrap_or(first_line).contains(&b'\r')
}

/// In damaged JSON, a chunk may not know whether an array is open. One reading then keeps a bracket or a comma as the
/// start of a bad record, where the other skips it.
fn has_stray_punctuation(rules: &SourceRules, outcomes: [&Outcome; 2]) -> bool {
    let mut rows = outcomes.into_iter().flat_map(|outcome| &outcome.rows);
    matches!(rules.parser.kind, ParserKind::Json | ParserKind::Auto)
        && rows.any(|row| raw_cell(row).starts_with([',', '[', ']']))
}

/// Headers and directives are no records, and a field called `raw` would take the column from its record.
fn is_all_records(rules: &SourceRules, outcome: &Outcome, text: &[u8]) -> bool {
    let header = outcome.preamble.as_ref().and_then(|(header, _)| header.as_deref());
    let has_header = header.is_some_and(|header| header.delimiter.is_none() || !header.names.is_empty());
    let text = String::from_utf8_lossy(text).to_lowercase();
    let fields = &rules.parser.fields;
    // A row that is empty or repeats the names is skipped, with any syslog header before it.
    let may_skip_rows =
        !fields.is_empty() && (text.contains('<') || fields.iter().all(|name| text.contains(name)));
    // So are the declarations and comments of XML, and the tags of a root.
    let is_xml = rules.parser.kind == ParserKind::Xml || starts_stream(text.as_bytes(), true) == Some(true);
    !(has_header || is_xml || may_skip_rows || rules.parser.kind == ParserKind::Elff || text.contains("raw"))
}

/// Blanks, line ends and an array's punctuation may be left out, so only these are counted.
fn letters_and_digits(text: &[u8]) -> usize {
    text.iter().filter(|byte| byte.is_ascii_alphanumeric()).count()
}

struct Trickle<'a> {
    text: &'a [u8],
    read_bytes: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.read_bytes);
        self.text.read(&mut buffer[..len])
    }
}
