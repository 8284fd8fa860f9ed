//! Records whose table's schema is not known yet. They are queued as text, with all that it takes to process them
//! later as if they had just arrived.

use std::sync::{Arc, LazyLock};

use arrow_array::ArrayRef;
use arrow_array::builder::{ArrayBuilder, BinaryBuilder, Int64Builder};

use crate::flow::{Chunk, Origin, Part, Syntax};
use crate::plan::Plan;
use crate::table::{Datum, Rows, Schema};

pub static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let columns = "record:string,received:long,line:long,source:string,origin:dynamic";
    Arc::new(columns.parse().expect("a valid schema"))
});

/// The `origin` column.
#[derive(serde::Serialize, serde::Deserialize)]
struct Context {
    #[serde(flatten)]
    origin: Arc<Origin>,
    #[serde(flatten)]
    syntax: Syntax,
}

#[derive(Default)]
pub(super) struct HeldBuilder {
    records: BinaryBuilder,
    received: Int64Builder,
    lines: Int64Builder,
    sources: BinaryBuilder,
    origins: BinaryBuilder,
    /// With its JSON, which the records of a part share.
    last: Option<(Context, Vec<u8>)>,
}

impl HeldBuilder {
    pub fn add(&mut self, record: &[u8], source: &str, part: &Part, line: u64, syntax: Syntax) {
        self.records.append_value(record);
        self.received.append_value(part.received);
        self.lines.append_value(line as i64);
        self.sources.append_value(source);
        self.last.take_if(|(last, _)| !Arc::ptr_eq(&last.origin, &part.origin) || last.syntax != syntax);
        let (_, json) = self.last.get_or_insert_with(|| {
            let context = Context { origin: part.origin.clone(), syntax };
            let json = serde_json::to_vec(&context).expect("plain data");
            (context, json)
        });
        self.origins.append_value(json);
    }

    pub fn finish(self) -> Rows {
        let rows = self.records.len();
        let builders: [Box<dyn ArrayBuilder>; 5] = [
            Box::new(self.records),
            Box::new(self.received),
            Box::new(self.lines),
            Box::new(self.sources),
            Box::new(self.origins),
        ];
        let columns = builders.into_iter().map(|mut builder| Some::<ArrayRef>(builder.finish()));
        Rows::new(SCHEMA.clone(), rows, columns)
    }
}

/// Turns held rows back into input: a chunk for each run of records from one source and parser. Progress is kept by
/// chunk, so the runs do not depend on `plan`.
pub fn release(rows: &Rows, plan: &Plan) -> anyhow::Result<Vec<Chunk>> {
    let columns: Vec<_> = rows.columns(&SCHEMA).collect();
    let (mut chunks, mut last_run, mut last_context) = (Vec::<Chunk>::new(), None, None);
    let mut envelope = String::new();
    for row in 0..rows.len() {
        let cells: [Datum; 5] = std::array::from_fn(|column| columns[column].get(row));
        let [
            Datum::String(record),
            Datum::Long(received),
            Datum::Long(line),
            Datum::String(source),
            Datum::Dynamic(origin),
        ] = cells
        else {
            anyhow::bail!("a held record has a null cell");
        };
        if last_context.replace((source, origin)) == Some((source, origin))
            && let Some(Chunk { text, parts, .. }) = chunks.last_mut()
            && let Some(before) = parts.last().cloned()
        {
            text.extend_from_slice(envelope.as_bytes());
            text.extend_from_slice(record);
            parts.push(Part { end: text.len(), received, first_line: line as u64, ..before });
            continue;
        }
        let Context { origin, syntax } = serde_json::from_slice(origin)?;
        let mut chunk =
            Chunk::new(plan.rules(std::str::from_utf8(source)?, &syntax), origin, record.to_vec());
        envelope = syntax.envelope;
        chunk.enclose(envelope.as_bytes());
        let part = &mut chunk.parts[0];
        (part.received, part.first_line, part.header) = (received, line as u64, syntax.header);
        part.is_one_record = syntax.is_one_record;
        let run = Some((source, syntax.parser));
        match chunks.last_mut() {
            Some(last) if run == last_run => last.append(chunk),
            _ => chunks.push(chunk),
        }
        last_run = run;
    }
    Ok(chunks)
}
