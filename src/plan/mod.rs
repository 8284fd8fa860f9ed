//! The compiled config: each source's rules, the pipelines, and each target's tables. A worker takes one plan for a
//! whole chunk, so it never has to ask an actor.

mod multiline;
mod row_limits;
mod schema_library;
mod schema_resolution;
mod table;
mod target;
mod wrappers;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

pub use row_limits::RowLimits;
use schema_library::Library;
pub use schema_resolution::MissingMapping;
pub use table::TablePlan;
pub use target::{Catalog, KnownSchemas, MappingListing, Named, TargetPlan};

use crate::config::{self, Config, Format, Parser};
use crate::encode::Settings;
use crate::flow::{
    Destination, KafkaMessages, SourceRules, Syntax, TargetId, TargetSet, Treatment, WrapperKeys,
};
use crate::pipeline::Program;
use crate::table::{Column, KnownSchema, Schema};

/// Columns that an inferred table needs before a chunk's events can be placed.
#[derive(Debug)]
pub struct Widening {
    pub table: Arc<Destination>,
    pub columns: Vec<Column>,
    /// If it has none yet.
    pub time_column: Option<String>,
}

/// Never changes. The router publishes a new one when a schema is learnt or widened.
#[derive(Clone)]
pub struct Plan {
    pub sources: HashMap<String, Arc<SourceRules>>,
    pub targets: Vec<Arc<TargetPlan>>,
    pub program: Arc<Program>,
    /// The config's own, for stored records whose source is gone.
    parsers: Arc<BTreeMap<String, Parser>>,
    pub has_config_file: bool,
    pub row_limits: RowLimits,
}

impl Plan {
    pub fn compile(config: &Config) -> Result<Self, config::Error> {
        Self::compile_after(&Program::default(), config)
    }

    /// For a reload. The lookup tables whose files have not changed are not read again.
    pub fn recompile(&self, config: &Config) -> Result<Self, config::Error> {
        Self::compile_after(&self.program, config)
    }

    fn compile_after(earlier: &Program, config: &Config) -> Result<Self, config::Error> {
        if config.targets.len() > TargetSet::CAPACITY {
            return Err(config::Error::new(format!("there are more than {} targets", TargetSet::CAPACITY)));
        }
        let library = Library::compile(&config.schemas)
            .map_err(|error| config::Error::new(format!("`schemas`: {error:#}")))?;
        let targets = config.targets.iter().map(|target| match TargetPlan::compile(target, &library) {
            Ok(plan) => Ok(Arc::new(plan)),
            Err(error) => Err(target.error(format!("{error:#}"))),
        });
        let targets: Vec<_> = targets.collect::<Result<_, _>>()?;
        let program =
            Program::compile(config, earlier).map_err(|error| config::Error::new(format!("{error:#}")))?;
        let named = wrappers::named_keys(&program, config);
        let sources = config
            .sources
            .iter()
            .map(|source| Ok((source.name.clone(), Arc::new(rules(source, config, named)?))));
        Ok(Self {
            targets,
            sources: sources.collect::<Result<_, _>>()?,
            program: Arc::new(program),
            parsers: Arc::new(config.parsers.clone()),
            has_config_file: config.file_text.is_some(),
            row_limits: RowLimits::new(config),
        })
    }

    /// How a stored record is read. If its source has left the config, or was only a flag, its parser still counts.
    pub fn rules(&self, source: &str, syntax: &Syntax) -> SourceRules {
        self.sources.get(source).map(|own| SourceRules::clone(own)).unwrap_or_else(|| {
            let parser = syntax.parser.as_deref().and_then(|name| Parser::named(name, &self.parsers).ok());
            syntax.rules(source, parser.unwrap_or_default())
        })
    }

    /// The same for one that was queued as it came. Nothing shows which pipelines a source that is gone had, or which
    /// `--pipeline` an earlier command line had. The rows of a blob have no source, and have been through theirs.
    pub fn rules_for_raw_record(&self, source: &str, syntax: &Syntax) -> SourceRules {
        let are_pipelines_known = match source {
            "" => true,
            _ if config::Source::is_from_flags(source) => self.program.has_pipelines_for(source),
            _ => self.sources.contains_key(source),
        };
        let treatment = if are_pipelines_known { Treatment::Pipelines } else { Treatment::EveryMask };
        SourceRules { treatment, ..self.rules(source, syntax) }
    }

    /// Whether such a record came from a config, with masks perhaps, and this run has been given none.
    pub fn lacks_config_for(&self, source: &str) -> bool {
        let is_configured = !source.is_empty() && !config::Source::is_from_flags(source);
        is_configured && !self.has_config_file && !self.sources.contains_key(source)
    }

