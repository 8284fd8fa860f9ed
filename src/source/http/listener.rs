//! A request's way into the engine, whatever its protocol: admitted, cut into chunks, submitted, and waited for.

use std::net::IpAddr;
use std::sync::Arc;

use actix_web::http::header;
use actix_web::{HttpRequest, web};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

use super::body::{Account, Body, Declared, Inflated, within_limit};
use super::{AccessControl, ChunkWriter, Refusal};
use crate::config::{Backpressure, HttpSource};
use crate::flow::{Ack, Chunk, Origin, Permit, Pressure, SourceRules, TableAccess, Tally};
use crate::plan::Named;
use crate::source::Framer;
use crate::source::setting::Setting;

/// For [`Body::receive`]: the body is cut up as it is, or written out again in another form.
pub const FRAMED: usize = 1;
pub const REWRITTEN: usize = 2;

pub struct Listener {
    pub access_control: AccessControl,
    rules: Arc<SourceRules>,
}

/// All the records of a request.
pub struct Load {
    pub chunks: Vec<Chunk>,
    permit: Permit,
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
    pub fn new(config: &HttpSource, setting: &Setting) -> Arc<Self> {
        Arc::new(Self {
            access_control: AccessControl::new(config, setting.intake.clone()),
            rules: setting.rules.clone(),
        })
    }

    pub fn knows_table(&self, name: &str, access: &TableAccess) -> bool {
        let plan = self.access_control.intake.plan.borrow();
        plan.targets.iter().any(|target| !matches!(target.named(name, access), Named::Unknown))
    }

    /// The last step before the body is read.
    pub async fn admit(
        &self,
        peer: Option<IpAddr>,
        table: Option<String>,
        access: TableAccess,
    ) -> Result<Arc<Origin>, Refusal> {
        if self.access_control.intake.backpressure == Backpressure::Block {
            self.access_control.wait_for_room().await?;
        }
        Ok(Arc::new(Origin { table, ..Origin::of_peer("a request", peer, access) }))
    }

    pub async fn receive(
        &self,
        request: &HttpRequest,
        payload: web::Payload,
        weight: usize,
    ) -> Result<Body, Refusal> {
        let header = |name| request.headers().get(name).map(header::HeaderValue::as_bytes);
        let declared =
            Declared { encoding: header(header::CONTENT_ENCODING), length: header(header::CONTENT_LENGTH) };
        Body::receive(declared, payload, &self.access_control.intake.bodies, weight).await
    }

    /// Cuts the body into records as if it were a file.
    pub async fn frame(&self, body: Body, origin: Arc<Origin>) -> Result<Load, Refusal> {
        let (rules, buffers) = (self.rules.clone(), self.access_control.intake.buffers.clone());
        let work = move |text: Inflated, account: &mut Account| {
            let expected_bytes = text.expected_bytes;
            let mut framer = Framer::new(text, rules, origin, expected_bytes).reusing(buffers);
            let mut chunks = Vec::new();
            while let Some(piece) = framer.next_piece()? {
                account.cover_now(within_limit(piece.stretch.end as usize)?)?;
                chunks.extend((!piece.chunk.text.is_empty()).then_some(piece.chunk));
            }
            Ok((chunks, framer.offset() as usize))
        };
        body.read(work).await.map(|(chunks, permit)| Load { chunks, permit })
    }

    /// Has `rewrite` take the records out of the body.
    pub async fn rewrite<T: Send + 'static>(
        &self,
        body: Body,
        origin: Arc<Origin>,
        rewrite: impl FnOnce(&[u8], &mut ChunkWriter) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<(Load, T), Refusal> {
        let chunk = Chunk::new(self.rules.clone(), origin, Vec::new());
        let buffers = self.access_control.intake.buffers.clone();
        let work = move |text: Inflated, account: &mut Account| {
            let text = text.into_bytes(account)?;
            let mut writer = ChunkWriter::new(chunk, REWRITTEN * text.len(), buffers, account);
            let result = rewrite(&text, &mut writer)?;
            let (chunks, bytes) = writer.finish();
            Ok(((chunks, result), bytes))
        };
        body.read(work).await.map(|((chunks, result), permit)| (Load { chunks, permit }, result))
    }

    /// Returns once every record is on disk. After a refusal for lack of room, none was taken.
    pub async fn submit(self: &Arc<Self>, mut load: Load) -> Result<Outcome, Refusal> {
        let mut is_for_a_full_table = false;
        if !self.access_control.intake.gate.full_tables().is_empty() {
            let intake = self.access_control.intake.clone();
            let look = move || (load.chunks.iter_mut().any(|chunk| intake.is_for_a_full_table(chunk)), load);
            (is_for_a_full_table, load) = spawn_blocking(look).await.map_err(|_| Refusal::Interrupted)?;
        }
        let drops = self.access_control.intake.backpressure == Backpressure::Drop;
        if is_for_a_full_table && !drops {
            return Err(Refusal::Pressure(Pressure::TableFull));
        }

        let has_several = load.chunks.len() > 1;
        let handing = self.clone().hand_over(load, drops, is_for_a_full_table);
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
        self: Arc<Self>,
        Load { chunks, permit }: Load,
        drops: bool,
        is_for_a_full_table: bool,
    ) -> (Vec<oneshot::Receiver<Tally>>, u64) {
        let (intake, mut receipts, mut dropped) = (&self.access_control.intake, Vec::new(), 0);
        for chunk in chunks {
            let (ack, receipt) = Ack::new();
            if !drops {
                intake.submit(chunk, Some(ack), Vec::new()).await;
            } else if let Err(records) = intake.offer(chunk, Some(ack), is_for_a_full_table).await {
                dropped += records;
                continue;
            }
            receipts.push(receipt);
        }
        drop(permit);
        (receipts, dropped)
    }
}
