//! Takes a queue message to its verdict. That is over before the post is answered, unless a fault has the message
//! wait, as the service's messages do. Waiting messages are held in memory only.

use std::time::Duration;

use actix_web::{rt, web};
use anyhow::Result;
use tokio::time::Instant;

use super::message::{Message, Origin};
use super::operation;
use crate::local::error::Code;
use crate::local::faults::PolicyFailure;
use crate::local::state::State;

/// After so many the cluster gives up on a message.
const RETRIES: u32 = 3;

pub async fn take(state: web::Data<State>, mut message: Message) -> Result<()> {
    let (faults, blob) = (*state.faults.borrow(), message.origin.source.clone());
    if faults.lag.is_none() && faults.retries == 0 {
        return ingest(state, message).await;
    }
    if !state.backlog.change(|waiting| waiting.insert(blob.clone())) {
        message.request = Err(Code::AlreadyInBatch.because("another message for this blob is waiting"));
        return ingest(state, message).await;
    }
    rt::spawn(async move {
        if let Err(error) = ingest_late(state.clone(), message, faults.retries).await {
            tracing::error!("local cluster: {error:#}");
        }
        state.backlog.change(|waiting| waiting.remove(&blob));
    });
    Ok(())
}

async fn ingest_late(state: web::Data<State>, mut message: Message, retries: u32) -> Result<()> {
    lag(&state).await;
    for _ in 0..retries.min(RETRIES) {
        // The failure is listed, but the client hears only of the last try.
        let origin = Origin { hides_failure: true, ..message.origin.clone() };
        let (state, request) =
            (state.clone(), Err(Code::Throttled.because("the cluster is short of capacity")));
        ingest(state.clone(), Message { origin, request }).await?;
        lag(&state).await;
    }
    if retries > RETRIES {
        message.request = Err(Code::RetriesExceeded.because("the cluster stayed short of capacity"));
    }
    ingest(state, message).await
}

async fn lag(state: &State) {
    let (since, mut faults) = (Instant::now(), state.faults.subscribe());
    loop {
        let lag = faults.borrow_and_update().lag.map_or(Duration::ZERO, |lag| lag.0);
        if tokio::time::timeout(lag.saturating_sub(since.elapsed()), faults.changed()).await.is_err() {
            return;
        }
    }
}

async fn ingest(state: web::Data<State>, mut message: Message) -> Result<()> {
    let update_policy = state.faults.borrow().update_policy;
    match update_policy {
        Some(policy @ PolicyFailure::Partial) => message.origin.partial_failure = Some(policy.failure()),
        Some(policy) => message.request = message.request.and(Err(policy.failure())),
        None => {}
    }
    let turn = state.admission.enter(message.origin.status_row.as_deref()).await;
    web::block(move || {
        let _turn = turn;
        operation::run(&state.store, message)
    })
    .await?
}
