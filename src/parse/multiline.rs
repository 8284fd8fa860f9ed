//! Events of several lines. Each ends before the next line that matches the start pattern, or at a limit.

use std::ops::Range;

use super::lines;
use crate::flow::Joining;
use crate::limits;

/// Where the event that starts with the line `first` ends, and whether more text would leave it so.
/// Unless `is_whole`, a last line with no ending may yet go on.
pub fn event_end(joining: &Joining, text: &[u8], first: Range<usize>, is_whole: bool) -> (usize, bool) {
    let line_break = |start: usize| memchr::memchr(b'\n', &text[start..]).map(|len| start + len);
    let (mut end, mut last_break) = (first.end, line_break(first.end));
    let mut count = 1;
    while let Some(start) = last_break.map(|at| at + 1) {
        last_break = line_break(start);
        let line = &text[start..last_break.unwrap_or(text.len())];
        if count == joining.max_lines || start + line.len() - first.start > joining.max_bytes {
            return (end, true);
        }
        count += 1;
        if line.trim_ascii_start().is_empty() || last_break.is_none() && !is_whole {
            continue;
        }
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if starts_event(joining, line) {
            return (end, true);
        }
        end = start + line.len();
    }
    (end, false)
}

/// The place up to which every event is whole. Only the lines from the last that matches are looked at.
pub fn last_boundary(joining: &Joining, text: &[u8]) -> usize {
    let whole = &text[..lines::whole_len(text)];
    let mut starts = memchr::memrchr_iter(b'\n', whole).map(|line_break| line_break + 1);
    let is_start = |start: &usize| {
        let line = whole[*start..].split(|byte| *byte == b'\n').next().unwrap_or_default();
        !line.trim_ascii_start().is_empty() && starts_event(joining, line.strip_suffix(b"\r").unwrap_or(line))
    };
    let mut at = starts.find(is_start).unwrap_or(0);
    while let Some(first) = lines::next(whole, at) {
        match event_end(joining, text, first.clone(), false) {
            (end, true) => at = end + 1,
            (_, false) => return first.start,
        }
    }
    whole.len()
}

pub fn starts_event(joining: &Joining, line: &[u8]) -> bool {
    let head = &line[..line.len().min(limits::START_PATTERN_BYTES)];
    match simdutf8::basic::from_utf8(head) {
        Ok(head) => joining.start.is_match(head),
        Err(_) => joining.start.is_match(&String::from_utf8_lossy(head)),
    }
}
