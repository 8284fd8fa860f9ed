//! Reads inputs as a run would, for commands that only look at them.

use std::fs::File;
use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use crate::config::Config;
use crate::flow::{Buffers, Chunk};
use crate::plan::Plan;
use crate::source::paths::InputPath;
use crate::source::{Piece, Pipe, archive};

/// Hands each chunk of the first `bytes` to `take`. There is a list of inputs for each source. One that cannot be
/// read fails the whole, once the others have been.
pub fn read(
    config: &Config,
    plan: &Plan,
    inputs: &[Vec<InputPath>],
    bytes: u64,
    take: impl FnMut(Chunk) -> Result<()>,
) -> Result<()> {
    let mut sample = Sample { bytes, take, failure: None };
    for (source, inputs) in config.sources.iter().zip(inputs) {
        let (rules, pattern) = (&plan.sources[&source.name], source.creation_time_pattern());
        for input in inputs {
            let origin = input.origin();
            if sample.bytes == 0 {
                break;
            }
            let InputPath::File { path, .. } = input else {
                let (stream, origin) = (input.clone(), Arc::new(origin.backdated(pattern)));
                let mut pipe =
                    Pipe::start(move || stream.open(), rules.clone(), origin.clone(), Buffers::default())?;
                sample.take_all(&origin.name, || pipe.next_piece(|| true));
                continue;
            };
            let file = File::open(path).with_context(|| format!("cannot read {input}"))?;
            archive::each_text(&file, &ProgressBar::hidden(), &mut |member, text| {
                let origin = Arc::new(member.origin(&origin).backdated(pattern));
                match text {
                    Ok(text) => {
                        let text = text.take(sample.bytes);
                        let mut framer = member.framer(text, rules, origin.clone());
                        sample.take_all(&origin.name, || framer.next_piece());
                    }
                    Err(error) => sample.fail_to_read(&origin.name, error),
                }
                if sample.bytes == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
    }
    sample.failure.map_or(Ok(()), Err)
}

struct Sample<F> {
    /// How many more are wanted.
    bytes: u64,
    take: F,
    /// The latest. Those before it have been logged.
    failure: Option<anyhow::Error>,
}

impl<F: FnMut(Chunk) -> Result<()>> Sample<F> {
    fn take_all(&mut self, name: &str, mut next_piece: impl FnMut() -> io::Result<Option<Piece>>) {
        while self.bytes > 0 {
            let Piece { chunk, stretch, .. } = match next_piece() {
                Ok(Some(piece)) if piece.is_cut_by_damage() => continue,
                Ok(Some(piece)) => piece,
                Ok(None) => return,
                Err(error) => return self.fail_to_read(name, error),
            };
            self.bytes = self.bytes.saturating_sub(stretch.end - stretch.start);
            if let Err(error) = (self.take)(chunk) {
                self.bytes = 0;
                self.fail(error);
            }
        }
    }

    fn fail_to_read(&mut self, name: &str, error: io::Error) {
        self.fail(anyhow::Error::from(error).context(format!("cannot read {name}")));
    }

    fn fail(&mut self, error: anyhow::Error) {
        if let Some(earlier) = self.failure.replace(error) {
            tracing::error!("{earlier:#}");
        }
    }
}
