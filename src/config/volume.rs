//! The settings of the functions that cut volume by remembering earlier events.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::node::on;
use super::pairs::Pairs;
use super::units::Span;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suppress {
    /// An expression. Events for which it gives the same value are repeats.
    pub key: String,
    /// How many events of one key go through in a period.
    #[serde(default = "one")]
    pub allow: NonZeroU64,
    /// It starts with the key's first event.
    #[serde(default = "half_a_minute")]
    pub period: Span,
    /// If false, repeats go on too, and the field `suppress` tells them from the others.
    #[serde(default = "on")]
    pub drop: bool,
    /// Periods go by `_time`, and not by the time of arrival.
    #[serde(default)]
    pub by_event_time: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DynamicSampling {
    /// An expression. Each of its values has a rate of its own.
    pub key: String,
    /// How a period's number of events gives the next period's rate.
    pub mode: SamplingMode,
    /// In event time.
    pub period: Span,
    /// After a period with no more events than this, all are kept.
    pub min_events: u64,
    /// At least one in this many is kept.
    pub max_rate: NonZeroU64,
}

impl Default for DynamicSampling {
    fn default() -> Self {
        let max_rate = NonZeroU64::new(100).expect("not zero");
        Self {
            key: "true".into(),
            mode: SamplingMode::Log,
            period: half_a_minute(),
            min_events: 30,
            max_rate,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SamplingMode {
    Log,
    Sqrt,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aggregate {
    /// The length of a window, in event time.
    pub window: Span,
    /// The fields that tell one group from another. The last part of a path may have `*` and `?`.
    #[serde(default)]
    pub group_by: Vec<String>,
    /// Each field of a group's row, and its statistic, such as `count()` or `sum(bytes)`.
    pub values: Pairs,
    /// The events go on too.
    #[serde(default)]
    pub passthrough: bool,
    /// A path in `group_by` gives nested objects, and not a name with dots.
    #[serde(default)]
    pub keep_nesting: bool,
}

fn one() -> NonZeroU64 {
    NonZeroU64::MIN
}

fn half_a_minute() -> Span {
    Span::seconds(30)
}
