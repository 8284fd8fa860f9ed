//! The storage that a cluster lends for queued ingestion, and the cache that keeps it fresh.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use secrecy::SecretString;
use tokio::sync::Mutex;

use super::result::{malformed, text};
use super::storage_url::StorageUrl;
use super::{Error, ResultTable};

const REFRESH_INTERVAL: Duration = Duration::from_secs(3600);
const FAILED_REFRESH_INTERVAL: Duration = Duration::from_secs(60);
/// A firewall answers 403 too, and no refresh cures that.
const EARLY_REFRESH_INTERVAL: Duration = Duration::from_secs(5);

/// No list is empty, except perhaps those of the status queues.
#[derive(Debug, Default)]
pub(super) struct Resources {
    pub containers: Vec<StorageUrl>,
    pub queues: Vec<StorageUrl>,
    pub status_tables: Vec<StorageUrl>,
    /// Status tables that were listed earlier. The service still writes to the one that a message names.
    pub retired_tables: Vec<StorageUrl>,
    pub success_queues: Vec<StorageUrl>,
    pub failure_queues: Vec<StorageUrl>,
    /// Tells the service on whose behalf a queue message speaks.
    pub identity_token: SecretString,
}

impl Resources {
    pub(super) fn parse(listing: &ResultTable, identity_token: SecretString) -> Result<Self, Error> {
        let (Some(kind), Some(root)) =
            (listing.position("ResourceTypeName"), listing.position("StorageRoot"))
        else {
            return Err(malformed("it lists no ingestion resources"));
        };
        let of_kind = |wanted: &str| {
            let rows = listing.rows.iter().filter(|row| text(&row[kind]).is_ok_and(|name| name == wanted));
            let urls: Vec<_> = rows.filter_map(|row| StorageUrl::parse(&text(&row[root]).ok()?)).collect();
            if urls.is_empty() {
                return Err(Error::permanent(format!(
                    "the cluster lists no {wanted} with an https URL: check that it offers queued ingestion"
                )));
            }
            Ok(urls)
        };
        Ok(Self {
            containers: of_kind("TempStorage")?,
            queues: of_kind("SecuredReadyForAggregationQueue")?,
            status_tables: of_kind("IngestionsStatusTable")?,
            retired_tables: Vec::new(),
            success_queues: of_kind("SuccessfulIngestionsQueue").unwrap_or_default(),
            failure_queues: of_kind("FailedIngestionsQueue").unwrap_or_default(),
            identity_token,
        })
    }

    fn keep_retired_tables(&mut self, old: &Self, now: Timestamp) {
        let known = old.status_tables.iter().chain(&old.retired_tables);
        let retired = known.filter(|table| self.listed_table(table).is_empty() && table.is_signed_at(now));
        self.retired_tables = retired.cloned().collect();
    }

    /// The status table as it is listed now, or nothing if it is retired.
    pub fn listed_table(&self, table: &StorageUrl) -> &[StorageUrl] {
        find(&self.status_tables, table).map_or(&[], std::slice::from_ref)
    }

    /// The same status table, with the newest signature that is known for it.
    pub fn renewed_table<'a>(&'a self, table: &'a StorageUrl) -> &'a StorageUrl {
        find(self.status_tables.iter().chain(&self.retired_tables), table).unwrap_or(table)
    }

    /// The status queue as it is listed now, or nothing if it is retired.
    pub fn listed_queue(&self, queue: &StorageUrl) -> &[StorageUrl] {
        find(self.success_queues.iter().chain(&self.failure_queues), queue).map_or(&[], std::slice::from_ref)
    }
}

fn find<'a>(urls: impl IntoIterator<Item = &'a StorageUrl>, wanted: &StorageUrl) -> Option<&'a StorageUrl> {
    urls.into_iter().find(|url| url.address() == wanted.address())
}

#[derive(Default)]
pub(super) struct ResourceCache(Mutex<CacheState>);

#[derive(Default)]
struct CacheState {
    current: Option<Cached>,
    /// Shared with the callers who were waiting when it happened, and with nobody later.
    failure: Option<(Error, Instant)>,
    last_early_refresh: Option<Instant>,
}

struct Cached {
    resources: Arc<Resources>,
    fetched_at: Instant,
    refresh_at: Instant,
}

