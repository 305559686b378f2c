//! The way to the apiserver: whether it is there, connections to it, and the proxy's own reads.

mod admin;
mod dialer;
mod pool;

pub use admin::{Admin, Collection, ask};
pub use dialer::{DialError, Dialer, Identity};
pub use pool::{Lane, Pool, SendError, StreamSlot};
