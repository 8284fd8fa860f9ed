//! Signs a person in, in a browser or with a device code. Tokens are kept in memory only.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use azure_core::credentials::{AccessToken, TokenCredential, TokenRequestOptions};
use azure_core::error::ErrorKind as AzureErrorKind;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::sync::Mutex;
use url::{Url, form_urlencoded};

use super::browser::Visit;
use crate::config::UserSignIn;
use crate::kusto::error::labelled;
use crate::kusto::http::{Http, Request};
use crate::kusto::{Error, ErrorKind};

/// How long a person has to sign in, which is also the life of a device code.
pub(super) const PATIENCE: Duration = Duration::from_secs(900);
const POLL_SECONDS: u64 = 5;

#[derive(Debug)]
pub(super) struct UserCredential {
    http: Arc<Http>,
    /// Ends in a slash.
    base: Url,
    client_id: String,
    sign_in: UserSignIn,
    refresh_token: Mutex<Option<SecretString>>,
}

/// Whatever the identity service answers.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    error: String,
    error_description: String,
    access_token: Option<SecretString>,
    refresh_token: Option<SecretString>,
    expires_in: u32,
    device_code: Option<SecretString>,
    user_code: String,
    verification_uri: String,
    interval: Option<u64>,
}

impl Answer {
    fn refusal(&self) -> Error {
        Error::new(ErrorKind::Unauthenticated, labelled(&self.error, &self.error_description))
    }
}

impl UserCredential {
    pub fn new(
        http: Arc<Http>,
        login: &str,
        client_id: &str,
        sign_in: UserSignIn,
    ) -> azure_core::Result<Self> {
        let tenant = sign_in.tenant_id.as_deref().unwrap_or("organizations");
        Ok(Self {
            base: Url::parse(&format!("{login}/{tenant}/oauth2/v2.0/"))?,
            client_id: sign_in.client_id.as_deref().unwrap_or(client_id).to_owned(),
            refresh_token: Mutex::default(),
            http,
            sign_in,
        })
    }

    async fn token(&self, scope: &str) -> Result<AccessToken, Error> {
        let scope = &format!("{scope} offline_access");
        let mut refresh_token = self.refresh_token.lock().await;
        let mut answer = Answer::default();
        if let Some(token) = &*refresh_token {
            let form =
                [("grant_type", "refresh_token"), ("refresh_token", token.expose_secret()), ("scope", scope)];
            answer = self.post("token", &form).await?;
        }
        if answer.access_token.is_none() {
            answer = match self.browser_answer(scope).await? {
                Some(answer) => answer,
                None => self.device_code_answer(scope).await?,
            };
        }
        let token = answer.access_token.take().ok_or_else(|| answer.refusal())?;
        *refresh_token = answer.refresh_token.or(refresh_token.take());
        let expiry = SystemTime::now() + Duration::from_secs(answer.expires_in.into());
        Ok(AccessToken::new(token.expose_secret().to_owned(), expiry.into()))
    }

    /// `None` if no browser is wanted, or none can be opened.
    async fn browser_answer(&self, scope: &str) -> Result<Option<Answer>, Error> {
        if self.sign_in.uses_device_code {
            return Ok(None);
        }
        let mut page = self.url("authorize");
        page.query_pairs_mut().extend_pairs([("client_id", self.client_id.as_str()), ("scope", scope)]);
        page.query_pairs_mut().append_pair(
            if self.sign_in.user_name.is_some() { "login_hint" } else { "prompt" },
            self.sign_in.user_name.as_deref().unwrap_or("select_account"),
        );
        let Some(visit) = Visit::start(page).await else { return Ok(None) };
        let code = visit.code().await?;
        let form = [
            ("grant_type", "authorization_code"),
            ("code", &code),
            ("redirect_uri", &visit.redirect),
            ("code_verifier", &visit.verifier),
            ("scope", scope),
        ];
        self.post("token", &form).await.map(Some)
    }

    async fn device_code_answer(&self, scope: &str) -> Result<Answer, Error> {
        let offer = self.post("devicecode", &[("scope", scope)]).await?;
        let code = offer.device_code.as_ref().ok_or_else(|| offer.refusal())?;
        tracing::info!("to sign in, open {} and enter the code {}", offer.verification_uri, offer.user_code);
        let form = [
            ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
            ("device_code", code.expose_secret()),
        ];
        let mut seconds = offer.interval.unwrap_or(POLL_SECONDS);
        loop {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            let answer = self.post("token", &form).await?;
            match answer.error.as_str() {
                "authorization_pending" => {}
                "slow_down" => seconds += POLL_SECONDS,
                _ => return Ok(answer),
            }
        }
    }

    async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Result<Answer, Error> {
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("client_id", &self.client_id)
            .extend_pairs(fields)
            .finish();
        let request = Request::new(Method::POST, self.url(path))
            .header("content-type", "application/x-www-form-urlencoded");
        let place = self.base.origin().ascii_serialization();
        let mut reply = self.http.send(request.body(form)).await.map_err(|error| error.during(&place))?;
        for (_, proof) in fields.iter().filter(|(name, _)| name.ends_with("code") || name.ends_with("token"))
        {
            reply.hide(&(*proof).into());
        }
        serde_json::from_str(&reply.body)
            .map_err(|_| Error::transient(format!("{place} answered {}", reply.status)))
    }

    fn url(&self, path: &str) -> Url {
        self.base.join(path).expect("a plain word")
    }
}

#[async_trait::async_trait]
impl TokenCredential for UserCredential {
    async fn get_token(
        &self,
        scopes: &[&str],
        _: Option<TokenRequestOptions<'_>>,
    ) -> azure_core::Result<AccessToken> {
        self.token(&scopes.join(" "))
            .await
            .map_err(|error| azure_core::Error::new(AzureErrorKind::Credential, error))
    }
}
