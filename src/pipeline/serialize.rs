//! Writes fields back into the text of a record.

use anyhow::{Result, bail};

use super::editor::Editor;
use crate::config::{Parser, ParserKind};
use crate::event::{Field, Kind, Value};

pub(super) enum Serializer {
    Json,
    /// With what stands between a key and its value.
    Pairs(u8),
    /// A value is known by its position, so one that is gone leaves `gap` in its place.
    Positions {
        delimiter: u8,
        quote: Option<u8>,
        escape: Option<u8>,
        gap: &'static [u8],
    },
}

impl Serializer {
    pub fn of(parser: &Parser) -> Result<Self> {
        let (quote, escape) = (parser.quote(), parser.escape());
        Ok(match parser.kind {
            ParserKind::Json => Self::Json,
            ParserKind::Kv => Self::Pairs(parser.key_separator()),
            ParserKind::Clf | ParserKind::Elff => {
                Self::Positions { delimiter: b' ', quote, escape: Some(b'\\'), gap: b"-" }
            }
            kind if kind.is_delimited() => {
                Self::Positions { delimiter: parser.delimiter().unwrap_or(b','), quote, escape, gap: b"" }
            }
            _ => {
                bail!("only json, kv, csv, tsv, delimited, clf and elff can be written: use `mode: extract`")
            }
        })
    }

    pub fn is_positional(&self) -> bool {
        matches!(self, Self::Positions { .. })
    }

    pub fn write(&self, editor: &mut Editor, fields: &mut [Field]) -> Value {
        if !matches!(self, Self::Json) {
            fields.iter_mut().for_each(|field| field.value = editor.written(field.value));
        }
        editor.with_buffer(|editor, out| {
            self.append(editor, fields, out);
            editor.add(Kind::Decoded, out)
        })
    }

    fn append(&self, editor: &Editor, fields: &[Field], out: &mut Vec<u8>) {
        let text = editor.text();
        match *self {
            Self::Json => text.write_members(Kind::Object, fields, out),
            Self::Pairs(separator) => {
                for (index, field) in fields.iter().enumerate() {
                    out.extend((index > 0).then_some(b' '));
                    out.extend_from_slice(editor.names().name(field.slot).as_bytes());
                    out.push(separator);
                    write_quoted(text.bytes(field.value), b" ,=", Some(b'"'), Some(b'\\'), out);
                }
            }
            Self::Positions { delimiter, quote, escape, gap } => {
                for (index, field) in fields.iter().enumerate() {
                    out.extend((index > 0).then_some(delimiter));
                    match text.bytes(field.value) {
                        _ if field.value.kind == Kind::Null => out.extend_from_slice(gap),
                        b"" => out.extend_from_slice(gap),
                        value => write_quoted(value, &[delimiter], quote, escape, out),
                    }
                }
            }
        }
    }
}

/// With no escape, a quote is doubled. With no quote, each separator is escaped.
#[inline]
pub(super) fn write_quoted(
    value: &[u8],
    separators: &[u8],
    quote: Option<u8>,
    escape: Option<u8>,
    out: &mut Vec<u8>,
) {
    let is_special = |byte: u8| Some(byte) == quote || Some(byte) == escape;
    let needs_quotes =
        value.iter().any(|byte| is_special(*byte) || separators.iter().chain(b"\r\n").any(|own| own == byte));
    if !needs_quotes {
        return out.extend_from_slice(value);
    }
    out.extend(quote);
    for &byte in value {
        out.extend(
            escape.or(quote).filter(|_| is_special(byte) || quote.is_none() && separators.contains(&byte)),
        );
        out.push(byte);
    }
    out.extend(quote);
}
