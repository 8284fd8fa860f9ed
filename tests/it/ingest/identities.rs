//! Who signs in to the cluster and to the storage. Every identity service is a fake on loopback.

use std::collections::HashMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::blobs::{source, storage};
use super::{Front, Loader};
use crate::gateway::{Gateway, Request, Tls, reply};
use crate::harness::{Running, eventually};

const CLIENT_ID: &str = "11111111-2222-3333-4444-555555555555";

struct Scene {
    loader: Loader,
    front: Front,
    tls: Tls,
    login: Gateway,
    machine: Gateway,
}

fn form(request: &Request) -> HashMap<String, String> {
    url::form_urlencoded::parse(&request.body).into_owned().collect()
}

fn token(value: &str) -> Vec<u8> {
    let expiry = "4000000000";
    reply(
        200,
        json!({"access_token": value, "token_type": "Bearer", "expires_in": 3599, "expires_on": expiry, "resource": ""}),
    )
}

impl Scene {
    fn new() -> Self {
        let (loader, tls) = (Loader::with_files(1), Tls::new(&["127.0.0.1", "ingest-adx.test", "adx.test"]));
        loader.sandbox.write("ca.pem", &tls.ca_pem);
        let is_pending = AtomicBool::new(true);
        let login = Gateway::start(Some(&tls), move |request| {
            if request.target.ends_with("/devicecode") {
                let offer = json!({"device_code": "s3cret", "user_code": "ABC-123", "verification_uri": "there", "interval": 0});
                reply(200, offer)
            } else if form(request).contains_key("device_code") && is_pending.swap(false, Ordering::Relaxed) {
                reply(400, json!({"error": "authorization_pending"}))
            } else {
                token("from-login")
            }
        });
        let machine = Gateway::start(None, |_| token("from-machine"));
        Self { front: loader.front(|_, _| None), loader, tls, login, machine }
    }

    fn start(&self, connection: &str, flags: &[&str], variables: &[(&str, &str)]) -> Running {
        let path = |name| self.loader.sandbox.path(name).display().to_string();
        let loopback = [
            ("AZURE_AUTHORITY_HOST", &format!("https://{}", self.login.address)[..]),
            ("IDENTITY_ENDPOINT", &format!("http://{}/msi", self.machine.address)),
            ("IDENTITY_HEADER", "proof"),
            ("SSL_CERT_FILE", &path("ca.pem")),
            ("PATH", &path("bin")),
        ];
        self.loader.start(connection, &[flags, &["--resend-all"]].concat(), &[&loopback, variables].concat())
    }

