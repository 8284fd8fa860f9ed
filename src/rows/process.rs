//! One pass over a chunk: parse each record, run its pipelines, and hand what comes out to its tables.

use std::sync::Arc;

use super::output::{Collector, Output};
use super::placer::{Builders, Fallback, Placer};
use crate::event::{Event, Kind, Value};
use crate::flow::{Chunk, Part, TargetSet};
use crate::limits;
use crate::metrics::Notice;
use crate::parse::json::{Malformed, Problem};
use crate::parse::{Fault, Form, Reader, Records};
use crate::pipeline::{Cache, Editor, Entrance};
use crate::plan::{Plan, Widening};

/// One thread's state. It holds only what makes the next chunk faster.
#[derive(Default)]
pub struct Worker {
    walker: Walker,
    plan: Option<Arc<Plan>>,
    builders: Builders,
}

/// Reads a chunk's records one by one.
#[derive(Default)]
pub(super) struct Walker {
    reader: Reader,
    event: Event,
    cache: Cache,
}

/// Takes the records of one part.
pub(super) trait Visitor<'a> {
    fn collector(&mut self) -> &mut Collector<'a>;
    fn visit(&mut self, editor: &mut Editor, event: &mut Event, form: Form);
}

impl Walker {
    pub fn start_chunk(&mut self, chunk: &mut Chunk) {
        chunk.repair_text();
        self.reader.scanner.start_text();
        self.cache.start_text();
    }

    pub fn has_outgrown_its_limit(&self) -> bool {
        self.reader.scanner.memory_bytes() > limits::WORKER_SCRATCH_BYTES
    }

    /// Records past a limit are refused here.
    #[inline]
    pub fn walk<'a>(&mut self, index: usize, visitor: &mut impl Visitor<'a>) {
        let chunk = visitor.collector().chunk;
        let part = &chunk.parts[index];
        let Self { reader, event, cache } = self;
        let mut editor = Editor::new(chunk, index, reader, cache);
        editor.reader.read_envelope(chunk, index, event);
        if part.is_oversized {
            event.raw = Value::new(Kind::Text, chunk.envelope(index).end, part.end);
            return visitor.collector().refuse(index, &mut editor, event, &too_long());
        }
        visitor.collector().note(Notice::Title, part.titles as u64);
        let mut records = Records::new(chunk, index);
        while let Some(form) = records.read(editor.reader, event) {
            if !event.envelope.is_empty() {
                editor.reader.add_envelope(chunk, event);
            }
            if let Some((_, header)) = records.new_headers.last() {
                editor.header = Some(header.clone());
                visitor.collector().new_headers.append(&mut records.new_headers);
            }
            match form {
                _ if event.raw.len() > limits::RECORD_BYTES => {
                    visitor.collector().refuse(index, &mut editor, event, &too_long())
                }
                Form::Malformed
                    if let fault @ Fault::Json(Malformed { problem: Problem::TooDeep, .. }) =
                        editor.reader.fault() =>
                {
                    visitor.collector().refuse(index, &mut editor, event, &fault.to_string());
                }
                _ => visitor.visit(&mut editor, event, form),
            }
        }
    }
}

impl Worker {
    /// Fails if an inferred table needs more columns first. The chunk can then be processed again.
    pub fn process(&mut self, plan: &Arc<Plan>, chunk: &mut Chunk) -> Result<Output, Vec<Widening>> {
        self.follow(plan);
        self.walker.start_chunk(chunk);
        let mut placer = Placer::new(&mut self.builders, Collector::new(plan, chunk));
        let is_idle = plan.program.is_idle_for(&chunk.rules.name);
        let entrance = plan.program.entrance(&chunk.rules.name);
        let ready: TargetSet = (0..plan.targets.len())
            .filter(|target| !is_idle && plan.targets[*target].is_resolved())
            .collect();
        let (mut fallbacks, mut before) = (Vec::new(), None::<&Part>);
        for (index, part) in chunk.parts.iter().enumerate() {
            // A request may have a part for each event.
            let is_like =
                |before: &Part| Arc::ptr_eq(&before.origin, &part.origin) && before.targets == part.targets;
            if !before.replace(part).is_some_and(is_like) {
                let targets =
                    plan.targets.iter().enumerate().filter(|(target, _)| part.targets.contains(*target));
                fallbacks.clear();
                fallbacks.extend(targets.map(|(index, target)| placer.fallback(index, target, part)));
            }
            self.walker.walk(
                index,
                &mut PartPass {
                    plan,
                    placer: &mut placer,
                    part: index,
                    fallbacks: &fallbacks,
                    ready: ready.and(part.targets),
                    is_idle,
                    entrance,
                },
            );
        }
        let output = placer.finish(plan, &self.walker.reader.scanner);
        self.builders.clear();
        if self.walker.has_outgrown_its_limit() {
            *self = Self::default();
        }
        output
    }

