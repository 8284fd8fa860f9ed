//! The sources of a run, which start and stop one by one. A listener can also take new settings as it runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::{Shared, join_all};
use indicatif::ProgressBar;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::config::{Config, Source, SourceKind};
use crate::source::Intake;
use crate::source::bodies::Bodies;
use crate::source::endpoint::Endpoint;
use crate::source::files::{FileReader, FirstStart};
use crate::source::paths::{InputPath, OffLimits};
use crate::source::ports::{Port, Sockets};
use crate::source::service::{self, Service, Setting, Stopped};

/// How long a stop waits for the reader of a pipe, which may be blocked on its silence.
const PIPE_WAIT: Duration = Duration::from_millis(500);

pub struct Sources {
    stop: CancellationToken,
    progress: ProgressBar,
    bodies: Option<Arc<Bodies>>,
    running: Vec<Running>,
    /// During a reload: the listeners that are to take new settings, with the name that each will have.
    changing: Vec<(Running, String)>,
    /// During a reload: the sockets of stopped sources that the next ones want.
    spare: Sockets,
}

struct Running {
    name: String,
    stop: CancellationToken,
    stopped: Shared<Stopped>,
    has_pipe: bool,
    sockets: Sockets,
    endpoint: Option<Arc<Endpoint>>,
}

impl Sources {
    /// `stop` stops them all.
    pub fn new(stop: CancellationToken, progress: ProgressBar) -> Self {
        Self {
            stop,
            progress,
            bodies: None,
            running: Vec::new(),
            changing: Vec::new(),
            spare: Sockets::default(),
        }
    }

    /// Starts each source of the config that is not running, by the present plan. There is a list of inputs for each.
    pub fn start(&mut self, config: &Config, inputs: &[Vec<InputPath>], intake: &Intake) -> Result<()> {
        for (source, inputs) in config.sources.iter().zip(inputs) {
            if !self.has(&source.name) {
                let started = self.start_one(config, source, inputs, intake);
                self.running.push(started.with_context(|| format!("source `{}`", source.name))?);
            }
        }
        self.spare = Sockets::default();
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.running.iter().any(|running| running.name == name)
            || self.changing.iter().any(|(_, new)| new == name)
    }

    fn setting(
        &mut self,
        config: &Config,
        source: &Source,
        intake: &Intake,
        stop: CancellationToken,
    ) -> Setting {
        Setting {
            intake: intake.for_source(&source.name),
            rules: intake.plan.borrow().sources[&source.name].clone(),
            threads: config.threads.get(),
            stop,
            off_limits: OffLimits::of(config, source),
            bodies: self.bodies.get_or_insert_with(|| Bodies::new(intake.bodies.clone())).clone(),
            spool_folder: config.queue.path.as_deref().unwrap_or(&config.data_dir).into(),
        }
    }

    fn start_one(
        &mut self,
        config: &Config,
        source: &Source,
        inputs: &[InputPath],
        intake: &Intake,
    ) -> Result<Running> {
        let stop = self.stop.child_token();
        let setting = self.setting(config, source, intake, stop.clone());
        service::check(source, &setting.rules)?;
        let sockets = self.spare.open(source)?;
        let Service { stopped, endpoint } = match service::start(source, setting.clone(), &sockets)? {
            Some(service) => service,
            None => {
                let first_start = match &source.kind {
                    SourceKind::File(files) => FirstStart::of(files, &intake.plan.borrow(), &intake.files),
                    _ => FirstStart::default(),
                };
                let reader = FileReader {
                    first_start,
                    intake: setting.intake,
                    rules: setting.rules,
                    off_limits: setting.off_limits,
                    from_start: matches!(&source.kind, SourceKind::File(files) if files.from_start),
                    creation_time: source.creation_time_pattern().cloned(),
                    progress: self.progress.clone(),
                    stop: stop.clone(),
                };
                Service { stopped: reader.start(inputs.to_vec())?.boxed_local(), endpoint: None }
            }
        };
        let (name, has_pipe) = (source.name.clone(), inputs.iter().any(is_pipe));
        Ok(Running { name, stop, stopped: stopped.shared(), has_pipe, sockets, endpoint })
    }

    /// Ready when every source has come to the end of its input.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        join_all(self.running.iter().map(|running| running.stopped.clone()).collect::<Vec<_>>()).map(drop)
    }

    /// Returns once the engine has all that the others took.
    pub async fn stop_all_but(&mut self, kept: &[String]) {
        self.stop_for(&[], kept).await;
    }

    /// The same, but the sockets that the `next` sources want stay open.
    pub async fn stop_for(&mut self, next: &[Source], kept: &[String]) {
        let wanted: Vec<_> = next.iter().flat_map(Port::all_of).collect();
        self.spare.keep(Sockets::default(), &wanted);
        let stopping = self.running.extract_if(.., |running| !kept.contains(&running.name)).map(|running| {
            self.spare.keep(running.sockets, &wanted);
            running.stop.cancel();
            timeout(if running.has_pipe { PIPE_WAIT } else { Duration::MAX }, running.stopped)
        });
        join_all(stopping).await;
    }

    /// Of the sources that are not `unchanged`, pauses the listeners that can become one of the `next`, and stops
    /// the rest. Returns once the engine has all that they took. [`Sources::resume`] must follow.
    pub async fn make_way(&mut self, next: &[Source], unchanged: &[String]) {
        // The name decides first, since several sources may leave their port to the system.
        for goes_by_name in [true, false] {
            for source in next.iter().filter(|source| !unchanged.contains(&source.name)) {
                let fits = |old: &Running| {
                    !unchanged.contains(&old.name)
                        && (old.name == source.name || !goes_by_name)
                        && old.endpoint.as_ref().is_some_and(|endpoint| endpoint.can_become(source))
                };
                if !self.changing.iter().any(|(_, name)| *name == source.name)
                    && let Some(index) = self.running.iter().position(fits)
                {
                    self.changing.push((self.running.remove(index), source.name.clone()));
                }
            }
        }
        self.stop_for(next, unchanged).await;
        let endpoints = self.changing.iter().filter_map(|(running, _)| running.endpoint.as_ref());
        self.stop.run_until_cancelled(join_all(endpoints.map(|endpoint| endpoint.pause()))).await;
    }

    /// Gives the paused listeners their settings of this config, whose plan is now in force.
    pub fn take_settings(&mut self, config: &Config, intake: &Intake) {
        let mut changing = std::mem::take(&mut self.changing);
        for (running, name) in &mut changing {
            let source = config.sources.iter().find(|source| source.name == *name).expect("it was matched");
            let setting = self.setting(config, source, intake, running.stop.clone());
            running.endpoint.iter().for_each(|endpoint| endpoint.take_settings(source, &setting));
            running.name.clone_from(name);
        }
        self.changing = changing;
    }

    pub fn resume(&mut self) {
        for (running, _) in self.changing.drain(..) {
            running.endpoint.iter().for_each(|endpoint| endpoint.resume());
            self.running.push(running);
        }
    }
}

pub fn is_pipe(input: &InputPath) -> bool {
    input.bytes().is_none()
}
