//! Writes mapped rows as one file of a table, a row group at a time, under the service's limits on values.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::json;
use super::record::Input;
use crate::encode::Settings;
use crate::encode::parquet::{Encoder, Writer};
use crate::event::{Kind, Slot, Text, Value};
use crate::limits;
use crate::local::error::{Code, Failure};
use crate::local::store::{StagedFile, Staging};
use crate::table::{Cell, Column, Conversion, KustoType, Rows, Schema};

/// Small under test, so that tests reach it.
const GROUP_BYTES: usize = if cfg!(test) { 4 << 10 } else { 16 << 20 };

pub struct TableFile {
    staged: StagedFile,
    schema: Arc<Schema>,
    encoder: Encoder,
    writer: Writer<BufWriter<File>>,
    has_rows: bool,
    group: Group,
}

/// The rows that are not written yet.
struct Group {
    rows: u32,
    text: String,
    columns: Vec<Vec<Cell>>,
}

impl TableFile {
    pub fn create(staging: &Staging, schema: Arc<Schema>) -> Result<Self> {
        let (staged, file) = staging.create()?;
        let encoder = Encoder::new(schema.clone(), Settings::default())?;
        let writer = encoder.start_file(BufWriter::new(file))?;
        let group = Group { rows: 0, text: String::new(), columns: vec![Vec::new(); schema.columns().len()] };
        Ok(Self { staged, schema, encoder, writer, has_rows: false, group })
    }

    /// Adds a row, given as values with the positions of their columns.
    pub fn push<'a>(&mut self, row: impl Iterator<Item = (usize, Input<'a>)>) -> Result<()> {
        for (position, input) in row {
            if let Some(value) = self.group.store(&self.schema.columns()[position], &input)? {
                self.group.columns[position].push(Cell { row: self.group.rows, slot: Slot::ROOT, value });
            }
        }
        self.group.rows += 1;
        self.has_rows = true;
        let cell_bytes = self.group.rows as usize * self.group.columns.len() * size_of::<Cell>();
        if self.group.text.len() + cell_bytes >= GROUP_BYTES { self.write_group() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<StagedFile> {
        ensure!(self.has_rows, Code::NoRecords.because("the blob has no records in the given format"));
        if self.group.rows > 0 {
            self.write_group()?;
        }
        self.writer.finish()?.into_inner()?;
        Ok(self.staged)
    }

    fn write_group(&mut self) -> Result<()> {
        let Group { rows, text, columns } = &mut self.group;
        let mut conversion = Conversion {
            is_inferred: false,
            text: Text { source: text.as_bytes(), ..Text::default() },
            rows: *rows as usize,
            datetimes: &mut Default::default(),
            // The service stores a null and says nothing.
            misfits: &mut Vec::new(),
        };
        let kinds = self.schema.columns().iter().map(|column| column.kind);
        let arrays = kinds.zip(columns.iter()).map(|(kind, cells)| conversion.column(kind, cells));
        let batch = Rows::new(self.schema.clone(), *rows as usize, arrays);
        self.writer.append(self.encoder.encode(&[batch])?)?;

        *rows = 0;
        text.clear();
        columns.iter_mut().for_each(Vec::clear);
        Ok(())
    }
}

impl Group {
    /// Copies the input into the group's text. `None` is null.
    fn store(&mut self, column: &Column, input: &Input) -> Result<Option<Value>, Failure> {
        let json = match input {
            Input::Instant(ticks) => return Ok(Some(Value::instant(*ticks))),
            Input::Json(json) => json,
            Input::Text(text) => {
                match (column.kind == KustoType::Dynamic).then(|| json::value(text)).flatten() {
                    Some(json) => json,
                    None => return self.append(column, Kind::Text, text),
                }
            }
        };
        match (json.as_bytes()[0], column.kind) {
            (b'n', _) => Ok(None),
            (_, KustoType::Dynamic) | (b'{' | b'[', _) => self.append(column, Kind::Json, json),
            (b'"', _) => match json::string(json) {
                Ok(text) => self.append(column, Kind::Text, &text),
                Err(error) => Err(Code::InvalidBlob.because(error)),
            },
            (b't' | b'f', KustoType::Bool | KustoType::String) => self.append(column, Kind::Bool, json),
            // The collector would guess the unit of an epoch. The service needs a transform to say it.
            (_, KustoType::Datetime) => Ok(None),
            (b't' | b'f', _) => self.append(column, Kind::Number, if json == "true" { "1" } else { "0" }),
            (_, KustoType::Bool) => {
                self.append(column, Kind::Number, if json.parse() == Ok(0.0) { "0" } else { "1" })
            }
            _ => self.append(column, Kind::Number, json),
        }
    }

    fn append(&mut self, column: &Column, kind: Kind, text: &str) -> Result<Option<Value>, Failure> {
        if column.kind == KustoType::Dynamic && text.len() > limits::CELL_BYTES {
            return Err(Code::DynamicTooLarge.because(format!(
                "a value for column {:?} is over {} bytes",
                column.name,
                limits::CELL_BYTES
            )));
        }
        let start = self.text.len();
        self.text.push_str(&text[..text.floor_char_boundary(limits::CELL_BYTES)]);
        Ok(Some(Value::new(kind, start, self.text.len())))
    }
}
