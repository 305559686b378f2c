//! Child processes, and the ports and folders that they use. None of them outlives the harness, however it ends.
//!
//! A guard kills each child's tree when we die. What no guard can remove, such as folders and containers, is written
//! in a record of `leftovers`, for the next run to sweep. [`Supervised`] puts the lives of a child into a history.
//! A child may run in a [`Sandbox`], and is then looked after in just the same way. The `clock` of a Go program can be moved.
//!
//! Without `/proc` (macOS) a process tree is only its process group, and usage and memory are unknown.

mod alarms;
mod clock;
mod command;
mod exit;
mod guard;
mod handle;
mod hangup;
mod leftovers;
mod lines;
mod load;
mod memory;
mod output;
mod port;
mod procfs;
mod pump;
mod relay;
mod running;
mod sandbox;
mod scratch;
mod supervised;
mod sync;
mod tail;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod tree;
mod usage;

pub(crate) use alarms::Alarms;
pub(crate) use clock::{Pulse, Unmovable};
pub(crate) use command::{Command, SpawnError, quote};
pub(crate) use exit::Exit;
pub(crate) use handle::Process;
pub(crate) use hangup::listen_for_hangup;
pub(crate) use leftovers::{Form, Record, Shelf};
pub(crate) use lines::{Line, LineEnd, Lines, Splitter};
pub(crate) use load::has_spare_cpu;
pub(crate) use memory::{available_memory, cores};
pub(crate) use output::{CommandError, output};
pub(crate) use port::{Port, PortError};
pub(crate) use pump::Sink;
pub(crate) use relay::{NamedPorts, Relays};
pub(crate) use running::{ControlError, Ending, Obeying, Running};
pub(crate) use sandbox::{Confinement, Forbidden, Mount, Net, Sandbox, SandboxError, View};
pub(crate) use scratch::{Scratch, ScratchError, sweep_scratch};
pub(crate) use supervised::{Birth, Care, Launcher, Supervised};
pub(crate) use sync::lock;
pub(crate) use tail::Recent;
pub(crate) use usage::Usage;
