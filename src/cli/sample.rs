//! Reads inputs as a run would, for commands that only look at them.

use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::flow::{Buffers, Chunk};
use crate::plan::Plan;
use crate::source::paths::InputPath;
use crate::source::{Framer, Piece, Pipe, decode_as};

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
            let rules = plan.sources[&source.name].clone();
            let origin = Arc::new(input.origin().backdated(source.creation_time_pattern()));
            let mut next_piece: Box<dyn FnMut() -> io::Result<Option<Piece>>> = match input.clone() {
                InputPath::File { .. } => {
                    let text = input.open().and_then(|file| decode_as(file, rules.encoding));
                    let text = text.with_context(describe)?.take(bytes);
                    let mut framer = Framer::new(text, rules, origin, usize::MAX);
                    Box::new(move || framer.next_piece())
                }
                stream => {
                    let mut pipe = Pipe::start(move || stream.open(), rules, origin, Buffers::default())?;
                    Box::new(move || pipe.next_piece(|| true))
                }
            };
            while bytes > 0
                && let Some(Piece { chunk, stretch, .. }) = next_piece().with_context(describe)?
            {
                take(chunk)?;
                bytes = bytes.saturating_sub(stretch.end - stretch.start);
            }
        }
    }
    Ok(())
}
