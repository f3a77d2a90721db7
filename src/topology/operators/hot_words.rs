//! `HOTWORDS`, in three steps an epoch: each replica combines its share of the text, the owners of the shards count
//! it, and the first replica puts the rows in order.
//!
//! From files, every replica reads all the times and so has the same watermark, but tokenises only its own chunks.

use serde::{Deserialize, Serialize};

use super::{Logic, Outlet, Trouble};
use crate::alert::{Alert, State, keep_leaders};
use crate::engine::{Combiner, Meter, Outbox, Parts, Shard};
use crate::input::{Chunk, Feed, Poll, Reader, Sequencer, TimeReader};
use crate::state::{Damaged, Decoder, Encoder};
use crate::time::{Tick, unix_seconds};
use crate::topology::tuple::{BETWEEN_FIELDS, Tuple};
use crate::topology::wire::{Epoch, Tally};
use crate::word::{Parcel, Word};

const CHUNKS_PER_REPLICA: usize = 64;

/// Bytes for the next step, by replica.
pub type Mail = Vec<Vec<u8>>;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Clock {
    first_tick: Option<Tick>,
    first_open: Tick,
    /// The tick after the last event's.
    end: Tick,
}

pub struct HotWords {
    parts: Parts,
    replica: usize,
    replicas: usize,
    /// Those whose number leaves this replica's as the remainder.
    shards: Vec<Shard>,
    meter: Meter,
    combiner: Combiner,
    outbox: Outbox,
    sequencer: Sequencer,
    feed: Option<Feed>,
    has_ended: bool,
    times: TimeReader,
    previous_time: Option<i64>,
    /// What this replica has seen, and what all had by the last epoch.
    own: Clock,
    agreed: Clock,
    words: u64,
}

impl HotWords {
    pub fn new(mut parts: Parts, replica: usize, replicas: usize) -> Self {
        Self {
            outbox: Outbox::new(parts.shards.len()),
            shards: parts.shards.drain(..).skip(replica).step_by(replicas).collect(),
            sequencer: Sequencer::new(parts.timing.clone(), std::sync::Arc::new(drop)),
            times: TimeReader::new(parts.calendar.clone()),
            parts,
            replica,
            replicas,
            meter: Meter::default(),
            combiner: Combiner::new(),
            feed: None,
            has_ended: false,
            previous_time: None,
            own: Clock::default(),
            agreed: Clock::default(),
            words: 0,
        }
    }

    pub fn report(&self, tally: &mut Tally) {
        (tally.has_more, tally.words, tally.memory_bytes) =
            (self.feed.is_some() && !self.has_ended, self.words, self.meter.peak_bytes());
    }

    fn combine(&mut self, tick: Tick, text: &[u8], spans: &[[u32; 2]], number: u64) {
        if tick != self.outbox.tick() {
            self.combiner.flush(&mut self.outbox);
            self.outbox.switch_to(tick);
        }
        let mut sampler = self.parts.sampling.map(|sampling| sampling.for_chunk(number));
        self.parts.splitter.split(text, spans, |words| {
            self.words += words.count() as u64;
            sampler.iter_mut().for_each(|sampler| sampler.thin(words));
            self.combiner.add(words, &mut self.outbox);
        });
    }

    fn read(&mut self, feed: &Feed) -> crate::error::Result<()> {
        let (mut reader, mut chunk, mut left) =
            (Reader::new(self.parts.splitter.isa()), Chunk::default(), CHUNKS_PER_REPLICA * self.replicas);
        while left > 0 && !self.has_ended {
            match feed.poll(&mut chunk)? {
                Poll::Ready => {
                    reader.parse(&mut chunk)?;
                    let (records, is_own) =
                        (reader.admit(&chunk, &self.sequencer)?, chunk.number as usize % self.replicas == self.replica);
                    records
                        .by_tick()
                        .filter(|_| is_own)
                        .for_each(|(tick, text, spans)| self.combine(tick, text, spans, chunk.number));
                    left -= 1;
                }
                Poll::Pending(due) => feed.wait(due),
                Poll::End => self.has_ended = true,
            }
        }
        let end = self.sequencer.end();
        self.own = Clock {
            first_tick: self.sequencer.first_tick(),
            first_open: if self.has_ended { end } else { self.sequencer.first_open() },
            end,
        };
        Ok(())
    }

    /// The first step. Replicas that read files do so only if all of them may.
    pub fn scatter(&mut self, epoch: &Epoch, may_read: bool) -> Result<Mail, Trouble> {
        if let Some(feed) = self.feed.take_if(|_| may_read) {
            self.read(&feed)?;
            self.feed = Some(feed);
        }
        // With tuples, another replica's times may close this tick.
        if self.feed.is_none() || epoch.checkpoint.is_some() || self.outbox.tick() < self.own.first_open {
            self.combiner.flush(&mut self.outbox);
        }
        let (mut mail, tick): (Vec<_>, _) =
            ((0..self.replicas).map(|_| Encoder::default()).collect(), self.outbox.tick());
        mail.iter_mut().for_each(|to| to.put(&self.own));
        for (shard, parcel) in self.outbox.parcels.iter_mut().enumerate() {
            parcel.seal(tick);
            let to = &mut mail[shard % self.replicas];
            to.number(parcel.batches().count() as u64);
            for (tick, batch) in parcel.batches() {
                to.put(&(
                    tick,
                    serde_bytes::Bytes::new(bytemuck::cast_slice(batch.short())),
                    batch.long().len() as u64,
                ));
                batch.long().for_each(|(word, count)| to.put(&(serde_bytes::Bytes::new(word), count)));
            }
            parcel.clear();
        }
        Ok(mail.into_iter().map(|to| to.0).collect())
    }

