//! The operators that need a few lines each.

use std::collections::HashMap;

use serde_bytes::Bytes;

use super::{Logic, Outlet, Trouble};
use crate::state::{Decoder, Encoder};
use crate::topology::graph::Relation;
use crate::topology::tuple::Tuple;

/// Calls `take` with each tuple that has the field.
fn with_field<'a>(
    tuples: &[Tuple<'a>],
    field: usize,
    outlet: &mut dyn Outlet,
    mut take: impl FnMut(Tuple<'a>, &'a [u8], &mut dyn Outlet),
) -> Result<(), Trouble> {
    for &tuple in tuples {
        match tuple.field(field) {
            Some(value) => take(tuple, value, outlet),
            None => outlet.skip(1),
        }
    }
    Ok(())
}

pub struct Dup {
    pub appends: bool,
}

impl Logic for Dup {
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble> {
        for tuple in tuples {
            if self.appends {
                tuple.write_line(outlet.lines(1));
            }
            outlet.give(tuple.id, 0, tuple.bytes);
        }
        Ok(())
    }
}

pub struct Count(pub u64);

impl Logic for Count {
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble> {
        for tuple in tuples {
            self.0 += 1;
            outlet.give(tuple.id, 0, itoa::Buffer::new().format(self.0).as_bytes());
        }
        Ok(())
    }

    fn save(&mut self, _: u64, to: &mut Encoder) -> Result<(), Trouble> {
        to.number(self.0);
        Ok(())
    }

    fn restore(&mut self, from: Option<&mut Decoder<'_>>) -> Result<(), Trouble> {
        self.0 = from.map_or(Ok(0), Decoder::count)?;
        Ok(())
    }
}

pub struct Filter {
    pub field: usize,
    pub relation: Relation,
    pub value: String,
}

impl Logic for Filter {
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble> {
        let number = |text: &[u8]| fast_float2::parse::<f64, _>(text).ok().filter(|number| number.is_finite());
        let whole = |text: &[u8]| str::from_utf8(text).ok()?.parse::<i128>().ok();
        let (value, as_number) = (self.value.as_bytes(), number(self.value.as_bytes()));
        with_field(tuples, self.field, outlet, |tuple, field, outlet| {
            let order = match as_number.and_then(|value| number(field)?.partial_cmp(&value)) {
                // Two long ids may round to one float.
                Some(order) if order.is_eq() => whole(field).zip(whole(value)).map_or(order, |(a, b)| a.cmp(&b)),
                order => order.unwrap_or_else(|| field.cmp(value)),
            };
            let passes = match self.relation {
                Relation::Less => order.is_lt(),
                Relation::Greater => order.is_gt(),
                Relation::Equal => order.is_eq(),
            };
            if passes {
                outlet.give(tuple.id, 0, tuple.bytes);
            }
        })
    }
}

pub struct Uniq {
    field: usize,
    /// The values, one after another as they are saved, so that a snapshot is one copy.
    seen: Encoder,
    /// Those of up to 15 bytes, as numbers after a leading 1, so that looking one up misses the cache only once.
    short: foldhash::HashSet<u128>,
    /// The hash of each other one, and where it lies in `seen`.
    index: hashbrown::HashTable<(u64, usize, usize)>,
    hasher: foldhash::fast::RandomState,
}

impl Uniq {
    pub fn new(field: usize) -> Self {
        Self {
            field,
            seen: Encoder::default(),
            short: Default::default(),
            index: hashbrown::HashTable::new(),
            hasher: Default::default(),
        }
    }

    fn is_new(&mut self, value: &[u8]) -> bool {
        if value.len() < size_of::<u128>() {
            let packed = value.iter().fold(1, |packed, &byte| packed << 8 | u128::from(byte));
            return self.short.insert(packed).then(|| self.seen.put(Bytes::new(value))).is_some();
        }
        let hash = std::hash::BuildHasher::hash_one(&self.hasher, value);
        if self.index.find(hash, |&(_, start, end)| self.seen.0[start..end] == *value).is_some() {
            return false;
        }
        self.seen.put(Bytes::new(value));
        self.index.insert_unique(hash, (hash, self.seen.0.len() - value.len(), self.seen.0.len()), |&(hash, ..)| hash);
        true
    }
}

impl Logic for Uniq {
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble> {
        with_field(tuples, self.field, outlet, |tuple, value, outlet| {
            if self.is_new(value) {
                outlet.give(tuple.id, 0, tuple.bytes);
            }
        })
    }

    fn save(&mut self, _: u64, to: &mut Encoder) -> Result<(), Trouble> {
        to.number((self.short.len() + self.index.len()) as u64);
        to.0.extend_from_slice(&self.seen.0);
        Ok(())
    }

    fn restore(&mut self, from: Option<&mut Decoder<'_>>) -> Result<(), Trouble> {
        Ok(from.map_or(Ok(()), |from| from.each(|from| from.take().map(|value: &[u8]| _ = self.is_new(value))))?)
    }
}

pub struct Followers(pub HashMap<String, Vec<String>>);

impl Logic for Followers {
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble> {
        with_field(tuples, 1, outlet, |tuple, user, outlet| {
            let followers = self.0.get(&*String::from_utf8_lossy(user)).into_iter().flatten();
            (0..).zip(followers).for_each(|(place, follower)| outlet.give(tuple.id, place, follower.as_bytes()));
        })
    }
}

#[test]
fn uniq_tells_values_of_every_length_apart_also_after_a_restart() {
    let values: Vec<_> = (0..20).flat_map(|len| [0, 1, 255].map(|byte| vec![byte; len])).skip(2).collect();
    let (mut first, mut second, mut saved) = (Uniq::new(0), Uniq::new(0), Encoder::default());
    assert!(values.iter().all(|value| first.is_new(value)));
    assert!(first.save(1, &mut saved).and_then(|()| second.restore(Some(&mut Decoder(&saved.0)))).is_ok());
    assert!(!values.iter().any(|value| first.is_new(value) || second.is_new(value)));
}
