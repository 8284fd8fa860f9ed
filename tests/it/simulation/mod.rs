//! The real actors on a simulated machine, clock and cluster.
//!
//! A schedule's number decides every choice and fault in it. `SCHEDULE=17 cargo test --test it simulation` runs that
//! one alone and prints its steps, and `SCHEDULES=100000` runs more of them.

mod cluster;
mod dice;
mod disk;
mod host;
mod model;
mod target;
mod world;

use std::collections::BTreeSet;

use world::World;

const SCHEDULES: u64 = 600;

/// Each must come about in some schedule, or the simulation has stopped proving what it claims to.
const RARE: &[&str] = &[
    "crash",
    "crash during recovery",
    "power loss",
    "unsynced name lost",
    "unsynced sector lost",
    "torn write",
    "failed fsync",
    "disk full",
    "failed delete",
    "segment reused",
    "manifest rewritten",
    "torn journal set aside",
    "torn manifest set aside",
    "torn letters set aside",
    "copies evicted",
    "file resumed in a gap",
    "records waited for their schema",
    "letters replayed",
    "blob read again after a replay",
    "crash during a replay",
    "restart while posting",
    "restart while streaming",
    "restart with a recorded verdict",
    "reply lost",
    "message lost",
    "signature expired",
    "late rejection",
    "partly stored",
    "transactional policy failed",
    "backlog",
    "long overdue",
    "already in the batch",
    "restart with two attempts",
    "success in a retired table",
    "status table expired",
    "tag kept a copy out",
    "fallback",
    "possible duplicate",
    "reported duplicate arrived",
];

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().expect("a number"))
}

/// What happened in it, in order.
fn run(schedule: u64, is_traced: bool) -> Vec<&'static str> {
    std::panic::catch_unwind(|| World::new(schedule, is_traced).run())
        .unwrap_or_else(|_| panic!("replay this with SCHEDULE={schedule}"))
}

#[test]
fn no_schedule_loses_an_acknowledged_event_or_repeats_one_in_silence() {
    if let Some(schedule) = number_in("SCHEDULE") {
        return drop(run(schedule, true));
    }
    let schedules = number_in("SCHEDULES").unwrap_or(SCHEDULES);
    let threads = std::thread::available_parallelism().unwrap().get();
    let share = |first| (first..schedules).step_by(threads).flat_map(|schedule| run(schedule, false));
    let seen: BTreeSet<_> = std::thread::scope(|scope| {
        let spawn = |first| scope.spawn(move || BTreeSet::from_iter(share(first)));
        let shares: Vec<_> = (0..threads as u64).map(spawn).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    let missed: Vec<_> = RARE.iter().filter(|mark| !seen.contains(*mark)).collect();
    assert!(missed.is_empty(), "no schedule came to {missed:?}");
}

#[test]
fn a_number_gives_the_same_schedule_every_time() {
    (0..20).for_each(|schedule| assert_eq!(run(schedule, false), run(schedule, false)));
}
