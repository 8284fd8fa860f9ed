//! A storage connection string: a place in Azure Storage or S3, and what opens it.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::Error;
use super::credentials::variable;
use super::endpoint::{is_confidential, is_loopback};
use super::error::HIDDEN;

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'=');
const AZURE_SUFFIXES: [&str; 5] = [
    ".core.windows.net",
    ".storage.azure.net",
    ".core.usgovcloudapi.net",
    ".core.chinacloudapi.cn",
    ".fabric.microsoft.com",
];
const DEFAULT_REGION: &str = "us-east-1";

#[derive(Clone, Debug)]
pub struct Location {
    /// The URL of the container or bucket, with no slash at its end.
    pub address: String,
    /// Inside it, and not escaped. Empty for the whole of it.
    pub path: String,
    pub access: Access,
    pub(super) service: Service,
    pub(super) origin: Url,
    /// The credentials as the cluster takes them after a blob's URL.
    pub(super) suffix: SecretString,
}

#[derive(Clone, Debug)]
pub enum Access {
    Anonymous,
    Sas(SecretString),
    AccountKey(SecretString),
    AwsKey {
        id: String,
        secret: SecretString,
    },
    Token(SecretString),
    /// As whoever is signed in.
    Impersonate,
    /// With an identity of the cluster's.
    ManagedIdentity,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Service {
    Azure { endpoint: String, account: String, container: String },
    S3 { bucket: String, region: String },
}

impl Location {
    pub fn is_url(text: &str) -> bool {
        let is_scheme = |scheme: &str| scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric());
        text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
    }

    /// No error repeats the text, since it holds a secret.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let (url, suffix) = text.split_at(text.find(['?', ';']).unwrap_or(text.len()));
        let (access, mut suffix) = Access::parse(suffix)?;
        let url = https_form(url).ok_or_else(|| {
            Error::permanent(
                "it is not a storage URL: write https://ACCOUNT.blob.core.windows.net/CONTAINER?SAS or \
                 https://BUCKET.s3.REGION.amazonaws.com;AwsCredentials=KEY_ID,SECRET",
            )
        })?;
        let origin = url.origin().ascii_serialization();
        if !is_confidential(&url) {
            return Err(Error::permanent(format!(
                "{origin} would carry credentials in the clear: use https"
            )));
        }
        let (host, mut rest) = (url.host_str().unwrap_or_default(), url.path().trim_start_matches('/'));
        if let Access::AccountKey(key) = &access {
            // The cluster takes a key bare for a blob host, and by name for a Data Lake host.
            let name = if host.contains(".dfs.") { "sharedkey=" } else { "" };
            suffix = format!(";{name}{}", key.expose_secret());
        }
        let mut address = origin;
        let mut descend = |address: &mut String, what: &str| {
            let segment;
            (segment, rest) = rest.split_once('/').unwrap_or((rest, ""));
            if segment.is_empty() {
                return Err(Error::permanent(format!("{address} names no {what}: add it to the URL")));
            }
            *address = format!("{address}/{segment}");
            Ok(percent_decode_str(segment).decode_utf8_lossy().into_owned())
        };
        let service = if matches!(access, Access::AwsKey { .. }) || host.contains(".amazonaws.com") {
            let (bucket, region) = amazon_names(host);
            let bucket = bucket.map_or_else(|| descend(&mut address, "bucket"), Ok)?;
            Service::S3 { bucket, region: region.unwrap_or_else(default_region) }
        } else {
            // Emulators name the account in the path.
            let account = match url.domain().and_then(|name| name.split_once('.')) {
                Some((account, _)) => account.to_owned(),
                None => descend(&mut address, "account")?,
            };
            let endpoint = address.replacen(".dfs.", ".blob.", 1);
            Service::Azure { endpoint, account, container: descend(&mut address, "container")? }
        };
        let path = percent_decode_str(rest).decode_utf8_lossy().into_owned();
        Ok(Self { address, path, access, service, origin: url.clone(), suffix: suffix.into() })
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.origin)
    }

    pub fn is_s3(&self) -> bool {
        matches!(self.service, Service::S3 { .. })
    }

    /// A token opens every account of its owner, so it goes only to Azure.
    pub(super) fn may_be_sent_a_token(&self) -> bool {
        let host = self.origin.host_str().unwrap_or_default();
        !self.is_s3() && (self.is_loopback() || AZURE_SUFFIXES.iter().any(|suffix| host.ends_with(suffix)))
    }

    /// Unknown for a SAS whose expiry is in a stored access policy.
    pub fn expiry(&self) -> Option<Timestamp> {
        let Access::Sas(sas) = &self.access else { return None };
        super::storage_url::expiry(sas.expose_secret())
    }

    /// Without credentials.
    pub(super) fn url_of(&self, name: &str) -> String {
        format!("{}/{}", self.address, utf8_percent_encode(name, ESCAPED_IN_PATHS))
    }

    /// For text from a service, which may quote what it was sent. A signature is known by its look.
    pub fn without_key(&self, text: &str) -> String {
        match &self.access {
            Access::AccountKey(key) | Access::Token(key) | Access::AwsKey { secret: key, .. } => {
                text.replace(key.expose_secret(), HIDDEN)
            }
            _ => text.to_owned(),
        }
    }
}

