//! Child processes, and the ports and folders that they use. None of them outlives the harness, however it ends.
//!
//! Without `/proc` (macOS) a process tree is only its process group, and usage and memory are unknown.

mod command;
mod exit;
mod guard;
mod handle;
mod lines;
mod memory;
mod output;
mod port;
mod procfs;
mod pump;
mod running;
mod scratch;
mod supervised;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod tree;
mod usage;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use command::{Command, SpawnError, quote};
pub(crate) use exit::Exit;
pub(crate) use handle::Process;
pub(crate) use lines::{Lines, Recent};
pub(crate) use memory::{available_memory, cores};
pub(crate) use output::{CommandError, output};
pub(crate) use port::{Port, PortError};
pub(crate) use pump::Sink;
pub(crate) use running::{Ending, Obeying, Running};
pub(crate) use scratch::{Scratch, ScratchError, sweep_scratch};
pub(crate) use supervised::{Birth, Care, Launcher, Supervised};
pub(crate) use usage::Usage;

/// Cleaning up has to work during a panic too, so poisoning is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
