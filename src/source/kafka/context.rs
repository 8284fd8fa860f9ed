//! What librdkafka calls back: its log, its errors, its requests for a token, and word of a rebalance.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, UNIX_EPOCH};

use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Handle;

use super::trust::Trust;
use crate::kusto::ResourceTokens;

/// Errors of one kind are logged once in this time.
const REPEAT_GAP: Duration = Duration::from_secs(30);
/// A broker may still quote the token before the latest.
const HIDDEN_TOKENS: usize = 2;

/// Puts the source's name on a message, and takes its secrets out: a broker's refusal may quote them.
pub struct Voice {
    source: String,
    secrets: Vec<SecretString>,
    tokens: Mutex<Vec<SecretString>>,
}

impl Voice {
    pub fn new(source: &str, mut secrets: Vec<SecretString>) -> Self {
        secrets.retain(|secret| !secret.expose_secret().is_empty());
        Self { source: source.to_owned(), secrets, tokens: Mutex::default() }
    }

    pub fn say(&self, message: &str) -> String {
        format!("source `{}`: {}", self.source, self.scrub(message))
    }

    pub fn scrub(&self, message: &str) -> String {
        let hide = |text: String, secret: &SecretString| text.replace(secret.expose_secret(), "***");
        let message = self.secrets.iter().chain(&*lock(&self.tokens)).fold(message.to_owned(), hide);
        message.replace(char::is_control, " ")
    }

    fn hide(&self, token: SecretString) {
        let mut tokens = lock(&self.tokens);
        tokens.insert(0, token);
        tokens.truncate(HIDDEN_TOKENS);
    }
}

pub enum Change {
    Assign(TopicPartitionList),
    Revoke(TopicPartitionList),
}

pub struct Context {
    pub voice: Arc<Voice>,
    trust: Trust,
    tokens: Option<Arc<ResourceTokens>>,
    runtime: Handle,
    change: Mutex<Option<Change>>,
    /// Those that were logged lately, the oldest first.
    errors: Mutex<Vec<(Option<RDKafkaErrorCode>, Instant, String)>>,
}

impl Context {
    pub fn new(
        voice: Arc<Voice>,
        trust: Trust,
        tokens: Option<Arc<ResourceTokens>>,
        runtime: Handle,
    ) -> Self {
        Self { voice, trust, tokens, runtime, change: Mutex::default(), errors: Mutex::default() }
    }

    /// A poll returns as soon as there is one, and the group waits until it has been carried out.
    pub fn take_change(&self) -> Option<Change> {
        lock(&self.change).take()
    }

    pub fn first_error(&self) -> Option<String> {
        lock(&self.errors).first().map(|(.., line)| line.clone())
    }
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // A failed connection comes as an error too.
        if level as i32 <= RDKafkaLogLevel::Warning as i32 && facility != "FAIL" {
            tracing::warn!("{}", self.voice.say(message));
        } else {
            tracing::debug!("{}", self.voice.say(message));
        }
    }

    fn stats_raw(&self, statistics: &[u8]) {
        tracing::debug!("{}", self.voice.say(&String::from_utf8_lossy(statistics)));
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let (code, mut errors) = (error.rdkafka_error_code(), lock(&self.errors));
        errors.retain(|(_, logged, _)| logged.elapsed() < REPEAT_GAP);
        if code != Some(RDKafkaErrorCode::PartitionEOF) && errors.iter().all(|(known, ..)| *known != code) {
            let explained = self.trust.explain(reason);
            let line = self.voice.say(&format!("{explained}{}", code.map_or("", advice)));
            tracing::warn!("{line}");
            errors.push((code, Instant::now(), line));
        }
    }

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        let tokens = self.tokens.as_ref().ok_or("OAUTHBEARER needs `entra`")?;
        let (token, expires_at) = self.runtime.block_on(tokens.token())?;
        self.voice.hide(token.clone());
        Ok(OAuthToken {
            token: token.expose_secret().to_owned(),
            principal_name: env!("CARGO_PKG_NAME").to_owned(),
            // Despite its name, the time of expiry.
            lifetime_ms: expires_at.duration_since(UNIX_EPOCH)?.as_millis().try_into()?,
        })
    }
}

impl ConsumerContext for Context {
    /// Leaves the work to the member, which has to reach the disk before it gives a partition up.
    fn rebalance(&self, _: &BaseConsumer<Self>, kind: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        *lock(&self.change) = Some(match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Change::Assign(partitions.clone()),
            _ => Change::Revoke(partitions.clone()),
        });
    }
}

fn advice(code: RDKafkaErrorCode) -> &'static str {
    match code {
        RDKafkaErrorCode::Authentication => " (check the credentials)",
        RDKafkaErrorCode::UnknownTopicOrPartition => " (it will be read once it exists)",
        RDKafkaErrorCode::InconsistentGroupProtocol => {
            " (give `options` the `partition.assignment.strategy` of the group's other members)"
        }
        _ => "",
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic ends the process")
}
