//! The grammar of expressions: operators by precedence, and literals. Names and calls are in `calls`.

use super::environment::Environment;
use super::error::CompileError;
use super::lexer::Lexer;
use super::node::{Node, Operation};
use super::operators::{Arithmetic, Comparison, Unary};
use super::value::Val;

const MAX_TEXT_BYTES: usize = 64 << 10;
/// Bounds the recursion of both compiling and evaluating.
const MAX_NESTING: usize = 128;
const POWER_PRECEDENCE: u8 = 11;

pub type Parsed<T = Node> = Result<T, CompileError>;

pub struct ExprParser<'t> {
    pub lexer: Lexer<'t>,
    pub environment: &'t mut Environment,
    pub field: &'t mut dyn FnMut(&str) -> usize,
    depth: usize,
}

pub fn parse(text: &str, environment: &mut Environment, field: &mut dyn FnMut(&str) -> usize) -> Parsed {
    if text.len() > MAX_TEXT_BYTES {
        return Err(CompileError::new(format!(
            "the expression is longer than {MAX_TEXT_BYTES} bytes; move long lists to a lookup file"
        ))
        .for_certain());
    }
    let mut parser = ExprParser { lexer: Lexer::new(text), environment, field, depth: 0 };
    let node = parser.expression()?;
    parser.lexer.eat(";");
    if parser.lexer.peek().is_empty() { Ok(node) } else { Err(parser.lexer.unexpected("an operator")) }
}

fn infix(token: &str) -> Option<(u8, Operation)> {
    Some(match token {
        "??" => (1, Operation::Coalesce),
        "||" => (1, Operation::Or),
        "&&" => (2, Operation::And),
        "|" => (3, Operation::Arithmetic(Arithmetic::BitOr)),
        "^" => (4, Operation::Arithmetic(Arithmetic::BitXor)),
        "&" => (5, Operation::Arithmetic(Arithmetic::BitAnd)),
        "==" => (6, Operation::Compare(Comparison::Equal)),
        "!=" => (6, Operation::Compare(Comparison::NotEqual)),
        "===" => (6, Operation::Compare(Comparison::Identical)),
        "!==" => (6, Operation::Compare(Comparison::NotIdentical)),
        "<" => (7, Operation::Compare(Comparison::Less)),
        "<=" => (7, Operation::Compare(Comparison::LessOrEqual)),
        ">" => (7, Operation::Compare(Comparison::Greater)),
        ">=" => (7, Operation::Compare(Comparison::GreaterOrEqual)),
        "<<" => (8, Operation::Arithmetic(Arithmetic::ShiftLeft)),
        ">>" => (8, Operation::Arithmetic(Arithmetic::ShiftRight)),
        ">>>" => (8, Operation::Arithmetic(Arithmetic::ShiftRightUnsigned)),
        "+" => (9, Operation::Add),
        "-" => (9, Operation::Arithmetic(Arithmetic::Subtract)),
        "*" => (10, Operation::Arithmetic(Arithmetic::Multiply)),
        "/" => (10, Operation::Arithmetic(Arithmetic::Divide)),
        "%" => (10, Operation::Arithmetic(Arithmetic::Remainder)),
        "**" => (POWER_PRECEDENCE, Operation::Arithmetic(Arithmetic::Power)),
        _ => return None,
    })
}

