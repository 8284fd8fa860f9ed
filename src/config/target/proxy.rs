//! The keys of a target that hands its blobs to another adxflow, which holds the credentials.

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use super::cluster::ClusterConfig;
use super::http::HttpOptions;

#[derive(Clone, Debug)]
pub struct ProxyConfig {
    pub url: String,
    pub token: SecretString,
    pub allows_http: bool,
    /// The cluster at which the blobs are meant to end up.
    pub endpoint: Option<String>,
    pub http: HttpOptions,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct ProxyKeys {
    /// Another adxflow's `proxy` source, which takes the blobs and holds the credentials.
    pub function_app: Option<String>,
    /// That proxy's `token`.
    #[schemars(with = "Option<String>")]
    pub function_token: Option<SecretString>,
    /// Allows plain http to a proxy that is not on loopback.
    pub function_allow_http: bool,
}

impl ProxyKeys {
    /// `None` if they name no proxy. With one, every key of `cluster` that only the proxy could honour is refused.
    pub fn config(self, cluster: &ClusterConfig, has_mapping: bool) -> Result<Option<ProxyConfig>, String> {
        let Some(url) = self.function_app else {
            let is_stray = self.function_token.is_some() || self.function_allow_http;
            let message = "`function_token` and `function_allow_http` need `function_app`, the proxy's URL";
            return if is_stray { Err(message.into()) } else { Ok(None) };
        };
        let token = self
            .function_token
            .ok_or("`function_app` needs `function_token`, which is the `token` of the proxy's source")?;
        let ingestion = &cluster.ingestion;
        let delivery = [
            ("ingest_endpoint", cluster.ingest_endpoint.is_some()),
            ("trusted_hosts", !cluster.trusted_hosts.is_empty()),
            ("exactly_once", ingestion.exactly_once),
            ("extent_tags", !ingestion.extent_tags.is_empty()),
            ("ingest_if_not_exists", !ingestion.ingest_if_not_exists.is_empty()),
            ("retain_blob_on_success", ingestion.retain_blob_on_success),
            ("report_level", ingestion.report_level.is_some()),
            ("report_method", ingestion.report_method.is_some()),
            ("additional_properties", !ingestion.additional_properties.is_empty()),
            ("blob_name_suffix", ingestion.blob_name_suffix.is_some()),
            ("parallel_parts", ingestion.parallel_parts.is_some()),
            ("retry", ingestion.retry.is_some()),
            ("fallback_to_queued", ingestion.fallback_to_queued.is_some()),
            ("fallback_after", ingestion.fallback_after.is_some()),
            ("resend_after", ingestion.resend_after.is_some()),
            ("mapping", has_mapping),
        ];
        let delivery = delivery.into_iter().filter_map(|(key, is_set)| is_set.then_some(key));
        if let Some(key) = cluster.credentials.set_keys().chain(delivery).next() {
            return Err(format!(
                "with `function_app` only the proxy calls the cluster: remove `{key}`, or set it there"
            ));
        }
        let (endpoint, http) = (cluster.endpoint.clone(), cluster.http.clone());
        Ok(Some(ProxyConfig { url, token, allows_http: self.function_allow_http, endpoint, http }))
    }
}

impl ProxyConfig {
    pub(super) fn check(&self) -> Result<(), String> {
        let is_plain = self.url.to_ascii_lowercase().starts_with("http:");
        if is_plain && (self.http.http_proxy.is_some() || self.http.ca_file.is_some()) {
            return Err(
                "`http_proxy` and `ca_file` apply only to https, and `function_app` is plain http".into()
            );
        }
        self.http.check()
    }
}
