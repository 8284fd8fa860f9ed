//! Which wrappers, such as `{"Records":[…]}`, each source unrolls. A config that names a wrapper's key was written
//! for the whole object, and its filters, masks and columns would miss the records. So it gets that wrapper whole.

use crate::config::{Config, Parser, ParserKind, Source, SourceKind};
use crate::flow::WrapperKeys;
use crate::pipeline::Program;

pub(super) fn named_keys(program: &Program, config: &Config) -> WrapperKeys {
    let mut named = program.named_wrapper_keys;
    for properties in config.targets.iter().map(|target| &target.properties) {
        let columns = properties.tables.iter().flat_map(|table| &table.columns).chain(&properties.columns);
        columns.for_each(|(_, path)| named.add_start_of(path));
    }
    named
}

pub(super) fn keys_for(source: &Source, parser: &Parser, named: WrapperKeys) -> WrapperKeys {
    let is_json = matches!(parser.kind, ParserKind::Auto | ParserKind::Json);
    let by_default = |key: &str| match &source.kind {
        SourceKind::Kafka(kafka) if !kafka.unroll_records => false,
        // Its pipelines have never seen Azure's wrapper, so they mean a record's own field.
        SourceKind::Kafka(_) if key == WrapperKeys::AZURE => true,
        _ => !named.contains(key.as_bytes()),
    };
    WrapperKeys::chosen_by(|key| is_json && source.unroll_records.unwrap_or_else(|| by_default(key)))
}
