//! The client's side of the proxy: connections, and each request on them.

mod connection;
mod delivery;
mod entry;
mod exchange;
mod link;
mod relay;
mod site;
mod socket;
mod watch;

pub use connection::accept;
pub use site::{CrashHook, Shared, Site};
