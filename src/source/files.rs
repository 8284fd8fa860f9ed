//! Files and standard input, read to their end on a thread of their own.

use std::cell::LazyCell;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::iter::repeat;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use indicatif::ProgressBar;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::archive::{self, Member};
use super::decode::require_text;
pub use super::follow::FirstStart;
use super::follow::Handover;
use super::paths::{InputPath, OffLimits};
use super::resume::{Positions, Resume};
use super::{Intake, Piece, Pipe, expiry};
use crate::config::{Backpressure, TimePattern};
use crate::flow::{Ack, Chunk, FileRange, Origin, SourceRules};

pub struct FileReader {
    pub intake: Intake,
    pub rules: Arc<SourceRules>,
    pub from_start: bool,
    pub first_start: FirstStart,
    pub off_limits: OffLimits,
    pub creation_time: Option<TimePattern>,
    /// Counts bytes as they are stored, before decompression.
    pub progress: ProgressBar,
    pub stop: CancellationToken,
}

impl FileReader {
    /// The future is ready when the engine has every input, or all that was read before the stop.
    pub fn start(self, inputs: Vec<InputPath>) -> io::Result<impl Future<Output = ()>> {
        let (runtime, (finished, done)) = (Handle::current(), oneshot::channel::<()>());
        std::thread::Builder::new().name("reader".into()).spawn(move || {
            let plan = self.intake.plan.borrow().clone();
            let handover = LazyCell::new(|| Handover::new(&self.intake.files, &plan));
            if inputs.iter().any(|input| input.bytes().is_some()) {
                self.store(expiry::sweep(&self.intake.files, &self.off_limits), &runtime);
            }
            for input in inputs.iter().take_while(|_| !self.stop.is_cancelled()) {
                let read = match input {
                    InputPath::Stdin | InputPath::Stream(_) => self.read_stream(input, &runtime),
                    InputPath::File { path, bytes } => self.read_file(path, *bytes, &handover, &runtime),
                };
                if let Err(error) = read {
                    self.report(input, &error);
                }
            }
            if !self.stop.is_cancelled() {
                self.store(self.first_start.notes.clone(), &runtime);
            }
            drop(finished);
        })?;
        Ok(async { _ = done.await })
    }

    fn report(&self, input: &dyn Display, error: &io::Error) {
        tracing::error!("cannot read {input} to its end: {error}");
        self.intake.metrics.totals().failed_inputs += 1;
    }

    fn origin(&self, origin: Origin) -> io::Result<Arc<Origin>> {
        let origin = origin.backdated(self.creation_time.as_ref());
        // The start has checked this, but not for a source that a reload adds.
        if self.creation_time.is_some() && origin.created_at.is_none() {
            return Err(io::Error::other("the creation time pattern finds no time in its path"));
        }
        Ok(Arc::new(origin))
    }

    /// Waits at the gate before reading, since a stream cannot be read again. Returns `false` if told to stop.
    fn may_read(&self, runtime: &Handle) -> bool {
        runtime.block_on(self.stop.run_until_cancelled(self.intake.gate.opened())).is_some()
    }

    fn read_stream(&self, input: &InputPath, runtime: &Handle) -> io::Result<()> {
        let (origin, input, progress) = (self.origin(input.origin())?, input.clone(), self.progress.clone());
        let open = move || Ok(progress.wrap_read(input.open()?));
        let mut pipe = Pipe::start(open, self.rules.clone(), origin, self.intake.buffers.clone())?;
        let drops = self.intake.backpressure == Backpressure::Drop;
        let may_read = || !self.stop.is_cancelled() && (drops || self.may_read(runtime));
        while let Some(Piece { mut chunk, .. }) = pipe.next_piece(may_read)? {
            if chunk.text.is_empty() {
                continue;
            }
            if drops {
                let table_pressure = self.intake.table_pressure(&mut chunk);
                _ = runtime.block_on(self.intake.offer(chunk, None, table_pressure));
            } else {
                // Even a stop lets it in, since it has been read.
                self.wait_for_its_tables(&mut chunk, runtime);
                runtime.block_on(self.intake.submit(chunk, None, Vec::new()));
            }
        }
        Ok(())
    }

