//! Turns credentials into bearer tokens, and keeps one for as long as it is good.

mod browser;
mod resource;
mod source;
#[cfg(test)]
mod tests;
mod transport;
mod user;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind as AzureErrorKind;
use azure_core::http::HttpClient;
use reqwest::{Method, StatusCode};
pub use resource::ResourceTokens;
use secrecy::SecretString;
use tokio::sync::Mutex;

use self::user::UserCredential;
use super::cloud::{Metadata, PUBLIC_LOGIN, check_scope, parse_authority};
use super::credentials::variable;
use super::error::{labelled, root_cause};
use super::http::{Http, Request};
use super::result::malformed;
use super::{ClientSettings, Credentials, Endpoint, Error, ErrorKind};

/// A token is renewed this long before it expires.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);
/// While the token in hand is good, a renewal that failed or brought nothing newer waits this long.
const RENEWAL_GAP: Duration = Duration::from_secs(30);

pub(super) struct Authenticator {
    endpoint: Endpoint,
    pub credentials: Credentials,
    scope: Option<String>,
    authority_host: Option<String>,
    timeout: Duration,
    http: Arc<Http>,
    identity_transport: Arc<dyn HttpClient>,
    /// Empty until the metadata has been read, so that a failure to read it is never remembered.
    session: Mutex<Option<Session>>,
}

struct Session {
    source: Arc<dyn TokenCredential>,
    scope: String,
    token: Option<Token>,
}

struct Token {
    value: SecretString,
    renew_at: SystemTime,
    expires_at: SystemTime,
}

impl Authenticator {
    /// Opens no connection.
    pub fn new(settings: ClientSettings, http: Arc<Http>) -> Result<Self, Error> {
        let ClientSettings { endpoint, credentials, scope, authority_host, timeout, .. } = settings;
        let credentials = credentials.resolve(&endpoint, variable)?;
        credentials.check()?;
        scope.as_deref().map(check_scope).transpose()?;
        let authority_host = authority_host.or_else(|| variable("AZURE_AUTHORITY_HOST"));
        let authority_host = authority_host.filter(|_| goes_to_login(&credentials));
        Ok(Self {
            authority_host: authority_host.as_deref().map(parse_authority).transpose()?,
            identity_transport: http.clone(),
            session: Mutex::default(),
            endpoint,
            credentials,
            scope,
            timeout,
            http,
        })
    }

    /// For a resource that publishes no sign-in metadata.
    pub fn for_resource(settings: ClientSettings, scope: &str, http: Arc<Http>) -> Result<Self, Error> {
        let mut authenticator =
            Self::new(ClientSettings { scope: Some(scope.to_owned()), ..settings }, http)?;
        authenticator.authority_host.get_or_insert_with(|| PUBLIC_LOGIN.to_owned());
        Ok(authenticator)
    }

    pub async fn token(&self) -> Result<Option<SecretString>, Error> {
        match &self.credentials {
            Credentials::Ambient => Ok(None),
            Credentials::Token(token) => Ok(Some(token.clone())),
            _ => self.signed_in_token().await.map(|(token, _)| Some(token)),
        }
    }

    /// With the time at which it expires.
    async fn signed_in_token(&self) -> Result<(SecretString, SystemTime), Error> {
        let mut guard = self.session.lock().await;
        let session = match &mut *guard {
            Some(session) => session,
            empty => empty.insert(self.start_session().await?),
        };
        let token = self.current_token(session).await?;
        Ok((token, session.token.as_ref().map_or_else(SystemTime::now, |token| token.expires_at)))
    }

    /// Drops the cached token, and says whether asking again can give another.
    pub async fn forget_token(&self) -> bool {
        // A person would only be asked again, for the same token.
        if matches!(self.credentials, Credentials::User(_)) {
            return false;
        }
        self.session.lock().await.take();
        !matches!(self.credentials, Credentials::Ambient | Credentials::Token(_))
    }

    async fn current_token(&self, session: &mut Session) -> Result<SecretString, Error> {
        if let Some(token) = session.token.as_ref().filter(|token| SystemTime::now() < token.renew_at) {
            return Ok(token.value.clone());
        }
        let fetched = self.fetch(session).await;
        let now = SystemTime::now();
        let (value, expires_at) = match (fetched, session.token.take()) {
            (Ok(fresh), _) => fresh,
            (Err(error), Some(old)) if now < old.expires_at => {
                tracing::warn!(%error, "keeping the old token until it expires");
                (old.value, old.expires_at)
            }
            (Err(error), _) => return Err(error),
        };
        let early = expires_at.checked_sub(RENEWAL_MARGIN).unwrap_or(now);
        let renew_at = early.max(now + RENEWAL_GAP).min(expires_at);
        Ok(session.token.insert(Token { value, renew_at, expires_at }).value.clone())
    }

