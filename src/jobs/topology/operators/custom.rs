//! `CUSTOM`: runs the user's program, which answers each line of JSON with one line of JSON.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use serde_json::{Value, json};

use super::logic::{Collector, Failure, Logic};
use crate::jobs::topology::graph::{Graph, ReplicaId};
use crate::jobs::topology::tuple::{FIELD_SEPARATOR, Tuple};
use crate::jobs::topology::wire::{KEY_VARIABLE, Report};
use crate::support::error::excerpt;
use crate::support::snapshot::{Decoder, Encoder};
use crate::support::sync::lock;

const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESPONSE_BYTES: u64 = 1 << 30;

static PROGRAMS: Mutex<Vec<Child>> = Mutex::new(Vec::new());

/// Called before a restart, so that no program of the old generation runs alongside one of the new.
pub fn kill_programs() {
    for mut program in lock(&PROGRAMS).drain(..) {
        let _ = program.kill().and_then(|()| program.wait());
    }
}

pub struct Custom {
    operator: usize,
    name: String,
    requests: Sender<String>,
    responses: Receiver<Vec<u8>>,
    /// Delivers the last line of the program's standard error, once that has closed.
    last_error: Receiver<String>,
}

fn lines_of(from: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut from = BufReader::new(from);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        from.by_ref().take(MAX_RESPONSE_BYTES).read_until(b'\n', &mut line).is_ok_and(|len| len > 0).then_some(line)
    })
}

impl Custom {
    pub fn start(graph: &Graph, (operator, replica): ReplicaId, spec: &[String; 3]) -> Result<Self, Failure> {
        let [program, class, method] = spec;
        let (name, mut command) = (graph.operators[operator].name.clone(), Command::new(program));
        command.args([class, method]).current_dir(&graph.folder).env_remove(KEY_VARIABLE);
        command.env("WORDSTORM_OPERATOR", &name).env("WORDSTORM_REPLICA", replica.to_string());
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            started.map_err(|error| Report::Fatal(format!("{name}: {program} cannot be started: {error}")))?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut input), Some(output), Some(errors)) = pipes else { unreachable!("all three are piped") };
        lock(&PROGRAMS).push(child);
        let (requests, to_write) = unbounded::<String>();
        let (response_sender, responses) = unbounded();
        let (last_error_sender, last_error) = unbounded();
        // Each pipe has its own thread, so that a program that hangs cannot block the worker.
        std::thread::spawn(move || to_write.iter().try_for_each(|lines| input.write_all(lines.as_bytes())));
        std::thread::spawn(move || lines_of(output).try_for_each(|line| response_sender.send(line)));
        std::thread::spawn(move || {
            let last = lines_of(errors).filter(|line| !line.trim_ascii().is_empty()).last().unwrap_or_default();
            last_error_sender.send(crate::harness::last_line(&String::from_utf8_lossy(&last)))
        });
        Ok(Self { operator, name: format!("{name}'s program {program}"), requests, responses, last_error })
    }

    fn failure(&self, what: impl std::fmt::Display) -> Failure {
        Report::ProgramFailed(self.operator, format!("{} {what}", self.name)).into()
    }

    fn send(&self, requests: impl IntoIterator<Item = Value>) {
        // If the program has exited, reading its response reports that.
        let _ = self.requests.send(requests.into_iter().map(|request| format!("{request}\n")).collect());
    }

    fn receive<T: serde::de::DeserializeOwned>(&self, expected: &str) -> Result<T, Failure> {
        match self.responses.recv_timeout(RESPONSE_TIMEOUT) {
            Ok(line) => serde_json::from_slice(&line)
                .map_err(|_| self.failure(format_args!("answered {}, not {expected}", excerpt(line.trim_ascii())))),
            Err(RecvTimeoutError::Timeout) => {
                Err(self.failure(format_args!("gave no answer for {RESPONSE_TIMEOUT:?}: does it flush each line?")))
            }
            Err(_) => Err(self.failure(format_args!(
                "ended{}",
                self.last_error.recv_timeout(Duration::from_secs(2)).unwrap_or_default()
            ))),
        }
    }

    fn exchange(&self, request: Value) -> Result<Value, Failure> {
        self.send([request]);
        self.receive("a line of JSON")
    }
}

impl Logic for Custom {
    fn process(&mut self, tuples: &[Tuple<'_>], collector: &mut dyn Collector) -> Result<(), Failure> {
        self.send(tuples.iter().map(|tuple| {
            let fields: Vec<_> = tuple.fields().map(String::from_utf8_lossy).collect();
            json!({ "id": format!("{:016x}", tuple.id), "tuple": fields })
        }));
        for tuple in tuples {
            for (index, fields) in (0..).zip(self.receive::<Vec<Vec<Value>>>("a list of tuples")?) {
                let bytes = |field: &Value| field.as_str().map_or(field.to_string(), str::to_owned).into_bytes();
                let fields: Vec<_> = fields.iter().map(bytes).collect();
                collector.emit(tuple.id, index, &fields.join(&FIELD_SEPARATOR));
            }
        }
        Ok(())
    }

    fn save(&mut self, checkpoint: u64, to: &mut Encoder) -> Result<(), Failure> {
        self.exchange(json!({ "prepare": checkpoint })).map(|state| to.put(&state.to_string()))
    }

    fn restore(&mut self, from: Option<&mut Decoder<'_>>) -> Result<(), Failure> {
        let state: Value = serde_json::from_str(from.map_or(Ok("null"), |from| from.take())?).unwrap_or_default();
        self.exchange(json!({ "restore": state })).map(drop)
    }

    fn commit(&mut self, checkpoint: u64) -> Result<(), Failure> {
        self.exchange(json!({ "commit": checkpoint })).map(drop)
    }
}
