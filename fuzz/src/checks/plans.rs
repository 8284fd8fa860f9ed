//! What `config.yaml` compiles to.

use std::sync::Arc;

use adxflow::config::Config;
use adxflow::flow::SourceRules;
use adxflow::plan::{Catalog, KnownSchemas, Plan};

pub fn config() -> Config {
    let file = tempfile::NamedTempFile::new().expect("a file can be made");
    std::fs::write(&file, include_str!("../../config.yaml")).expect("it can be written");
    Config::load(Some(file.path()), &[]).expect("the config loads")
}

pub fn compile(config: &Config) -> Plan {
    let mut plan = Plan::compile(config).expect("the config compiles");
    Arc::make_mut(&mut plan.targets[0]).learn(Some(&Catalog::new()), &KnownSchemas::new());
    plan
}

pub fn source(plan: &Plan, initial: u8) -> Option<&Arc<SourceRules>> {
    plan.sources.values().find(|rules| rules.name.as_bytes()[0] == initial)
}
