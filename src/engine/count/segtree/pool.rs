//! A pool of equal-sized blocks in one allocation. Calling the allocator for each word would cost more than counting
//! it.

use crate::engine::count::allocated;
use crate::engine::count::exact::extend_to;
use crate::support::simd::prefetch;

pub struct Pool<T> {
    block_len: usize,
    items: Vec<T>,
    free: Vec<u32>,
}

impl<T: Copy + Default> Pool<T> {
    pub fn new(block_len: usize) -> Self {
        Self { block_len, items: Vec::new(), free: Vec::new() }
    }

    pub fn block_bytes(&self) -> usize {
        self.block_len * size_of::<T>()
    }

    pub fn in_use(&self) -> usize {
        self.items.len() / self.block_len - self.free.len()
    }

    pub fn bytes(&self) -> usize {
        allocated(&self.items) + allocated(&self.free)
    }

    /// Returns a block that is not cleared: it holds whatever its last user left in it.
    #[inline]
    pub fn allocate(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| {
            let len = self.items.len();
            extend_to(&mut self.items, len + self.block_len);
            (len / self.block_len) as u32
        })
    }

    #[inline]
    pub fn release(&mut self, block: u32) {
        self.free.push(block);
        if self.free.len() * self.block_len == self.items.len() {
            *self = Self::new(self.block_len);
        }
    }

    #[inline(always)]
    pub fn get(&self, block: u32) -> &[T] {
        &self.items[block as usize * self.block_len..][..self.block_len]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, block: u32) -> &mut [T] {
        &mut self.items[block as usize * self.block_len..][..self.block_len]
    }

    #[inline(always)]
    pub fn prefetch(&self, block: u32, offset: usize) {
        prefetch(&self.items, block as usize * self.block_len + offset);
    }
}
