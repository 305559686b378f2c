//! The operators under test: finding their programs, running them, and keeping what they print.

mod error;
mod logs;
mod programs;
mod replica;

pub use error::OperatorError;
pub use programs::{Builds, Programs};
pub use replica::{OperatorReplica, Surroundings};
