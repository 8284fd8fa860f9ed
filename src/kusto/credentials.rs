//! Settles which credentials are used, and finds what is wrong with them before any is sent.

use secrecy::ExposeSecret;

use super::certificate::{Certificate, read_file};
use super::{Credentials, Endpoint, Error};
use crate::config::{CertificateFiles, UserSignIn};

impl Credentials {
    /// Replaces `Ambient` with what the environment offers. It remains only on loopback, where it means none.
    pub(super) fn resolve(
        self,
        endpoint: &Endpoint,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        match self {
            Self::Ambient if !endpoint.is_loopback() => Self::from_variables(variable),
            // A token read from a file or a command usually ends in a line break.
            Self::Token(token) => Ok(Self::Token(token.expose_secret().trim().into())),
            given => Ok(given),
        }
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let required = |name| {
            variable(name).ok_or_else(|| {
                Error::permanent(format!("the AZURE_* variables are incomplete: set {name} as well"))
            })
        };
        let (tenant_id, client_id) = (required("AZURE_TENANT_ID"), required("AZURE_CLIENT_ID"));
        Ok(if let Some(secret) = variable("AZURE_CLIENT_SECRET") {
            Self::ClientSecret { tenant_id: tenant_id?, client_id: client_id?, secret: secret.into() }
        } else if let Some(path) = variable("AZURE_CLIENT_CERTIFICATE_PATH") {
            let files = CertificateFiles {
                certificate: path.into(),
                key: None,
                password: variable("AZURE_CLIENT_CERTIFICATE_PASSWORD").map(Into::into),
                sends_chain: variable("AZURE_CLIENT_SEND_CERTIFICATE_CHAIN")
                    .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true")),
            };
            Self::Certificate { tenant_id: tenant_id?, client_id: client_id?, files }
        } else if let Some(path) = variable("AZURE_FEDERATED_TOKEN_FILE") {
            Self::WorkloadIdentity { tenant_id: tenant_id?, client_id: client_id?, token_file: path.into() }
        } else {
            Self::ManagedIdentity { client_id: client_id.ok() }
        })
    }

    /// Reads their files, and opens no connection.
    pub(super) fn check(&self) -> Result<(), Error> {
        match self {
            Self::Ambient | Self::Token(_) | Self::ManagedIdentity { .. } => Ok(()),
            Self::AzureCli { tenant_id } | Self::User(UserSignIn { tenant_id, .. }) => {
                tenant_id.as_deref().map_or(Ok(()), check_tenant)
            }
            Self::ClientSecret { tenant_id, secret, .. } if secret.expose_secret().is_empty() => {
                Err(Error::permanent(format!("the client secret for tenant {tenant_id} is empty")))
            }
            Self::ClientSecret { tenant_id, .. } => check_tenant(tenant_id),
            Self::Certificate { tenant_id, files, .. } => {
                check_tenant(tenant_id).and_then(|()| Certificate::read(files).map(drop))
            }
            Self::WorkloadIdentity { tenant_id, token_file, .. } => {
                check_tenant(tenant_id).and_then(|()| read_file(token_file).map(drop))
            }
        }
    }
}

/// The tenant becomes part of a URL, or an argument of `az`.
fn check_tenant(tenant_id: &str) -> Result<(), Error> {
    let is_valid = tenant_id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && tenant_id.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'));
    if is_valid {
        Ok(())
    } else {
        Err(Error::permanent(
            "the tenant id must be a GUID or a domain name: check `tenant_id` or AZURE_TENANT_ID",
        ))
    }
}

/// An environment variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLUSTER: &str = "https://c.westus.kusto.windows.net";
    const APPLICATION: [&str; 3] = ["AZURE_CLIENT_SECRET", "AZURE_CLIENT_ID", "AZURE_TENANT_ID"];

    fn ambient(url: &str, set: &[&str]) -> Result<Credentials, Error> {
        let variable = |name: &str| set.contains(&name).then(|| name.to_lowercase());
        Credentials::Ambient.resolve(&Endpoint::parse(url).unwrap(), variable)
    }

    #[test]
    fn loopback_ignores_the_environment() {
        assert!(matches!(ambient("http://127.0.0.1:1", &APPLICATION), Ok(Credentials::Ambient)));
    }

    #[test]
    fn variables_come_before_managed_identity() {
        let application = ambient(CLUSTER, &APPLICATION).unwrap();
        assert!(matches!(application, Credentials::ClientSecret { .. }));
        assert!(!format!("{application:?}").contains("azure_client_secret"));

        let pod = ambient(CLUSTER, &["AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_ID", "AZURE_TENANT_ID"]);
        assert!(matches!(pod, Ok(Credentials::WorkloadIdentity { .. })));
        let signer =
            ambient(CLUSTER, &["AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_CLIENT_ID", "AZURE_TENANT_ID"]);
        assert!(matches!(signer, Ok(Credentials::Certificate { .. })));
        let assigned = ambient(CLUSTER, &["AZURE_CLIENT_ID"]);
        assert!(matches!(assigned, Ok(Credentials::ManagedIdentity { client_id: Some(_) })));
        assert!(matches!(ambient(CLUSTER, &[]), Ok(Credentials::ManagedIdentity { client_id: None })));
    }

    #[test]
    fn half_an_application_is_an_error_and_not_another_identity() {
        let error = ambient(CLUSTER, &APPLICATION[..2]).unwrap_err();
        assert!(error.to_string().contains("set AZURE_TENANT_ID"), "{error}");
    }
}
