//! A target's credentials: which of its keys belong together, and what they add up to.

use std::path::PathBuf;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;

use super::expand::Lookup;

/// The value of `auth`. The other keys imply it, except for the Azure CLI and a system-assigned identity.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthMethod {
    ClientSecret,
    Certificate,
    ManagedIdentity,
    WorkloadIdentity,
    AzureCli,
    Token,
}

#[derive(Clone, Debug, Default)]
pub enum Credentials {
    /// Nothing on loopback. Elsewhere the `AZURE_*` variables if they are set, else managed identity.
    #[default]
    Ambient,
    /// A ready bearer token, which is never renewed.
    Token(SecretString),
    ClientSecret {
        tenant_id: String,
        client_id: String,
        secret: SecretString,
    },
    Certificate {
        tenant_id: String,
        client_id: String,
        files: CertificateFiles,
    },
    /// The machine's own identity, or the user-assigned one with this client id.
    ManagedIdentity {
        client_id: Option<String>,
    },
    /// A federated token that Kubernetes keeps fresh in a file.
    WorkloadIdentity {
        tenant_id: String,
        client_id: String,
        token_file: PathBuf,
    },
    /// Whoever has run `az login`.
    AzureCli {
        tenant_id: Option<String>,
    },
    User(UserSignIn),
}

/// A person, who is asked to sign in.
#[derive(Clone, Debug, Default)]
pub struct UserSignIn {
    pub tenant_id: Option<String>,
    /// The application that asks, if it is not Kusto's own.
    pub client_id: Option<String>,
    pub user_name: Option<String>,
    /// Even where a browser could be opened.
    pub uses_device_code: bool,
}

#[derive(Clone, Debug)]
pub struct CertificateFiles {
    /// PEM or PKCS#12.
    pub certificate: PathBuf,
    /// PEM, if the key is not beside the certificate.
    pub key: Option<PathBuf>,
    pub password: Option<SecretString>,
    /// For an application that trusts a subject and issuer rather than one certificate.
    pub sends_chain: bool,
}

impl AuthMethod {
    fn name(self) -> &'static str {
        match self {
            Self::ClientSecret => "a client secret",
            Self::Certificate => "a certificate",
            Self::ManagedIdentity => "managed identity",
            Self::WorkloadIdentity => "workload identity",
            Self::AzureCli => "the Azure CLI",
            Self::Token => "a ready token",
        }
    }

    fn takes(self, key: &str) -> bool {
        let is_application = matches!(self, Self::ClientSecret | Self::Certificate | Self::WorkloadIdentity);
        match key {
            "auth" => true,
            "scope" => self != Self::Token,
            "authority_host" => is_application,
            "tenant_id" => is_application || self == Self::AzureCli,
            "client_id" => is_application || self == Self::ManagedIdentity,
            "client_secret" => self == Self::ClientSecret,
            "federated_token_file" => self == Self::WorkloadIdentity,
            "token" => self == Self::Token,
            _ => self == Self::Certificate,
        }
    }
}

