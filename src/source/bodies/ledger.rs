//! Decides which request gets memory next. No I/O and no clock.
//!
//! Each source has a line, the oldest first. A request may hold memory while it asks for more, since its size is not
//! always known. That cannot deadlock, because a source's oldest request may leave the budget, one at a time.

use std::collections::{BTreeMap, BTreeSet};

use tokio::sync::oneshot;

/// A source may hold this many times what it leaves free, so there is always some room for another.
const HELD_PER_FREE: usize = 4;
/// Small requests may pass their line with this fraction of the budget between them.
const PASSING_FRACTION: usize = 16;

/// Requests are numbered as they come.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub source: u64,
    pub request: u64,
}

pub struct Ledger {
    limit: usize,
    /// The request that is outside the budget.
    overdrawn: Option<u64>,
    /// What it holds.
    overdraft: usize,
    sources: BTreeMap<u64, Source>,
}

#[derive(Default)]
struct Source {
    total: Holding,
    holders: BTreeMap<u64, Holding>,
    /// How many more bytes each wants.
    line: BTreeMap<u64, (usize, oneshot::Sender<()>)>,
    /// The same, the smallest first.
    by_size: BTreeSet<(usize, u64)>,
    /// Only requests that hold memory are served.
    is_paused: bool,
    on_idle: Option<oneshot::Sender<()>>,
}

#[derive(Clone, Copy, Default)]
struct Holding {
    bytes: usize,
    /// How many of them it got by passing the line.
    passed: usize,
}

#[derive(Clone, Copy)]
enum Grant {
    InTurn,
    Passing,
    Overdraft,
}

impl Source {
    fn leave_line(&mut self, request: u64) -> Option<(usize, oneshot::Sender<()>)> {
        self.line.remove(&request).inspect(|(more, _)| _ = self.by_size.remove(&(*more, request)))
    }

    fn change(&mut self, request: u64, change: impl FnOnce(Holding) -> Holding) {
        let holding = self.holders.entry(request).or_default();
        let (old, new) = (*holding, change(*holding));
        *holding = new;
        self.total.bytes = self.total.bytes - old.bytes + new.bytes;
        self.total.passed = self.total.passed - old.passed + new.passed;
    }
}

impl Ledger {
    pub fn new(limit: usize) -> Self {
        Self { limit, overdrawn: None, overdraft: 0, sources: BTreeMap::new() }
    }

    pub fn held(&self) -> usize {
        self.used() + self.overdrawn.map_or(0, |_| self.overdraft)
    }

    fn used(&self) -> usize {
        self.sources.values().map(|source| source.total.bytes).sum()
    }

    /// Whether anything waits for memory to be given back.
    pub fn is_wanted(&self) -> bool {
        self.sources.values().any(|source| source.is_paused || !source.line.is_empty())
    }

    /// The answer comes when the request has `more` bytes.
    pub fn ask(&mut self, Ticket { source, request }: Ticket, more: usize) -> oneshot::Receiver<()> {
        let (granted, answer) = oneshot::channel();
        if self.overdrawn == Some(request) {
            self.overdraft += more;
            _ = granted.send(());
            return answer;
        }
        let source = self.sources.entry(source).or_default();
        source.leave_line(request);
        source.line.insert(request, (more, granted));
        source.by_size.insert((more, request));
        self.serve();
        answer
    }

    pub fn shrink(&mut self, Ticket { source, request }: Ticket, bytes: usize) {
        if self.overdrawn == Some(request) {
            self.overdraft = bytes;
        }
        let shrink = |old: Holding| Holding { bytes: old.bytes.min(bytes), passed: old.passed.min(bytes) };
        self.sources.entry(source).or_default().change(request, shrink);
        self.serve();
    }

    /// The request holds nothing and wants nothing. It keeps its age if it asks again.
    pub fn release(&mut self, Ticket { source, request }: Ticket) {
        let source = self.sources.entry(source).or_default();
        source.leave_line(request);
        source.change(request, |_| Holding::default());
        source.holders.remove(&request);
        self.overdrawn.take_if(|overdrawn| *overdrawn == request);
        self.serve();
    }

    /// The answer comes when none of the source's requests holds memory. None gets any until it is resumed.
    pub fn pause(&mut self, source: u64) -> oneshot::Receiver<()> {
        let (source, (on_idle, answer)) = (self.sources.entry(source).or_default(), oneshot::channel());
        (source.is_paused, source.on_idle) = (true, Some(on_idle));
        self.serve();
        answer
    }

    pub fn resume(&mut self, source: u64) {
        self.sources.entry(source).or_default().is_paused = false;
        self.serve();
    }

    pub fn forget(&mut self, source: u64) {
        self.sources.remove(&source);
    }

