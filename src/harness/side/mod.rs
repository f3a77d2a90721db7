//! One side of a comparison: a tree of files, built, with commands placed in it so that they run its own code.
//!
//! An [`Origin`](origin::Origin) becomes a [`Tree`](tree::Tree), and a [`Recipe`](recipe::Recipe) builds that into a
//! [`Side`](built::Side). An [`Observer`](observer::Observer) sees which files its commands use, and
//! [`audit`] judges those.

pub mod audit;
pub mod built;
mod code;
mod copy;
mod inventory;
pub mod observer;
pub mod origin;
pub mod outside;
mod overlay;
mod paths;
pub mod recipe;
mod repository;
mod scratch;
pub mod search_paths;
pub mod session;
pub mod stale;
pub mod tree;
