//! Many runs: which scenarios, under which options, how many at once, and where they are saved.
//!
//! An [`Invocation`] is one command, one test binary or one call of the library. It turns scenarios into jobs, all of
//! them before any starts, so that bad input is refused early. It then rations clusters and cores among their runs.
//!
//! A command has its folder for results to itself, as an [`OwnedFolder`]. Tests use theirs side by side, as a
//! [`SharedFolder`]. Either saves the plan of its batch there before the first run starts.

mod bare;
mod batch;
mod error;
pub mod folders;
mod invocation;
mod lock;
mod needs;
mod options;
mod owned;
mod planning;
mod plans;
mod runtime;
mod select;
mod shared;
mod sides;
mod signals;

pub use bare::Bare;
pub use batch::{Mode, as_hoped, check_together};
pub use error::Error;
pub use folders::file_name;
pub use invocation::Invocation;
pub use options::{Options, out_from_env, setting};
pub use owned::OwnedFolder;
pub use plans::save as save_plan;
pub use runtime::{on_runtime, runtime};
pub use select::{NIGHTLY, Selection, Shard};
pub use shared::{SharedFolder, reserve};
pub use sides::{lint, unmet_needs};
