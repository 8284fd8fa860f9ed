//! Keys that every kind of listener has.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Error;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    /// A PEM file with the listener's certificate, and then its chain.
    pub cert: PathBuf,
    /// A PEM file with the certificate's private key. It may be the same file.
    pub key: PathBuf,
    /// A PEM file of certificate authorities. Every sender must show a certificate that one of them issued.
    pub client_ca: Option<PathBuf>,
}

/// A network such as `10.0.0.0/8`, or one address.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Network(pub IpNet);

impl TryFrom<String> for Network {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        (text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)).map(Self))
            .map_err(|_| Error::new(format!("`{text}` is not a network: write 10.0.0.0/8, or one address")))
    }
}

/// Who may connect to a listener, and what they may name.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub tls: Option<&'a Tls>,
    pub allowed_networks: Option<&'a [Network]>,
    pub allowed_tables: Option<&'a [String]>,
    pub max_connections: Option<NonZeroUsize>,
}

impl Access<'_> {
    /// If so, every sender that gets through the handshake is authenticated.
    pub fn requires_certificate(self) -> bool {
        self.tls.is_some_and(|tls| tls.client_ca.is_some())
    }

    pub(super) fn check(self) -> Result<(), String> {
        if self.allowed_networks.is_some_and(<[_]>::is_empty) {
            return Err("`allowed_networks` is empty, so nobody could send: list one, or remove it".into());
        }
        // Errors name these files, and must never show a key.
        let mut files =
            self.tls.iter().flat_map(|tls| [&tls.cert, &tls.key].into_iter().chain(&tls.client_ca));
        match files.any(|file| file.to_string_lossy().contains("-----BEGIN")) {
            true => Err("`tls` takes files: give each one's path, not its content".into()),
            false => Ok(()),
        }
    }
}
