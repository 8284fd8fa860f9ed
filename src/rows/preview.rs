//! Events as JSON, before any table has a say.

use super::output::{Collector, Output};
use super::process::{Visitor, Walker};
use super::row_sources::RowSource;
use crate::config::ParserKind;
use crate::event::{Event, write_json_string};
use crate::flow::{Chunk, TargetSet};
use crate::metrics::Notice;
use crate::parse::Form;
use crate::pipeline::Editor;
use crate::plan::Plan;
use crate::table::time::write_epoch_seconds;

#[derive(Default)]
pub struct Previewer(Walker);

impl Previewer {
    /// Appends a line for each event. The output has no rows, and a letter for each record that did not parse.
    pub fn write(&mut self, plan: &Plan, chunk: &mut Chunk, lines: &mut Vec<u8>) -> Output {
        self.0.start_chunk(chunk);
        let mut printer = Printer { plan, collector: Collector::new(plan, chunk), part: 0, lines };
        printer.collector.note(Notice::InvalidUtf8, chunk.repairs);
        for part in 0..chunk.parts.len() {
            printer.part = part;
            self.0.walk(part, &mut printer);
        }
        if self.0.has_outgrown_its_limit() {
            *self = Self::default();
        }
        printer.collector.finish()
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    collector: Collector<'a>,
    part: usize,
    lines: &'a mut Vec<u8>,
}

impl<'a> Visitor<'a> for Printer<'a> {
    fn collector(&mut self) -> &mut Collector<'a> {
        &mut self.collector
    }

    fn visit(&mut self, editor: &mut Editor, event: &mut Event, form: Form) {
        if form == Form::Malformed {
            self.collector.reject(
                RowSource::of(event, self.part),
                editor.text(),
                None,
                &editor.reader.fault().describe(event.raw),
            );
        }
        let (plan, chunk, mut last) = (self.plan, self.collector.chunk, 0..0);
        let mut last_target = None;
        plan.program.run(
            plan.program.entrance(&chunk.rules.name),
            TargetSet::ALL,
            editor,
            event,
            &mut |editor: &mut Editor, event: &mut Event, target, _: Option<&str>| {
                let start = self.lines.len();
                self.write_event(editor, event);
                // An event that several targets get alike is shown once.
                if last_target.replace(target).is_some_and(|before| before < target)
                    && self.lines[last.clone()] == self.lines[start..]
                {
                    self.lines.truncate(start);
                } else {
                    last = start..self.lines.len();
                }
            },
        );
        self.collector.note(Notice::Filtered, u64::from(last.is_empty()));
    }
}

impl Printer<'_> {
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
