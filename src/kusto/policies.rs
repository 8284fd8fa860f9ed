//! Whether a table's policies suit data that is backdated.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::schemas::check_names;
use super::{Client, Error, ErrorKind};
use crate::table::quote_name;
use crate::table::time::read_timespan;
use crate::ticks::ticks_of;

const DEFAULT_LOOKBACK: &str = "14.00:00:00";
/// Added to the period in a suggested command, so that it is not outgrown at once.
const SPARE_DAYS: i64 = 30;

impl Client {
    /// Fails if the table's retention would refuse data created at `oldest`, and warns if it would never be merged.
    /// A policy that cannot be read is only warned of, since the role that ingests need not see it.
    pub async fn check_creation_time(
        &self,
        database: &str,
        table: &str,
        oldest: Timestamp,
    ) -> Result<(), Error> {
        check_names([database, table])?;
        let now = Timestamp::now();
        let is_short = |period: &&str| {
            read_timespan(period.as_bytes()).is_some_and(|ticks| ticks < ticks_of(now) - ticks_of(oldest))
        };
        let days =
            now.duration_since(oldest).as_secs() / SignedDuration::from_hours(24).as_secs() + SPARE_DAYS;
        let alter = format!(".alter-merge table {} policy", quote_name(table));
        let policy = async |kind: &str| {
            match self.policy(database, table, kind).await {
                Ok(policy) => return Some(policy),
                // The table may be about to be created.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    tracing::warn!("creation times are not checked against the {kind} policy: {error}")
                }
            }
            None
        };

        let retention = policy("retention").await.unwrap_or_default();
        if let Some(period) = retention["SoftDeletePeriod"].as_str().filter(is_short) {
            let message = format!(
                "the retention policy of table {table} keeps data for {period}, so it would refuse data created on {oldest}"
            );
            return Err(Error::permanent(message).with_fix(format!("{alter} retention softdelete = {days}d")));
        }
        let Some(merge) = policy("merge").await else { return Ok(()) };
        let lookback = match merge["Lookback"]["Kind"].as_str() {
            Some("All") => Value::Null,
            Some("Custom") => merge["Lookback"]["CustomPeriod"].clone(),
            Some("HotCache") => {
                let span = &policy("caching").await.unwrap_or_default()["DataHotSpan"];
                span.get("Value").unwrap_or(span).clone()
            }
            _ => DEFAULT_LOOKBACK.into(),
        };
        if let Some(period) = lookback.as_str().filter(is_short) {
            tracing::warn!(
                "the merge policy of table {table} has a Lookback of {period}, so data created on {oldest} is never \
                 merged and stays slow to query; to fix it, run: {alter} merge \
                 '{{\"Lookback\":{{\"Kind\":\"Custom\",\"CustomPeriod\":\"{days}.00:00:00\"}}}}'"
            );
        }
        Ok(())
    }

    /// The table's own, or else its database's, or else null.
    async fn policy(&self, database: &str, table: &str, kind: &str) -> Result<Value, Error> {
        for (entity, name) in [("table", table), ("database", database)] {
            let listing =
                self.execute(database, &format!(".show {entity} {} policy {kind}", quote_name(name))).await?;
            let policy = listing.first_text("Policy").and_then(|json| serde_json::from_str(&json).ok());
            if let Some(policy @ Value::Object(_)) = policy {
                return Ok(policy);
            }
        }
        Ok(Value::Null)
    }
}
