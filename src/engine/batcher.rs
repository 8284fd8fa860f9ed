//! One table's batcher: gathers its batches into row groups, has them encoded, and seals its blobs.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, AsyncContext, Context, Handler, SpawnHandle};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use super::counting::count_unencoded;
use super::host::fatal;
use super::messages::{ToBatcher, ToQueueWriter, ToRouter, Which};
use super::row_group::{Encoders, RowGroup};
use super::salvage::Encoded;
use super::sealing::{Fill, Policy, SealReason};
use super::target_blobs::TargetBlobs;
use crate::clock;
use crate::config::{Properties, Size};
use crate::encode::{Encoder, Settings};
use crate::flow::{Destination, Lane, Mailbox, Permit, Post};
use crate::metrics::Metrics;
use crate::plan::Plan;
use crate::queue::{Backing, Batch, Change, NewBlob, Seal};
use crate::table::{Rows, Schema};

/// Each takes about 400 bytes of memory until the blob is sealed.
const MAX_COLUMN_CHUNKS: usize = 20_000;

pub struct Links {
    pub encoders: Encoders,
    pub plan: watch::Receiver<Arc<Plan>>,
    pub metrics: Metrics,
    /// Has another table sealed when too many have a file open.
    pub router: Mailbox<ToRouter>,
    pub queue_writer: Mailbox<ToQueueWriter>,
    /// The run is not a collector's, so someone waits for its blobs.
    pub run_ends: bool,
}

pub struct Batcher {
    links: Rc<Links>,
    destination: Arc<Destination>,
    properties: Arc<Properties>,
    policy: Policy,
    blob: Option<OpenBlob>,
    timer: Option<(Instant, SpawnHandle)>,
    target_blobs: Rc<TargetBlobs>,
    table_sealed: Option<Instant>,
    /// The router's count of the memory that this batcher has yet to encode.
    unencoded: Rc<Cell<usize>>,
    lane: Lane,
}

struct OpenBlob {
    schema: Arc<Schema>,
    settings: Settings,
    opened_at: Timestamp,
    fill: Fill,
    seal: Seal,
    gathered: RowGroup,
    /// Made with the first row group. Until then the schema can still widen.
    file: Option<Arc<NewBlob>>,
    row_groups: usize,
}

impl Actor for Batcher {
    type Context = Context<Self>;
}

impl Handler<Post<ToBatcher>> for Batcher {
    type Result = ();

    fn handle(&mut self, Post { message, permit }: Post<ToBatcher>, context: &mut Context<Self>) {
        match message {
            ToBatcher::Rows(batch) => self.take(batch, permit),
            ToBatcher::Encode => self.encode(),
            ToBatcher::Seal(reason, done) => {
                self.seal(reason);
                self.lane.push(async move { _ = done.send(()) });
            }
        }
        self.seal_when_due(context);
    }
}

impl Batcher {
    pub fn new(
        links: Rc<Links>,
        destination: Arc<Destination>,
        target_blobs: Rc<TargetBlobs>,
        unencoded: Rc<Cell<usize>>,
    ) -> Self {
        let properties = Arc::<Properties>::default();
        Self {
            policy: Policy::new(&properties),
            properties,
            links,
            destination,
            blob: None,
            timer: None,
            target_blobs,
            table_sealed: None,
            unencoded,
            lane: Lane::start(),
        }
    }

    fn take(&mut self, Batch { mut rows, mut backing, created_at, .. }: Batch, permit: Permit) {
        if self.blob.as_ref().is_some_and(|blob| blob.seal.created_at != created_at) {
            self.seal(SealReason::CreationTime);
        }
        // An open blob keeps the limits that it began with, whatever a reload does.
        if self.blob.is_none()
            && let Some(target) = self.links.plan.borrow().target(&self.destination)
        {
            (self.policy, self.properties) = (Policy::new(&target.properties), target.properties.clone());
        }
        let (policy, memory_bytes) = (self.policy, rows.memory_bytes());
        loop {
            let blob = self.blob_for(&rows.schema);
            blob.seal.created_at = created_at;
            let raw_bytes = blob.raw_bytes(&rows);
            let size = |len| if len == rows.len() { raw_bytes } else { blob.raw_bytes(&rows.slice(0, len)) };
            let (room, limit) = policy.room(&blob.fill, rows.len(), size);
            if room == rows.len() {
                blob.add(rows, raw_bytes, &mut backing);
                blob.gathered.memory_bytes += memory_bytes;
                blob.gathered.permits.push(permit);
                break;
            }
            if room > 0 {
                blob.add(rows.slice(0, room), size(room), &mut backing);
                rows = rows.slice(room, rows.len() - room);
            }
            self.seal(limit);
        }
        let Some(blob) = &mut self.blob else { return };
        if blob.gathered.is_full(self.properties.row_group_size.map(Size::bytes)) {
            self.encode();
        } else {
            blob.gathered.encode_slice(&self.links.encoders, &blob.schema, &blob.settings);
        }
    }

