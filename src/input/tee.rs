//! Copies the input to another stream as it is read. Nothing that happens to the counting holds that up.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};

use crate::error::{Context, Error, Result};
use crate::sync::lock;

pub struct Tee {
    /// Dropping the sender tells that the copy has ended.
    open: Mutex<Option<(File, Sender<()>)>>,
    ended: Receiver<()>,
    fault: Mutex<Option<Error>>,
}

impl Tee {
    pub fn new(output: File) -> Self {
        let (running, ended) = bounded(0);
        Self { open: Mutex::new(Some((output, running))), ended, fault: Mutex::new(None) }
    }

    /// A signal ends it too.
    pub fn has_ended(&self) -> bool {
        self.ended.try_recv() == Err(TryRecvError::Disconnected) || crate::interrupt::is_requested()
    }

    /// Waits for the end of the copy, and tells whether it was whole.
    pub fn wait(&self) -> Result<()> {
        while !self.has_ended() {
            let _ = self.ended.recv_timeout(std::time::Duration::from_millis(100));
        }
        lock(&self.fault).take().map_or(Ok(()), Err)
    }

    /// Copies each input whole and then closes the output. `detect` may read as much of each as it likes.
    /// After it has failed once it is called no more, and `stopped` is told at once.
    pub(super) fn copy(
        &self,
        paths: &[PathBuf],
        detect: impl FnMut(String, Box<dyn Read>) -> Result<()>,
        stopped: impl FnOnce(Error),
    ) {
        let Some((output, _running)) = lock(&self.open).take() else { return };
        *lock(&self.fault) = Self::copy_to(output, paths, detect, stopped).err();
    }

    fn copy_to(
        output: File,
        paths: &[PathBuf],
        mut detect: impl FnMut(String, Box<dyn Read>) -> Result<()>,
        stopped: impl FnOnce(Error),
    ) -> Result<()> {
        let (output, mut stopped, mut rest) = (Rc::new(output), Some(stopped), vec![0; 128 << 10]);
        for path in paths {
            let (name, input) = super::stream::open_raw(path)?;
            let mut copying = Copying(Rc::new(RefCell::new(Ends { input, output: output.clone(), fault: None })));
            let detected = if stopped.is_some() { detect(name.clone(), Box::new(copying.clone())) } else { Ok(()) };
            if let Err(error) = detected {
                copying.check(&name)?;
                stopped.take().into_iter().zip([error]).for_each(|(stopped, error)| stopped(error));
            }
            while copying.read(&mut rest).is_ok_and(|got| got > 0) {}
            copying.check(&name)?;
        }
        Ok(())
    }
}

struct Ends {
    input: Box<dyn Read>,
    output: Rc<File>,
    /// A fault of the main stream, kept apart from those of the counting, and whether it was in writing.
    fault: Option<(io::Error, bool)>,
}

#[derive(Clone)]
struct Copying(Rc<RefCell<Ends>>);

impl Copying {
    fn check(&self, name: &str) -> Result<()> {
        match self.0.borrow_mut().fault.take() {
            Some((error, in_writing)) => Err(error).context(if in_writing { "standard output" } else { name }),
            None => Ok(()),
        }
    }
}

impl Read for Copying {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Ends { input, output, fault } = &mut *self.0.borrow_mut();
        let got = super::stream::read_some(input, buffer, true).map_err(|error| (error, false));
        let copied =
            got.and_then(|got| (&**output).write_all(&buffer[..got]).map(|()| got).map_err(|error| (error, true)));
        copied.map_err(|found| fault.insert(found).0.kind().into())
    }
}
