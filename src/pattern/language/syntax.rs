//! A query as it is written, before its names are known to mean anything.

use itertools::Itertools;

use super::Fault;
use super::tokens::{Kind, Token, cut};
use crate::pattern::Value;
use crate::time::Span;

const MAX_DEPTH: usize = 32;
const CLAUSES: [&str; 3] = ["WHERE", "WITHIN", "RETURN"];
/// From the loosest. `NOT` stands between the second and the third.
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
    /// From 1.
    Fixed(i64),
    /// So many after `i`.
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
    pub window: Span,
    /// Each with its name.
    pub returns: Vec<(Expression<'a>, String)>,
}

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token<'a>>,
    place: usize,
    depth: usize,
}

pub fn parse(text: &str) -> Result<Syntax<'_>, Fault> {
    let mut parser = Parser { text, tokens: cut(text)?, place: 0, depth: 0 };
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

    fn unexpected(&self, wanted: &str) -> Fault {
        let Token { kind, text, at, .. } = self.peek();
        (
            at,
            if kind == Kind::End {
                format!("expected {wanted}, but the query ends")
            } else {
                format!("expected {wanted}, not {text:?}")
            },
        )
    }

    fn expect(&mut self, wanted: &str) -> Result<(), Fault> {
        if self.accept(wanted) { Ok(()) } else { Err(self.unexpected(&format!("{wanted:?}"))) }
    }

    fn is_at_clause(&self) -> bool {
        CLAUSES.iter().any(|clause| self.peek().is(clause))
    }

    fn name(&mut self, what: &str) -> Result<Token<'a>, Fault> {
        if matches!(self.peek().kind, Kind::Word | Kind::Name) && !self.is_at_clause() {
            Ok(self.take())
        } else {
            Err(self.unexpected(what))
        }
    }

    fn whole_number(&mut self) -> Result<i64, Fault> {
        let number = self.peek().text.parse::<u16>().map_err(|_| self.unexpected("a small whole number"))?;
        self.take();
        Ok(number.into())
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err((self.peek().at, format!("this is nested over {MAX_DEPTH} deep")));
        }
        inner(self).inspect(|_| self.depth -= 1)
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn pattern(&mut self) -> Result<Pattern<'a>, Fault> {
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
        let times =
            self.accept("[").then(|| self.whole_number().and_then(|times| self.expect("]").map(|()| times as usize)));
        Ok(Pattern::Event { kind, name, times: times.transpose()? })
    }

    fn duration(&mut self) -> Result<Span, Fault> {
        let (at, mut parts) = (self.peek().at, Vec::new());
        while self.peek().kind != Kind::End && !self.is_at_clause() {
            parts.push(self.take().text);
        }
        let spelled = if let [unit, "(", number, ")"] = parts[..] { format!("{number}{unit}") } else { parts.concat() };
        spelled
            .parse()
            .ok()
            .filter(|span: &Span| span.0 > 0)
            .ok_or((at, "expected a duration above 0, such as 15 minutes, 15m or Minutes(15)".to_owned()))
    }

    fn returned(&mut self) -> Result<(Expression<'a>, String), Fault> {
        let (first, expression) = (self.place, self.expression(0)?);
        let unspaced = self.tokens[first..self.place].chunk_by(|token, next| token.end == next.at);
        let written = unspaced.map(|run| &self.text[run[0].at..run[run.len() - 1].end]).join(" ");
        Ok((expression, if self.accept("AS") { self.name("a name")?.text.to_owned() } else { written }))
    }

    fn expression(&mut self, level: usize) -> Result<Expression<'a>, Fault> {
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

    fn operand(&mut self) -> Result<Expression<'a>, Fault> {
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
            let has_exponent = first.text.contains(['e', 'E']);
            return Ok(Expression::Literal(
                self.take(),
                value.number().filter(|_| has_exponent).map_or(value, Value::of),
            ));
        }
        let variable = self.variable()?;
        if first.is("distance") && self.accept("(") {
            let (from, (), to, ()) = (self.variable()?, self.expect(",")?, self.variable()?, self.expect(")")?);
            return Ok(Expression::Distance([from, to]));
        }
        Ok(Expression::Field(variable, self.accept(".").then(|| self.path()).transpose()?))
    }

    /// A field's name, which in JSON may go on as in `user.id`.
    fn path(&mut self) -> Result<Token<'a>, Fault> {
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

    fn variable(&mut self) -> Result<Variable<'a>, Fault> {
        let name = self.name("a value, such as 5 or v.value")?;
        if !self.accept("[") {
            return Ok(Variable { name, index: None });
        }
        let index = match self.accept("i") {
            true if self.accept("-") => Index::Each(-self.whole_number()?),
            true if self.accept("+") => Index::Each(self.whole_number()?),
            true => Index::Each(0),
            false => Index::Fixed(self.whole_number().map_err(|_| self.unexpected("i, i-1 or a number"))?),
        };
        self.expect("]").map(|()| Variable { name, index: Some(index) })
    }
}
