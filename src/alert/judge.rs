//! Applies a rule to one shard's ticks.

use std::collections::{HashMap, VecDeque};

use super::{Alert, Emit, Rule, State, keep_leaders};
use crate::count::Counter;
use crate::state::{Damaged, Decoder, Encoder};
use crate::time::Tick;
use crate::word::{Text, Word};

type ByWord<T> = HashMap<Text, T, foldhash::fast::RandomState>;

struct Episode {
    last_hot: Tick,
    is_announced: bool,
}

/// Its counter's floor is the rule's, and its counter's window spans the baseline too.
pub struct Judge {
    rule: Rule,
    hot: ByWord<Episode>,
    /// The first tick at which each word may have another `hot` row.
    quiet_until: ByWord<Tick>,
    /// The next tick that gives a row even if no count changes.
    next_row: Option<Tick>,
    /// When counts pass from the window into the baseline, which the counter sees as no change.
    shifts: VecDeque<Tick>,
    /// The first tick at which the stream covers both the window and the baseline.
    ready_at: Option<Tick>,
}

impl Judge {
    pub fn new(rule: Rule) -> Self {
        Self {
            rule,
            hot: ByWord::default(),
            quiet_until: ByWord::default(),
            next_row: None,
            shifts: VecDeque::new(),
            ready_at: None,
        }
    }

    pub fn may_repeat(&self) -> bool {
        self.rule.emit == Emit::Ticks
    }

    /// Tells it the tick of the first event in any shard.
    pub fn start_at(&mut self, first: Option<Tick>) {
        let Rule { window_ticks, baseline_ticks, .. } = self.rule;
        self.ready_at = first.filter(|_| baseline_ticks > 0).map(|first| first + window_ticks + baseline_ticks - 1);
    }

    /// The first tick after `closed` that must be judged although its counter does not change.
    pub fn next_wake(&self, closed: Tick) -> Option<Tick> {
        [self.next_row, self.shifts.front().copied(), self.ready_at]
            .into_iter()
            .flatten()
            .filter(|&tick| tick > closed)
            .min()
    }

    /// Closes `tick` in `counter`, and appends its rows in no order.
    pub fn close(&mut self, tick: Tick, counter: &mut dyn Counter, rows: &mut Vec<Alert>) {
        while self.shifts.pop_front_if(|shift| *shift <= tick).is_some() {}
        if self.rule.baseline_ticks > 0 && counter.next_change() == Some(tick) {
            self.shifts.push_back(tick + self.rule.window_ticks);
        }
        counter.close(tick);
        let start = rows.len();
        if self.ready_at.is_none_or(|ready| tick >= ready) {
            self.list_hot(tick, counter, rows);
        }
        self.next_row = (self.may_repeat() && rows.len() > start).then_some(tick + 1);
        if self.rule.remembers() {
            self.follow_episodes(tick, counter, rows, start);
        }
        if let Some(top) = self.rule.top {
            keep_leaders(rows, start, top);
        }
    }

    fn list_hot(&self, tick: Tick, counter: &mut dyn Counter, rows: &mut Vec<Alert>) {
        let (rule, start, mut bar) = (&self.rule, rows.len(), 0);
        // With a threshold of 1 every word is listed, so those that cannot lead are dropped as they come.
        let top = rule.top.filter(|_| rule.baseline_ticks == 0 && !rule.remembers()).unwrap_or(usize::MAX);
        counter.heavy(&mut |word, count| {
            if count >= bar {
                rows.push(Alert { tick, word: word.to_text(), state: State::Hot, count });
                if (rows.len() - start) / 4 > top {
                    keep_leaders(rows, start, top);
                    bar = rows[rows.len() - 1].count;
                }
            }
        });
        if rule.baseline_ticks > 0 {
            let is_cool = |row: &mut Alert| {
                let is_spike;
                (row.count, is_spike) = weigh(rule, tick, counter, &row.word);
                row.count < rule.floor || !is_spike
            };
            rows.extract_if(start.., is_cool).for_each(drop);
        }
    }

    /// `rows[start..]` are the words that reach the threshold, and become the rows that are due.
    fn follow_episodes(&mut self, tick: Tick, counter: &dyn Counter, rows: &mut Vec<Alert>, start: usize) {
        let Self { rule, hot, quiet_until, next_row, .. } = self;
        for row in &rows[start..] {
            hot.entry(row.word.clone()).or_insert(Episode { last_hot: tick, is_announced: false }).last_hot = tick;
        }
        hot.retain(|word, episode| {
            if episode.last_hot == tick {
                return true;
            }
            let (count, is_spike) = weigh(rule, tick, counter, word);
            let stays = rule.stay < rule.floor && count >= rule.stay && is_spike;
            if stays || (rule.emit == Emit::Changes && episode.is_announced) {
                rows.push(Alert {
                    tick,
                    word: word.clone(),
                    state: if stays { State::Hot } else { State::Cool },
                    count,
                });
            }
            stays
        });
        quiet_until.retain(|_, until| *until > tick);
        *next_row = None;
        let is_withheld = |row: &mut Alert| {
            let Some(episode) = hot.get_mut(&row.word) else { return false };
            if rule.emit == Emit::Changes && episode.is_announced {
                return true;
            }
            let quiet = quiet_until.get(&row.word).copied();
            if quiet.is_none() {
                episode.is_announced = true;
                quiet_until.extend((rule.cooldown_ticks > 1).then(|| (row.word.clone(), tick + rule.cooldown_ticks)));
            }
            let again = quiet.or((rule.emit == Emit::Ticks).then(|| tick + rule.cooldown_ticks.max(1)));
            *next_row = next_row.iter().copied().chain(again).min();
            quiet.is_some()
        };
        rows.extract_if(start.., is_withheld).for_each(drop);
    }

    pub fn save(&self, to: &mut Encoder) {
        to.put(&(self.next_row, &self.shifts));
        to.put(&self.hot.iter().map(|(word, episode)| (word.as_str(), episode.is_announced)).collect::<Vec<_>>());
        to.put(&self.quiet_until.iter().map(|(word, until)| (word.as_str(), until)).collect::<Vec<_>>());
    }

    pub fn restore(&mut self, from: &mut Decoder<'_>) -> Result<(), Damaged> {
        (self.next_row, self.shifts) = from.take()?;
        from.each(|from| {
            self.hot.insert(from.word()?.to_text(), Episode { last_hot: -1, is_announced: from.take()? });
            Ok(())
        })?;
        from.each(|from| {
            self.quiet_until.insert(from.word()?.to_text(), from.tick()?);
            Ok(())
        })
    }
}

/// A word's count in the window, and whether the rule about spikes lets it be hot.
fn weigh(rule: &Rule, tick: Tick, counter: &dyn Counter, word: &str) -> (u64, bool) {
    let word = Word::new(word.as_bytes());
    if rule.baseline_ticks == 0 {
        return (counter.estimate(word), true);
    }
    let edge = tick - rule.window_ticks;
    let [count, before] = [edge + 1..=tick, edge + 1 - rule.baseline_ticks..=edge]
        .map(|ticks| counter.range_sum(word, ticks).unwrap_or(0));
    (count, rule.is_spike(count, before))
}