impl ExprParser<'_> {
    pub fn apply(&mut self, operation: Operation, operands: Vec<Node>) -> Parsed {
        let node = Node::apply(operation, operands);
        self.check_nesting(node.height())?;
        Ok(node)
    }

    fn check_nesting(&mut self, levels: usize) -> Parsed<()> {
        if levels <= MAX_NESTING {
            return Ok(());
        }
        let place = self.lexer.place();
        Err(self
            .lexer
            .error(format!("the expression is nested over {MAX_NESTING} deep; split it up"), place)
            .for_certain())
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        self.depth += 1;
        self.check_nesting(self.depth)?;
        let node = parse(self);
        self.depth -= 1;
        node
    }

    pub fn expression(&mut self) -> Parsed {
        let test = self.nested(|parser| parser.binary(0))?;
        if !self.lexer.eat("?") {
            return Ok(test);
        }
        let yes = self.nested(Self::expression)?;
        self.lexer.expect(":")?;
        let no = self.nested(Self::expression)?;
        self.apply(Operation::Conditional, vec![test, yes, no])
    }

    /// Operands joined by operators that bind tighter than `floor`.
    fn binary(&mut self, floor: u8) -> Parsed {
        let mut left = self.unary()?;
        while let Some((precedence, operation)) = infix(self.lexer.peek()).filter(|found| found.0 > floor) {
            self.lexer.take();
            // Only `**` groups from the right.
            let right = self.nested(|parser| parser.binary(precedence.min(POWER_PRECEDENCE - 1)))?;
            left = self.apply(operation, vec![left, right])?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed {
        let unary = match self.lexer.peek() {
            "!" => Unary::Not,
            "-" => Unary::Negate,
            "+" => Unary::Plus,
            "~" => Unary::BitNot,
            "typeof" => Unary::TypeOf,
            _ => return self.postfix(),
        };
        self.lexer.take();
        let operand = self.nested(Self::unary)?;
        if self.lexer.peek() == "**" {
            let place = self.lexer.place();
            return Err(self.lexer.error("put brackets round what stands before `**`", place));
        }
        self.apply(Operation::Unary(unary), vec![operand])
    }

    fn postfix(&mut self) -> Parsed {
        let mut node = self.primary()?;
        loop {
            let Some((key, place)) = self.accessor()? else { return Ok(node) };
            node = if self.lexer.peek() == "(" {
                let name = constant_text(&key)?;
                self.method(node, &name, place)?
            } else {
                self.apply(Operation::Index, vec![node, key])?
            };
        }
    }

    /// Reads `.name` or `[key]` if one is next, and gives the key and its place. Every read is safe, so `?.`
    /// means the same as `.`.
    pub fn accessor(&mut self) -> Parsed<Option<(Node, usize)>> {
        let is_optional = self.lexer.eat("?.");
        if self.lexer.eat("[") {
            let place = self.lexer.place();
            let key = self.expression()?;
            self.lexer.expect("]")?;
            return Ok(Some((key, place)));
        }
        if !is_optional && !self.lexer.eat(".") {
            return Ok(None);
        }
        let place = self.lexer.place();
        Ok(Some((Node::of(Val::Str(self.lexer.name("a name")?)), place)))
    }

    fn primary(&mut self) -> Parsed {
        if let Some(number) = self.lexer.number()? {
            return Ok(Node::of(Val::Number(number)));
        }
        match self.lexer.peek() {
            "'" => self.string('\''),
            "\"" => self.string('"'),
            "`" => self.string('`'),
            "/" => self.regex_call(),
            "(" => {
                self.lexer.take();
                let inner = self.expression()?;
                self.lexer.expect(")")?;
                Ok(inner)
            }
            "[" => {
                self.lexer.take();
                let items = self.list("]", Self::expression)?;
                self.apply(Operation::Array, items)
            }
            "{" => {
                self.lexer.take();
                let members = self.list("}", Self::object_member)?;
                self.apply(Operation::Object, members.into_iter().flatten().collect())
            }
            _ => self.name(),
        }
    }

    /// Items between commas, up to and with `close`.
    pub fn list<T>(&mut self, close: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.lexer.eat(close) {
            items.push(item(self)?);
            if !self.lexer.eat(",") {
                self.lexer.expect(close)?;
                break;
            }
        }
        Ok(items)
    }

    fn object_member(&mut self) -> Parsed<[Node; 2]> {
        let key = match self.lexer.peek() {
            "'" | "\"" => self.primary()?,
            key if key.parse::<u32>().is_ok_and(|number| number.to_string() == key) => {
                Node::of(Val::Str(self.lexer.take()))
            }
            _ => Node::of(Val::Str(self.lexer.name("a key")?)),
        };
        self.lexer.expect(":")?;
        Ok([key, self.expression()?])
    }

    fn string(&mut self, quote: char) -> Parsed {
        let start = self.lexer.place();
        self.lexer.take();
        let mut parts = Vec::new();
        loop {
            let (text, is_closed) = self.lexer.string_part(quote, start)?;
            if !text.is_empty() {
                parts.push(Node::of(Val::Str(&text)));
            }
            if is_closed {
                return self.apply(Operation::Template, parts);
            }
            parts.push(self.expression()?);
            self.lexer.expect("}")?;
        }
    }
}

pub fn constant_text(node: &Node) -> Parsed<String> {
    let text = node.constant().and_then(|constant| constant.value().as_str()).map(str::to_owned);
    text.ok_or_else(CompileError::beyond_the_subset)
}
