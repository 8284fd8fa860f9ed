//! The queue writer: applies every change to blobs, the manifest and dead letters, with one commit for all that
//! are waiting.

use std::rc::Rc;
use std::time::Duration;

use actix::{Actor, ActorFutureExt, AsyncContext, Context, Handler, WrapFuture};
use tokio::sync::oneshot;

use super::disk_budget::DiskBudget;
use super::host::Host;
use super::messages::{ToJournal, ToQueueWriter, ToUploader};
use crate::flow::{Ack, Mailbox, Permit, Post};
use crate::metrics::Metrics;
use crate::queue::{ArrivedBlob, Change, Committed, State, Store};

/// Other programs fill and free the disk too.
const DISK_CHECK: Duration = Duration::from_secs(1);

pub struct Links {
    pub host: Rc<dyn Host>,
    pub disk_budget: Rc<DiskBudget>,
    pub metrics: Metrics,
    /// Hears what it need no longer keep.
    pub journal: Mailbox<ToJournal>,
    pub uploader: Mailbox<ToUploader>,
}

pub struct QueueWriter {
    links: Links,
    /// Away while a blocking thread has it.
    store: Option<Store>,
    changes: Vec<(Change, Permit)>,
    waiters: Vec<Waiter>,
    is_checking: bool,
}

enum Waiter {
    Ack(Ack),
    Sync(oneshot::Sender<()>),
    Flush(oneshot::Sender<()>),
    State(oneshot::Sender<State>),
}

impl Actor for QueueWriter {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.run_interval(DISK_CHECK, |writer, context| {
            if std::mem::replace(&mut writer.is_checking, true) {
                return;
            }
            if writer.links.metrics.totals().tables.values().all(|table| table.unsealed == 0) {
                writer.links.disk_budget.count(|disk| disk.unjournaled_bytes = 0);
            }
            let (disk, unsealed) = (writer.links.host.disk(), writer.links.disk_budget.unsealed_bytes());
            let check =
                writer.links.host.clone().on_disk(move || disk.tend(unsealed).map(|()| disk.free_bytes()));
            context.spawn(check.into_actor(writer).map(|free_bytes, writer, _| {
                writer.is_checking = false;
                writer
                    .links
                    .disk_budget
                    .count(|disk| disk.free_bytes = free_bytes.unwrap_or(disk.free_bytes));
            }));
        });
    }
}

impl Handler<Post<ToQueueWriter>> for QueueWriter {
    type Result = ();

    fn handle(&mut self, Post { message, permit }: Post<ToQueueWriter>, context: &mut Context<Self>) {
        match message {
            ToQueueWriter::Change(change, acks) => {
                self.changes.push((change, permit));
                self.waiters.extend(acks.into_iter().map(Waiter::Ack));
            }
            ToQueueWriter::Sync(done) => self.waiters.push(Waiter::Sync(done)),
            ToQueueWriter::Flush(done) => self.waiters.push(Waiter::Flush(done)),
            ToQueueWriter::State(reply) => self.waiters.push(Waiter::State(reply)),
        }
        self.pump(context);
    }
}

/// The way in for sources, which know nothing of this actor's own messages.
impl Handler<Post<(ArrivedBlob, Ack)>> for QueueWriter {
    type Result = ();

    fn handle(
        &mut self,
        Post { message: (blob, ack), permit }: Post<(ArrivedBlob, Ack)>,
        context: &mut Context<Self>,
    ) {
        self.handle(Post { message: ToQueueWriter::Change(Change::Adopt(blob), vec![ack]), permit }, context);
    }
}

impl QueueWriter {
    pub fn new(links: Links, store: Store) -> Self {
        Self { links, store: Some(store), changes: Vec::new(), waiters: Vec::new(), is_checking: false }
    }

    fn pump(&mut self, context: &mut Context<Self>) {
        let Some(mut store) = self.store.take_if(|_| !self.changes.is_empty() || !self.waiters.is_empty())
        else {
            return;
        };
        let (changes, waiters) = (std::mem::take(&mut self.changes), std::mem::take(&mut self.waiters));
        let folder = self.links.host.disk();
        let commit = self.links.host.clone().on_disk(move || {
            changes.into_iter().try_for_each(|(change, _permit)| store.apply(change))?;
            let committed = store.commit()?;
            Ok((store, committed, folder.free_bytes().ok()))
        });
        context.spawn(commit.into_actor(self).map(|(store, committed, free_bytes), writer, context| {
            writer.links.disk_budget.count(|disk| {
                (disk.store, disk.free_bytes) = (store.usage(), free_bytes.unwrap_or(disk.free_bytes))
            });
            writer.announce(&store, committed, waiters);
            writer.store = Some(store);
            writer.pump(context);
        }));
    }

    fn announce(&self, store: &Store, Committed { sealed, released }: Committed, waiters: Vec<Waiter>) {
        let links = &self.links;
        links.metrics.totals().evicted_copies = links.disk_budget.usage().store.evicted_copies;
        sealed.into_iter().for_each(|blob| links.uploader.notify(ToUploader::Sealed(blob)));
        if !released.is_empty() {
            links.journal.notify(ToJournal::Released(released));
        }
        for waiter in waiters {
            match waiter {
                Waiter::Ack(ack) => ack.durable(),
                Waiter::Sync(done) => _ = done.send(()),
                Waiter::Flush(done) => links.uploader.notify(ToUploader::Flush(done)),
                Waiter::State(reply) => _ = reply.send(store.state().clone()),
            }
        }
    }
}
