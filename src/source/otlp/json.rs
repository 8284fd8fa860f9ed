//! Reads an `ExportLogsServiceRequest` in JSON and writes its records as rows. A field goes by either of two names:
//! that of JSON, or that of the `.proto` file.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};

use super::rows::{Record, RowWriter, write_bytes, write_double};
use super::tape::{self, Json, must_be};
use crate::event::{close_json, write_json_string};
use crate::source::http::{ChunkWriter, Refusal};

/// How many times its own size a body is likely to need while it is parsed.
pub const WEIGHT: usize = 6;

pub fn write(body: &[u8], out: &mut ChunkWriter) -> Result<(), Refusal> {
    tape::parse(body, out, write_request)
}

fn write_request(request: Json, out: &mut ChunkWriter) -> Result<(), Refusal> {
    let (mut rows, mut ids) = (RowWriter::new(), Default::default());
    for resource_logs in request.get(&["resourceLogs", "resource_logs"])?.items()? {
        let members = rows.enter_resource();
        for attribute in resource_logs.get(&["resource"])?.get(&["attributes"])?.items()? {
            Attribute::read(attribute)?.write(members)?;
        }
        for scope_logs in resource_logs.get(&["scopeLogs", "scope_logs"])?.items()? {
            let scope = scope_logs.get(&["scope"])?;
            let text = |name| scope.get(&[name])?.text(name);
            rows.enter_scope(text("name")?.as_bytes(), text("version")?.as_bytes());
            for record in scope_logs.get(&["logRecords", "log_records"])?.items()? {
                write_record(record, &mut rows, &mut ids, &mut out.text)?;
                out.end_line()?;
            }
        }
    }
    Ok(())
}

/// The two ids are only for their memory.
#[inline]
fn write_record(
    message: Json,
    rows: &mut RowWriter,
    [trace_id, span_id]: &mut [Vec<u8>; 2],
    out: &mut Vec<u8>,
) -> Result<(), Refusal> {
    let (mut record, mut body, mut severity_text) = (Record::default(), Json::default(), Cow::from(""));
    trace_id.clear();
    span_id.clear();
    for (name, value) in message.members()? {
        match name {
            "timeUnixNano" | "time_unix_nano" => record.time = value.integer(name)?,
            "observedTimeUnixNano" | "observed_time_unix_nano" => record.observed = value.integer(name)?,
            "severityNumber" | "severity_number" => {
                let by_name = |error| severity_by_name(&value.text(name)?).ok_or(error);
                record.severity_number = value.integer::<u64>(name).or_else(by_name)? as i32;
            }
            "severityText" | "severity_text" => severity_text = value.text(name)?,
            "body" => body = value,
            "attributes" => {
                for attribute in value.items()? {
                    let attribute = Attribute::read(attribute)?;
                    if let Some(members) = rows.attributes_for(attribute.key.as_bytes()) {
                        attribute.write(members)?;
                    }
                }
            }
            "traceId" | "trace_id" => read_id(name, value, trace_id)?,
            "spanId" | "span_id" => read_id(name, value, span_id)?,
            _ => {}
        }
    }
    let record = Record { severity_text: severity_text.as_bytes(), trace_id, span_id, ..record };
    rows.write(&record, |out| write_value(body, out), out)
}

struct Attribute<'a> {
    key: Cow<'a, str>,
    value: Json<'a>,
}

impl<'a> Attribute<'a> {
    #[inline(always)]
    fn read(message: Json<'a>) -> Result<Self, Refusal> {
        let (mut key, mut value) = <(Json, Json)>::default();
        for (name, member) in message.members()? {
            match name {
                "key" => key = member,
                "value" => value = member,
                _ => {}
            }
        }
        Ok(Self { key: key.text("key")?, value })
    }

    /// Appends `"key":value,`.
    #[inline]
    fn write(&self, out: &mut Vec<u8>) -> Result<(), Refusal> {
        write_json_string(self.key.as_bytes(), out);
        out.push(b':');
        write_value(self.value, out)?;
        out.push(b',');
        Ok(())
    }
}

/// Appends an `AnyValue` as plain JSON. The parser has limited its depth.
fn write_value(message: Json, out: &mut Vec<u8>) -> Result<(), Refusal> {
    for (name, value) in message.members()? {
        match name {
            "stringValue" | "string_value" => write_json_string(value.text(name)?.as_bytes(), out),
            "intValue" | "int_value" => {
                out.extend_from_slice(itoa::Buffer::new().format(value.integer::<i64>(name)?).as_bytes())
            }
            "doubleValue" | "double_value" => write_double(value.double(name)?, out),
            "boolValue" | "bool_value" => {
                let flag = value.boolean(name)?;
                out.extend_from_slice(if flag { b"true" } else { b"false" });
            }
            "arrayValue" | "array_value" => {
                out.push(b'[');
                for item in value.get(&["values"])?.items()? {
                    write_value(item, out)?;
                    out.push(b',');
                }
                close_json(b']', out);
            }
            "kvlistValue" | "kvlist_value" => {
                out.push(b'{');
                value.get(&["values"])?.items()?.try_for_each(|item| Attribute::read(item)?.write(out))?;
                close_json(b'}', out);
            }
            "bytesValue" | "bytes_value" => {
                let text = value.text(name)?;
                let is_url_safe = text.contains(['-', '_']);
                let engine = if is_url_safe { &URL_SAFE_PAD_INDIFFERENT } else { &STANDARD_PAD_INDIFFERENT };
                write_bytes(&engine.decode(text.as_bytes()).map_err(|_| must_be(name, "in base64"))?, out);
            }
            _ => continue,
        }
        return Ok(());
    }
    out.extend_from_slice(b"null");
    Ok(())
}

fn read_id(name: &str, value: Json, id: &mut Vec<u8>) -> Result<(), Refusal> {
    id.clear();
    decode_hex(value.text(name)?.as_bytes(), id).ok_or_else(|| must_be(name, "in hex"))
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
