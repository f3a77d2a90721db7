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
    /// The running sum after the last mark, kept here so that a push reads nothing from the block.
    pub after: u32,
}

impl Queue {
    #[inline(always)]
    pub fn place(self, marks: &[Mark], index: u32) -> usize {
        (self.head + index) as usize & (marks.len() - 1)
    }

    /// The count of the marks from `index` on.
    #[inline(always)]
    pub fn sum_from(self, marks: &[Mark], index: u32) -> u32 {
        if index == self.len { 0 } else { self.after.wrapping_sub(marks[self.place(marks, index)].before) }
    }

    /// How many marks are at least `age` ticks older than `now`.
    #[inline(always)]
    pub fn older_than(self, marks: &[Mark], now: u32, age: u32) -> u32 {
        let is_older = |index| now.wrapping_sub(marks[self.place(marks, index)].tick) >= age;
        let (mut low, mut left) = (0, self.len);
        while left > 1 {
            low += left / 2 * u32::from(is_older(low + left / 2));
            left -= left / 2;
        }
        low + u32::from(left == 1 && is_older(low))
    }

    /// Drops the marks that have left the window, and returns the count of the rest.
    #[inline(always)]
    pub fn expire(&mut self, marks: &[Mark], now: u32, window: u32) -> u32 {
        let gone = self.older_than(marks, now, window);
        (self.head, self.len) = (self.place(marks, gone) as u32, self.len - gone);
        self.sum_from(marks, 0)
    }

    /// There must be room. The tick's count is then added to `after`.
    #[inline(always)]
    pub fn push(&mut self, marks: &mut [Mark], tick: u32) {
        marks[self.place(marks, self.len)] = Mark { tick, before: self.after };
        self.len += 1;
    }
}
