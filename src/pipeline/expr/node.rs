//! The compiled tree, and its evaluation.

use std::sync::Arc;

use bumpalo::Bump;

use super::arguments::{Arguments, Builtin};
use super::constant::Constant;
use super::event_tree::EventTree;
use super::failure::{self, fail};
use super::lookup::LookupTable;
use super::methods::Method;
use super::operators::{self, Arithmetic, Comparison, Unary};
use super::regex_methods::{Pattern, PatternMethod};
use super::script::Script;
use super::text::MAX_STRING_BYTES;
use super::value::{Val, list};
use crate::parse::json::Scanner;

/// An evaluation that has grown the arena by this much builds nothing more.
const MAX_ARENA_GROWTH: usize = 16 * MAX_STRING_BYTES;
/// Larger results are not kept, so that a short text cannot fill memory when it compiles.
const MAX_FOLDED_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub enum Operation {
    Unary(Unary),
    Compare(Comparison),
    Arithmetic(Arithmetic),
    Add,
    And,
    Or,
    Coalesce,
    Conditional,
    Index,
    Template,
    Array,
    /// Takes keys and values in turn.
    Object,
    Now,
    ParseJson,
    Call(Builtin),
    Method(Method, Builtin),
    Match(PatternMethod, Arc<Pattern>),
    /// Gives the key's cell in this column or, without one, whether the table has the key.
    Lookup(Arc<LookupTable>, Option<usize>),
    /// A function or a whole expression on QuickJS.
    Script(Script),
    /// A method on QuickJS. A missing receiver never gets there.
    ScriptMethod(Script),
}

#[derive(Debug)]
pub enum Node {
    Constant(Constant),
    Field(usize),
    Apply { operation: Operation, operands: Vec<Node>, height: usize },
}

pub struct Scope<'a, 'f, 't> {
    field: &'f dyn Fn(usize) -> Val<'a>,
    tree: &'a EventTree<'t>,
    arena: &'a Bump,
    arena_limit: usize,
}

impl<'a, 'f, 't> Scope<'a, 'f, 't> {
    #[inline]
    pub fn new(field: &'f dyn Fn(usize) -> Val<'a>, tree: &'a EventTree<'t>) -> Self {
        let arena = tree.arena;
        Self { field, tree, arena, arena_limit: arena.allocated_bytes().saturating_add(MAX_ARENA_GROWTH) }
    }
}

impl Node {
    pub fn of(value: Val<'_>) -> Node {
        Node::Constant(Constant::new(value))
    }

    /// Applies `operation`, and does so at once if no event can change the result.
    pub fn apply(operation: Operation, mut operands: Vec<Node>) -> Node {
        // A long list of alternatives is wide rather than deep.
        if let Some(Node::Apply { operation: first, operands: earlier, .. }) = operands.first_mut()
            && matches!(
                (&operation, first),
                (Operation::And, Operation::And) | (Operation::Or, Operation::Or)
            )
        {
            let earlier = std::mem::take(earlier);
            operands.splice(..1, earlier);
        }
        let is_constant = !matches!(operation, Operation::Now | Operation::Script(_))
            && operands.iter().all(|operand| operand.constant().is_some());
        let height = 1 + operands.iter().map(Node::height).max().unwrap_or(0);
        let node = Node::Apply { operation, operands, height };
        if !is_constant {
            return node;
        }
        node.eval_alone().map_or(node, Node::Constant)
    }

    /// Its value for an event with no fields, unless that is large.
    pub fn eval_alone(&self) -> Option<Constant> {
        let (mut scanner, arena) = (Scanner::default(), Bump::new());
        let tree = EventTree::empty(&mut scanner, &arena);
        let (value, _) = failure::watch(|| self.eval(&Scope::new(&|_| Val::Undefined, &tree)));
        (arena.allocated_bytes() <= MAX_FOLDED_BYTES).then(|| Constant::new(value))
    }

    pub fn has_script(&self) -> bool {
        let Node::Apply { operation, operands, .. } = self else { return false };
        matches!(operation, Operation::Script(_) | Operation::ScriptMethod(_))
            || operands.iter().any(Node::has_script)
    }

    pub fn height(&self) -> usize {
        if let Node::Apply { height, .. } = self { *height } else { 0 }
    }

    pub fn constant(&self) -> Option<&Constant> {
        if let Node::Constant(constant) = self { Some(constant) } else { None }
    }

