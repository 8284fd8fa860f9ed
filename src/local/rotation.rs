//! The service lists a new container and a new status table each day, and so does this cluster.
//!
//! Their names end in the number of the generation, but for the first. Retired ones stay open to the signatures
//! that were given out for them.

use std::sync::atomic::{AtomicI64, Ordering};

use jiff::Timestamp;

use super::access::Resource;

pub struct Rotation {
    started: Timestamp,
    /// How many rotations were asked for, beyond the daily ones.
    forced: AtomicI64,
    first_open_container: AtomicI64,
}

impl Rotation {
    pub fn new(started: Timestamp) -> Self {
        Self { started, forced: AtomicI64::new(0), first_open_container: AtomicI64::new(0) }
    }

    /// The name under which it is listed.
    pub fn name(&self, resource: Resource, now: Timestamp) -> String {
        match (resource, self.generation(now)) {
            (Resource::Blobs | Resource::StatusTable, number @ 1..) => format!("{}{number}", resource.name()),
            _ => resource.name().to_owned(),
        }
    }

    /// Rotates at once. The old containers take no more uploads, which makes a client ask for the new names.
    pub fn force(&self, now: Timestamp) {
        self.forced.fetch_add(1, Ordering::Relaxed);
        self.first_open_container.store(self.generation(now), Ordering::Relaxed);
    }

    pub fn takes_uploads(&self, container: &str) -> bool {
        let generation = container.trim_start_matches(Resource::Blobs.name()).parse().unwrap_or(0);
        generation >= self.first_open_container.load(Ordering::Relaxed)
    }

    fn generation(&self, now: Timestamp) -> i64 {
        now.duration_since(self.started).as_hours() / 24 + self.forced.load(Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    #[test]
    fn names_change_daily_and_only_a_forced_change_closes_the_old_container() {
        let rotation = Rotation::new(Timestamp::UNIX_EPOCH);
        let after = |hours| Timestamp::UNIX_EPOCH + SignedDuration::from_hours(hours);
        let names = |hours| Resource::ALL.map(|resource| rotation.name(resource, after(hours))).join(" ");
        assert_eq!(names(23), "blobs ingest failures successes status");
        assert_eq!(names(24), "blobs1 ingest failures successes status1");
        assert!(rotation.takes_uploads("blobs"));
        rotation.force(after(24));
        assert_eq!(names(24), "blobs2 ingest failures successes status2");
        assert_eq!(
            ["blobs", "blobs1", "blobs2"].map(|name| rotation.takes_uploads(name)),
            [false, false, true]
        );
    }
}
