//! A reload: compiles the config again, and puts it in the place of the running one or refuses it whole.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::CancellationToken;

use super::connect::Connector;
use super::inputs::{find_inputs, is_a_collector};
use super::logging;
use super::readiness::{FIRST_ANSWER_WAIT, explain};
use super::run_flags::Args;
use super::sources::{Sources, is_pipe};
use crate::admin::Admin;
use crate::config::{Config, Source, SourceKind};
use crate::engine::Engine;
use crate::plan::Plan;
use crate::source::paths::InputPath;
use crate::source::ports::Port;
use crate::source::service;

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Signal,
    /// The config's own file is not read, since it may be half edited.
    LookupFile,
}

/// The parts of a run that a reload works on.
pub struct Collector<'a> {
    pub config: &'a mut Config,
    /// For each source of the config.
    pub inputs: Vec<Vec<InputPath>>,
    pub sources: &'a mut Sources,
    pub connector: &'a mut Connector,
    pub engine: &'a Engine,
    pub admin: Option<&'a Admin>,
    pub stop: &'a CancellationToken,
}

impl Collector<'_> {
    pub async fn reload(&mut self, args: &Arc<Args>, occasion: Occasion) {
        let text = self.config.file_text.clone().filter(|_| occasion == Occasion::LookupFile);
        if occasion == Occasion::LookupFile {
            tracing::info!("a lookup file has changed");
        }
        let result = self.try_reload(args, text).await;
        let metrics = self.engine.intake().metrics;
        let reloads = &mut metrics.totals().reloads;
        reloads.refusal =
            result.err().map(|error| crate::url_secrets::hide(&format!("{error:#}")).into_owned());
        if let Some(refusal) = &reloads.refusal {
            reloads.refused += 1;
            tracing::error!("the config was not reloaded, and the old one runs on: {refusal}");
        } else {
            reloads.done += 1;
            tracing::info!("the config was reloaded");
        }
    }

    async fn try_reload(&mut self, args: &Arc<Args>, text: Option<SecretString>) -> Result<()> {
        let (args, running) = (args.clone(), self.engine.intake().plan.borrow().clone());
        // A lookup file can take seconds to load, for which the actors must not stop.
        let (mut config, plan, inputs) =
            tokio::task::spawn_blocking(move || compile(&args, text, &running)).await??;
        self.config.check_successor(&config)?;
        let kept = self.unchanged_sources(&config, &plan)?;
        self.check_sources(&config, &plan)?;
        let targets =
            config.targets.iter().map(|target| self.connector.target(target)).collect::<Result<_>>()?;
        let prepared = self.stop.run_until_cancelled(self.engine.prepare(plan, targets, FIRST_ANSWER_WAIT));
        let Some(successor) = prepared.await else { bail!("adxflow is stopping") };
        let successor = successor.map_err(|unready| explain(unready, &config, &inputs))?;

        for old in &mut self.config.sources {
            config.sources.iter_mut().filter(|new| new.name == old.name).for_each(resume_files);
            resume_files(old);
        }
        self.sources.make_way(&config.sources, &kept).await;
        if self.stop.is_cancelled() {
            self.sources.resume();
            bail!("adxflow is stopping");
        }
        // What the changed sources took has to meet their own pipelines, and move their files' positions.
        let has_changed_any = kept.len() < self.config.sources.len();
        let reads_files = config.sources.iter().any(is_files);
        let intake =
            if has_changed_any || reads_files { self.engine.drain().await } else { self.engine.intake() };
        let start = || self.sources.start(&config, &inputs, &intake);
        if let Err(refusal) = self.engine.switch(successor, start).await {
            self.sources.stop_for(&self.config.sources, &kept).await;
            self.sources.resume();
            if let Err(error) = self.sources.start(self.config, &self.inputs, &intake) {
                bail!("{refusal:#}; and until the next reload it runs without {error:#}");
            }
            return Err(refusal);
        }
        self.sources.take_settings(&config, &intake);
        self.sources.resume();
        logging::follow(&config);
        self.admin.into_iter().for_each(|admin| admin.follow(&config));
        (*self.config, self.inputs) = (config, inputs);
        Ok(())
    }

    /// Finds what would keep a source from starting, as far as that can be done without stopping any.
    fn check_sources(&self, next: &Config, plan: &Plan) -> Result<()> {
        let held: Vec<_> = self.config.sources.iter().flat_map(Port::all_of).collect();
        for source in &next.sources {
            let in_source = || format!("source `{}`", source.name);
            service::check(source, &plan.sources[&source.name]).with_context(in_source)?;
            for port in Port::all_of(source).filter(|new| !held.iter().any(|old| old.may_clash(new))) {
                port.try_bind().with_context(in_source)?;
            }
        }
        Ok(())
    }

    /// The sources that run on through the reload as they are. Readers of files never do,
    /// since they address their chunks to the targets of one plan.
    fn unchanged_sources(&self, next: &Config, next_plan: &Plan) -> Result<Vec<String>> {
        let plan = self.engine.intake().plan.borrow().clone();
        let mut unchanged = Vec::new();
        for (source, inputs) in self.config.sources.iter().zip(&self.inputs) {
            let name = &source.name;
            let is_same = |new: &Source| {
                (&new.name, new.fingerprint) == (name, source.fingerprint)
                    && next_plan.sources[name] == plan.sources[name]
            };
            let is_unchanged = next.sources.iter().any(is_same);
            if inputs.iter().any(is_pipe) {
                ensure!(
                    is_unchanged && inputs.iter().all(is_pipe),
                    "source `{name}` reads a pipe, so it can neither change nor read files as well: restart"
                );
            } else if !is_unchanged || is_files(source) {
                continue;
            }
            unchanged.push(name.clone());
        }
        Ok(unchanged)
    }
}

fn compile(
    args: &Args,
    text: Option<SecretString>,
    running: &Plan,
) -> Result<(Config, Plan, Vec<Vec<InputPath>>)> {
    let config = args.config_from(text.as_ref().map(ExposeSecret::expose_secret))?;
    ensure!(is_a_collector(&config), "it has no source that keeps running: add one, or stop adxflow");
    let (plan, inputs) = (running.recompile(&config)?, find_inputs(&config)?);
    Ok((config, plan, inputs))
}

fn is_files(source: &Source) -> bool {
    matches!(source.kind, SourceKind::File(_))
}

/// `from_start` is for a source's first start.
fn resume_files(source: &mut Source) {
    if let SourceKind::File(files) = &mut source.kind {
        files.from_start = false;
    }
}
