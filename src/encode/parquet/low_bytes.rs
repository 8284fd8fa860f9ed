//! A zstd frame (RFC 8878) for a page of 64-bit numbers whose neighbours share their high bytes, as times, ports and
//! sizes do.
//!
//! Such a number is a few literal bytes and then a match eight bytes back. The library takes a hundred cycles to find
//! and to code each of those matches. But a block whose sequences are all alike states them once, so all that is left
//! to do is to copy the low bytes.

const NUMBER_BYTES: usize = 8;
/// The magic number, a 4-byte content size, and a window of 128 KiB.
const FRAME_START: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0x80, 0x38];
const BLOCK_BYTES: usize = 128 << 10;
const MIN_MATCH: usize = 3;
/// A block of fewer numbers might be larger than they are.
const MIN_RUN: usize = 5;
/// What it takes to end a run, give a number whole, and start the next run.
const BREAK_BYTES: usize = 21;
const SAMPLES: usize = 256;

#[derive(Clone, Copy)]
enum Block {
    Raw = 0,
    Compressed = 2,
}

/// `None` unless the frame comes near the size of the library's. The numbers start at `start`.
pub fn compress(page: &[u8], start: usize) -> Option<Vec<u8>> {
    let (numbers, []) = page[start..].as_chunks::<NUMBER_BYTES>() else { return None };
    // The null mask in front stays as it is.
    if numbers.len() <= SAMPLES || start > numbers.len() / 4 {
        return None;
    }
    let (width, expected_bytes) = choose_width(numbers)?;
    let mut frame = Frame { out: Vec::with_capacity(2 * expected_bytes), width, knows_offset: false };
    frame.out.extend(FRAME_START.into_iter().chain(u32::try_from(page.len()).ok()?.to_le_bytes()));
    let (mut written, mut next) = (0, 1);
    while next < numbers.len() {
        let most = if frame.knows_offset { BLOCK_BYTES / NUMBER_BYTES } else { MIN_RUN };
        let (before, rest) = (numbers[next - 1], &numbers[next..numbers.len().min(next + most)]);
        let len = rest.iter().take_while(|number| difference(before, **number) >> (8 * width) == 0).count();
        if len >= MIN_RUN {
            frame.write_raw(&page[written..start + next * NUMBER_BYTES]);
            frame.write_run(&rest[..len]);
            written = start + (next + len) * NUMBER_BYTES;
        }
        next += len + usize::from(len < most);
    }
    frame.write_raw(&page[written..]);
    frame.write_header(Block::Raw, 0, true);
    (frame.out.len() < start + expected_bytes * 5 / 4).then_some(frame.out)
}

fn difference(a: [u8; NUMBER_BYTES], b: [u8; NUMBER_BYTES]) -> u64 {
    u64::from_le_bytes(a) ^ u64::from_le_bytes(b)
}

/// How many low bytes to keep of each number, and the size that this should give.
fn choose_width(numbers: &[[u8; NUMBER_BYTES]]) -> Option<(usize, usize)> {
    let mut by_changed_bytes = [0; NUMBER_BYTES + 1];
    for pair in numbers.windows(2).step_by((numbers.len() - 1) / SAMPLES).take(SAMPLES) {
        by_changed_bytes[NUMBER_BYTES - difference(pair[0], pair[1]).leading_zeros() as usize / 8] += 1;
    }
    let cost =
        |width: usize| SAMPLES * width + BREAK_BYTES * by_changed_bytes[width + 1..].iter().sum::<usize>();
    let width = (1..=NUMBER_BYTES - MIN_MATCH).min_by_key(|width| cost(*width))?;
    let changed: usize = by_changed_bytes.iter().enumerate().map(|(bytes, count)| bytes * count).sum();
    let is_near = cost(width) <= changed + SAMPLES * 5 / 4 && by_changed_bytes[0] <= SAMPLES / 4;
    is_near.then_some((width, numbers.len() * cost(width) / SAMPLES))
}

struct Frame {
    out: Vec<u8>,
    width: usize,
    /// The decoder has been given the offset, and repeats it from then on.
    knows_offset: bool,
}

impl Frame {
    fn write_header(&mut self, block: Block, len: usize, is_last: bool) {
        self.write_three_bytes(len << 3 | (block as usize) << 1 | usize::from(is_last));
    }

