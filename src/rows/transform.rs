//! The first half of a chunk's pass: its records go through their parser, pipelines and routes. That happens once.
//! What comes out can be kept, so that only the placing is repeated when a table needs more columns.

use super::output::Collector;
use super::walker::{Visitor, Walker, fault_of};
use crate::aggregate::Partial;
use crate::event::{Datatype, Event, EventList};
use crate::flow::{NewHeader, Treatment};
use crate::metrics::Notice;
use crate::panics::fail_point;
use crate::parse::Form;
use crate::pipeline::expr::failure;
use crate::pipeline::{Editor, Entrance, Turn};

/// Where an event is bound: a target and the route that chose it, by their places in the config.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    pub target: usize,
    pub route: Option<usize>,
}

/// Takes transformed events in the order of their records.
pub(super) trait Sink<'a> {
    fn collector(&mut self) -> &mut Collector<'a>;
    /// As [`super::scale::Scale::check`].
    fn is_full(&mut self, editor: &mut Editor) -> bool;

    /// Returns `false` if the event became a dead letter.
    fn take(&mut self, editor: &mut Editor, event: &mut Event, bound: Bound) -> bool;
}

#[derive(Default)]
pub(super) struct Transformer {
    pub walker: Walker,
    /// Each with its part, and with nowhere to go if its record was refused.
    events: EventList<(usize, Option<Bound>)>,
    /// How many records each part has.
    records: Vec<u64>,
    /// As [`Collector::new_headers`].
    new_headers: Vec<NewHeader>,
    /// What the slice gives each `aggregate`, and how many of its records end in one.
    pub sums: Vec<Partial>,
    aggregated: u64,
    /// Why expressions have failed.
    failures: Vec<String>,
}

impl Transformer {
    /// Gives `sink` the events of the slice. With `may_repeat`, [`Transformer::repeat`] can give them again.
    pub fn run<'a>(&mut self, turn: &mut Turn, may_repeat: bool, sink: &mut impl Sink<'a>) {
        let (program, chunk) = (&sink.collector().plan.program, sink.collector().chunk);
        // Events that pause fall behind the others, so all are gathered and put in order again.
        let stateful = program.count_stateful(&chunk.rules);
        let mut is_gathered = stateful > 0;
        failure::take_since(0);
        self.events.clear();
        self.records.clear();
        self.records.resize(self.walker.window.start.part, 0);
        let mut pass = Pass {
            sink,
            entrance: program.entrance(&chunk.rules),
            kept: (may_repeat || is_gathered).then_some(&mut self.events),
            is_gathered,
            records: 0,
        };
        self.walker.each_part(chunk, |walker, part| {
            let is_full = walker.walk(part, &mut pass);
            self.records.push(std::mem::take(&mut pass.records));
            is_full
        });
        if self.walker.has_failed() {
            return;
        }
        self.new_headers.clone_from(&pass.sink.collector().new_headers);
        if is_gathered {
            // If all have paused at one function, they leave it in order.
            let are_all_paused = pass.kept.as_ref().is_some_and(|kept| kept.used_bytes() == 0);
            if are_all_paused && !may_repeat && stateful == 1 {
                (is_gathered, pass.is_gathered, pass.kept) = (false, false, None);
            }
            let Walker { reader, cache, .. } = &mut self.walker;
            let mut exit = |editor: &mut Editor, event: &mut Event, target, route| {
                pass.emit(editor, event, Some(Bound { target, route }));
                if !is_gathered {
                    pass.sink.is_full(editor);
                }
            };
            program.resume_paused(chunk, &self.new_headers, turn, reader, cache, &mut exit);
        }
        (self.sums, self.aggregated) = program.take_sums(chunk, &mut self.walker.cache);
        self.failures = failure::take_since(0);
        match is_gathered {
            true if self.walker.has_failed() => {}
            true => self.repeat(sink),
            false => self.count(sink.collector()),
        }
    }

    /// Gives `sink` the events that the last run has kept. No function runs.
    pub fn repeat<'a>(&mut self, sink: &mut impl Sink<'a>) {
        let (chunk, Walker { reader, event, cache, .. }) = (sink.collector().chunk, &mut self.walker);
        sink.collector().new_headers.clone_from(&self.new_headers);
        for of_one_part in self.events.in_order(|_| true).chunk_by(|(_, (a, _)), (_, (b, _))| a == b) {
            let (_, (part, _)) = of_one_part[0];
            let mut editor = Editor::new(chunk, part, reader, cache);
            for (number, (_, bound)) in of_one_part {
                self.events.load(*number, event);
                editor.return_to(event, &self.new_headers);
                hand_over(sink, &mut editor, event, *bound);
                if sink.is_full(&mut editor) && editor.is_overweight() {
                    return;
                }
            }
        }
        self.count(sink.collector());
    }

    fn count(&self, collector: &mut Collector) {
        collector.count_filtered(&self.records, self.aggregated);
        note_failures(&self.failures, collector);
    }
}

