//! Compiles a source's `multiline` block.

use std::num::NonZeroUsize;
use std::time::Duration;

use crate::config::{Multiline, Parser, ParserKind, Size};
use crate::flow::Joining;
use crate::limits;
use crate::pipeline::expr::JsRegex;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) fn compile(multiline: &Multiline, parser: &Parser) -> Result<Joining, String> {
    if parser.kind.is_delimited() || parser.kind == ParserKind::Elff {
        return Err("its parser finds the end of each row itself: remove `multiline`".into());
    }
    if multiline.start.is_empty() {
        return Err(
            "`multiline.start` is empty: give a pattern for an event's first line, such as '^\\S'".into()
        );
    }
    let start = JsRegex::parse(&multiline.start).map_err(|error| format!("`multiline.start`: {error}"))?;
    if start.backtracker.is_some() {
        return Err("`multiline.start` takes no look-around and no back-reference".into());
    }
    let max_bytes = multiline.max_size.map_or(limits::CELL_BYTES, Size::bytes);
    if !(1..=limits::RECORD_BYTES).contains(&max_bytes) {
        return Err(format!("`multiline.max_size` must be from 1 byte to {} MB", limits::RECORD_BYTES >> 20));
    }
    let timeout = multiline.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
    if timeout.is_zero() {
        return Err("`multiline.timeout` is 0, which would cut events at any pause: try 1s".into());
    }
    let max_lines = multiline.max_lines.map_or(limits::EVENT_LINES, NonZeroUsize::get);
    Ok(Joining { start: start.regex, written: multiline.start.clone(), max_lines, max_bytes, timeout })
}
