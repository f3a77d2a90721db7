//! Runs the engine inside a program that makes its own events: `cargo run --example embed`.

use std::error::Error;
use std::io::Write;
use std::time::UNIX_EPOCH;

fn main() -> Result<(), Box<dyn Error>> {
    let (stream, mut events) = std::io::pipe()?;
    let source = std::thread::spawn(move || {
        (0..60).try_for_each(|second| {
            let status = if (20..25).contains(&second) { "timeout" } else { "ok" };
            writeln!(events, "{second}\t{status}")
        })
    });

    let watcher = wordstorm::Watcher::new(4).set("window", "10s")?.set("tokenizer", "key")?;
    let summary = watcher.read(stream, |alert| {
        let second = alert.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        println!("{second}s: {} is {} at {}", alert.word, if alert.is_hot { "hot" } else { "cool" }, alert.count);
    })?;
    println!("{} events", summary.counted);
    Ok(source.join().expect("the source does not panic")?)
}
