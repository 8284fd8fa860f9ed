//! Lists and reads a user's own container or bucket.
//!
//! `object_store` asks the cloud's metadata address when it is given no credentials. So it is always given some,
//! even for anonymous access, and its requests go over our own connections, which follow no redirect.

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AwsCredential};
use object_store::azure::{AzureAccessKey, AzureCredential, MicrosoftAzureBuilder, split_sas};
use object_store::client::{HttpClient, HttpConnector};
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::path::Path;
use object_store::{
    Attribute, ClientOptions, CredentialProvider, GetOptions, GetResult, ObjectMeta, ObjectStore,
    RetryConfig, StaticCredentialProvider,
};
use secrecy::{ExposeSecret, SecretString};

use super::auth::Authenticator;
use super::http::Http;
use super::location::Service;
use super::{Access, Blob, ClientSettings, Credentials, Endpoint, Error, ErrorKind, Location};

const STORAGE_SCOPE: &str = "https://storage.azure.com/.default";
const RETRIES: usize = 5;
/// For one call with its retries.
const PATIENCE: Duration = Duration::from_secs(180);

trait Store: ObjectStore + PaginatedListStore {}
impl<T: ObjectStore + PaginatedListStore> Store for T {}

/// Who reads a container whose URL holds no credentials.
#[derive(Clone, Debug)]
pub struct Reader {
    pub credentials: Credentials,
    pub authority_host: Option<String>,
}

pub struct Container {
    pub location: Location,
    store: Box<dyn Store>,
    identity: Option<Arc<Authenticator>>,
}

#[derive(Debug)]
pub struct Object {
    pub name: String,
    pub bytes: u64,
    /// Changes when the content does.
    pub version: String,
    /// By lower-case name. A listing has none.
    pub metadata: HashMap<String, String>,
}

impl Container {
    /// Signs `reader` in, and opens no other connection.
    pub async fn open(location: Location, reader: Option<Reader>) -> Result<Self, Error> {
        let settings = ClientSettings::new(Endpoint::parse(&location.address)?);
        let http = Arc::new(Http::new(settings.timeout, settings.network.clone()));
        let mut identity = None;
        if let Some(Reader { credentials, authority_host }) = reader {
            if !location.may_be_sent_a_token() {
                let message =
                    format!("{} is not Azure Storage, so it gets no token: give its key", location.address);
                return Err(Error::permanent(message));
            }
            let settings = ClientSettings { credentials, authority_host, ..settings };
            let authenticator = Authenticator::for_resource(settings, STORAGE_SCOPE, http.clone())?;
            authenticator.token().await?;
            identity = Some(Arc::new(authenticator));
        }
        let connector = Connector(http.client(&location.origin).await?.clone());
        let store = build(&location, identity.clone(), connector).map_err(|error| {
            Error::permanent(location.without_key(&format!("cannot open {}: {error}", location.address)))
        })?;
        Ok(Self { location, store, identity })
    }

    /// One page of the names that start with `prefix`, and the token of the next.
    pub async fn list(
        &self,
        prefix: &str,
        page_token: Option<String>,
    ) -> Result<(Vec<Object>, Option<String>), Error> {
        let options = PaginatedListOptions { page_token, ..Default::default() };
        let page =
            self.call(self.store.list_paginated(Some(prefix).filter(|text| !text.is_empty()), options)).await;
        let page = page.map_err(|error| error.during(format_args!("listing {}", self.location.address)))?;
        Ok((page.result.objects.into_iter().map(Object::from).collect(), page.page_token))
    }

    pub async fn describe(&self, name: &str) -> Result<Object, Error> {
        let GetResult { meta, attributes, .. } = self.get(name, true).await?;
        let metadata = attributes.iter().filter_map(|(key, value)| match key {
            Attribute::Metadata(name) => Some((name.to_ascii_lowercase(), value.to_string())),
            _ => None,
        });
        Ok(Object { metadata: metadata.collect(), ..meta.into() })
    }

    pub async fn download(&self, name: &str, mut file: impl Write) -> Result<(), Error> {
        let mut pieces = self.get(name, false).await?.into_stream();
        while let Some(piece) = self.call(pieces.try_next()).await? {
            file.write_all(&piece)
                .map_err(|error| Error::transient(format!("cannot store {name}: {error}")))?;
        }
        Ok(())
    }

