//! Puts another config in the place of the running one. The actors, the queue and all that is in flight stay.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::MutexGuard;
use tokio::time::timeout;

use super::messages::{ToQueueWriter, ToUploader, Which};
use super::readiness::{self, Unready};
use super::sealing::SealReason;
use super::{Engine, discovery};
use crate::plan::{KnownSchemas, Plan};
use crate::source::Intake;
use crate::target::{Discovery, Target};

/// A config that its clusters have no objection to.
pub struct Successor<'a> {
    plan: Plan,
    targets: Vec<Rc<dyn Target>>,
    /// `None` for a cluster that did not answer in time.
    answers: Vec<Option<Discovery>>,
    /// Stored records that are being read name their targets by place in the plan.
    _no_rereading: MutexGuard<'a, ()>,
}

impl Successor<'_> {
    fn informed_plan(&self, kept: &KnownSchemas) -> Result<Plan, Unready> {
        let mut plan = self.plan.clone();
        for (target, answer) in plan.targets.iter_mut().zip(&self.answers) {
            let target = Arc::make_mut(target);
            drop(target.learn(None, kept));
            answer.as_ref().map(|answer| readiness::learn(target, answer, kept).0).transpose()?;
        }
        Ok(plan)
    }
}

impl Engine {
    /// Fails as [`Engine::check_tables`] would at a start with this plan.
    pub async fn prepare(
        &self,
        plan: Plan,
        targets: Vec<Rc<dyn Target>>,
        patience: Duration,
    ) -> Result<Successor<'_>, Unready> {
        let questions = (targets.iter().zip(&plan.targets)).map(|(target, plan)| async move {
            timeout(patience, discovery::ask(&**target, plan)).await.ok()
        });
        let answers = join_all(questions).await;
        let successor =
            Successor { plan, targets, answers, _no_rereading: self.rereader.one_at_a_time.lock().await };
        successor.informed_plan(&*self.planner.hold().await)?;
        Ok(successor)
    }

    /// Seals what has been taken in, and returns the way in for sources that take up files from there.
    pub async fn drain(&self) -> Intake {
        self.flush().await;
        let state = self.queue_writer.ask(ToQueueWriter::State).await;
        Intake { files: Arc::new(state.files), ..self.intake() }
    }

    /// Publishes the plan and calls `start_sources`. If that fails, the old plan is back before any actor has run.
    /// No chunk of a file may be in flight.
    pub async fn switch(
        &self,
        successor: Successor<'_>,
        start_sources: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let kept = self.planner.hold().await;
        let before = self.planner.publish(Arc::new(successor.informed_plan(&kept)?));
        if let Err(error) = start_sources() {
            self.planner.take_back(before);
            return Err(error);
        }
        self.router.seal(Which::All, SealReason::Reload);
        let discoveries = self.discoverer.start(&successor.targets);
        self.discoveries.replace(discoveries).iter().for_each(|task| task.abort());
        self.targets.replace(successor.targets);
        self.uploader.notify(ToUploader::Retarget);
        // Its lookup tables can take a while to free.
        tokio::task::spawn_blocking(move || drop(before));
        Ok(())
    }
}
