//! Carrying out scenarios: steps, scheduling and verification.

mod api;
mod bare;
mod batch;
mod connection;
mod error;
mod folders;
mod invocation;
mod job;
mod library;
mod needs;
mod options;
mod populate;
pub mod probe;
mod progress;
mod runtime;
mod select;
mod session;
mod signals;
mod stage;

pub use bare::Bare;
pub use batch::{Mode, as_hoped, check_together};
pub use connection::Connection;
pub use error::Error;
pub use folders::file_name;
pub use invocation::Invocation;
pub use job::Job;
pub use options::{Options, setting};
pub use progress::{OnProgress, Phase, Progress};
pub use runtime::runtime;
pub use select::{NIGHTLY, Selection, Shard};
pub use session::{FaultGuard, Session};
