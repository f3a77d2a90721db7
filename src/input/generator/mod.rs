//! The seeded generator of tweets.

mod alias;
mod settings;
mod tweets;
mod vocabulary;

pub use alias::ZipfTable;
pub use settings::GeneratorSettings;
pub use tweets::{Burst, Generator, START, Shape};
