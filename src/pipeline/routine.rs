//! The functions of a product or a format. They are compiled apart from the config's, and only when an event needs
//! them, so each routine has its own numbers for names and places, and a worker keeps those apart too.

use anyhow::Result;

use super::compiler::Compiler;
use super::editor::Editor;
use super::expr::failure;
use super::position::Position;
use super::step::{Step, run_steps};
use crate::config::Config;
use crate::event::Event;

pub(super) struct Routine {
    /// No two of a program share one.
    number: usize,
    names: Vec<String>,
    /// Its expressions may fail on an odd value, and no user could mend that.
    is_built_in: bool,
}

impl Routine {
    pub fn compile<T>(
        compiler: &mut Compiler,
        number: usize,
        compile: impl FnOnce(&mut Compiler) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (compiled, names) = compiler.apart(compile);
        Ok((Self { number, names, is_built_in: false }, compiled?))
    }

    pub fn built_in<T>(number: usize, compile: impl FnOnce(&mut Compiler) -> Result<T>) -> (Self, T) {
        let config = Config::default();
        let compiled = Self::compile(&mut Compiler::new(&config, Default::default()), number, compile);
        let (routine, compiled) = compiled.expect("what is built in compiles");
        (Self { is_built_in: true, ..routine }, compiled)
    }

    /// Only within `work` does the editor know the routine's names.
    #[inline]
    pub fn run<T>(
        &self,
        editor: &mut Editor,
        event: &mut Event,
        work: impl FnOnce(&mut Editor, &mut Event) -> T,
    ) -> T {
        let (raw_parser, failures) = (event.edits.raw_parser, failure::count());
        editor.cache.swap_locals(self.number);
        editor.start_event(&self.names);
        let result = work(editor, event);
        editor.cache.swap_locals(self.number);
        editor.forget_index();
        event.edits.raw_parser = raw_parser;
        if self.is_built_in && failure::count() > failures {
            failure::take_since(failures);
        }
        result
    }
}

/// For steps that neither pause, drop nor copy an event.
#[inline]
pub(super) fn run_in_place(steps: &[Step], editor: &mut Editor, event: &mut Event) {
    if !steps.is_empty() {
        run_steps(steps, Position::default(), editor, event, &mut |_, _| {});
    }
}
