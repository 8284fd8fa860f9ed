//! Finds the end of a record that cannot be parsed, so that its neighbours can be.

/// No record is taken to be indented further than this.
const MAX_INDENT: usize = 256;

#[derive(Clone, Copy)]
enum State {
    /// Not JSON, or no longer: the record ends with its line.
    Line,
    Structure,
    String,
    Escape,
    /// The brackets have balanced.
    Closed,
    /// At the start of a line that may or may not continue the record.
    Margin {
        indent: usize,
    },
}

/// An object ends where its brackets balance. If they never do, it ends before the first line that does not look
/// like the inside of a pretty-printed one. The text may come in pieces.
#[derive(Clone, Copy)]
pub struct BadRecordEnd {
    state: State,
    depth: usize,
    open_arrays: usize,
    indent: usize,
    last_token: u8,
    spans_lines: bool,
}

impl BadRecordEnd {
    /// For the record that starts at `start`.
    pub fn new(text: &[u8], start: usize) -> Self {
        let state = if text.get(start) == Some(&b'{') { State::Structure } else { State::Line };
        Self {
            state,
            depth: 0,
            open_arrays: 0,
            indent: indent_before(text, start),
            last_token: 0,
            spans_lines: false,
        }
    }

    /// For a record that is a line, whatever it holds.
    pub fn of_line() -> Self {
        Self::new(b"", 0)
    }

    /// Takes the record's next piece, and returns how much of it the record covers if it ends there.
    pub fn find(&mut self, piece: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(&byte) = piece.get(at) {
            self.state = match (self.state, byte) {
                (State::Line, _) => return Some(at + memchr::memchr(b'\n', &piece[at..])?),
                (State::Closed, b' ' | b'\t') => State::Closed,
                (State::Closed, b'\n' | b'\r' | b',' | b']' | b'{') => return Some(at),
                (State::Closed, _) => State::Line,
                (State::Margin { .. }, b'\n' | b'\r') => State::Margin { indent: 0 },
                (State::Margin { indent }, b' ' | b'\t') => State::Margin { indent: indent + 1 },
                // Inside an object, only a name can follow a comma.
                (State::Margin { .. }, b'{') if self.open_arrays == 0 && self.last_token != b':' => {
                    return Some(at);
                }
                (State::Margin { indent }, _) if indent > self.indent || matches!(byte, b'"' | b'}') => {
                    self.structure(byte)
                }
                (State::Margin { .. }, _) => return Some(at),
                (_, b'\n' | b'\r') if self.spans_lines || matches!(self.last_token, b'{' | b'[' | b',') => {
                    self.spans_lines = true;
                    State::Margin { indent: 0 }
                }
                (_, b'\n' | b'\r') => return Some(at),
                (State::String, b'"') => State::Structure,
                (State::String, b'\\') => State::Escape,
                (State::String | State::Escape, _) => State::String,
                (State::Structure, _) => self.structure(byte),
            };
            at += 1;
        }
        None
    }

    fn structure(&mut self, byte: u8) -> State {
        if !matches!(byte, b' ' | b'\t') {
            self.last_token = byte;
        }
        match byte {
            b'"' => return State::String,
            b'{' => self.depth += 1,
            b'}' => self.depth -= 1,
            b'[' => self.open_arrays += 1,
            b']' => self.open_arrays = self.open_arrays.saturating_sub(1),
            _ => {}
        }
        if self.depth == 0 { State::Closed } else { State::Structure }
    }
}

pub fn indent_before(text: &[u8], at: usize) -> usize {
    text[..at].iter().rev().take(MAX_INDENT).take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}