    fn wait_for_its_tables(&self, chunk: &mut Chunk, runtime: &Handle) {
        runtime.block_on(self.stop.run_until_cancelled(self.intake.room_in_tables(chunk)));
    }

    /// An acknowledgement makes them go through the journal.
    fn store(&self, ranges: Vec<FileRange>, runtime: &Handle) {
        if !ranges.is_empty() {
            let chunk = Chunk::new(self.rules.clone(), Arc::default(), Vec::new());
            runtime.block_on(self.intake.submit(chunk, Some(Ack::new().0), ranges));
        }
    }

    fn read_file(&self, path: &Path, bytes: u64, handover: &Handover, runtime: &Handle) -> io::Result<()> {
        let (file, plan) = (File::open(path)?, self.intake.plan.borrow().clone());
        let positions = Positions::new(path, &file, &plan, &self.intake.files, self.from_start)?;
        let mut resume = positions.resume("")?;
        if !self.from_start && !resume.is_complete() {
            for taken in [handover.taken(path), Resume::sent_under_old_name(path, &plan, &self.intake.files)]
            {
                self.store(resume.take_over(path, taken)?, runtime);
            }
            let skippers = self.first_start.skippers(path, resume.has_positions());
            if skippers.contains(&true) && require_text(File::open(path)?).is_err() {
                self.store(resume.settle_archive(skippers, true), runtime);
            } else if let Some((skipped, _)) =
                self.first_start.skipped(path, &self.rules, resume.has_positions())
            {
                self.store(resume.take_over(path, skipped)?, runtime);
            }
        }
        if resume.is_complete() {
            self.intake.metrics.totals().files_resumed += u64::from(bytes > 0);
            self.progress.inc(bytes);
            return Ok(());
        }
        let origin = InputPath::File { path: path.to_owned(), bytes }.origin();
        let (mut is_archive, mut is_resumed, mut has_news) = (false, false, false);
        archive::each_text(&file, &self.progress, &mut |member, text| {
            let origin = member.origin(&origin);
            let name = origin.name.clone();
            let sent = text.and_then(|text| {
                let own = (!member.key.is_empty()).then(|| positions.resume(&member.key)).transpose()?;
                let own = own.map(|own| own.within(&resume));
                if own.is_some() && !std::mem::replace(&mut is_archive, true) && self.from_start {
                    self.store(resume.settle_archive(repeat(true), false), runtime);
                }
                let resume = own.as_ref().unwrap_or(&resume);
                is_resumed |= resume.skips_anything();
                self.read_text(text, member, origin, resume, runtime)
            });
            has_news |= sent.inspect_err(|error| self.report(&name, error)).unwrap_or(true);
            if self.stop.is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        self.intake.metrics.totals().files_resumed += u64::from(is_resumed);
        // What this run has sent is not on disk yet, so only a later one can vouch for all.
        if is_archive && !has_news && !self.stop.is_cancelled() {
            self.store(resume.settle_archive(repeat(true), true), runtime);
        }
        Ok(())
    }

    /// Returns whether any target lacked any of it.
    fn read_text(
        &self,
        text: &mut dyn Read,
        member: &Member,
        origin: Origin,
        resume: &Resume,
        runtime: &Handle,
    ) -> io::Result<bool> {
        if resume.is_complete() {
            return Ok(false);
        }
        let mut framer =
            member.framer(text, &self.rules, self.origin(origin)?).reusing(self.intake.buffers.clone());
        let mut has_sent = false;
        while (framer.has_ended() || self.may_read(runtime))
            && let Some(mut piece) = framer
                .next_piece_between(resume.checkpoint(framer.offset()), resume.next_change(framer.offset()))?
        {
            // Each run would send the same half of a record.
            if piece.is_cut_by_damage() {
                continue;
            }
            if let Some(ranges) = resume.address(&mut piece) {
                self.wait_for_its_tables(&mut piece.chunk, runtime);
                runtime.block_on(self.intake.submit(piece.chunk, None, ranges));
                has_sent = true;
            }
        }
        Ok(has_sent)
    }
}
