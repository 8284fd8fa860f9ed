//! Which CAs may sign a broker's certificate. The OpenSSL that is built in does not know where this system keeps its
//! CAs, so librdkafka has to be told to search for them. When a certificate is refused, the message names the CAs
//! that were really used.

use crate::config::KafkaSource;

/// OpenSSL's words for every fault of a certificate. librdkafka does not pass on which fault it was.
const REFUSAL: &str = "certificate verify failed";

#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    Options,
    CaFile,
    /// OpenSSL reads the variables itself, but only if librdkafka does not search.
    Environment,
    System,
}

impl Trust {
    pub fn of(config: &KafkaSource) -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if ["ssl.ca.location", "ssl.ca.pem"].iter().any(|key| config.options.contains_key(*key)) {
            Self::Options
        } else if config.tls.as_ref().is_some_and(|tls| tls.ca_file.is_some()) {
            Self::CaFile
        } else if is_set("SSL_CERT_FILE") || is_set("SSL_CERT_DIR") {
            Self::Environment
        } else {
            Self::System
        }
    }

    /// Replaces librdkafka's advice on a refused certificate, which is to install CAs whatever the fault. Any other
    /// error is left as it is.
    pub fn explain(self, error: &str) -> String {
        let Some((start, _advice)) = error.split_once(REFUSAL) else { return error.to_owned() };
        let signer = match self {
            Self::Options => "a CA that the `ssl.ca.*` settings in `options` give",
            Self::CaFile => "a CA in `tls.ca_file`",
            Self::Environment => "a CA in SSL_CERT_FILE or SSL_CERT_DIR (for another CA, set `tls.ca_file`)",
            Self::System => {
                "one of the system's CAs (install `ca-certificates`, or for a private CA set `tls.ca_file`)"
            }
        };
        format!(
            "{start}{REFUSAL}: the broker's certificate was refused. It must be in date, name the broker's host, \
             and be signed by {signer}"
        )
    }
}
