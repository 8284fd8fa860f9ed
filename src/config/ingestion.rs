//! How a target's blobs are ingested.

use std::ops::RangeInclusive;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::{Format, Mode, Properties, Span};
use crate::limits;

const PARALLEL_PARTS: usize = 10;
const SUFFIX_CHARS: usize = 64;
const BACKOFF_LIMITS: RangeInclusive<Duration> = Duration::from_secs(10)..=Retry::LONGEST_WAIT;

/// Ingestion properties that may not be given freely, and why.
const RESERVED_PROPERTIES: [(&str, &str); 6] = [
    ("authorizationContext", "it is fetched from the cluster"),
    ("format", "use `format`"),
    ("tags", "use `extent_tags`"),
    ("ingestIfNotExists", "use `ingest_if_not_exists`"),
    ("mapping", "use `mapping`"),
    ("ignoreFirstRecord", "blobs have no header, so it would lose a row of each"),
];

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

    fn check(&self) -> Result<(), String> {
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

impl Properties {
    /// How long a blob may stay open.
    pub fn open_time(&self) -> Duration {
        let is_prompt = self.is_local() || self.mode == Mode::Streaming;
        self.max_open_time.unwrap_or(Span::seconds(if is_prompt { 1 } else { 300 })).0
    }

    pub fn falls_back(&self) -> bool {
        self.fallback_to_queued != Some(false)
    }

    /// What these settings give up, to be said at the start.
    pub fn ingestion_caveats(&self) -> impl Iterator<Item = &'static str> {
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

    pub(super) fn check_ingestion(&self) -> Result<(), String> {
        self.check_message()?;
        if self.mode == Mode::Streaming {
            return self.check_streaming();
        }
        let streaming_keys = [
            (self.retry.is_some(), "retry"),
            (self.fallback_to_queued.is_some(), "fallback_to_queued"),
            (self.fallback_after.is_some(), "fallback_after"),
        ];
        first(streaming_keys).map_or(Ok(()), |key| Err(format!("`{key}` needs `mode: streaming`")))
    }

    fn check_message(&self) -> Result<(), String> {
        for key in self.additional_properties.keys() {
            let name = if key.to_ascii_lowercase().contains("mapping") { "mapping" } else { key };
            if let Some((_, why)) = RESERVED_PROPERTIES.iter().find(|(own, _)| own.eq_ignore_ascii_case(name))
            {
                return Err(format!("`additional_properties` cannot set `{key}`: {why}"));
            }
        }
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let is_bad_suffix =
            |suffix: &String| suffix.len() > SUFFIX_CHARS || !suffix.chars().all(is_name_char);
        let mapping_bytes = self.inline_mappings().map(|json| Value::from(json).to_string().len()).max();
        // Tags are JSON inside a JSON string.
        let extras =
            serde_json::json!([self.extent_tags, self.ingest_if_not_exists, self.additional_properties]);
        let extra_bytes = Value::from(extras.to_string()).to_string().len() + mapping_bytes.unwrap_or(0);
        let faults = [
            (
                self.parallel_parts.is_some_and(|parts| parts.get() > PARALLEL_PARTS),
                "`parallel_parts` must be from 1 to 10",
            ),
            (
                self.blob_name_suffix.as_ref().is_some_and(is_bad_suffix),
                "`blob_name_suffix` may have up to 64 of A-Z, a-z, 0-9, `.`, `_` and `-`",
            ),
            (
                self.extent_tags.iter().chain(&self.ingest_if_not_exists).any(String::is_empty),
                "a tag cannot be empty",
            ),
            (
                self.ingest_if_not_exists.iter().any(|value| value.starts_with("ingest-by:")),
                "write the values of `ingest_if_not_exists` without `ingest-by:`",
            ),
            (
                self.report_level == Some(ReportLevel::None) && self.report_method.is_some(),
                "`report_level: none` sends no reports: remove `report_method`",
            ),
            (
                self.failure_wait.is_some() && self.report_level != Some(ReportLevel::FailuresOnly),
                "`failure_wait` needs `report_level: failures_only`",
            ),
            (
                extra_bytes > limits::MESSAGE_EXTRA_BYTES,
                "the mapping, tags and additional properties are too long for a queue message: store the mapping \
                 in the cluster and give its name",
            ),
        ];
        first(faults).map_or(Ok(()), |fault| Err(fault.to_owned()))
    }

    fn check_streaming(&self) -> Result<(), String> {
        let mut formats = self.tables.iter().filter_map(|table| table.format).chain(self.format);
        let impossible = [
            (self.exactly_once, "`exactly_once`, as it takes no tags"),
            (!self.extent_tags.is_empty(), "`extent_tags`"),
            (!self.ingest_if_not_exists.is_empty(), "`ingest_if_not_exists`"),
            (!self.additional_properties.is_empty(), "`additional_properties`"),
            (self.inline_mappings().next().is_some(), "an inline `mapping`, only a stored one's name"),
            (formats.any(|format| format == Format::Parquet), "`format: parquet`"),
            (
                self.max_size.is_some_and(|size| size.0 > limits::SERVICE_STREAM_BYTES),
                "a `max_size` over 4MB",
            ),
        ];
        if let Some(what) = first(impossible) {
            return Err(format!("streaming cannot honour {what}: change that, or use `mode: queued`"));
        }
        let fallback_keys = [
            (self.fallback_after.is_some(), "fallback_after"),
            (self.flush_immediately.is_some(), "flush_immediately"),
            (self.resend_after.is_some(), "resend_after"),
            (self.retain_blob_on_success, "retain_blob_on_success"),
            (self.report_level.is_some(), "report_level"),
            (self.report_method.is_some(), "report_method"),
            (self.blob_name_suffix.is_some(), "blob_name_suffix"),
            (self.parallel_parts.is_some(), "parallel_parts"),
        ];
        if let Some(key) = first(fallback_keys).filter(|_| !self.falls_back()) {
            return Err(format!("`{key}` is for queued blobs, and `fallback_to_queued: false` allows none"));
        }
        self.retry.as_ref().map_or(Ok(()), Retry::check)
    }

    fn inline_mappings(&self) -> impl Iterator<Item = &str> {
        let mappings = self.tables.iter().filter_map(|table| table.mapping.as_ref()).chain(&self.mapping);
        mappings.filter_map(|mapping| match mapping {
            MappingChoice::Inline(json) => Some(json.as_str()),
            MappingChoice::Stored(_) => None,
        })
    }
}

/// The text of the first case that holds.
fn first<const N: usize>(cases: [(bool, &str); N]) -> Option<&str> {
    cases.into_iter().find_map(|(holds, text)| holds.then_some(text))
}
