//! A request's way into the engine, whatever its protocol: admitted, cut into chunks, submitted, and waited for.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;

use actix_web::http::header;
use actix_web::{HttpMessage, HttpRequest, web};
use bytes::Bytes;
use futures_util::Stream;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::body::{Body, Declared, Inflated};
use super::pace::within_limit;
use super::{AccessControl, ChunkWriter, PacedBody, Refusal};
use crate::config::{Backpressure, Charset};
use crate::flow::{Ack, Chunk, Origin, Pressure, TableAccess, Tally};
use crate::plan::Named;
use crate::source::Framer;
use crate::source::bodies::Account;
use crate::source::endpoint::{Endpoint, Profile};

/// For [`Body::receive`]: the body is cut up as it is, or written out again in another form.
pub const FRAMED: usize = 1;
pub const REWRITTEN: usize = 2;

/// No reload changes the settings while a request holds memory, so it is cut and submitted under the same ones.
pub struct Listener {
    pub access_control: AccessControl,
    pub endpoint: Arc<Endpoint>,
}

/// All the records of a request.
pub struct Load {
    pub chunks: Vec<Chunk>,
    account: Account,
}

/// What became of them. All but the dropped are on disk.
#[derive(serde::Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub tally: Tally,
    /// Only with `backpressure: drop`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
}

impl Listener {
    pub fn new(endpoint: Arc<Endpoint>) -> Arc<Self> {
        Arc::new(Self { access_control: AccessControl(endpoint.clone()), endpoint })
    }

    pub fn knows_table(&self, name: &str, access: &TableAccess) -> bool {
        let profile = self.endpoint.profile();
        let plan = profile.intake.plan.borrow();
        plan.targets.iter().any(|target| !matches!(target.named(name, access), Named::Unknown))
    }

    /// The last step before the body is read.
    pub async fn admit<E: Display>(
        &self,
        peer: Option<IpAddr>,
        table: Option<String>,
        access: TableAccess,
        body: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
    ) -> Result<Arc<Origin>, Refusal> {
        if let Err(refusal) = self.pass_gate().await {
            PacedBody::new(body).discard().await;
            return Err(refusal);
        }
        Ok(Arc::new(Origin { table, ..Origin::of_peer("a request", peer, access) }))
    }

    async fn pass_gate(&self) -> Result<(), Refusal> {
        match self.endpoint.profile().intake.backpressure {
            Backpressure::Block => self.access_control.wait_for_room().await,
            Backpressure::Drop => Ok(()),
        }
    }

    pub async fn receive(
        &self,
        request: &HttpRequest,
        payload: web::Payload,
        weight: usize,
    ) -> Result<Body, Refusal> {
        let header = |name| request.headers().get(name).map(header::HeaderValue::as_bytes);
        if let Some(format) = header(header::CONTENT_TYPE).and_then(binary_format) {
            PacedBody::new(payload).discard().await;
            return Err(Refusal::NotText(format.into()));
        }
        let declared =
            Declared { encoding: header(header::CONTENT_ENCODING), length: header(header::CONTENT_LENGTH) };
        let mut body = Body::receive(declared, payload, &self.endpoint, weight).await?;
        let kind = request.mime_type().ok().flatten();
        let charset = kind.and_then(|kind| kind.get_param("charset")?.as_str().parse().ok());
        body.charset = charset.map_or(self.endpoint.profile().rules.encoding, Charset::to_decode);
        Ok(body)
    }

    /// Cuts the body into records as if it were a file.
    pub async fn frame(&self, body: Body, origin: Arc<Origin>) -> Result<Load, Refusal> {
        let profile = self.endpoint.profile();
        let (rules, buffers) = (profile.rules.clone(), profile.intake.buffers.clone());
        let work = move |text: Inflated, account: &mut Account| {
            text.require_text()?;
            let (expected_bytes, packed_bytes) = (text.expected_bytes, text.packed_bytes);
            let mut framer = Framer::new(text, rules, origin, expected_bytes).reusing(buffers);
            let (mut chunks, mut bytes) = (Vec::new(), 0);
            while let Some(piece) = framer.next_piece()? {
                within_limit(piece.stretch.end as usize)?;
                if !piece.chunk.text.is_empty() {
                    bytes += piece.chunk.text.capacity();
                    chunks.push(piece.chunk);
                }
                if !piece.is_last {
                    account.cover_now(packed_bytes + bytes)?;
                }
            }
            Ok((chunks, bytes))
        };
        body.read(work).await.map(|(chunks, account)| Load { chunks, account })
    }

