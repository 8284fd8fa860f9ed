//! Most evals choose between fields and constants, or join texts. These fast paths answer from the fields' bytes, and
//! leave to the tree whatever they are unsure of.

use super::constant::Constant;
use super::fast_test::{FastTest, Wanted, Written};
use super::methods::{Case, Method};
use super::node::{Node, Operation};
use super::text::MAX_STRING_BYTES;
use super::value::Val;

/// Picks a field, or one of a list of constants.
#[derive(Debug)]
pub enum Choice {
    Picked(Picked),
    /// With the choices for a test that fails and for one that holds.
    Tested(FastTest, Box<[Choice; 2]>),
    /// A branch that only the tree can work out.
    Unknown,
    /// `first ?? second`.
    Coalesced(Box<[Choice; 2]>),
    /// A member of a constant object, by the text of a field.
    Keyed {
        number: usize,
        case: Option<Case>,
        /// A whole number and a missing field are keys too, as they are spelt.
        takes_numbers: bool,
        members: foldhash::HashMap<Box<[u8]>, Picked>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Picked {
    Undefined,
    Null,
    /// By its place in the list.
    Constant(usize),
    /// It holds text or a number.
    Field(usize),
}

/// A key that needs its case changed is copied to the stack, so a longer one is left to the tree.
const KEY_BYTES: usize = 32;

impl Picked {
    fn of(value: Val, constants: &mut Vec<Constant>) -> Self {
        match value {
            Val::Undefined => Self::Undefined,
            Val::Null => Self::Null,
            _ => {
                constants.push(Constant::new(value));
                Self::Constant(constants.len() - 1)
            }
        }
    }
}

impl Choice {
    pub fn of(node: &Node, constants: &mut Vec<Constant>) -> Option<Self> {
        let (operation, operands) = match node {
            Node::Constant(own) => return Some(Self::Picked(Picked::of(own.value(), constants))),
            Node::Field(number) => return Some(Self::Picked(Picked::Field(*number))),
            Node::Apply { operation, operands, .. } => (operation, &operands[..]),
        };
        let mut both = |first, second| {
            Box::new([first, second].map(|node| Self::of(node, constants).unwrap_or(Self::Unknown)))
        };
        Some(match (operation, operands) {
            (Operation::Conditional, [test, yes, no]) => {
                Self::Tested(FastTest::of(test, Wanted::Truthiness)?, both(no, yes))
            }
            (Operation::Coalesce, [first, second]) => Self::Coalesced(both(first, second)),
            (Operation::Or, [earlier @ .., last])
                if earlier.iter().all(|node| matches!(node, Node::Field(_))) =>
            {
                let mut choice = Self::of(last, constants).unwrap_or(Self::Unknown);
                for field in earlier.iter().rev() {
                    let choices = Box::new([choice, Self::of(field, constants)?]);
                    choice = Self::Tested(FastTest::of(field, Wanted::Truthiness)?, choices);
                }
                choice
            }
            (Operation::Index, [Node::Constant(Constant::Object(object)), key]) => {
                let quoted = quoted_field_in_case(key);
                let (number, case) = quoted.or_else(|| field_in_case(key))?;
                // `UNDEFINED` would be a key of its own.
                let takes_numbers = case.is_none() || quoted.is_some() && matches!(case, Some(Case::Lower));
                let member =
                    |(name, value): (&str, Val)| (name.as_bytes().into(), Picked::of(value, constants));
                Self::Keyed { number, case, takes_numbers, members: object.members().map(member).collect() }
            }
            _ => Self::Tested(
                FastTest::of(node, Wanted::Boolean)?,
                Box::new([false, true].map(|truth| Self::Picked(Picked::of(Val::Bool(truth), constants)))),
            ),
        })
    }

    #[inline(always)]
    pub fn pick<'a>(&self, field: &impl Fn(usize) -> Written<'a>) -> Option<Picked> {
        let mut choice = self;
        loop {
            choice = match choice {
                Self::Picked(Picked::Field(number)) => {
                    return match field(*number) {
                        Written::Missing => Some(Picked::Undefined),
                        Written::Text(_) | Written::Number(_) | Written::Time => Some(Picked::Field(*number)),
                        Written::Other => None,
                    };
                }
                Self::Unknown => return None,
                Self::Picked(picked) => return Some(*picked),
                Self::Tested(test, choices) => &choices[usize::from(test.holds(field)?)],
                Self::Coalesced(choices) => match choices[0].pick_again(field)? {
                    Picked::Undefined | Picked::Null => &choices[1],
                    picked => return Some(picked),
                },
                Self::Keyed { number, case, takes_numbers, members } => {
                    let key = match field(*number) {
                        Written::Text(key) => key,
                        Written::Missing if *takes_numbers => b"undefined",
                        Written::Number(key @ ([b'0'] | [b'1'..=b'9', ..]))
                            if *takes_numbers && key.len() < 16 && key.iter().all(u8::is_ascii_digit) =>
                        {
                            key
                        }
                        _ => return None,
                    };
                    return pick_member(members, key, *case);
                }
            }
        }
    }

    #[inline(never)]
    fn pick_again<'a>(&self, field: &impl Fn(usize) -> Written<'a>) -> Option<Picked> {
        self.pick(field)
    }
}

