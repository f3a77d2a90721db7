//! A mixing step for hashes and seeds.

/// Multiplies, and mixes both halves of the product.
#[inline(always)]
pub fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}