    fn install(&self, name: &str, script: &str) {
        let name = format!("bin/{name}");
        self.loader.sandbox.write(&name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.loader.sandbox.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
    }

    fn last_command(&self) -> Request {
        self.front.gateway.requests("/mgmt").pop().unwrap()
    }
}

#[test]
fn the_cluster_is_shown_the_identity_that_is_named_and_on_loopback_no_other() {
    let scene = Scene::new();
    scene.install("az", r#"echo '{"accessToken":"from-az","expires_on":4000000000,"tokenType":"Bearer"}'"#);
    for (keywords, flag, expected) in [
        ("Fed=True", "-v", ""),
        ("Fed=True", "-mi:system", "Bearer from-machine"),
        ("Fed=True", "-azCli", "Bearer from-az"),
        ("AAD Federated Security=True; app token = ready", "-v", "Bearer ready"),
        (
            "AppClientId=app;AppKey='a;''b';Authority Id=tenant;TraceAppName=nightly",
            "-v",
            "Bearer from-login",
        ),
    ] {
        scene.start(&format!("Data Source={};{keywords}", scene.front.url), &[flag], &[]).finish().exits(0);
        assert_eq!(scene.last_command().header("authorization"), expected);
    }
    assert_eq!(scene.last_command().header("x-ms-app"), "nightly");
    let [sign_in] = &scene.login.requests("")[..] else { panic!("only the application signs in there") };
    assert_eq!(form(sign_in)["client_secret"], "a;'b");
}

#[test]
fn fed_alone_signs_a_user_in_with_a_device_code_where_there_is_no_browser() {
    let scene = Scene::new();
    let behind = scene.front.gateway.address.clone();
    let cluster = Gateway::start(Some(&scene.tls), move |request| request.relay(&behind));
    let tunnel = Gateway::tunnel_to(&cluster.address);
    let proxy = [("HTTPS_PROXY", &format!("http://{}", tunnel.address)[..])];
    let running = scene.start("https://ingest-adx.test;Fed=True", &["--trusted-host", "adx.test"], &proxy);
    running.finish().exits(0).says("enter the code ABC-123").says("queued");
    assert_eq!(scene.last_command().header("authorization"), "Bearer from-login");
    let [offer] = &scene.login.requests("/organizations/oauth2/v2.0/devicecode")[..] else {
        panic!("not one prompt")
    };
    assert_eq!(form(offer)["scope"], "https://kusto.kusto.windows.net/.default offline_access");
}

#[test]
fn storage_is_listed_as_the_identity_that_is_named_and_its_token_is_passed_on() {
    let scene = Scene::new();
    scene.install("az", r#"echo '{"accessToken":"from-az","expires_on":4000000000,"tokenType":"Bearer"}'"#);
    let (mine, clusters) = (format!("-storageMi:{CLIENT_ID}"), format!("-ingestmi:{CLIENT_ID}"));
    for (suffix, flags, shown, handed) in [
        ("", &[&mine[..]][..], "Bearer from-machine", ";token=from-machine"),
        ("", &[&mine, "-ingestmi:System"], "Bearer from-machine", ";managed_identity=system"),
        ("?sig=x", &[&clusters], "", &format!(";managed_identity={CLIENT_ID}")),
        ("", &["-storageUserAuth:AZ_CLI"], "Bearer from-az", ";token=from-az"),
        ("", &["-storageUserAuth:device_code"], "Bearer from-login", ";token=from-login"),
        (";impersonate", &["-mi:system"], "Bearer from-machine", ";token=from-machine"),
        ("", &[], "", ""),
    ] {
        let storage = storage(1, &[]);
        scene
            .start(&scene.front.url, &[&[&source(&storage, suffix)[..]], flags].concat(), &[])
            .finish()
            .exits(0);
        assert_eq!(storage.requests("comp=list")[0].header("authorization"), shown);
        let path = scene.front.messages().pop().unwrap()["BlobPath"].to_string();
        assert!(path.ends_with(&format!("/0.csv{handed}\"")), "{path}");
    }
    assert!(scene.machine.requests(CLIENT_ID)[0].target.contains("resource=https%3A%2F%2Fstorage.azure.com"));
}

#[test]
fn a_browser_brings_back_a_code_that_only_its_own_state_unlocks() {
    let (scene, storage) = (Scene::new(), storage(1, &[]));
    scene.install("browser", "echo \"$1\" > opened");
    let login = format!("-storageLoginUri:https://{}/tenant", scene.login.address);
    let running = scene.start(
        &scene.front.url,
        &[&source(&storage, ";impersonate"), &login],
        &[("BROWSER", "browser")],
    );
    let opened = || std::fs::read_to_string(scene.loader.sandbox.path("opened")).unwrap_or_default();
    eventually("the browser opens", || opened().ends_with('\n'));
    let page: HashMap<_, _> = url::Url::parse(&opened()).unwrap().query_pairs().into_owned().collect();
    let port: u16 = page["redirect_uri"].rsplit(':').next().unwrap().parse().unwrap();
    for (code, state) in [("stale", "other"), ("fresh", &page["state"])] {
        let mut stream = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
        write!(stream, "GET /?code={code}&state={state} HTTP/1.1\r\n\r\n").unwrap();
    }
    running.finish().exits(0);
    let redeemed = form(&scene.login.requests("/tenant/oauth2/v2.0/token")[0]);
    assert_eq!(redeemed["code"], "fresh");
    assert_eq!(
        BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&redeemed["code_verifier"])),
        page["code_challenge"]
    );
}
