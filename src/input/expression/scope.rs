//! Turns a syntax tree into terms and conditions.

use itertools::Itertools;

use super::dates;
use super::syntax::Expression;
use super::tokens::{QueryError, Token, TokenKind};
use super::tree::{Comparison, Condition, RegexLiteral, Term};
use super::usage::Usage;
use super::value::Value;
use crate::support::error::regex_fault;
use crate::support::number::{SECONDS, SHARE, Unit};

/// What the names in an expression stand for.
pub trait Scope {
    /// Resolves an expression that is neither a literal nor made with an operator.
    fn name(&mut self, expression: &Expression<'_>, usage: Usage) -> Result<Term, QueryError>;

    /// Whether the expression is a time in Unix seconds.
    fn is_time(&self, _expression: &Expression<'_>) -> bool {
        false
    }

    fn term(&mut self, expression: &Expression<'_>, usage: Usage) -> Result<Term, QueryError> {
        let needs_number = matches!(usage, Usage::Number | Usage::Bound);
        match expression {
            Expression::Literal(token, text @ Value::Text(_)) if needs_number && text.number().is_none() => {
                Err((token.at, "expected a number".to_owned()))
            }
            Expression::Literal(_, value) => Ok(Term::Literal(value.clone())),
            Expression::Binary(token, sides) if let Ok(operator) = token.text.parse() => {
                let terms = [self.term(&sides[0], Usage::Number)?, self.term(&sides[1], Usage::Number)?];
                let term = Term::Arithmetic(operator, terms.into());
                Ok(if self.is_time(expression) { Term::Seconds(term.into()) } else { term })
            }
            Expression::Binary(token, _) | Expression::Not(token, _) => {
                Err((token.at, "expected a value, not a condition".to_owned()))
            }
            other => self.name(other, usage),
        }
    }

    fn condition(&mut self, expression: &Expression<'_>) -> Result<Condition, QueryError> {
        let mut all =
            |operator| expression.operands(operator).into_iter().map(|part| self.condition(part)).try_collect();
        match expression {
            Expression::Binary(token, _) if token.is("AND") => all("AND").map(Condition::All),
            Expression::Binary(token, _) if token.is("OR") => all("OR").map(Condition::Any),
            Expression::Not(_, inner) => Ok(Condition::Not(self.condition(inner)?.into())),
            Expression::Binary(token, sides) if token.is("~") || token.is("!~") => matching(self, token, sides),
            Expression::Binary(token, sides) if let Ok(comparison) = token.text.parse() => {
                compared(self, comparison, sides)
            }
            Expression::SameField(field) => Err((
                field.at,
                "a field in square brackets stands alone in a pattern's WHERE, or beside AND".to_owned(),
            )),
            other => Err((other.start(), "expected a condition, such as a comparison with = or >".to_owned())),
        }
    }
}

fn negated_if(is_negated: bool, condition: Condition) -> Condition {
    if is_negated { Condition::Not(condition.into()) } else { condition }
}

fn matching(
    scope: &mut (impl Scope + ?Sized),
    operator: &Token<'_>,
    [subject, pattern]: &[Expression<'_>; 2],
) -> Result<Condition, QueryError> {
    let Expression::Literal(Token { kind: TokenKind::String, text, at, .. }, _) = pattern else {
        return Err((pattern.start(), "expected a regular expression in quotes".to_owned()));
    };
    if let Expression::Binary(token, _) = subject {
        return Err((token.at, "expected a field before ~: a name such as `user-agent` needs backquotes".to_owned()));
    }
    let regex = regex::Regex::new(text).map_err(|error| (*at, regex_fault(text, &error)))?;
    Ok(negated_if(operator.is("!~"), Condition::Matches(scope.term(subject, Usage::Text)?, RegexLiteral(regex))))
}

/// The comparison, if one side is a quantity such as `1.9ms` or `80%`.
fn compared_with_unit(
    scope: &mut (impl Scope + ?Sized),
    comparison: Comparison,
    sides: &[Expression<'_>; 2],
) -> Result<Option<Condition>, QueryError> {
    let is_order = !matches!(comparison, Comparison::Equal | Comparison::Unequal);
    let quantity_of = |side: &Expression<'_>| match side {
        Expression::Literal(token, Value::Number(share)) if token.text.ends_with('%') => {
            Some((*share, Unit::named("%")))
        }
        // In quotes, it is equal only to the same text.
        Expression::Literal(token, value) if is_order || token.kind != TokenKind::String => value.quantity(),
        _ => None,
    };
    let Some((place, (size, unit))) = (0..2).find_map(|place| Some((place, quantity_of(&sides[place])?))) else {
        return Ok(None);
    };
    let other = &sides[1 - place];
    let is_share = unit.base() == SHARE;
    let is_seconds = unit.base() == SECONDS && scope.is_time(other);
    let is_field = matches!(other, Expression::Field(..)) && !scope.is_time(other);
    if !is_field && !is_share && !is_seconds {
        return Err((
            sides[place].start(),
            "expected a number: only a field can be compared with this unit".to_owned(),
        ));
    }
    let literal =
        if is_share || is_seconds { Term::Literal(Value::of(size)) } else { scope.term(&sides[place], Usage::Any)? };
    let value = scope.term(other, if is_field { Usage::Quantity(unit) } else { Usage::Number })?;
    let terms = if place == 0 { [literal, value] } else { [value, literal] };
    Ok(Some(Condition::Quantities(comparison, terms)))
}

/// The side that is a date in quotes, which the other is ordered against.
fn date_among(sides: &[Expression<'_>; 2]) -> Result<Option<String>, QueryError> {
    for side in sides {
        let Expression::Literal(Token { kind: TokenKind::String, text, at, .. }, value) = side else { continue };
        if dates::starts_with_day_or_month(text) {
            let fault =
                "texts are ordered by their bytes, so only dates that start with the year can be: select these with ~";
            return Err((*at, fault.to_owned()));
        }
        if dates::starts_with_year(text) && value.number().is_none() {
            return Ok(Some((*text).to_owned()));
        }
    }
    Ok(None)
}

fn compared(
    scope: &mut (impl Scope + ?Sized),
    comparison: Comparison,
    sides: &[Expression<'_>; 2],
) -> Result<Condition, QueryError> {
    let is_text = |side: &Expression<'_>| matches!(side, Expression::Literal(_, value) if value.number().is_none());
    if let Some(condition) = compared_with_unit(scope, comparison, sides)? {
        return Ok(condition);
    }
    if sides.iter().any(|side| scope.is_time(side))
        && let Some(text) = sides.iter().find(|side| is_text(side))
    {
        return Err((text.start(), "expected a number: time is in Unix seconds".to_owned()));
    }
    let has_number = sides.iter().any(|side| match side {
        Expression::Literal(token, _) => token.kind != TokenKind::String,
        other => matches!(other, Expression::Binary(..) | Expression::Distance(_) | Expression::Aggregate(..)),
    });
    let is_order = !matches!(comparison, Comparison::Equal | Comparison::Unequal);
    let date = if is_order { date_among(sides)? } else { None };
    let usage = match (is_order, has_number) {
        _ if let Some(date) = date => Usage::Date(date),
        (true, true) => Usage::Bound,
        (true, false) if !sides.iter().any(is_text) => Usage::Order,
        (false, true) => Usage::SameNumber,
        _ => Usage::Any,
    };
    let terms = [scope.term(&sides[0], usage.clone())?, scope.term(&sides[1], usage)?];
    let is_unequal = comparison == Comparison::Unequal;
    Ok(match terms {
        [Term::Literal(Value::Missing), term] | [term, Term::Literal(Value::Missing)] if !is_order => {
            negated_if(is_unequal, Condition::IsMissing(term))
        }
        terms if has_number && !is_order => negated_if(is_unequal, Condition::SameNumber(terms)),
        terms => Condition::Compare(comparison, terms),
    })
}