    /// How the cluster is to read a blob: as the managed identity of its own that is named, or else as we do.
    pub async fn reference(&self, name: &str, cluster_identity: Option<&str>) -> Result<Blob, Error> {
        let suffix = match (cluster_identity, &self.identity) {
            (Some(id), _) => format!(";managed_identity={id}").into(),
            (None, Some(identity)) if !matches!(self.location.access, Access::ManagedIdentity) => {
                format!(";token={}", token(identity).await?.expose_secret()).into()
            }
            (None, _) => self.location.suffix.clone(),
        };
        Ok(Blob::Foreign { address: self.location.url_of(name), suffix })
    }

    async fn get(&self, name: &str, head: bool) -> Result<GetResult, Error> {
        let get = async {
            self.store.get_opts(&Path::parse(name)?, GetOptions { head, ..Default::default() }).await
        };
        self.call(get)
            .await
            .map_err(|error| error.during(format_args!("reading {}", self.location.url_of(name))))
    }

    async fn call<T>(&self, call: impl Future<Output = object_store::Result<T>>) -> Result<T, Error> {
        use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
        let outcome = tokio::time::timeout(PATIENCE, call).await;
        outcome.map_err(|_| Error::transient(format!("no answer for {PATIENCE:?}")))?.map_err(|error| {
            let cause = self.location.without_key(&super::error::root_cause(&error));
            match error {
                NotFound { .. } => Error::new(ErrorKind::NotFound, cause),
                PermissionDenied { .. } | Unauthenticated { .. } => Error::new(
                    ErrorKind::AccessDenied,
                    format!("its credentials must allow read and list: {cause}"),
                ),
                _ => Error::transient(cause),
            }
        })
    }
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        // Azure quotes the tag in a header, and not in a listing.
        let tag = meta.e_tag.map(|tag| tag.trim_matches('"').to_owned());
        let version = tag.unwrap_or_else(|| meta.last_modified.timestamp().to_string());
        Self { name: meta.location.into(), bytes: meta.size, version, metadata: HashMap::new() }
    }
}

fn build(
    location: &Location,
    identity: Option<Arc<Authenticator>>,
    connector: Connector,
) -> object_store::Result<Box<dyn Store>> {
    let retry = RetryConfig { max_retries: RETRIES, ..Default::default() };
    let text = |secret: &SecretString| secret.expose_secret().to_owned();
    Ok(match &location.service {
        Service::S3 { bucket, region } => {
            let (key_id, secret_key) = match &location.access {
                Access::AwsKey { id, secret } => (id.clone(), text(secret)),
                _ => Default::default(),
            };
            let builder = AmazonS3Builder::new()
                .with_skip_signature(key_id.is_empty())
                .with_credentials(Arc::new(StaticCredentialProvider::new(AwsCredential {
                    key_id,
                    secret_key,
                    token: None,
                })))
                // This style takes the endpoint for the bucket's whole address, which suits a path too.
                .with_virtual_hosted_style_request(true)
                .with_endpoint(&location.address)
                .with_bucket_name(bucket)
                .with_region(region);
            Box::new(builder.with_retry(retry).with_http_connector(connector).build()?)
        }
        Service::Azure { endpoint, account, container } => {
            let fixed = match &location.access {
                Access::AccountKey(key) => AzureCredential::AccessKey(AzureAccessKey::try_new(&text(key))?),
                Access::Sas(sas) => AzureCredential::SASToken(split_sas(&text(sas))?),
                Access::Token(token) => AzureCredential::BearerToken(text(token)),
                _ => AzureCredential::SASToken(Vec::new()),
            };
            let builder = MicrosoftAzureBuilder::new()
                .with_credentials(match identity {
                    Some(identity) => Arc::new(Tokens(identity)),
                    None => Arc::new(StaticCredentialProvider::new(fixed)),
                })
                .with_endpoint(endpoint.clone())
                .with_account(account)
                .with_container_name(container);
            Box::new(builder.with_retry(retry).with_http_connector(connector).build()?)
        }
    })
}

async fn token(identity: &Authenticator) -> Result<SecretString, Error> {
    identity.token().await?.ok_or_else(|| Error::new(ErrorKind::Unauthenticated, "nobody is signed in"))
}

#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

struct Tokens(Arc<Authenticator>);

impl std::fmt::Debug for Tokens {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.credentials.name())
    }
}

#[async_trait::async_trait]
impl CredentialProvider for Tokens {
    type Credential = AzureCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AzureCredential>> {
        let failed = |error: Error| object_store::Error::Generic { store: "Azure", source: error.into() };
        let token = token(&self.0).await.map_err(failed)?;
        Ok(Arc::new(AzureCredential::BearerToken(token.expose_secret().to_owned())))
    }
}
