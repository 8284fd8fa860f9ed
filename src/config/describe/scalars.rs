//! The schemas of the types that read themselves. A title is what the reference calls such a value.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::config::{Character, Charset, Listen, MappingChoice, Network, Pairs, Size, Span, TimePattern};

macro_rules! schemas {
    ($($name:ident => $schema:tt;)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Size => {"title": "size", "type": "string"};
    Span => {"title": "duration", "type": "string"};
    Listen => {"title": "address", "type": "string"};
    Network => {"title": "network", "type": "string"};
    Character => {"title": "character", "type": "string"};
    Charset => {"title": "label", "type": "string"};
    TimePattern => {"title": "pattern", "type": "string"};
    MappingChoice => {"title": "name or list", "type": "array"};
    Pairs => {"type": "object", "additionalProperties": {"type": "string"}};
}
