//! The parser, and the syntax tree of an expression before its names are resolved.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::aggregates::Function;
use super::tokens::{QueryError, Token, TokenKind, tokenize};
use super::value::Value;
use crate::support::number::{Notation, Quantity, Unit};

const MAX_DEPTH: usize = 32;
/// Binary operators by precedence, loosest first. `NOT` stands between the second level and the third.
const LEVELS: [&[&str]; 5] =
    [&["OR"], &["AND"], &["<", "<=", "=", "<>", ">=", ">", "~", "!~"], &["+", "-"], &["*", "/"]];

/// The units that a distance may be written in, each in km.
const UNITS: [(&str, f64); 3] = [("km", 1.0), ("m", 0.001), ("mi", 1.609_344)];

/// The values that bare names stand for, as the user typed them.
pub type Parameters = BTreeMap<String, String>;

/// The error for a bare name that is no parameter.
pub fn unset(Token { text, at, .. }: Token<'_>) -> QueryError {
    (at, format!("{text} has no value: give it one with --set {text}=VALUE"))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Index {
    /// A literal index, counted from 1.
    Fixed(i64),
    /// `i` plus this offset.
    Each(i64),
    /// `v[v.LEN]`, less this.
    FromEnd(i64),
    /// `v[..i]`, plus this offset.
    UpTo(i64),
    /// `v[]`.
    All,
}

pub struct Variable<'a> {
    pub name: Token<'a>,
    pub index: Option<Index>,
}