    /// For callers that share the plan with no other worker, and so can widen it themselves.
    pub fn process_alone(&mut self, plan: &mut Plan, chunk: &mut Chunk) -> anyhow::Result<Output> {
        loop {
            match self.process(&Arc::new(plan.clone()), chunk) {
                Ok(output) => return Ok(output),
                Err(widenings) => plan.widen(&widenings)?,
            }
        }
    }

    pub fn free_builders(&mut self) {
        self.builders = Builders::default();
    }

    /// Builders outlive a chunk, but not the plan that they were made for.
    fn follow(&mut self, plan: &Arc<Plan>) {
        if !self.plan.as_ref().is_some_and(|known| Arc::ptr_eq(known, plan)) {
            self.walker.cache = Cache::default();
            (self.plan, self.builders) = (Some(plan.clone()), Builders::default());
        }
    }
}

struct PartPass<'p, 'a> {
    plan: &'p Plan,
    placer: &'p mut Placer<'a>,
    part: usize,
    fallbacks: &'p [Fallback<'p>],
    /// The targets that know all their schemas.
    ready: TargetSet,
    /// The source's events meet no pipeline or route.
    is_idle: bool,
    entrance: Entrance<'p>,
}

impl<'a> Visitor<'a> for PartPass<'_, 'a> {
    fn collector(&mut self) -> &mut Collector<'a> {
        &mut self.placer.collector
    }

    #[inline]
    fn visit(&mut self, editor: &mut Editor, event: &mut Event, form: Form) {
        let mut is_accepted = true;
        if self.is_idle {
            for fallback in self.fallbacks {
                is_accepted &= self.placer.place(editor, event, self.part, form, fallback);
            }
        } else {
            is_accepted = self.run_program(editor, event, form);
        }
        let tally = &mut self.placer.collector.tallies[self.part];
        *if is_accepted { &mut tally.accepted } else { &mut tally.rejected } += 1;
    }
}

impl PartPass<'_, '_> {
    /// Returns `false` if anything that came out became a dead letter.
    #[inline(never)]
    fn run_program(&mut self, editor: &mut Editor, event: &mut Event, form: Form) -> bool {
        let Self { plan, placer, part, fallbacks, ready, entrance, .. } = self;
        // One record can give a target several rows, and a held record comes back whole. So it is all or none.
        let (mut is_accepted, mut is_taken) = (true, false);
        for waiting in fallbacks.iter().filter(|fallback| !ready.contains(fallback.index)) {
            placer.hold(event, *part, waiting.index);
            is_taken = true;
        }
        plan.program.run(
            *entrance,
            *ready,
            editor,
            event,
            &mut |editor: &mut Editor, event: &mut Event, target, table: Option<&str>| {
                let form = if event.edits.is_extracted { Form::Parsed } else { form };
                for fallback in fallbacks.iter().filter(|fallback| fallback.index == target) {
                    is_accepted &= placer.place(
                        editor,
                        event,
                        *part,
                        form,
                        table.map(|table| fallback.routed_to(table)).as_ref().unwrap_or(fallback),
                    );
                }
                is_taken = true;
            },
        );
        if !is_taken {
            placer.collector.note(Notice::Filtered, 1);
        }
        is_accepted
    }
}

fn too_long() -> String {
    let (record, frame) = (limits::RECORD_BYTES >> 20, limits::FRAME_BYTES >> 20);
    format!("the record is longer than {record} MB ({frame} MB over TCP), and only its start is kept")
}