impl Access {
    /// Also gives the suffix in the spelling that the cluster takes.
    fn parse(suffix: &str) -> Result<(Self, String), Error> {
        let text = suffix.trim_start_matches(['?', ';']).trim_end_matches(';');
        let (name, value) = text.split_once('=').unwrap_or((text, ""));
        let access = match name.to_ascii_lowercase().as_str() {
            "" => return Ok((Self::Anonymous, String::new())),
            "impersonate" => Self::Impersonate,
            "managed_identity" => Self::ManagedIdentity,
            "token" if !value.is_empty() => Self::Token(value.into()),
            "sharedkey" if !value.is_empty() => Self::AccountKey(value.into()),
            "awscredentials" => {
                let pair = value.split_once(',').filter(|(id, secret)| !id.is_empty() && !secret.is_empty());
                let (id, secret) =
                    pair.ok_or_else(|| Error::permanent("write an S3 key as ;AwsCredentials=KEY_ID,SECRET"))?;
                Self::AwsKey { id: id.to_owned(), secret: secret.into() }
            }
            _ if text.split('&').any(|pair| pair.starts_with("sig=")) => {
                return Ok((Self::Sas(text.into()), format!("?{text}")));
            }
            _ if suffix.starts_with('?') => {
                return Err(Error::permanent("the SAS has no signature: put the whole URL in quotes"));
            }
            _ => Self::AccountKey(text.into()),
        };
        Ok((access, format!(";{text}")))
    }
}

fn https_form(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let (host, path) = (url.host_str()?, url.path());
    let text = match url.scheme() {
        "http" | "https" => return Some(url),
        "abfss" | "wasbs" => format!("https://{host}/{}{path}", url.username()),
        "s3" => format!("https://{host}.s3.{}.amazonaws.com{path}", default_region()),
        _ => return None,
    };
    Url::parse(&text).ok()
}

/// The bucket and the region, as far as a host such as `BUCKET.s3.REGION.amazonaws.com` gives them.
fn amazon_names(host: &str) -> (Option<String>, Option<String>) {
    let Some((names, _)) = host.split_once(".amazonaws.com") else { return (None, None) };
    let labels: Vec<&str> = names.split('.').collect();
    let Some(service) = labels.iter().rposition(|label| *label == "s3" || label.starts_with("s3-")) else {
        return (None, None);
    };
    let region = labels[service + 1..].last().copied().or(labels[service].strip_prefix("s3-"));
    ((service > 0).then(|| labels[..service].join(".")), region.map(str::to_owned))
}

fn default_region() -> String {
    variable("AWS_REGION").unwrap_or_else(|| DEFAULT_REGION.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_a_container_and_a_path() {
        for (text, address, path) in [
            ("https://a.blob.core.windows.net/c?sv=1&sig=x", "https://a.blob.core.windows.net/c", ""),
            ("https://a.blob.core.windows.net/c/d%20e/;k/+==", "https://a.blob.core.windows.net/c", "d e/"),
            ("abfss://c@a.dfs.core.windows.net/d;impersonate", "https://a.dfs.core.windows.net/c", "d"),
            ("http://127.0.0.1:1/a/c/d;key", "http://127.0.0.1:1/a/c", "d"),
            ("http://127.0.0.1:1/b/d;AwsCredentials=i,s", "http://127.0.0.1:1/b", "d"),
            ("https://s3.eu-west-1.amazonaws.com/b/d", "https://s3.eu-west-1.amazonaws.com/b", "d"),
        ] {
            let location = Location::parse(text).unwrap();
            assert_eq!((location.address.as_str(), location.path.as_str()), (address, path));
        }
        let dotted =
            Location::parse("https://my.s3.logs.s3.eu-west-1.amazonaws.com;AwsCredentials=i,s/+").unwrap();
        assert_eq!(dotted.service, Service::S3 { bucket: "my.s3.logs".into(), region: "eu-west-1".into() });
    }

    #[test]
    fn an_account_key_is_passed_on_as_its_host_takes_it() {
        for (service, expected) in [("blob", ";k/+=="), ("dfs", ";sharedkey=k/+==")] {
            for key in [";k/+==", ";SharedKey=k/+=="] {
                let location = Location::parse(&format!("https://a.{service}.core.windows.net/c{key}"));
                assert_eq!(location.unwrap().suffix.expose_secret(), expected);
            }
        }
    }

    #[test]
    fn a_token_goes_to_an_account_in_a_dns_zone_and_not_to_a_lookalike() {
        for (host, expected) in [("a.z12.blob.storage.azure.net", true), ("a.notstorage.azure.net", false)] {
            let location = Location::parse(&format!("https://{host}/c;impersonate")).unwrap();
            assert_eq!(location.may_be_sent_a_token(), expected, "{host}");
        }
    }

    #[test]
    fn an_expiry_may_be_as_coarse_as_a_day() {
        for expiry in ["2030-01-02", "2030-01-02T00%3A00Z", "2030-01-02T00:00:00.0000000Z"] {
            let location = Location::parse(&format!("https://a.blob.core.windows.net/c?se={expiry}&sig=x"));
            assert_eq!(location.unwrap().expiry(), "2030-01-02T00:00:00Z".parse().ok(), "{expiry}");
        }
    }
}
