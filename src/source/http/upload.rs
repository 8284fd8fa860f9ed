//! Brings a body into memory. A request waits in line for all that it is likely to need, and then its sender has to
//! be quick: one that keeps others waiting gives the memory back, and goes on in a file.

use std::fmt::Display;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::Stream;
use tokio::time::sleep;

use super::pace::within_limit;
use super::spool::Spool;
use super::{PacedBody, Refusal};
use crate::flow::Pressure;
use crate::pieces::Pieces;
use crate::source::bodies::Account;
use crate::source::endpoint::Endpoint;

/// A sender is slow once it is this far behind `QUICK_BYTES_PER_SECOND`.
const PATIENCE: Duration = Duration::from_millis(250);
const QUICK_BYTES_PER_SECOND: f64 = 8e6;
/// A sender that has waited in line has had its time to get going.
const PATIENCE_AFTER_LINE: Duration = Duration::from_millis(25);
/// A smaller piece of a body is not kept as it came.
const SMALL_PIECE_BYTES: usize = 16 << 10;
/// The first guess at a body that does not give its length.
const UNKNOWN_BYTES: usize = 1 << 20;

/// `need` is the memory for a body of some length.
pub async fn upload<E: Display>(
    body: &mut PacedBody<impl Stream<Item = Result<Bytes, E>> + Unpin>,
    length: Option<usize>,
    need: impl Fn(usize) -> usize,
    endpoint: &Endpoint,
) -> Result<(Pieces, Account), Refusal> {
    let (mut account, arrived, mut pieces) =
        (Account::new(&endpoint.line), Instant::now(), Pieces::default());
    account.cover(length.map_or(UNKNOWN_BYTES.min(endpoint.line.budget_bytes() / 16), &need)).await?;
    let mut patience = PATIENCE.saturating_sub(arrived.elapsed()).max(PATIENCE_AFTER_LINE);
    loop {
        let started = Instant::now();
        let is_in_the_way = async {
            sleep(patience).await;
            account.wanted().await;
        };
        let piece = tokio::select! {
            biased;
            piece = body.next() => piece?,
            () = is_in_the_way => break,
        };
        let Some(piece) = piece else { return Ok((pieces, account)) };
        let earned = Duration::from_secs_f64(piece.len() as f64 / QUICK_BYTES_PER_SECOND);
        patience = (patience.saturating_sub(started.elapsed()) + earned).min(PATIENCE);
        if within_limit(body.bytes)? > account.held() {
            account.cover(2 * body.bytes).await?;
        }
        keep(piece, &mut pieces);
    }

    let mut spool = spill(None, &mut pieces, endpoint).await?;
    account.release();
    while let Some(piece) = body.next().await? {
        within_limit(body.bytes)?;
        keep(piece, &mut pieces);
        spool = spill(spool, &mut pieces, endpoint).await?;
    }
    account.cover(need(body.bytes)).await?;
    let mut whole = match spool {
        Some(spool) => spool.read_back().await?,
        None => Pieces::default(),
    };
    whole.0.append(&mut pieces.0);
    Ok((whole, account))
}

/// Moves the pieces to the file, unless they are less than a connection's own buffers.
async fn spill(
    spool: Option<Spool>,
    pieces: &mut Pieces,
    endpoint: &Endpoint,
) -> Result<Option<Spool>, Refusal> {
    if pieces.0.front().is_none_or(|first| first.len() < SMALL_PIECE_BYTES) {
        return Ok(spool);
    }
    if endpoint.profile().intake.gate.pressure() == Some(Pressure::DiskFull) {
        return Err(Pressure::DiskFull.into());
    }
    let spool = match spool {
        Some(spool) => spool,
        None => Spool::create(endpoint.spool_folder.clone()).await?,
    };
    spool.append(std::mem::take(pieces), endpoint.profile().intake.disk.clone()).await.map(Some)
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
