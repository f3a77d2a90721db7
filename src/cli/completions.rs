//! `wordstorm completions`.

use clap::Args;
use clap_complete::Shell;

use super::{Exit, console};
use crate::support::error::Result;

/// Print a script that completes commands and flags in your shell
#[derive(Args)]
#[command(after_help = "Example:\n  source <(wordstorm completions bash)")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn execute(self, mut command: clap::Command) -> Result<Exit> {
        // The generator would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "wordstorm", &mut script);
        console::print(&String::from_utf8_lossy(&script)).map(|()| Exit::Done)
    }
}
