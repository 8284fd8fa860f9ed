//! The address of a storage resource, whose signature is never shown.

use std::fmt;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::{Position, Url, form_urlencoded};

use super::endpoint::is_confidential;

/// A container, queue or table, with the SAS that opens it. It displays without the SAS, and serializes with it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct StorageUrl {
    address: String,
    sas: SecretString,
}

impl StorageUrl {
    pub fn parse(text: &str) -> Option<Self> {
        let mut url = Url::parse(text).ok().filter(|url| url.has_host() && is_confidential(url))?;
        let sas = url.query().unwrap_or_default().into();
        url.set_query(None);
        url.set_fragment(None);
        Some(Self { address: url.as_str().trim_end_matches('/').to_owned(), sas })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// Whether it has a SAS that has not expired.
    pub fn is_signed_at(&self, now: Timestamp) -> bool {
        let sas = self.sas.expose_secret();
        !sas.is_empty() && expiry(sas).is_none_or(|expiry| now < expiry)
    }

    /// The same resource of a server that has moved to `origin`.
    pub(super) fn moved_to(&self, origin: &Url) -> Self {
        let address = format!("{}{}", &origin[..Position::BeforePath], self.signed("", "").path());
        Self { address, sas: self.sas.clone() }
    }

    /// The host on Azure; emulators name the account in the path.
    pub fn account(&self) -> &str {
        self.address.rsplit_once('/').map_or(&self.address, |(account, _)| account)
    }

    /// The URL of `suffix` under this resource. `parameters` is empty or ends in `&`.
    pub(super) fn signed(&self, suffix: &str, parameters: &str) -> Url {
        let text = format!("{}{suffix}?{parameters}{}", self.address, self.sas.expose_secret());
        Url::parse(&text).expect("a URL stays one when its path and query grow")
    }
}

impl PartialEq for StorageUrl {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address && self.sas.expose_secret() == other.sas.expose_secret()
    }
}

impl Eq for StorageUrl {}

impl From<StorageUrl> for String {
    fn from(url: StorageUrl) -> Self {
        url.signed("", "").into()
    }
}

impl TryFrom<String> for StorageUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a storage URL")
    }
}

impl fmt::Display for StorageUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

/// When a SAS says that it ends.
pub(super) fn expiry(sas: &str) -> Option<Timestamp> {
    let (_, text) = form_urlencoded::parse(sas.as_bytes()).find(|(name, _)| name == "se")?;
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse().ok()?).ok())
}
