//! The Parquet type of each Kusto type. Both writers and the reader go by it.

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::Type;

use crate::config::TimestampUnit;
use crate::table::{Column, KustoType};

/// How a column is stored. The service has no conversion into `timespan`, so only our own files hold one.
pub fn column_type(column: &Column, unit: TimestampUnit) -> Result<Type> {
    let unit = match unit {
        TimestampUnit::Millis => TimeUnit::MILLIS,
        TimestampUnit::Micros => TimeUnit::MICROS,
        TimestampUnit::Nanos => TimeUnit::NANOS,
    };
    let (physical, logical) = match column.kind {
        KustoType::Bool => (Physical::BOOLEAN, None),
        KustoType::Int => (Physical::INT32, None),
        KustoType::Long | KustoType::Timespan => (Physical::INT64, None),
        KustoType::Real => (Physical::DOUBLE, None),
        KustoType::Decimal | KustoType::String => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        KustoType::Datetime => (Physical::INT64, Some(LogicalType::timestamp(true, unit))),
        KustoType::Guid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
        KustoType::Dynamic => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
    };
    Type::primitive_type_builder(&column.name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical)
        .with_length(if column.kind == KustoType::Guid { 16 } else { -1 })
        .build()
}

/// Whether a file's field is stored as we would store `column` by default, whether or not it is optional.
pub fn has_column_type(stored: &Type, column: &Column) -> bool {
    let Ok(expected) = column_type(column, TimestampUnit::default()) else { return false };
    let (info, expected_info) = (stored.get_basic_info(), expected.get_basic_info());
    stored.is_primitive()
        && info.repetition() != Repetition::REPEATED
        && stored.get_physical_type() == expected.get_physical_type()
        && info.logical_type_ref() == expected_info.logical_type_ref()
        && info.converted_type() == expected_info.converted_type()
}
