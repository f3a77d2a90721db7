//! The hot-word job in DBSP: dbsp-job INPUT THRESHOLD WINDOW_SECONDS OUTPUT.
//!
//! It reads native TSV with whole seconds in time order, and writes the rows of
//! `wordstorm watch --tokenizer classic --emit ticks --output tsv`, in no order within a second.
//! Each second is one transaction, which inserts that second's counts and retracts those that leave the window.

mod seconds;

use std::collections::VecDeque;
use std::error::Error;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::mpsc::sync_channel;

use dbsp::mimalloc::MiMalloc;
use dbsp::typed_batch::{IndexedZSetReader, SpineSnapshot};
use dbsp::utils::Tup2;
use dbsp::{DBData, OrdIndexedZSet, OutputHandle, RootCircuit, Runtime, ZSetHandle, ZWeight};
use foldhash::HashMap;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// The circuit's two ends for one type of word.
struct Counting<K: DBData> {
    input: ZSetHandle<K>,
    hot_changes: OutputHandle<SpineSnapshot<OrdIndexedZSet<K, ZWeight>>>,
}

impl<K: DBData> Clone for Counting<K> {
    fn clone(&self) -> Self {
        Self { input: self.input.clone(), hot_changes: self.hot_changes.clone() }
    }
}

impl<K: DBData> Counting<K> {
    fn new(circuit: &RootCircuit, threshold: ZWeight) -> Self {
        let (words, input) = circuit.add_input_zset::<K>();
        let hot = words.weighted_count().filter(move |(_, count)| *count >= threshold);
        Self { input, hot_changes: hot.accumulate_output() }
    }
}

/// What goes into the circuit and what has come out of it, for one type of word.
struct Window<K: DBData> {
    counting: Counting<K>,
    seconds: usize,
    retractions: VecDeque<Vec<Tup2<K, ZWeight>>>,
    hot: HashMap<K, ZWeight>,
}

impl<K: DBData> Window<K> {
    fn new(counting: Counting<K>, seconds: usize) -> Self {
        Self { counting, seconds, retractions: VecDeque::new(), hot: HashMap::default() }
    }

    fn slide(&mut self, mut counts: Vec<Tup2<K, ZWeight>>) {
        self.retractions.push_back(counts.iter().map(|Tup2(word, count)| Tup2(word.clone(), -count)).collect());
        if self.retractions.len() > self.seconds {
            counts.extend(self.retractions.pop_front().unwrap_or_default());
        }
        self.counting.input.append(&mut counts);
    }

    fn take_changes(&mut self) {
        for (word, count, weight) in self.counting.hot_changes.concat().consolidate().iter() {
            if weight > 0 {
                self.hot.insert(word, count);
            } else if self.hot.get(&word) == Some(&count) {
                self.hot.remove(&word);
            }
        }
    }
}

fn write_row(rows: &mut impl Write, second: u64, word: &str, count: ZWeight) -> std::io::Result<()> {
    writeln!(rows, "{second}\thot\t{}\t{count}", word.replace('\\', r"\\"))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [input, threshold, window, output] = &arguments[..] else {
        return Err("give INPUT THRESHOLD WINDOW_SECONDS OUTPUT".into());
    };
    let threshold = threshold.parse()?;
    let window = window.parse()?;
    let threads = std::thread::available_parallelism()?.get();
    // SAFETY: the benchmark's input does not change while it runs.
    let text = unsafe { memmap2::Mmap::map(&File::open(input)?)? };
    let seconds = &seconds::split(&text);
    let mut rows = BufWriter::new(File::create(output)?);

    // Keys of a fixed size sort and merge much faster than strings, so only long words are strings.
    let (mut circuit, (short, long)) = Runtime::init_circuit(threads, move |circuit| {
        Ok((Counting::<seconds::Packed>::new(circuit, threshold), Counting::<String>::new(circuit, threshold)))
    })?;
    let mut short = Window::new(short, window);
    let mut long = Window::new(long, window);

    std::thread::scope(|scope| {
        // The threads take the seconds in turn, and count the next ones while the circuit works.
        let start_counting = |first: usize| {
            let (sender, receiver) = sync_channel(1);
            let mut own = seconds.iter().skip(first).step_by(threads);
            let mut counter = seconds::Counter::default();
            scope.spawn(move || own.try_for_each(|(_, lines)| sender.send(counter.count(lines)).ok()));
            receiver
        };
        let counted: Vec<_> = (0..threads).map(start_counting).collect();
        for (&(second, _), counted) in seconds.iter().zip(counted.iter().cycle()) {
            let counts = counted.recv()?;
            short.slide(counts.short);
            long.slide(counts.long);
            circuit.transaction()?;
            short.take_changes();
            long.take_changes();
            for (word, &count) in &short.hot {
                write_row(&mut rows, second, &seconds::unpack(word), count)?;
            }
            for (word, &count) in &long.hot {
                write_row(&mut rows, second, word, count)?;
            }
        }
        rows.flush()?;
        // Freeing the state would only add to its time.
        std::process::exit(0)
    })
}
