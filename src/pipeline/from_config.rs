//! From the config's pipelines and routes to a [`Program`]. Everything that can be wrong with them is found here.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::compiler::Compiler;
use super::expr::{Environment, Expr, Lookups};
use super::field_format::FieldMaps;
use super::mask::Mask;
use super::position::Position;
use super::products::Products;
use super::program::{Chain, CompiledRoute, Ending, Pipeline, Program};
use crate::config::{self, Config};
use crate::flow::{OriginField, TargetSet};
use crate::table::check_name;

impl Program {
    /// `earlier` is the program that it replaces, whose lookup tables it keeps if their files have not changed.
    pub fn compile(config: &Config, earlier: &Program) -> Result<Self> {
        let lookups = Lookups::new(std::path::PathBuf::new(), earlier.lookup_tables.clone());
        let mut compiler =
            Compiler::new(config, Environment { vars: config.vars.clone(), lookups, place: String::new() });
        let mut program = Self { products: Products::compile(&mut compiler)?, ..Self::default() };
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
            let scope =
                format!("{:?}{}", (&route.filter, &route.targets, &route.table), route.tables.join(","));
            program.find_stateful(
                &pipelines,
                Position { route: Some(index), ..Position::default() },
                None,
                &scope,
            );
            compiler.environment.place.clone_from(&owner);
            program.routes.push(compiler.route(route, pipelines, &program.products).context(owner)?);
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
            program.targets.push(Ending { pipelines });
        }
        program.check_that_no_mask_follows_an_aggregate()?;
        program.check_that_no_aggregate_follows_tables()?;
        let origin_fields = compiler.all_origin_fields();
        let tables = config.targets.iter().flat_map(|target| target.properties.all_tables());
        let mut paths = tables.flat_map(|table| table.columns.into_values());
        Ok(Self {
            reads_products: origin_fields.contains(OriginField::Product)
                || paths.any(|path| path.ends_with(OriginField::Product.name()))
                || program.routes.iter().any(|route| route.tables.is_some()),
            field_maps: FieldMaps::new(config)?,
            target_names: config.targets.iter().map(|target| target.name.clone()).collect(),
            origin_fields,
            reads_kafka_headers: compiler.reads_kafka_headers,
            named_wrapper_keys: compiler.named_wrapper_keys,
            names: compiler.names,
            files: compiler.environment.lookups.versions,
            slow_expressions: compiler.slow_expressions,
            lookup_tables: compiler.environment.lookups.tables,
            ..program
        })
    }
}

impl Compiler<'_> {
    pub(super) fn filter(&mut self, text: &Option<String>) -> Result<Option<Expr>> {
        let filter = text.as_deref().map(|text| self.expr(text)).transpose().context("`filter`")?;
        Ok(filter.filter(|filter| filter.constant_truth() != Some(true)))
    }

    fn route(
        &mut self,
        route: &config::Route,
        pipelines: Chain,
        products: &Products,
    ) -> Result<CompiledRoute> {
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
            tables: (!route.tables.is_empty()).then(|| products.tables(&route.tables)),
            is_final: route.is_final,
        })
    }

    fn pipeline(&mut self, pipeline: &config::Pipeline, masks: &mut Vec<Arc<Mask>>) -> Result<Pipeline> {
        let first_mask = masks.len();
        let steps = super::step_builder::compile(self, pipeline, masks)?;
        Ok(Pipeline {
            name: pipeline.name.clone(),
            name_place: self.place(),
            steps,
            masks: first_mask..masks.len(),
        })
    }
}
