//! Learns which tables each target has, and their columns, at the start and from then on.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::sealing::SealReason;
use super::survey::{self, Answer};
use super::{Shared, router};
use crate::delivery::{Target, Trouble, TroubleKind};
use crate::kusto::{self, ErrorKind};
use crate::plan::{Catalog, KnownSchemas, MissingMapping, TargetPlan};
use crate::table::Schema;

const REFRESH: Duration = Duration::from_secs(300);
/// Senders that name unknown tables get a fresh look no more often than this.
const MIN_GAP: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(10);

/// Why a target's records cannot become rows until someone acts.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Unready {
    #[error("database {database} has no table {table}: {fix}, or create it")]
    MissingTable { database: String, table: String, declared: Option<Arc<Schema>>, fix: &'static str },
    #[error("{0}")]
    Other(String),
}

/// Starts a task for each target of the present plan. `refresh` asks them for an early look.
pub fn start(shared: &Rc<Shared>, targets: Vec<Target>, refresh: &Arc<Notify>) -> Vec<JoinHandle<()>> {
    let spawn = |(index, target)| actix::spawn(watch(shared.clone(), index, target, refresh.clone()));
    targets.into_iter().enumerate().map(spawn).collect()
}

async fn watch(shared: Rc<Shared>, index: usize, target: Target, refresh: Arc<Notify>) {
    let (mut retry, mut has_improved) = (MIN_GAP, false);
    loop {
        let asked = refresh.notified();
        let plan = shared.planner.plan().targets[index].clone();
        let answer = survey::ask(&target, &plan).await;
        let has_failed = answer.failure.is_some();
        let after = take_in(&shared, index, answer, has_improved).await;
        if plan.properties.has_no_cluster() {
            return;
        }
        has_improved = after.unknowns() < plan.unknowns();
        let is_settled = after.is_resolved() && !has_failed;
        let wait = if is_settled { REFRESH } else { retry };
        retry = if is_settled { MIN_GAP } else { MAX_RETRY.min(2 * retry) };
        tokio::time::sleep(MIN_GAP).await;
        _ = tokio::time::timeout(wait - MIN_GAP, asked).await;
    }
}

/// Records that were on their way to be held during an improvement miss it. The next round has them tried again,
/// or they would wait for as long as any other table does.
async fn take_in(
    shared: &Shared,
    index: usize,
    answer: Answer,
    follows_improvement: bool,
) -> Arc<TargetPlan> {
    let before = shared.planner.plan().targets[index].clone();
    let change = |plan: &mut crate::plan::Plan, kept: &KnownSchemas| {
        let target = Arc::make_mut(&mut plan.targets[index]);
        if follows_improvement && !target.is_resolved() {
            target.improved_at = Some(jiff::Timestamp::now());
        }
        learn(target, &answer, kept)
    };
    let (verdict, hold) = shared.planner.change(shared, change).await;
    let target = shared.planner.plan().targets[index].clone();
    if target.improved_at != before.improved_at || target.is_resolved() != before.is_resolved() {
        shared.router.notify(router::Message::Seal(
            router::Which::Tables(vec![target.pending.clone()]),
            SealReason::SchemaKnown,
        ));
    }
    let held = |message| Trouble { kind: TroubleKind::Held, cause: "setup", message, retry_after: None };
    let failure = answer.failure.or(answer.catalog.err()).map(Trouble::from);
    let trouble = verdict.as_ref().err().map(Unready::to_string).or(hold).map(held).or(failure);
    let trouble = trouble.filter(|_| !target.is_resolved());
    shared.planner.give_verdict(index, verdict);
    shared.report_trouble(&target.pending, trouble);
    target
}

/// Returns why the start should be refused, and a lesser reason for which records are held.
pub fn learn(
    target: &mut TargetPlan,
    answer: &Answer,
    kept: &KnownSchemas,
) -> (Result<(), Unready>, Option<String>) {
    let errors = match &answer.catalog {
        Ok(catalog) => {
            target.mappings.extend(answer.mappings.clone());
            target.learn(Some(catalog), kept)
        }
        Err(error) if error.kind() == ErrorKind::Transient => return (Ok(()), None),
        // A role that may only ingest is enough, if the config says what to send.
        Err(error) if error.kind() == ErrorKind::AccessDenied && !target.tables.is_empty() => {
            target.mappings.extend(answer.mappings.clone());
            target.is_catalog_known = true;
            target.learn(None, kept)
        }
        Err(_) => Vec::new(),
    };
    let (holds, faults): (Vec<_>, Vec<_>) =
        errors.into_iter().partition(|error| error.is::<MissingMapping>());
    let hold = holds.first().map(|error| format!("{error:#}"));
    if let Some(fault) = faults.first() {
        return (Err(Unready::Other(format!("{fault:#}"))), hold);
    }
    let verdict = match &answer.catalog {
        Ok(catalog) => check_existence(target, catalog),
        Err(error) => check_without_catalog(target, error),
    };
    match verdict {
        Err(missing) if answer.catalog.is_ok() && !target.properties.validates_tables() => {
            (Ok(()), Some(missing.to_string()))
        }
        verdict => (verdict, hold),
    }
}

fn check_existence(target: &TargetPlan, catalog: &Catalog) -> Result<(), Unready> {
    let properties = &target.properties;
    let missing = (target.tables.iter())
        .filter(|(name, table)| !catalog.contains_key(*name) && !table.is_creatable(properties));
    let Some((name, table)) = missing.min_by_key(|(name, _)| *name) else { return Ok(()) };
    let fix = if table.is_declared() || !table.is_filled_by_service() {
        "set `create_tables: true`"
    } else {
        "give it a `schema` of columns and `create_tables: true`"
    };
    let database = target.id.database.clone();
    Err(Unready::MissingTable { database, table: name.clone(), declared: table.declared().cloned(), fix })
}

fn check_without_catalog(target: &TargetPlan, error: &kusto::Error) -> Result<(), Unready> {
    let waiting: Vec<&str> = target.tables_without_schema().collect();
    let message = match waiting.iter().filter(|name| target.tables[**name].mapping().is_none()).min() {
        Some(name) if error.kind() == ErrorKind::AccessDenied && !target.properties.add_columns => format!(
            "table `{name}` needs a `schema`, a `mapping`, or `schema: none` to send JSON for the service to match \
             by name, or else its columns must be read: {error}"
        ),
        None if error.kind() == ErrorKind::AccessDenied && !target.tables.is_empty() => return Ok(()),
        _ if waiting.is_empty() && !target.tables.is_empty() => return Ok(()),
        _ => error.to_string(),
    };
    Err(Unready::Other(message))
}