fn pick_member(
    members: &foldhash::HashMap<Box<[u8]>, Picked>,
    key: &[u8],
    case: Option<Case>,
) -> Option<Picked> {
    let mut changed = [0; KEY_BYTES];
    let mut key = key;
    if let Some(case) = case {
        let changed = changed.get_mut(..key.len())?;
        changed.copy_from_slice(key);
        change_case(changed, case)?;
        key = changed;
    }
    Some(members.get(key).copied().unwrap_or(Picked::Undefined))
}

/// A field, perhaps with `toLowerCase()` or `toUpperCase()`.
fn field_in_case(node: &Node) -> Option<(usize, Option<Case>)> {
    match node {
        Node::Field(number) => Some((*number, None)),
        Node::Apply { operation: Operation::Method(Method::ChangeCase(case), _), operands, .. }
            if let [Node::Field(number)] = operands[..] =>
        {
            Some((number, Some(*case)))
        }
        _ => None,
    }
}

/// The same for a template that has nothing but the field.
fn quoted_field_in_case(node: &Node) -> Option<(usize, Option<Case>)> {
    match node {
        Node::Apply { operation: Operation::Method(Method::ChangeCase(case), _), operands, .. }
            if let [Node::Apply { operation: Operation::Template, operands, .. }] = &operands[..]
                && let [Node::Field(number)] = operands[..] =>
        {
            Some((number, Some(*case)))
        }
        _ => None,
    }
}

/// `None` if the text is not ASCII.
#[inline(always)]
fn change_case(text: &mut [u8], case: Case) -> Option<()> {
    match case {
        Case::Lower => text.make_ascii_lowercase(),
        Case::Upper => text.make_ascii_uppercase(),
    }
    text.is_ascii().then_some(())
}

/// A text that is made of constants and of fields that are text.
#[derive(Debug)]
pub struct Join(Vec<JoinPart>);

#[derive(Debug)]
enum JoinPart {
    Constant(Box<[u8]>),
    Field(usize, Option<Case>),
}

impl Join {
    pub fn of(node: &Node) -> Option<Self> {
        let mut join = Self(Vec::new());
        join.add(node).map(|()| join)
    }

    fn add(&mut self, node: &Node) -> Option<()> {
        self.0.push(match node {
            Node::Constant(Constant::Str(text)) if text.is_empty() => return Some(()),
            Node::Constant(Constant::Str(text)) => JoinPart::Constant(text.as_bytes().into()),
            Node::Apply { operation: Operation::Add | Operation::Template, operands, .. } => {
                return operands.iter().try_for_each(|part| self.add(part));
            }
            _ => field_in_case(node).map(|(number, case)| JoinPart::Field(number, case))?,
        });
        Some(())
    }

    /// After `None`, what it has appended means nothing.
    #[inline(always)]
    pub fn write<'a>(&self, field: &impl Fn(usize) -> Written<'a>, out: &mut Vec<u8>) -> Option<()> {
        for piece in &self.0 {
            let (text, case) = match piece {
                JoinPart::Constant(text) => (&text[..], None),
                JoinPart::Field(number, case) if let Written::Text(text) = field(*number) => (text, *case),
                JoinPart::Field(..) => return None,
            };
            let start = Some(out.len()).filter(|start| start + text.len() <= MAX_STRING_BYTES)?;
            out.extend_from_slice(text);
            if let Some(case) = case {
                change_case(&mut out[start..], case)?;
            }
        }
        Some(())
    }
}
