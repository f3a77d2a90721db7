//! An exact counter as it is saved: its last closed tick, its words by id, and then each count with its word and tick.

use std::collections::BTreeMap;

use super::{Id, OpenTicks};
use crate::count::Counter;
use crate::state::{Damaged, Decoder, Encoder, ensure};
use crate::time::{END_OF_TIME, Tick};
use crate::word::{Parcel, Word};

/// Ids and ticks are written as steps, which are small whether the counts come by word or by tick.
pub struct Listing<'a> {
    to: &'a mut Encoder,
    id: Id,
    tick: Tick,
}

impl Listing<'_> {
    #[inline(always)]
    pub fn push(&mut self, id: Id, tick: Tick, mut count: u64) {
        while count > 0 {
            let part = count.min(u32::MAX.into());
            self.to.number(part);
            self.to.signed(i64::from(id) - i64::from(self.id));
            self.to.signed(tick - self.tick);
            (self.id, self.tick, count) = (id, tick, count - part);
        }
    }
}

/// `window` lists the counts of the closed ticks, in any order.
pub fn save(closed: Tick, open: &OpenTicks, to: &mut Encoder, window: impl FnOnce(&mut Listing<'_>)) {
    to.put(&(closed, open.id_limit() as u64));
    for id in 0..open.id_limit() as Id {
        if open.is_used(id) { to.word(open.word(id)) } else { to.put("") }
    }
    let mut listing = Listing { to, id: 0, tick: 0 };
    window(&mut listing);
    open.each(|tick, entry| listing.push(entry.id, tick, entry.count.into()));
    to.number(0);
}

/// Counts it all again, so that nothing stored depends on a counter's inner form.
pub fn restore(counter: &mut dyn Counter, from: &mut Decoder<'_>) -> Result<(), Damaged> {
    let (closed, mut words) = (from.tick()?, Vec::new());
    from.each(|from| from.take().map(|text: &str| words.push((!text.is_empty()).then(|| Word::new(text.as_bytes())))))?;
    let (mut ticks, mut id, mut tick) = (BTreeMap::<Tick, Parcel>::new(), 0i64, 0i64);
    while let count @ 1.. = from.take::<u32>()? {
        (id, tick) = (id.saturating_add(from.take()?), tick.saturating_add(from.take()?));
        ensure((0..END_OF_TIME).contains(&tick))?;
        ticks.entry(tick).or_default().push(words.get(id as usize).copied().flatten().ok_or(Damaged)?, count.into());
    }
    let (open, add) = (ticks.split_off(&(closed + 1)), |counter: &mut dyn Counter, tick, mut parcel: Parcel| {
        parcel.seal(tick);
        parcel.batches().for_each(|(tick, batch)| counter.add(tick, batch));
    });
    let last = ticks.keys().next_back().map_or(-1, |last| *last);
    for (tick, parcel) in ticks {
        add(counter, tick, parcel);
        counter.close(tick);
    }
    if closed > last {
        counter.close(closed);
    }
    open.into_iter().for_each(|(tick, parcel)| add(counter, tick, parcel));
    Ok(())
}
