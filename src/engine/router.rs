//! The router: hands each batch to its table's batcher, and keeps the batchers within the budget that they share.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use actix::{Actor, Context, Handler};
use futures_util::future::join_all;
use tokio::sync::oneshot;

use super::batcher::{self, Batcher};
use super::seal_log::SealLog;
use super::sealing::SealReason;
use super::{Shared, queue_writer};
use crate::flow::{Destination, Lane, Mailbox, Post, TargetId};
use crate::queue::Batch;

pub enum Message {
    Batches(Vec<Batch>),
    Seal(Which, SealReason),
    Flush(oneshot::Sender<()>),
}

pub enum Which {
    All,
    Target(Arc<TargetId>),
    Tables(Vec<Arc<Destination>>),
}

pub struct Router {
    tables: Rc<Tables>,
    lane: Lane,
}

struct Tables {
    shared: Rc<Shared>,
    batchers: RefCell<HashMap<Arc<Destination>, Rc<Table>>>,
    seal_logs: RefCell<HashMap<Arc<TargetId>, Rc<SealLog>>>,
    /// At least the sum of every table's `gathered`.
    gathered: Cell<usize>,
}

struct Table {
    mailbox: Mailbox<batcher::Message>,
    /// The memory of rows sent to it that it has not started to encode.
    gathered: Rc<Cell<usize>>,
}

impl Actor for Router {
    type Context = Context<Self>;
}

impl Handler<Post<Message>> for Router {
    type Result = ();

    fn handle(&mut self, Post { message, permit }: Post<Message>, _: &mut Context<Self>) {
        let tables = self.tables.clone();
        self.lane.push(async move {
            match message {
                Message::Batches(batches) => {
                    for batch in batches {
                        tables.route(batch).await;
                    }
                }
                Message::Seal(which, reason) => drop(tables.seal(&which, reason)),
                Message::Flush(done) => {
                    tables.seal(&Which::All, SealReason::Flush).await;
                    tables.shared.queue_writer.notify(queue_writer::Message::Flush(done));
                }
            }
            drop(permit);
        });
    }
}

impl Router {
    pub fn new(shared: Rc<Shared>) -> Self {
        let tables = Tables {
            shared,
            batchers: RefCell::default(),
            seal_logs: RefCell::default(),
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
        table.mailbox.send(batcher::Message::Rows(batch), bytes).await;
        table.gathered.update(|gathered| gathered + bytes);
        self.gathered.update(|gathered| gathered + bytes);
    }

    /// Keeps gathered rows to half the budget. The rest is then sure to come free without more input.
    fn make_room(&self, bytes: usize) {
        let limit = (self.shared.batchers.bytes() / 2).saturating_sub(bytes);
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
            largest.mailbox.notify(batcher::Message::Encode);
        }
        self.gathered.set(gathered);
    }

    fn table(&self, destination: &Arc<Destination>) -> Rc<Table> {
        if let Some(table) = self.batchers.borrow().get(destination) {
            return table.clone();
        }
        let seal_log = self.seal_logs.borrow_mut().entry(destination.target.clone()).or_default().clone();
        let gathered = Rc::default();
        let batcher = Batcher::new(self.shared.clone(), destination.clone(), seal_log, Rc::clone(&gathered));
        let table = Rc::new(Table {
            mailbox: Mailbox::new(batcher.start().recipient(), self.shared.batchers.clone()),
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
        let asked: Vec<_> = named
            .map(|(_, table)| table.mailbox.ask(move |done| batcher::Message::Seal(reason, done)))
            .collect();
        join_all(asked)
    }
}
