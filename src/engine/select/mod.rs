//! What a rule counts: which records, which of their fields, and as which keys.

mod extractor;
mod fields;
mod filter;
mod filters;
pub mod keys;
mod record;
mod selected;
mod selector;

pub use extractor::Extractor;
pub use fields::Fields;
pub use record::MAX_WEIGHT;
pub use selected::Selected;
pub use selector::{Selection, Selector};
