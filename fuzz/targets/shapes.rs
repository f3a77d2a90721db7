//! Lines that are read by their shapes give what the full parsers give, also when the shapes change.

#![no_main]

#[path = "../../tests/all/shapes/reading.rs"]
mod reading;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&[log, choice], edits)) = bytes.split_first_chunk() else { return };
    let log = &reading::LOGS[usize::from(log) % reading::LOGS.len()];
    // An edit is a line to start from, a place in it, how many bytes to take out there, and what to put in.
    let mut lines = Vec::new();
    for edit in edits.split(|&byte| byte == 0xFF).take(8) {
        let Some((&[line, place, removed], added)) = edit.split_first_chunk() else { continue };
        let line = log.lines[usize::from(line) % log.lines.len()].as_bytes();
        let (before, after) = line.split_at(usize::from(place) % (line.len() + 1));
        let after = after.get(usize::from(removed)..).unwrap_or_default();
        lines.extend([line, b"\n", before, added, after, b"\n"].concat());
    }
    // The lines come often enough for their own shapes to be learned too.
    let text = [log.start().into_bytes(), lines.repeat(60)].concat();
    log.assert_shapes_change_nothing(&text, log.choices[usize::from(choice) % log.choices.len()]);
});
