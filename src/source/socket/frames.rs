//! Finds the frames in what a connection has sent. No I/O.

#[cfg(test)]
mod tests;

use memchr::{memchr, memchr2, memrchr};

use crate::config::ParserKind;
use crate::flow::{Nesting, Part, SourceRules, WrapperKeys};
use crate::limits::{FRAME_BYTES, OVERSIZED_SAMPLE_BYTES};
use crate::parse::json::{self, BadRecordEnd, Boundary};
use crate::parse::{Framing, xml};

/// A longer number is more likely a time than a count, and a wrong count would swallow that many bytes.
const COUNT_DIGITS: usize = 7;
/// The most text that is left over for want of its end.
pub const MAX_REST_BYTES: usize = COUNT_DIGITS + 1 + FRAME_BYTES;

#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    /// Each frame has an octet count, or else ends at LF or NUL (RFC 6587).
    Syslog,
    Lines,
}

#[derive(Debug, PartialEq)]
pub enum Frame<'a> {
    /// One record, whatever it holds.
    Message(&'a [u8]),
    /// Any number of whole lines, or of a wrapper's records.
    Lines(&'a [u8]),
    /// The start of a frame that is past the limit. The rest is passed over.
    Oversized(&'a [u8]),
}

#[derive(Clone, Copy)]
enum Skip {
    Bytes(usize),
    Line,
    Record(BadRecordEnd),
}

pub struct Deframer {
    wire: Wire,
    /// For lines that are joined, or whose parser takes names from the start of a stream.
    framing: Option<Box<Framing>>,
    /// Under `auto`, the framing is kept only if the stream starts as XML.
    is_guess: bool,
    /// Syslog frames that hold nothing but a line can go on together, unless a quote could join two of them.
    takes_runs: bool,
    skip: Option<Skip>,
    wrapper_keys: WrapperKeys,
    /// At the start of the frame that is still to be handed over, and at the end of the last.
    nesting: (Nesting, Nesting),
}

impl Deframer {
    pub fn new(wire: Wire, rules: &SourceRules) -> Self {
        let kind = rules.parser.kind;
        let is_framed = wire == Wire::Lines
            && (kind.is_delimited()
                || matches!(kind, ParserKind::Elff | ParserKind::Xml)
                || rules.joining.is_some());
        let is_guess = wire == Wire::Lines && kind == ParserKind::Auto && !is_framed;
        let framing = (is_framed || is_guess).then(|| Box::new(Framing::new(rules, "")));
        let takes_runs = wire == Wire::Syslog && !kind.is_delimited() && rules.encoding.is_none();
        Self {
            wire,
            framing,
            is_guess,
            takes_runs,
            skip: None,
            wrapper_keys: rules.wrapper_keys,
            nesting: Default::default(),
        }
    }

    /// Goes on in the same stream under other rules. A header that it has read counts while it means the same.
    pub fn change_rules(&mut self, old: &SourceRules, new: &SourceRules) {
        self.wrapper_keys = new.wrapper_keys;
        if (&old.parser, &old.joining, old.encoding) == (&new.parser, &new.joining, new.encoding) {
            return;
        }
        let before = std::mem::replace(
            self,
            Self { skip: self.skip, nesting: self.nesting, ..Self::new(self.wire, new) },
        );
        let (old, new) = (&old.parser, &new.parser);
        if let (Some(before), Some(framing)) = (before.framing, &mut self.framing)
            && (old.kind, old.header, &old.fields) == (new.kind, new.header, &new.fields)
        {
            framing.outline = before.outline;
        }
    }

    /// How much of what was left over counts as whole if the sender falls silent.
    pub fn whole_after_silence(&self, rest: &[u8]) -> usize {
        self.framing.as_ref().map_or(0, |framing| framing.whole_after_silence(rest))
    }

    /// Takes a frame off the front of `text`. What is left at `None` must come again, with what follows it.
    #[inline]
    pub fn next<'a>(&mut self, text: &mut &'a [u8], has_ended: bool) -> Option<Frame<'a>> {
        self.pass_over(text);
        if text.is_empty() {
            return None;
        }
        if self.wire == Wire::Syslog
            && let Some((count, body)) = octet_count(text)
        {
            return self.counted(count, body, text, has_ended);
        }
        if self.takes_runs
            && let Some(len) = run_len(&text[..text.len().min(FRAME_BYTES)])
        {
            return text.split_off(..len).map(Frame::Lines);
        }
        if self.is_guess {
            let is_xml = xml::starts_stream(text, has_ended || text.len() > FRAME_BYTES)?;
            (self.is_guess, self.framing) = (false, self.framing.take().filter(|_| is_xml));
        }
        let line_len = self.line_len(text);
        if self.wire == Wire::Lines
            && self.framing.is_none()
            && (self.nesting.1.in_wrapper
                || (line_len.is_some() || text.len() > FRAME_BYTES)
                    && json::may_open_wrapper(self.wrapper_keys, text))
        {
            return self.unrolled(text, has_ended);
        }
        if line_len.unwrap_or(text.len()) > FRAME_BYTES {
            return Some(self.oversized(text, Skip::Line));
        }
        if self.wire == Wire::Lines {
            return self.lines(text, has_ended);
        }
        let len = line_len.or(has_ended.then_some(text.len()))?;
        let message = &text[..len];
        *text = text.get(len + 1..).unwrap_or_default();
        Some(Frame::Message(message))
    }

    /// Gives a part that holds [`Frame::Lines`] the header that is in force.
    pub fn hand_over(&mut self, text: &mut [u8], part: &mut Part) {
        part.nesting = std::mem::take(&mut self.nesting.0);
        json::detach_late_keys(text, part.nesting, self.nesting.1);
        if let Some(framing) = &mut self.framing {
            framing.hand_over(text, part);
        }
    }

    fn counted<'a>(
        &mut self,
        count: usize,
        body: &'a [u8],
        text: &mut &'a [u8],
        has_ended: bool,
    ) -> Option<Frame<'a>> {
        let is_oversized = count > FRAME_BYTES;
        if body.len() < if is_oversized { OVERSIZED_SAMPLE_BYTES } else { count } && !has_ended {
            return None;
        }
        if is_oversized {
            *text = body;
            return Some(self.oversized(body, Skip::Bytes(count)));
        }
        let (message, rest) = body.split_at(count.min(body.len()));
        *text = rest;
        Some(Frame::Message(without_trailer(message)))
    }

    /// Only the first line has been measured. The others came in one read, which is shorter than the limit.
    fn lines<'a>(&mut self, text: &mut &'a [u8], has_ended: bool) -> Option<Frame<'a>> {
        let is_full = text.len() > FRAME_BYTES;
        if self.framing.as_mut().is_some_and(|framing| !framing.look(text, has_ended || is_full)) {
            return None;
        }
        let len = match &self.framing {
            _ if has_ended => text.len(),
            Some(framing) => match framing.last_boundary(text, Nesting::default(), false).at {
                0 if is_full => framing.whole_after_silence(text),
                len => len,
            },
            None => memrchr(b'\n', text).map_or(0, |end| end + 1),
        };
        match len {
            0 => is_full.then(|| self.oversized(text, Skip::Line)),
            _ => text.split_off(..len).map(Frame::Lines),
        }
    }

    /// A wrapper is cut between its records, so that neither its length nor its line breaks matter.
    #[inline(never)]
    fn unrolled<'a>(&mut self, text: &mut &'a [u8], has_ended: bool) -> Option<Frame<'a>> {
        let Boundary { at, next_record, nesting } = match has_ended {
            true => Boundary::at(text.len()),
            false => json::last_boundary(text, self.nesting.1, self.wrapper_keys, false),
        };
        if at > 0 {
            self.nesting = (self.nesting.1, Nesting { in_list: false, ..nesting });
            return text.split_off(..at).map(Frame::Lines);
        }
        (text.len() > FRAME_BYTES).then(|| {
            let end = BadRecordEnd::new(text, next_record);
            *text = &text[next_record..];
            self.oversized(text, Skip::Record(end))
        })
    }

    fn oversized<'a>(&mut self, text: &'a [u8], skip: Skip) -> Frame<'a> {
        self.skip = Some(skip);
        Frame::Oversized(&text[..text.len().min(OVERSIZED_SAMPLE_BYTES)])
    }

    #[inline]
    fn pass_over(&mut self, text: &mut &[u8]) {
        let Some(skip) = self.skip else { return };
        let (len, left) = match skip {
            Skip::Bytes(count) if count > text.len() => (text.len(), Some(Skip::Bytes(count - text.len()))),
            Skip::Bytes(count) => (count, None),
            Skip::Record(mut end) => {
                end.find(text).map_or((text.len(), Some(Skip::Record(end))), |len| (len, None))
            }
            Skip::Line => self.line_len(text).map_or((text.len(), Some(skip)), |len| (len + 1, None)),
        };
        (*text, self.skip) = (&text[len..], left);
    }

    #[inline]
    fn line_len(&self, text: &[u8]) -> Option<usize> {
        match self.wire {
            Wire::Syslog => memchr2(b'\n', 0, text),
            Wire::Lines => memchr(b'\n', text),
        }
    }
}

