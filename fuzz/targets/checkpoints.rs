//! Saved state with some bytes changed, and a checksum that hides it, is refused or can be used.

#![no_main]

use wordstorm::unstable::*;

fn shard(algorithm: &Algorithm) -> Shard {
    let sizing = Sizing::Memory(64 << 10);
    let max_bytes = u64::MAX;
    let spec = Spec {
        window_ticks: 4,
        open_ticks: 2,
        floor: 2,
        sizing,
        is_default_size: false,
        depth: None,
        max_bytes,
        confidence: 0.95,
        seed: 1,
    };
    let rule =
        Rule::new(Alerting::default(), Threshold::of_count(2), Window { tick: Micros(1), ticks: 4 }, None).unwrap();
    Shard::new(algorithm.counters(&spec, Some(1)).unwrap().remove(0), 2, rule)
}

fn add_words(shard: &mut Shard, tick: Tick, meter: &Meter) {
    let mut batch = Batch::default();
    for (count, word) in (1..).zip(["a", "b", "a word too long to be packed"]) {
        batch.push(Word::new(word.as_bytes()), count);
    }
    batch.seal(tick);
    shard.add(&batch, meter);
}

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<(u16, u8, bool)>, &[u8])| {
    let (choice, edits, file) = input;
    let _ = unseal(&[b"wordstorm checkpoint\n\x01\0\0\0", file].concat());

    let (algorithm, meter) = (&ALGORITHMS[usize::from(choice) % ALGORITHMS.len()], Meter::default());
    let (mut original, mut saved, mut rows) = (shard(algorithm), Encoder::default(), Vec::new());
    [10, 11, 12, 13, 20].into_iter().for_each(|tick| add_words(&mut original, tick, &meter));
    original.close_before(13, Some(10), &mut rows, &meter);
    original.save(&mut saved);
    for (place, byte, inserts) in edits {
        let place = usize::from(place) % saved.0.len();
        saved.0.splice(place..place + usize::from(!inserts), [byte]);
    }

    let mut restored = shard(algorithm);
    if restored.restore(&mut Decoder(&saved.0), &meter).is_ok() {
        restored.close_before(1 << 59, Some(10), &mut rows, &meter);
    }
});
