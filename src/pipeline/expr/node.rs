//! The compiled tree, and its evaluation.

use std::sync::Arc;

use bumpalo::Bump;

use super::matching::{Pattern, PatternMethod};
use super::operators::{self, Arithmetic, Comparison, Unary};
use super::shortcut::Method;
use super::text::MAX_STRING_BYTES;
use super::{LookupTable, Val, json};

/// An evaluation that has grown the arena by this much builds nothing more.
const MAX_ARENA_GROWTH: usize = 16 * MAX_STRING_BYTES;
/// Larger results are not kept, so that a short text cannot fill memory when it compiles.
const MAX_FOLDED_BYTES: usize = 256 << 10;

pub type Function = for<'a> fn(Arguments<'a>) -> Option<Val<'a>>;

/// What a function is called with. For a method, the first value is its receiver.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub values: &'a [Val<'a>],
    pub arena: &'a Bump,
}

impl<'a> Arguments<'a> {
    pub fn value(self, at: usize) -> Val<'a> {
        self.values.get(at).copied().unwrap_or(Val::Undefined)
    }

    pub fn optional(self, at: usize) -> Option<Val<'a>> {
        Some(self.value(at)).filter(|value| !matches!(value, Val::Undefined))
    }

    pub fn text(self, at: usize) -> Option<&'a str> {
        self.value(at).text(self.arena)
    }

    /// The text of a value that is neither missing nor null.
    pub fn present_text(self, at: usize) -> Option<&'a str> {
        if self.value(at).is_nullish() { None } else { self.text(at) }
    }

    pub fn number(self, at: usize) -> f64 {
        self.value(at).to_number()
    }

    pub fn integer(self, at: usize, default: i64) -> i64 {
        self.optional(at).map_or(default, |value| value.to_number() as i64)
    }

    /// The receiver of a method that only strings have.
    pub fn string(self) -> Option<&'a str> {
        self.value(0).as_str()
    }
}

/// A value that is known before any event.
#[derive(Debug)]
pub enum Constant {
    Plain(Val<'static>),
    Str(Box<str>),
    Digits(Box<str>),
    Json(Box<str>),
    Array(Box<[Constant]>),
}

impl Constant {
    pub fn new(value: Val<'_>) -> Self {
        match value {
            Val::Undefined => Constant::Plain(Val::Undefined),
            Val::Null => Constant::Plain(Val::Null),
            Val::Bool(truth) => Constant::Plain(Val::Bool(truth)),
            Val::Number(number) => Constant::Plain(Val::Number(number)),
            Val::Date(millis) => Constant::Plain(Val::Date(millis)),
            Val::Str(text) => Constant::Str(text.into()),
            Val::Digits(digits) => Constant::Digits(digits.into()),
            Val::Json(text) => Constant::Json(text.into()),
            Val::Array(items) => Constant::Array(items.iter().copied().map(Constant::new).collect()),
        }
    }

    #[inline]
    pub fn value<'a>(&'a self, arena: &'a Bump) -> Val<'a> {
        match self {
            Constant::Plain(value) => *value,
            Constant::Str(text) => Val::Str(text),
            Constant::Digits(digits) => Val::Digits(digits),
            Constant::Json(text) => Val::Json(text),
            Constant::Array(items) => Self::array(items, arena),
        }
    }

    fn array<'a>(items: &'a [Constant], arena: &'a Bump) -> Val<'a> {
        Val::Array(arena.alloc_slice_fill_iter(items.iter().map(|item| item.value(arena))))
    }
}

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
    Call(Function),
    /// A call that has a shortcut.
    Method(Method, Function),
    Match(PatternMethod, Box<Pattern>),
    /// Gives the key's cell in this column or, without one, whether the table has the key.
    Lookup(Arc<LookupTable>, Option<usize>),
}

#[derive(Debug)]
pub enum Node {
    Constant(Constant),
    Field(usize),
    Apply { operation: Operation, operands: Vec<Node>, height: usize },
}

pub struct Scope<'a, 'f> {
    field: &'f dyn Fn(usize) -> Val<'a>,
    arena: &'a Bump,
    arena_limit: usize,
}

impl<'a, 'f> Scope<'a, 'f> {
    #[inline]
    pub fn new(field: &'f dyn Fn(usize) -> Val<'a>, arena: &'a Bump) -> Self {
        Self { field, arena, arena_limit: arena.allocated_bytes().saturating_add(MAX_ARENA_GROWTH) }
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
        let is_constant = !matches!(operation, Operation::Now)
            && operands.iter().all(|operand| operand.constant().is_some());
        let height = 1 + operands.iter().map(Node::height).max().unwrap_or(0);
        let node = Node::Apply { operation, operands, height };
        if !is_constant {
            return node;
        }
        let arena = Bump::new();
        let value = node.eval(&Scope::new(&|_| Val::Undefined, &arena));
        if arena.allocated_bytes() <= MAX_FOLDED_BYTES { Node::of(value) } else { node }
    }

    pub fn height(&self) -> usize {
        if let Node::Apply { height, .. } = self { *height } else { 0 }
    }

    pub fn constant(&self) -> Option<&Constant> {
        if let Node::Constant(constant) = self { Some(constant) } else { None }
    }

    /// Inlined, so that comparing a field with a constant does not recurse.
    #[inline]
    pub fn eval<'a>(&'a self, scope: &Scope<'a, '_>) -> Val<'a> {
        match self {
            Node::Constant(constant) => constant.value(scope.arena),
            Node::Field(number) => (scope.field)(*number),
            Node::Apply { operation, operands, .. } => operation.eval(operands, scope),
        }
    }
}

impl Operation {
    #[inline(never)]
    fn eval<'a>(&'a self, operands: &'a [Node], scope: &Scope<'a, '_>) -> Val<'a> {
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
    fn call<'a>(&'a self, operands: &'a [Node], scope: &Scope<'a, '_>) -> Option<Val<'a>> {
        let arena = scope.arena;
        let values = &*arena.alloc_slice_fill_iter(operands.iter().map(|operand| operand.eval(scope)));
        if arena.allocated_bytes() > scope.arena_limit {
            return None;
        }
        let arguments = Arguments { values, arena };
        match (self, values) {
            (Operation::Index, &[object, key]) => operators::index(object, key, arena),
            (Operation::Template, _) => operators::concatenate(values, arena),
            (Operation::Array, _) => Some(Val::Array(values)),
            (Operation::Object, _) => json::object(values, arena).map(Val::Json),
            (Operation::Now, _) => Some(Val::Number(jiff::Timestamp::now().as_millisecond() as f64)),
            (Operation::Call(function) | Operation::Method(_, function), _) => function(arguments),
            (Operation::Match(method, pattern), _) => pattern.call(*method, arguments),
            (Operation::Lookup(table, column), _) => {
                let row = arguments.present_text(0).and_then(|key| table.row(key));
                match column {
                    Some(column) => Some(Val::Str(row?.get(*column)?)),
                    None => Some(Val::Bool(row.is_some())),
                }
            }
            _ => None,
        }
    }
}

/// The first operand that `decides`, or else the last.
fn first_where<'a>(
    operands: &'a [Node],
    scope: &Scope<'a, '_>,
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
