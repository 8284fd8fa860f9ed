//! From a source's config to librdkafka's.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow};
use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Handle;

use super::context::{Context, Voice};
use super::trust::Trust;
use crate::config::{self, BrokerTls, Entra, KafkaSource, SaslMechanism, StartFrom};
use crate::kusto::{ClientSettings, Endpoint, ResourceTokens};

/// Roughly what librdkafka spends on a waiting message, besides its text.
const MESSAGE_OVERHEAD_BYTES: usize = 512;
/// librdkafka's bounds on the size of a fetch and of its queue.
const FETCH_BYTES: (usize, usize) = (1_000_000, 50_000_000);
const QUEUE_BYTES: (usize, usize) = (1 << 20, 1 << 30);

const DEFAULTS: [(&str, &str); 11] = [
    ("client.id", env!("CARGO_PKG_NAME")),
    // The timer commits only the offsets that the member has stored.
    ("enable.auto.commit", "true"),
    ("enable.auto.offset.store", "false"),
    ("auto.commit.interval.ms", "1000"),
    // The usual second would leave a small read-ahead empty for most of the time.
    ("fetch.queue.backoff.ms", "10"),
    ("enable.metrics.push", "false"),
    ("log.thread.name", "false"),
    // Azure drops a connection that has been silent for four minutes.
    ("socket.keepalive.enable", "true"),
    ("metadata.max.age.ms", "180000"),
    ("topic.metadata.refresh.interval.ms", "60000"),
    ("check.crcs", "true"),
];

/// All that it takes to make a consumer, as often as one is needed.
pub struct Connection {
    settings: ClientConfig,
    topics: Vec<String>,
    pub voice: Arc<Voice>,
    trust: Trust,
    tokens: Option<Arc<ResourceTokens>>,
    runtime: Handle,
}

impl Connection {
    /// Opens no connection.
    pub fn new(name: &str, config: &KafkaSource) -> Result<Self, config::Error> {
        let voice = Arc::new(Voice::new(name, secrets(config)));
        let trust = Trust::of(config);
        let parts = settings(config, trust).and_then(|settings| {
            let tokens = config.entra.as_ref().map(|entra| tokens(entra, config).context("`entra`"));
            Ok((settings, tokens.transpose()?.map(Arc::new)))
        });
        let (settings, tokens) =
            parts.map_err(|error| config::Error::new(voice.scrub(&format!("{error:#}"))))?;
        Ok(Self { settings, topics: config.topics(), voice, trust, tokens, runtime: Handle::current() })
    }

    /// Fits what is fetched ahead into `budget`. Most of that is slack, since each broker may add one more fetch to
    /// a full queue, and a fetch grows as it is inflated.
    pub fn reading_ahead(mut self, budget: usize) -> Self {
        let queue = (budget / 8).clamp(QUEUE_BYTES.0, QUEUE_BYTES.1);
        for (key, value) in [
            ("queued.max.messages.kbytes", queue / 1024),
            ("queued.min.messages", queue / MESSAGE_OVERHEAD_BYTES),
            ("fetch.max.bytes", (budget / 32).clamp(FETCH_BYTES.0, FETCH_BYTES.1)),
        ] {
            if self.settings.get(key).is_none() {
                self.settings.set(key, value.to_string());
            }
        }
        self
    }

    pub fn open(&self) -> Result<BaseConsumer<Context>, config::Error> {
        let context = Context::new(self.voice.clone(), self.trust, self.tokens.clone(), self.runtime.clone());
        self.settings.create_with_context(context).map_err(|error| self.refused(error))
    }

    pub fn join(&self) -> Result<BaseConsumer<Context>, config::Error> {
        let consumer = self.open()?;
        let topics: Vec<&str> = self.topics.iter().map(String::as_str).collect();
        consumer.subscribe(&topics).map_err(|error| self.refused(error))?;
        Ok(consumer)
    }

    fn refused(&self, error: KafkaError) -> config::Error {
        config::Error::new(self.voice.scrub(&describe(error)))
    }
}

fn settings(config: &KafkaSource, trust: Trust) -> Result<ClientConfig> {
    let mut settings = ClientConfig::new();
    settings.set_log_level(RDKafkaLogLevel::Debug);
    for (key, value) in DEFAULTS {
        settings.set(key, value);
    }
    let start = match config.start_from {
        StartFrom::Earliest => "earliest",
        StartFrom::Latest => "latest",
    };
    settings.set("bootstrap.servers", config.brokers().join(","));
    settings.set("group.id", &config.group).set("auto.offset.reset", start);
    if assigns_cooperatively(config) {
        settings.set("partition.assignment.strategy", "cooperative-sticky");
    }
    let signs_in = sign_in(config, &mut settings);
    let protocol = match (signs_in, config.uses_tls()) {
        (false, false) => "plaintext",
        (false, true) => "ssl",
        (true, false) => "sasl_plaintext",
        (true, true) => "sasl_ssl",
    };
    settings.set("security.protocol", protocol);
    if trust == Trust::System {
        settings.set("ssl.ca.location", "probe");
    }
    if let Some(tls) = &config.tls {
        tls_files(tls, &mut settings)?;
    }
    for (key, value) in &config.options {
        settings.set(key, value.expose_secret());
    }
    settings.create_native_config().map_err(|error| anyhow!(describe(error)))?;
    Ok(settings)
}