    /// Has `rewrite` take the records out of the body.
    pub async fn rewrite<T: Send + 'static>(
        &self,
        body: Body,
        origin: Arc<Origin>,
        rewrite: impl FnOnce(&[u8], &mut ChunkWriter) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<(Load, T), Refusal> {
        let profile = self.endpoint.profile();
        let chunk = Chunk::new(profile.rules.clone(), origin, Vec::new());
        let buffers = profile.intake.buffers.clone();
        let work = move |text: Inflated, account: &mut Account| {
            let text = text.into_bytes(account)?;
            let mut writer = ChunkWriter::new(chunk, text.len(), buffers, account);
            let result = rewrite(&text, &mut writer)?;
            let (chunks, bytes) = writer.finish();
            Ok(((chunks, result), bytes))
        };
        body.read(work).await.map(|((chunks, result), account)| (Load { chunks, account }, result))
    }

    /// Returns once every record is on disk. After a refusal for lack of room, none was taken.
    pub async fn submit(&self, mut load: Load) -> Result<Outcome, Refusal> {
        // The gate may have closed while the request was in line.
        self.pass_gate().await?;
        let profile = self.endpoint.profile();
        let mut table_pressure = None;
        if !profile.intake.gate.full_tables().is_empty() {
            let (intake, permit) = (profile.intake.clone(), profile.intake.probes.take(1).await);
            let look = move || {
                let _permit = permit;
                (load.chunks.iter_mut().find_map(|chunk| intake.table_pressure(chunk)), load)
            };
            (table_pressure, load) = spawn_blocking(look).await.map_err(|_| Refusal::Interrupted)?;
        }
        let drops = profile.intake.backpressure == Backpressure::Drop;
        if let Some(pressure) = table_pressure.filter(|_| !drops) {
            return Err(Refusal::Pressure(pressure));
        }

        let has_several = load.chunks.len() > 1;
        let handing = Self::hand_over(profile, load, drops, table_pressure);
        let (receipts, dropped) = match has_several {
            // A task of its own, so that a sender that hangs up cannot leave half a request behind.
            true => tokio::spawn(handing).await.map_err(|_| Refusal::Interrupted)?,
            false => handing.await,
        };
        let mut outcome = Outcome { tally: Tally::default(), dropped: drops.then_some(dropped) };
        for receipt in receipts {
            outcome.tally += receipt.await.map_err(|_| Refusal::Interrupted)?;
        }
        Ok(outcome)
    }

    /// Also returns how many records were dropped.
    async fn hand_over(
        profile: Arc<Profile>,
        Load { chunks, mut account }: Load,
        drops: bool,
        table_pressure: Option<Pressure>,
    ) -> (Vec<oneshot::Receiver<Tally>>, u64) {
        let (intake, mut receipts, mut dropped) = (&profile.intake, Vec::new(), 0);
        let mut bytes_left = account.held();
        for chunk in chunks {
            account.shrink(bytes_left);
            bytes_left = bytes_left.saturating_sub(chunk.text.capacity());
            let (ack, receipt) = Ack::new();
            if !drops {
                intake.submit(chunk, Some(ack), Vec::new()).await;
            } else if let Err(records) = intake.offer(chunk, Some(ack), table_pressure).await {
                dropped += records;
                continue;
            }
            receipts.push(receipt);
        }
        (receipts, dropped)
    }
}

/// A short message in one of these may have no byte that text lacks.
fn binary_format(content_type: &[u8]) -> Option<&'static str> {
    let has =
        |word: &str| content_type.windows(word.len()).any(|own| own.eq_ignore_ascii_case(word.as_bytes()));
    let formats = [("msgpack", "MessagePack"), ("protobuf", "protobuf"), ("avro", "Avro"), ("cbor", "CBOR")];
    if has("json") { None } else { formats.into_iter().find(|(word, _)| has(word)).map(|(_, name)| name) }
}
