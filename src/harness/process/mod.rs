//! Contenders that run as subprocesses.

pub mod command;
pub mod launcher;
mod placeholders;
