//! Runs the binary in a scratch folder.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_wordstorm");

pub struct Scratch(tempfile::TempDir);

#[derive(Debug)]
pub struct Finished {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Finished {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.err);
        self
    }

    /// Exit status 2, and a last line that holds `cause`.
    #[track_caller]
    pub fn refused(self, cause: &str) -> Self {
        let last = self.err.lines().last().unwrap_or_default();
        assert!(
            self.code == Some(2) && last.starts_with("wordstorm: error: ") && last.contains(cause),
            "wanted {cause:?}: {self:?}"
        );
        self
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// `line` is split on spaces, and `·` then stands for a space.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(self.0.path()).env_remove("GITHUB_STEP_SUMMARY");
        command.args(line.split_whitespace().map(|argument| argument.replace('·', " ")));
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: impl Into<Vec<u8>>) -> Finished {
        let mut command = assert_cmd::Command::from_std(self.command(line));
        let output = command.write_stdin(input).timeout(Duration::from_secs(300)).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// `read`, `counted`, `late` and `malformed` from `summary.json`.
    pub fn fates(&self) -> [u64; 4] {
        let summary = self.json("summary.json");
        ["read", "counted", "late", "malformed"].map(|key| summary[key].as_u64().unwrap())
    }
}

/// Waits until a process is gone, or is only waiting to be reaped.
pub fn assert_ends(pid: &str) {
    let is_running = || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
        state.trim_ascii().first().is_some_and(|state| *state != b'Z')
    };
    eventually(&format!("process {pid} ends"), || !is_running());
}

/// The limit only keeps a broken test from hanging.
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(name: &str, pid: u32) {
    assert!(Command::new("kill").args(["-s", name, &pid.to_string()]).status().unwrap().success());
}

/// Chromium does not start as root with its sandbox on.
pub fn chromium_flags() -> Vec<&'static str> {
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
        --disable-component-update --disable-sync";
    flags.split(' ').chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")).collect()
}
