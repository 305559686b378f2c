//! The way to the apiserver: whether it is there, and connections to it.

mod dialer;
mod pool;

pub use dialer::{DialError, Dialer, Identity};
pub use pool::{Lane, Pool, SendError, StreamSlot};
