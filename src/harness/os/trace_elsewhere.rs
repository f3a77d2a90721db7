//! Stands in for `trace.rs` on other systems, where no command can be traced.

use super::launch::Ready;
use super::resources::Resources;

pub enum Tracer {}

impl Tracer {
    pub fn attach(_: &Ready) -> Result<Self, String> {
        Err("that needs Linux".to_owned())
    }

    pub fn follow(self) -> Result<Resources, String> {
        match self {}
    }
}
