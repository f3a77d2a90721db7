//! The `wordstorm` command.

fn main() -> std::process::ExitCode {
    wordstorm::main()
}
