//! Reads an application's certificate, and signs the assertion that stands in for a client secret.

use std::path::Path;

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{KeyPair, RSA_PSS_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use p12_keystore::Pkcs12Archive;
use pkcs8::EncryptedPrivateKeyInfoRef;
use secrecy::ExposeSecret;
use serde_json::json;
use uuid::Uuid;
use x509_parser::pem::Pem;

use super::Error;
use crate::config::CertificateFiles;

/// The longest that Entra advises.
const ASSERTION_SECONDS: i64 = 600;

pub(super) struct Certificate {
    key: RsaKeyPair,
    /// In DER, with the key's own certificate first.
    chain: Vec<Vec<u8>>,
    sends_chain: bool,
}

/// What the files hold, in no particular order.
#[derive(Default)]
struct Contents {
    keys: Vec<RsaKeyPair>,
    certificates: Vec<Vec<u8>>,
}

impl Certificate {
    pub fn read(files: &CertificateFiles) -> Result<Self, Error> {
        let password = files.password.as_ref().map_or("", ExposeSecret::expose_secret);
        let fault = |path: &Path, what: &str| Error::permanent(format!("{}: {what}", path.display()));
        let mut contents = Contents::default();
        for path in files.key.iter().chain([&files.certificate]) {
            contents.add(&read_file(path)?, password).map_err(|what| fault(path, &what))?;
        }

        let Contents { keys, certificates: mut chain } = contents;
        let Some(key) = keys.into_iter().next() else {
            let path = files.key.as_ref().unwrap_or(&files.certificate);
            return Err(fault(path, "it holds no private key: name the key's file in `certificate_key`"));
        };
        let certifies_key = |der: &Vec<u8>| {
            x509_parser::parse_x509_certificate(der).is_ok_and(|(_, certificate)| {
                certificate.public_key().subject_public_key.as_ref() == key.public_key().as_ref()
            })
        };
        let Some(own) = chain.iter().position(certifies_key) else {
            let what = "no certificate in it matches the private key: check that the two are a pair";
            return Err(fault(&files.certificate, what));
        };
        chain[..=own].rotate_right(1);
        Ok(Self { key, chain, sends_chain: files.sends_chain })
    }

    /// A JWT that proves the application to the identity service at `token_url`, and to no other.
    pub fn assertion(&self, client_id: &str, token_url: &str, now: Timestamp) -> Result<String, Error> {
        let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, &self.chain[0]));
        let mut header = json!({"alg": "PS256", "typ": "JWT", "x5t#S256": thumbprint});
        if self.sends_chain {
            header["x5c"] = self.chain.iter().map(|der| BASE64_STANDARD.encode(der)).collect();
        }
        let now = now.as_second();
        let claims = json!({
            "aud": token_url, "iss": client_id, "sub": client_id, "jti": Uuid::new_v4(),
            "iat": now, "nbf": now, "exp": now + ASSERTION_SECONDS,
        });
        let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        (self.key.sign(&RSA_PSS_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature))
            .map_err(|_| Error::permanent("the certificate's key cannot sign"))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

impl Contents {
    fn add(&mut self, file: &[u8], password: &str) -> Result<(), String> {
        let has = |text: &str| memchr::memmem::find(file, text.as_bytes()).is_some();
        if has("Proc-Type: 4,ENCRYPTED") {
            Err("its key is encrypted in OpenSSL's old way: convert it with `openssl pkcs8 -topk8`".into())
        } else if has("-----BEGIN ") {
            self.add_pem(file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file), password)
        } else {
            self.add_pkcs12(file, password)
        }
    }

    fn add_pem(&mut self, file: &[u8], password: &str) -> Result<(), String> {
        for block in Pem::iter_from_buffer(file) {
            let Pem { label, contents } = block.map_err(|error| format!("it is not PEM: {error}"))?;
            match label.as_str() {
                "CERTIFICATE" => self.certificates.push(contents),
                "ENCRYPTED PRIVATE KEY" => {
                    let encrypted = EncryptedPrivateKeyInfoRef::try_from(&contents[..]);
                    let key = encrypted.and_then(|key| key.decrypt(password));
                    self.add_key(key.map_err(|_| WRONG_PASSWORD)?.as_bytes())?;
                }
                _ if label.ends_with("PRIVATE KEY") => self.add_key(&contents)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn add_pkcs12(&mut self, file: &[u8], password: &str) -> Result<(), String> {
        let archive = Pkcs12Archive::from_pkcs12(file, password).map_err(|error| match error {
            p12_keystore::error::Error::MacError(_) => WRONG_PASSWORD.to_owned(),
            error => format!("it is neither PEM nor PKCS#12 that can be read ({error})"),
        })?;
        self.certificates.extend(archive.certs.iter().map(|bag| bag.cert.as_der().to_vec()));
        archive.keys.iter().try_for_each(|bag| self.add_key(bag.key.as_der()))
    }

    /// Takes PKCS#8 or PKCS#1.
    fn add_key(&mut self, der: &[u8]) -> Result<(), String> {
        let key = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der));
        self.keys.push(key.map_err(|_| "its key must be RSA, of 2048 to 8192 bits")?);
        Ok(())
    }
}

const WRONG_PASSWORD: &str = "the password does not open it: check `certificate_password`";

pub(super) fn read_file(path: &std::path::Path) -> Result<Vec<u8>, Error> {
    let shown = path.to_string_lossy();
    if shown.contains("-----BEGIN") {
        // It is not repeated, since it may be a key.
        return Err(Error::permanent("PEM text stands where a path should: give the file's path"));
    }
    std::fs::read(path).map_err(|error| Error::permanent(format!("cannot read {shown}: {error}")))
}
