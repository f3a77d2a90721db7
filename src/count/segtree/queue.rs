//! A rare word's history: a ring of the ticks in which it occurred, oldest first.

/// `before` is a running sum that wraps, so the count of any stretch is one subtraction.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub tick: u32,
    pub before: u32,
}

/// Which marks of a block are in use. The block's length is a power of two.
#[derive(Clone, Copy, Default)]
pub struct Queue {
    pub head: u32,
    pub len: u32,
}

impl Queue {
    #[inline(always)]
    pub fn place(self, marks: &[Mark], index: u32) -> usize {
        (self.head + index) as usize & (marks.len() - 1)
    }

    /// The count of the first `index` marks, where all of them hold `total`.
    #[inline(always)]
    pub fn sum_of_first(self, marks: &[Mark], index: u32, total: u32) -> u32 {
        let before = |index| marks[self.place(marks, index)].before;
        if index == self.len { total } else { before(index).wrapping_sub(before(0)) }
    }

    /// How many marks are at least `age` ticks older than `now`.
    pub fn older_than(self, marks: &[Mark], now: u32, age: u32) -> u32 {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = low.midpoint(high);
            if now.wrapping_sub(marks[self.place(marks, middle)].tick) >= age {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// Drops the marks that have left the window, and returns their count.
    #[inline(always)]
    pub fn expire(&mut self, marks: &[Mark], now: u32, window: u32, total: u32) -> u32 {
        let mut gone = 0;
        while gone < self.len && now.wrapping_sub(marks[self.place(marks, gone)].tick) >= window {
            gone += 1;
        }
        let removed = self.sum_of_first(marks, gone, total);
        *self = Self { head: self.place(marks, gone) as u32, len: self.len - gone };
        removed
    }

    /// There must be room. `total` does not include the new tick's count.
    #[inline(always)]
    pub fn push(&mut self, marks: &mut [Mark], tick: u32, total: u32) {
        let before = marks[self.place(marks, 0)].before.wrapping_add(total);
        marks[self.place(marks, self.len)] = Mark { tick, before };
        self.len += 1;
    }
}
