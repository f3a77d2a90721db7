//! One word's window, in the smallest form that holds it: a single tick, a queue of ticks, or a tree.

use std::ops::Range;

use super::pool::Pool;
use super::queue::{Mark, Queue};
use super::tree::{Shape, Sum};
use crate::count::allocated;
use crate::time::Tick;

const SMALLEST_QUEUE: usize = 4;

#[derive(Clone, Copy, Default, PartialEq, Debug)]
enum Form {
    #[default]
    Empty,
    /// The whole total is in the tick `last_seen`.
    Single,
    /// In the queue pool with this index.
    Sparse(u8),
    Tree,
    /// For a total that does not fit 32 bits.
    WideTree,
}

/// Ticks are kept as their low 32 bits, and compared by subtraction.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct History {
    /// At least the count in the window, and just that after [`Histories::advance`].
    pub total: u64,
    pub last_seen: u32,
    block: u32,
    /// A tree has no queue, and keeps in `queue.after` the tick that it was last updated to.
    queue: Queue,
    form: Form,
    pub is_listed: bool,
}

impl History {
    fn updated(&mut self) -> &mut u32 {
        &mut self.queue.after
    }

    pub fn is_empty(&self) -> bool {
        self.form == Form::Empty
    }
}

/// A tick, with its place in the circular array.
#[derive(Clone, Copy)]
pub struct Moment {
    tick: u32,
    leaf: u32,
}

/// The memory behind all of a shard's histories.
pub struct Histories {
    window: u32,
    shape: Shape,
    /// Each twice the size of the one before, and all smaller than a tree.
    queues: Vec<Pool<Mark>>,
    trees: Pool<u32>,
    wide_trees: Pool<u64>,
}

impl Histories {
    pub fn new(window: u32) -> Self {
        let shape = Shape::new(window as usize);
        let (trees, wide_trees) = (Pool::new(shape.len()), Pool::new(shape.len()));
        let queues = (0..).map(|size| Pool::new(SMALLEST_QUEUE << size));
        let queues = queues.take_while(|pool| pool.block_bytes() < trees.block_bytes()).collect();
        Self { window, shape, queues, trees, wide_trees }
    }

    pub fn trees(&self) -> usize {
        self.trees.in_use() + self.wide_trees.in_use()
    }

    pub fn bytes(&self) -> usize {
        let queues = allocated(&self.queues) + self.queues.iter().map(Pool::bytes).sum::<usize>();
        queues + self.trees.bytes() + self.wide_trees.bytes()
    }

    pub fn moment(&self, tick: Tick) -> Moment {
        Moment { tick: tick as u32, leaf: tick.rem_euclid(self.window.into()) as u32 }
    }

    #[inline(always)]
    pub fn prefetch(&self, word: &History, now: Moment) {
        match word.form {
            Form::Sparse(size) => {
                let (pool, last) = (&self.queues[usize::from(size)], (SMALLEST_QUEUE << size) - 1);
                pool.prefetch(word.block, (word.queue.head + word.queue.len) as usize & last);
            }
            Form::Tree => {
                self.trees.prefetch(word.block, now.leaf as usize);
                self.trees.prefetch(word.block, self.shape.len() - 1);
            }
            _ => {}
        }
    }

    pub fn clear(&mut self, word: &mut History) {
        self.give_back(word);
        *word = History { is_listed: word.is_listed, ..History::default() };
    }

    fn give_back(&mut self, word: &History) {
        match word.form {
            Form::Empty | Form::Single => {}
            Form::Sparse(size) => self.queues[usize::from(size)].give_back(word.block),
            Form::Tree => self.trees.give_back(word.block),
            Form::WideTree => self.wide_trees.give_back(word.block),
        }
    }

