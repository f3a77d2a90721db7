//! The user's own program, which answers each line of JSON with one.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use serde_json::{Value, json};

use super::{Logic, Outlet, Trouble};
use crate::error::excerpt;
use crate::state::{Decoder, Encoder};
use crate::sync::lock;
use crate::topology::graph::{Graph, ReplicaId};
use crate::topology::tuple::{BETWEEN_FIELDS, Tuple};
use crate::topology::wire::Report;
use crate::topology::worker::KEY_VARIABLE;

const ANSWER_WITHIN: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: u64 = 1 << 30;

static PROGRAMS: Mutex<Vec<Child>> = Mutex::new(Vec::new());

/// Before a restart, so that no program of the old generation works beside one of the new.
pub fn end_programs() {
    for mut program in lock(&PROGRAMS).drain(..) {
        let _ = program.kill().and_then(|()| program.wait());
    }
}

pub struct Custom {
    operator: usize,
    name: String,
    requests: Sender<String>,
    answers: Receiver<Vec<u8>>,
    /// The last line of its standard error, once that has ended.
    last_words: Receiver<String>,
}

fn lines_of(from: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut from = BufReader::new(from);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        from.by_ref().take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line).is_ok_and(|len| len > 0).then_some(line)
    })
}

impl Custom {
    pub fn start(
        graph: &Graph,
        (operator, replica): ReplicaId,
        [program, class, method]: &[String; 3],
    ) -> Result<Self, Trouble> {
        let (name, mut command) = (graph.operators[operator].name.clone(), Command::new(program));
        command.args([class, method]).current_dir(&graph.folder).env_remove(KEY_VARIABLE);
        command.env("WORDSTORM_OPERATOR", &name).env("WORDSTORM_REPLICA", replica.to_string());
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            started.map_err(|error| Report::Fatal(format!("{name}: {program} cannot be started: {error}")))?;
        let (Some(mut input), Some(output), Some(errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        lock(&PROGRAMS).push(child);
        let ((requests, to_write), (answered, answers), (said, last_words)) =
            (unbounded::<String>(), unbounded(), unbounded());
        // A thread for each pipe, so that a program that hangs cannot hold this one.
        std::thread::spawn(move || to_write.iter().try_for_each(|lines| input.write_all(lines.as_bytes())));
        std::thread::spawn(move || lines_of(output).try_for_each(|line| answered.send(line)));
        std::thread::spawn(move || {
            let last = lines_of(errors).filter(|line| !line.trim_ascii().is_empty()).last().unwrap_or_default();
            said.send(crate::harness::last_words(&String::from_utf8_lossy(&last)))
        });
        Ok(Self { operator, name: format!("{name}'s program {program}"), requests, answers, last_words })
    }

    fn failure(&self, what: impl std::fmt::Display) -> Trouble {
        Report::ProgramFailed(self.operator, format!("{} {what}", self.name)).into()
    }

    fn ask(&self, requests: impl IntoIterator<Item = Value>) {
        // If it has gone, that shows in the answers.
        let _ = self.requests.send(requests.into_iter().map(|request| format!("{request}\n")).collect());
    }

    fn answer<T: serde::de::DeserializeOwned>(&self, form: &str) -> Result<T, Trouble> {
        match self.answers.recv_timeout(ANSWER_WITHIN) {
            Ok(line) => serde_json::from_slice(&line)
                .map_err(|_| self.failure(format_args!("answered {}, not {form}", excerpt(line.trim_ascii())))),
            Err(RecvTimeoutError::Timeout) => {
                Err(self.failure(format_args!("gave no answer for {ANSWER_WITHIN:?}: does it flush each line?")))
            }
            Err(_) => Err(self.failure(format_args!(
                "ended{}",
                self.last_words.recv_timeout(Duration::from_secs(2)).unwrap_or_default()
            ))),
        }
    }

    fn exchange(&self, request: Value) -> Result<Value, Trouble> {
        self.ask([request]);
        self.answer("a line of JSON")
    }
}

impl Logic for Custom {
    fn take(&mut self, tuples: &[Tuple<'_>], outlet: &mut dyn Outlet) -> Result<(), Trouble> {
        self.ask(tuples.iter().map(|tuple| json!({ "id": format!("{:016x}", tuple.id), "tuple": tuple.fields().map(String::from_utf8_lossy).collect::<Vec<_>>() })));
        for tuple in tuples {
            for (place, fields) in (0..).zip(self.answer::<Vec<Vec<Value>>>("a list of tuples")?) {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|field| field.as_str().map_or(field.to_string(), str::to_owned).into_bytes())
                    .collect();
                outlet.give(tuple.id, place, &fields.join(&BETWEEN_FIELDS));
            }
        }
        Ok(())
    }

    fn save(&mut self, checkpoint: u64, to: &mut Encoder) -> Result<(), Trouble> {
        self.exchange(json!({ "prepare": checkpoint })).map(|state| to.put(&state.to_string()))
    }

    fn restore(&mut self, from: Option<&mut Decoder<'_>>) -> Result<(), Trouble> {
        let state: Value = serde_json::from_str(from.map_or(Ok("null"), |from| from.take())?).unwrap_or_default();
        self.exchange(json!({ "restore": state })).map(drop)
    }

    fn commit(&mut self, checkpoint: u64) -> Result<(), Trouble> {
        self.exchange(json!({ "commit": checkpoint })).map(drop)
    }
}
