//! A request's body, within the limits and the budget. Nothing is taken until all of it is good.

use std::fmt::Display;
use std::io::{self, Read};

use bytes::Bytes;
use encoding_rs::Encoding;
use futures_util::Stream;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::pace::within_limit;
use super::upload::upload;
use super::{PacedBody, Refusal};
use crate::limits;
use crate::pieces::Pieces;
use crate::source::bodies::Account;
use crate::source::decode::{decode_as, is_compressed, is_plain};
use crate::source::endpoint::Endpoint;

/// Work on a larger body would hold up the other connections of its thread.
const INLINE_BYTES: usize = 128 << 10;
/// A guess at how well logs compress.
const INFLATION: usize = 16;
/// Deflate can do no better.
const GZIP_INFLATION: usize = 1032;
/// What a request needs beside its body.
const OVERHEAD_BYTES: usize = 1024;

/// What a request's headers say about its body.
pub struct Declared<'a> {
    pub encoding: Option<&'a [u8]>,
    pub length: Option<&'a [u8]>,
}

pub struct Body {
    pieces: Pieces,
    bytes: usize,
    says_compressed: bool,
    /// Of its text. `None` is UTF-8.
    pub(super) charset: Option<&'static Encoding>,
    weight: usize,
    most_guessed: usize,
    account: Account,
}

impl Body {
    /// `weight` is how many times its own size the text is likely to need.
    pub async fn receive<E: Display>(
        declared: Declared<'_>,
        stream: impl Stream<Item = Result<Bytes, E>> + Unpin,
        endpoint: &Endpoint,
        weight: usize,
    ) -> Result<Self, Refusal> {
        let says_compressed = match &declared.encoding.unwrap_or_default().to_ascii_lowercase()[..] {
            b"" | b"identity" => false,
            b"gzip" | b"x-gzip" | b"zstd" => true,
            _ => return Err(Refusal::UnknownEncoding),
        };
        let length = declared.length.and_then(|length| str::from_utf8(length).ok()?.parse().ok());
        let length = length.map(within_limit).transpose()?;
        // A guess must not make a request wait for the whole budget.
        let most_guessed = endpoint.line.budget_bytes() / 4;
        let need = |bytes: usize| match says_compressed {
            true => bytes + needed_for(INFLATION * bytes, weight).min(most_guessed),
            false => needed_for(bytes, weight),
        };
        let mut paced = PacedBody::new(stream);
        let uploaded = upload(&mut paced, length, need, endpoint).await;
        if matches!(uploaded, Err(Refusal::Pressure(_))) {
            paced.discard().await;
        }
        let (pieces, account) = uploaded?;
        Ok(Self { pieces, bytes: paced.bytes, says_compressed, charset: None, weight, most_guessed, account })
    }

    /// Takes off the five bytes that lead a gRPC message, which must be the only one.
    pub fn into_grpc_message(mut self) -> Result<Self, Refusal> {
        let mut prefix = [0; 5];
        let has_prefix = self.pieces.read_exact(&mut prefix).is_ok();
        let [is_compressed, length @ ..] = prefix;
        let bytes = u32::from_be_bytes(length) as usize;
        if !has_prefix || self.bytes - prefix.len() != bytes {
            return Err(Refusal::BadBody("it is not one whole gRPC message".into()));
        }
        Ok(Self { bytes, says_compressed: is_compressed != 0, ..self })
    }

