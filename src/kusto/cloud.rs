//! Which hosts may be shown a token, and where a cluster's users sign in.

use serde::Deserialize;
use url::Url;

use super::endpoint::{engine_name, is_confidential, is_loopback, origin};
use super::{Endpoint, Error};

const PUBLIC_RESOURCE: &str = "https://kusto.kusto.windows.net";
pub(super) const PUBLIC_LOGIN: &str = "https://login.microsoftonline.com";
/// The application through which Kusto's own tools sign people in.
const PUBLIC_CLIENT_ID: &str = "db662dc1-0cfe-4e1c-a843-19a68e65be58";

struct Cloud {
    login: &'static str,
    suffixes: &'static [&'static str],
}

/// The public cloud comes first.
static CLOUDS: [Cloud; 8] = [
    Cloud {
        login: PUBLIC_LOGIN,
        suffixes: &[
            ".kusto.windows.net",
            ".kustomfa.windows.net",
            ".kustodev.windows.net",
            ".kusto.azuresynapse.net",
            ".kusto.fabric.microsoft.com",
            ".kusto.data.microsoft.com",
        ],
    },
    Cloud {
        login: "https://login.microsoftonline.us",
        suffixes: &[".kusto.usgovcloudapi.net", ".kustomfa.usgovcloudapi.net", ".kusto.fabric.microsoft.us"],
    },
    Cloud {
        login: "https://login.partner.microsoftonline.cn",
        suffixes: &[".kusto.chinacloudapi.cn", ".kustomfa.chinacloudapi.cn", ".kusto.azuresynapse.azure.cn"],
    },
    Cloud {
        login: "https://login.microsoftonline.eaglex.ic.gov",
        suffixes: &[".kusto.core.eaglex.ic.gov", ".kustomfa.core.eaglex.ic.gov"],
    },
    Cloud {
        login: "https://login.microsoftonline.microsoft.scloud",
        suffixes: &[".kusto.core.microsoft.scloud", ".kustomfa.core.microsoft.scloud"],
    },
    Cloud {
        login: "https://login.sovcloud-identity.fr",
        suffixes: &[".kusto.sovcloud-api.fr", ".kustomfa.sovcloud-api.fr", ".kusto.fabric.sovcloud-api.fr"],
    },
    Cloud {
        login: "https://login.sovcloud-identity.de",
        suffixes: &[".kusto.sovcloud-api.de", ".kustomfa.sovcloud-api.de", ".kusto.fabric.sovcloud-api.de"],
    },
    Cloud {
        login: "https://login.sovcloud-identity.sg",
        suffixes: &[".kusto.sovcloud-api.sg", ".kustomfa.sovcloud-api.sg"],
    },
];

impl Endpoint {
    /// Whether a token may be sent here. An extra host is a whole name, or a suffix written `*.example.com`.
    pub fn check_trusted(&self, extra_hosts: &[String]) -> Result<(), Error> {
        let extra_hosts: Vec<String> = extra_hosts.iter().map(|extra| extra.to_ascii_lowercase()).collect();
        for url in [self.engine(), self.ingest()] {
            if !is_confidential(url) {
                let origin = url.origin().ascii_serialization();
                return Err(Error::permanent(format!(
                    "{origin} would carry a token in the clear: use https"
                )));
            }
            let host = url.host_str().unwrap_or_default();
            let is_listed = extra_hosts.iter().any(|extra| {
                match extra.strip_prefix('*').filter(|suffix| suffix.starts_with('.')) {
                    Some(suffix) => host.ends_with(suffix),
                    // Either of a cluster's two names stands for both.
                    None => engine_name(host) == engine_name(extra),
                }
            });
            if !(is_loopback(url) || is_listed || cloud_of(url).is_some()) {
                return Err(Error::permanent(format!(
                    "{host} is not a known Kusto host, so it gets no token: check the endpoint, or add it to trusted_hosts"
                )));
            }
        }
        Ok(())
    }

    fn cloud(&self) -> Option<&'static Cloud> {
        cloud_of(self.engine())
    }
}

fn cloud_of(url: &Url) -> Option<&'static Cloud> {
    let host = url.domain()?;
    CLOUDS.iter().find(|cloud| cloud.suffixes.iter().any(|suffix| host.ends_with(suffix)))
}

/// The origin of an identity service that the user has chosen. Azure's own tools also take a bare host name.
pub(super) fn parse_authority(text: &str) -> Result<String, Error> {
    let url = if text.contains("://") { origin(text) } else { origin(&format!("https://{text}")) };
    url.filter(|url| url.scheme() == "https").map(|url| url.origin().ascii_serialization()).ok_or_else(|| {
        Error::permanent(format!("the authority host must be an https URL, such as {}", CLOUDS[0].login))
    })
}

/// Applications and managed identities can be given only a resource's default scope.
pub(super) fn check_scope(scope: &str) -> Result<(), Error> {
    if scope.ends_with("/.default") && !scope.contains(char::is_whitespace) {
        return Ok(());
    }
    Err(Error::permanent(
        "`scope` must be one resource with /.default after it, such as CLUSTER_URL/.default",
    ))
}

/// What a cluster publishes about signing in to it.
#[derive(Default, Deserialize)]
pub(super) struct Metadata {
    #[serde(rename = "AzureAD")]
    entra: Option<EntraMetadata>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct EntraMetadata {
    login_endpoint: String,
    #[serde(default)]
    login_mfa_required: bool,
    kusto_service_resource_id: String,
    kusto_client_app_id: Option<String>,
}

impl Metadata {
    pub fn client_id(&self) -> &str {
        self.entra.as_ref().and_then(|entra| entra.kusto_client_app_id.as_deref()).unwrap_or(PUBLIC_CLIENT_ID)
    }