    fn write_three_bytes(&mut self, bits: usize) {
        self.out.extend_from_slice(&bits.to_le_bytes()[..3]);
    }

    fn write_raw(&mut self, bytes: &[u8]) {
        for block in bytes.chunks(BLOCK_BYTES) {
            self.write_header(Block::Raw, block.len(), false);
            self.out.extend_from_slice(block);
        }
    }

    /// The numbers have the high bytes of the one before them.
    fn write_run(&mut self, numbers: &[[u8; NUMBER_BYTES]]) {
        const RAW_LITERALS: usize = 0b1100;
        const ONE_CODE_EACH: u8 = 0b0101_0100;
        let (count, width) = (numbers.len(), self.width);
        let count_bytes = [0x80 | (count >> 8) as u8, count as u8];
        let count_bytes = &count_bytes[usize::from(count < 0x80)..];
        // An offset of 8 is code 3 with the bits 011, for each number of the first run. The last bit is a mark.
        let (offset_code, bits): (u8, &[u8]) =
            if std::mem::replace(&mut self.knows_offset, true) { (0, &[1]) } else { (3, &[0xdb, 0xb6]) };
        let codes = [ONE_CODE_EACH, width as u8, offset_code, (NUMBER_BYTES - width - MIN_MATCH) as u8];
        let len = 3 + count * width + count_bytes.len() + codes.len() + bits.len();
        self.write_header(Block::Compressed, len, false);
        self.write_three_bytes((count * width) << 4 | RAW_LITERALS);
        match width {
            1 => write_low::<1>(numbers, &mut self.out),
            2 => write_low::<2>(numbers, &mut self.out),
            3 => write_low::<3>(numbers, &mut self.out),
            4 => write_low::<4>(numbers, &mut self.out),
            _ => write_low::<5>(numbers, &mut self.out),
        }
        self.out.extend(count_bytes.iter().chain(&codes).chain(bits));
    }
}

fn write_low<const WIDTH: usize>(numbers: &[[u8; NUMBER_BYTES]], out: &mut Vec<u8>) {
    out.extend(numbers.iter().flat_map(|number| std::array::from_fn::<u8, WIDTH, _>(|at| number[at])));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(prefix: usize, numbers: impl Iterator<Item = u64>) -> Vec<u8> {
        (0..prefix).map(|byte| byte as u8).chain(numbers.flat_map(u64::to_le_bytes)).collect()
    }

    #[test]
    fn the_library_reads_back_every_width_and_length_of_run() {
        let (mut random, mut written) = (fastrand::Rng::with_seed(1), 0);
        for round in 0..200 {
            let (spread, outliers) = (1 << random.u32(4..44), 1 << random.u32(5..18));
            let (count, prefix) =
                (random.usize(300..if round % 10 == 0 { 60_000 } else { 3000 }), round % 70);
            let (mut base, drift) = (random.u64(..) << 44, random.u64(..2) * spread / 50);
            let numbers = std::iter::repeat_with(|| {
                base = base.wrapping_add(drift);
                if random.u32(..outliers) == 0 {
                    random.u64(..)
                } else {
                    base.wrapping_add(random.u64(..spread))
                }
            });
            let page = page(prefix, numbers.take(count));
            if let Some(frame) = compress(&page, prefix) {
                assert!(zstd::bulk::decompress(&frame, page.len()).unwrap() == page, "round {round}");
                assert!(zstd::decode_all(&frame[..]).unwrap() == page, "round {round}");
                written += 1;
            }
        }
        assert!(written > 100, "{written}");
    }

    #[test]
    fn ports_take_two_bytes_and_numbers_that_repeat_or_share_nothing_are_left_to_the_library() {
        let mut random = fastrand::Rng::with_seed(2);
        let ports = page(0, (0..10_000).map(|_| random.u64(1024..65_536)));
        assert!((20_000..20_100).contains(&compress(&ports, 0).unwrap().len()));
        assert_eq!(compress(&page(0, (0..10_000).map(|row| row / 3)), 0), None);
        assert_eq!(compress(&page(0, (0..10_000).map(|_| random.u64(..))), 0), None);
    }
}
