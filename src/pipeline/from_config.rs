//! From the config's pipelines and routes to a [`Program`]. Everything that can be wrong with them is found here.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::compiler::Compiler;
use super::expr::{Environment, Expr, Lookups};
use super::field_format::Normalizer;
use super::functions::aggregate::Aggregate;
use super::functions::eval::Eval;
use super::functions::lookup::Lookup;
use super::functions::numerify::Numerify;
use super::functions::parser::ParserStep;
use super::functions::regex_extract::Extract;
use super::functions::rename::Rename;
use super::functions::sampling::Sampling;
use super::functions::suppress::Suppress;
use super::functions::timestamp::Timestamp;
use super::functions::{Function, Thinner};
use super::mask::Mask;
use super::origin_fields::{Lend, TakeBack};
use super::position::Position;
use super::program::{Action, Chain, CompiledRoute, Ending, Pipeline, Program, Step};
use crate::config::{self, Config};
use crate::flow::{TargetSet, WrapperKeys};
use crate::table::check_name;

impl Program {
    /// `earlier` is the program that it replaces, whose lookup tables it keeps if their files have not changed.
    pub fn compile(config: &Config, earlier: &Program) -> Result<Self> {
        let lookups = Lookups::new(std::path::PathBuf::new(), earlier.lookup_tables.clone());
        let mut compiler = Compiler::new(config, Environment { vars: config.vars.clone(), lookups });
        let mut program = Self::default();
        let mut pipelines = HashMap::new();
        for pipeline in &config.pipelines {
            pipelines.insert(&pipeline.name, Arc::new(compiler.pipeline(pipeline, &mut program.masks)?));
        }
        let chain = |names: &[String], owner: String| -> Result<Chain> {
            let find = |name| {
                pipelines
                    .get(name)
                    .cloned()
                    .with_context(|| format!("{owner}: there is no pipeline `{name}`"))
            };
            names.iter().map(find).collect()
        };

        // In the order in which an event meets them, which is that in which stateful functions take their turns.
        for source in config.sources.iter().filter(|source| !source.pipelines.is_empty()) {
            let pipelines = chain(&source.pipelines, format!("source `{}`", source.name))?;
            program.find_stateful(&pipelines, Position::default(), Some(&source.name), "sources");
            program.sources.insert(source.name.clone(), pipelines);
        }
        for (index, route) in (0..).zip(&config.routes) {
            let owner = format!("route {}", index + 1);
            let pipelines = chain(&route.pipelines, owner.clone())?;
            let scope = format!("{:?}", (&route.filter, &route.targets, &route.table));
            program.find_stateful(
                &pipelines,
                Position { route: Some(index), ..Position::default() },
                None,
                &scope,
            );
            program.routes.push(compiler.route(route, pipelines).context(owner)?);
        }
        for (index, target) in (0..).zip(&config.targets) {
            let owner = format!("target `{}`", target.name);
            let pipelines = chain(&target.pipelines, owner.clone())?;
            program.find_stateful(
                &pipelines,
                Position { target: Some(index), ..Position::default() },
                None,
                &owner,
            );
            let normalizer = Normalizer::new(&mut compiler, &target.properties).context(owner)?;
            program.targets.push(Ending { pipelines, normalizer });
        }
        program.check_that_no_mask_follows_an_aggregate()?;
        Ok(Self {
            target_names: config.targets.iter().map(|target| target.name.clone()).collect(),
            origin_fields: compiler.all_origin_fields(),
            reads_kafka_headers: compiler.reads_kafka_headers,
            named_wrapper_keys: compiler.named_wrapper_keys,
            names: compiler.names,
            lookup_tables: compiler.environment.lookups.tables,
            ..program
        })
    }
}

