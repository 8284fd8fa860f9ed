//! From a pipeline's functions to its steps. A chained pipeline's steps are laid in among them.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::compiler::Compiler;
use super::expr::Expr;
use super::functions::aggregate::Aggregate;
use super::functions::code::Code;
use super::functions::eval::Eval;
use super::functions::flatten::Flatten;
use super::functions::geoip::GeoIp;
use super::functions::lookup::Lookup;
use super::functions::numerify::Numerify;
use super::functions::parser::ParserStep;
use super::functions::regex_extract::Extract;
use super::functions::rename::Rename;
use super::functions::rename_all::RenameAll;
use super::functions::sampling::Sampling;
use super::functions::suppress::Suppress;
use super::functions::timestamp::Timestamp;
use super::functions::unroll::Unroll;
use super::functions::{Function, Thinner};
use super::mask::Mask;
use super::origin_fields::{Lend, TakeBack};
use super::step::{Action, Step};
use crate::config::{self, Pairs};

/// With those of the pipelines that it chains, each as often as it does.
const MOST_STEPS: usize = 10_000;

pub(super) fn compile(
    compiler: &mut Compiler,
    pipeline: &config::Pipeline,
    masks: &mut Vec<Arc<Mask>>,
) -> Result<Vec<Step>> {
    let mut builder = Builder { compiler, masks, steps: Vec::new(), open: Vec::new() };
    builder.add_pipeline(pipeline)?;
    Ok(builder.steps)
}

/// For a routine's functions, which have no masks. `owner` says where they stand in the config.
pub(super) fn compile_list(
    compiler: &mut Compiler,
    owner: &str,
    list: &[config::Function],
) -> Result<Vec<Step>> {
    let mut builder = Builder { compiler, masks: &mut Vec::new(), steps: Vec::new(), open: Vec::new() };
    builder.add_list(owner, list)?;
    Ok(builder.steps)
}

struct Builder<'a, 'c> {
    compiler: &'a mut Compiler<'c>,
    masks: &'a mut Vec<Arc<Mask>>,
    steps: Vec<Step>,
    /// The pipelines whose `chain` has led here.
    open: Vec<String>,
}

impl Builder<'_, '_> {
    fn add_pipeline(&mut self, pipeline: &config::Pipeline) -> Result<()> {
        self.open.push(pipeline.name.clone());
        self.add_list(&format!("pipeline `{}`", pipeline.name), &pipeline.functions)?;
        self.open.pop();
        Ok(())
    }

    fn add_list(&mut self, owner: &str, list: &[config::Function]) -> Result<()> {
        let mut finals = Vec::new();
        for (index, function) in list.iter().enumerate().filter(|(_, own)| !own.disabled) {
            let place = format!("{owner}, function {}", index + 1);
            self.compiler.environment.place.clone_from(&place);
            let last = self.add_function(function).context(place)?;
            finals.extend(function.is_final.then_some(last));
        }
        let end = self.steps.len() as u32;
        finals.into_iter().for_each(|last| self.steps[last].following = end);
        Ok(())
    }

    /// Returns the step at which an event that passes the filter is through with the function.
    fn add_function(&mut self, function: &config::Function) -> Result<usize> {
        ensure!(
            self.steps.len() < MOST_STEPS,
            "with what it chains, the pipeline has over {MOST_STEPS} steps"
        );
        let mut filter = self.compiler.filter(&function.filter)?;
        let action = self.action(function, &mut filter)?;
        let origin = self.compiler.origin_fields();
        if !origin.is_empty() {
            self.push(None, Action::Change(Arc::new(Lend(origin.clone()))));
        }
        let first = self.push(filter, action);
        let mut last = first;
        if let config::Action::Chain { pipeline: name } = &function.action {
            let Some(chained) = self.compiler.config.pipelines.iter().find(|own| own.name == *name) else {
                bail!("there is no pipeline `{name}`");
            };
            ensure!(!self.open.contains(name), "the chain leads back to `{name}`");
            self.add_pipeline(chained)?;
            last = self.push(None, Action::Nothing);
            self.steps[first].otherwise = self.steps.len() as u32;
        }
        if !origin.is_empty() {
            self.push(None, Action::Change(Arc::new(TakeBack(origin))));
        }
        Ok(last)
    }

    fn push(&mut self, filter: Option<Expr>, action: Action) -> usize {
        let following = self.steps.len() as u32 + 1;
        self.steps.push(Step { filter, action, following, otherwise: following });
        self.steps.len() - 1
    }

    fn action(&mut self, function: &config::Function, filter: &mut Option<Expr>) -> Result<Action> {
        use config::Action as Given;
        let (compiler, filter_text) = (&mut *self.compiler, function.filter.clone());
        let thin = |function: Arc<dyn Thinner>| Ok(Action::Thin { function, filter: filter_text.clone() });
        let function: Arc<dyn Function> = match &function.action {
            Given::Drop {} => return Ok(Action::Drop),
            Given::Chain { .. } => return Ok(Action::Nothing),
            Given::Sampling { rate } => return thin(Arc::new(Sampling::new(compiler, *rate))),
            Given::DynamicSampling(given) => return thin(Arc::new(Sampling::dynamic(compiler, given)?)),
            Given::Suppress(given) => return thin(Arc::new(Suppress::new(compiler, given)?)),
            Given::Aggregate(given) => {
                let function = Arc::new(Aggregate::new(compiler, given)?);
                return Ok(Action::Aggregate {
                    function,
                    filter: filter_text,
                    masks_before: self.masks.len(),
                });
            }
            Given::Unroll(given) => return Unroll::new(compiler, given).map(Action::Unroll),
            Given::Clone { copies } => {
                return copies
                    .iter()
                    .map(|add| Eval::new(compiler, add, &Pairs::default(), &[], &[]))
                    .collect::<Result<_>>()
                    .map(Action::Clone);
            }
            Given::Eval { add, defaults, keep, remove } => {
                return Eval::new(compiler, add, defaults, keep, remove).map(Action::Eval);
            }
            Given::Mask(given) => {
                compiler.note_patterns(given.fields.as_deref().unwrap_or_default());
                let mask = self.masks.push_mut(Arc::new(Mask::new(compiler, given)?));
                return Ok(Action::Mask(mask.clone(), filter.take()));
            }
            Given::Parser(given) => Arc::new(ParserStep::new(compiler, given)?),
            Given::Rename(pairs) => Arc::new(Rename::new(compiler, pairs)),
            Given::RenameAll(given) => Arc::new(RenameAll::new(compiler, given)?),
            Given::RegexExtract(given) => Arc::new(Extract::new(compiler, given)?),
            Given::Timestamp(given) => Arc::new(Timestamp::new(compiler, given)?),
            Given::Numerify(given) => Arc::new(Numerify::new(compiler, given)?),
            Given::Lookup(given) => Arc::new(Lookup::new(compiler, given)?),
            Given::Geoip(given) => Arc::new(GeoIp::new(compiler, given)?),
            Given::Flatten(given) => Arc::new(Flatten::new(compiler, given)),
            Given::Code { script } => Arc::new(Code::new(compiler, script)?),
        };
        Ok(Action::Change(function))
    }
}