    /// Inlined, so that comparing a field with a constant does not recurse.
    #[inline]
    pub fn eval<'a>(&'a self, scope: &Scope<'a, '_, '_>) -> Val<'a> {
        match self {
            Node::Constant(constant) => constant.value(),
            Node::Field(number) => (scope.field)(*number),
            Node::Apply { operation, operands, .. } => operation.eval(operands, scope),
        }
    }
}

impl Operation {
    #[inline(never)]
    fn eval<'a>(&'a self, operands: &'a [Node], scope: &Scope<'a, '_, '_>) -> Val<'a> {
        match (self, operands) {
            (Operation::Compare(comparison), [left, right]) => {
                Val::Bool(comparison.holds(left.eval(scope), right.eval(scope), scope.arena))
            }
            (Operation::And, _) => first_where(operands, scope, |value| !value.is_truthy()),
            (Operation::Or, _) => first_where(operands, scope, Val::is_truthy),
            (Operation::Coalesce, _) => first_where(operands, scope, |value| !value.is_nullish()),
            (Operation::Conditional, [test, yes, no]) => {
                (if test.eval(scope).is_truthy() { yes } else { no }).eval(scope)
            }
            (Operation::Unary(unary), [operand]) => unary.apply(operand.eval(scope)),
            (Operation::Arithmetic(arithmetic), [left, right]) => {
                Val::Number(arithmetic.apply(left.eval(scope).to_number(), right.eval(scope).to_number()))
            }
            (Operation::Add, [left, right]) => {
                let (left, right) = (left.eval(scope), right.eval(scope));
                let has_room = scope.arena.allocated_bytes() <= scope.arena_limit;
                has_room.then(|| operators::add(left, right, scope.arena)).flatten().unwrap_or(Val::Undefined)
            }
            _ => self.call(operands, scope).unwrap_or(Val::Undefined),
        }
    }

    /// The operations that may fail or build something.
    #[inline(never)]
    fn call<'a>(&'a self, operands: &'a [Node], scope: &Scope<'a, '_, '_>) -> Option<Val<'a>> {
        let arena = scope.arena;
        let values = &*arena.alloc_slice_fill_iter(operands.iter().map(|operand| operand.eval(scope)));
        if arena.allocated_bytes() > scope.arena_limit {
            return fail("an expression took too much memory");
        }
        let arguments = Arguments { values, arena };
        match (self, values) {
            (Operation::Index, &[object, key]) => operators::index(object, key, arena),
            (Operation::Template, _) => operators::concatenate(values, arena),
            (Operation::Array, _) => Some(Val::Array(values)),
            (Operation::Object, _) => {
                let members = values.as_chunks().0.iter().map(|[name, value]| (name.to_str(arena), *value));
                list(members, arena).map(Val::Object)
            }
            (Operation::ParseJson, [Val::Null]) => Some(Val::Null),
            (Operation::ParseJson, _) => scope
                .tree
                .parse_json(arguments.present_text(0)?)
                .or_else(|| fail("`JSON.parse` was given a text that is no JSON")),
            (Operation::Now, _) => Some(Val::Number(jiff::Timestamp::now().as_millisecond() as f64)),
            (Operation::Call(function), _) => function(arguments),
            (Operation::Method(_, function), _) => function(arguments).or_else(|| lacks_method(values[0])),
            (Operation::Match(method, pattern), _) => {
                pattern.call(*method, arguments).or_else(|| lacks_method(values[0]))
            }
            (Operation::Lookup(table, column), _) => table.answer(arguments.present_text(0), *column),
            (Operation::ScriptMethod(_), [receiver, ..]) if receiver.is_nullish() => None,
            (Operation::Script(script) | Operation::ScriptMethod(script), _) => {
                script.call(arguments, Val::Undefined)
            }
            _ => None,
        }
    }
}

/// Events often lack a field, so that is no failure. A value of the wrong type is one.
fn lacks_method<'a>(receiver: Val) -> Option<Val<'a>> {
    let is_fit = receiver.is_nullish() || receiver.as_str().is_some() || receiver.is_array();
    if is_fit { None } else { fail("a method was called on a value of a type that lacks it") }
}

/// The first operand that `decides`, or else the last.
fn first_where<'a>(
    operands: &'a [Node],
    scope: &Scope<'a, '_, '_>,
    decides: impl Fn(Val<'a>) -> bool,
) -> Val<'a> {
    let mut value = Val::Undefined;
    for operand in operands {
        value = operand.eval(scope);
        if decides(value) {
            break;
        }
    }
    value
}
