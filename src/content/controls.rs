//! Tells text from other bytes by its control characters. Text has few, or few kinds: separators, colour codes, the
//! NULs that a crash leaves, and the high halves of UTF-16.

/// Other than white space and the escape that starts a colour.
#[inline]
pub fn is_control(byte: u8) -> bool {
    (byte < b'\t') | ((byte > b'\r') & (byte < b' ') & (byte != 0x1b))
}

/// One that is neither a separator of fields or records nor an order to a terminal.
fn is_strange(byte: u8) -> bool {
    matches!(byte, 4..=6 | 0x10..=0x1a)
}

/// A tenth of random bytes are controls, and formats with lengths and small numbers have more.
pub fn has_many_controls(sample: &[u8]) -> bool {
    // A crash or a cut leaves a run of NULs in a text, so a run counts as one.
    let mut bytes = sample.to_vec();
    bytes.dedup_by(|next, last| (*next, *last) == (0, 0));
    let lines = bytes.split_inclusive(|byte| *byte == b'\n');
    let clean_bytes: usize =
        lines.filter(|line| !line.iter().any(|byte| is_control(*byte))).map(<[u8]>::len).sum();
    let controls = || bytes.iter().copied().filter(|byte| is_control(*byte));
    let (count, kinds) =
        (controls().count(), controls().fold(0u32, |set, byte| set | 1 << byte).count_ones());
    let is_utf8 = str::from_utf8(&bytes).err().is_none_or(|error| error.error_len().is_none());
    let is_dense = match is_utf8 {
        true => count >= 12 && 8 * count >= bytes.len() && kinds >= 4 && controls().any(is_strange),
        false => {
            count >= 4
                && 20 * count >= bytes.len()
                && kinds >= 3
                && controls().any(|byte| byte == 0 || is_strange(byte))
        }
    };
    // A table of numbers may come before much text, but a log with some junk in it does not start with that.
    let starts_with_numbers = bytes.iter().take(16).skip(1).any(|byte| *byte == 0)
        && controls().filter(|byte| *byte == 0).count() >= 16
        && kinds >= 5
        && controls().any(is_strange);
    starts_with_numbers || is_dense && 3 * clean_bytes < bytes.len()
}

/// With a byte-order mark, or else with some ASCII or a single alphabet, next to no controls and no half of a pair.
pub fn is_utf16(sample: &[u8]) -> bool {
    let reads_well = |unit: fn([u8; 2]) -> u16| {
        let all = Vec::from_iter(sample.as_chunks().0.iter().map(|pair| unit(*pair)));
        // A crash leaves a run of NULs, and numbers of 32 bits leave many.
        let runs = Vec::from_iter(all.split(|unit| *unit == 0).filter(|run| !run.is_empty()));
        let units = runs.concat();
        let (mut ascii, mut bad) = (0, runs.len().saturating_sub(2));
        for c in char::decode_utf16(units.iter().copied()) {
            match c.map(u8::try_from) {
                Err(_) => bad += 1,
                Ok(Ok(byte)) if is_control(byte) => bad += 1,
                Ok(Ok(byte)) if byte.is_ascii() => ascii += 1,
                Ok(_) => {}
            }
        }
        let has_ascii = ascii >= 2 && 50 * ascii > units.len() || units.last() == Some(&b'\n'.into());
        let has_one_alphabet = units.len() >= 2 && units.iter().all(|unit| unit >> 8 == units[0] >> 8);
        (has_ascii || has_one_alphabet) && 100 * bad <= units.len()
    };
    matches!(sample, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
        || reads_well(u16::from_le_bytes)
        || reads_well(u16::from_be_bytes)
}

/// With no early exit, this is a few vector instructions for each 16 bytes.
#[inline]
pub fn has_controls(sample: &[u8]) -> bool {
    sample.iter().fold(false, |found, byte| found | is_control(*byte))
}

/// It is UTF-16, or has the escapes of colours or ISO 2022, or the NULs of a crash.
pub fn explains_its_controls(sample: &[u8]) -> bool {
    let has = |bytes: &[u8]| memchr::memmem::find(sample, bytes).is_some();
    has(b"\x1b[") || has(b"\x1b$") || has(&[0; 16]) || is_utf16(sample)
}