pub enum Expression<'a> {
    Literal(Token<'a>, Value),
    Field(Variable<'a>, Option<Token<'a>>),
    Distance([Variable<'a>; 2]),
    Aggregate(Function, Variable<'a>, Option<Token<'a>>),
    /// `[id]`.
    SameField(Token<'a>),
    Not(Token<'a>, Box<Expression<'a>>),
    Binary(Token<'a>, Box<[Expression<'a>; 2]>),
}

impl<'a> Expression<'a> {
    /// The parts of a chain of one operator.
    pub fn operands(&self, operator: &str) -> Vec<&Self> {
        match self {
            Self::Binary(token, sides) if token.is(operator) => {
                sides.iter().flat_map(|side| side.operands(operator)).collect()
            }
            other => vec![other],
        }
    }

    /// Its offset in the text.
    pub fn start(&self) -> usize {
        match self {
            Self::Literal(token, _) | Self::Not(token, _) | Self::SameField(token) => token.at,
            Self::Field(variable, _) | Self::Distance([variable, _]) | Self::Aggregate(_, variable, _) => {
                variable.name.at
            }
            Self::Binary(_, sides) => sides[0].start(),
        }
    }
}

pub struct Parser<'a> {
    text: &'a str,
    /// The keywords of the language around the expressions. They are never names.
    clauses: &'static [&'static str],
    tokens: Vec<Token<'a>>,
    place: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, clauses: &'static [&'static str]) -> Result<Self, QueryError> {
        Ok(Self { text, clauses, tokens: tokenize(text)?, place: 0, depth: 0 })
    }

    /// Puts each parameter's value in the place of its name. It fails on a parameter that the text does not name.
    pub fn substitute(&mut self, parameters: &'a Parameters) -> Result<(), QueryError> {
        for (name, value) in parameters {
            let is_beside_a_dot =
                |place: usize| self.tokens[place.saturating_sub(1)..=place + 1].iter().any(|token| token.is("."));
            let named = self.tokens.iter().positions(|token| token.kind == TokenKind::Word && token.text == name);
            let places = named.filter(|&place| !is_beside_a_dot(place)).collect_vec();
            if places.is_empty() {
                return Err((0, format!("a value is set for {name}, but the pattern has no such name")));
            }
            let kind = if value.replace('_', "").parse().is_ok_and(f64::is_finite) {
                TokenKind::Number
            } else {
                TokenKind::String
            };
            for place in places {
                self.tokens[place] = Token { kind, text: value, ..self.tokens[place] };
            }
        }
        Ok(())
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.place]
    }

    pub fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        if token.kind != TokenKind::End {
            self.place += 1;
        }
        token
    }

    pub fn accept(&mut self, wanted: &str) -> bool {
        let is_there = self.peek().is(wanted);
        if is_there {
            self.take();
        }
        is_there
    }

    pub fn unexpected(&self, wanted: &str) -> QueryError {
        let count = |brackets: [&str; 3]| {
            self.tokens[..=self.place].iter().filter(|token| brackets.iter().any(|bracket| token.is(bracket))).count()
        };
        match self.peek() {
            Token { text, at, .. } if count([")", "]", "}"]) > count(["(", "[", "{"]) => {
                (at, format!("this {text} closes no bracket: remove it, or add the one that it should close"))
            }
            token if token.is("[") => {
                (token.at, format!("expected {wanted}, not \"[\": remove the brackets if they mark an optional part"))
            }
            Token { kind: TokenKind::End, at, .. } => (at, format!("expected {wanted}, but the query ends")),
            Token { text, at, .. } => (at, format!("expected {wanted}, not {text:?}")),
        }
    }

    pub fn expect(&mut self, wanted: &str) -> Result<(), QueryError> {
        if self.accept(wanted) { Ok(()) } else { Err(self.unexpected(&format!("{wanted:?}"))) }
    }

    pub fn is_at_clause(&self) -> bool {
        self.clauses.iter().any(|clause| self.peek().is(clause))
    }

    pub fn name(&mut self, what: &str) -> Result<Token<'a>, QueryError> {
        if matches!(self.peek().kind, TokenKind::Word | TokenKind::Name) && !self.is_at_clause() {
            Ok(self.take())
        } else {
            Err(self.unexpected(what))
        }
    }

    pub fn whole_number(&mut self) -> Result<i64, QueryError> {
        if self.peek().kind == TokenKind::Word && !self.is_at_clause() {
            return Err(unset(self.peek()));
        }
        let number = self.peek().text.parse::<u16>().map_err(|_| self.unexpected("a small whole number"))?;
        self.take();
        Ok(number.into())
    }

    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T, QueryError>) -> Result<T, QueryError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err((self.peek().at, format!("this is nested over {MAX_DEPTH} deep")));
        }
        let parsed = inner(self)?;
        self.depth -= 1;
        Ok(parsed)
    }

    pub fn list<T>(&mut self, item: fn(&mut Self) -> Result<T, QueryError>) -> Result<Vec<T>, QueryError> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn expression(&mut self) -> Result<Expression<'a>, QueryError> {
        self.binary(0)
    }

    /// An expression, and its text with single spaces and no comments.
    pub fn expression_as_written(&mut self) -> Result<(Expression<'a>, String), QueryError> {
        let first = self.place;
        let expression = self.expression()?;
        let unspaced = self.tokens[first..self.place].chunk_by(|token, next| token.end == next.at);
        Ok((expression, unspaced.map(|run| &self.text[run[0].at..run[run.len() - 1].end]).join(" ")))
    }

    fn binary(&mut self, level: usize) -> Result<Expression<'a>, QueryError> {
        let first = self.peek();
        if level == 2 && self.accept("NOT") {
            return Ok(Expression::Not(first, self.nested(|parser| parser.binary(level))?.into()));
        }
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.binary(level + 1)?;
        while operators.iter().any(|operator| self.peek().is(operator)) {
            left = Expression::Binary(self.take(), [left, self.binary(level + 1)?].into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>, QueryError> {
        let first = self.peek();
        if self.accept("(") {
            let inner = self.nested(Self::expression)?;
            self.expect(")")?;
            return Ok(inner);
        }
        if self.accept("-") {
            return Ok(match self.nested(Self::operand)? {
                Expression::Literal(token, Value::Number(number)) => {
                    Expression::Literal(Token { text: token.text, ..first }, Value::Number(-number))
                }
                Expression::Literal(_, Value::Text(id)) if id.parse::<u128>().is_ok() => {
                    Expression::Literal(first, Value::read(format!("-{id}").as_bytes()))
                }
                Expression::Literal(token, text) if token.kind == TokenKind::Number && text.quantity().is_some() => {
                    Expression::Literal(token, Value::text(format!("-{text}").as_bytes()))
                }
                other => Expression::Binary(first, [Expression::Literal(first, Value::Number(0.0)), other].into()),
            });
        }
        if self.peek().kind == TokenKind::String {
            return Ok(Expression::Literal(self.take(), Value::read(first.text.as_bytes())));
        }
        if self.peek().kind == TokenKind::Number {
            let value = Value::read(first.text.replace('_', "").as_bytes());
            let value = match value.number() {
                Some(number) if first.text.contains(['e', 'E']) => Value::of(number),
                _ => value,
            };
            let token = self.take();
            return Ok(self.with_unit(token, value));
        }
        if self.accept("[") {
            let field = self.path()?;
            self.expect("]")?;
            return Ok(Expression::SameField(field));
        }
        let variable = self.variable()?;
        if first.is("distance") && self.accept("(") {
            let from = self.variable()?;
            self.expect(",")?;
            let to = self.variable()?;
            self.expect(")")?;
            return Ok(Expression::Distance([from, to]));
        }
        if let (TokenKind::Word, Ok(function)) = (first.kind, first.text.parse())
            && self.accept("(")
        {
            let variable = self.variable()?;
            let field = self.field_after_dot()?;
            self.expect(")")?;
            return Ok(Expression::Aggregate(function, variable, field));
        }
        Ok(Expression::Field(variable, self.field_after_dot()?))
    }

    fn field_after_dot(&mut self) -> Result<Option<Token<'a>>, QueryError> {
        if self.accept(".") { self.path().map(Some) } else { Ok(None) }
    }

    /// Applies what may follow a number: `%`, a unit of distance with or without brackets, or any other known unit.
    fn with_unit(&mut self, token: Token<'a>, value: Value) -> Expression<'a> {
        let Some(number) = value.number() else { return Expression::Literal(token, value) };
        if self.peek().is("%") {
            let text = &self.text[token.at..self.take().end];
            return Expression::Literal(Token { text, ..token }, Value::of(Unit::named("%").to_base(number)));
        }
        for (unit, km) in UNITS {
            let spelling = match &self.tokens[self.place..] {
                [open, name, close, ..] if open.is("(") && name.is(unit) && close.is(")") => 3,
                [name, ..] if name.is(unit) && unit != "m" => 1,
                _ => continue,
            };
            self.place += spelling;
            return Expression::Literal(token, Value::of(number * km));
        }
        // In `10k AND`, the keyword would otherwise be taken for the unit that `k` multiplies.
        let quantity = self.quantity(token, self.text.len()).or_else(|| self.quantity(token, self.peek().end));
        Expression::Literal(token, quantity.unwrap_or(value))
    }

    /// Takes the rest of a quantity such as `2.5 MiB/s` or `1m30s`. It is kept as text, as a cell that holds one is.
    /// It ends at the offset `limit` or before.
    fn quantity(&mut self, number: Token<'a>, limit: usize) -> Option<Value> {
        if self.peek().kind != TokenKind::Word {
            return None;
        }
        // A parameter's value stands in its token, and not in the query.
        let text = format!("{}{}", number.text, &self.text[number.end..limit]);
        let (quantity, rest) = Quantity::at_start(&text).filter(|(quantity, _)| quantity.unit.is_known())?;
        let end = limit - rest.len();
        self.place += self.tokens[self.place..].iter().position(|token| token.end == end)? + 1;
        if quantity.unit.base().is_empty() {
            return quantity.value(Notation::Point).map(Value::of);
        }
        Some(Value::text(text.strip_suffix(rest)?.as_bytes()))
    }

    /// A field's name, which in JSON may go on as in `user.id`.
    fn path(&mut self) -> Result<Token<'a>, QueryError> {
        let mut path = self.name("a field")?;
        while path.kind == TokenKind::Word && self.accept(".") {
            if self.peek().kind != TokenKind::Word || self.peek().at != path.end + 1 {
                return Err(self.unexpected("a plain name straight after the dot, or the whole path in backquotes"));
            }
            path.end = self.take().end;
            path.text = &self.text[path.at..path.end];
        }
        Ok(path)
    }

    fn variable(&mut self) -> Result<Variable<'a>, QueryError> {
        let name = self.name("a value, such as 5 or v.value")?;
        if !self.accept("[") {
            return Ok(Variable { name, index: None });
        }
        let index = if self.peek().is("]") {
            Index::All
        } else if self.accept("..") {
            self.expect("i")?;
            Index::UpTo(self.offset()?)
        } else if self.accept("i") {
            Index::Each(self.offset()?)
        } else if self.peek().text == name.text {
            self.take();
            self.expect(".")?;
            self.expect("LEN")?;
            Index::FromEnd(-self.offset()?)
        } else if matches!(self.peek().kind, TokenKind::Word | TokenKind::Number) {
            Index::Fixed(self.whole_number()?)
        } else {
            return Err(self.unexpected("i, i-1 or a number"));
        };
        self.expect("]")?;
        Ok(Variable { name, index: Some(index) })
    }

    fn offset(&mut self) -> Result<i64, QueryError> {
        if self.accept("-") {
            return Ok(-self.whole_number()?);
        }
        if self.accept("+") { self.whole_number() } else { Ok(0) }
    }
}