    /// Slides the window to end at `now`. The word must have occurred within it.
    #[inline]
    pub fn advance(&mut self, word: &mut History, now: Moment) {
        match word.form {
            Form::Empty | Form::Single => {}
            Form::Sparse(size) => {
                word.total =
                    word.queue.expire(self.queues[usize::from(size)].get(word.block), now.tick, self.window).into()
            }
            Form::Tree | Form::WideTree => {
                // The leaves of the ticks that passed still hold the ticks one window before them.
                let passed = now.tick.wrapping_sub(std::mem::replace(word.updated(), now.tick));
                for stale in leaves(self.window, now.leaf, 0..passed).into_iter().filter(|stale| !stale.is_empty()) {
                    word.total -= match word.form {
                        Form::Tree => self.shape.reset(self.trees.get_mut(word.block), stale),
                        _ => self.shape.reset(self.wide_trees.get_mut(word.block), stale),
                    };
                }
            }
        }
    }

    #[inline(always)]
    pub fn add(&mut self, word: &mut History, now: Moment, count: u32) {
        let fits = word.total + u64::from(count) <= u32::MAX.into();
        match word.form {
            // A common word occurs in every tick, and then one pass both resets and adds.
            Form::Tree if fits && now.tick.wrapping_sub(word.queue.after) == 1 => {
                word.total -= self.shape.add(self.trees.get_mut(word.block), now.leaf as usize, count, true);
                *word.updated() = now.tick;
            }
            // Old marks stay until the queue is full, which saves a look at its other end.
            Form::Sparse(size)
                if fits && word.last_seen != now.tick && (word.queue.len as usize) < SMALLEST_QUEUE << size =>
            {
                word.queue.push(self.queues[usize::from(size)].get_mut(word.block), now.tick);
                word.queue.after = word.queue.after.wrapping_add(count);
            }
            Form::Empty => word.form = Form::Single,
            _ => self.advance_and_add(word, now, count),
        }
        word.total += u64::from(count);
        word.last_seen = now.tick;
    }

    fn advance_and_add(&mut self, word: &mut History, now: Moment, count: u32) {
        self.advance(word, now);
        let (fits, is_new_tick) = (word.total + u64::from(count) <= u32::MAX.into(), word.last_seen != now.tick);
        let is_full = match word.form {
            Form::Single => is_new_tick,
            Form::Sparse(size) => is_new_tick && word.queue.len as usize == SMALLEST_QUEUE << size,
            _ => false,
        };
        if is_full || (!fits && word.form != Form::WideTree) {
            self.promote(word, now, fits);
        }
        match word.form {
            Form::Empty | Form::Single => {}
            Form::Sparse(size) => {
                if is_new_tick {
                    word.queue.push(self.queues[usize::from(size)].get_mut(word.block), now.tick);
                }
                word.queue.after = word.queue.after.wrapping_add(count);
            }
            Form::Tree => _ = self.shape.add(self.trees.get_mut(word.block), now.leaf as usize, count, false),
            Form::WideTree => {
                _ = self.shape.add(self.wide_trees.get_mut(word.block), now.leaf as usize, count.into(), false)
            }
        }
    }

    /// Moves a word that is up to date into the next larger form.
    fn promote(&mut self, word: &mut History, now: Moment, fits: bool) {
        let old = *word;
        let size = if let Form::Sparse(size) = old.form { size + 1 } else { 0 };
        if fits && usize::from(size) < self.queues.len() {
            let (smaller, larger) = self.queues.split_at_mut(size.into());
            (word.form, word.block) = (Form::Sparse(size), larger[0].take());
            let marks = larger[0].get_mut(word.block);
            match smaller.last().map(|pool| pool.get(old.block).split_at(old.queue.head as usize)) {
                None => {
                    (marks[0], word.queue) =
                        (Mark { tick: old.last_seen, before: 0 }, Queue { head: 0, len: 1, after: old.total as u32 })
                }
                Some((newer, older)) => {
                    marks.iter_mut().zip(older.iter().chain(newer)).for_each(|(to, from)| *to = *from);
                    word.queue.head = 0;
                }
            }
        } else {
            let counts = self.counts_by_leaf(&old, now);
            *word.updated() = now.tick;
            (word.form, word.block) = match fits {
                true => (Form::Tree, plant(&self.shape, &mut self.trees, &counts)),
                false => (Form::WideTree, plant(&self.shape, &mut self.wide_trees, &counts)),
            };
        }
        self.give_back(&old);
    }

