//! A request's body, within the limits and the budget. Nothing is taken until all of it is good.

use std::fmt::Display;
use std::io::{self, Read};

use bytes::Bytes;
use futures_util::{FutureExt, Stream};
use tokio::runtime::Handle;
use tokio::task::{spawn_blocking, unconstrained};
use tokio::time::timeout;

use super::{ADMISSION_WAIT, PacedBody, Refusal};
use crate::flow::{Budget, Permit, Pressure};
use crate::limits;
use crate::pieces::Pieces;
use crate::source::decode::{decode, is_compressed, is_plain};

/// A sender pays ahead for no more than this, so that one that stalls holds little.
const PREPAID_BYTES: usize = 8 << 20;
/// Work on a larger body would hold up the other connections of its thread.
const INLINE_BYTES: usize = 128 << 10;
/// A guess at how well logs compress, for the first buffer's size.
const INFLATION: usize = 16;
/// A smaller piece of a body is not kept as it came.
const SMALL_PIECE_BYTES: usize = 16 << 10;

/// What a request's headers say about its body.
pub struct Declared<'a> {
    pub encoding: Option<&'a [u8]>,
    pub length: Option<&'a [u8]>,
}

pub struct Body {
    pieces: Pieces,
    bytes: usize,
    says_compressed: bool,
    account: Account,
}

impl Body {
    /// `weight` is how many times its own size the body is likely to need. Paying for that ahead keeps requests
    /// from each holding a part of the budget and waiting for the rest.
    pub async fn receive<E: Display>(
        declared: Declared<'_>,
        stream: impl Stream<Item = Result<Bytes, E>> + Unpin,
        budget: &Budget,
        weight: usize,
    ) -> Result<Self, Refusal> {
        let says_compressed = match &declared.encoding.unwrap_or_default().to_ascii_lowercase()[..] {
            b"" | b"identity" => false,
            b"gzip" | b"x-gzip" | b"zstd" => true,
            _ => return Err(Refusal::UnknownEncoding),
        };
        let length =
            declared.length.and_then(|length| str::from_utf8(length).ok()?.parse().ok()).unwrap_or(0);
        let mut account = Account { budget: budget.clone(), permit: Permit::default(), runtime: None };
        account.cover((weight * within_limit(length)?).min(PREPAID_BYTES)).await?;
        let (mut pieces, mut paced) = (Pieces::default(), PacedBody::new(stream));
        while let Some(piece) = paced.next().await? {
            account.cover(within_limit(paced.bytes)?).await?;
            keep(piece, &mut pieces);
        }
        Ok(Self { pieces, bytes: paced.bytes, says_compressed, account })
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
    /// bytes its result holds, and the permit covers them.
    pub async fn read<T: Send + 'static>(
        self,
        work: impl FnOnce(Inflated, &mut Account) -> Result<(T, usize), Refusal> + Send + 'static,
    ) -> Result<(T, Permit), Refusal> {
        let Self { pieces, bytes, says_compressed, mut account } = self;
        let start: Vec<u8> = pieces.0.iter().flatten().take(4).copied().collect();
        let is_compressed = is_compressed(&start);
        if says_compressed && !is_compressed && bytes > 0 {
            return Err(Refusal::BadBody("it is not compressed as its headers say".into()));
        }
        let is_heavy = is_compressed || bytes > INLINE_BYTES;
        account.runtime = is_heavy.then(Handle::current);
        let run = move || {
            // A decoder's buffer would cost more than a small request.
            let reader = match is_plain(&start) {
                true => Reader::Plain(pieces),
                false => Reader::Decoded(Box::new(decode(pieces)?.take(limits::REQUEST_BYTES as u64 + 1))),
            };
            let expected_bytes = if is_compressed { INFLATION * bytes } else { bytes };
            let result = work(Inflated { reader, expected_bytes }, &mut account)?;
            Ok::<_, Refusal>((result, account))
        };
        let ((result, held), mut account) = match is_heavy {
            true => spawn_blocking(run).await.map_err(|_| Refusal::Interrupted)??,
            false => run()?,
        };
        account.cover(held).await?;
        Ok((result, account.permit))
    }
}

pub struct Inflated {
    reader: Reader,
    pub expected_bytes: usize,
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
        let mut bytes = Vec::with_capacity(self.expected_bytes.min(PREPAID_BYTES));
        if let Reader::Plain(Pieces(pieces)) = self.reader {
            pieces.into_iter().for_each(|piece| bytes.extend_from_slice(&piece));
            return Ok(bytes.into());
        }
        let step = limits::CHUNK_BYTES;
        while self.by_ref().take(step as u64).read_to_end(&mut bytes)? == step {
            account.cover_now(bytes.len())?;
        }
        within_limit(bytes.len()).map(|_| bytes.into())
    }
}

/// For a body's size, as sent or once inflated.
pub fn within_limit(bytes: usize) -> Result<usize, Refusal> {
    if bytes > limits::REQUEST_BYTES { Err(Refusal::TooLarge) } else { Ok(bytes) }
}

/// One request's share of the budget.
pub struct Account {
    budget: Budget,
    permit: Permit,
    /// Set while the request is on a thread that may block.
    runtime: Option<Handle>,
}

impl Account {
    /// Pays for `bytes` in all.
    async fn cover(&mut self, bytes: usize) -> Result<(), Refusal> {
        timeout(ADMISSION_WAIT, self.budget.grow(&mut self.permit, bytes))
            .await
            .map_err(|_| Refusal::Pressure(Pressure::Busy))
    }

    /// The same from inside [`Body::read`]. A small body that swells gets only the room that is free.
    pub fn cover_now(&mut self, bytes: usize) -> Result<(), Refusal> {
        match self.runtime.clone() {
            Some(runtime) => runtime.block_on(self.cover(bytes)),
            None => {
                let covered = unconstrained(self.cover(bytes)).now_or_never();
                covered.unwrap_or(Err(Refusal::Pressure(Pressure::Busy)))
            }
        }
    }
}

/// A small piece is joined with the next. Each holds on to the buffer that it was read into, so a sender could
/// otherwise make a body take any multiple of what it pays for.
fn keep(piece: Bytes, Pieces(pieces): &mut Pieces) {
    match pieces.pop_back_if(|last| last.len() < SMALL_PIECE_BYTES).map(Vec::from) {
        Some(mut joined) => {
            joined.extend_from_slice(&piece);
            pieces.push_back(joined.into());
        }
        None => pieces.extend((!piece.is_empty()).then_some(piece)),
    }
}
