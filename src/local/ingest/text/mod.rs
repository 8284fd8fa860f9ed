//! Reads the records of a text blob, in bounded memory.

mod delimited;
mod metered;
mod multijson;

use std::fs::File;
use std::io::{BufRead, Read};

use anyhow::Result;

use self::metered::{Metered, unwrap_failure};
use super::format::TextFormat;
use super::record::{Record, Sink, parse_object};
use crate::parse::BOM;

pub fn read(file: &File, is_gzip: bool, max_bytes: u64, format: TextFormat, sink: &mut Sink) -> Result<()> {
    let mut input = Metered::new(file, is_gzip, max_bytes);
    let mut read = || {
        if input.fill_buf()?.starts_with(BOM) {
            input.consume(BOM.len());
        }
        match format {
            TextFormat::Delimited(delimiter) => delimited::read(&mut input, delimiter, sink),
            TextFormat::MultiJson => multijson::read(&mut input, sink),
            TextFormat::Lines => each_line(&mut input, |line| sink(&Record::Positional(vec![line.into()]))),
            TextFormat::JsonLines => each_line(&mut input, |line| {
                parse_object(line).map_or(Ok(()), |fields| sink(&Record::Named(fields)))
            }),
            TextFormat::Whole => {
                let mut text = Vec::new();
                input.read_to_end(&mut text)?;
                sink(&Record::Positional(vec![String::from_utf8_lossy(&text)]))
            }
        }
    };
    read().map_err(unwrap_failure)
}

/// Skips empty lines.
fn each_line(input: &mut Metered, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        match String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']) {
            "" => {}
            text => visit(text)?,
        }
        line.clear();
        input.end_record();
    }
    Ok(())
}
