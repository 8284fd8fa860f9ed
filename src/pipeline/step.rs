//! A function in compiled form, and the way of one event through a list of them.

use std::sync::Arc;

use super::editor::Editor;
use super::expr::{Expr, failure};
use super::functions::aggregate::Aggregate;
use super::functions::eval::Eval;
use super::functions::unroll::Unroll;
use super::functions::{Function, Next, Thinner};
use super::mask::Mask;
use super::position::{Paused, Position};
use crate::event::Event;

pub(super) struct Step {
    pub(super) filter: Option<Expr>,
    pub(super) action: Action,
    /// The step that comes next for an event that passes the filter, and for one that does not.
    pub(super) following: u32,
    pub(super) otherwise: u32,
}

pub(super) enum Action {
    Change(Arc<dyn Function>),
    Eval(Eval),
    /// It has its own filter, whose failure holds the event back.
    Mask(Arc<Mask>, Option<Expr>),
    /// The step only chooses the next.
    Nothing,
    Drop,
    /// The event pauses here. The text of the step's filter tells its state from that of another.
    Thin {
        function: Arc<dyn Thinner>,
        filter: Option<String>,
    },
    Aggregate {
        function: Arc<Aggregate>,
        filter: Option<String>,
        /// How many of [`Program::masks`] come before it.
        masks_before: usize,
    },
    Unroll(Unroll),
    /// With what each copy gets.
    Clone(Vec<Eval>),
}

pub(super) fn run_steps(steps: &[Step], start: Position, editor: &mut Editor, event: &mut Event, next: Next) {
    let mut following = start.step;
    while let Some(step) = steps.get(following as usize) {
        let place = following;
        if !editor.passes(step.filter.as_ref(), event) {
            following = step.otherwise;
            continue;
        }
        following = step.following;
        match &step.action {
            Action::Eval(eval) => eval.apply(editor, event),
            Action::Change(function) => {
                editor.forget_index();
                function.apply(editor, event);
            }
            Action::Mask(mask, filter) => {
                let (passes, cause) = match filter {
                    Some(_) => failure::watch(|| editor.passes(filter.as_ref(), event)),
                    None => (true, None),
                };
                match cause {
                    Some(cause) => editor.hold(event, &format!("the filter of a mask has failed: {cause}")),
                    None if passes => mask.apply(editor, event),
                    None => following = step.otherwise,
                }
            }
            Action::Nothing => {}
            Action::Drop => return,
            Action::Thin { function, .. } => {
                if let Some(key) = function.key(editor, event) {
                    let paused =
                        Paused { at: Position { step: place, ..start }, part: editor.origin.part, key };
                    return editor.cache.paused.push(paused, event);
                }
            }
            Action::Aggregate { function, .. } => {
                if !function.apply(Position { step: place, ..start }, editor, event) {
                    return;
                }
            }
            Action::Unroll(unroll) => {
                return unroll.apply(editor, event, &mut |editor, event| {
                    run_steps(steps, Position { step: following, ..start }, editor, event, next)
                });
            }
            Action::Clone(copies) => {
                for eval in std::iter::once(None).chain(copies.iter().map(Some)) {
                    editor.with_copy_unless(false, event, |editor, copy| {
                        eval.into_iter().for_each(|eval| eval.apply(editor, copy));
                        run_steps(steps, Position { step: following, ..start }, editor, copy, next);
                    });
                }
                return;
            }
        }
        if event.edits.is_held {
            break;
        }
    }
    next(editor, event);
}
