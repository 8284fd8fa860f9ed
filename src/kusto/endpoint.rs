//! A cluster's two addresses, derived from either.

use std::fmt;

use url::{Host, Url};

use super::Error;

const INGEST_PREFIX: &str = "ingest-";

/// The engine answers queries and schema commands; the ingestion service hands out storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    engine: Url,
    ingest: Url,
}

impl Endpoint {
    /// Reads the engine's or the `ingest-` URL, keeping only its scheme, host and port.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::derive(text).ok_or_else(|| {
            // The text is not repeated, since it may be a connection string with a key in it.
            Error::permanent("the endpoint is not a URL: write it as https://NAME.REGION.kusto.windows.net")
        })
    }

    fn derive(text: &str) -> Option<Self> {
        let given = origin(text)?;
        let mut engine = given.clone();
        let mut ingest = engine.clone();
        if let Some(host) = given.domain().filter(|_| !is_loopback(&given)) {
            let host = engine_name(host);
            engine.set_host(Some(host)).ok()?;
            ingest.set_host(Some(&format!("{INGEST_PREFIX}{host}"))).ok()?;
        }
        Some(Self { engine, ingest })
    }

    /// For a cluster whose ingestion service has a name of its own.
    pub fn with_ingest(self, text: &str) -> Result<Self, Error> {
        let ingest = origin(text).ok_or_else(|| {
            Error::permanent(
                "`ingest_endpoint` is not a URL: write it as https://ingest-NAME.REGION.kusto.windows.net",
            )
        })?;
        // A trial that overrides only `endpoint` must not send its data to the real cluster.
        if is_loopback(&ingest) != self.is_loopback() {
            return Err(Error::permanent(
                "`endpoint` and `ingest_endpoint` must both be on loopback, or neither",
            ));
        }
        Ok(Self { ingest, ..self })
    }

    /// Whether `text` is the `ingest-` form of a cluster's URL.
    pub fn names_ingestion(text: &str) -> bool {
        origin(text).is_some_and(|url| url.domain().is_some_and(|host| host.starts_with(INGEST_PREFIX)))
    }

    /// For an address that was taken for the engine's, and says that it is the ingestion service.
    pub(super) fn with_engine_as_ingest(&self) -> Self {
        Self { engine: self.engine.clone(), ingest: self.engine.clone() }
    }

    pub fn engine(&self) -> &Url {
        &self.engine
    }

    pub fn ingest(&self) -> &Url {
        &self.ingest
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.engine)
    }

    /// Names the cluster, the same however its URL was spelled.
    pub fn key(&self) -> String {
        self.engine.origin().ascii_serialization()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key())
    }
}

pub(super) fn engine_name(host: &str) -> &str {
    host.strip_prefix(INGEST_PREFIX).unwrap_or(host)
}

pub(super) fn origin(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Url::parse(&url.origin().ascii_serialization()).ok()
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether what is sent to `url` is hidden from the network.
pub(crate) fn is_confidential(url: &Url) -> bool {
    url.scheme() == "https" || is_loopback(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_two_services() {
        for text in [
            "https://my-ingest-c.westus.kusto.windows.net",
            "https://ingest-my-ingest-c.westus.kusto.windows.net/",
            " HTTPS://user:password@Ingest-My-Ingest-C.westus.kusto.windows.net:443/logs?sig=1#top",
        ] {
            let endpoint = Endpoint::parse(text).unwrap();
            assert_eq!(endpoint.key(), "https://my-ingest-c.westus.kusto.windows.net");
            assert_eq!(endpoint.ingest().as_str(), "https://ingest-my-ingest-c.westus.kusto.windows.net/");
        }
    }

    #[test]
    fn on_loopback_one_port_is_both_services() {
        for text in ["http://localhost:8080", "http://127.0.0.9:8080", "http://[::1]:8080"] {
            let endpoint = Endpoint::parse(text).unwrap();
            assert!(endpoint.is_loopback());
            assert_eq!((endpoint.key().as_str(), endpoint.ingest()), (text, endpoint.engine()));
        }
    }

    #[test]
    fn a_name_that_only_resembles_loopback_is_not() {
        for text in ["http://localhost.example", "http://127.0.0.1.example", "http://localhost@a.example"] {
            assert!(!Endpoint::parse(text).unwrap().is_loopback(), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused_without_being_repeated() {
        for text in ["", "c.kusto.windows.net", "localhost:8080", "ftp://c", "Server=c;AppKey=hunter2"] {
            let message = Endpoint::parse(text).unwrap_err().to_string();
            assert!(message.contains("https://NAME") && !message.contains("hunter2"), "{message}");
        }
    }
}
