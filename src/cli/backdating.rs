//! What `run` checks before it reads files whose paths give their creation time.

use std::rc::Rc;

use anyhow::Result;
use jiff::Timestamp;

use crate::config::{self, Config, Mode, Source};
use crate::source::paths::InputPath;
use crate::target::Target;

/// Fails if a pattern misses an input, or if a table that the config names would refuse the oldest.
pub async fn check(config: &Config, inputs: &[Vec<InputPath>], targets: &[Rc<dyn Target>]) -> Result<()> {
    let oldest = config.sources.iter().zip(inputs).map(|(source, inputs)| oldest(source, inputs));
    let Some(oldest) = oldest.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().min() else {
        return Ok(());
    };
    for (target, reached) in config.targets.iter().zip(targets) {
        let properties = &target.properties;
        let (Ok(client), Mode::Queued, Some(database)) =
            (reached.client(), properties.mode, properties.database())
        else {
            return Err(target
                .error("a creation time needs queued ingestion, with no `out` or `function_app`")
                .into());
        };
        for table in properties.all_tables() {
            client.check_creation_time(database, &table.table, oldest).await?;
        }
    }
    Ok(())
}

fn oldest(source: &Source, inputs: &[InputPath]) -> Result<Option<Timestamp>, config::Error> {
    let Some(pattern) = source.creation_time_pattern() else { return Ok(None) };
    let time = |input: &InputPath| match input {
        InputPath::File { path, .. } => pattern.find_in(path),
        _ => None,
    };
    let misses: String =
        inputs.iter().filter(|input| time(input).is_none()).map(|input| format!("\n  {input}")).collect();
    if !misses.is_empty() {
        return Err(config::Error::new(format!("the creation time pattern finds no time in:{misses}")));
    }
    Ok(inputs.iter().filter_map(time).min())
}
