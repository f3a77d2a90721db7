//! Contenders that run as subprocesses.

mod accounting;
pub mod command;
pub mod fault;
pub mod finished;
pub mod instructions;
pub mod invocation;
pub mod launcher;
pub mod launcher_process;
pub mod messages;
mod on_file;
pub mod placeholders;
pub mod placement;
pub mod runner;
pub mod servers;
pub mod shell;
pub mod valgrind;
