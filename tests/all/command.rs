//! Runs the binary in a scratch folder.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_wordstorm");

/// Only a test that fails waits this long. Under an emulator, some that pass take minutes.
const PATIENCE: Duration = Duration::from_secs(600);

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

    /// Asserts exit status 2, and that the last line of standard error is an error that contains `cause`.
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

    /// Another process writes the executable. If this one did, a child that another test was starting could inherit
    /// the open file, and running the script would fail with "Text file busy".
    pub fn write_script(&self, name: &str, body: &str) {
        self.write("script.source", format!("#!/bin/sh\n{body}\n"));
        let paths = [self.path("script.source"), self.path(name)];
        assert!(Command::new("install").args(["-m", "755"]).args(paths).status().unwrap().success());
    }

    /// The size of a file that a running process writes, which is 0 until the file exists.
    pub fn size(&self, name: &str) -> u64 {
        self.path(name).metadata().map_or(0, |metadata| metadata.len())
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// The cells of a CSV file under one heading.
    pub fn column(&self, name: &str, heading: &str) -> Vec<String> {
        let mut reader = csv::Reader::from_path(self.path(name)).unwrap();
        let place = reader.headers().unwrap().iter().position(|found| found == heading).expect(heading);
        reader.records().map(|row| row.unwrap()[place].to_owned()).collect()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// The contenders' results in a result file. There is at least one, so a loop over them checks something.
    #[track_caller]
    pub fn results(&self, name: &str) -> Vec<Value> {
        let results = self.json(name)["results"].as_array().unwrap().clone();
        assert!(!results.is_empty(), "{name} has no results");
        results
    }

    /// `line` is split into arguments at spaces. Write `·` for a space inside an argument.
    pub fn command(&self, line: &str) -> Command {
        self.command_of(Path::new(BINARY), line)
    }

    fn command_of(&self, program: &Path, line: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("GITHUB_STEP_SUMMARY").env_remove("COLUMNS");
        command.args(line.split_whitespace().map(|argument| argument.replace('·', " ")));
        command
    }

    /// Starts the binary with pipes for its input and output, and discards its messages.
    pub fn spawn(&self, line: &str) -> Child {
        self.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
    }

    pub fn run(&self, line: &str) -> Finished {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: impl Into<Vec<u8>>) -> Finished {
        finish(self.command(line), input)
    }

    /// `cargo test` builds the examples beside the binary.
    pub fn run_example(&self, name: &str, line: &str) -> Finished {
        finish(self.command_of(&Path::new(BINARY).with_file_name("examples").join(name), line), "")
    }

    /// Runs a line as a user would type it, with `wordstorm` on the path and temporary files in the folder `tmp`.
    pub fn shell(&self, line: &str) -> Finished {
        finish(self.shell_command(line), "")
    }

    pub fn shell_command(&self, line: &str) -> Command {
        let folder = Path::new(BINARY).parent().unwrap().display();
        let mut command = self.command_of(Path::new("sh"), "-ec");
        let path = std::env::var("PATH").unwrap();
        std::fs::create_dir_all(self.path("tmp")).unwrap();
        command.arg(line).env("PATH", format!("{folder}:{path}")).env("TMPDIR", self.path("tmp"));
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.org");
        }
        command
    }

    /// A repository on the branch `main`, in which git ignores `tmp` and result files.
    pub fn repository() -> Self {
        let scratch = Self::new();
        scratch.write(".gitignore", "tmp\n*.json\n").shell("git init -q -b main").ok();
        scratch
    }

    /// Commits every file, and gives the hash.
    pub fn commit(&self) -> String {
        self.shell("git add -A; git commit -q --allow-empty -m step; git rev-parse HEAD").ok().out.trim().to_owned()
    }

    /// Asserts that a repository has no worktree but its own, and that no temporary file is left.
    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!(self.shell("git worktree list | wc -l; ls -A tmp").ok().out.trim(), "1");
    }

    /// `read`, `counted`, `late` and `malformed` from `summary.json`.
    pub fn record_counts(&self) -> [u64; 4] {
        let summary = self.json("summary.json");
        ["read", "counted", "late", "malformed"].map(|key| summary[key].as_u64().unwrap())
    }
}

fn finish(command: Command, input: impl Into<Vec<u8>>) -> Finished {
    let mut command = assert_cmd::Command::from_std(command);
    let output = command.write_stdin(input).timeout(Duration::from_secs(300)).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

/// Panics if the value is missing. Comparing `Option`s or `Value`s instead would let `None < Some(_)` or
/// `null == null` pass.
#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().expect("a number")
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text}");
    }
}

/// The letter that `ps` gives for the state of a process, or `None` if there is no such process.
pub fn process_state(pid: i32) -> Option<u8> {
    let state = Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().copied()
}

/// Waits until a process is gone, or is only waiting to be reaped.
pub fn assert_ends(pid: i32) {
    wait_until(&format!("process {pid} ends"), || matches!(process_state(pid), None | Some(b'Z')));
}

/// Waits for the end of each process whose id is a line of `pids`.
pub fn assert_all_end(pids: &str) {
    assert!(!pids.is_empty(), "no process wrote its id");
    pids.lines().for_each(|pid| assert_ends(pid.parse().unwrap()));
}

/// Waits for a running process to bring something about. The time limit only keeps a broken test from hanging.
///
/// `holds` only looks. It must not run the command under test again, or a command that is mostly wrong would pass.
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Checks the cases side by side. It is for those that spend their time waiting for the clock.
pub fn at_once<Case: Send>(cases: impl IntoIterator<Item = Case>, check: impl Fn(Case) + Sync) {
    let check = &check;
    std::thread::scope(|scope| {
        for case in cases {
            scope.spawn(move || check(case));
        }
    });
}

/// The present Unix time. The clock closes ticks only of a stream that is recent.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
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