    fn counts_by_leaf(&self, word: &History, now: Moment) -> Vec<(usize, u32)> {
        let leaf = |tick: u32| ((now.leaf + self.window - now.tick.wrapping_sub(tick)) % self.window) as usize;
        match word.form {
            Form::Sparse(size) => {
                let (queue, marks) = (word.queue, self.queues[usize::from(size)].get(word.block));
                let sum = |index| queue.sum_from(marks, index);
                (0..queue.len)
                    .map(|index| (leaf(marks[queue.place(marks, index)].tick), sum(index) - sum(index + 1)))
                    .collect()
            }
            Form::Tree => {
                let held = |leaf| self.shape.sum(self.trees.get(word.block), leaf..leaf + 1) as u32;
                (0..self.window as usize).map(|leaf| (leaf, held(leaf))).collect()
            }
            _ => vec![(leaf(word.last_seen), word.total as u32)],
        }
    }

    /// Visits the word's counts in the window, each with its age at `now`.
    #[inline(always)]
    pub fn each(&self, word: &History, now: Moment, mut visit: impl FnMut(u32, u64)) {
        let mut at_leaf = |leaf: usize, count| {
            let age = now.leaf.checked_sub(leaf as u32).unwrap_or(now.leaf + self.window - leaf as u32);
            if age >= now.tick.wrapping_sub(word.queue.after) {
                visit(age, count);
            }
        };
        match word.form {
            Form::Empty => {}
            Form::Tree => self.shape.each(self.trees.get(word.block), self.window as usize, &mut at_leaf),
            Form::WideTree => self.shape.each(self.wide_trees.get(word.block), self.window as usize, &mut at_leaf),
            Form::Single => visit(now.tick.wrapping_sub(word.last_seen), word.total),
            Form::Sparse(size) => {
                let (queue, marks) = (word.queue, self.queues[usize::from(size)].get(word.block));
                for index in queue.older_than(marks, now.tick, self.window)..queue.len {
                    let count = queue.sum_from(marks, index) - queue.sum_from(marks, index + 1);
                    visit(now.tick.wrapping_sub(marks[queue.place(marks, index)].tick), count.into());
                }
            }
        }
    }

    /// The count in the ticks whose age at `now` is in `ages`, which lie within the window.
    pub fn sum(&self, word: &History, now: Moment, ages: Range<u32>) -> u64 {
        // Leaves newer than the last update still hold old ticks, so they are left out.
        let known = || leaves(self.window, now.leaf, ages.start.max(now.tick.wrapping_sub(word.queue.after))..ages.end);
        match word.form {
            Form::Empty => 0,
            Form::Single => word.total * u64::from(ages.contains(&now.tick.wrapping_sub(word.last_seen))),
            Form::Sparse(size) => {
                let (queue, marks) = (word.queue, self.queues[usize::from(size)].get(word.block));
                let younger_than = |age| queue.sum_from(marks, queue.older_than(marks, now.tick, age));
                (younger_than(ages.end) - younger_than(ages.start)).into()
            }
            Form::Tree => known().map(|part| self.shape.sum(self.trees.get(word.block), part)).iter().sum(),
            Form::WideTree => known().map(|part| self.shape.sum(self.wide_trees.get(word.block), part)).iter().sum(),
        }
    }
}

/// The leaves of the ticks with these ages, in two ranges because the array is circular.
#[inline(always)]
fn leaves(window: u32, newest: u32, ages: Range<u32>) -> [Range<usize>; 2] {
    if ages.is_empty() {
        return [0..0, 0..0];
    }
    let (window, next) = (window as usize, (newest + 1 + window) as usize);
    let (start, end) = (next - ages.end as usize, next - ages.start as usize);
    [start.min(window)..end.min(window), start.saturating_sub(window)..end.saturating_sub(window)]
}

fn plant<S: Sum>(shape: &Shape, pool: &mut Pool<S>, counts: &[(usize, u32)]) -> u32 {
    let block = pool.take();
    let nodes = pool.get_mut(block);
    shape.clear(nodes);
    for &(leaf, count) in counts {
        shape.add(nodes, leaf, count.into(), false);
    }
    block
}
