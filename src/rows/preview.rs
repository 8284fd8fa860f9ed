//! Events as JSON, before any table has a say.

use std::ops::Range;

use super::output::{Collector, Output};
use super::slice::{Failure, Slicer};
use super::transform::{Bound, Sink, Transformer, form_of};
use crate::config::ParserKind;
use crate::event::{Event, Value, write_json_string};
use crate::flow::Chunk;
use crate::panics::contain;
use crate::parse::Form;
use crate::pipeline::{Editor, States, TableFormat};
use crate::plan::Plan;
use crate::table::time::write_epoch_seconds;

#[derive(Default)]
pub struct Previewer(Transformer);

impl Previewer {
    /// Gives `take` each slice, and a line for each of its events. The output has no rows, and a letter for each
    /// record that did not parse.
    pub fn write(
        &mut self,
        plan: &Plan,
        chunk: &mut Chunk,
        states: &mut States,
        mut take: impl FnMut(Output, Vec<u8>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        chunk.repair_text();
        let mut slicer = Slicer::default();
        while slicer.next_slice().is_some() {
            slicer.turn.renew(plan.program.take_turn(states, &chunk.rules));
            self.0.walker.start_slice(slicer.window(plan, chunk));
            let (mut lines, collector) = (Vec::new(), Collector::new(plan, chunk, &self.0.walker.window));
            let mut printer = Printer { collector, lines: &mut lines, last: None, last_line: 0..0 };
            let printed = contain(|| self.0.run(&mut slicer.turn, false, &mut printer));
            slicer.turn.end();
            let failure = printed.err().map(Failure::Panic);
            if let Some(failure) =
                failure.or(self.0.walker.has_failed().then_some(Failure::of(&self.0.walker.cache)))
            {
                slicer.narrow(&self.0.walker.window, failure, plan);
                *self = Self::default();
                continue;
            }
            let mut output = printer.collector.finish();
            output.sums.partials = std::mem::take(&mut self.0.sums);
            slicer.advance(&self.0.walker.window, chunk, &mut output);
            states.add_sums(&mut output.sums);
            take(output, lines)?;
            if self.0.walker.has_outgrown_its_limit() {
                *self = Self::default();
            }
        }
        Ok(())
    }
}

struct Printer<'a> {
    collector: Collector<'a>,
    lines: &'a mut Vec<u8>,
    /// The record and the target of the last event.
    last: Option<(Value, usize)>,
    last_line: Range<usize>,
}

impl<'a> Sink<'a> for Printer<'a> {
    fn collector(&mut self) -> &mut Collector<'a> {
        &mut self.collector
    }

    fn is_full(&mut self, editor: &mut Editor) -> bool {
        self.collector.scale.check(editor, |_| self.lines.len())
    }

    fn take(&mut self, editor: &mut Editor, event: &mut Event, Bound { target, route }: Bound) -> bool {
        let earlier = self.last.replace((event.raw, target)).filter(|(record, _)| *record == event.raw);
        if event.edits.is_held {
            self.collector.plan.program.mask_held(target, editor, event);
        }
        if event.edits.fault.is_some()
            && earlier.is_none_or(|(_, before)| event.edits.is_held && before >= target)
        {
            self.collector.reject_faulty(editor, event, None);
        }
        if event.edits.is_held {
            return false;
        }
        let (plan, is_other_target) =
            (self.collector.plan, earlier.is_some_and(|(_, before)| before < target));
        let (program, own) = (&plan.program, &plan.targets[target]);
        let [first, second] = route.map_or([None; 2], |route| program.tables_of(route, event));
        let first = first
            .or(second)
            .or(route.and_then(|route| program.table_of(route)))
            .or(own.properties.catch_all());
        for (index, name) in
            std::iter::once(first).chain(second.filter(|_| second != first).map(Some)).enumerate()
        {
            let format = match name.and_then(|name| own.tables.get(name)) {
                Some(table) => table.field_format.clone(),
                None => TableFormat::of(own.properties.field_format, &Default::default(), None),
            };
            editor.with_copy_unless(format.is_none(), event, |editor, event| {
                if let Some(format) = format.as_ref().filter(|_| form_of(event) != Form::Malformed) {
                    program.apply_field_format(target, format, editor, event);
                }
                self.print(editor, event, is_other_target && index == 0);
            });
        }
        true
    }
}

impl Printer<'_> {
    fn print(&mut self, editor: &mut Editor, event: &Event, is_other_target: bool) {
        let start = self.lines.len();
        self.write_event(editor, event);
        self.collector.scale.add_estimate(self.lines.len() - start);
        super::datetimes::note(std::mem::take(&mut editor.datetimes.get_mut().doubts), &mut self.collector);
        // An event that several targets get alike is shown once.
        if is_other_target && self.lines[self.last_line.clone()] == self.lines[start..] {
            self.lines.truncate(start);
        } else {
            self.last_line = start..self.lines.len();
        }
    }

    fn write_event(&mut self, editor: &Editor, event: &Event) {
        let (chunk, line) = (self.collector.chunk, &mut *self.lines);
        let (names, text) = (editor.names(), editor.text());
        let start = line.len();
        let member = |name: &str, line: &mut Vec<u8>| {
            line.push(if line.len() == start { b'{' } else { b',' });
            write_json_string(name.as_bytes(), line);
            line.push(b':');
        };
        for field in &event.fields {
            member(names.name(field.slot), line);
            text.write_json(field.value, line);
        }
        let lacks = |name: &str| event.fields.iter().all(|field| names.name(field.slot) != name);
        if chunk.rules.parser.kind == ParserKind::Auto {
            let [(datatype, name), (is_parsed, yes)] = event.datatype.marks();
            if lacks(datatype) {
                member(datatype, line);
                write_json_string(name.as_bytes(), line);
            }
            if lacks(is_parsed) {
                member(is_parsed, line);
                line.extend_from_slice(yes.as_bytes());
            }
        }
        if lacks("_time") {
            member("_time", line);
            write_epoch_seconds(editor.time(event), line);
        }
        if lacks("_raw") && !event.edits.is_raw_removed {
            member("_raw", line);
            text.write_json(event.text(), line);
        }
        // In JSON a line break can only be space between tokens.
        line[start..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')).for_each(|byte| *byte = b' ');
        line.extend_from_slice(b"}\n");
    }
}
