//! How a target's blobs are ingested.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::Span;

const BACKOFF_LIMITS: RangeInclusive<Duration> = Duration::from_secs(10)..=Retry::LONGEST_WAIT;

/// Which verdicts the service reports on queued blobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportLevel {
    #[default]
    FailuresAndSuccesses,
    FailuresOnly,
    #[serde(alias = "do_not_report")]
    #[schemars(extend("aliases" = ["do_not_report"]))]
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportMethod {
    #[default]
    Table,
    Queue,
    #[serde(alias = "both")]
    #[schemars(extend("aliases" = ["both"]))]
    QueueAndTable,
}

/// When a streaming request is made again.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Retry {
    /// Lets a reply's `Retry-After` replace the wait.
    pub honor_retry_after: bool,
    /// Retried whatever the reply says, as 429 always is.
    pub status_codes: Vec<u16>,
    /// Whether a request that may have been ingested is made again.
    pub timeouts: bool,
    /// The wait after the first failure.
    pub first_wait: Span,
    /// How much each wait grows.
    pub multiplier: f64,
    /// The longest wait, from 10 to 180 s.
    pub limit: Span,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            honor_retry_after: true,
            status_codes: Vec::new(),
            timeouts: true,
            first_wait: Span::seconds(1),
            multiplier: 2.0,
            limit: Span::seconds(10),
        }
    }
}

impl Retry {
    /// Also the longest `Retry-After` that is honoured.
    pub const LONGEST_WAIT: Duration = Duration::from_secs(180);

    pub(super) fn check(&self) -> Result<(), String> {
        let faults = [
            (!BACKOFF_LIMITS.contains(&self.limit.0), "`retry.limit` must be from 10s to 180s"),
            (
                self.first_wait.0.is_zero() || self.first_wait.0 > self.limit.0,
                "`retry.first_wait` must be more than 0, and at most `retry.limit`",
            ),
            (!(1.0..=20.0).contains(&self.multiplier), "`retry.multiplier` must be from 1 to 20"),
            (
                self.status_codes.iter().any(|status| !(300..600).contains(status)),
                "`retry.status_codes` must be from 300 to 599",
            ),
        ];
        first(faults).map_or(Ok(()), |fault| Err(fault.to_owned()))
    }
}

/// The ingestion mapping by which the service reads a blob.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum MappingChoice {
    /// The name of one that the cluster holds.
    Stored(String),
    /// A JSON array.
    Inline(String),
}

impl<'de> Deserialize<'de> for MappingChoice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let is_json = |text: &str| text.trim_start().starts_with(['[', '{']);
        let value = match Value::deserialize(deserializer)? {
            Value::String(text) if is_json(&text) => serde_json::from_str(&text)
                .map_err(|error| de::Error::custom(format!("the mapping is not valid JSON: {error}")))?,
            value => value,
        };
        match value {
            Value::String(name) if !name.is_empty() => Ok(Self::Stored(name)),
            Value::Array(_) => Ok(Self::Inline(value.to_string())),
            _ => Err(de::Error::custom("expected the name of a stored mapping, or a list of columns")),
        }
    }
}

/// The keys that concern only whoever calls the cluster.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct IngestionConfig {
    /// Sends a blob again if its post was cut off and it has no verdict for this long. If unset 45 min, or 2 s on `local`.
    pub resend_after: Option<Span>,

    /// Tags each blob with its id, so that the service drops a second copy.
    pub exactly_once: bool,
    /// Tags for the extents, with any `drop-by:` or `ingest-by:` written out.
    pub extent_tags: Vec<String>,
    /// A blob is skipped if its table has an `ingest-by:` tag with one of these values.
    pub ingest_if_not_exists: Vec<String>,
    /// Has the service keep the uploaded blob.
    pub retain_blob_on_success: bool,
    /// Which verdicts the service reports. `failures_and_successes` if unset.
    pub report_level: Option<ReportLevel>,
    /// Where verdicts are read. `table` if unset.
    pub report_method: Option<ReportMethod>,
    /// With reports of failures only, how long a blob is kept in case one comes.
    pub failure_wait: Option<Span>,
    /// Other ingestion properties, sent as text.
    pub additional_properties: BTreeMap<String, String>,
    /// Goes before the extension of each blob's name.
    pub blob_name_suffix: Option<String>,
    /// How many blocks of one blob are uploaded at once.
    pub parallel_parts: Option<NonZeroUsize>,

    /// When a streaming request is made again.
    pub retry: Option<Retry>,
    /// Queues a blob that cannot be streamed. On if unset.
    pub fallback_to_queued: Option<bool>,
    /// A blob that has waited this long to be streamed is queued instead.
    pub fallback_after: Option<Span>,
}

impl IngestionConfig {
    pub fn falls_back(&self) -> bool {
        self.fallback_to_queued != Some(false)
    }

    /// What these settings give up, to be said at the start.
    pub fn caveats(&self) -> impl Iterator<Item = &'static str> {
        let suppresses_itself = (self.extent_tags.iter().filter_map(|tag| tag.strip_prefix("ingest-by:")))
            .any(|value| self.ingest_if_not_exists.iter().any(|other| other == value));
        let caveats = [
            (
                self.report_level == Some(ReportLevel::None),
                "with `report_level: none` no queued blob is confirmed: it is deleted here once its message is \
                 posted, and is lost if the cluster then refuses it",
            ),
            (
                self.report_level == Some(ReportLevel::FailuresOnly),
                "with `report_level: failures_only` no queued blob is confirmed: it is deleted here after \
                 `failure_wait`, and is lost if the cluster refuses it later or never sees it",
            ),
            (
                self.report_method == Some(ReportMethod::Queue),
                "with `report_method: queue` any other client of the cluster can take a blob's report, which is \
                 then never confirmed: `table` is safer",
            ),
            (
                suppresses_itself,
                "`ingest_if_not_exists` names one of the `extent_tags`, so a table takes one blob and skips all \
                 later ones: to have each blob ingested once, use `exactly_once: true` instead",
            ),
        ];
        caveats.into_iter().filter_map(|(holds, caveat)| holds.then_some(caveat))
    }
}

/// The text of the first case that holds.
pub(super) fn first<const N: usize>(cases: [(bool, &str); N]) -> Option<&str> {
    cases.into_iter().find_map(|(holds, text)| holds.then_some(text))
}
