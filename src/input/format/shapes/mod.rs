//! The fast path for logs, which have few shapes of line.
//!
//! A shape is the fixed text between a line's values, and the kind of each value. It is learned from a line that the
//! full parser took. A line of a known shape costs one comparison and one search for each value, and any other line goes
//! to the full parser.

mod batch;
mod parser;
mod reader;
mod shape;
mod take;
mod tracer;
mod tree;
mod values;
mod writer;

pub use parser::FullParser;
pub use reader::Shapes;
pub use shape::{Shape, Slots};
pub use tracer::Tracer;
pub use values::{Kind, Measure};
