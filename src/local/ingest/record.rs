//! A record of any format, as mappings see it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::json;
use crate::encode::json::write_datum;
use crate::event::write_json_string;
use crate::table::Datum;

pub type Sink<'a> = dyn FnMut(&Record) -> anyhow::Result<()> + 'a;

pub enum Record<'a> {
    Positional(Vec<Cow<'a, str>>),
    Named(Object<'a>),
}

pub type Object<'a> = BTreeMap<Cow<'a, str>, Input<'a>>;

/// A value on its way to a column.
#[derive(Clone, Debug, PartialEq)]
pub enum Input<'a> {
    /// One valid JSON value, with no space round it.
    Json(Cow<'a, str>),
    /// Text of no stated type, which a `dynamic` column parses if it can.
    Text(Cow<'a, str>),
    /// A datetime, in ticks.
    Instant(i64),
}

impl<'a> Input<'a> {
    pub fn from_json_bytes(json: Vec<u8>) -> Self {
        Self::Json(String::from_utf8(json).expect("JSON is written from text").into())
    }

    pub fn borrowed(&self) -> Input<'_> {
        match self {
            Self::Json(json) => Input::Json(Cow::Borrowed(json)),
            Self::Text(text) => Input::Text(Cow::Borrowed(text)),
            Self::Instant(ticks) => Input::Instant(*ticks),
        }
    }

    pub fn into_owned(self) -> Input<'static> {
        match self {
            Self::Json(json) => Input::Json(json.into_owned().into()),
            Self::Text(text) => Input::Text(text.into_owned().into()),
            Self::Instant(ticks) => Input::Instant(ticks),
        }
    }

    pub fn as_object(&self) -> Option<Object<'_>> {
        let Self::Json(json) = self else { return None };
        parse_object(json).ok()
    }

    pub fn as_array(&self) -> Option<Vec<Input<'_>>> {
        let Self::Json(text) = self else { return None };
        Some(json::children(text, '[').ok()?.into_iter().map(|item| Input::Json(item.into())).collect())
    }

    pub fn write_json(&self, out: &mut Vec<u8>) {
        match self {
            Self::Json(json) => out.extend_from_slice(json.as_bytes()),
            Self::Text(text) => write_json_string(text.as_bytes(), out),
            Self::Instant(ticks) => write_datum(Datum::Datetime(*ticks), out),
        }
    }
}

pub fn parse_object(text: &str) -> Result<Object<'_>, simd_json::Error> {
    let children = json::children(text, '{')?;
    let (members, _) = children.as_chunks::<2>();
    members.iter().map(|&[name, value]| Ok((json::string(name)?, Input::Json(value.into())))).collect()
}

pub fn object_json(object: &Object) -> Input<'static> {
    let mut out = vec![b'{'];
    for (index, (name, value)) in object.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write_json_string(name.as_bytes(), &mut out);
        out.push(b':');
        value.write_json(&mut out);
    }
    out.push(b'}');
    Input::from_json_bytes(out)
}
