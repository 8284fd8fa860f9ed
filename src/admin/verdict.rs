//! The one sentence at the top of the page, and the stage that is holding things up.

use super::history::Rates;
use crate::delivery::TroubleKind;
use crate::engine::Snapshot;
use crate::flow::Pressure;

/// A stage that keeps its senders waiting for this share of the time sets the pace.
const PACE_SETTING_SHARE: f64 = 0.25;

#[derive(Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Good,
    /// It should pass by itself.
    Warning,
    /// It needs a person.
    Bad,
}

#[derive(serde::Serialize)]
pub struct Verdict {
    level: Level,
    headline: String,
    detail: String,
    stage: Option<&'static str>,
}

fn verdict(level: Level, stage: Option<&'static str>, headline: &str, detail: &str) -> Verdict {
    Verdict { level, headline: headline.to_owned(), detail: detail.to_owned(), stage }
}

pub fn judge(snapshot: &Snapshot, rates: &Rates, is_stopping: bool) -> Verdict {
    let troubles = snapshot.waiting.iter().filter_map(|(table, own)| Some((table, own.trouble.as_ref()?)));
    let trouble = troubles.min_by_key(|(_, trouble)| trouble.kind != TroubleKind::Held);
    let why = trouble.map(|(table, trouble)| format!("{table}: {}", trouble.message));
    // A stage that waits for a later one fills up too, so the last is the cause.
    let slowest = snapshot.stages.iter().zip(rates.blocked).rfind(|(_, share)| *share >= PACE_SETTING_SHARE);
    let cluster = Some("cluster");
    if is_stopping {
        verdict(Level::Warning, None, "Stopping", "It delivers what it can. The rest stays in the queue.")
    } else if snapshot.is_stuck {
        let advice =
            "A pipeline is taking very long over a record, and later ones of that source wait for it.";
        verdict(Level::Bad, Some("parser"), "A worker is stuck", advice)
    } else if let Some((pressure, scope)) = snapshot.closures.first() {
        let (level, stage, advice) = match pressure {
            Pressure::SlowCluster => {
                (Level::Warning, cluster, "Raise `uploads`, or give the cluster more capacity.")
            }
            Pressure::QueueFull | Pressure::TableFull => {
                (Level::Bad, cluster, "It has room again when blobs are confirmed.")
            }
            Pressure::DeadLettersFull => {
                (Level::Bad, Some("queue_writer"), "Replay or clear the dead letters.")
            }
            _ => (Level::Bad, Some("queue_writer"), "Free some space on the disk of the data folder."),
        };
        let why = why.as_deref().filter(|_| stage == cluster);
        let headline = format!("{scope} is held back: {pressure}").replacen("input", "Input", 1);
        verdict(level, stage, &headline, why.unwrap_or(advice))
    } else if let Some(((_, trouble), why)) = trouble.zip(why) {
        match trouble.kind {
            TroubleKind::Held => {
                verdict(Level::Bad, cluster, "Delivery needs you. Events wait in the queue", &why)
            }
            TroubleKind::Transient => {
                verdict(Level::Warning, cluster, "Delivery is being retried. Events wait in the queue", &why)
            }
        }
    } else if let Some(((stage, _), _)) = slowest {
        let advice = match *stage {
            "sources" => "Requests are waiting for memory: raise `memory`.",
            "journal" | "queue_writer" => "The disk sets the pace.",
            _ => "The processor sets the pace: raise `threads`, if there are cores to spare.",
        };
        let shown = if *stage == "router" { "batchers" } else { stage };
        verdict(Level::Warning, Some(shown), "Working at full speed, and input waits", advice)
    } else if rates.events > 0.0 {
        verdict(Level::Good, None, "Events are flowing", "No stage is holding things up.")
    } else {
        verdict(Level::Good, None, "Waiting for events", "None has come in the last ten seconds.")
    }
}
