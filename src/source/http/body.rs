//! A request's body, within the limits and the budget. Nothing is taken until all of it is good.

use std::fmt::Display;
use std::io::{self, Read};

use bytes::Bytes;
use encoding_rs::Encoding;
use futures_util::Stream;
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::pace::within_limit;
use super::packing::{ContentCoding, Packing};
use super::upload::upload;
use super::{PacedBody, Refusal};
use crate::content::Content;
use crate::limits;
use crate::pieces::Pieces;
use crate::source::bodies::Account;
use crate::source::decode::transcode;
use crate::source::endpoint::Endpoint;
use crate::source::peek::Peeked;

/// Work on a larger body would hold up the other connections of its thread.
const INLINE_BYTES: usize = 128 << 10;
/// A guess at how well logs compress.
const INFLATION: usize = 16;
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
    coding: ContentCoding,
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
        let coding = ContentCoding::named(declared.encoding.unwrap_or_default())?;
        let length = declared.length.and_then(|length| str::from_utf8(length).ok()?.parse().ok());
        let length = length.map(within_limit).transpose()?;
        // A guess must not make a request wait for the whole budget.
        let most_guessed = endpoint.line.budget_bytes() / 4;
        let need = |bytes: usize| match coding {
            ContentCoding::Identity => needed_for(bytes, weight),
            _ => bytes + needed_for(INFLATION * bytes, weight).min(most_guessed),
        };
        let mut paced = PacedBody::new(stream);
        let uploaded = upload(&mut paced, length, need, endpoint).await;
        if matches!(uploaded, Err(Refusal::Pressure(_))) {
            paced.discard().await;
        }
        let (pieces, account) = uploaded?;
        Ok(Self { pieces, bytes: paced.bytes, coding, charset: None, weight, most_guessed, account })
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
        let coding = match (is_compressed, self.coding) {
            (0, _) => ContentCoding::Identity,
            (_, ContentCoding::Identity) => ContentCoding::GzipOrZstd,
            (_, named) => named,
        };
        Ok(Self { bytes, coding, ..self })
    }

    /// Gives `work` the body's text, on a thread that may block if there is much of it. `work` returns how many
    /// bytes its result holds, and the account covers them.
    pub async fn read<T: Send + 'static>(
        self,
        work: impl FnOnce(Inflated, &mut Account) -> Result<(T, usize), Refusal> + Send + 'static,
    ) -> Result<(T, Account), Refusal> {
        let Self { pieces, bytes, coding, charset, weight, most_guessed, mut account } = self;
        let packing = Packing::of(coding, &pieces, bytes)?;
        let (size, packed_bytes) =
            packing.as_ref().map_or((Some(bytes), 0), |own| (own.size, own.held_bytes));
        let expected_bytes = size.unwrap_or(INFLATION * bytes).min(limits::REQUEST_BYTES);
        // Waiting here costs no thread.
        let need =
            packed_bytes + needed_for(expected_bytes, weight).min(size.map_or(most_guessed, |_| usize::MAX));
        account.cover(need).await?;
        account.shrink(need);
        let is_heavy = packing.is_some() || bytes > INLINE_BYTES;
        account.runtime = is_heavy.then(Handle::current);
        let run = move || {
            let decoded = |input: Box<dyn Read>| {
                let text: Box<dyn Read> =
                    Box::new(transcode(input, charset).take(limits::REQUEST_BYTES as u64 + 1));
                Reader::Decoded(Peeked::new(text))
            };
            let reader = match packing {
                Some(packing) => decoded(packing.inflate(pieces)?),
                // It has no byte-order mark, and a decoder's buffer would cost more than a small request.
                None if charset.is_none() && pieces.0.iter().flatten().next().is_none_or(u8::is_ascii) => {
                    Reader::Plain(pieces)
                }
                None => decoded(Box::new(pieces)),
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

pub struct Inflated {
    reader: Reader,
    pub expected_bytes: usize,
    /// What a compressed body and its decoder hold while it is inflated.
    pub packed_bytes: usize,
}

enum Reader {
    Plain(Pieces),
    /// Stops no more than a byte past the limit.
    Decoded(Peeked<Box<dyn Read>>),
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
    pub fn require_text(&self) -> Result<(), Refusal> {
        let content = match &self.reader {
            Reader::Plain(Pieces(pieces)) => {
                pieces.front().map_or(Content::Text, |first| Content::of_message(first))
            }
            Reader::Decoded(text) => text.content(),
        };
        if content == Content::Text { Ok(()) } else { Err(Refusal::NotText(content.to_string())) }
    }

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
