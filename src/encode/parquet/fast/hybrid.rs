//! Parquet's mix of repeated and bit-packed runs, which holds null masks and dictionary indexes.

use arrow_buffer::NullBuffer;

use crate::encode::varint;

/// Appends the definition levels of a flat optional column. Bit-packed, they are Arrow's validity mask.
pub fn write_levels(rows: usize, nulls: Option<&NullBuffer>, out: &mut Vec<u8>) {
    let null_count = nulls.map_or(0, NullBuffer::null_count);
    match nulls.filter(|_| null_count > 0 && null_count < rows) {
        Some(nulls) => {
            varint::write(rows.div_ceil(8) << 1 | 1, out);
            out.extend_from_slice(&nulls.inner().sliced()[..rows.div_ceil(8)]);
        }
        None => {
            varint::write(rows << 1, out);
            out.push(u8::from(null_count == 0));
        }
    }
}

/// Appends indexes into a dictionary of `entries` values.
pub fn write_indexes(indexes: &[u16], entries: usize, out: &mut Vec<u8>) {
    // Widths that divide a byte waste bits, but leave patterns that zstd can find.
    let bits = (entries - 1).checked_ilog2().map_or(0, |highest| (highest as usize + 1).next_power_of_two());
    out.push(bits.max(1) as u8);
    if bits == 0 {
        varint::write(indexes.len() << 1, out);
        return out.push(0);
    }
    let groups = indexes.len().div_ceil(8);
    varint::write(groups << 1 | 1, out);
    let end = out.len() + groups * bits;
    match bits {
        1 => write_packed::<8>(indexes, out),
        2 => write_packed::<4>(indexes, out),
        4 => write_packed::<2>(indexes, out),
        8 => write_packed::<1>(indexes, out),
        _ => out.extend(indexes.iter().flat_map(|index| index.to_le_bytes())),
    }
    out.resize(end, 0);
}

fn write_packed<const PER_BYTE: usize>(indexes: &[u16], out: &mut Vec<u8>) {
    let pack = |group: &[u16]| group.iter().rev().fold(0, |byte, index| byte << (8 / PER_BYTE) | index) as u8;
    let (groups, rest) = indexes.as_chunks::<PER_BYTE>();
    out.extend(groups.iter().map(|group| pack(group)));
    out.extend((!rest.is_empty()).then(|| pack(rest)));
}