    /// The second step. It returns the rows, for the first replica.
    pub fn count(&mut self, mail: &[Vec<u8>], is_drained: bool) -> Result<Vec<u8>, Damaged> {
        let (mut parcel, mut agreed) = (Parcel::default(), self.agreed);
        for mut from in mail.iter().map(|bytes| Decoder(bytes)) {
            let theirs: Clock = from.take()?;
            let first_tick = agreed.first_tick.into_iter().chain(theirs.first_tick).min();
            agreed = Clock {
                first_tick,
                first_open: agreed.first_open.max(theirs.first_open),
                end: agreed.end.max(theirs.end),
            };
            for shard in &mut self.shards {
                parcel.clear();
                from.each(|from| {
                    let tick = from.tick()?;
                    from.take::<&[u8]>()?
                        .as_chunks::<16>()
                        .0
                        .iter()
                        .for_each(|bytes| parcel.push_packed(bytemuck::cast(*bytes)));
                    from.each(|from| from.take().map(|(word, count)| parcel.push(Word::Long(word), count)))?;
                    parcel.seal(tick);
                    Ok(())
                })?;
                shard.add(&parcel, &self.meter);
            }
        }
        self.agreed = Clock {
            first_open: if is_drained { agreed.end.max(agreed.first_open) } else { agreed.first_open },
            ..agreed
        };
        let (mut rows, mut to) = (Vec::new(), Encoder::default());
        self.shards.iter_mut().for_each(|shard| {
            shard.close_before(self.agreed.first_open, self.agreed.first_tick, &mut rows, &self.meter)
        });
        to.number(rows.len() as u64);
        rows.iter().for_each(|row| to.put(&(row.tick, row.word.as_str(), row.state == State::Hot, row.count)));
        Ok(to.0)
    }

    /// The third step.
    pub fn gather(&mut self, mail: &[Vec<u8>], outlet: &mut dyn Outlet) -> Result<(), Damaged> {
        let mut rows = Vec::new();
        for bytes in mail {
            Decoder(bytes).each(|from| {
                let (tick, word, is_hot, count): (_, &str, _, _) = from.take()?;
                let count = self.parts.sampling.map_or(count, |sampling| sampling.estimate(count));
                rows.push(Alert {
                    tick,
                    word: word.into(),
                    state: if is_hot { State::Hot } else { State::Cool },
                    count,
                });
                Ok(())
            })?;
        }
        rows.sort_unstable_by(Alert::order);
        self.parts.top.into_iter().for_each(|top| keep_leaders(&mut rows, 0, top));
        if let Some(writer) = &mut self.parts.writer {
            return writer.write(&rows, outlet.lines(0)).map_err(|_| Damaged);
        }
        for Alert { tick, word, state, count } in rows {
            let fields = [
                unix_seconds(self.parts.timing.window.start_of(tick)),
                state.to_string(),
                word.to_string(),
                count.to_string(),
            ];
            outlet.give(
                Word::new(word.as_bytes()).stable_hash(0),
                tick as u64,
                &fields.map(String::into_bytes).join(&BETWEEN_FIELDS),
            );
        }
        Ok(())
    }
}

impl Logic for HotWords {
    /// The time is the first field, and the text all the others.
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble> {
        let (window, lateness, mut text) = (self.parts.timing.window, self.parts.timing.lateness.span(), Vec::new());
        for tuple in tuples {
            let time = tuple.field(0).and_then(|field| self.times.read(field).ok());
            let Some(time) = time.filter(|&time| window.tick_of(time) >= self.agreed.first_open) else {
                outlet.skip(1);
                continue;
            };
            let (tick, reached) =
                (window.tick_of(time), self.previous_time.replace(time).map_or(0, |previous| previous.min(time)));
            let first_open = self.own.first_open.max(window.tick_of(reached - lateness.0));
            self.own = Clock {
                first_tick: Some(self.own.first_tick.map_or(tick, |first| first.min(tick))),
                first_open,
                end: self.own.end.max(tick + 1),
            };
            text.clear();
            tuple.fields().skip(1).for_each(|field| text.extend(field.iter().chain(b" ")));
            self.combine(tick, &text, &[[0, text.len() as u32]], tuple.id);
        }
        Ok(())
    }

    fn save(&mut self, _: u64, to: &mut Encoder) -> Result<(), Trouble> {
        to.put(&(self.own, self.agreed, self.previous_time, self.words));
        to.put(&serde_json::to_string(&self.sequencer.progress()).map_err(|_| Damaged)?);
        self.shards.iter().for_each(|shard| shard.save(to));
        Ok(())
    }

    fn restore(&mut self, from: Option<&mut Decoder<'_>>) -> Result<(), Trouble> {
        if let Some(from) = from {
            (self.own, self.agreed, self.previous_time, self.words) = from.take()?;
            self.sequencer.resume(serde_json::from_str(from.take()?).map_err(|_| Damaged)?);
            self.shards.iter_mut().try_for_each(|shard| shard.restore(from, &self.meter))?;
        }
        self.feed =
            self.parts.input.as_ref().map(|input| input.feed_from(&self.sequencer.progress().position)).transpose()?;
        Ok(())
    }

    fn as_hot_words(&mut self) -> Option<&mut HotWords> {
        Some(self)
    }
}
