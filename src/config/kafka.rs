//! The properties of a `kafka` source.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::expand::Lookup;
use super::{AuthMethod, CredentialKeys, Credentials, on};

/// Where an Event Hubs namespace speaks Kafka.
const EVENT_HUBS_PORT: u16 = 9093;

/// The librdkafka settings that `options` may not hold, and why.
const RESERVED_OPTIONS: [(&[&str], &str); 3] = [
    (&["bootstrap.servers", "metadata.broker.list"], "set `brokers`"),
    (&["group.id"], "set `group`"),
    (
        &["enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store"],
        "an offset is committed when its message is on disk",
    ),
];

/// A member of a consumer group, on Kafka or Event Hubs.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaSource {
    /// Each as `host:port`. The namespace of `connection_string` if unset.
    #[serde(default)]
    pub brokers: Vec<String>,
    /// Names, or patterns that start with `^`. The `EntityPath` of `connection_string` if unset.
    #[serde(default)]
    pub topics: Vec<String>,
    /// Instances in one group share the partitions between them.
    pub group: String,
    /// Where to start in a partition for which the group has no offset.
    #[serde(default)]
    pub start_from: StartFrom,
    /// If unset, TLS is on just when there is `sasl`, `connection_string` or `entra`.
    pub tls: Option<BrokerTls>,
    /// Signs in with a name and a password.
    pub sasl: Option<Sasl>,
    /// Signs in to Event Hubs with a shared access key.
    #[schemars(with = "Option<String>")]
    pub connection_string: Option<SecretString>,
    /// Signs in with Entra tokens. `{}` means the `AZURE_*` variables if they are set, else managed identity.
    pub entra: Option<Entra>,
    /// `false` keeps wrappers whole, unless the source's own `unroll_records` is set.
    #[serde(default = "on")]
    pub unroll_records: bool,
    /// The only tables that events may name.
    pub allowed_tables: Option<Vec<String>>,
    /// More librdkafka settings, by their own names.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub options: BTreeMap<String, SecretString>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StartFrom {
    #[default]
    Earliest,
    Latest,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BrokerTls {
    /// `false` sends everything in the clear, credentials too.
    #[serde(default = "on")]
    pub status: bool,
    /// Certificates in PEM that are trusted instead of the system's.
    pub ca_file: Option<PathBuf>,
    /// A PEM file with a client certificate to show.
    pub cert: Option<PathBuf>,
    /// A PEM file with its private key, if `cert` does not hold that.
    pub key: Option<PathBuf>,
    /// For an encrypted key.
    #[schemars(with = "Option<String>")]
    pub key_password: Option<SecretString>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sasl {
    /// How the password is proved.
    pub mechanism: SaslMechanism,
    /// The name to sign in with.
    pub username: String,
    /// Its password.
    #[schemars(with = "String")]
    pub password: SecretString,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
pub enum SaslMechanism {
    #[serde(rename = "plain", alias = "PLAIN")]
    #[schemars(extend("aliases" = ["PLAIN"]))]
    Plain,
    #[serde(rename = "scram-sha-256", alias = "SCRAM-SHA-256")]
    #[schemars(extend("aliases" = ["SCRAM-SHA-256"]))]
    ScramSha256,
    #[serde(rename = "scram-sha-512", alias = "SCRAM-SHA-512")]
    #[schemars(extend("aliases" = ["SCRAM-SHA-512"]))]
    ScramSha512,
}

/// These keys work as a target's do.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Entra {
    /// The kind of credentials, if the other keys do not imply it.
    pub auth: Option<AuthMethod>,
    /// The application's tenant.
    pub tenant_id: Option<String>,
    /// An application, or a user-assigned managed identity.
    pub client_id: Option<String>,
    /// The application's secret.
    #[schemars(with = "Option<String>")]
    pub client_secret: Option<SecretString>,
    /// A PEM or PKCS#12 file.
    pub certificate: Option<PathBuf>,
    /// A PEM file, if `certificate` does not hold the key.
    pub certificate_key: Option<PathBuf>,
    /// For an encrypted certificate or key.
    #[schemars(with = "Option<String>")]
    pub certificate_password: Option<SecretString>,
    /// For an application that trusts a subject and issuer rather than one certificate.
    pub send_certificate_chain: bool,
    /// The token file of a workload identity.
    pub federated_token_file: Option<PathBuf>,
    /// What a token is asked for. `https://HOST/.default` of the first broker if unset.
    pub scope: Option<String>,
    /// Where an application signs in. `AZURE_AUTHORITY_HOST`, or the public cloud, if unset.
    pub authority_host: Option<String>,
    /// Certificates in PEM that are trusted for the sign-in, besides the system's.
    pub ca_file: Option<PathBuf>,
}

impl Entra {
    pub fn credentials(&self, variable: Lookup) -> Result<Credentials, String> {
        if self.auth == Some(AuthMethod::Token) {
            return Err("a ready token could not be renewed: choose another `auth`".into());
        }
        let own = self.clone();
        let mut keys = CredentialKeys {
            auth: own.auth,
            tenant_id: own.tenant_id,
            client_id: own.client_id,
            client_secret: own.client_secret,
            certificate: own.certificate,
            certificate_key: own.certificate_key,
            certificate_password: own.certificate_password,
            send_certificate_chain: own.send_certificate_chain,
            federated_token_file: own.federated_token_file,
            scope: own.scope,
            authority_host: own.authority_host,
            token: None,
        };
        keys.take_pod_variables(variable);
        keys.credentials()
    }
}

impl KafkaSource {
    pub fn brokers(&self) -> Vec<String> {
        if self.brokers.is_empty() {
            return Vec::from_iter(self.namespace().map(|host| format!("{host}:{EVENT_HUBS_PORT}")));
        }
        comma_separated(&self.brokers)
    }

    pub fn topics(&self) -> Vec<String> {
        match &self.topics[..] {
            [] => Vec::from_iter(self.connection_field("EntityPath").map(str::to_owned)),
            topics => topics.to_vec(),
        }
    }

    pub fn uses_tls(&self) -> bool {
        self.tls.as_ref().map_or(self.sign_in_keys().next().is_some(), |tls| tls.status)
    }

    /// One `Name=value` of the connection string.
    pub fn connection_field(&self, name: &str) -> Option<&str> {
        let fields = self.connection_string.as_ref()?.expose_secret().split(';');
        let mut fields = fields.filter_map(|field| field.trim().split_once('='));
        fields
            .find(|(key, value)| key.eq_ignore_ascii_case(name) && !value.is_empty())
            .map(|(_, value)| value)
    }

    fn namespace(&self) -> Option<String> {
        url::Url::parse(self.connection_field("Endpoint")?).ok()?.host_str().map(str::to_owned)
    }

    fn sign_in_keys(&self) -> impl Iterator<Item = &'static str> {
        let keys = [
            ("sasl", self.sasl.is_some()),
            ("connection_string", self.connection_string.is_some()),
            ("entra", self.entra.is_some()),
        ];
        keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        if !cfg!(feature = "kafka") {
            return Err("this build has no Kafka client: build adxflow with the cargo feature `kafka`".into());
        }
        if let [one, other, ..] = self.sign_in_keys().collect::<Vec<_>>()[..] {
            return Err(format!("`{one}` and `{other}` are two ways to sign in: remove one"));
        }
        let proof =
            self.connection_field("SharedAccessKey").or(self.connection_field("SharedAccessSignature"));
        if self.connection_string.is_some() && (self.namespace().is_none() || proof.is_none()) {
            return Err(
                "`connection_string` must be Endpoint=sb://HOST/;SharedAccessKeyName=…;SharedAccessKey=…"
                    .into(),
            );
        }
        let brokers = self.brokers();
        // The text is not repeated, since it may be a connection string.
        if brokers.is_empty() || brokers.iter().any(|broker| broker.contains(['/', '@', ';', '=', ' '])) {
            return Err("`brokers` must list at least one broker, each as HOST:PORT".into());
        }
        let is_name = |topic: &str| {
            !topic.is_empty() && topic.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        match self.topics().iter().find(|topic| !topic.starts_with('^') && !is_name(topic)) {
            Some(topic) => {
                return Err(format!("`{topic}` is not a topic: list names, or patterns that start with ^"));
            }
            None if self.topics().is_empty() => return Err("`topics` is required".into()),
            None if self.group.is_empty() => return Err("`group` is empty".into()),
            None => {}
        }
        for (keys, reason) in RESERVED_OPTIONS {
            if let Some(key) = keys.iter().find(|key| self.options.contains_key(**key)) {
                return Err(format!("`options` may not hold `{key}`: {reason}"));
            }
        }
        self.tls.as_ref().map_or(Ok(()), BrokerTls::check)
    }
}

impl BrokerTls {
    fn check(&self) -> Result<(), String> {
        if self.cert.is_none() && (self.key.is_some() || self.key_password.is_some()) {
            return Err("`tls.key` and `tls.key_password` need `tls.cert`".into());
        }
        if !self.status && (self.ca_file.is_some() || self.cert.is_some()) {
            return Err("`tls.status` is false, so its files would go unused: remove them".into());
        }
        Ok(())
    }
}

/// Other Kafka clients take their brokers as one text.
fn comma_separated(lists: &[String]) -> Vec<String> {
    let items = lists.iter().flat_map(|list| list.split(',')).map(str::trim);
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}
