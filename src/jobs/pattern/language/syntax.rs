//! The parser, and the syntax tree of a query before its names are resolved.

use itertools::Itertools;

use super::tokens::{Kind, QueryError, Token, tokenize};
use crate::jobs::pattern::Value;
use crate::support::time::Micros;

const MAX_DEPTH: usize = 32;
const CLAUSES: [&str; 3] = ["WHERE", "WITHIN", "RETURN"];
/// Binary operators by precedence, loosest first. `NOT` stands between the second level and the third.
const LEVELS: [&[&str]; 5] = [&["OR"], &["AND"], &["<", "<=", "=", "<>", ">=", ">"], &["+", "-"], &["*", "/"]];

pub enum Pattern<'a> {
    Event {
        kind: Token<'a>,
        name: Token<'a>,
        times: Option<usize>,
    },
    Not(Token<'a>, Box<Pattern<'a>>),
    /// `SEQ`, `AND` or `OR`.
    Group(Token<'a>, Vec<Pattern<'a>>),
}

#[derive(Clone, Copy)]
pub enum Index {
    /// A literal index, counted from 1.
    Fixed(i64),
    /// `i` plus this offset.
    Each(i64),
}

pub struct Variable<'a> {
    pub name: Token<'a>,
    pub index: Option<Index>,
}

