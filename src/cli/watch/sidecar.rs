//! `watch --tee`, in which nothing that the counting does may hold up the stream.

use std::fs::File;
use std::io::{IsTerminal, Write};
use std::sync::Arc;

use super::Watch;
use crate::cli::printer::{Outlet, Printer};
use crate::cli::relay::Relay;
use crate::cli::{Exit, console};
use crate::error::{Error, Result};
use crate::hotwords::{self, Pipeline, Settings};
use crate::input::{Input, Tee};
use crate::notice::Notify;
use crate::sys;

impl Watch {
    pub(super) fn run_beside(
        &self,
        pipeline: &Pipeline,
        settings: &Settings,
        mut watch: hotwords::Watch,
    ) -> Result<Exit> {
        let tee = Arc::new(Tee::new(console::take_standard_output()?));
        let input = Input::beside(&self.files, settings.input_options()?, tee.clone())?;
        sys::lower_this_thread();
        let messages = Relay::new(tee.clone(), || Ok(std::io::stderr()));
        let (name, rows) = match self.alerts.clone() {
            Some(path) => (path.display().to_string(), Relay::new(tee.clone(), || File::create(path))),
            None => ("standard error".to_owned(), messages.clone()),
        };
        let relay = messages.clone();
        let notify: Notify = Arc::new(move |message| drop(relay.send(console::line(&message).into())));
        let writer = self.writer(pipeline, settings, self.alerts.is_none() && std::io::stderr().is_terminal());
        let mut printer = Printer { writer, outlet: Outlet::new(name.clone(), Box::new(rows.clone()), false) };
        let counted = watch.run(pipeline, &input, &mut printer, &notify);
        let counted =
            counted.and_then(|summary| printer.outlet.finish().and_then(|()| self.conclude(&summary, &notify)));
        if let Some(error) = counted.as_ref().err().filter(|_| !tee.has_ended()) {
            notify(format!("the counting has stopped, and the stream goes on: {error}"));
        }
        if rows.is_abandoned() {
            notify(format!("nothing reads {name}, so its last alerts are lost"));
        }
        let copied = tee.wait();
        // With standard error closed there is nobody to tell.
        let _ = messages.clone().flush();
        // A closed pipe ends the program quietly only if it is the main stream's.
        copied.and(counted.map_err(Error::invalid)).map(|()| Exit::Done)
    }
}
