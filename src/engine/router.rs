//! The router: hands each batch to its table's batcher, and keeps the batchers within the budget that they share.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Context, Handler};
use futures_util::future::join_all;

use super::batcher::{self, Batcher};
use super::messages::{ToBatcher, ToQueueWriter, ToRouter, Which};
use super::sealing::SealReason;
use super::target_blobs::TargetBlobs;
use crate::flow::{Budget, Destination, Lane, Mailbox, Post, TargetId};
use crate::queue::Batch;

pub struct Router {
    tables: Rc<Tables>,
    lane: Lane,
}

struct Tables {
    /// What each batcher is given.
    links: Rc<batcher::Links>,
    budget: Budget,
    batchers: RefCell<BTreeMap<Arc<Destination>, Rc<Table>>>,
    targets: RefCell<HashMap<Arc<TargetId>, Rc<TargetBlobs>>>,
    /// At least the sum of every table's `gathered`.
    gathered: Cell<usize>,
}

struct Table {
    mailbox: Mailbox<ToBatcher>,
    /// The memory of rows sent to it that it has not started to encode.
    gathered: Rc<Cell<usize>>,
}

impl Actor for Router {
    type Context = Context<Self>;
}

impl Handler<Post<ToRouter>> for Router {
    type Result = ();

    fn handle(&mut self, Post { message, permit }: Post<ToRouter>, _: &mut Context<Self>) {
        let tables = self.tables.clone();
        self.lane.push(async move {
            match message {
                ToRouter::Batches(batches) => {
                    for batch in batches {
                        tables.route(batch).await;
                    }
                }
                ToRouter::Seal(which, reason) => drop(tables.seal(&which, reason)),
                ToRouter::Flush(done) => {
                    tables.seal(&Which::All, SealReason::Flush).await;
                    tables.links.queue_writer.notify(ToQueueWriter::Flush(done));
                }
            }
            drop(permit);
        });
    }
}

impl Router {
    pub fn new(links: batcher::Links, budget: Budget) -> Self {
        let tables = Tables {
            links: Rc::new(links),
            budget,
            batchers: RefCell::default(),
            targets: RefCell::default(),
            gathered: Cell::new(0),
        };
        Self { tables: Rc::new(tables), lane: Lane::start() }
    }
}

impl Tables {
    async fn route(&self, batch: Batch) {
        let bytes = batch.rows.memory_bytes();
        self.make_room(bytes);
        let table = self.table(&batch.destination);
        table.mailbox.send(ToBatcher::Rows(batch), bytes).await;
        table.gathered.update(|gathered| gathered + bytes);
        self.gathered.update(|gathered| gathered + bytes);
    }

    /// Keeps gathered rows to half the budget. The rest is then sure to come free without more input.
    fn make_room(&self, bytes: usize) {
        let limit = (self.budget.bytes() / 2).saturating_sub(bytes);
        if self.gathered.get() <= limit {
            return;
        }
        let mut tables: Vec<Rc<Table>> = self.batchers.borrow().values().cloned().collect();
        let mut gathered: usize = tables.iter().map(|table| table.gathered.get()).sum();
        tables.sort_unstable_by_key(|table| table.gathered.get());
        while gathered > limit
            && let Some(largest) = tables.pop()
        {
            gathered -= largest.gathered.get();
            largest.mailbox.notify(ToBatcher::Encode);
        }
        self.gathered.set(gathered);
    }

    fn table(&self, destination: &Arc<Destination>) -> Rc<Table> {
        if let Some(table) = self.batchers.borrow().get(destination) {
            return table.clone();
        }
        let target_blobs = self.targets.borrow_mut().entry(destination.target.clone()).or_default().clone();
        let gathered = Rc::default();
        let batcher =
            Batcher::new(self.links.clone(), destination.clone(), target_blobs, Rc::clone(&gathered));
        let table = Rc::new(Table {
            mailbox: Mailbox::new(batcher.start().recipient(), self.budget.clone()),
            gathered,
        });
        self.batchers.borrow_mut().insert(destination.clone(), table.clone());
        table
    }

    /// Asks at once. The future is ready when every seal has reached the queue writer.
    fn seal(&self, which: &Which, reason: SealReason) -> impl Future<Output = Vec<()>> + use<> {
        let batchers = self.batchers.borrow();
        let is_named = |destination: &Arc<Destination>| match which {
            Which::All => true,
            Which::Target(target) => destination.target == *target,
            Which::Tables(tables) => tables.contains(destination),
        };
        let named = batchers.iter().filter(|(destination, _)| is_named(destination));
        let asked: Vec<_> =
            named.map(|(_, table)| table.mailbox.ask(move |done| ToBatcher::Seal(reason, done))).collect();
        join_all(asked)
    }
}
