//! Contenders that run as subprocesses.

pub mod command;
pub mod fault;
pub mod instructions;
pub mod invocation;
pub mod launcher;
#[cfg_attr(not(target_os = "linux"), path = "other_systems.rs")]
mod linux;
pub mod placeholders;
pub mod supervisor;
