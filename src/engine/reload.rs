//! Puts another config in the place of the running one. The actors, the queue and all that is in flight stay.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use super::sealing::SealReason;
use super::survey::{self, Answer};
use super::{Engine, Unready, discovery, queue_writer, router, uploader};
use crate::delivery::Target;
use crate::flow::{Chunk, FileRange, SourceRules};
use crate::plan::{KnownSchemas, Plan};
use crate::source::Intake;

/// A config that its clusters have no objection to.
pub struct Successor<'a> {
    plan: Plan,
    targets: Vec<Target>,
    /// `None` for a cluster that did not answer in time.
    answers: Vec<Option<Answer>>,
    /// Stored records that are being read name their targets by place in the plan.
    _no_rereading: MutexGuard<'a, ()>,
}

impl Successor<'_> {
    fn informed_plan(&self, kept: &KnownSchemas) -> Result<Plan, Unready> {
        let mut plan = self.plan.clone();
        for (target, answer) in plan.targets.iter_mut().zip(&self.answers) {
            let target = Arc::make_mut(target);
            drop(target.learn(None, kept));
            answer.as_ref().map(|answer| discovery::learn(target, answer, kept).0).transpose()?;
        }
        Ok(plan)
    }
}

impl Engine {
    /// Fails as [`Engine::check_tables`] would at a start with this plan.
    pub async fn prepare(
        &self,
        plan: Plan,
        targets: Vec<Target>,
        patience: Duration,
    ) -> Result<Successor<'_>, Unready> {
        let questions = (targets.iter().zip(&plan.targets))
            .map(|(target, plan)| async move { timeout(patience, survey::ask(target, plan)).await.ok() });
        let answers = join_all(questions).await;
        let successor =
            Successor { plan, targets, answers, _no_rereading: self.shared.rereading.lock().await };
        successor.informed_plan(&*self.shared.planner.hold().await)?;
        Ok(successor)
    }

    /// Seals what has been taken in, and returns the way in for sources that take up files from there.
    pub async fn drain(&self) -> Intake {
        self.flush().await;
        let state = self.shared.queue_writer.ask(queue_writer::Message::State).await;
        Intake { files: Arc::new(state.files), ..self.intake() }
    }

    /// Publishes the plan and calls `start_sources`. If that fails, the old plan is back before any actor has run.
    /// No chunk of a file may be in flight.
    pub async fn switch(
        &self,
        successor: Successor<'_>,
        start_sources: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let shared = &self.shared;
        let kept = shared.planner.hold().await;
        let before = shared.planner.publish(Arc::new(successor.informed_plan(&kept)?));
        if let Err(error) = start_sources() {
            let refused = shared.planner.publish(before);
            shared.refused_sources.replace(refused.sources.values().cloned().collect());
            return Err(error);
        }
        shared.router.notify(router::Message::Seal(router::Which::All, SealReason::Reload));
        shared.uploader.notify(uploader::Message::Targets(successor.targets.clone()));
        let discoveries = discovery::start(shared, successor.targets, &self.intake.refresh_tables);
        self.discoveries.replace(discoveries).iter().for_each(|task| task.abort());
        Ok(())
    }
}

impl super::Shared {
    /// Whether a source of a refused config read the chunk in the moment that it ran, and the present plan would
    /// get it wrong: by its targets if it is from a file, and by its pipelines if the source is new. It is not
    /// acknowledged.
    pub(super) fn disowns(&self, chunk: &Chunk, ranges: &[FileRange]) -> bool {
        let is_its_own = |rules: &Arc<SourceRules>| Arc::ptr_eq(rules, &chunk.rules);
        self.refused_sources.borrow().iter().any(is_its_own)
            && (!ranges.is_empty() || !self.planner.plan().sources.contains_key(&chunk.rules.name))
    }
}
