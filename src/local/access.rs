//! Storage resources, their shared access signatures, and the identity token.
//!
//! Whoever may run commands may ask for these. They keep others out of an embedded cluster's storage, and they make
//! a client that drops, garbles or outlives one fail here as it would against Azure.

use std::collections::HashMap;
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;
use url::form_urlencoded;

const STORAGE_VERSION: &str = "2019-12-12";
/// As the service's.
pub const SIGNATURE_LIFETIME: Duration = Duration::from_secs(4 * 86_400);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Blobs,
    IngestQueue,
    FailureQueue,
    SuccessQueue,
    StatusTable,
}

impl Resource {
    pub const ALL: [Self; 5] =
        [Self::Blobs, Self::IngestQueue, Self::FailureQueue, Self::SuccessQueue, Self::StatusTable];

    /// The first segment of its URL's path, less the number of its generation.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blobs => "blobs",
            Self::IngestQueue => "ingest",
            Self::FailureQueue => "failures",
            Self::SuccessQueue => "successes",
            Self::StatusTable => "status",
        }
    }

    /// Its whole name, if `path` leads into one of its generations.
    pub fn name_in(self, path: &str) -> Option<&str> {
        let name = path.strip_prefix('/')?.split(['/', '(', '%']).next()?;
        name.strip_prefix(self.name())?.bytes().all(|byte| byte.is_ascii_digit()).then_some(name)
    }

    /// What `.get ingestion resources` calls it.
    pub fn type_name(self) -> &'static str {
        match self {
            Self::Blobs => "TempStorage",
            Self::IngestQueue => "SecuredReadyForAggregationQueue",
            Self::FailureQueue => "FailedIngestionsQueue",
            Self::SuccessQueue => "SuccessfulIngestionsQueue",
            Self::StatusTable => "IngestionsStatusTable",
        }
    }

    fn permissions(self) -> &'static [Permission] {
        match self {
            Self::Blobs => &[Permission::Read, Permission::Write],
            Self::IngestQueue => &[Permission::Add],
            Self::FailureQueue | Self::SuccessQueue => &[Permission::Read, Permission::Process],
            Self::StatusTable => &[Permission::Read, Permission::Add],
        }
    }
}

/// What a blob is stored under, however its URL's path is escaped.
pub fn blob_name(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

/// Each value is the permission's letter in a signature.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Permission {
    Read = b'r',
    Add = b'a',
    Write = b'w',
    Process = b'p',
}

impl Permission {
    fn letter(self) -> char {
        char::from(self as u8)
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("the signature is missing or wrong: use the URL from `.get ingestion resources` unchanged")]
    BadSignature,
    #[error("the signature has expired: run `.get ingestion resources` again")]
    Expired,
    #[error("the signature does not permit this operation")]
    NotPermitted,
}

pub struct Signer {
    /// For status tables, whose signatures a client keeps across restarts.
    lasting_key: hmac::Key,
    key: hmac::Key,
}

impl Signer {
    pub fn new(key: &[u8]) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
        Self { lasting_key: key.clone(), key }
    }

    /// Honours no signature for blobs or queues that another process on the same folder gave out.
    pub fn for_one_process(self, secret: &[u8]) -> Self {
        Self { key: hmac::Key::new(hmac::HMAC_SHA256, secret), ..self }
    }

    pub fn identity_token(&self) -> String {
        STANDARD.encode(hmac::sign(&self.key, b"identity"))
    }

    /// The query string that opens the `resource` called `name`.
    pub fn grant(&self, resource: Resource, name: &str, expiry: Timestamp) -> String {
        let expiry = format!("{expiry:.0}");
        let permissions: String = resource.permissions().iter().map(|granted| granted.letter()).collect();
        form_urlencoded::Serializer::new(String::new())
            .append_pair("sv", STORAGE_VERSION)
            .append_pair("se", &expiry)
            .append_pair("sp", &permissions)
            .append_pair("sig", &self.signature(name, &permissions, &expiry))
            .finish()
    }

    pub fn check(&self, name: &str, needed: Permission, query: &str, now: Timestamp) -> Result<(), Denial> {
        let parameters: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).collect();
        let parameter = |name: &str| parameters.get(name).ok_or(Denial::BadSignature);
        let (permissions, expiry) = (parameter("sp")?, parameter("se")?);
        if parameter("sig")?.as_bytes().ct_ne(self.signature(name, permissions, expiry).as_bytes()).into() {
            return Err(Denial::BadSignature);
        }
        if !expiry.parse::<Timestamp>().is_ok_and(|expiry| now < expiry) {
            return Err(Denial::Expired);
        }
        if permissions.contains(needed.letter()) { Ok(()) } else { Err(Denial::NotPermitted) }
    }

    fn signature(&self, name: &str, permissions: &str, expiry: &str) -> String {
        let key = if name.starts_with(Resource::StatusTable.name()) { &self.lasting_key } else { &self.key };
        STANDARD.encode(hmac::sign(key, format!("{name}\n{permissions}\n{expiry}").as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_opens_one_resource_of_one_cluster_for_a_while() {
        let (signer, now) = (Signer::new(b"one"), Timestamp::UNIX_EPOCH);
        let grant = signer.grant(Resource::Blobs, "blobs", now + SIGNATURE_LIFETIME);
        let write = |signer: &Signer, resource, query: &str, now| {
            signer.check(resource, Permission::Write, query, now)
        };

        assert_eq!(write(&signer, "blobs", &grant, now), Ok(()));
        assert_eq!(write(&signer, "blobs", &grant, now + SIGNATURE_LIFETIME), Err(Denial::Expired));
        assert_eq!(signer.check("blobs", Permission::Add, &grant, now), Err(Denial::NotPermitted));
        for denied in [
            write(&signer, "blobs1", &grant, now),
            write(&Signer::new(b"two"), "blobs", &grant, now),
            write(&signer, "blobs", &grant.replace("sp=rw", "sp=rwa"), now),
            write(&signer, "blobs", &grant.replace('%', "%25"), now),
            write(&signer, "blobs", "", now),
        ] {
            assert_eq!(denied, Err(Denial::BadSignature));
        }
    }
}
