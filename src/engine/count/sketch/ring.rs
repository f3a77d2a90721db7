//! The panes of a sketch: one for each tick that holds counts, and never more than a fixed number.

use std::collections::VecDeque;

use crate::engine::count::{Spec, earliest};
use crate::support::snapshot::{Damaged, Decoder, Encoder, ensure};
use crate::support::time::Tick;

pub struct Ring<P> {
    window: i64,
    limit: usize,
    closed: Tick,
    /// The panes in use, sorted by tick.
    live: VecDeque<(Tick, P)>,
    spare: Vec<P>,
    /// Whether a pane was expired early to make room. The next close must then count as a change.
    expired_early: bool,
}

impl<P> Ring<P> {
    /// How many panes are needed. The closed window's oldest pane is in no open tick's window, so it is reused for the
    /// newest tick.
    pub fn panes_for(spec: &Spec) -> u64 {
        (spec.window_ticks - 1 + spec.open_ticks) as u64
    }

    /// The ring's own memory for each pane, apart from what the pane allocates.
    pub const BYTES_PER_PANE: u64 = (size_of::<(Tick, P)>() + size_of::<P>()) as u64;

    pub fn new(spec: &Spec, empty_pane: impl FnMut() -> P) -> Self {
        let limit = Self::panes_for(spec) as usize;
        let spare = std::iter::repeat_with(empty_pane).take(limit).collect();
        let live = VecDeque::with_capacity(limit);
        Self { window: spec.window_ticks, limit, closed: -1, live, spare, expired_early: false }
    }

    /// Returns the pane of an open tick. `expire` must leave a pane empty.
    #[inline(always)]
    pub fn pane(&mut self, tick: Tick, expire: impl FnMut(&mut P)) -> &mut P {
        let index = self.index_of(tick, expire);
        &mut self.live[index].1
    }

    pub fn at(&mut self, index: usize) -> &mut P {
        &mut self.live[index].1
    }

    /// Returns the index of an open tick's pane, assigning it one if it has none.
    pub fn index_of(&mut self, tick: Tick, expire: impl FnMut(&mut P)) -> usize {
        if self.live.len() == self.limit && !self.holds(tick) {
            self.expire_through(self.closed + 1 - self.window, expire);
            self.expired_early = true;
        }
        match self.find(tick) {
            Ok(index) => index,
            Err(index) => {
                let pane = self.spare.pop().expect("only the first open ticks are added to");
                self.live.insert(index, (tick, pane));
                index
            }
        }
    }

    pub fn close(&mut self, tick: Tick, expire: impl FnMut(&mut P)) {
        self.expire_through(tick - self.window, expire);
        self.closed = tick;
        self.expired_early = false;
    }

    fn expire_through(&mut self, last: Tick, mut expire: impl FnMut(&mut P)) {
        while let Some((_, mut pane)) = self.live.pop_front_if(|(tick, _)| *tick <= last) {
            expire(&mut pane);
            self.spare.push(pane);
        }
    }

    pub fn save(&self, to: &mut Encoder, save_pane: impl Fn(&P, &mut Encoder)) {
        to.put(&(self.closed, self.expired_early, self.live.len() as u64));
        for (tick, pane) in &self.live {
            to.put(tick);
            save_pane(pane, to);
        }
    }

    pub fn restore(
        &mut self,
        from: &mut Decoder<'_>,
        mut restore_pane: impl FnMut(&mut P, &mut Decoder<'_>) -> Result<(), Damaged>,
    ) -> Result<(), Damaged> {
        self.closed = from.tick()?;
        self.expired_early = from.take()?;
        from.each(|from| {
            let tick = from.tick()?;
            let mut pane = self.spare.pop().ok_or(Damaged)?;
            let first = self.live.back().map_or(self.closed + 1 - self.window, |(last, _)| last + 1);
            ensure((first..self.closed + 2 + self.limit as i64 - self.window).contains(&tick))?;
            restore_pane(&mut pane, from)?;
            self.live.push_back((tick, pane));
            Ok(())
        })
    }

    /// How many panes are in use.
    pub fn len(&self) -> usize {
        self.live.len()
    }

    pub fn holds(&self, tick: Tick) -> bool {
        self.find(tick).is_ok()
    }

    fn find(&self, tick: Tick) -> Result<usize, usize> {
        self.live.binary_search_by_key(&tick, |(held, _)| *held)
    }

    /// The panes in use, in the order of their ticks.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &P> {
        self.live.iter().map(|(_, pane)| pane)
    }

    pub fn latest(&mut self) -> Option<&mut P> {
        self.live.back_mut().map(|(_, pane)| pane)
    }

    fn first_open(&self) -> usize {
        self.live.partition_point(|(tick, _)| *tick <= self.closed)
    }

    pub fn open_panes(&self) -> impl Iterator<Item = &P> + Clone {
        self.live.range(self.first_open()..).map(|(_, pane)| pane)
    }

    pub fn closed_panes(&self) -> impl ExactSizeIterator<Item = &P> {
        self.live.range(..self.first_open()).map(|(_, pane)| pane)
    }

    /// The panes that closing `tick` would close.
    pub fn closing(&self, tick: Tick) -> impl Iterator<Item = &P> {
        self.live.range(self.first_open()..).take_while(move |(held, _)| *held <= tick).map(|(_, pane)| pane)
    }

    pub fn next_change(&self) -> Option<Tick> {
        let arrival = self.live.get(self.first_open()).map(|(tick, _)| *tick);
        let expiry = self.live.front().map(|(tick, _)| tick + self.window);
        earliest([arrival, expiry, self.expired_early.then_some(self.closed + 1)])
    }
}
