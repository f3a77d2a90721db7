//! In every format, the records are the same wherever the reads fall.

#![no_main]

use std::path::Path;
use std::sync::Arc;

use wordstorm::unstable::*;

/// Each record's time and text, and how many were malformed.
fn read(path: &Path, read_size: usize) -> Result<(Vec<(Tick, Vec<u8>)>, u64)> {
    let input = Input::open(&[path.to_owned()], InputOptions { read_size, ..Default::default() })?;
    let stamps = if input.has_times() { Stamps::Own } else { Stamps::Rate("1".parse().unwrap()) };
    let timing = Timing { stamps, ..Timing::AS_GIVEN };
    let (sequencer, mut found) = (Sequencer::new(timing, Arc::new(drop)), Vec::new());
    Reader::new(Isa::best()).read_all(&input.feed()?, &sequencer, |records| {
        found.extend(records.rows().map(|row| (row.tick, row.text().to_vec())));
    })?;
    found.sort();
    Ok((found, sequencer.finish()?.malformed))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[format, size], content)) = bytes.split_first_chunk() else { return };
    let file =
        tempfile::NamedTempFile::with_suffix([".csv", ".tsv", ".jsonl", ".log"][usize::from(format % 4)]).unwrap();
    std::fs::write(&file, content).unwrap();
    let [whole, pieces] = [4096, 1 + usize::from(size % 32)].map(|read_size| match read(file.path(), read_size) {
        Err(Error::Panic(message)) => panic!("{message}"),
        outcome => outcome.ok(),
    });
    assert_eq!(whole, pieces);
});
