//! The expression language of a pattern's `WHERE` and of `watch --where`.
//!
//! Text becomes tokens and then an [`Expression`]. A [`Scope`], which knows what the names stand for, turns that into
//! a [`Condition`] or a [`Term`].

mod aggregates;
mod dates;
mod list;
mod scope;
mod syntax;
mod tokens;
mod tree;
mod usage;
mod value;

pub use aggregates::{Accumulator, Function};
pub use list::{LIST_MARK, items_in};
pub use scope::Scope;
pub use syntax::{Expression, Index, Parameters, Parser, Variable, unset};
pub use tokens::{QueryError, Token, TokenKind};
pub use tree::{Arithmetic, Comparison, Condition, EARTH_RADIUS_KM, Field, Part, Term};
pub use usage::{Expected, Misfit, Usage};
pub use value::Value;
