//! Parses a request with simd-json, and reads values off its tape as protobuf's JSON mapping spells them.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::LazyLock;

use actix_web::http::StatusCode;
use regex::{Captures, Regex};
use simd_json::{Buffers, ErrorType, INPUT_PADDING, Node, StaticNode, Tape};

use crate::limits;
use crate::source::http::{ChunkWriter, Refusal};
use crate::surrogates::without_half_pairs;

/// A node of the tape, and the offsets of two tokens.
const BYTES_PER_VALUE: usize = size_of::<Node>() + 2 * size_of::<u32>();

/// How many more copies of the body it takes to mend it.
const MENDING_WEIGHT: usize = 2;

/// The nodes of one value. There are none for a field that is missing.
#[derive(Clone, Copy, Default)]
pub struct Json<'a>(&'a [Node<'a>]);

type Reader = fn(Json, &mut ChunkWriter) -> Result<(), Refusal>;

/// Calls `read` with the body's value.
pub fn parse(body: &[u8], out: &mut ChunkWriter, read: Reader) -> Result<(), Refusal> {
    let values = most_values(body);
    if values > limits::OTLP_JSON_VALUES {
        let reason = format!(
            "the JSON has over {} million values: send fewer records at once",
            limits::OTLP_JSON_VALUES >> 20
        );
        return Err(Refusal::Other(StatusCode::PAYLOAD_TOO_LARGE, reason));
    }
    // simd-json works on a copy.
    out.pay_for(body.len() + values * BYTES_PER_VALUE)?;
    let attempt = |text: &[u8], out: &mut ChunkWriter| {
        let mut padded = [text, &[0; INPUT_PADDING]].concat();
        let (mut buffers, mut tape) = (Buffers::with_max_depth(0, limits::NESTING_DEPTH), Tape::null());
        simd_json::fill_tape_padded(&mut padded, text.len(), &mut buffers, &mut tape)?;
        drop(buffers);
        Ok::<_, simd_json::Error>(read(Json(&tape.0), out))
    };
    let result = attempt(body, out).or_else(|error| match error.error() {
        ErrorType::InvalidUtf8 | ErrorType::InvalidUnicodeCodepoint | ErrorType::InvalidNumber => {
            match out.pay_for(MENDING_WEIGHT * body.len()) {
                Ok(()) => attempt(mend(body).as_bytes(), out),
                Err(refusal) => Ok(Err(refusal)),
            }
        }
        _ => Err(error),
    });
    result.map_err(|error| match error.error() {
        ErrorType::DepthLimitExceeded => {
            bad(format!("JSON is nested deeper than {} levels", limits::NESTING_DEPTH))
        }
        _ => bad(format!("it is not JSON: {error}")),
    })?
}

/// Every value but the first follows one of four marks.
fn most_values(text: &[u8]) -> usize {
    // A count that fits a byte is made with vector instructions.
    let count = |part: &[u8]| {
        part.iter()
            .map(|byte| u8::from((byte | 0x20 == b'{') | (*byte == b',') | (*byte == b':')))
            .sum::<u8>()
    };
    1 + text.chunks(128).map(|part| usize::from(count(part))).sum::<usize>()
}

/// Senders do write what simd-json refuses: text that is not Unicode, and whole numbers past 64 bits. The one is
/// replaced, and the other goes in quotes, as any number may.
fn mend(body: &[u8]) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#""(?:[^"\\]|\\.)*"|(-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let quote = |found: &Captures| match found.get(1) {
        Some(number) => format!("\"{}\"", number.as_str()),
        None => found[0].to_owned(),
    };
    NUMBER.replace_all(&without_half_pairs(&String::from_utf8_lossy(body)), quote).into_owned()
}

#[cold]
fn bad(reason: impl Into<String>) -> Refusal {
    Refusal::BadBody(reason.into())
}

#[cold]
pub fn must_be(name: &str, kind: &str) -> Refusal {
    bad(format!("`{name}` must be {kind}"))
}

impl<'a> Json<'a> {
    /// Takes the first of the values that these nodes hold.
    #[inline(always)]
    fn take(&mut self) -> Option<Self> {
        let inner = match self.0.first()? {
            Node::Object { count, .. } | Node::Array { count, .. } => *count,
            Node::String(_) | Node::Static(_) => 0,
        };
        self.0.split_off(..1 + inner).map(Self)
    }

    /// A member that is null counts as missing.
    #[inline(always)]
    pub fn members(self) -> Result<impl Iterator<Item = (&'a str, Self)>, Refusal> {
        let mut rest = match self.0 {
            [] => self,
            [Node::Object { .. }, rest @ ..] => Self(rest),
            _ => return Err(bad("a message is not a JSON object")),
        };
        let members = std::iter::from_fn(move || {
            let Node::String(name) = rest.0.split_off_first()? else { return None };
            Some((*name, rest.take()?))
        });
        Ok(members.filter(|(_, value)| !matches!(value.0, [Node::Static(StaticNode::Null)])))
    }

    /// By its name in JSON or in the `.proto` file.
    pub fn get(self, names: &[&str]) -> Result<Self, Refusal> {
        Ok(self.members()?.find(|(name, _)| names.contains(name)).unwrap_or_default().1)
    }

    #[inline(always)]
    pub fn items(self) -> Result<impl Iterator<Item = Self>, Refusal> {
        let mut rest = match self.0 {
            [] => self,
            [Node::Array { .. }, rest @ ..] => Self(rest),
            _ => return Err(bad("a repeated field is not a JSON array")),
        };
        Ok(std::iter::from_fn(move || rest.take()))
    }

    /// Any scalar counts as its text. `name` is for the error.
    #[inline(always)]
    pub fn text(self, name: &str) -> Result<Cow<'a, str>, Refusal> {
        match self.0 {
            [Node::String(text)] => Ok((*text).into()),
            [] => Ok("".into()),
            [Node::Static(scalar)] => Ok(scalar.to_string().into()),
            _ => Err(must_be(name, "a string")),
        }
    }

    /// It may come in quotes.
    #[inline(always)]
    pub fn integer<T: FromStr + TryFrom<i64> + TryFrom<u64>>(self, name: &str) -> Result<T, Refusal> {
        let number = match self.0 {
            [Node::Static(StaticNode::I64(number))] => T::try_from(*number).ok(),
            [Node::Static(StaticNode::U64(number))] => T::try_from(*number).ok(),
            [Node::String(text)] => text.parse().ok(),
            _ => None,
        };
        number.ok_or_else(|| must_be(name, "a whole number of 64 bits"))
    }

    #[inline(always)]
    pub fn boolean(self, name: &str) -> Result<bool, Refusal> {
        match self.0 {
            [Node::Static(StaticNode::Bool(flag))] => Ok(*flag),
            _ => self.parse_text(name, "`true` or `false`"),
        }
    }

    fn parse_text<T: FromStr>(self, name: &str, kind: &str) -> Result<T, Refusal> {
        self.text(name).ok().and_then(|text| text.parse().ok()).ok_or_else(|| must_be(name, kind))
    }

    #[inline(always)]
    pub fn double(self, name: &str) -> Result<f64, Refusal> {
        match self.0 {
            [Node::Static(StaticNode::F64(number))] => Ok(*number),
            [Node::Static(StaticNode::I64(number))] => Ok(*number as f64),
            [Node::Static(StaticNode::U64(number))] => Ok(*number as f64),
            _ => self.parse_text(name, "a number"),
        }
    }
}
