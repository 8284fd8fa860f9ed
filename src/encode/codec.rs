//! Compresses one page or block at a time.

use std::cell::RefCell;
use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{DeflateEncoder, GzEncoder};
use zstd::zstd_safe::{CParameter, ParamSwitch};

use crate::config::Compression;

const DEFAULT_LEVEL: i32 = 1;
/// At level 1 zlib-rs uses fixed Huffman codes, which leaves logs about a quarter larger.
const DEFAULT_DEFLATE_LEVEL: i32 = 2;

thread_local! {
    /// Setting a context up costs more than compressing a small page.
    static ZSTD: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Codec {
    pub compression: Compression,
    level: i32,
}

/// How hard zstd looks for matches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Search {
    Usual,
    /// Takes longer steps, and only longer matches.
    Brisk,
    /// Takes longer steps still, for text whose many short matches cost much and save little.
    Hasty,
    /// Leaves all to its Huffman codes, which suits random ids.
    None,
}

impl Search {
    /// About as far back as zstd finds a match in text that has few.
    pub(super) const TRIAL_BYTES: usize = 64 << 10;

    /// For more of the same data as `trial`, which a brisk search has brought down to `compressed_bytes`.
    pub(super) fn after(trial: &[u8], compressed_bytes: usize) -> Self {
        const SAMPLE_BYTES: usize = 2048;
        if trial.len() < Self::TRIAL_BYTES {
            return Self::Brisk;
        }
        let sample = &trial[trial.len() - SAMPLE_BYTES..];
        let mut counts = [0u16; 256];
        sample.iter().for_each(|byte| counts[usize::from(*byte)] += 1);
        let shares =
            counts.iter().filter(|count| **count > 0).map(|count| f32::from(*count) / SAMPLE_BYTES as f32);
        let code_bits: f32 = shares.map(|share| share * (-share.log2()).max(1.0)).sum();
        let is_near = trial.len() as f32 * code_bits / 8.0 < 1.12 * compressed_bytes as f32;
        match is_near {
            true => Self::None,
            false if 4 * compressed_bytes > trial.len() => Self::Hasty,
            false => Self::Brisk,
        }
    }

    /// Zero stands for the level's own value.
    fn parameters(self) -> [CParameter; 4] {
        let (step, min_match, hash_log, huffman) = match self {
            Self::Usual => (0, 0, 0, ParamSwitch::Auto),
            Self::Brisk => (2, 7, 0, ParamSwitch::Enable),
            Self::Hasty => (4, 7, 0, ParamSwitch::Enable),
            Self::None => (1 << 16, 7, 6, ParamSwitch::Enable),
        };
        [
            CParameter::TargetLength(step),
            CParameter::MinMatch(min_match),
            CParameter::HashLog(hash_log),
            CParameter::LiteralCompressionMode(huffman),
        ]
    }
}

impl Codec {
    pub fn new(compression: Compression, level: Option<i32>) -> Self {
        let is_deflate = matches!(compression, Compression::Gzip | Compression::Deflate);
        Self {
            compression,
            level: level.unwrap_or(if is_deflate { DEFAULT_DEFLATE_LEVEL } else { DEFAULT_LEVEL }),
        }
    }

    pub(super) fn deflate_level(self) -> flate2::Compression {
        flate2::Compression::new(self.level.unsigned_abs())
    }

    /// Whether speed comes before the last tenth of the size, as it does at zstd's default level.
    pub(super) fn takes_shortcuts(self) -> bool {
        self.compression == Compression::Zstd && self.level == DEFAULT_LEVEL
    }

    pub(super) fn compress(self, data: &[u8]) -> io::Result<Bytes> {
        self.compress_with(data, Search::Usual)
    }

    /// `search` counts only if the codec takes shortcuts.
    pub(super) fn compress_with(self, data: &[u8], search: Search) -> io::Result<Bytes> {
        let compressed = match self.compression {
            Compression::None => data.to_vec(),
            Compression::Zstd => ZSTD.with_borrow_mut(|compressor| {
                let search = if self.takes_shortcuts() { search } else { Search::Usual };
                compressor.set_compression_level(self.level)?;
                search
                    .parameters()
                    .into_iter()
                    .try_for_each(|parameter| compressor.set_parameter(parameter))?;
                compressor.compress(data)
            })?,
            Compression::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), self.deflate_level());
                encoder.write_all(data)?;
                encoder.finish()?
            }
            Compression::Deflate => {
                let mut encoder = DeflateEncoder::new(Vec::new(), self.deflate_level());
                encoder.write_all(data)?;
                encoder.finish()?
            }
            Compression::Snappy => snap::raw::Encoder::new().compress_vec(data)?,
            Compression::Lz4 => lz4_flex::block::compress(data),
            Compression::Brotli => {
                let options = brotli::enc::BrotliEncoderParams { quality: self.level, ..Default::default() };
                let mut compressed = Vec::new();
                brotli::BrotliCompress(&mut &data[..], &mut compressed, &options)?;
                compressed
            }
        };
        Ok(compressed.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_ids_are_not_searched_and_ids_that_repeat_are() {
        let (codec, mut random) = (Codec::new(Compression::Zstd, None), fastrand::Rng::with_seed(1));
        for (distinct, expected) in [(u64::MAX, Search::None), (50, Search::Brisk)] {
            let id = |_| format!("{:032x}", fastrand::Rng::with_seed(random.u64(..distinct)).u128(..));
            let text = (0..3000).map(id).collect::<String>().into_bytes();
            let trial = codec.compress_with(&text, Search::Brisk).unwrap();
            assert_eq!(Search::after(&text, trial.len()), expected);
            assert_eq!(zstd::decode_all(&codec.compress_with(&text, expected).unwrap()[..]).unwrap(), text);
        }
    }
}