pub enum Expression<'a> {
    Literal(Token<'a>, Value),
    Field(Variable<'a>, Option<Token<'a>>),
    Distance([Variable<'a>; 2]),
    Not(Token<'a>, Box<Expression<'a>>),
    Binary(Token<'a>, Box<[Expression<'a>; 2]>),
}

pub struct Syntax<'a> {
    pub pattern: Pattern<'a>,
    pub condition: Option<Expression<'a>>,
    pub window: Micros,
    /// The returned expressions, each with its output name.
    pub returns: Vec<(Expression<'a>, String)>,
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    place: usize,
    depth: usize,
}

pub fn parse(text: &str) -> Result<Syntax<'_>, QueryError> {
    let mut parser = Parser { text, tokens: tokenize(text)?, place: 0, depth: 0 };
    parser.expect("PATTERN")?;
    let (pattern, mut condition, mut window, mut returns) = (parser.pattern()?, None, None, None);
    while parser.peek().kind != Kind::End {
        if condition.is_none() && parser.accept("WHERE") {
            condition = Some(parser.expression(0)?);
        } else if window.is_none() && parser.accept("WITHIN") {
            window = Some(parser.duration()?);
        } else if returns.is_none() && parser.accept("RETURN") {
            returns = Some(if parser.accept("*") { Vec::new() } else { parser.list(Parser::returned)? });
        } else {
            return Err(parser.unexpected("WHERE, WITHIN or RETURN, each at most once"));
        }
    }
    let window = window.ok_or_else(|| {
        (parser.peek().at, "add WITHIN, such as WITHIN 15 minutes: without it, state would grow for ever".to_owned())
    })?;
    Ok(Syntax { pattern, condition, window, returns: returns.unwrap_or_default() })
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens[self.place]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        self.place += usize::from(token.kind != Kind::End);
        token
    }

    fn accept(&mut self, wanted: &str) -> bool {
        self.peek().is(wanted) && self.take().is(wanted)
    }

    fn unexpected(&self, wanted: &str) -> QueryError {
        match self.peek() {
            Token { kind: Kind::End, at, .. } => (at, format!("expected {wanted}, but the query ends")),
            Token { text, at, .. } => (at, format!("expected {wanted}, not {text:?}")),
        }
    }

    fn expect(&mut self, wanted: &str) -> Result<(), QueryError> {
        if self.accept(wanted) { Ok(()) } else { Err(self.unexpected(&format!("{wanted:?}"))) }
    }

    fn is_at_clause(&self) -> bool {
        CLAUSES.iter().any(|clause| self.peek().is(clause))
    }

    fn name(&mut self, what: &str) -> Result<Token<'a>, QueryError> {
        if matches!(self.peek().kind, Kind::Word | Kind::Name) && !self.is_at_clause() {
            Ok(self.take())
        } else {
            Err(self.unexpected(what))
        }
    }

    fn whole_number(&mut self) -> Result<i64, QueryError> {
        let number = self.peek().text.parse::<u16>().map_err(|_| self.unexpected("a small whole number"))?;
        self.take();
        Ok(number.into())
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T, QueryError>) -> Result<T, QueryError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err((self.peek().at, format!("this is nested over {MAX_DEPTH} deep")));
        }
        inner(self).inspect(|_| self.depth -= 1)
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T, QueryError>) -> Result<Vec<T>, QueryError> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn pattern(&mut self) -> Result<Pattern<'a>, QueryError> {
        let first = self.peek();
        if self.accept("NOT") {
            return Ok(Pattern::Not(first, self.nested(Self::pattern)?.into()));
        }
        if self.accept("(") {
            return self.nested(Self::pattern).and_then(|inner| self.expect(")").map(|()| inner));
        }
        if ["SEQ", "AND", "OR"].iter().any(|group| self.accept(group)) {
            self.expect("(")?;
            let parts = self.nested(|parser| parser.list(Self::pattern))?;
            return self.expect(")").map(|()| Pattern::Group(first, parts));
        }
        let (kind, name) = (self.name("SEQ, AND, OR or an event's type")?, self.name("a variable after the type")?);
        let mut times = None;
        if self.accept("[") {
            times = Some(self.whole_number()? as usize);
            self.expect("]")?;
        }
        Ok(Pattern::Event { kind, name, times })
    }

    fn duration(&mut self) -> Result<Micros, QueryError> {
        let (at, mut parts) = (self.peek().at, Vec::new());
        while self.peek().kind != Kind::End && !self.is_at_clause() {
            parts.push(self.take().text);
        }
        let spelled = if let [unit, "(", number, ")"] = parts[..] { format!("{number}{unit}") } else { parts.concat() };
        match spelled.parse::<Micros>() {
            Ok(duration) if duration.0 > 0 => Ok(duration),
            _ => Err((at, "expected a duration above 0, such as 15 minutes, 15m or Minutes(15)".to_owned())),
        }
    }

    fn returned(&mut self) -> Result<(Expression<'a>, String), QueryError> {
        let (first, expression) = (self.place, self.expression(0)?);
        let unspaced = self.tokens[first..self.place].chunk_by(|token, next| token.end == next.at);
        let written = unspaced.map(|run| &self.text[run[0].at..run[run.len() - 1].end]).join(" ");
        Ok((expression, if self.accept("AS") { self.name("a name")?.text.to_owned() } else { written }))
    }

    fn expression(&mut self, level: usize) -> Result<Expression<'a>, QueryError> {
        let first = self.peek();
        if level == 2 && self.accept("NOT") {
            return Ok(Expression::Not(first, self.nested(|parser| parser.expression(level))?.into()));
        }
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.expression(level + 1)?;
        while operators.iter().any(|operator| self.peek().is(operator)) {
            left = Expression::Binary(self.take(), [left, self.expression(level + 1)?].into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expression<'a>, QueryError> {
        let first = self.peek();
        if self.accept("(") {
            return self.nested(|parser| parser.expression(0)).and_then(|inner| self.expect(")").map(|()| inner));
        }
        if self.accept("-") {
            return Ok(match self.nested(Self::operand)? {
                Expression::Literal(_, Value::Number(number)) => Expression::Literal(first, Value::Number(-number)),
                Expression::Literal(_, Value::Text(id)) if id.parse::<u128>().is_ok() => {
                    Expression::Literal(first, Value::read(format!("-{id}").as_bytes()))
                }
                other => Expression::Binary(first, [Expression::Literal(first, Value::Number(0.0)), other].into()),
            });
        }
        if self.peek().kind == Kind::String {
            return Ok(Expression::Literal(self.take(), Value::read(first.text.as_bytes())));
        }
        if self.peek().kind == Kind::Number {
            let value = Value::read(first.text.replace('_', "").as_bytes());
            let value = match value.number() {
                Some(number) if first.text.contains(['e', 'E']) => Value::of(number),
                _ => value,
            };
            return Ok(Expression::Literal(self.take(), value));
        }
        let variable = self.variable()?;
        if first.is("distance") && self.accept("(") {
            let from = self.variable()?;
            self.expect(",")?;
            let to = self.variable()?;
            self.expect(")")?;
            return Ok(Expression::Distance([from, to]));
        }
        Ok(Expression::Field(variable, self.accept(".").then(|| self.path()).transpose()?))
    }

    /// A field's name, which in JSON may go on as in `user.id`.
    fn path(&mut self) -> Result<Token<'a>, QueryError> {
        let mut path = self.name("a field")?;
        while path.kind == Kind::Word && self.accept(".") {
            if self.peek().kind != Kind::Word || self.peek().at != path.end + 1 {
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
        let index = if !self.accept("i") {
            Index::Fixed(self.whole_number().map_err(|_| self.unexpected("i, i-1 or a number"))?)
        } else if self.accept("-") {
            Index::Each(-self.whole_number()?)
        } else {
            Index::Each(if self.accept("+") { self.whole_number()? } else { 0 })
        };
        self.expect("]").map(|()| Variable { name, index: Some(index) })
    }
}
