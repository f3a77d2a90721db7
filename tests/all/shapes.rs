//! Lines that are read by their shapes give what the full parsers give.

mod reading;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use reading::{LOGS, Log};

/// What damages a line, or makes it unusual.
const ODD: [&str; 36] = [
    "", " ", "\t", "\r", "\n", "\0", "\"", "\\", "\\n", "\\u00e9", "\\\"", ",", ":", "=", "-", "{", "}", "[", "]", "0",
    "7", ".", ".250", "e", "E5", "null", "%20", "%", "?", "/", "#", "#012", "é", "\x1b[0m", "<", " - ",
];

/// The shapes in use change every few hundred lines, and a fifth of the lines are altered.
fn text_of(log: &Log, random: &mut Random) -> String {
    let mut text = log.start();
    for _ in 0..4 {
        let in_use = [0; 3].map(|_| *log.lines.choose(random).unwrap());
        for _ in 0..400 {
            let second = format!("{:02}", random.random_range(20..23));
            let mut line = in_use.choose(random).unwrap().replace(":20", &format!(":{second}"));
            if random.random_ratio(1, 5) {
                let place = random.random_range(0..=line.len());
                let end = line.len().min(place + random.random_range(0..3));
                line.replace_range(place..end, ODD.choose(random).unwrap());
            }
            text.extend([&line, "\n"]);
        }
    }
    text
}

#[test]
fn shapes_that_change_and_lines_that_are_damaged_read_as_in_the_full_parsers() {
    let seeds = std::env::var("SHAPE_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    for (seed, log) in itertools::iproduct!(0..seeds, &LOGS) {
        let mut random = Random::seed_from_u64(seed);
        for choice in log.choices {
            let records = log.assert_shapes_change_nothing(text_of(log, &mut random).as_bytes(), choice);
            assert!(records > 500, "{records} records of {} with {choice:?}", log.format);
        }
    }
}
