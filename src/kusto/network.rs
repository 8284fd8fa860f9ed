//! The way out of this machine: an HTTP proxy, and whose certificates are trusted.

use std::path::Path;
use std::time::Duration;

use reqwest::{Certificate, ClientBuilder, NoProxy, Proxy};
use secrecy::{ExposeSecret, SecretString};
use url::Url;
use x509_parser::pem::Pem;

use super::Error;
use super::certificate::read_file;
use super::endpoint::is_loopback;
use super::error::root_cause;

/// Some servers close a connection after five idle seconds, and a post that meets the close is left in doubt.
const IDLE_CONNECTION_LIFE: Duration = Duration::from_secs(4);

/// By default, the system's trust store and the proxy in `HTTPS_PROXY`.
#[derive(Clone, Default)]
pub struct Network {
    proxy: Option<Proxy>,
    /// Trusted besides the system's.
    authorities: Vec<Certificate>,
}

/// Leaves out the proxy, whose URL may hold a password.
impl std::fmt::Debug for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Network").finish_non_exhaustive()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Route {
    /// Such as the machine's identity service, which no proxy could reach.
    Plain,
    LoopbackTls,
    Tls,
}

impl Route {
    pub fn to(url: &Url) -> Self {
        match url.scheme() {
            "https" if is_loopback(url) => Self::LoopbackTls,
            "https" => Self::Tls,
            _ => Self::Plain,
        }
    }
}

impl Network {
    /// Sends every https call through `url`, but for the hosts in `exceptions`, or else in `NO_PROXY`.
    pub fn use_proxy(&mut self, url: &SecretString, exceptions: Option<&[String]>) -> Result<(), Error> {
        let url = Url::parse(url.expose_secret()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let proxy = url.and_then(|url| Proxy::https(url).ok()).ok_or_else(|| {
            Error::permanent("`http_proxy` is not a URL: write it as http://[USER:PASSWORD@]HOST:PORT")
        })?;
        let exceptions =
            exceptions.map_or_else(NoProxy::from_env, |hosts| NoProxy::from_string(&hosts.join(",")));
        self.proxy = Some(proxy.no_proxy(exceptions));
        Ok(())
    }

    /// Trusts the certificates in a PEM file.
    pub fn trust(&mut self, path: &Path) -> Result<(), Error> {
        let file = read_file(path)?;
        let blocks = Pem::iter_from_buffer(&file)
            .filter(|block| block.as_ref().map_or(true, |block| block.label == "CERTIFICATE"));
        let certificates = blocks.map(|block| {
            let block = block.ok().filter(|block| block.parse_x509().is_ok())?;
            Certificate::from_der(&block.contents).ok()
        });
        let certificates = certificates.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        self.authorities = certificates.ok_or_else(|| {
            Error::permanent(format!("`ca_file` {} must hold certificates in PEM", path.display()))
        })?;
        Ok(())
    }

    pub(super) async fn client(&self, route: Route, timeout: Duration) -> Result<reqwest::Client, Error> {
        let builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .pool_idle_timeout(IDLE_CONNECTION_LIFE)
            // Ahead of the silence timer, since a failure to connect proves that nothing was sent.
            .connect_timeout(timeout - timeout / 10);
        let trusting = |builder: ClientBuilder| builder.tls_certs_merge(self.authorities.clone());
        let builder = match (route, &self.proxy) {
            (Route::Plain, _) => builder.no_proxy().tls_certs_only([]),
            (_, Some(proxy)) => trusting(builder.proxy(proxy.clone())),
            (Route::LoopbackTls, None) => trusting(builder.no_proxy()),
            (Route::Tls, None) => trusting(builder),
        };
        let built = tokio::task::spawn_blocking(|| builder.build()).await;
        built.map_err(|error| Error::transient(error.to_string()))?.map_err(|error| {
            let cause = root_cause(&error);
            Error::permanent(format!(
                "cannot set up TLS ({cause}): install CA certificates, or set `ca_file`"
            ))
        })
    }
}

/// Why a connection failed, with the setting that helps if there is one.
pub(super) fn connection_fault(error: &reqwest::Error) -> String {
    let cause = root_cause(error);
    let advice = if cause.contains("UnknownIssuer") || cause.contains("BadSignature") {
        ": if a private CA signed it, name that CA's certificate in `ca_file`"
    } else if cause.contains("proxy authentication required") {
        ": put USER:PASSWORD@ in the proxy's URL"
    } else {
        ""
    };
    format!("cannot connect: {cause}{advice}")
}
