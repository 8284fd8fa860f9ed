//! The `azure_identity` credential for each kind of ours.

use std::sync::Arc;

use azure_core::cloud::CustomConfiguration;
use azure_core::credentials::{Secret, TokenCredential};
use azure_core::error::ErrorKind;
use azure_core::http::{ClientMethodOptions, ClientOptions, HttpClient, RetryOptions, Transport};
use azure_identity::{
    AzureCliCredential, AzureCliCredentialOptions, ClientAssertion, ClientAssertionCredential,
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    ManagedIdentityCredential, ManagedIdentityCredentialOptions, UserAssignedId, WorkloadIdentityCredential,
    WorkloadIdentityCredentialOptions,
};
use jiff::Timestamp;
use secrecy::ExposeSecret;

use super::transport::Shell;
use crate::config::CertificateFiles;
use crate::kusto::Credentials;
use crate::kusto::certificate::Certificate;

/// `login` is the identity service's origin. Only an application's credentials use it.
pub(super) fn token_source(
    credentials: Credentials,
    login: &str,
    transport: Arc<dyn HttpClient>,
) -> azure_core::Result<Arc<dyn TokenCredential>> {
    let mut cloud = CustomConfiguration::default();
    cloud.authority_host = login.to_owned();
    let client_options = ClientOptions {
        cloud: Some(Arc::new(cloud.into())),
        transport: Some(Transport::new(transport)),
        retry: RetryOptions::none(),
        ..Default::default()
    };
    Ok(match credentials {
        Credentials::ClientSecret { tenant_id, client_id, secret } => {
            let secret = Secret::new(secret.expose_secret().to_owned());
            let options = ClientSecretCredentialOptions { client_options };
            ClientSecretCredential::new(&tenant_id, client_id, secret, Some(options))?
        }
        Credentials::Certificate { tenant_id, client_id, files } => {
            let token_url = format!("{login}/{tenant_id}/oauth2/v2.0/token");
            let signer = Signer { files, client_id: client_id.clone(), token_url };
            let options = ClientAssertionCredentialOptions { client_options };
            ClientAssertionCredential::new(tenant_id, client_id, signer, Some(options))?
        }
        Credentials::ManagedIdentity { client_id } => {
            let user_assigned_id = client_id.map(UserAssignedId::ClientId);
            let options = ManagedIdentityCredentialOptions { user_assigned_id, client_options };
            ManagedIdentityCredential::new(Some(options))?
        }
        Credentials::WorkloadIdentity { tenant_id, client_id, token_file } => {
            WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
                credential_options: ClientAssertionCredentialOptions { client_options },
                client_id: Some(client_id),
                tenant_id: Some(tenant_id),
                token_file_path: Some(token_file),
            }))?
        }
        Credentials::AzureCli { tenant_id } => AzureCliCredential::new(Some(AzureCliCredentialOptions {
            tenant_id,
            executor: Some(Arc::new(Shell)),
            ..Default::default()
        }))?,
        Credentials::Ambient | Credentials::Token(_) | Credentials::User(_) => {
            unreachable!("the library has no part in these")
        }
    })
}

/// Reads the files for each assertion, so that a renewed certificate needs no restart.
#[derive(Clone, Debug)]
struct Signer {
    files: CertificateFiles,
    client_id: String,
    token_url: String,
}

#[async_trait::async_trait]
impl ClientAssertion for Signer {
    async fn secret(&self, _: Option<ClientMethodOptions<'_>>) -> azure_core::Result<String> {
        let Self { files, client_id, token_url } = self.clone();
        let sign = move || Certificate::read(&files)?.assertion(&client_id, &token_url, Timestamp::now());
        let signed = tokio::task::spawn_blocking(sign).await.map_err(std::io::Error::from)?;
        signed.map_err(|error| azure_core::Error::new(ErrorKind::Credential, error))
    }
}