    pub fn scope(&self, endpoint: &Endpoint) -> String {
        let resource = match &self.entra {
            Some(entra) if entra.login_mfa_required => {
                entra.kusto_service_resource_id.replace(".kusto.", ".kustomfa.")
            }
            Some(entra) => entra.kusto_service_resource_id.clone(),
            // Only the public cloud's shared resource is well known; a cluster's own URL serves anywhere.
            None if endpoint.cloud().is_some_and(|cloud| cloud.login != CLOUDS[0].login) => endpoint.key(),
            None => PUBLIC_RESOURCE.to_owned(),
        };
        format!("{}/.default", resource.trim_end_matches('/'))
    }

    /// Where secrets are sent, so a cluster may only choose among the known ones, and not another cloud's.
    pub fn login(&self, endpoint: &Endpoint) -> Result<&'static str, Error> {
        let allowed = endpoint.cloud().map_or(&CLOUDS[..], std::slice::from_ref);
        let Some(entra) = &self.entra else {
            return Ok(allowed[0].login);
        };
        let named = entra.login_endpoint.trim_end_matches('/');
        let found = allowed.iter().find(|cloud| cloud.login.eq_ignore_ascii_case(named));
        found.map(|cloud| cloud.login).ok_or_else(|| {
            Error::permanent(format!(
                "{endpoint} asks for sign-in at {named}, which is not trusted: set `authority_host` if it is right"
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn endpoint(text: &str) -> Endpoint {
        Endpoint::parse(text).unwrap()
    }

    fn metadata(login: &str, is_mfa_required: bool) -> Metadata {
        let entra = json!({
            "LoginEndpoint": login,
            "LoginMfaRequired": is_mfa_required,
            "KustoServiceResourceId": PUBLIC_RESOURCE,
        });
        serde_json::from_value(json!({"AzureAD": entra, "dSTS": {}})).unwrap()
    }

    #[test]
    fn only_known_listed_and_loopback_hosts_are_trusted() {
        let extra = ["ADX.corp.example".to_owned(), "*.lab.example".to_owned()];
        for (url, is_trusted) in [
            ("https://c.westus.KUSTO.windows.net", true),
            ("https://ingest-trd-1.z2.kusto.fabric.microsoft.com", true),
            ("http://127.0.0.1:8080", true),
            ("https://adx.corp.example", true),
            ("https://a.lab.example", true),
            ("http://c.westus.kusto.windows.net", false),
            ("http://adx.corp.example", false),
            ("https://notkusto.windows.net", false),
            ("https://c.kusto.windows.net.example", false),
            ("https://c.kusto.windows.net@other.example", false),
            ("https://other.adx.corp.example", false),
            ("https://alab.example", false),
        ] {
            assert_eq!(endpoint(url).check_trusted(&extra).is_ok(), is_trusted, "{url}");
        }
    }

    #[test]
    fn a_separate_ingestion_host_is_judged_by_itself() {
        let extra = ["dm.corp.example".to_owned()];
        for (url, is_trusted) in [
            ("https://private-ingest-c.westus.kusto.windows.net", true),
            ("https://dm.corp.example", true),
            ("http://dm.corp.example", false),
            ("https://other.example", false),
        ] {
            let split = endpoint("https://c.westus.kusto.windows.net").with_ingest(url).unwrap();
            assert_eq!(split.check_trusted(&extra).is_ok(), is_trusted, "{url}");
        }
        let unlisted_engine = endpoint("https://other.example").with_ingest("https://dm.corp.example");
        assert!(unlisted_engine.unwrap().check_trusted(&extra).is_err());
    }

    #[test]
    fn each_cloud_signs_in_at_its_own_service() {
        for (url, login) in [
            ("https://c.westus.kusto.windows.net", "https://login.microsoftonline.com"),
            ("https://trd-1.z2.kusto.fabric.microsoft.com", "https://login.microsoftonline.com"),
            ("https://c.usgovvirginia.kusto.usgovcloudapi.net", "https://login.microsoftonline.us"),
            (
                "https://ingest-c.chinaeast2.kusto.chinacloudapi.cn",
                "https://login.partner.microsoftonline.cn",
            ),
        ] {
            assert_eq!(Metadata::default().login(&endpoint(url)).unwrap(), login);
            assert_eq!(metadata(login, false).login(&endpoint(url)).unwrap(), login);
        }
    }

    #[test]
    fn a_cluster_cannot_send_secrets_outside_its_cloud() {
        let public = endpoint("https://c.westus.kusto.windows.net");
        let local = endpoint("http://localhost");
        let government = metadata("https://login.microsoftonline.us/", false);
        assert_eq!(government.login(&local).unwrap(), "https://login.microsoftonline.us");
        assert!(government.login(&public).is_err());
        assert!(metadata("https://login.example", false).login(&local).is_err());
    }

    #[test]
    fn the_scope_follows_the_metadata_or_else_the_cloud() {
        let public = endpoint("https://c.westus.kusto.windows.net");
        let china = endpoint("https://c.kusto.chinacloudapi.cn");
        let unpublished = Metadata::default();
        assert_eq!(metadata("", true).scope(&public), "https://kusto.kustomfa.windows.net/.default");
        assert_eq!(unpublished.scope(&public), "https://kusto.kusto.windows.net/.default");
        assert_eq!(unpublished.scope(&china), "https://c.kusto.chinacloudapi.cn/.default");
    }
}
