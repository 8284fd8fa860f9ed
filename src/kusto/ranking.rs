//! Spreads calls over the storage accounts that have been answering.

use std::collections::{HashMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::storage_url::StorageUrl;

/// An account is judged on this many periods, and the newer count for more.
const PERIODS: u64 = 6;
const PERIOD: Duration = Duration::from_secs(10);
/// The success rates at which tiers begin. Accounts in one tier take turns.
const TIER_FLOORS: [f64; 3] = [0.9, 0.7, 0.3];

#[derive(Default)]
pub(super) struct Ranking(Mutex<HashMap<String, Account>>);

#[derive(Default)]
struct Account {
    /// Oldest first.
    tallies: VecDeque<Tally>,
    last_picked: Option<Instant>,
}

struct Tally {
    start: Instant,
    successes: u32,
    calls: u32,
}

impl Ranking {
    /// A resource of the account that has waited longest in the best tier.
    pub fn pick<'a>(
        &self,
        candidates: impl IntoIterator<Item = &'a StorageUrl>,
        now: Instant,
    ) -> Option<&'a StorageUrl> {
        let mut accounts = self.accounts();
        let picked = candidates.into_iter().min_by_key(|url| {
            let standing =
                accounts.get(url.account()).map(|account| (account.tier(now), account.last_picked));
            (standing.unwrap_or_default(), fastrand::u32(..))
        })?;
        accounts.entry(picked.account().to_owned()).or_default().last_picked = Some(now);
        Some(picked)
    }

    pub fn record(&self, url: &StorageUrl, is_success: bool, now: Instant) {
        let mut accounts = self.accounts();
        let tallies = &mut accounts.entry(url.account().to_owned()).or_default().tallies;
        tallies.retain(|tally| tally.weight(now) > 0);
        match tallies.back_mut().filter(|tally| tally.weight(now) == PERIODS) {
            Some(tally) => {
                tally.calls += 1;
                tally.successes += u32::from(is_success);
            }
            None => tallies.push_back(Tally { start: now, successes: is_success.into(), calls: 1 }),
        }
    }

    fn accounts(&self) -> MutexGuard<'_, HashMap<String, Account>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    /// Zero is best, and is also where an account with no recent calls stands.
    fn tier(&self, now: Instant) -> usize {
        let (mut weighted_rates, mut weights) = (0.0, 0.0);
        for tally in &self.tallies {
            let weight = tally.weight(now) as f64;
            weighted_rates += weight * f64::from(tally.successes) / f64::from(tally.calls);
            weights += weight;
        }
        TIER_FLOORS.iter().filter(|&floor| weighted_rates < floor * weights).count()
    }
}

impl Tally {
    fn weight(&self, now: Instant) -> u64 {
        PERIODS.saturating_sub(now.duration_since(self.start).as_secs() / PERIOD.as_secs())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn containers() -> [StorageUrl; 3] {
        ["https://a.example/one?sig=1", "https://a.example/two?sig=1", "https://b.example/one?sig=1"]
            .map(|text| StorageUrl::parse(text).unwrap())
    }

    /// How many of the next ten picks go to account `b`.
    fn picks_of_b(ranking: &Ranking, from: Instant) -> usize {
        let containers = containers();
        let picks =
            (0..10).map(|step| ranking.pick(&containers, from + Duration::from_millis(step)).unwrap());
        picks.filter(|url| url.account() == "https://b.example").count()
    }

    #[test]
    fn healthy_accounts_take_turns_however_many_containers_they_have() {
        assert_eq!(picks_of_b(&Ranking::default(), Instant::now()), 5);
    }

    #[test]
    fn a_failing_account_is_passed_over_until_its_failures_are_old() {
        let (ranking, start) = (Ranking::default(), Instant::now());
        for is_success in [true, false] {
            ranking.record(&containers()[0], is_success, start);
        }
        assert_eq!(picks_of_b(&ranking, start + PERIOD), 10);
        assert_eq!(picks_of_b(&ranking, start + PERIOD * PERIODS as u32), 5);
    }
}
