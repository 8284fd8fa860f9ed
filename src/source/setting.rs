//! What a source is given when it starts, and what it gives back.

use std::path::Path;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use tokio_util::sync::CancellationToken;

use super::Intake;
use super::bodies::Bodies;
use super::paths::OffLimits;
use crate::flow::SourceRules;

/// What such a source is started with.
#[derive(Clone)]
pub struct Setting {
    pub intake: Intake,
    pub rules: Arc<SourceRules>,
    pub threads: usize,
    pub stop: CancellationToken,
    pub off_limits: OffLimits,
    pub bodies: Arc<Bodies>,
    /// Where slow uploads are kept.
    pub spool_folder: Arc<Path>,
}

/// Ends after `stop`, when the source has let go of its address and the engine has all that it took.
/// The source runs whether or not this is polled.
pub type Stopped = LocalBoxFuture<'static, ()>;
