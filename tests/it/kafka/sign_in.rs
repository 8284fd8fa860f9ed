//! TLS and each way to sign in.

use std::sync::Arc;

use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;

use super::front::{self, Account};
use super::{Broker, RUN, assert_each_arrived_once, configure, send_numbered};
use crate::gateway::{Gateway, Tls, reply};
use crate::harness::{Running, Sandbox, eventually};

const PASSWORD: &str = "s3cret, with = signs";
const TRUST: &str = "tls: {ca_file: ca.pem}";

struct Secured {
    broker: Broker,
    sandbox: Sandbox,
    tls: Tls,
}

impl Secured {
    fn new(host: &str) -> Self {
        let (broker, sandbox, tls) = (Broker::start(), Sandbox::new(), Tls::new(&[host]));
        sandbox.write("ca.pem", &tls.ca_pem);
        send_numbered(&broker.producer, 0..10);
        Self { broker, sandbox, tls }
    }

    fn start(&self, account: Account, properties: &str) -> Running {
        let address = front::start(&self.broker.address, self.tls.server.clone(), account);
        configure(&self.sandbox, &format!("brokers: '{address}', {properties}"));
        self.sandbox.start(&[&RUN[..], &["--verbose"]].concat())
    }

    #[track_caller]
    fn reads(&self, account: Account, properties: &str) {
        let running = self.start(account, properties);
        eventually("all is committed", || self.broker.committed() == 10);
        stop_discreetly(running);
        assert_each_arrived_once(&[&self.sandbox], 10);
    }

    #[track_caller]
    fn is_refused(&self, account: Account, properties: &str, complaint: &str) {
        let running = self.start(account, properties);
        eventually(complaint, || running.output().contains(complaint));
        stop_discreetly(running);
    }
}

#[track_caller]
fn stop_discreetly(running: Running) {
    let log = running.signal("TERM").exits(0).stderr;
    assert!(!log.contains("s3cret"), "{log}");
}

fn account(mechanism: &'static str) -> Account {
    Account { mechanism, username: "reader", password: PASSWORD.into() }
}

fn sasl(mechanism: &str, password: &str) -> String {
    format!("topics: logs, sasl: {{mechanism: {mechanism}, username: reader, password: '{password}'}}")
}

#[test]
fn a_password_is_proved_by_plain_or_scram() {
    std::thread::scope(|scope| {
        for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
            let properties =
                format!("{TRUST}, {}, options: {{debug: all}}", sasl(&mechanism.to_lowercase(), PASSWORD));
            scope.spawn(move || Secured::new("127.0.0.1").reads(account(mechanism), &properties));
        }
    });
}

#[test]
fn a_connection_string_is_the_password_and_names_the_topic() {
    let password =
        "Endpoint=sb://127.0.0.1/;SharedAccessKeyName=listen;SharedAccessKey=s3cret=;EntityPath=logs";
    let account = Account { mechanism: "PLAIN", username: "$ConnectionString", password: password.into() };
    Secured::new("127.0.0.1").reads(account, &format!("{TRUST}, connection_string: '{password}'"));
}

#[test]
fn an_entra_token_is_asked_for_the_brokers_host() {
    let secured = Secured::new("127.0.0.1");
    let token = json!({"access_token": "s3cret-token", "token_type": "Bearer", "expires_in": 3599});
    let identity = Gateway::start(Some(&secured.tls), move |_| reply(200, &token));
    let application = "tenant_id: tenant, client_id: app, client_secret: s3cret-key, ca_file: ca.pem";
    let properties =
        format!("{TRUST}, topics: logs, entra: {{{application}, authority_host: '{}'}}", identity.address);
    secured.is_refused(account("OAUTHBEARER"), &properties, "Bearer ***");
    secured.reads(Account { password: "s3cret-token".into(), ..account("OAUTHBEARER") }, &properties);
    assert!(identity.requests("/tenant/")[0].text().contains("scope=https%3A%2F%2F127.0.0.1%2F.default"));
}

#[test]
fn a_client_certificate_is_shown() {
    let mut secured = Secured::new("127.0.0.1");
    let client = rcgen::generate_simple_self_signed(["reader".into()]).unwrap();
    secured.sandbox.write("client.pem", client.cert.pem() + &client.signing_key.serialize_pem());
    let (mut known, provider) = (RootCertStore::empty(), secured.tls.server.crypto_provider().clone());
    known.add(client.cert.der().clone()).unwrap();
    let verifier =
        WebPkiClientVerifier::builder_with_provider(known.into(), provider.clone()).build().unwrap();
    let server = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    secured.tls.server = Arc::new(
        server
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(secured.tls.server.cert_resolver.clone()),
    );
    let running = secured.start(account("PLAIN"), &format!("{TRUST}, {}", sasl("plain", PASSWORD)));
    eventually("it is asked for one", || running.output().contains("certificate required"));
    assert!(!running.signal("TERM").exits(0).stderr.contains("ca_file"), "the CA is not at fault");
    secured.reads(
        account("PLAIN"),
        &format!("tls: {{ca_file: ca.pem, cert: client.pem}}, {}", sasl("plain", PASSWORD)),
    );
}

#[test]
fn a_wrong_password_or_an_untrusted_broker_is_named() {
    let (secured, right) = (Secured::new("127.0.0.1"), sasl("plain", PASSWORD));
    let wrong = format!("{TRUST}, {}", sasl("plain", "s3cret-wrong"));
    secured.is_refused(account("PLAIN"), &wrong, "(check the credentials)");
    // Credentials alone turn TLS on.
    secured.is_refused(account("PLAIN"), &right, "signed by one of the system's CAs");
    Secured::new("other.test").is_refused(
        account("PLAIN"),
        &format!("{TRUST}, {right}"),
        "name the broker's host, and be signed by a CA in `tls.ca_file`",
    );
}