    /// The open blob, or a new one if that cannot hold these columns.
    fn blob_for(&mut self, schema: &Arc<Schema>) -> &mut OpenBlob {
        let settings = || self.links.plan.borrow().encoding(&self.destination, schema);
        match &mut self.blob {
            Some(blob) if Arc::ptr_eq(&blob.schema, schema) || blob.schema.extends(schema) => {}
            Some(blob) if blob.can_widen(schema) && blob.settings == settings() => {
                blob.schema = schema.clone()
            }
            _ => self.seal(SealReason::SchemaChange),
        }
        self.blob.get_or_insert_with(|| {
            let now = Instant::now();
            OpenBlob {
                schema: schema.clone(),
                settings: self.links.plan.borrow().encoding(&self.destination, schema),
                opened_at: clock::now(),
                fill: Fill { rows: 0, raw_bytes: 0, opened: now, touched: now },
                seal: Seal::default(),
                gathered: RowGroup::default(),
                file: None,
                row_groups: 0,
            }
        })
    }

    /// Row groups are encoded side by side and reach the queue writer in order.
    fn encode(&mut self) {
        let Some(blob) = self.blob.as_mut().filter(|blob| !blob.gathered.is_empty()) else { return };
        let group = std::mem::take(&mut blob.gathered);
        self.unencoded.update(|bytes| bytes - group.memory_bytes);
        blob.row_groups += 1;
        let file = blob.file.get_or_insert_with(|| {
            if let Some(oldest) = self.target_blobs.opened_file(&self.destination, &self.properties) {
                self.links.router.seal(Which::Tables(vec![oldest]), SealReason::OpenFiles);
            }
            let encoder =
                Encoder::new(blob.schema.clone(), blob.settings.clone()).unwrap_or_else(|error| fatal(error));
            Arc::new(NewBlob {
                id: clock::new_id(),
                destination: self.destination.clone(),
                encoder,
                opened_at: blob.opened_at,
            })
        });
        let (file, links) = (file.clone(), self.links.clone());
        let encoding = group.close(links.encoders.host.clone(), file.clone());
        self.lane.push(async move {
            let Ok((Encoded { blocks, letters, reason }, permits)) = encoding.await else { return };
            for block in blocks {
                let bytes = block.encoded_bytes();
                let change = ToQueueWriter::Change(Change::Append(file.clone(), block), Vec::new());
                links.queue_writer.send(change, bytes).await;
            }
            if let Some(reason) = reason {
                count_unencoded(&mut links.metrics.totals(), &file.destination, letters.count, &reason);
                links.queue_writer.change(Change::Omit(file.id, letters));
            }
            drop(permits);
        });
    }

    fn seal(&mut self, reason: SealReason) {
        self.encode();
        let Some(OpenBlob { file: Some(file), fill, seal, .. }) = self.blob.take() else { return };
        tracing::debug!(table = %self.destination, blob = %file.id, rows = fill.rows, ?reason, "sealing");
        *self.links.metrics.totals().target(&self.destination).seals.entry(reason.name()).or_default() += 1;
        let now = Instant::now();
        let (run_ends, last) = (self.links.run_ends, self.table_sealed.replace(now));
        let flush_immediately =
            self.policy.flushes_immediately(run_ends, reason, last.map(|last| now - last));
        self.target_blobs.sealed(&self.destination, &self.properties, reason, now);
        let seal = Seal { flush_immediately, ..seal };
        let queue_writer = self.links.queue_writer.clone();
        self.lane.push(async move { queue_writer.change(Change::Seal(file, seal)) });
    }

    fn seal_when_due(&mut self, context: &mut Context<Self>) {
        let Some(blob) = &self.blob else { return };
        let row_groups = blob.row_groups + blob.settings.full_row_groups(blob.fill.rows);
        if row_groups * blob.schema.columns().len() >= MAX_COLUMN_CHUNKS {
            return self.seal(SealReason::RowGroups);
        }
        let (due, reason) = self.policy.due(&blob.fill, self.target_blobs.last());
        let now = Instant::now();
        if due <= now {
            return self.seal(reason);
        }
        // A timer that is set too early just looks again.
        if self.timer.is_none_or(|(set_for, _)| due < set_for) {
            let timer = context.run_later(due - now, |batcher, context| {
                batcher.timer = None;
                batcher.seal_when_due(context);
            });
            if let Some((_, later)) = self.timer.replace((due, timer)) {
                context.cancel_future(later);
            }
        }
    }
}

impl OpenBlob {
    fn raw_bytes(&self, rows: &Rows) -> usize {
        self.settings.raw_bytes(&self.schema, rows)
    }

    fn can_widen(&self, schema: &Schema) -> bool {
        self.file.is_none() && !self.settings.pads_rows() && schema.extends(&self.schema)
    }

    fn add(&mut self, rows: Rows, raw_bytes: usize, backing: &mut Backing) {
        self.seal.cover(rows.len(), backing);
        self.fill = Fill {
            rows: self.fill.rows + rows.len(),
            raw_bytes: self.fill.raw_bytes + raw_bytes,
            touched: Instant::now(),
            ..self.fill
        };
        self.gathered.add(rows, raw_bytes);
    }
}
