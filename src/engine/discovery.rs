//! Learns which tables each target has, and their columns, at the start and from then on.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;

use super::backlog_tracker::BacklogTracker;
use super::messages::{ToRouter, Which};
use super::planner::Planner;
use super::readiness::{self, Unready};
use super::sealing::SealReason;
use crate::clock;
use crate::delivery::{Trouble, TroubleKind};
use crate::flow::{Mailbox, Refresh};
use crate::plan::{Catalog, KnownSchemas, Plan, TargetPlan};
use crate::target::{Discovery, Target};

const REFRESH: Duration = Duration::from_secs(300);
/// Senders that name unknown tables get a fresh look no more often than this.
const MIN_GAP: Duration = Duration::from_secs(1);
const MAX_RETRY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Discoverer {
    pub planner: Rc<Planner>,
    pub backlog: Rc<BacklogTracker>,
    pub router: Mailbox<ToRouter>,
    /// By which sources ask for an early look.
    pub refresh: Refresh,
}

/// A target that is sent nothing is asked nothing.
pub async fn ask(target: &dyn Target, plan: &TargetPlan) -> Discovery {
    if plan.properties.is_dry() { Ok(Catalog::new()).into() } else { target.learn_tables(plan).await }
}

impl Discoverer {
    /// Starts a task for each target of the present plan.
    pub fn start(&self, targets: &[Rc<dyn Target>]) -> Vec<JoinHandle<()>> {
        let spawn = |(index, target)| actix::spawn(self.clone().watch(index, target));
        targets.iter().cloned().enumerate().map(spawn).collect()
    }

    async fn watch(self, index: usize, target: Rc<dyn Target>) {
        let (mut retry, mut has_improved) = (MIN_GAP, false);
        loop {
            let asked = self.refresh.asked();
            let plan = self.planner.plan().targets[index].clone();
            let answer = ask(&*target, &plan).await;
            let has_failed = answer.failure.is_some();
            let after = self.take_in(index, answer, has_improved).await;
            self.refresh.answer();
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

    /// Events that were on their way to the queue during an improvement miss it. The next round has them tried again,
    /// or they would wait for as long as any other table does.
    async fn take_in(&self, index: usize, answer: Discovery, follows_improvement: bool) -> Arc<TargetPlan> {
        let before = self.planner.plan().targets[index].clone();
        let change = |plan: &mut Plan, kept: &KnownSchemas| {
            let target = Arc::make_mut(&mut plan.targets[index]);
            if follows_improvement && !target.is_resolved() {
                target.improved_at = Some(clock::now());
            }
            readiness::learn(target, &answer, kept)
        };
        let (verdict, hold) = self.planner.change(change).await;
        let target = self.planner.plan().targets[index].clone();
        if target.improved_at != before.improved_at || target.is_resolved() != before.is_resolved() {
            self.router.seal(Which::Tables(vec![target.pending.clone()]), SealReason::SchemaKnown);
        }
        let held = |message| Trouble { kind: TroubleKind::Held, cause: "setup", message, retry_after: None };
        let failure = answer.failure.or(answer.catalog.err()).map(Trouble::from);
        let trouble = verdict.as_ref().err().map(Unready::to_string).or(hold).map(held).or(failure);
        let trouble = trouble.filter(|_| !target.is_resolved());
        self.planner.give_verdict(index, verdict);
        self.backlog.report_trouble(&target.pending, trouble);
        target
    }
}