    /// One target for each endpoint and database, since those are what can be away.
    pub fn places(&self) -> Vec<&Arc<TargetId>> {
        let all = || self.targets.iter().map(|target| &target.id);
        let is_first = |(index, id): &(usize, &Arc<TargetId>)| {
            !all().take(*index).any(|earlier| earlier.is_same_place(id))
        };
        all().enumerate().filter(is_first).map(|(_, id)| id).collect()
    }

    /// Whether both come of one loading of the config, and differ at most in what they know of tables.
    pub fn has_config_of(&self, other: &Plan) -> bool {
        Arc::ptr_eq(&self.program, &other.program)
    }

    /// `None` if the plan lacks the table, or its schema.
    pub fn known_schema(&self, table: &Destination) -> Option<&KnownSchema> {
        self.target(table)?.tables.get(table.table.as_ref()?)?.known()
    }

    fn tables(&self) -> impl Iterator<Item = &Arc<TablePlan>> {
        self.targets.iter().flat_map(|target| target.tables.values())
    }

    /// Whether some table takes new columns.
    pub fn may_widen(&self) -> bool {
        self.tables().any(|table| table.layout.as_ref().is_some_and(|layout| layout.grows()))
    }

    /// Whether a function or a column may look at the headers of a Kafka message.
    pub fn reads_kafka_headers(&self) -> bool {
        let mut paths = self.tables().flat_map(|table| &table.config).flat_map(|own| own.columns.values());
        self.program.reads_kafka_headers || paths.any(|path| KafkaMessages::are_headers_read_by(path))
    }

    /// The target that delivers to this place now, even if it has been renamed.
    pub fn target_index(&self, id: &TargetId) -> Option<usize> {
        let position = |is_wanted: &dyn Fn(&TargetId) -> bool| {
            self.targets.iter().position(|target| is_wanted(&target.id))
        };
        position(&|target| target == id).or_else(|| position(&|target| target.is_same_place(id)))
    }

    pub fn widen(&mut self, widenings: &[Widening]) -> anyhow::Result<()> {
        for Widening { table, columns, time_column } in widenings {
            if let (Some(target), Some(name)) = (self.target_index(&table.target), &table.table) {
                Arc::make_mut(&mut self.targets[target]).widen(name, columns, time_column.as_deref())?;
            }
        }
        Ok(())
    }

    /// How rows of `schema` are written. They are already accepted, so a format that cannot hold them gives way.
    pub fn encoding(&self, destination: &Destination, schema: &Schema) -> Settings {
        // Pending events are read back by the engine itself.
        let Some(name) = &destination.table else { return Settings::default() };
        let chosen = match self.target(destination) {
            Some(target) => {
                let config = target.tables.get(name).and_then(|table| table.config.as_deref());
                target.encoding(config, schema)
            }
            None => table::encoding(&Default::default(), &Default::default(), schema),
        };
        chosen.unwrap_or_else(|unfit| {
            tracing::warn!("{destination}: a blob goes as JSON, because {unfit}");
            Settings::of(Format::Json)
        })
    }

    pub fn target(&self, destination: &Destination) -> Option<&Arc<TargetPlan>> {
        Some(&self.targets[self.target_index(&destination.target)?])
    }
}

fn rules(source: &config::Source, config: &Config, named: WrapperKeys) -> Result<SourceRules, config::Error> {
    let in_source = |error| config::Error::new(format!("source `{}`: {error}", source.name));
    let zone = source.timezone.as_deref().map_or(Ok(None), config::time_zone).map_err(in_source)?;
    let parser = Parser::named(source.parser.as_deref().unwrap_or(config::DEFAULT_PARSER), &config.parsers)
        .map_err(in_source)?;
    let is_a_stream = source.kind.takes_lines() && !matches!(source.kind, config::SourceKind::Tcp(_));
    if parser.runtime.is_some() && !is_a_stream {
        return Err(in_source(config::Error::new(
            "`cri` and `docker` are for `file`, `stdin` and `http` sources",
        )));
    }
    let joining = source.multiline.as_ref().map(|multiline| multiline::compile(multiline, &parser));
    let joining = joining.transpose().map_err(config::Error::new).map_err(in_source)?.map(Arc::new);
    Ok(SourceRules {
        closed_rows: None,
        name: source.name.clone(),
        zone,
        date_order: source.date_order,
        encoding: source.encoding.and_then(config::Charset::to_decode),
        wrapper_keys: wrappers::keys_for(source, &parser, named),
        parser: Arc::new(parser),
        joining,
        ..SourceRules::default()
    })
}
