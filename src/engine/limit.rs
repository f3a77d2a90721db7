//! The engine `limit`: it reads, finds words and hashes them, and does nothing with them.

use super::intake::Intake;
use super::profile::Phase;
use super::shared::{on_each_thread, pool};
use super::{Outcome, Work};
use crate::error::Result;
use crate::input::Poll;

pub fn run(work: &Work<'_>) -> Result<Outcome> {
    let outcomes = on_each_thread(&pool(work)?, work, |_| {
        let (mut intake, mut digest) = (Intake::new(work), 0);
        loop {
            match intake.next_chunk(|_, words| words.iter().for_each(|word| digest ^= word.stable_hash(0)))? {
                Poll::Ready => {}
                Poll::Pending(due) => {
                    work.feed.wait(due);
                    intake.stopwatch.lap(Phase::Wait);
                }
                Poll::End => break,
            }
        }
        std::hint::black_box(digest);
        Ok(Outcome { profile: intake.finish(), ..Outcome::default() })
    })?;
    Ok(outcomes.into_iter().fold(Outcome::default(), Outcome::join))
}
