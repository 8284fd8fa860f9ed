//! The logs of AWS that `auto` knows by the look of one line, and reads as their built-in parsers do.

use std::ops::Range;

use super::access_log::Spacing;
use super::fault::Fault;
use super::parsing::Parsing;
use crate::config::Parser;
use crate::event::Datatype;
use crate::limits;

pub(super) const VPC_FLOW: &str = "aws_vpc_flow";
pub(super) const CLOUDFRONT: &str = "aws_cloudfront";
const FORMATS: [&str; 2] = [VPC_FLOW, "aws_alb"];

impl Parsing<'_> {
    #[inline]
    pub(super) fn cloud_log(&mut self, span: Range<usize>) -> Option<Datatype> {
        let line = &self.source[span.clone()];
        let index = match line {
            [b'2', b' ', ..] if is_flow(line) => 0,
            [b'h' | b'w' | b'g', ..] if is_load_balancers(line) => 1,
            _ => return None,
        };
        self.attempt(|parsing| parsing.read_cloud_log(span, index)).ok()
    }

    #[inline(never)]
    fn read_cloud_log(&mut self, span: Range<usize>, index: usize) -> Result<Datatype, Fault> {
        let (format, first) =
            (Parser::built_in(FORMATS[index]).expect("it is in the library"), self.event.fields.len());
        self.split_at_spaces(span, Spacing::Plain, limits::TABLE_COLUMNS + 1)?;
        if self.event.fields.len() - first > limits::TABLE_COLUMNS {
            return Err(Fault::TooManyValues);
        }
        self.name_as(format, first);
        self.event.hints.is_cloud_log = true;
        Ok(Datatype::Elff)
    }
}

/// The default format, which is the only one that needs no header.
fn is_flow(line: &[u8]) -> bool {
    let mut words = line.split(|byte| *byte == b' ');
    words.nth(2).is_some_and(|word| word.starts_with(b"eni-"))
        && matches!(words.nth(10), Some(b"OK" | b"NODATA" | b"SKIPDATA"))
        && words.next().is_none()
}

fn is_load_balancers(line: &[u8]) -> bool {
    let mut words = line.split(|byte| *byte == b' ');
    matches!(words.next(), Some(b"http" | b"https" | b"h2" | b"grpcs" | b"ws" | b"wss"))
        && matches!(words.next(), Some([b'0'..=b'9', .., b'Z']))
        && words.next().is_some_and(|name| name.starts_with(b"app/"))
}
