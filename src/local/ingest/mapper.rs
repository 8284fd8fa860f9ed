//! A mapping bound to a table: records in, rows out.

use super::path;
use super::record::{Input, Object, Record, object_json};
use crate::local::error::{Code, Failure};
use crate::table::mapping::{Mapping, Source, Step, Transform};
use crate::table::time::DATETIME_RANGE;
use crate::table::{Column, Schema};
use crate::ticks::NANOSECONDS_PER_TICK;

pub struct Mapper<'a> {
    schema: &'a Schema,
    /// Each with the position of its column.
    sources: Vec<(usize, Source)>,
    blob_url: &'a str,
}

impl<'a> Mapper<'a> {
    pub fn new(mapping: Mapping, schema: &'a Schema, blob_url: &'a str) -> Result<Self, Failure> {
        let sources = mapping.entries.into_iter().map(|entry| match schema.position(&entry.column) {
            Some(position) => Ok((position, entry.source)),
            None => Err(Code::InvalidMapping
                .because(format!("the table has no column {:?}: add it, or give a DataType", entry.column))),
        });
        Ok(Self { schema, sources: sources.collect::<Result<_, _>>()?, blob_url })
    }

    /// The values of the `number`th record, counting from 1, each with the position of its column.
    pub fn row<'r>(&'r self, record: &'r Record, number: u64) -> impl Iterator<Item = (usize, Input<'r>)> {
        self.sources.iter().filter_map(move |(position, source)| {
            let value = match (source, record) {
                (Source::Constant(text), _) => Input::Text(text.into()),
                (Source::Location, _) => Input::Text(self.blob_url.into()),
                (Source::LineNumber, _) => Input::Json(number.to_string().into()),
                (Source::Ordinal(ordinal, transform), Record::Positional(fields)) => {
                    let value = Input::Text((**fields.get(*ordinal)?).into());
                    match transform {
                        Some(transform) => self.transform(*transform, &value, &[])?,
                        None => value,
                    }
                }
                (Source::Path(steps, transform), Record::Named(fields)) => {
                    let value = path::select(fields, steps)?;
                    match transform {
                        Some(transform) => self.transform(*transform, &value, steps)?,
                        None => value,
                    }
                }
                _ => return None,
            };
            Some((*position, value))
        })
    }

    pub fn reads_field(&self, name: &str) -> bool {
        self.paths()
            .any(|steps| steps.first().is_none_or(|step| matches!(step, Step::Field(first) if first == name)))
    }

    /// The top-level fields that go into a column as they are.
    pub fn direct_fields(&self) -> impl Iterator<Item = (&str, &Column)> {
        self.sources.iter().filter_map(|(position, source)| match source {
            Source::Path(steps, None) => match &steps[..] {
                [Step::Field(name)] => Some((name.as_str(), &self.schema.columns()[*position])),
                _ => None,
            },
            _ => None,
        })
    }

    fn paths(&self) -> impl Iterator<Item = &[Step]> {
        self.sources.iter().filter_map(|(_, source)| match source {
            Source::Path(steps, _) => Some(&steps[..]),
            _ => None,
        })
    }

    fn transform(&self, transform: Transform, value: &Input, steps: &[Step]) -> Option<Input<'static>> {
        match transform {
            Transform::FromUnixTime { unit_nanoseconds } => {
                unix_ticks(value, unit_nanoseconds).map(Input::Instant)
            }
            Transform::DropMappedFields => {
                let mapped: Vec<_> = self.paths().filter_map(|other| other.strip_prefix(steps)).collect();
                Some(path::without(value.as_object()?, &mapped))
            }
            Transform::ArrayToDictionary => {
                let bags = value.as_array()?;
                Some(object_json(&bags.iter().filter_map(Input::as_object).flatten().collect::<Object>()))
            }
        }
    }
}

fn unix_ticks(value: &Input, unit_nanoseconds: i128) -> Option<i64> {
    let (Input::Json(text) | Input::Text(text)) = value else { return None };
    let text = text.trim_matches('"');
    // A double cannot hold nanoseconds since 1970, so it carries only the fraction.
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let fraction: f64 =
        if fraction.is_empty() { 0.0 } else { fraction.parse().ok().filter(|part| *part < 1.0)? };
    let fraction = (fraction * unit_nanoseconds as f64).round() as i128;
    let whole_nanoseconds = i128::from(whole.parse::<i64>().ok()?) * unit_nanoseconds;
    let nanoseconds = whole_nanoseconds + if whole.starts_with('-') { -fraction } else { fraction };
    let ticks = nanoseconds.div_euclid(NANOSECONDS_PER_TICK.into()).try_into().ok()?;
    DATETIME_RANGE.contains(&ticks).then_some(ticks)
}
