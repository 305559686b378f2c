//! Many runs: which scenarios, under which options, how many at once, and where they are saved.
//!
//! An [`Invocation`] is one command, one test binary or one call of the library. It turns scenarios into jobs, all of
//! them before any starts, so that bad input is refused early. It then rations clusters and cores among their runs.

mod bare;
mod batch;
mod error;
pub mod folders;
mod invocation;
mod needs;
mod options;
mod planning;
mod runtime;
mod select;
mod signals;

pub use bare::Bare;
pub use batch::{Mode, as_hoped, check_together};
pub use error::Error;
pub use folders::file_name;
pub use invocation::Invocation;
pub use options::{Options, setting};
pub use runtime::{on_runtime, runtime};
pub use select::{NIGHTLY, Selection, Shard};