impl Compiler<'_> {
    fn filter(&mut self, text: &Option<String>) -> Result<Option<Expr>> {
        let filter = text.as_deref().map(|text| self.expr(text)).transpose().context("`filter`")?;
        Ok(filter.filter(|filter| filter.constant_truth() != Some(true)))
    }

    fn route(&mut self, route: &config::Route, pipelines: Chain) -> Result<CompiledRoute> {
        route.table.as_deref().map(check_name).transpose()?;
        let place = |name: &String| self.config.targets.iter().position(|target| target.name == *name);
        let targets =
            route.targets.as_ref().map_or(TargetSet::ALL, |names| names.iter().filter_map(place).collect());
        Ok(CompiledRoute {
            filter: self.filter(&route.filter)?,
            origin_fields: self.origin_fields(),
            pipelines,
            targets,
            table: route.table.clone(),
            is_final: route.is_final,
        })
    }

    fn pipeline(&mut self, pipeline: &config::Pipeline, masks: &mut Vec<Arc<Mask>>) -> Result<Pipeline> {
        let (mut steps, first_mask) = (Vec::new(), masks.len());
        for (index, function) in
            pipeline.functions.iter().enumerate().filter(|(_, function)| !function.disabled)
        {
            let place = || format!("pipeline `{}`, function {}", pipeline.name, index + 1);
            let (filter, is_final) = (self.filter(&function.filter).with_context(place)?, function.is_final);
            let step = Step {
                filter,
                is_final,
                action: self.action(&function.action, &function.filter, masks).with_context(place)?,
            };
            let origin = self.origin_fields();
            if origin.is_empty() {
                steps.push(step);
            } else {
                let always = |function: Arc<dyn Function>| Step {
                    filter: None,
                    is_final: false,
                    action: Action::Change(function),
                };
                steps.extend([
                    always(Arc::new(Lend(origin.clone()))),
                    step,
                    always(Arc::new(TakeBack(origin))),
                ]);
            }
        }
        Ok(Pipeline {
            name: pipeline.name.clone(),
            name_place: self.place(),
            steps,
            masks: first_mask..masks.len(),
        })
    }

    fn action(
        &mut self,
        action: &config::Action,
        filter: &Option<String>,
        masks: &mut Vec<Arc<Mask>>,
    ) -> Result<Action> {
        use config::Action as Given;
        let thin = |function: Arc<dyn Thinner>| Ok(Action::Thin { function, filter: filter.clone() });
        let function: Arc<dyn Function> = match action {
            Given::Drop {} => return Ok(Action::Drop),
            Given::Sampling { rate } => return thin(Arc::new(Sampling::new(self, *rate))),
            Given::DynamicSampling(given) => return thin(Arc::new(Sampling::dynamic(self, given)?)),
            Given::Suppress(given) => return thin(Arc::new(Suppress::new(self, given)?)),
            Given::Aggregate(given) => {
                let function = Arc::new(Aggregate::new(self, given)?);
                return Ok(Action::Aggregate { function, filter: filter.clone(), masks_before: masks.len() });
            }
            Given::Unroll { field } => {
                // It has nothing left to do for a wrapper that its source has unrolled, and so does not need it whole.
                let (named, name) = (self.named_wrapper_keys, self.name(field));
                if WrapperKeys::NAMES.contains(&&field[..]) {
                    self.named_wrapper_keys = named;
                }
                return Ok(Action::Unroll(name));
            }
            Given::Parser(parser) => Arc::new(ParserStep::new(self, parser)?),
            Given::Eval { add, keep, remove } => return Eval::new(self, add, keep, remove).map(Action::Eval),
            Given::Rename(pairs) => Arc::new(Rename::new(self, pairs)),
            Given::Mask(given) => {
                self.note_patterns(given.fields.as_deref().unwrap_or_default());
                let mask = Arc::new(Mask::new(self, given)?);
                masks.push(mask.clone());
                mask
            }
            Given::RegexExtract { regex, source_field, overwrite } => {
                Arc::new(Extract::new(self, regex, source_field, *overwrite)?)
            }
            Given::Timestamp { source_field, regex, format, timezone } => {
                Arc::new(Timestamp::new(self.name_or_raw(source_field), regex, format, timezone)?)
            }
            Given::Numerify { fields } => Arc::new(Numerify(self.selector_or_all(fields))),
            Given::Lookup { file, field, column, add } => {
                Arc::new(Lookup::new(self, file, field, column, add)?)
            }
        };
        Ok(Action::Change(function))
    }
}
