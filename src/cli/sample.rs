//! Reads inputs as a run would, for commands that only look at them.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::flow::{Chunk, Origin};
use crate::plan::Plan;
use crate::source::paths::InputPath;
use crate::source::{Framer, decode};

/// Hands each chunk of the first `bytes` to `take`. There is a list of inputs for each source.
pub fn read(
    config: &Config,
    plan: &Plan,
    inputs: &[Vec<InputPath>],
    mut bytes: u64,
    mut take: impl FnMut(Chunk) -> Result<()>,
) -> Result<()> {
    for (source, inputs) in config.sources.iter().zip(inputs) {
        for input in inputs {
            let describe = || format!("cannot read {input}");
            let text = input.open().and_then(decode).with_context(describe)?.take(bytes);
            let origin = Arc::new(Origin { name: input.to_string(), ..Origin::default() });
            let mut framer = Framer::new(text, plan.sources[&source.name].clone(), origin, usize::MAX);
            if input.bytes().is_none() {
                framer = framer.live();
            }
            while let Some(piece) = framer.next_piece().with_context(describe)? {
                take(piece.chunk)?;
            }
            bytes -= framer.offset();
        }
    }
    Ok(())
}
