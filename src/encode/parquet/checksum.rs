//! Page checksums, which the `parquet` crate can check but never writes.

use parquet::column::page::{CompressedPage, PageWriteSpec, PageWriter};
use parquet::errors::Result;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use crate::encode::varint;

/// Appends pages to a column chunk, each with a CRC-32 in its header if that is asked for.
pub struct ChecksumWriter<'a> {
    pub out: &'a mut Vec<u8>,
    pub is_enabled: bool,
}

impl PageWriter for ChecksumWriter<'_> {
    fn write_page(&mut self, page: CompressedPage) -> Result<PageWriteSpec> {
        let crc = self.is_enabled.then(|| crc32fast::hash(page.data()));
        let mut serialized = TrackedWrite::new(Vec::new());
        let mut written = SerializedPageWriter::new(&mut serialized).write_page(page)?;
        let mut bytes = serialized.into_inner()?;
        if let Some(crc) = crc {
            bytes = with_checksum(&bytes, crc);
        }
        written.uncompressed_size += bytes.len() - written.compressed_size;
        (written.compressed_size, written.bytes_written) = (bytes.len(), bytes.len() as u64);
        written.offset = self.out.len() as u64;
        self.out.extend_from_slice(&bytes);
        Ok(written)
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Adds field 4, `crc`, to a page's header.
///
/// The header is compact Thrift and opens with three required integers. Each field is a byte, whose high half is
/// the step from the last field's number, and then a varint.
fn with_checksum(page: &[u8], crc: u32) -> Vec<u8> {
    const ONE_STEP: u8 = 0x10;
    const I32: u8 = 5;
    let mut end = 0;
    for _ in 0..3 {
        debug_assert_eq!(page[end], ONE_STEP | I32);
        end += 2 + page[end + 1..].iter().take_while(|byte| **byte >= 0x80).count();
    }
    let mut summed = page[..end].to_vec();
    summed.push(ONE_STEP | I32);
    varint::write_signed(crc.cast_signed().into(), &mut summed);
    summed.push(page[end] - ONE_STEP);
    summed.extend_from_slice(&page[end + 1..]);
    summed
}