    async fn fetch(&self, session: &Session) -> Result<(SecretString, SystemTime), Error> {
        // For `az`, and for managed identity's own retries. An HTTP call reports its silence first.
        let (patience, grace) = match self.credentials {
            Credentials::User(_) => (user::PATIENCE, Duration::ZERO),
            _ => (self.timeout, self.timeout / 10),
        };
        let scopes = [session.scope.as_str()];
        let error =
            match tokio::time::timeout(patience + grace, session.source.get_token(&scopes, None)).await {
                Ok(Ok(access)) => return Ok((access.token.secret().into(), access.expires_on.into())),
                Ok(Err(error)) => self.describe(&error),
                Err(_) => Error::transient(format!("no answer for {patience:?}")),
            };
        let advice = match (&self.credentials, error.kind()) {
            (Credentials::ManagedIdentity { .. }, ErrorKind::Transient) => {
                " (outside Azure, give other credentials)"
            }
            (_, ErrorKind::Transient) | (Credentials::User(_), _) => "",
            (Credentials::ClientSecret { .. }, _) => " (check `tenant_id`, `client_id` and `client_secret`)",
            (Credentials::Certificate { .. }, _) => " (check that the application lists it, and its expiry)",
            (Credentials::WorkloadIdentity { .. }, _) => " (check the application's federated credential)",
            (Credentials::AzureCli { .. }, _) => " (install it and run `az login`)",
            _ => " (check that this machine has been assigned the identity)",
        };
        Err(error.during(format_args!("signing in with {}{advice}", self.credentials.name())))
    }

    async fn start_session(&self) -> Result<Session, Error> {
        let needs_login = goes_to_login(&self.credentials) && self.authority_host.is_none();
        let metadata = if needs_login || self.scope.is_none() {
            self.metadata().await.map_err(|error| error.during("reading the sign-in metadata"))?
        } else {
            Metadata::default()
        };
        let login =
            if needs_login { Some(metadata.login(&self.endpoint)?) } else { self.authority_host.as_deref() };
        let transport = Arc::clone(&self.identity_transport);
        let login = login.unwrap_or_default();
        let source = match self.credentials.clone() {
            Credentials::User(sign_in) => {
                UserCredential::new(self.http.clone(), login, metadata.client_id(), sign_in)
                    .map(|user| Arc::new(user) as Arc<dyn TokenCredential>)
            }
            credentials => source::token_source(credentials, login, transport),
        };
        let source = source.map_err(|error| {
            Error::new(ErrorKind::Unauthenticated, format!("the credentials cannot be used: {error}"))
        })?;
        let scope = self.scope.clone().unwrap_or_else(|| metadata.scope(&self.endpoint));
        Ok(Session { source, scope, token: None })
    }

    async fn metadata(&self) -> Result<Metadata, Error> {
        let mut url = self.endpoint.engine().clone();
        url.set_path("/v1/rest/auth/metadata");
        let sent = self.http.send(Request::new(Method::GET, url)).await;
        let reply = sent.map_err(|error| error.during(&self.endpoint))?;
        let metadata = match reply.status {
            StatusCode::NOT_FOUND => Ok(Metadata::default()),
            StatusCode::OK => serde_json::from_str(&reply.body).map_err(malformed),
            // Nobody is signed in yet, so even a 403 is about the network and not about a role.
            status => Err(Error::transient(labelled(&status.to_string(), &reply.body))),
        };
        metadata.map_err(|error| reply.annotate(error))
    }

    fn describe(&self, error: &azure_core::Error) -> Error {
        let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let answer = causes.find_map(|cause| match cause.downcast_ref::<azure_core::Error>()?.kind() {
            AzureErrorKind::HttpResponse { status, .. } => Some((u16::from(*status), cause.to_string())),
            _ => None,
        });
        match answer {
            Some((400 | 401 | 403, reason)) => Error::new(ErrorKind::Unauthenticated, reason),
            Some((status, reason)) => Error::transient(labelled(&format!("status {status}"), &reason)),
            // These fail alike whatever the cause, and the usual one needs a person.
            None if matches!(self.credentials, Credentials::AzureCli { .. } | Credentials::User(_)) => {
                Error::new(ErrorKind::Unauthenticated, root_cause(error))
            }
            None => Error::transient(root_cause(error)),
        }
    }
}

/// Whether we take the credentials to the identity service ourselves.
fn goes_to_login(credentials: &Credentials) -> bool {
    use Credentials::{Certificate, ClientSecret, User, WorkloadIdentity};
    matches!(credentials, ClientSecret { .. } | Certificate { .. } | WorkloadIdentity { .. } | User(_))
}