pub(super) fn note_failures(causes: &[String], collector: &mut Collector) {
    for alike in causes.chunk_by(String::eq) {
        collector.note(Notice::Failed(alike[0].clone()), alike.len() as u64);
    }
}

/// What a transformed event counts as, now that a function may have parsed it.
#[inline]
pub(super) fn form_of(event: &Event) -> Form {
    match event.datatype {
        _ if event.edits.is_extracted => Form::Parsed,
        _ if event.edits.fault.is_some() => Form::Malformed,
        Datatype::Uncategorized => Form::Text,
        _ => Form::Parsed,
    }
}

#[inline]
fn hand_over<'a>(sink: &mut impl Sink<'a>, editor: &mut Editor, event: &mut Event, bound: Option<Bound>) {
    let is_accepted = match bound {
        Some(bound) => sink.take(editor, event, bound),
        None => {
            sink.collector().reject_faulty(editor, event, None);
            false
        }
    };
    sink.collector().count_event(editor.origin.part, event, is_accepted);
}

struct Pass<'a, 'p, S> {
    sink: &'p mut S,
    entrance: Entrance<'a>,
    kept: Option<&'p mut EventList<(usize, Option<Bound>)>>,
    /// The sink gets nothing until the chunk's end.
    is_gathered: bool,
    /// Of the part in hand.
    records: u64,
}

impl<'a, S: Sink<'a>> Pass<'a, '_, S> {
    #[inline]
    fn emit(&mut self, editor: &mut Editor, event: &mut Event, bound: Option<Bound>) {
        if editor.chunk.rules.treatment == Treatment::EveryMask && bound.is_some() {
            self.sink.collector().plan.program.apply_unmet_masks(editor, event);
        }
        if let Some(kept) = &mut self.kept {
            let before = kept.used_bytes();
            kept.push((editor.origin.part, bound), event);
            self.sink.collector().scale.add((kept.used_bytes() - before) / 4);
        }
        if !self.is_gathered {
            hand_over(self.sink, editor, event, bound);
        }
        if event.edits.is_unrolled {
            // One record's events can be too many, and `unroll` stops when they are.
            self.sink.is_full(editor);
        }
    }
}

impl<'a, S: Sink<'a>> Visitor<'a> for Pass<'a, '_, S> {
    fn collector(&mut self) -> &mut Collector<'a> {
        self.sink.collector()
    }

    #[inline]
    fn is_full(&mut self, editor: &mut Editor) -> bool {
        self.sink.is_full(editor)
    }

    fn visit(&mut self, editor: &mut Editor, event: &mut Event, form: Form) {
        fail_point("transform", || [editor.text().bytes(event.raw)]);
        let (program, chunk) = (&self.sink.collector().plan.program, editor.chunk);
        self.records += 1;
        if form == Form::Malformed {
            event.edits.fault = Some(fault_of(editor.reader, event));
        }
        if chunk.rules.treatment == Treatment::EveryMask {
            program.apply_source_masks(editor, event);
        }
        let (entrance, targets) = (self.entrance, chunk.parts[editor.origin.part].targets);
        program.run(
            entrance,
            targets,
            editor,
            event,
            &mut |editor: &mut Editor, event: &mut Event, target, route| {
                self.emit(editor, event, Some(Bound { target, route }))
            },
        );
    }

    fn visit_refused(&mut self, editor: &mut Editor, event: &mut Event) {
        self.records += 1;
        self.emit(editor, event, None);
    }
}
