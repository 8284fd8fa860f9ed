//! The body of a `_bulk` request, and its reply.

use std::convert::Infallible;
use std::time::Duration;

use actix_web::body::{BoxBody, SizedStream};
use futures_util::stream;

use crate::event::{Value, close_json, write_json_string};
use crate::parse::json::{Cursor, Malformed};
use crate::parse::lines;
use crate::source::http::{ChunkWriter, Refusal};

const ITEMS_PER_PIECE: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Index,
    Create,
    Update,
    Delete,
}

impl Action {
    fn adds(self) -> bool {
        matches!(self, Self::Index | Self::Create)
    }

    fn item(self) -> &'static str {
        match self {
            Self::Index => r#"{"index":{"status":201}}"#,
            Self::Create => r#"{"create":{"status":201}}"#,
            Self::Update => {
                r#"{"update":{"status":400,"error":{"type":"illegal_argument_exception","reason":"rows cannot be updated"}}}"#
            }
            Self::Delete => {
                r#"{"delete":{"status":400,"error":{"type":"illegal_argument_exception","reason":"rows cannot be deleted"}}}"#
            }
        }
    }
}

/// Writes each new document as it is, for the parser to judge, and returns all the actions in order.
pub fn unpack(
    body: &[u8],
    default_index: &str,
    index_field: Option<&str>,
    out: &mut ChunkWriter,
) -> Result<Vec<Action>, Refusal> {
    let (mut lines, mut cursor) = (lines::spans(body, 0).map(|line| &body[line]), Cursor::default());
    let mut actions = Vec::new();
    // Most requests repeat one line, which is then read once.
    let mut last: Option<(&[u8], Action, Option<Value>)> = None;
    while let Some(line) = lines.next() {
        let bad = |problem: &str| Refusal::BadBody(format!("action {}: {problem}", actions.len() + 1));
        let (_, action, index) = match last.filter(|(known, ..)| *known == line) {
            Some(known) => known,
            None => {
                cursor.restart(line);
                let read =
                    read_action(&mut cursor).map_err(|malformed| bad(&malformed.problem.to_string()))?;
                let (action, index) =
                    read.ok_or_else(|| bad("expected `index`, `create`, `update` or `delete`"))?;
                *last.insert((line, action, index))
            }
        };
        let document = match action {
            Action::Delete => &[][..],
            _ => lines.next().ok_or_else(|| bad("its document is missing"))?,
        };
        if action.adds() {
            let index = index.map_or(default_index.as_bytes(), |index| cursor.text().bytes(index));
            write_document(document, index_field.filter(|_| !index.is_empty()), index, &mut out.text);
            out.choose_table(index);
            match document.trim_ascii() {
                [b'{', .., b'}'] => out.end_line()?,
                // As a line among others it could join them, or open an array.
                _ => out.end_message(0)?,
            }
        }
        actions.push(action);
    }
    if actions.is_empty() { Err(Refusal::BadBody("it has no actions".into())) } else { Ok(actions) }
}

/// With the index that it names. `None` unless the object has just one member, which is an action.
fn read_action(cursor: &mut Cursor) -> Result<Option<(Action, Option<Value>)>, Malformed> {
    let (mut action, mut index, mut members) = (None, None, 0);
    cursor.object(|cursor, name| {
        members += 1;
        action = match cursor.text().bytes(name) {
            b"index" => Some(Action::Index),
            b"create" => Some(Action::Create),
            b"update" => Some(Action::Update),
            b"delete" => Some(Action::Delete),
            _ => None,
        };
        if action.is_none() {
            return cursor.value().map(drop);
        }
        cursor.object(|cursor, name| {
            let value = cursor.value()?;
            if value.is_text() && cursor.text().bytes(name) == b"_index" {
                index = Some(value);
            }
            Ok(())
        })
    })?;
    cursor.end()?;
    Ok(action.filter(|_| members == 1).map(|action| (action, index)))
}

fn write_document(document: &[u8], field: Option<&str>, index: &[u8], out: &mut Vec<u8>) {
    let (Some(field), [b'{', members @ ..]) = (field, document.trim_ascii_start()) else {
        return out.extend_from_slice(document);
    };
    out.push(b'{');
    write_json_string(field.as_bytes(), out);
    out.push(b':');
    write_json_string(index, out);
    out.extend((!members.trim_ascii_start().starts_with(b"}")).then_some(b','));
    out.extend_from_slice(members);
}

/// When a reply overflows Fluent Bit's buffer, it looks for the very bytes `"errors":false,"items":[`.
pub fn reply(actions: Vec<Action>, took: Duration) -> BoxBody {
    let has_errors = !actions.iter().all(|action| action.adds());
    let head = format!(r#"{{"took":{},"errors":{has_errors},"items":["#, took.as_millis());
    let len = head.len() + actions.iter().map(|action| action.item().len() + 1).sum::<usize>() + 1;
    // A piece at a time, since a reply can be many times its request and its sender need not read it.
    let items = (0..actions.len()).step_by(ITEMS_PER_PIECE).map(move |first| {
        let (end, mut piece) = (actions.len().min(first + ITEMS_PER_PIECE), Vec::new());
        for action in &actions[first..end] {
            piece.extend_from_slice(action.item().as_bytes());
            piece.push(b',');
        }
        if end == actions.len() {
            close_json(b']', &mut piece);
            piece.push(b'}');
        }
        piece
    });
    let pieces =
        std::iter::once(head.into_bytes()).chain(items).map(|piece| Ok::<_, Infallible>(piece.into()));
    BoxBody::new(SizedStream::new(len as u64, stream::iter(pieces)))
}
