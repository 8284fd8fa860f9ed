//! Turns OTLP's JSON into its protobuf, in one pass, so that what a request means is written only once.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use prost::encoding::{WireType, encode_key, encode_varint};

use crate::event::Kind;
use crate::parse::json::Cursor;
use crate::source::http::Refusal;
use crate::table::read_digits;

/// A length is written after what it measures, into this many bytes. They hold 256 MB.
const LENGTH_BYTES: usize = 4;

/// Its names in JSON and in the `.proto` file, its number and its type. Only those that fill a column are listed.
struct Field(&'static str, &'static str, u32, Type);

#[derive(Clone, Copy)]
enum Type {
    Message(&'static [Field]),
    Messages(&'static [Field]),
    Scalar(Scalar),
}

#[derive(Clone, Copy, PartialEq)]
enum Scalar {
    Text,
    Bool,
    Int,
    Double,
    Time,
    Severity,
    Hex,
    Base64,
}

const fn scalar(name: &'static str, proto_name: &'static str, number: u32, kind: Scalar) -> Field {
    Field(name, proto_name, number, Type::Scalar(kind))
}

static REQUEST: [Field; 1] = [Field("resourceLogs", "resource_logs", 1, Type::Messages(&RESOURCE_LOGS))];
static RESOURCE_LOGS: [Field; 2] = [
    Field("resource", "resource", 1, Type::Message(&RESOURCE)),
    Field("scopeLogs", "scope_logs", 2, Type::Messages(&SCOPE_LOGS)),
];
static RESOURCE: [Field; 1] = [Field("attributes", "attributes", 1, Type::Messages(&KEY_VALUE))];
static SCOPE_LOGS: [Field; 2] = [
    Field("scope", "scope", 1, Type::Message(&SCOPE)),
    Field("logRecords", "log_records", 2, Type::Messages(&LOG_RECORD)),
];
static SCOPE: [Field; 2] =
    [scalar("name", "name", 1, Scalar::Text), scalar("version", "version", 2, Scalar::Text)];
static LOG_RECORD: [Field; 8] = [
    scalar("timeUnixNano", "time_unix_nano", 1, Scalar::Time),
    scalar("severityNumber", "severity_number", 2, Scalar::Severity),
    scalar("severityText", "severity_text", 3, Scalar::Text),
    Field("body", "body", 5, Type::Message(&ANY_VALUE)),
    Field("attributes", "attributes", 6, Type::Messages(&KEY_VALUE)),
    scalar("traceId", "trace_id", 9, Scalar::Hex),
    scalar("spanId", "span_id", 10, Scalar::Hex),
    scalar("observedTimeUnixNano", "observed_time_unix_nano", 11, Scalar::Time),
];
static KEY_VALUE: [Field; 2] =
    [scalar("key", "key", 1, Scalar::Text), Field("value", "value", 2, Type::Message(&ANY_VALUE))];
static ANY_VALUE: [Field; 7] = [
    scalar("stringValue", "string_value", 1, Scalar::Text),
    scalar("boolValue", "bool_value", 2, Scalar::Bool),
    scalar("intValue", "int_value", 3, Scalar::Int),
    scalar("doubleValue", "double_value", 4, Scalar::Double),
    Field("arrayValue", "array_value", 5, Type::Message(&ARRAY)),
    Field("kvlistValue", "kvlist_value", 6, Type::Message(&MAP)),
    scalar("bytesValue", "bytes_value", 7, Scalar::Base64),
];
static ARRAY: [Field; 1] = [Field("values", "values", 1, Type::Messages(&ANY_VALUE))];
static MAP: [Field; 1] = [Field("values", "values", 1, Type::Messages(&KEY_VALUE))];

pub fn to_protobuf(json: &[u8]) -> Result<Vec<u8>, Refusal> {
    let (mut cursor, mut out) = (Cursor::new(json), Vec::with_capacity(json.len() / 2));
    write_fields(&mut cursor, &REQUEST, &mut out)?;
    cursor.end()?;
    Ok(out)
}

fn write_fields(cursor: &mut Cursor, fields: &[Field], out: &mut Vec<u8>) -> Result<(), Refusal> {
    cursor.object(|cursor, name| {
        let name = cursor.text().bytes(name);
        let field = (fields.iter().find(|field| field.0.as_bytes() == name))
            .or_else(|| fields.iter().find(|field| field.1.as_bytes() == name));
        cursor.forget();
        let Some(&Field(name, _, number, kind)) = field.filter(|_| cursor.peek() != Some(b'n')) else {
            return Ok(cursor.value().map(drop)?);
        };
        match kind {
            Type::Message(inner) => delimit(number, out, |out| write_fields(cursor, inner, out)),
            Type::Messages(inner) => {
                cursor.array(|cursor| delimit(number, out, |out| write_fields(cursor, inner, out)))
            }
            Type::Scalar(kind) => {
                let value = cursor.value()?;
                let text = (value.kind != Kind::Json).then(|| cursor.text().bytes(value));
                text.and_then(|text| write_scalar(kind, number, text, out))
                    .ok_or_else(|| Refusal::BadBody(format!("`{name}` must be {}", kind.description())))
            }
        }
    })
}

/// Writes a field that has a length.
#[inline(always)]
fn delimit<T>(number: u32, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    encode_key(number, WireType::LengthDelimited, out);
    out.extend_from_slice(&[0; LENGTH_BYTES]);
    let start = out.len();
    let result = write(out);
    let len = out.len() - start;
    let group = |index: usize| (len >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < LENGTH_BYTES) << 7;
    out[start - LENGTH_BYTES..start].copy_from_slice(&std::array::from_fn::<_, LENGTH_BYTES, _>(group));
    result
}

/// Numbers may come in quotes.
#[inline]
fn write_scalar(kind: Scalar, number: u32, text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let word = || str::from_utf8(text).ok();
    let bits = match kind {
        Scalar::Text => {
            delimit(number, out, |out| out.extend_from_slice(text));
            return Some(());
        }
        Scalar::Hex => return delimit(number, out, |out| decode_hex(text, out)),
        Scalar::Base64 => {
            let is_url_safe = memchr::memchr2(b'-', b'_', text).is_some();
            let engine = if is_url_safe { &URL_SAFE_PAD_INDIFFERENT } else { &STANDARD_PAD_INDIFFERENT };
            return delimit(number, out, |out| engine.decode_vec(text, out).ok());
        }
        Scalar::Bool => u64::from(word()?.parse::<bool>().ok()?),
        Scalar::Int => word()?.parse::<i64>().ok()? as u64,
        Scalar::Double => word()?.parse::<f64>().ok()?.to_bits(),
        Scalar::Time => read_digits(text).or_else(|| word()?.parse().ok())?,
        Scalar::Severity => word().and_then(|word| word.parse().ok().or_else(|| severity_by_name(word)))?,
    };
    if matches!(kind, Scalar::Double | Scalar::Time) {
        encode_key(number, WireType::SixtyFourBit, out);
        out.extend_from_slice(&bits.to_le_bytes());
    } else {
        encode_key(number, WireType::Varint, out);
        encode_varint(bits, out);
    }
    Some(())
}

fn decode_hex(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    let (pairs, []) = text.as_chunks() else { return None };
    for [high, low] in pairs {
        out.push(digit(*high)? << 4 | digit(*low)?);
    }
    Some(())
}

/// OTLP asks for numbers, but protobuf's own JSON writers give names such as `SEVERITY_NUMBER_WARN2`.
fn severity_by_name(name: &str) -> Option<u64> {
    let name = name.strip_prefix("SEVERITY_NUMBER_")?;
    let mut levels = (1..).step_by(4).zip(["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL"]);
    let number = levels.find_map(|(first, level)| {
        let step = ["", "2", "3", "4"].iter().position(|step| name.strip_prefix(level) == Some(step))?;
        Some(first + step as u64)
    });
    number.or((name == "UNSPECIFIED").then_some(0))
}

impl Scalar {
    fn description(self) -> &'static str {
        match self {
            Self::Text => "a string",
            Self::Bool => "`true` or `false`",
            Self::Int | Self::Time | Self::Severity => "a whole number of 64 bits",
            Self::Double => "a number",
            Self::Hex => "in hex",
            Self::Base64 => "in base64",
        }
    }
}