/// The length of some lines at the start of `text` that each start with `<` and have no CR or NUL.
#[inline]
fn run_len(text: &[u8]) -> Option<usize> {
    const BLOCK: usize = 128;
    let next_bytes = text.strip_prefix(b"<")?;
    let is_odd =
        |(byte, next): (&u8, &u8)| (*byte == 0) | (*byte == b'\r') | (*byte == b'\n') & (*next != b'<');
    let blocks = text.as_chunks::<BLOCK>().0.iter().zip(next_bytes.as_chunks::<BLOCK>().0);
    // A fold has no early exit, and so becomes vector code.
    let usual = blocks
        .take_while(|(block, next)| !block.iter().zip(*next).fold(false, |found, pair| found | is_odd(pair)));
    Some(memrchr(b'\n', &text[..BLOCK * usual.count()])? + 1)
}

/// Senders add one even where the transport marks the end.
pub fn without_trailer(mut message: &[u8]) -> &[u8] {
    while let [start @ .., b'\n' | b'\r' | 0] = message {
        message = start;
    }
    message
}

/// A count, and what follows it. Only a whole `<PRI>` tells it from a line that starts with a number or a date.
/// Text that ends too soon to tell has no line break either, so it waits for more as a line would.
#[inline]
fn octet_count(text: &[u8]) -> Option<(usize, &[u8])> {
    if !matches!(text, [b'1'..=b'9', ..]) {
        return None;
    }
    let (count, rest) = number(text, COUNT_DIGITS)?;
    let body = rest.strip_prefix(b" ")?;
    let (_, rest) = number(body.strip_prefix(b"<")?, 3)?;
    let message = rest.strip_prefix(b">")?;
    (count >= body.len() - message.len()).then_some((count, body))
}

fn number(text: &[u8], max_digits: usize) -> Option<(usize, &[u8])> {
    let len = text.iter().take(max_digits).take_while(|byte| byte.is_ascii_digit()).count();
    let (digits, rest) = text.split_at(len);
    (len > 0).then(|| (digits.iter().fold(0, |value, digit| 10 * value + usize::from(digit - b'0')), rest))
}
