//! The sources of a run, which start and stop one by one.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::{Shared, join_all};
use indicatif::ProgressBar;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, SourceKind};
use crate::source::Intake;
use crate::source::files::FileReader;
use crate::source::paths::{InputPath, OffLimits};
use crate::source::service::{self, Setting, Stopped};

/// How long a stop waits for the reader of a pipe, which may be blocked on its silence.
const PIPE_WAIT: Duration = Duration::from_millis(500);

pub struct Sources {
    stop: CancellationToken,
    progress: ProgressBar,
    running: Vec<Running>,
}

struct Running {
    name: String,
    stop: CancellationToken,
    stopped: Shared<Stopped>,
    has_pipe: bool,
}

impl Sources {
    /// `stop` stops them all.
    pub fn new(stop: CancellationToken, progress: ProgressBar) -> Self {
        Self { stop, progress, running: Vec::new() }
    }

    /// Starts each source of the config that is not running, by the present plan. There is a list of inputs for each.
    pub fn start(&mut self, config: &Config, inputs: &[Vec<InputPath>], intake: &Intake) -> Result<()> {
        for (source, inputs) in config.sources.iter().zip(inputs) {
            if self.running.iter().any(|running| running.name == source.name) {
                continue;
            }
            let (rules, stop) = (intake.plan.borrow().sources[&source.name].clone(), self.stop.child_token());
            let intake = intake.for_source(&source.name);
            let setting = Setting {
                intake: intake.clone(),
                rules: rules.clone(),
                threads: config.threads.get(),
                stop: stop.clone(),
                off_limits: OffLimits::of(config, source),
            };
            let service =
                service::start(source, setting).with_context(|| format!("source `{}`", source.name))?;
            let stopped = match service {
                Some(stopped) => stopped,
                None => {
                    let from_start = matches!(&source.kind, SourceKind::File(files) if files.from_start);
                    let (intake, progress) = (intake.clone(), self.progress.clone());
                    let reader = FileReader {
                        intake,
                        rules,
                        from_start,
                        off_limits: OffLimits::of(config, source),
                        creation_time: source.creation_time_pattern().cloned(),
                        progress,
                        stop: stop.clone(),
                    };
                    reader.start(inputs.clone())?.boxed_local()
                }
            };
            let (name, has_pipe) = (source.name.clone(), inputs.iter().any(is_pipe));
            self.running.push(Running { name, stop, stopped: stopped.shared(), has_pipe });
        }
        Ok(())
    }

    /// Ready when every source has come to the end of its input.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        join_all(self.running.iter().map(|running| running.stopped.clone()).collect::<Vec<_>>()).map(drop)
    }

    /// Returns once the engine has all that the others took.
    pub async fn stop_all_but(&mut self, kept: &[String]) {
        let stopping = self.running.extract_if(.., |running| !kept.contains(&running.name)).map(|running| {
            running.stop.cancel();
            timeout(if running.has_pipe { PIPE_WAIT } else { Duration::MAX }, running.stopped)
        });
        join_all(stopping).await;
    }
}

pub fn is_pipe(input: &InputPath) -> bool {
    input.bytes().is_none()
}