impl ResourceCache {
    /// One caller at a time runs its `fetch`, and only when a refresh is due.
    pub(super) async fn get(
        &self,
        now: Instant,
        fetch: impl Future<Output = Result<Resources, Error>>,
    ) -> Result<Arc<Resources>, Error> {
        let mut state = self.0.lock().await;
        match (&state.current, &state.failure) {
            (Some(cached), _) if now < cached.refresh_at => return Ok(Arc::clone(&cached.resources)),
            (None, Some((error, failed_at))) if now < *failed_at => return Err(error.clone()),
            _ => {}
        }
        match (fetch.await, &mut state.current) {
            (Ok(mut fresh), current) => {
                current.iter().for_each(|old| fresh.keep_retired_tables(&old.resources, Timestamp::now()));
                let resources = Arc::new(fresh);
                let cached = Cached { resources, fetched_at: now, refresh_at: now + REFRESH_INTERVAL };
                Ok(Arc::clone(&current.insert(cached).resources))
            }
            (Err(error), Some(old)) => {
                tracing::warn!(%error, "keeping the old ingestion resources");
                old.refresh_at = now + FAILED_REFRESH_INTERVAL;
                Ok(Arc::clone(&old.resources))
            }
            (Err(error), None) => {
                state.failure = Some((error.clone(), Instant::now()));
                Err(error)
            }
        }
    }

    /// Brings the refresh forward, because what the cache held at `used_at` was refused.
    pub async fn expire(&self, used_at: Instant, now: Instant) {
        let CacheState { current, last_early_refresh, .. } = &mut *self.0.lock().await;
        let is_too_soon = last_early_refresh.is_some_and(|last| now < last + EARLY_REFRESH_INTERVAL);
        if let Some(cached) = current.as_mut().filter(|cached| cached.fetched_at <= used_at && !is_too_soon) {
            cached.refresh_at = now;
            *last_early_refresh = Some(now);
        }
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    /// The identity token in use at `now`, if a fetch would bring `offered`.
    async fn token_at(cache: &ResourceCache, now: Instant, offered: Option<&str>) -> Option<String> {
        let fetch = async {
            let identity_token = offered.ok_or_else(|| Error::transient("down"))?.into();
            Ok(Resources { identity_token, ..Resources::default() })
        };
        Some(cache.get(now, fetch).await.ok()?.identity_token.expose_secret().to_owned())
    }

    #[tokio::test]
    async fn the_old_set_serves_for_an_hour_and_while_refresh_fails() {
        let cache = ResourceCache::default();
        let start = Instant::now();
        let due = start + REFRESH_INTERVAL;
        let second = Duration::from_secs(1);
        for (now, offered, expected) in [
            (start, Some("first"), "first"),
            (due - second, Some("second"), "first"),
            (due, None, "first"),
            (due + second, Some("second"), "first"),
            (due + FAILED_REFRESH_INTERVAL, Some("second"), "second"),
        ] {
            assert_eq!(token_at(&cache, now, offered).await.unwrap(), expected);
        }
    }

    #[tokio::test]
    async fn a_failure_reaches_those_who_waited_and_nobody_later() {
        let cache = ResourceCache::default();
        let asked_at = Instant::now() - Duration::from_millis(1);
        assert_eq!(token_at(&cache, asked_at, None).await, None);
        assert_eq!(token_at(&cache, asked_at, Some("first")).await, None);
        assert_eq!(token_at(&cache, Instant::now(), Some("first")).await.unwrap(), "first");
    }

    #[tokio::test]
    async fn early_refreshes_are_rationed_and_ignore_news_of_an_older_set() {
        let cache = ResourceCache::default();
        let start = Instant::now();
        let soon = start + Duration::from_secs(1);
        let later = soon + EARLY_REFRESH_INTERVAL;
        token_at(&cache, start, Some("first")).await;
        for (used_at, now, offered, expected) in [
            (start, soon, "second", "second"),
            (soon, soon, "third", "second"),
            (start, later, "third", "second"),
            (soon, later, "third", "third"),
        ] {
            cache.expire(used_at, now).await;
            assert_eq!(token_at(&cache, now, Some(offered)).await.unwrap(), expected);
        }
    }
}
