//! Every kind of credential, against an identity service and a cluster that both speak TLS from a private CA.

mod azure;
mod certificates;

use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::Ordering;

use azure::{APPLICATION, Azure, SECRET, field};
use serde_json::json;

use crate::gateway::{Gateway, reply};
use crate::harness::{eventually, numbered, post, without_status_tables};

const DEFAULT_SCOPE: &str = "https://kusto.kusto.windows.net/.default";

impl Azure {
    /// Puts a shell script on the `PATH` as `az`.
    fn install_az(&self, script: &str) {
        self.sandbox.write("bin/az", format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(self.sandbox.path("bin/az"), PermissionsExt::from_mode(0o755)).unwrap();
    }
}

#[test]
fn a_client_secret_may_be_inline_or_in_a_variable_or_a_file() {
    let azure = Azure::start();
    azure.sandbox.write("secret", format!("{SECRET}\n"));
    for setting in [SECRET, "${PASSWORD}", "${file:secret}"] {
        azure
            .deliver(&format!("{APPLICATION}, client_secret: '{setting}'"), &[("PASSWORD", SECRET)])
            .exits(0);
    }
    let sign_ins = azure.identity.requests("");
    assert_eq!(sign_ins.len(), 3, "one token serves a whole run");
    for sign_in in sign_ins {
        assert_eq!(sign_in.target, "/tenant/oauth2/v2.0/token");
        let fields = ["client_id", "client_secret", "scope"].map(|name| field(&sign_in, name));
        assert_eq!(fields, ["app", SECRET, DEFAULT_SCOPE]);
    }
    assert_eq!(azure.rows(), 3);
}

#[test]
fn a_scope_and_an_authority_in_the_config_spare_the_metadata() {
    let azure = Azure::start();
    let chosen = format!("scope: 'api://mine/.default', authority_host: '{}'", azure.identity.address);
    let elsewhere = [("AZURE_AUTHORITY_HOST", &format!("https://{}", azure.cluster.address)[..])];
    azure.deliver(&format!("{APPLICATION}, client_secret: '{SECRET}', {chosen}"), &elsewhere).exits(0);
    assert_eq!(field(&azure.identity.requests("")[0], "scope"), "api://mine/.default");
    assert!(azure.cluster.requests("metadata").is_empty());
}

#[test]
fn managed_identity_is_the_machines_own_or_an_assigned_one_and_passes_no_proxy() {
    let azure = Azure::start();
    let proxy = Gateway::start(None, |_| reply(502, ""));
    let proxy_url = format!("http://{}", proxy.address);
    for settings in ["auth: managed_identity", "client_id: assigned"] {
        azure.deliver(settings, &[("HTTP_PROXY", &proxy_url), ("HTTPS_PROXY", &proxy_url)]).exits(0);
    }
    let [own, assigned] = &azure.machine.requests("")[..] else { panic!("not one sign-in a run") };
    assert!(own.target.ends_with("resource=https%3A%2F%2Fkusto.kusto.windows.net"), "{own:?}");
    assert!(assigned.target.ends_with("&client_id=assigned"), "{assigned:?}");
    assert_eq!(own.header("x-identity-header"), SECRET);
    assert!(proxy.requests("").is_empty());
}

#[test]
fn workload_identity_comes_from_the_config_or_the_pods_variables() {
    let azure = Azure::start();
    azure.sandbox.write("federated", SECRET);
    azure.deliver(&format!("{APPLICATION}, federated_token_file: federated"), &[]).exits(0);
    let pod =
        [("AZURE_TENANT_ID", "t"), ("AZURE_CLIENT_ID", "pod"), ("AZURE_FEDERATED_TOKEN_FILE", "federated")];
    azure.deliver("auth: workload_identity", &pod).exits(0);
    let sign_ins = azure.identity.requests("");
    let sent: Vec<_> =
        sign_ins.iter().map(|each| ["client_id", "client_assertion"].map(|name| field(each, name))).collect();
    assert_eq!(sent, [["app", SECRET], ["pod", SECRET]]);
}

#[test]
fn the_azure_cli_is_asked_once_and_cannot_read_the_log_on_standard_input() {
    let azure = Azure::start();
    let token = json!({"accessToken": azure::TOKEN, "expires_on": 4_000_000_000_u64, "tokenType": "Bearer"});
    let calls = azure.sandbox.path("calls");
    azure.install_az(&format!("read line; echo \"$*$line\" >> '{}'; echo '{token}'", calls.display()));
    let mut run = azure.start_run("auth: azure_cli, tenant_id: tenant", &[], &["-"]);
    run.feed(numbered(0..2));
    run.finish().exits(0);
    let expected = format!("account get-access-token -o json --scope {DEFAULT_SCOPE} --tenant tenant\n");
    assert_eq!((std::fs::read_to_string(calls).unwrap(), azure.rows()), (expected, 2));
}

#[test]
fn an_azure_cli_that_is_missing_signed_out_or_silent_says_so() {
    let azure = Azure::start();
    azure.deliver("auth: azure_cli", &[]).exits(1).says("az not found on PATH");
    azure.install_az("echo 'ERROR: the session has expired' >&2; exit 1");
    azure.deliver("auth: azure_cli", &[]).exits(1).says("the session has expired").says("az login");
    azure.install_az("exec /bin/sleep 60");
    let query = azure.command("auth: azure_cli, timeout: 1", &[], &["query", "T"]);
    query.finish().exits(1).says("the Azure CLI: no answer for 1s");
}

#[test]
fn a_ready_token_needs_no_sign_in_and_its_variable_beats_the_file() {
    let azure = Azure::start();
    azure.deliver(&format!("token: {}", azure::TOKEN), &[]).exits(0);
    azure.deliver(&format!("{APPLICATION}, client_secret: old"), &[("ADXFLOW_TOKEN", azure::TOKEN)]).exits(0);
    azure.deliver("token: stale", &[]).exits(1).says("check the credentials");
    assert!(azure.identity.requests("").is_empty());
}

#[test]
fn a_token_that_the_cluster_turns_down_is_replaced() {
    let azure = Azure::start();
    azure.faults.stale_tokens.store(1, Ordering::Relaxed);
    azure.deliver("auth: managed_identity", &[]).exits(0);
    assert_eq!(azure.machine.requests("").len(), 2);
}

#[test]
fn events_taken_while_the_metadata_fails_arrive_with_no_restart() {
    let azure = Azure::start();
    azure.faults.metadata.store(u32::MAX, Ordering::Relaxed);
    let collector = azure.start_run("auth: managed_identity, max_open_time: 0.1", &[], &["--listen", "0"]);
    assert_eq!(post(&collector.address(), "/", &[], numbered(0..5)).status, 200);
    eventually("the metadata has failed three times", || azure.cluster.requests("metadata").len() >= 3);
    azure.faults.metadata.store(0, Ordering::Relaxed);
    eventually("the events arrive", || azure.rows() == 5);
}

#[test]
fn no_secret_is_logged_or_stored_even_when_a_refusal_repeats_it() {
    let azure = Azure::start();
    azure.sandbox.write("federated", SECRET);
    certificates::write_pem(&azure.sandbox);
    for settings in [
        format!("{APPLICATION}, client_secret: '{SECRET}'"),
        format!("{APPLICATION}, certificate: both.pem"),
        format!("{APPLICATION}, federated_token_file: federated"),
        "auth: managed_identity".to_owned(),
    ] {
        azure.faults.sign_ins.store(u32::MAX, Ordering::Relaxed);
        azure.deliver(&settings, &[]).exits(1).says("AADSTS1").says("***");
        // With a schema the run goes on, and the refusal is kept in the manifest.
        azure
            .deliver(&format!("{settings}, schema: 'n:long,text:string'"), &[])
            .exits(1)
            .says("still queued");
        azure.faults.sign_ins.store(0, Ordering::Relaxed);
        azure.faults.commands.store(1, Ordering::Relaxed);
        azure.deliver(&settings, &[]).exits(0).says("***");
    }
    let is_output =
        |path: &std::path::PathBuf| path.extension().is_some_and(|end| end == "out" || end == "err");
    for path in azure.sandbox.files("").into_iter().filter(is_output).chain(azure.sandbox.files("edge")) {
        let mut text = String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into_owned();
        if path.ends_with("manifest.log") {
            text = without_status_tables(&text);
        }
        for leak in ["s3cret", "eyJ", "sig="] {
            assert!(!text.contains(leak), "{leak} in {}:\n{text}", path.display());
        }
    }
}

#[test]
fn a_private_ca_is_trusted_only_if_it_is_named() {
    let azure = Azure::start();
    azure.sandbox.write("other.pem", crate::gateway::Tls::new(&["other.test"]).ca_pem);
    let query = ["query", ".show tables", "--set", "targets.0.properties.ca_file=other.pem"];
    azure.command("auth: managed_identity", &[], &query).finish().exits(1).says("`ca_file`");
    assert!(azure.cluster.requests("").is_empty());
}

#[test]
fn an_http_proxy_carries_every_https_call_but_its_exceptions() {
    let azure = Azure::start();
    let proxy = Gateway::tunnel_to(&azure.cluster.address);
    let settings = format!("token: {}, http_proxy: 'http://me:p%40ss@{}'", azure::TOKEN, proxy.address);
    azure.deliver(&format!("{settings}, no_proxy: [127.0.0.1]"), &[]).exits(0);
    assert!(proxy.requests("").is_empty());

    let direct_calls = azure.cluster.requests("").len();
    azure.deliver(&settings, &[]).exits(0);
    let tunnels = proxy.requests(&azure.cluster.address);
    assert_eq!(tunnels.len(), azure.cluster.requests("").len() - direct_calls);
    assert_eq!(tunnels[0].header("proxy-authorization"), "Basic bWU6cEBzcw==");
}

#[test]
fn behind_https_proxy_both_services_are_reached_with_the_azure_variables() {
    let azure = Azure::start();
    let proxy = Gateway::tunnel_to(&azure.cluster.address);
    let variables = [
        ("HTTPS_PROXY", &format!("http://{}", proxy.address)[..]),
        ("ADXFLOW_ENDPOINT", "https://adx.test"),
        ("AZURE_TENANT_ID", "tenant"),
        ("AZURE_CLIENT_ID", "app"),
        ("AZURE_CLIENT_SECRET", SECRET),
    ];
    azure.deliver("trusted_hosts: [adx.test]", &variables).exits(0);
    assert_eq!(proxy.requests("ingest-adx.test:443").len(), 2);
    assert_eq!(field(&azure.identity.requests("")[0], "client_secret"), SECRET);
}

#[test]
fn only_the_ingestion_commands_go_to_the_ingest_endpoint() {
    let azure = Azure::start();
    let ingest = azure.another_front();
    azure
        .deliver(&format!("auth: managed_identity, ingest_endpoint: 'https://{}'", ingest.address), &[])
        .exits(0);
    let gets =
        |front: &Gateway| front.requests("").iter().filter(|call| call.text().contains(".get ")).count();
    assert_eq!((gets(&ingest), ingest.requests("").len(), gets(&azure.cluster)), (2, 2, 0));
}

#[test]
fn settings_that_do_not_add_up_exit_2_before_any_call() {
    let azure = Azure::start();
    for (settings, fix) in [
        ("client_secret: s, client_id: app", "needs `tenant_id`"),
        (APPLICATION, "`tenant_id` needs `client_secret`, `certificate` or `auth`"),
        ("tenant_id: t, client_id: c, client_secret: s, certificate: c.pem", "does not use `certificate`"),
        ("auth: azure_cli, client_id: c", "does not use `client_id`"),
        ("token: t, scope: s/.default", "does not use `scope`"),
        ("auth: azure_cli, tenant_id: 'a b'", "a GUID or a domain name"),
        ("auth: azure_cli, scope: 'api://mine'", "/.default"),
        ("auth: workload_identity", "needs `tenant_id`"),
        ("tenant_id: t, client_id: c, federated_token_file: gone", "cannot read gone"),
        ("tenant_id: t, client_id: c, client_secret: s, authority_host: 'http://127.0.0.1:1'", "https URL"),
        ("ingest_endpoint: 'https://dm.test'", "both be on loopback"),
        ("http_proxy: 'me:s3cret@127.0.0.1:1'", "http://[USER:PASSWORD@]HOST:PORT"),
        ("no_proxy: [a]", "set NO_PROXY"),
    ] {
        let finished = azure.deliver(settings, &[]).exits(2).says(fix);
        assert!(!finished.stderr.contains("s3cret"));
    }
    let not_pem = ["run", "--set", "targets.0.properties.ca_file=config.yml"];
    azure.command("token: t", &[], &not_pem).finish().exits(2).says("must hold certificates in PEM");
    assert!(azure.cluster.requests("").is_empty());
}
