//! The uploader's queue for each target. It outlasts a reload, so that its blobs keep their order.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

use super::links::Links;
use super::order::UploadOrder;
use crate::config::{Properties, Queue};
use crate::flow::TargetId;
use crate::plan::Plan;
use crate::target::Target;

const DEFAULT_UPLOADS: usize = 4;

/// One for each target of the present plan. A reload replaces them, which no message could: they stay on one thread.
pub type TargetList = Rc<RefCell<Vec<Rc<dyn Target>>>>;

pub struct TargetQueue {
    pub target: Arc<TargetId>,
    pub order: UploadOrder,
    pub active: watch::Sender<Rc<ActiveTarget>>,
}

/// The part of a queue that a reload replaces.
pub struct ActiveTarget {
    pub target: Rc<dyn Target>,
    pub slots: Arc<Semaphore>,
    pub properties: Arc<Properties>,
}

pub struct TargetQueues {
    /// A target that leaves the config keeps its queue, for what was taken in before.
    queues: BTreeMap<Arc<TargetId>, Rc<TargetQueue>>,
    targets: TargetList,
    config: Queue,
    keeps_schedules: bool,
}

impl TargetQueues {
    pub fn new(targets: TargetList, config: Queue, keeps_schedules: bool) -> Self {
        Self { queues: BTreeMap::new(), targets, config, keeps_schedules }
    }

    /// Takes up the targets of the present plan.
    pub fn follow(&mut self, links: &Links) {
        let plan = links.planner.plan();
        let mut configured = Vec::new();
        for (index, (own, target)) in plan.targets.iter().zip(self.targets.borrow().iter()).enumerate() {
            if own.properties.is_dry() {
                continue;
            }
            let properties = own.properties.clone();
            let uploads = properties.uploads.map_or(DEFAULT_UPLOADS, usize::from);
            let schedule = properties.schedule().ok().flatten().filter(|_| self.keeps_schedules);
            let slots = Arc::new(Semaphore::new(uploads));
            let active = Rc::new(ActiveTarget { target: target.clone(), slots, properties });
            let queue = self.queues.entry(own.id.clone()).or_insert_with(|| {
                let (order, active) = (UploadOrder::new(&self.config), watch::Sender::new(active.clone()));
                Rc::new(TargetQueue { target: own.id.clone(), order, active })
            });
            queue.order.set_places(uploads);
            queue.order.window.follow(&links.router, &own.id, schedule);
            configured.push(own.id.clone());
            // Its queues under earlier names too.
            for queue in self.queues.values().filter(|queue| plan.target_index(&queue.target) == Some(index))
            {
                queue.active.send_replace(active.clone());
            }
        }
        for queue in self.queues.values().filter(|queue| !configured.contains(&queue.target)) {
            queue.order.window.follow(&links.router, &queue.target, None);
        }
    }

    pub fn of(&self, target: &TargetId, plan: &Plan) -> Option<Rc<TargetQueue>> {
        let present = plan.target_index(target).map_or(target, |index| &plan.targets[index].id);
        self.queues.get(present).cloned()
    }

    pub fn all(&self) -> impl Iterator<Item = &Rc<TargetQueue>> {
        self.queues.values()
    }
}
