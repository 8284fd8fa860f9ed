//! The way to each target, which outlasts a reload so that its blobs keep their order.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Semaphore, watch};

use crate::config::Properties;
use crate::delivery::{Courier, Target};
use crate::engine::line::Lines;
use crate::engine::{Purpose, Shared};
use crate::flow::TargetId;
use crate::plan::Plan;

const DEFAULT_UPLOADS: usize = 4;

pub struct Route {
    pub target: Arc<TargetId>,
    pub lines: Lines,
    pub carrier: watch::Sender<Rc<Carrier>>,
}

/// The part of a route that a reload replaces.
pub struct Carrier {
    pub courier: Courier,
    pub slots: Arc<Semaphore>,
    pub properties: Arc<Properties>,
}

/// A target that leaves the config keeps its route, for what was taken in before.
#[derive(Default)]
pub struct Routes(HashMap<Arc<TargetId>, Rc<Route>>);

impl Routes {
    /// `targets` has one entry for each in the plan.
    pub fn follow(&mut self, shared: &Rc<Shared>, targets: &[Target]) {
        let plan = shared.planner.plan();
        let mut configured = Vec::new();
        for (index, (own, target)) in plan.targets.iter().zip(targets).enumerate() {
            if own.properties.is_dry() {
                continue;
            }
            let properties = own.properties.clone();
            let uploads = properties.uploads.map_or(DEFAULT_UPLOADS, usize::from);
            let schedule =
                properties.schedule().ok().flatten().filter(|_| shared.purpose == Purpose::Collect);
            let slots = Arc::new(Semaphore::new(uploads));
            let carrier = Rc::new(Carrier { courier: Courier::new(target.clone()), slots, properties });
            let route = self.0.entry(own.id.clone()).or_insert_with(|| {
                let carrier = watch::Sender::new(carrier.clone());
                Rc::new(Route { target: own.id.clone(), lines: Lines::new(&shared.queue), carrier })
            });
            route.lines.set_places(uploads);
            route.lines.window.follow(shared, &own.id, schedule);
            configured.push(own.id.clone());
            // Its routes under earlier names too.
            for route in self.0.values().filter(|route| plan.target_index(&route.target) == Some(index)) {
                route.carrier.send_replace(carrier.clone());
            }
        }
        for route in self.0.values().filter(|route| !configured.contains(&route.target)) {
            route.lines.window.follow(shared, &route.target, None);
        }
    }

    pub fn to(&self, target: &TargetId, plan: &Plan) -> Option<Rc<Route>> {
        let present = plan.target_index(target).map_or(target, |index| &plan.targets[index].id);
        self.0.get(present).cloned()
    }

    pub fn all(&self) -> impl Iterator<Item = &Rc<Route>> {
        self.0.values()
    }
}
