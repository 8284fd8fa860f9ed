//! A certificate authority, and clients that trust it.

use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::connect;
use crate::harness::Sandbox;

pub const TLS: &str = "tls: {cert: cert.pem, key: key.pem}";
pub const MUTUAL_TLS: &str = "tls: {cert: cert.pem, key: key.pem, client_ca: ca.pem}";

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// One whose files are in the sandbox, as [`TLS`] and [`MUTUAL_TLS`] name them.
    pub fn of(sandbox: &Sandbox) -> Self {
        let authority = Self::new();
        let (certificate, key) = authority.issue();
        sandbox.write("cert.pem", certificate.pem());
        sandbox.write("key.pem", key.serialize_pem());
        sandbox.write("ca.pem", authority.0.pem());
        authority
    }

    pub fn issue(&self) -> (Certificate, KeyPair) {
        let (params, key) =
            (CertificateParams::new(["localhost".into()]).unwrap(), KeyPair::generate().unwrap());
        (params.signed_by(&key, &self.0).unwrap(), key)
    }

    /// The client shows a certificate from `issuer`. The handshake comes with the first read or write.
    pub fn connect(&self, address: &str, issuer: Option<&Self>) -> StreamOwned<ClientConnection, TcpStream> {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(Arc::new(default_provider()));
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match issuer.map(Self::issue) {
            Some((certificate, key)) => {
                let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
                builder.with_client_auth_cert(vec![certificate.der().clone()], key).unwrap()
            }
            None => builder.with_no_client_auth(),
        };
        let connection = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap();
        StreamOwned::new(connection, connect(address))
    }
}