impl Credentials {
    /// What they are, in words that follow "signing in with".
    pub fn name(&self) -> &'static str {
        let method = match self {
            Self::Ambient => return "no credentials",
            Self::User(_) => return "a user's account",
            Self::Token(_) => AuthMethod::Token,
            Self::ClientSecret { .. } => AuthMethod::ClientSecret,
            Self::Certificate { .. } => AuthMethod::Certificate,
            Self::ManagedIdentity { .. } => AuthMethod::ManagedIdentity,
            Self::WorkloadIdentity { .. } => AuthMethod::WorkloadIdentity,
            Self::AzureCli { .. } => AuthMethod::AzureCli,
        };
        method.name()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CredentialKeys {
    /// The kind of credentials, if the other keys do not imply it.
    pub auth: Option<AuthMethod>,
    /// The application's tenant.
    pub tenant_id: Option<String>,
    /// An application, or a user-assigned managed identity.
    pub client_id: Option<String>,
    /// The application's secret.
    #[schemars(with = "Option<String>")]
    pub client_secret: Option<SecretString>,
    /// A PEM or PKCS#12 file.
    pub certificate: Option<PathBuf>,
    /// A PEM file, if `certificate` does not hold the key.
    pub certificate_key: Option<PathBuf>,
    /// For an encrypted certificate or key.
    #[schemars(with = "Option<String>")]
    pub certificate_password: Option<SecretString>,
    /// For an application that trusts a subject and issuer rather than one certificate.
    pub send_certificate_chain: bool,
    /// The token file of a workload identity.
    pub federated_token_file: Option<PathBuf>,
    /// A ready bearer token.
    #[schemars(with = "Option<String>")]
    pub token: Option<SecretString>,
    /// What a token is asked for. The cluster's own choice if unset.
    pub scope: Option<String>,
    /// Where an application signs in. `AZURE_AUTHORITY_HOST`, or the cluster's cloud, if unset.
    pub authority_host: Option<String>,
}

impl CredentialKeys {
    /// Fails if a key is missing, or would go unused.
    pub fn credentials(&self) -> Result<Credentials, String> {
        let Some(method) = self.auth_method()? else { return Ok(Credentials::Ambient) };
        let name = method.name();
        if let Some(key) = self.set_keys().find(|key| !method.takes(key)) {
            return Err(format!("signing in with {name} does not use `{key}`: remove it, or set `auth`"));
        }
        let missing = |key: &str| format!("signing in with {name} needs `{key}`");
        let tenant_id = || self.tenant_id.clone().ok_or_else(|| missing("tenant_id"));
        let client_id = || self.client_id.clone().ok_or_else(|| missing("client_id"));
        Ok(match method {
            AuthMethod::Token => Credentials::Token(self.token.clone().ok_or_else(|| missing("token"))?),
            AuthMethod::ClientSecret => Credentials::ClientSecret {
                tenant_id: tenant_id()?,
                client_id: client_id()?,
                secret: self.client_secret.clone().ok_or_else(|| missing("client_secret"))?,
            },
            AuthMethod::Certificate => Credentials::Certificate {
                tenant_id: tenant_id()?,
                client_id: client_id()?,
                files: CertificateFiles {
                    certificate: self.certificate.clone().ok_or_else(|| missing("certificate"))?,
                    key: self.certificate_key.clone(),
                    password: self.certificate_password.clone(),
                    sends_chain: self.send_certificate_chain,
                },
            },
            AuthMethod::WorkloadIdentity => Credentials::WorkloadIdentity {
                tenant_id: tenant_id()?,
                client_id: client_id()?,
                token_file: self
                    .federated_token_file
                    .clone()
                    .ok_or_else(|| missing("federated_token_file"))?,
            },
            AuthMethod::ManagedIdentity => Credentials::ManagedIdentity { client_id: self.client_id.clone() },
            AuthMethod::AzureCli => Credentials::AzureCli { tenant_id: self.tenant_id.clone() },
        })
    }

    fn auth_method(&self) -> Result<Option<AuthMethod>, String> {
        let implied = self.set_keys().find_map(|key| match key {
            "token" => Some(AuthMethod::Token),
            "client_secret" => Some(AuthMethod::ClientSecret),
            "federated_token_file" => Some(AuthMethod::WorkloadIdentity),
            _ => key.contains("certificate").then_some(AuthMethod::Certificate),
        });
        match self.auth.or(implied) {
            // Managed identity takes no tenant, so this is an application whose secret was left out.
            None if self.tenant_id.is_some() => Err(
                "`tenant_id` needs `client_secret`, `certificate` or `auth`; for managed identity, remove it"
                    .into(),
            ),
            None => Ok(self.client_id.is_some().then_some(AuthMethod::ManagedIdentity)),
            method => Ok(method),
        }
    }

    /// Those that are set.
    pub(super) fn set_keys(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("auth", self.auth.is_some()),
            ("tenant_id", self.tenant_id.is_some()),
            ("client_id", self.client_id.is_some()),
            ("client_secret", self.client_secret.is_some()),
            ("certificate", self.certificate.is_some()),
            ("certificate_key", self.certificate_key.is_some()),
            ("certificate_password", self.certificate_password.is_some()),
            ("send_certificate_chain", self.send_certificate_chain),
            ("federated_token_file", self.federated_token_file.is_some()),
            ("token", self.token.is_some()),
            ("scope", self.scope.is_some()),
            ("authority_host", self.authority_host.is_some()),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key))
    }

    /// `ADXFLOW_TOKEN` replaces the file's credentials, and workload identity fills its gaps from the pod's variables.
    pub(super) fn take_variables(&mut self, variable: Lookup) {
        if let Some(token) = variable("ADXFLOW_TOKEN").filter(|token| !token.is_empty()) {
            *self = Self { token: Some(token.into()), ..Self::default() };
        }
        self.take_pod_variables(variable);
    }

    pub(super) fn take_pod_variables(&mut self, variable: Lookup) {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        if self.auth_method() == Ok(Some(AuthMethod::WorkloadIdentity)) {
            self.tenant_id = self.tenant_id.take().or_else(|| variable("AZURE_TENANT_ID"));
            self.client_id = self.client_id.take().or_else(|| variable("AZURE_CLIENT_ID"));
            let mounted = || variable("AZURE_FEDERATED_TOKEN_FILE").map(PathBuf::from);
            self.federated_token_file = self.federated_token_file.take().or_else(mounted);
        }
    }

    /// Whether the config or the environment says who to be, which a run on the embedded cluster would not.
    pub(super) fn has_credentials(&self, variable: Lookup) -> bool {
        let proofs = ["AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PATH"];
        self.set_keys().next().is_some() || proofs.into_iter().any(|name| variable(name).is_some())
    }
}
