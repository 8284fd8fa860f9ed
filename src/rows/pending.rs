//! Events whose table has no known schema yet are pending. They are queued as their pipelines have left them, and so
//! masked, with all that it takes to place them later. No source or pipeline is needed to read them back.

use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use arrow_array::ArrayRef;
use arrow_array::builder::{ArrayBuilder, BinaryBuilder, Int64Builder};
use serde::{Deserialize, Serialize};

use crate::config::{Parser, ParserKind};
use crate::flow::{Chunk, Origin, Part, Provenance, SourceRules, Syntax, Treatment};
use crate::plan::Plan;
use crate::table::{Datum, Rows, Schema};

/// The name of the first column gives the version. It holds an event as `event_text` writes it.
static EVENTS: LazyLock<Arc<Schema>> = LazyLock::new(|| schema("['adxflow.pending-2']"));
/// Version 1, which is only read: each record as it came, before any pipeline.
static RAW_RECORDS: LazyLock<Arc<Schema>> = LazyLock::new(|| schema("record"));

fn schema(first: &str) -> Arc<Schema> {
    let columns = format!("{first}:string,received:long,line:long,source:string,origin:dynamic");
    Arc::new(columns.parse().expect("a valid schema"))
}

/// The `origin` column.
#[derive(Serialize, Deserialize)]
struct Context {
    #[serde(flatten)]
    origin: Origin,
    #[serde(flatten)]
    syntax: Syntax,
    /// Of the parser that read it, which may have left the config by the time that it is placed.
    #[serde(default)]
    parser_type: ParserKind,
}

/// One target's pending events of one chunk.
#[derive(Default)]
pub(super) struct PendingBuilder {
    events: BinaryBuilder,
    received: Int64Builder,
    lines: Int64Builder,
    sources: BinaryBuilder,
    origins: BinaryBuilder,
    /// The last event's origin and context, and the JSON of that, which most events of a part share.
    last: Option<(Arc<Origin>, Context, Vec<u8>)>,
}

impl PendingBuilder {
    /// Returns the bytes that it adds.
    pub fn add(
        &mut self,
        event: &[u8],
        rules: &SourceRules,
        part: &Part,
        line: u64,
        stored: (Syntax, Provenance),
    ) -> usize {
        let (syntax, provenance) = stored;
        self.events.append_value(event);
        self.received.append_value(part.received);
        self.lines.append_value(line as i64);
        self.sources.append_value(&rules.name);
        self.last.take_if(|(origin, last, _)| {
            !Arc::ptr_eq(origin, &part.origin)
                || last.syntax != syntax
                || last.origin.provenance != provenance
        });
        let (.., json) = self.last.get_or_insert_with(|| {
            let origin = Origin { provenance, ..Origin::clone(&part.origin) };
            let context = Context { origin, syntax, parser_type: rules.parser.kind };
            let json = serde_json::to_vec(&context).expect("plain data");
            (part.origin.clone(), context, json)
        });
        self.origins.append_value(&json);
        event.len() + json.len() + rules.name.len()
    }

    pub fn finish(self) -> Rows {
        let rows = self.events.len();
        let builders: [Box<dyn ArrayBuilder>; 5] = [
            Box::new(self.events),
            Box::new(self.received),
            Box::new(self.lines),
            Box::new(self.sources),
            Box::new(self.origins),
        ];
        let columns = builders.into_iter().map(|mut builder| Some::<ArrayRef>(builder.finish()));
        Rows::new(EVENTS.clone(), rows, columns)
    }
}

/// Whether these are the columns of version 1, whose records have met no pipeline yet.
pub fn holds_raw_records(schema: &Schema) -> bool {
    *schema == **RAW_RECORDS
}

/// Turns pending rows back into input: a chunk for each run of rows from one source and parser. Progress is kept by
/// chunk, so the runs do not depend on `plan`. For `may_redirect` see [`Treatment::Placing`].
pub fn release(rows: &Rows, plan: &Plan, may_redirect: bool) -> Result<Vec<Chunk>> {
    let is_raw = holds_raw_records(&rows.schema);
    if !is_raw && rows.schema != *EVENTS {
        bail!("its pending events are in the format of a later release");
    }
    let columns: Vec<_> = rows.columns(&rows.schema).collect();
    let (mut chunks, mut last_run, mut last_context) = (Vec::<Chunk>::new(), None, None);
    let mut envelope = String::new();
    for row in 0..rows.len() {
        let cells: [Datum; 5] = std::array::from_fn(|column| columns[column].get(row));
        let [
            Datum::String(content),
            Datum::Long(received),
            Datum::Long(line),
            Datum::String(source),
            Datum::Dynamic(context),
        ] = cells
        else {
            bail!("a pending event has a null cell");
        };
        if last_context.replace((source, context)) == Some((source, context))
            && let Some(Chunk { text, parts, .. }) = chunks.last_mut()
            && let Some(before) = parts.last().cloned()
        {
            text.extend_from_slice(envelope.as_bytes());
            text.extend_from_slice(content);
            parts.push(Part { end: text.len(), received, first_line: line as u64, ..before });
            continue;
        }
        let Context { origin, syntax, parser_type } = serde_json::from_slice(context)?;
        let source = str::from_utf8(source)?;
        let rules = if is_raw {
            plan.rules_for_raw_record(source, &syntax)
        } else {
            let parser = Parser { name: syntax.parser.clone(), kind: parser_type, ..Parser::default() };
            SourceRules { treatment: Treatment::Placing { may_redirect }, ..syntax.rules(source, parser) }
        };
        let mut chunk = Chunk::new(Arc::new(rules), Arc::new(origin), content.to_vec());
        envelope = syntax.envelope;
        chunk.enclose(envelope.as_bytes());
        let part = &mut chunk.parts[0];
        (part.received, part.first_line, part.header) = (received, line as u64, syntax.header);
        part.is_one_record = syntax.is_one_record;
        let run = Some((source, syntax.parser, syntax.timezone, syntax.date_order, parser_type));
        match chunks.last_mut() {
            Some(last) if run == last_run => last.append(chunk),
            _ => chunks.push(chunk),
        }
        last_run = run;
    }
    Ok(chunks)
}
