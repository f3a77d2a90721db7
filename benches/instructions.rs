//! Instruction counts for the single-threaded kernels. `scripts/instructions` runs them.

mod fixtures;

use std::hint::black_box;

use gungraun::{library_benchmark, library_benchmark_group, main};
use wordstorm::unstable::*;

const TWEETS: u64 = 20_000;

fn with_text(tokenizer: &str) -> (Splitter, fixtures::Texts) {
    (Splitter::new(tokenizer.parse().unwrap(), Isa::best(), None), fixtures::texts(TWEETS))
}

#[library_benchmark]
#[benches::each(iter = Tokenizer::ALL.iter().map(|tokenizer| tokenizer.name()), setup = with_text)]
fn tokenizer((mut splitter, texts): (Splitter, fixtures::Texts)) -> usize {
    black_box(fixtures::tokenise(&mut splitter, &texts))
}

fn with_ticks(algorithm: &Algorithm) -> (Box<dyn Counter>, Batch) {
    (fixtures::counter(algorithm), fixtures::ticks(TWEETS))
}

#[library_benchmark]
#[benches::each(iter = ALGORITHMS.iter(), setup = with_ticks)]
fn counter((counter, ticks): (Box<dyn Counter>, Batch)) -> u64 {
    black_box(fixtures::count(counter, &ticks))
}

library_benchmark_group!(name = kernels, benchmarks = [tokenizer, counter]);
main!(library_benchmark_groups = kernels);
