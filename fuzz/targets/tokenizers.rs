//! Each tokeniser on each instruction set finds the words of the regular expressions that define it.

#![no_main]

use std::cell::RefCell;

use wordstorm::unstable::{Isa, PlainTokenizer, Splitter, Tokenizer};

fn pair(&tokenizer: &Tokenizer) -> (PlainTokenizer, Vec<Splitter>) {
    let splitters = Isa::available().into_iter().map(|isa| Splitter::new(tokenizer, isa, None));
    (PlainTokenizer::new(tokenizer, ""), splitters.collect())
}

thread_local! {
    static PAIRS: RefCell<Vec<(PlainTokenizer, Vec<Splitter>)>> = RefCell::new(Tokenizer::ALL.iter().map(pair).collect());
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    PAIRS.with_borrow_mut(|pairs| {
        for (plain, splitters) in pairs {
            let mut expected = plain.words(&text);
            expected.sort();
            for splitter in splitters {
                let mut found = splitter.words_of(&text);
                found.sort();
                assert_eq!(found, expected);
            }
        }
    });
});
