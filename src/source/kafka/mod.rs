//! The Kafka and Event Hubs source: a member of a consumer group that commits only what is on disk.

mod batch;
mod context;
mod member;
mod settings;
mod trust;

use std::time::Duration;

use anyhow::{Result, bail};
use futures_util::FutureExt;
use member::Member;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode;
use settings::Connection;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::setting::{Setting, Stopped};
use crate::config::KafkaSource;

/// How long a stop waits for the last commit, which hangs while the brokers are away.
const LEAVING_WAIT: Duration = Duration::from_secs(5);
/// Between an error that ends a member and the next attempt to join.
const REJOIN_WAIT: Duration = Duration::from_secs(3);
const PROBE_WAIT: Duration = Duration::from_secs(10);
const EVENT_WAIT: Duration = Duration::from_millis(100);

pub fn start(config: &KafkaSource, setting: Setting) -> Result<Stopped> {
    let connection =
        Connection::new(&setting.rules.name, config)?.reading_ahead(setting.intake.bodies.bytes());
    let layout = batch::Layout::new(config, &setting);
    let mut consumer = Ok(connection.join()?);
    let (runtime, stop, (finished, done)) =
        (Handle::current(), setting.stop.clone(), oneshot::channel::<()>());
    std::thread::Builder::new().name("kafka".into()).spawn(move || {
        let read = |consumer| Member::new(consumer, &setting, &layout, &runtime).run();
        while let Err(error) = consumer.map_err(anyhow::Error::from).and_then(read) {
            tracing::warn!("{}", connection.voice.say(&format!("{error}; joining again in {REJOIN_WAIT:?}")));
            if runtime.block_on(async { timeout(REJOIN_WAIT, setting.stop.cancelled()).await }).is_ok() {
                break;
            }
            consumer = connection.join();
        }
        drop(finished);
    })?;
    let stopped = async move {
        stop.cancelled().await;
        if timeout(LEAVING_WAIT, done).await.is_err() {
            tracing::warn!("the brokers did not answer the stop: what is not committed will be read again");
        }
    };
    Ok(stopped.boxed_local())
}

/// Finds what is wrong with the settings, and opens no connection.
pub fn check(name: &str, config: &KafkaSource) -> Result<()> {
    Ok(Connection::new(name, config).map(drop)?)
}

/// Asks the brokers about the topics, without joining the group.
pub async fn probe(name: &str, config: &KafkaSource) -> Result<String> {
    let (connection, topics) = (Connection::new(name, config)?, config.topics());
    tokio::task::spawn_blocking(move || {
        let consumer = connection.open()?;
        let voice = &consumer.context().voice;
        // Sign-in and errors are served only by polling.
        consumer.poll(EVENT_WAIT);
        let mut partitions = 0;
        for topic in &topics {
            let name = (!topic.starts_with('^')).then_some(&topic[..]);
            let Ok(metadata) = consumer.fetch_metadata(name, PROBE_WAIT) else {
                // This returns at the first error.
                consumer.poll(EVENT_WAIT);
                bail!(consumer.context().first_error().unwrap_or_else(|| voice.say("no broker answered")));
            };
            for found in metadata.topics().iter().filter(|_| name.is_some()) {
                if let Some(error) = found.error() {
                    bail!(voice.say(&format!("topic `{topic}`: {}", RDKafkaErrorCode::from(error))));
                }
                partitions += found.partitions().len();
            }
        }
        Ok(voice.say(&match partitions {
            // It has only patterns.
            0 => "they answer".to_owned(),
            _ => format!("they answer, and the topics that it names have {partitions} partitions"),
        }))
    })
    .await?
}
