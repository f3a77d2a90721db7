//! Copies the input to another stream as it is read. Slow or failed counting never delays the copy.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::rc::Rc;
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};

use super::named::{NamedInput, Raw};
use super::raw::read_some;
use crate::support::error::{Context, Error, Result};
use crate::support::sync::lock;

pub struct Tee {
    /// The output, and a sender that is dropped to signal that the copy has ended.
    open: Mutex<Option<(File, Sender<()>)>>,
    ended: Receiver<()>,
    error: Mutex<Option<Error>>,
}

impl Tee {
    pub fn new(output: File) -> Self {
        let (running, ended) = bounded(0);
        Self { open: Mutex::new(Some((output, running))), ended, error: Mutex::new(None) }
    }

    /// Whether the copy has finished, or a signal has asked the process to stop.
    pub fn has_ended(&self) -> bool {
        self.ended.try_recv() == Err(TryRecvError::Disconnected) || crate::support::interrupt::is_requested()
    }

    /// Waits for the copy to end, and returns the error that cut it short, if any.
    pub fn wait(&self) -> Result<()> {
        while !self.has_ended() {
            let _ = self.ended.recv_timeout(std::time::Duration::from_millis(100));
        }
        lock(&self.error).take().map_or(Ok(()), Err)
    }

    /// Copies each input in full, and then closes the output. `detect` may read any amount of each input. Its first
    /// error goes to `on_failure` at once, and it is not called again.
    pub fn copy(
        &self,
        inputs: &[NamedInput],
        mut detect: impl FnMut(String, Raw) -> Result<()>,
        on_failure: impl FnOnce(Error),
    ) {
        let Some((output, _running)) = lock(&self.open).take() else { return };
        let output = Rc::new(output);
        let mut on_failure = Some(on_failure);
        let mut rest = vec![0; 128 << 10];
        let copy_one = |input: &NamedInput| {
            let name = input.name();
            let Raw { bytes: input, descriptor, .. } = input.read_from(0).context(&name)?;
            let mut reader = TeeReader(Rc::new(RefCell::new(TeeState { input, output: output.clone(), error: None })));
            let detected = if on_failure.is_some() {
                detect(name.clone(), Raw::new(Box::new(reader.clone()), descriptor))
            } else {
                Ok(())
            };
            if let Err(error) = detected {
                reader.check(&name)?;
                if let Some(on_failure) = on_failure.take() {
                    on_failure(error);
                }
            }
            while reader.read(&mut rest).is_ok_and(|got| got > 0) {}
            reader.check(&name)
        };
        *lock(&self.error) = inputs.iter().try_for_each(copy_one).err();
    }
}

struct TeeState {
    input: Box<dyn Read>,
    output: Rc<File>,
    /// An error of the copy itself, kept separate from errors of counting.
    error: Option<CopyError>,
}

enum CopyError {
    Reading(io::Error),
    Writing(io::Error),
}

#[derive(Clone)]
struct TeeReader(Rc<RefCell<TeeState>>);

impl TeeReader {
    fn check(&self, name: &str) -> Result<()> {
        match self.0.borrow_mut().error.take() {
            Some(CopyError::Reading(error)) => Err(error).context(name),
            Some(CopyError::Writing(error)) => Err(error).context("standard output"),
            None => Ok(()),
        }
    }
}

impl Read for TeeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let state = &mut *self.0.borrow_mut();
        let got = match read_some(&mut state.input, buffer, true) {
            Ok(got) => got,
            Err(error) => {
                let kind = error.kind();
                state.error = Some(CopyError::Reading(error));
                return Err(kind.into());
            }
        };
        if let Err(error) = (&*state.output).write_all(&buffer[..got]) {
            let kind = error.kind();
            state.error = Some(CopyError::Writing(error));
            return Err(kind.into());
        }
        Ok(got)
    }
}