    fn serve(&mut self) {
        while let Some((Ticket { source, request }, grant)) = self.next() {
            let source = self.sources.entry(source).or_default();
            let (more, granted) = source.leave_line(request).expect("it was found in the line");
            source.change(request, |Holding { bytes, passed }| match grant {
                Grant::InTurn => Holding { bytes: bytes + more, passed },
                Grant::Passing => Holding { bytes: bytes + more, passed: passed + more },
                Grant::Overdraft => {
                    (self.overdrawn, self.overdraft) = (Some(request), bytes + more);
                    Holding::default()
                }
            });
            _ = granted.send(());
        }
        for source in self.sources.values_mut().filter(|source| source.holders.is_empty()) {
            source.on_idle.take().map(|on_idle| on_idle.send(()));
        }
    }

    /// The oldest request that can be served now.
    fn next(&self) -> Option<(Ticket, Grant)> {
        let free = self.limit - self.used();
        let ready = self.sources.iter().filter_map(|(number, source)| {
            let (request, grant) = self.next_of(source, free)?;
            Some((Ticket { source: *number, request }, grant))
        });
        ready.min_by_key(|(ticket, _)| ticket.request)
    }

    fn next_of(&self, source: &Source, free: usize) -> Option<(u64, Grant)> {
        let is_served = |request: &u64| !source.is_paused || source.holders.contains_key(request);
        let (first, (more, _)) = source.line.iter().find(|(request, _)| is_served(request))?;
        if *more <= free && source.total.bytes + more <= HELD_PER_FREE * (free - more) {
            return Some((*first, Grant::InTurn));
        }
        // Behind an older request it would gain nothing, and a source that is stuck would keep it from the others.
        if self.overdrawn.is_none() && source.holders.keys().next().is_none_or(|oldest| oldest >= first) {
            return Some((*first, Grant::Overdraft));
        }
        let (more, smallest) = source.by_size.iter().find(|(_, request)| is_served(request))?;
        let may_pass = *more <= free && source.total.passed + more <= self.limit / PASSING_FRACTION;
        may_pass.then_some((*smallest, Grant::Passing))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_granted(ledger: &mut Ledger, source: u64, request: u64, more: usize) -> bool {
        ledger.ask(Ticket { source, request }, more).try_recv().is_ok()
    }

    #[test]
    fn a_stuck_source_leaves_room_for_small_requests_and_for_one_of_any_size_from_another() {
        let mut ledger = Ledger::new(1000);
        let granted = (0..20).filter(|request| is_granted(&mut ledger, 0, *request, 100)).count();
        assert_eq!(granted, 8);
        assert!(is_granted(&mut ledger, 0, 20, 10) && is_granted(&mut ledger, 1, 21, 5000));
        assert!(is_granted(&mut ledger, 1, 22, 100) && !is_granted(&mut ledger, 2, 23, 5000));
    }

    #[test]
    fn requests_that_grow_at_random_all_finish_within_the_budget_and_one_more() {
        for seed in 0..200 {
            let (mut random, mut ledger) = (fastrand::Rng::with_seed(seed), Ledger::new(1000));
            // What each holds, how often it will yet ask, and what it waits for.
            let mut requests: Vec<_> = (0..40)
                .map(|request| (Ticket { source: random.u64(..3), request }, 0, random.usize(1..6), None))
                .collect();
            let mut idle = None;
            for step in 0.. {
                assert!(step < 100_000, "seed {seed} is stuck");
                if step == 60 {
                    idle = Some(ledger.pause(0));
                }
                if idle.take_if(|idle: &mut oneshot::Receiver<()>| idle.try_recv().is_ok()).is_some() {
                    assert!(requests.iter().all(|(ticket, held, ..)| ticket.source != 0 || *held == 0));
                    ledger.resume(0);
                }
                let Some(index) = random.choice(0..requests.len()) else { break };
                let (ticket, held, asks, waiting) = &mut requests[index];
                match waiting {
                    None if *asks == 0 => ledger.release(requests.swap_remove(index).0),
                    None => {
                        let more = [1, 30, 300, 2000][random.usize(..4)];
                        (*asks, *waiting) = (*asks - 1, Some((more, ledger.ask(*ticket, more))));
                    }
                    Some((more, answer)) => {
                        if answer.try_recv().is_ok() {
                            *held += *more;
                            *waiting = None;
                        }
                    }
                }
                let held = || requests.iter().map(|(_, held, ..)| *held);
                assert!(held().sum::<usize>() - held().max().unwrap_or(0) <= 1000);
            }
            assert_eq!((ledger.held(), ledger.overdrawn), (0, None));
        }
    }
}
