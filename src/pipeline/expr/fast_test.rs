//! Most filters compare fields with constants. This fast path answers them from the fields' bytes, and leaves to the
//! tree whatever it is unsure of.

use std::sync::Arc;

use bumpalo::Bump;
use memchr::memmem::Finder;

use super::constant::Constant;
use super::methods::Method;
use super::node::{Node, Operation};
use super::operators::{Comparison, Unary};
use super::regex_methods::{Pattern, PatternMethod};
use super::value::Val;
use crate::table::read_digits;

/// A field as it stands in the event.
#[derive(Clone, Copy)]
pub enum Written<'a> {
    Missing,
    Text(&'a [u8]),
    Number(&'a [u8]),
    /// `_time`, which is worked out only if it is the result.
    Time,
    Other,
}

/// What is wanted of an expression.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Truthiness,
    /// Its value, which must be `true` or `false`.
    Boolean,
}

#[derive(Debug)]
pub enum FastTest {
    Field {
        number: usize,
        probe: Probe,
        if_missing: Option<bool>,
    },
    /// Gives `outcome` if any of its tests gives `decisive`, and else the opposite. This is `||`, `&&` and `!`.
    Any {
        tests: Box<[FastTest]>,
        decisive: bool,
        outcome: bool,
    },
}

#[derive(Debug)]
pub enum Probe {
    IsTruthy,
    Equals {
        text: Box<[u8]>,
        if_equal: bool,
    },
    StartsWith(Box<[u8]>),
    EndsWith(Box<[u8]>),
    Includes(Box<Finder<'static>>),
    Matches(Arc<Pattern>),
    /// With the outcomes for a field that is less, equal and greater.
    Compare {
        bound: f64,
        outcomes: [bool; 3],
        converts_text: bool,
    },
}

impl FastTest {
    pub fn of(node: &Node, wanted: Wanted) -> Option<Self> {
        let any = |operands: &[Node], wanted, decisive, outcome| {
            let tests = operands.iter().map(|operand| Self::of(operand, wanted)).collect::<Option<_>>()?;
            Some(Self::Any { tests, decisive, outcome })
        };
        let (number, probe) = match node {
            Node::Field(number) if wanted == Wanted::Truthiness => (*number, Probe::IsTruthy),
            Node::Apply { operation, operands, .. } => match (operation, &operands[..]) {
                (Operation::Or, _) => return any(operands, wanted, true, true),
                (Operation::And, _) => return any(operands, wanted, false, false),
                (Operation::Unary(Unary::Not), _) => return any(operands, Wanted::Truthiness, true, false),
                (Operation::Match(PatternMethod::Test, pattern), [Node::Field(number)]) => {
                    (*number, Probe::Matches(pattern.clone()))
                }
                (_, [Node::Field(number), Node::Constant(constant)]) => {
                    (*number, Probe::of(operation, constant)?)
                }
                _ => return None,
            },
            _ => return None,
        };
        let if_missing = match node.eval_alone()?.value() {
            Val::Bool(truth) => Some(truth),
            other => (wanted == Wanted::Truthiness).then(|| other.is_truthy()),
        };
        Some(Self::Field { number, probe, if_missing })
    }

    #[inline(always)]
    pub fn holds<'a>(&self, field: &impl Fn(usize) -> Written<'a>) -> Option<bool> {
        match self {
            Self::Field { number, probe, if_missing } => match field(*number) {
                Written::Missing => *if_missing,
                Written::Text(text) => probe.of_text(text),
                Written::Number(digits) => probe.of_number(digits),
                Written::Time | Written::Other => None,
            },
            Self::Any { tests, decisive, outcome } => Some(gives(tests, *decisive, field)? == *outcome),
        }
    }
}

#[inline(never)]
fn gives<'a>(tests: &[FastTest], wanted: bool, field: &impl Fn(usize) -> Written<'a>) -> Option<bool> {
    for test in tests {
        if test.holds(field)? == wanted {
            return Some(true);
        }
    }
    Some(false)
}

impl Probe {
    fn of(operation: &Operation, constant: &Constant) -> Option<Self> {
        use Comparison::{Equal, Identical, NotEqual, NotIdentical};
        let arena = Bump::new();
        Some(match (operation, constant.value()) {
            (Operation::Method(method, _), Val::Str(text)) => match method {
                Method::StartsWith => Self::StartsWith(text.as_bytes().into()),
                Method::EndsWith => Self::EndsWith(text.as_bytes().into()),
                Method::Includes => Self::Includes(Box::new(Finder::new(text).into_owned())),
                Method::ChangeCase(_) | Method::Other => return None,
            },
            (
                Operation::Compare(comparison @ (Equal | NotEqual | Identical | NotIdentical)),
                Val::Str(text),
            ) => Self::Equals {
                text: text.as_bytes().into(),
                if_equal: matches!(comparison, Equal | Identical),
            },
            (Operation::Compare(comparison), number) => Self::Compare {
                bound: number.as_number()?,
                outcomes: [-1.0, 0.0, 1.0]
                    .map(|own| comparison.holds(Val::Number(own), Val::Number(0.0), &arena)),
                converts_text: !matches!(comparison, Identical | NotIdentical),
            },
            _ => return None,
        })
    }

    #[inline(always)]
    fn of_text(&self, own: &[u8]) -> Option<bool> {
        Some(match self {
            Self::IsTruthy => !own.is_empty(),
            Self::Equals { text, if_equal } => is_same(own, text) == *if_equal,
            Self::StartsWith(text) => own.get(..text.len()).is_some_and(|start| is_same(start, text)),
            Self::EndsWith(text) => is_same(&own[own.len().saturating_sub(text.len())..], text),
            Self::Includes(finder) => finder.find(own).is_some(),
            Self::Matches(pattern) => pattern.matcher.is_match(own),
            Self::Compare { converts_text: true, .. } => return self.compare(read_digits(own)? as f64),
            Self::Compare { .. } => return None,
        })
    }

    #[inline(always)]
    fn of_number(&self, digits: &[u8]) -> Option<bool> {
        self.compare(
            read_digits(digits).map(|whole| whole as f64).or_else(|| fast_float2::parse(digits).ok())?,
        )
    }

    #[inline(always)]
    fn compare(&self, own: f64) -> Option<bool> {
        let Self::Compare { bound, outcomes, .. } = self else {
            return matches!(self, Self::IsTruthy).then_some(own != 0.0);
        };
        let place = usize::from(own >= *bound) + usize::from(own > *bound);
        (!bound.is_nan()).then_some(outcomes[place])
    }
}

/// Most texts that differ do so at once, which spares the call that compares them.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    (a.len() == b.len()) & (a.first() == b.first()) && a == b
}
