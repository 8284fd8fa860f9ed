//! From the config's pipelines and routes to a [`Program`]. Everything that can be wrong with them is found here.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::expr::{Environment, Expr};
use super::extract::Extract;
use super::field_format::Normalizer;
use super::fields::{Eval, Lookup, Numerify, Rename};
use super::formula::Formula;
use super::mask::Mask;
use super::parser::ParserStep;
use super::select::Selector;
use super::timestamp::Timestamp;
use super::{Action, Chain, Ending, Function, Pipeline, Program, Route, Step};
use crate::config::{self, Config};
use crate::flow::TargetSet;
use crate::table::check_name;

/// The number of a field's name in [`Program::names`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Name(pub usize);

impl Name {
    pub const RAW: Name = Name(0);
    pub const TIME: Name = Name(1);

    /// Whether it has a value even where the event has no such field.
    #[inline]
    pub fn is_supplied(self) -> bool {
        self == Self::RAW || self == Self::TIME
    }
}

pub(super) struct Compiler<'a> {
    pub config: &'a Config,
    pub environment: Environment,
    names: Vec<String>,
    /// How many counters, selectors, normalizers and constants there are. Each worker keeps a place for each.
    places: usize,
    masks: Vec<Arc<Mask>>,
}

impl Program {
    pub fn compile(config: &Config) -> Result<Self> {
        let environment = Environment::new(config.vars.clone(), std::path::PathBuf::new());
        let mut compiler = Compiler {
            config,
            environment,
            names: vec!["_raw".into(), "_time".into()],
            places: 0,
            masks: Vec::new(),
        };
        let mut pipelines = HashMap::new();
        for pipeline in &config.pipelines {
            pipelines.insert(&pipeline.name, Arc::new(compiler.pipeline(pipeline)?));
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

        let mut program = Self::default();
        for source in config.sources.iter().filter(|source| !source.pipelines.is_empty()) {
            program
                .sources
                .insert(source.name.clone(), chain(&source.pipelines, format!("source `{}`", source.name))?);
        }
        for target in &config.targets {
            let owner = format!("target `{}`", target.name);
            let pipelines = chain(&target.pipelines, owner.clone())?;
            let normalizer = Normalizer::new(&mut compiler, &target.properties).context(owner)?;
            program.targets.push(Ending { pipelines, normalizer });
        }
        for (index, route) in config.routes.iter().enumerate() {
            let owner = format!("route {}", index + 1);
            let pipelines = chain(&route.pipelines, owner.clone())?;
            program.routes.push(compiler.route(route, pipelines).context(owner)?);
        }
        Ok(Self { names: compiler.names, masks: compiler.masks, ..program })
    }
}

impl Compiler<'_> {
    pub fn name(&mut self, name: &str) -> Name {
        Name(number(&mut self.names, name))
    }

    /// `_raw` if unset.
    pub fn name_or_raw(&mut self, name: &Option<String>) -> Name {
        name.as_ref().map_or(Name::RAW, |name| self.name(name))
    }

    pub fn expr(&mut self, text: &str) -> Result<Expr> {
        Ok(self.expr_and_raw_use(text)?.0)
    }

    /// The expression, and whether it reads `_raw`.
    pub fn expr_and_raw_use(&mut self, text: &str) -> Result<(Expr, bool)> {
        let mut reads_raw = false;
        let expr = Expr::compile(text, &mut self.environment, &mut |name| {
            reads_raw |= name == "_raw";
            number(&mut self.names, name)
        })?;
        Ok((expr, reads_raw))
    }

    pub fn formula(&mut self, expr: Expr) -> Formula {
        let first_constant = self.places;
        self.places += expr.constant_count();
        Formula { expr, first_constant }
    }

    pub fn selector(&mut self, patterns: &[String]) -> Selector {
        Selector::new(patterns, self.place())
    }

    /// Every field if unset.
    pub fn selector_or_all(&mut self, patterns: &Option<Vec<String>>) -> Selector {
        self.selector(patterns.as_deref().unwrap_or(&["*".to_owned()]))
    }

    pub fn place(&mut self) -> usize {
        self.places += 1;
        self.places - 1
    }

    fn filter(&mut self, text: &Option<String>) -> Result<Option<Expr>> {
        let filter = text.as_deref().map(|text| self.expr(text)).transpose().context("`filter`")?;
        Ok(filter.filter(|filter| filter.constant_truth() != Some(true)))
    }

    fn route(&mut self, route: &config::Route, pipelines: Chain) -> Result<Route> {
        route.table.as_deref().map(check_name).transpose()?;
        let place = |name: &String| self.config.targets.iter().position(|target| target.name == *name);
        let targets =
            route.targets.as_ref().map_or(TargetSet::ALL, |names| names.iter().filter_map(place).collect());
        Ok(Route {
            filter: self.filter(&route.filter)?,
            pipelines,
            targets,
            table: route.table.clone(),
            is_final: route.is_final,
        })
    }

    fn pipeline(&mut self, pipeline: &config::Pipeline) -> Result<Pipeline> {
        let mut steps = Vec::new();
        for (index, function) in
            pipeline.functions.iter().enumerate().filter(|(_, function)| !function.disabled)
        {
            let place = || format!("pipeline `{}`, function {}", pipeline.name, index + 1);
            let (filter, is_final) = (self.filter(&function.filter).with_context(place)?, function.is_final);
            steps.push(Step { filter, is_final, action: self.action(&function.action).with_context(place)? });
        }
        Ok(Pipeline { name: pipeline.name.clone(), name_place: self.place(), steps })
    }

    fn action(&mut self, action: &config::Action) -> Result<Action> {
        use config::Action as Given;
        let function: Arc<dyn Function> = match action {
            Given::Drop {} => return Ok(Action::Drop),
            Given::Sampling { rate } => {
                return Ok(Action::Sample {
                    rate: *rate,
                    counter: self.place(),
                    field: self.name("sampled"),
                });
            }
            Given::Unroll { field } => return Ok(Action::Unroll(self.name(field))),
            Given::Parser(parser) => Arc::new(ParserStep::new(self, parser)?),
            Given::Eval { add, keep, remove } => return Eval::new(self, add, keep, remove).map(Action::Eval),
            Given::Rename(pairs) => {
                Arc::new(Rename(pairs.0.iter().map(|(old, new)| (self.name(old), self.name(new))).collect()))
            }
            Given::Mask { rules, fields } => {
                let mask = Arc::new(Mask::new(self, rules, fields)?);
                self.masks.push(mask.clone());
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

fn number(names: &mut Vec<String>, name: &str) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    })
}
