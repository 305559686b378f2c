//! The Rust API: whole scenarios, and runs that a test directs step by step.
//!
//! It adds no behaviour to a run. It carries the calls of any executor over to the harness's own threads, and makes sure
//! that a test which forgets to look at a result does not pass.

mod connection;
mod guard;
mod library;
mod live;

pub use connection::Connection;
pub use guard::FaultGuard;
pub use live::Session;
