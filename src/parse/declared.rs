//! What a format says about the values of its rows: their types, and which of them is the time.

use crate::config::{FieldType, Parser};
use crate::event::{Field, Kind, Value};
use crate::flow::Header;

/// Worked out once for a list of names.
#[derive(Default)]
pub(super) struct Declared {
    /// Each with the position of its value.
    kinds: Vec<(usize, Kind)>,
    time: Option<usize>,
}

impl Declared {
    #[cold]
    pub fn new(parser: &Parser, header: Option<&Header>) -> Self {
        let names = header.map_or(&parser.fields, |header| &header.names);
        let known = header.and_then(|header| Parser::built_in(header.format.as_ref()?));
        let kinds = names.iter().enumerate().filter_map(|(index, name)| {
            let declared = parser.types.get(name).or_else(|| header?.types.get(index));
            let kind = match declared.or_else(|| known?.types.get(&snake_case(name)))? {
                FieldType::String => Kind::Text,
                FieldType::Long => Kind::LongText,
                FieldType::Real => Kind::RealText,
                FieldType::Bool => Kind::BoolText,
                FieldType::Datetime => Kind::TimeText,
            };
            Some((index, kind))
        });
        let time_field = parser.time_field.as_ref().or_else(|| known?.time_field.as_ref());
        Self { kinds: kinds.collect(), time: names.iter().position(|name| Some(name) == time_field) }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty() && self.time.is_none()
    }

    #[inline]
    pub fn apply(&self, row: &mut [Field], stamp: &mut Option<Value>) {
        for (index, kind) in &self.kinds {
            if let Some(field) = row.get_mut(*index).filter(|field| is_open(field.value.kind, *kind)) {
                field.value.kind = *kind;
            }
        }
        *stamp = self.time.and_then(|index| Some(row.get(index)?.value)).or(*stamp);
    }
}

/// A number with a decimal comma stays one, unless it is declared to be text.
#[inline]
fn is_open(found: Kind, declared: Kind) -> bool {
    found == Kind::Untyped || found == Kind::CommaText && declared == Kind::Text
}

/// `cs(User-Agent)` as the library spells it: `cs_user_agent`.
pub(super) fn snake_case(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}
