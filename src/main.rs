//! The `wordstorm` command.

/// The counters grow in many small steps on many threads. With the system's allocator, the page
/// faults and copies of that growth took a tenth of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    wordstorm::main()
}
