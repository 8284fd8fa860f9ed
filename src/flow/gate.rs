//! Tells sources when the disk or the cluster cannot take more. Trouble closes the gate only to the input that would
//! add to it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use tokio::sync::watch;

use super::{Destination, TargetId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Pressure {
    #[error("the disk is nearly full")]
    DiskFull,
    #[error("the queue is full")]
    QueueFull,
    #[error("the dead-letter store is full")]
    DeadLettersFull,
    #[error("the cluster is taking data more slowly than it arrives")]
    SlowCluster,
    #[error("a table that is held has filled half the queue")]
    TableFull,
    #[error("more input is in hand than can be worked on")]
    Busy,
}

/// The input that a pressure holds back.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    Source(String),
    /// That which has rows for this endpoint and database.
    Target(Arc<TargetId>),
    Table(Arc<Destination>),
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("input"),
            Self::Source(name) => write!(f, "input from source `{name}`"),
            Self::Target(target) => write!(f, "input with rows for target `{}`", target.name),
            Self::Table(table) => write!(f, "input with rows for {table}"),
        }
    }
}

type Closures = BTreeSet<(Pressure, Scope)>;

/// The tables and targets that take no more rows.
#[derive(PartialEq)]
pub struct FullTables(Closures);

impl FullTables {
    fn among(closures: &Closures) -> Self {
        let is_by_rows =
            |(_, scope): &&(Pressure, Scope)| matches!(scope, Scope::Target(_) | Scope::Table(_));
        Self(closures.iter().filter(is_by_rows).cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Why the table takes no more.
    pub fn pressure_on(&self, table: &Destination) -> Option<Pressure> {
        let covers = |scope: &Scope| match scope {
            Scope::Target(target) => target.is_same_place(&table.target),
            Scope::Table(own) => own.table == table.table && own.target.is_same_place(&table.target),
            Scope::All | Scope::Source(_) => false,
        };
        self.0.iter().find(|(_, scope)| covers(scope)).map(|(pressure, _)| *pressure)
    }
}

/// Only new input waits here. Data that has been accepted moves on regardless.
#[derive(Clone, Default)]
pub struct Gate {
    closures: watch::Sender<Closures>,
    /// The source that looks through this handle.
    source: Option<Arc<str>>,
}

impl Gate {
    pub fn for_source(&self, name: &str) -> Self {
        Self { source: Some(name.into()), ..self.clone() }
    }

    /// What holds back all input of this handle's source.
    pub fn pressure(&self) -> Option<Pressure> {
        self.pressure_in(&self.closures.borrow())
    }

    fn pressure_in(&self, closures: &Closures) -> Option<Pressure> {
        let applies = |scope: &Scope| match scope {
            Scope::Source(name) => Some(&name[..]) == self.source.as_deref(),
            scope => *scope == Scope::All,
        };
        closures.iter().find(|(_, scope)| applies(scope)).map(|(pressure, _)| *pressure)
    }

    /// All that is held back, and why.
    pub fn closures(&self) -> Vec<(Pressure, Scope)> {
        self.closures.borrow().iter().cloned().collect()
    }

    /// Makes the pressure hold back these and nothing else. Returns those that are new.
    pub fn set(&self, pressure: Pressure, scopes: impl IntoIterator<Item = Scope>) -> Vec<Scope> {
        let (wanted, mut new): (Closures, _) =
            (scopes.into_iter().map(|scope| (pressure, scope)).collect(), Vec::new());
        self.closures.send_if_modified(|closures| {
            new.extend(wanted.difference(closures).map(|(_, scope)| scope.clone()));
            let ended = closures.extract_if(.., |own| own.0 == pressure && !wanted.contains(own)).count();
            closures.extend(wanted);
            ended > 0 || !new.is_empty()
        });
        new
    }

    pub async fn opened(&self) {
        _ = self.closures.subscribe().wait_for(|closures| self.pressure_in(closures).is_none()).await;
    }

    pub fn full_tables(&self) -> FullTables {
        FullTables::among(&self.closures.borrow())
    }

    /// Waits until the full tables are no longer just these.
    pub async fn full_tables_differ(&self, known: &FullTables) {
        _ = self.closures.subscribe().wait_for(|closures| FullTables::among(closures) != *known).await;
    }
}
