//! The container engine, for kind's nodes and for operators that are images.
//!
//! An [`Engine`] is driven through its own program. Every container is made under a [`Claim`], which sees to its removal.

mod claim;
mod program;
mod reach;

pub use claim::{Claim, sweep_containers};
pub use program::{CHOICE, Engine, EngineError};
pub use reach::Network;
