//! A block of names and texts whose order counts.

use serde::{Deserialize, Deserializer, Serialize, de};

#[derive(Debug, Default, Serialize)]
pub struct Pairs(pub Vec<(String, String)>);

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pairs =
            serde_json::Map::deserialize(deserializer)?.into_iter().map(|(name, value)| match value {
                serde_json::Value::String(text) => Ok((name, text)),
                _ => Err(de::Error::custom(format!("the value of `{name}` must be text: put it in quotes"))),
            });
        pairs.collect::<Result<_, _>>().map(Self)
    }
}
