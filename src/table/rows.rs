//! A batch of rows for one table.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BinaryArray, BooleanArray, FixedSizeBinaryArray, RecordBatch, RecordBatchOptions,
};
use arrow_buffer::NullBuffer;
use arrow_schema::FieldRef;

use super::{KustoType, Schema};

/// A record batch of the table's columns that have a value in it, in table order. The rest are null, and in a
/// wide table that is most of them.
///
/// Text is `Binary`, since it is already known to be UTF-8. Times are `Int64` ticks.
#[derive(Clone, Debug)]
pub struct Rows {
    pub schema: Arc<Schema>,
    pub batch: RecordBatch,
    memory_bytes: usize,
}

impl PartialEq for Rows {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema && self.batch == other.batch
    }
}

impl Rows {
    /// `columns` has an entry for each column of `schema`.
    pub fn new(schema: Arc<Schema>, len: usize, columns: impl IntoIterator<Item = Option<ArrayRef>>) -> Self {
        let (fields, arrays): (Vec<FieldRef>, Vec<ArrayRef>) = (schema.fields().iter().zip(columns))
            .filter_map(|(field, array)| array.map(|array| (field.clone(), array)))
            .unzip();
        let options = RecordBatchOptions::new().with_row_count(Some(len));
        let batch =
            RecordBatch::try_new_with_options(Arc::new(arrow_schema::Schema::new(fields)), arrays, &options)
                .expect("every column has its type, and one cell a row");
        Self::of_batch(schema, batch)
    }

    pub fn of_batch(schema: Arc<Schema>, batch: RecordBatch) -> Self {
        const COLUMN_OVERHEAD: usize = 256;
        let memory_bytes = batch.get_array_memory_size() + (batch.num_columns() + 1) * COLUMN_OVERHEAD;
        Self { schema, batch, memory_bytes }
    }

    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn slice(&self, start: usize, len: usize) -> Self {
        Self { schema: self.schema.clone(), batch: self.batch.slice(start, len), ..*self }
    }

    /// The cells of each column of `schema`, which is these rows' own or extends it.
    pub fn columns<'a>(&'a self, schema: &'a Schema) -> impl Iterator<Item = Cells<'a>> {
        let mut present = self.batch.schema_ref().fields().iter().zip(self.batch.columns()).peekable();
        schema.columns().iter().zip(schema.fields()).map(move |(column, own)| {
            let is_own = |field: &FieldRef| Arc::ptr_eq(field, own) || *field.name() == column.name;
            let array = present.next_if(|(field, _)| is_own(field)).map(|(_, array)| array);
            Cells::new(column.kind, array, self.len())
        })
    }

    /// The size of the values before any compression, which is what the service batches by.
    pub fn raw_bytes(&self) -> usize {
        self.columns(&self.schema).map(|cells| cells.raw_bytes()).sum()
    }

    pub fn memory_bytes(&self) -> usize {
        self.memory_bytes
    }
}

/// One column of a batch, with its type resolved.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub len: usize,
    pub nulls: Option<&'a NullBuffer>,
    pub values: Values<'a>,
}

#[derive(Clone, Copy)]
pub enum Values<'a> {
    AllNull,
    Bool(&'a BooleanArray),
    Int(&'a [i32]),
    Long(&'a [i64]),
    Real(&'a [f64]),
    Decimal(&'a BinaryArray),
    String(&'a BinaryArray),
    Datetime(&'a [i64]),
    Timespan(&'a [i64]),
    Guid(&'a FixedSizeBinaryArray),
    Dynamic(&'a BinaryArray),
}

/// One cell, for formats that are written row by row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Datum<'a> {
    Null,
    Bool(bool),
    Long(i64),
    Real(f64),
    Decimal(&'a [u8]),
    String(&'a [u8]),
    Datetime(i64),
    Timespan(i64),
    Guid(uuid::Uuid),
    Dynamic(&'a [u8]),
}

impl<'a> Cells<'a> {
    /// The values of a `string` column.
    pub fn texts(self) -> impl Iterator<Item = &'a [u8]> {
        let array = if let Values::String(array) = self.values { Some(array) } else { None };
        array.into_iter().flatten().flatten()
    }

    fn new(kind: KustoType, array: Option<&'a ArrayRef>, len: usize) -> Self {
        let Some(array) = array else { return Self { len, nulls: None, values: Values::AllNull } };
        let longs = || &array.as_primitive::<Int64Type>().values()[..];
        let values = match kind {
            KustoType::Bool => Values::Bool(array.as_boolean()),
            KustoType::Int => Values::Int(array.as_primitive::<Int32Type>().values()),
            KustoType::Long => Values::Long(longs()),
            KustoType::Real => Values::Real(array.as_primitive::<Float64Type>().values()),
            KustoType::Decimal => Values::Decimal(array.as_binary()),
            KustoType::String => Values::String(array.as_binary()),
            KustoType::Datetime => Values::Datetime(longs()),
            KustoType::Timespan => Values::Timespan(longs()),
            KustoType::Guid => Values::Guid(array.as_fixed_size_binary()),
            KustoType::Dynamic => Values::Dynamic(array.as_binary()),
        };
        Self { len, nulls: array.nulls(), values }
    }

    /// How many cells are not null.
    pub fn present(&self) -> usize {
        match self.values {
            Values::AllNull => 0,
            _ => self.len - self.nulls.map_or(0, NullBuffer::null_count),
        }
    }

    pub fn raw_bytes(&self) -> usize {
        match self.values {
            Values::AllNull => 0,
            Values::Bool(_) => self.present(),
            Values::Int(_) => 4 * self.present(),
            Values::Long(_) | Values::Real(_) | Values::Datetime(_) | Values::Timespan(_) => {
                8 * self.present()
            }
            Values::Guid(_) => 16 * self.present(),
            Values::Decimal(array) | Values::String(array) | Values::Dynamic(array) => {
                let offsets = array.value_offsets();
                4 * self.present() + (offsets[self.len] - offsets[0]) as usize
            }
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Datum<'a> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Datum::Null;
        }
        match self.values {
            Values::AllNull => Datum::Null,
            Values::Bool(array) => Datum::Bool(array.value(row)),
            Values::Int(values) => Datum::Long(values[row].into()),
            Values::Long(values) => Datum::Long(values[row]),
            Values::Real(values) => Datum::Real(values[row]),
            Values::Decimal(array) => Datum::Decimal(array.value(row)),
            Values::String(array) => Datum::String(array.value(row)),
            Values::Datetime(values) => Datum::Datetime(values[row]),
            Values::Timespan(values) => Datum::Timespan(values[row]),
            Values::Guid(array) => Datum::Guid(uuid::Uuid::from_bytes(array.value(row).as_chunks().0[0])),
            Values::Dynamic(array) => Datum::Dynamic(array.value(row)),
        }
    }
}
