//! What one replica does with its tuples.

mod custom;
mod hot_words;
mod plain;

use super::graph::{Graph, ReplicaId, Spec};
use super::tuple::Tuple;
use super::wire::Report;
use crate::state::{Decoder, Encoder};

pub use custom::end_programs;
pub use hot_words::{HotWords, Mail};

/// Why a worker cannot go on.
pub type Trouble = Box<Report>;

impl From<crate::error::Error> for Trouble {
    fn from(error: crate::error::Error) -> Self {
        Report::Fatal(error.to_string()).into()
    }
}

impl From<crate::state::Damaged> for Trouble {
    fn from(_: crate::state::Damaged) -> Self {
        Report::Fatal("a snapshot is damaged".to_owned()).into()
    }
}

pub trait Outlet {
    /// `bytes` are the fields of the `place`th tuple that comes of the one with the id `parent`.
    fn give(&mut self, parent: u64, place: u64, bytes: &[u8]);

    fn skip(&mut self, tuples: u64);

    /// To the output, or with 1 to `output.txt`.
    fn lines(&mut self, file: usize) -> &mut Vec<u8>;
}

pub trait Logic {
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble>;

    fn save(&mut self, _checkpoint: u64, _to: &mut Encoder) -> Result<(), Trouble> {
        Ok(())
    }

    /// Called once, first. There is nothing to read if no checkpoint has been taken.
    fn restore(&mut self, _from: Option<&mut Decoder<'_>>) -> Result<(), Trouble> {
        Ok(())
    }

    fn commit(&mut self, _checkpoint: u64) -> Result<(), Trouble> {
        Ok(())
    }

    fn as_hot_words(&mut self) -> Option<&mut HotWords> {
        None
    }
}

pub fn logic(graph: &Graph, id: ReplicaId, parts: crate::engine::MakeParts) -> Result<Box<dyn Logic>, Trouble> {
    Ok(match graph.operators[id.0].spec.clone() {
        Spec::Uniq(field) => Box::new(plain::Uniq::new(field)),
        Spec::Count => Box::new(plain::Count(0)),
        Spec::Dup => Box::new(plain::Dup { appends: false }),
        Spec::Output => Box::new(plain::Dup { appends: true }),
        Spec::Filter(field, relation, value) => Box::new(plain::Filter { field, relation, value }),
        Spec::Followers(followers) => Box::new(plain::Followers(followers)),
        Spec::Custom(parts) => Box::new(custom::Custom::start(graph, id, &parts)?),
        Spec::HotWords(keys) => Box::new(HotWords::new(parts(&keys)?, id.1, graph.operators[id.0].replicas)),
    })
}
