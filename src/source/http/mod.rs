//! The HTTP source. A 200 means that every record of the request is on disk; any other answer, that none was taken.

mod body;
mod pace;
mod refusal;
mod server;

use std::sync::Arc;

use actix_web::http::Method;
use actix_web::{HttpRequest, HttpResponse, web};
pub(super) use pace::PacedBody;
pub(super) use refusal::Refusal;
pub use server::shows_token;
pub(super) use server::{ADMISSION_WAIT, Door, serve};

use super::service::{Setting, Stopped};
use crate::config::{Backpressure, HttpSource};
use crate::flow::{Ack, Origin, Pressure, SourceRules, TableAccess, Tally};
use crate::plan::Named;

struct Listener {
    door: Door,
    rules: Arc<SourceRules>,
}

pub fn start(config: &HttpSource, setting: Setting) -> anyhow::Result<Stopped> {
    let listener = Listener { door: Door::new(config, setting.intake.clone()), rules: setting.rules.clone() };
    serve(config, &setting, listener, handle)
}

async fn handle(
    request: HttpRequest,
    payload: web::Payload,
    listener: web::Data<Listener>,
) -> Result<HttpResponse, Refusal> {
    let origin = listener.admit(&request).await?;
    let (mut chunks, permit) =
        body::read(&request, payload, &listener.door.intake, &listener.rules, origin).await?;
    let intake = listener.door.intake.clone();
    let (chunks, is_for_a_full_table) = match intake.gate.full_tables().is_empty() {
        true => (chunks, false),
        false => web::block(move || {
            let is_for_a_full_table = chunks.iter_mut().any(|chunk| intake.is_for_a_full_table(chunk));
            (chunks, is_for_a_full_table)
        })
        .await
        .map_err(|_| Refusal::Interrupted)?,
    };
    let drops = listener.door.intake.backpressure == Backpressure::Drop;
    if is_for_a_full_table && !drops {
        return Err(Refusal::Pressure(Pressure::TableFull));
    }

    // A task of its own, so that a sender that hangs up cannot leave half a request behind.
    let submit = actix::spawn(async move {
        let (mut receipts, mut dropped) = (Vec::new(), 0);
        for chunk in chunks {
            let (ack, receipt) = Ack::new();
            if !drops {
                listener.door.intake.submit(chunk, Some(ack), Vec::new()).await;
            } else if let Err(records) =
                listener.door.intake.offer(chunk, Some(ack), is_for_a_full_table).await
            {
                dropped += records;
                continue;
            }
            receipts.push(receipt);
        }
        drop(permit);
        (receipts, dropped)
    });
    let (receipts, dropped) = submit.await.map_err(|_| Refusal::Interrupted)?;
    let mut answer = Answer { tally: Tally::default(), dropped: drops.then_some(dropped) };
    for receipt in receipts {
        answer.tally += receipt.await.map_err(|_| Refusal::Interrupted)?;
    }
    Ok(HttpResponse::Ok().json(answer))
}

#[derive(serde::Serialize)]
struct Answer {
    #[serde(flatten)]
    tally: Tally,
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<u64>,
}

impl Listener {
    /// Everything that can be decided before the body is read.
    async fn admit(&self, request: &HttpRequest) -> Result<Arc<Origin>, Refusal> {
        let access = self.door.authenticate(request)?;
        let table = match request.path().trim_end_matches('/') {
            "" | "/ingest" => None,
            path => {
                let name = path.strip_prefix("/ingest/").ok_or(Refusal::NoSuchPath)?;
                Some(percent_encoding::percent_decode_str(name).decode_utf8_lossy().into_owned())
            }
        };
        if request.method() != Method::POST && request.method() != Method::PUT {
            return Err(Refusal::NotPost);
        }
        if let Some(name) = &table {
            self.find_table(name, &access).await?;
        }
        if self.door.intake.backpressure == Backpressure::Block {
            self.door.wait_for_room().await?;
        }
        let peer = request.peer_addr().map(|peer| peer.ip().to_canonical());
        let name = peer.map_or_else(|| "a request".to_owned(), |peer| format!("a request from {peer}"));
        Ok(Arc::new(Origin { name, table, access, created_at: None }))
    }

    async fn find_table(&self, name: &str, access: &TableAccess) -> Result<(), Refusal> {
        let is_known = || {
            let plan = self.door.intake.plan.borrow();
            plan.targets.iter().any(|target| !matches!(target.named(name, access), Named::Unknown))
        };
        if !is_known() {
            self.door.refresh_tables(access).await;
        }
        if is_known() { Ok(()) } else { Err(Refusal::NoSuchTable) }
    }
}