/// Then a rebalance stops only the partitions that move. Event Hubs keeps librdkafka's own assignors, and in the
/// `consumer` protocol the broker assigns.
fn assigns_cooperatively(config: &KafkaSource) -> bool {
    let is_event_hubs = config.connection_string.is_some()
        || config.brokers().iter().any(|host| host.contains(".servicebus."));
    let protocol = config.options.get("group.protocol").map(ExposeSecret::expose_secret);
    !is_event_hubs && !protocol.is_some_and(|protocol| protocol.eq_ignore_ascii_case("consumer"))
}

/// Returns whether there is any sign-in.
fn sign_in(config: &KafkaSource, settings: &mut ClientConfig) -> bool {
    let (mechanism, username, password) = match (&config.sasl, &config.connection_string) {
        (Some(sasl), _) => (sasl.mechanism, &sasl.username[..], &sasl.password),
        (None, Some(connection_string)) => (SaslMechanism::Plain, "$ConnectionString", connection_string),
        (None, None) if config.entra.is_some() => {
            settings.set("sasl.mechanisms", "OAUTHBEARER");
            return true;
        }
        (None, None) => return false,
    };
    let mechanism = match mechanism {
        SaslMechanism::Plain => "PLAIN",
        SaslMechanism::ScramSha256 => "SCRAM-SHA-256",
        SaslMechanism::ScramSha512 => "SCRAM-SHA-512",
    };
    settings.set("sasl.mechanisms", mechanism).set("sasl.username", username);
    settings.set("sasl.password", password.expose_secret());
    true
}

fn tls_files(tls: &BrokerTls, settings: &mut ClientConfig) -> Result<()> {
    for (key, setting, path) in [
        ("ca_file", "ssl.ca.location", tls.ca_file.as_deref()),
        ("cert", "ssl.certificate.location", tls.cert.as_deref()),
        ("key", "ssl.key.location", tls.key.as_deref().or(tls.cert.as_deref())),
    ] {
        let Some(path) = path else { continue };
        // The path is not repeated, since a key may have been pasted in its place.
        std::fs::File::open(path).with_context(|| format!("cannot read the file that `tls.{key}` names"))?;
        settings.set(setting, path.to_string_lossy());
    }
    if let Some(password) = &tls.key_password {
        settings.set("ssl.key.password", password.expose_secret());
    }
    Ok(())
}

fn tokens(entra: &Entra, config: &KafkaSource) -> Result<ResourceTokens> {
    let broker = &config.brokers()[0];
    let host = broker.rsplit_once(':').map_or(&broker[..], |(host, _port)| host);
    let mut settings = ClientSettings {
        credentials: entra.credentials(&|name| std::env::var(name).ok()).map_err(anyhow::Error::msg)?,
        authority_host: entra.authority_host.clone(),
        ..ClientSettings::new(Endpoint::parse(&format!("https://{host}"))?)
    };
    if let Some(path) = &entra.ca_file {
        settings.network.trust(path)?;
    }
    let scope = entra.scope.clone().unwrap_or_else(|| format!("https://{host}/.default"));
    Ok(ResourceTokens::new(settings, &scope)?)
}

fn secrets(config: &KafkaSource) -> Vec<SecretString> {
    let is_secret =
        |key: &str| ["password", "secret", "passphrase", "key.pem"].iter().any(|word| key.contains(word));
    let options = config.options.iter().filter(|(key, _)| is_secret(key)).map(|(_, value)| value.clone());
    let own = [
        config.connection_string.clone(),
        config.connection_field("SharedAccessKey").map(Into::into),
        config.connection_field("SharedAccessSignature").map(Into::into),
        config.sasl.as_ref().map(|sasl| sasl.password.clone()),
        config.tls.as_ref().and_then(|tls| tls.key_password.clone()),
    ];
    own.into_iter().flatten().chain(options).collect()
}

/// The error's own text would give a setting's value.
fn describe(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, reason, key, _) => format!("librdkafka refuses `{key}`: {reason}"),
        KafkaError::ClientCreation(reason) => format!("librdkafka refuses the settings: {reason}"),
        KafkaError::Subscription(reason) => format!("cannot subscribe to `topics`: {reason}"),
        other => other.to_string(),
    }
}
