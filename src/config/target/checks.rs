//! The rules that span several of a target's keys. A key that cannot be honoured is refused at the start.

use serde_json::Value;

use super::kind::TargetKind;
use super::properties::{Mode, Properties};
use crate::config::ingestion::first;
use crate::config::{Format, IngestionConfig, MappingChoice, ReportLevel, Retry, distinct};
use crate::limits;

const PARALLEL_PARTS: usize = 10;
const SUFFIX_CHARS: usize = 64;

/// Ingestion properties that may not be given freely, and why.
const RESERVED_PROPERTIES: [(&str, &str); 6] = [
    ("authorizationContext", "it is fetched from the cluster"),
    ("format", "use `format`"),
    ("tags", "use `extent_tags`"),
    ("ingestIfNotExists", "use `ingest_if_not_exists`"),
    ("mapping", "use `mapping`"),
    ("ignoreFirstRecord", "blobs have no header, so it would lose a row of each"),
];

impl Properties {
    pub(in crate::config) fn check(&self) -> Result<(), String> {
        if self.kind.has_tables() && self.kind.endpoint().is_none() {
            return Err("name its endpoint: a cluster's URL, or `local` for the embedded one".into());
        }
        if self.database().is_none() {
            return Err("name its database with --database or `database`".into());
        }
        let unset = IngestionConfig::default();
        let ingestion = match &self.kind {
            TargetKind::Cluster(cluster) => cluster.check().map(|()| &cluster.ingestion)?,
            TargetKind::Proxy(proxy) => proxy.check().map(|()| &unset)?,
            TargetKind::Folder(_) => &unset,
        };
        if self.schedule()?.is_some() && self.mode != Mode::Queued {
            return Err("streaming sends at once: remove `interval` and `cron`, or use `mode: queued`".into());
        }
        if self.catch_all().is_none() && (self.schema.is_some() || !self.columns.is_empty()) {
            return Err(
                "`schema` and `columns` describe the catch-all table: name it with --table or `table`".into(),
            );
        }
        self.check_encoding()?;
        self.check_ingestion(ingestion)?;
        let tables = self.all_tables();
        if tables.is_empty() && self.mapping.is_some() {
            return Err("`mapping` is for the tables that the config names: add `table` or `tables`".into());
        }
        distinct("table", tables.iter().map(|table| &table.table)).map_err(|error| error.to_string())
    }

    fn check_ingestion(&self, ingestion: &IngestionConfig) -> Result<(), String> {
        self.check_message(ingestion)?;
        if self.mode == Mode::Streaming {
            return self.check_streaming(ingestion);
        }
        let streaming_keys = [
            (ingestion.retry.is_some(), "retry"),
            (ingestion.fallback_to_queued.is_some(), "fallback_to_queued"),
            (ingestion.fallback_after.is_some(), "fallback_after"),
        ];
        first(streaming_keys).map_or(Ok(()), |key| Err(format!("`{key}` needs `mode: streaming`")))
    }

    fn check_message(&self, ingestion: &IngestionConfig) -> Result<(), String> {
        for key in ingestion.additional_properties.keys() {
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
        let extras = serde_json::json!([
            ingestion.extent_tags,
            ingestion.ingest_if_not_exists,
            ingestion.additional_properties
        ]);
        let extra_bytes = Value::from(extras.to_string()).to_string().len() + mapping_bytes.unwrap_or(0);
        let faults = [
            (
                ingestion.parallel_parts.is_some_and(|parts| parts.get() > PARALLEL_PARTS),
                "`parallel_parts` must be from 1 to 10",
            ),
            (
                ingestion.blob_name_suffix.as_ref().is_some_and(is_bad_suffix),
                "`blob_name_suffix` may have up to 64 of A-Z, a-z, 0-9, `.`, `_` and `-`",
            ),
            (
                ingestion.extent_tags.iter().chain(&ingestion.ingest_if_not_exists).any(String::is_empty),
                "a tag cannot be empty",
            ),
            (
                ingestion.ingest_if_not_exists.iter().any(|value| value.starts_with("ingest-by:")),
                "write the values of `ingest_if_not_exists` without `ingest-by:`",
            ),
            (
                ingestion.report_level == Some(ReportLevel::None) && ingestion.report_method.is_some(),
                "`report_level: none` sends no reports: remove `report_method`",
            ),
            (
                ingestion.failure_wait.is_some() && ingestion.report_level != Some(ReportLevel::FailuresOnly),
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

    fn check_streaming(&self, ingestion: &IngestionConfig) -> Result<(), String> {
        let mut formats = self.tables.iter().filter_map(|table| table.format).chain(self.format);
        let impossible = [
            (ingestion.exactly_once, "`exactly_once`, as it takes no tags"),
            (!ingestion.extent_tags.is_empty(), "`extent_tags`"),
            (!ingestion.ingest_if_not_exists.is_empty(), "`ingest_if_not_exists`"),
            (!ingestion.additional_properties.is_empty(), "`additional_properties`"),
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
            (ingestion.fallback_after.is_some(), "fallback_after"),
            (self.flush_immediately.is_some(), "flush_immediately"),
            (ingestion.resend_after.is_some(), "resend_after"),
            (ingestion.retain_blob_on_success, "retain_blob_on_success"),
            (ingestion.report_level.is_some(), "report_level"),
            (ingestion.report_method.is_some(), "report_method"),
            (ingestion.blob_name_suffix.is_some(), "blob_name_suffix"),
            (ingestion.parallel_parts.is_some(), "parallel_parts"),
        ];
        if let Some(key) = first(fallback_keys).filter(|_| !ingestion.falls_back()) {
            return Err(format!("`{key}` is for queued blobs, and `fallback_to_queued: false` allows none"));
        }
        ingestion.retry.as_ref().map_or(Ok(()), Retry::check)
    }

    fn inline_mappings(&self) -> impl Iterator<Item = &str> {
        let mappings = self.tables.iter().filter_map(|table| table.mapping.as_ref()).chain(&self.mapping);
        mappings.filter_map(|mapping| match mapping {
            MappingChoice::Inline(json) => Some(json.as_str()),
            MappingChoice::Stored(_) => None,
        })
    }
}
