//! CSV and its kin.

use std::io::{self, Read};

use anyhow::{Result, bail, ensure};
use csv::{ByteRecord, ErrorKind, ReaderBuilder};

use super::metered::Metered;
use crate::local::error::Code;
use crate::local::ingest::record::{Record, Sink};

pub fn read(input: &mut Metered, delimiter: u8, sink: &mut Sink) -> Result<()> {
    let terminated = Terminated { data: input.chain(&b"\n"[..]), is_exhausted: false };
    let mut reader = ReaderBuilder::new().has_headers(false).delimiter(delimiter).from_reader(terminated);
    let mut record = ByteRecord::new();
    for number in 1u64.. {
        let read = reader.read_byte_record(&mut record).map_err(csv::Error::into_kind);
        ensure!(
            matches!(read, Ok(false)) || !reader.get_ref().is_exhausted,
            Code::ClosingQuoteMissing.because(format!("a quote in record {number} is never closed"))
        );
        match read {
            Ok(true) => sink(&Record::Positional(record.iter().map(String::from_utf8_lossy).collect()))?,
            Ok(false) => break,
            Err(ErrorKind::UnequalLengths { expected_len, len, .. }) => bail!(
                Code::WrongNumberOfFields
                    .because(format!("record {number} has {len} fields, and the first has {expected_len}"))
            ),
            Err(ErrorKind::Io(error)) => bail!(error),
            Err(other) => bail!("cannot read record {number}: {other:?}"),
        }
        reader.get_mut().data.get_mut().0.end_record();
    }
    Ok(())
}

/// The data and one more line break, so that only a record with an open quote can run into the end.
struct Terminated<R> {
    data: io::Chain<R, &'static [u8]>,
    is_exhausted: bool,
}

impl<R: Read> Read for Terminated<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.data.read(buffer)?;
        self.is_exhausted = length == 0;
        Ok(length)
    }
}
