//! TLS for every listener.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, ServerConfig};

use crate::config::{Error, Tls};

/// How old the certificate in hand may be before a handshake has its files read again.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

/// TLS 1.2 and 1.3, with no protocol named for ALPN. With `client_ca`, no handshake ends without a good certificate.
pub fn server_config(tls: &Tls) -> Result<ServerConfig> {
    let tls = tls.clone();
    following(move || tls.clone())
}

/// The same for settings in which the paths of `cert` and `key` may change.
pub(super) fn following(files: impl Fn() -> Tls + Send + Sync + 'static) -> Result<ServerConfig> {
    let tls = files();
    let verifier = match &tls.client_ca {
        Some(path) => client_verifier(path)?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let current = Current { key: certified_key(&tls)?, files: tls, read_at: Instant::now(), is_stale: false };
    Ok(ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(Renewing { files, current: Mutex::new(current) })))
}

/// Follows its files, since certificates are renewed more often than collectors are restarted.
struct Renewing<F> {
    files: F,
    current: Mutex<Current>,
}

impl<F> std::fmt::Debug for Renewing<F> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Renewing")
    }
}

struct Current {
    files: Tls,
    key: Arc<CertifiedKey>,
    read_at: Instant,
    /// The files were no good when they were last read.
    is_stale: bool,
}

impl<F: Fn() -> Tls + Send + Sync> ResolvesServerCert for Renewing<F> {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        let mut current = self.current.lock().expect("a panic ends the process");
        let files = (self.files)();
        if current.read_at.elapsed() >= RENEWAL_INTERVAL || current.files != files {
            (current.read_at, current.files) = (Instant::now(), files);
            match certified_key(&current.files) {
                Ok(key) => (current.key, current.is_stale) = (key, false),
                Err(_) if current.is_stale => {}
                Err(error) => {
                    current.is_stale = true;
                    tracing::warn!("the listener keeps the certificate that it has: {error}");
                }
            }
        }
        Some(current.key.clone())
    }
}

fn certified_key(Tls { cert, key, .. }: &Tls) -> Result<Arc<CertifiedKey>, Error> {
    let chain = certificates("cert", cert)?;
    // A PEM error may quote the file, so it is left out.
    let private = PrivateKeyDer::from_pem_slice(&read("key", key)?)
        .map_err(|_| unfit("key", key, "it holds no private key in PEM form without a password"))?;
    CertifiedKey::from_der(chain, private, &default_provider()).map(Arc::new).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            unfit("key", key, format!("it is not the key of the first certificate in {}", cert.display()))
        }
        rustls::Error::InvalidCertificate(error) => {
            unfit("cert", cert, format!("it must be a sound X.509 v3 certificate ({error})"))
        }
        _ => unfit("key", key, "it must be RSA of 2048 bits or more, ECDSA or Ed25519"),
    })
}

fn client_verifier(path: &Path) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates("client_ca", path)? {
        roots.add(certificate).map_err(|error| unfit("client_ca", path, error))?;
    }
    WebPkiClientVerifier::builder_with_provider(Arc::new(roots), Arc::new(default_provider()))
        .build()
        .map_err(|error| unfit("client_ca", path, error))
}

fn certificates(setting: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(setting, path)?).collect();
    (found.ok().filter(|found| !found.is_empty()))
        .ok_or_else(|| unfit(setting, path, "it holds no certificate in PEM form"))
}

fn read(setting: &str, path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|error| unfit(setting, path, error))
}

fn unfit(setting: &str, path: &Path, problem: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot use {} as `tls.{setting}`: {problem}", path.display()))
}