    /// Gives `work` the body's text, on a thread that may block if there is much of it. `work` returns how many
    /// bytes its result holds, and the account covers them.
    pub async fn read<T: Send + 'static>(
        self,
        work: impl FnOnce(Inflated, &mut Account) -> Result<(T, usize), Refusal> + Send + 'static,
    ) -> Result<(T, Account), Refusal> {
        let Self { pieces, bytes, says_compressed, charset, weight, most_guessed, mut account } = self;
        let start: Vec<u8> = pieces.0.iter().flatten().take(6).copied().collect();
        let is_compressed = is_compressed(&start);
        if says_compressed && !is_compressed && bytes > 0 {
            return Err(Refusal::BadBody("it is not compressed as its headers say".into()));
        }
        let size = if is_compressed { inflated_size(&pieces, bytes) } else { Some(bytes) };
        let expected_bytes = size.unwrap_or(INFLATION * bytes).min(limits::REQUEST_BYTES);
        let window_bytes = zstd_window(&start).min(size.unwrap_or(limits::REQUEST_BYTES));
        let packed_bytes = if is_compressed { bytes + window_bytes } else { 0 };
        // Waiting here costs no thread.
        let need =
            packed_bytes + needed_for(expected_bytes, weight).min(size.map_or(most_guessed, |_| usize::MAX));
        account.cover(need).await?;
        account.shrink(need);
        let is_heavy = is_compressed || bytes > INLINE_BYTES;
        account.runtime = is_heavy.then(Handle::current);
        let run = move || {
            // A decoder's buffer would cost more than a small request.
            let reader = match is_plain(&start) && charset.is_none() {
                true => Reader::Plain(pieces),
                false => Reader::Decoded(Box::new(
                    decode_as(pieces, charset)?.take(limits::REQUEST_BYTES as u64 + 1),
                )),
            };
            let result = work(Inflated { reader, expected_bytes, packed_bytes }, &mut account)?;
            Ok::<_, Refusal>((result, account))
        };
        let ((result, held), mut account) = match is_heavy {
            true => spawn_blocking(run).await.map_err(|_| Refusal::Interrupted)??,
            false => run()?,
        };
        account.cover(held).await?;
        account.shrink(held);
        Ok((result, account))
    }
}

/// The last chunk's buffer may be as large as the others.
fn needed_for(text_bytes: usize, weight: usize) -> usize {
    weight * text_bytes
        + OVERHEAD_BYTES
        + if text_bytes > limits::CHUNK_BYTES { limits::CHUNK_BYTES } else { 0 }
}

/// How much of its output a zstd decoder keeps (RFC 8878, 3.1.1.1). A frame of one segment has it keep all.
fn zstd_window(start: &[u8]) -> usize {
    match *start {
        [0x28, 0xb5, 0x2f, 0xfd, flags, _] if flags & 0x20 != 0 => usize::MAX,
        [0x28, 0xb5, 0x2f, 0xfd, _, window] => (128 << (window >> 3).min(17)) * usize::from(8 + (window & 7)),
        _ => 0,
    }
}

/// What a compressed body says of its size, if that is credible. It may yet be wrong.
fn inflated_size(Pieces(pieces): &Pieces, bytes: usize) -> Option<usize> {
    let first = pieces.front()?;
    let (size, most) = match zstd::zstd_safe::get_frame_content_size(first) {
        Ok(size) => (usize::try_from(size?).ok()?, limits::REQUEST_BYTES),
        // gzip ends with it.
        Err(_) => {
            let end = pieces.iter().rev().flat_map(|piece| piece.iter().rev()).take(4);
            (end.fold(0, |size, byte| size << 8 | usize::from(*byte)), GZIP_INFLATION.saturating_mul(bytes))
        }
    };
    (bytes / 2..=most.min(limits::REQUEST_BYTES)).contains(&size).then_some(size)
}

pub struct Inflated {
    reader: Reader,
    pub expected_bytes: usize,
    /// What a compressed body and its decoder hold while it is inflated.
    pub packed_bytes: usize,
}

enum Reader {
    Plain(Pieces),
    /// Stops no more than a byte past the limit.
    Decoded(Box<dyn Read>),
}

impl Read for Inflated {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match &mut self.reader {
            Reader::Plain(pieces) => pieces.read(out),
            Reader::Decoded(text) => text.read(out),
        }
    }
}

impl Inflated {
    pub fn into_bytes(mut self, account: &mut Account) -> Result<Bytes, Refusal> {
        if let Reader::Plain(Pieces(pieces)) = &mut self.reader
            && pieces.len() == 1
        {
            return Ok(pieces.pop_front().unwrap_or_default());
        }
        let mut bytes = Vec::with_capacity(self.expected_bytes + 1);
        if let Reader::Plain(Pieces(pieces)) = self.reader {
            pieces.into_iter().for_each(|piece| bytes.extend_from_slice(&piece));
            return Ok(bytes.into());
        }
        let step = limits::CHUNK_BYTES;
        while self.by_ref().take(step as u64).read_to_end(&mut bytes)? == step {
            account.cover_now(self.packed_bytes + bytes.len())?;
        }
        within_limit(bytes.len()).map(|_| bytes.into())
    }
}
