//! Events made small, and sorted by time in bounded memory.
//!
//! Logs come in any order, and overlap. Sorting brings the stages and copies of a request together, and puts the
//! writes to an object in order, whichever apiserver took them.

mod dictionary;
mod entry;
mod runs;

pub use dictionary::{Action, Caller, Dictionary, Encoder};
pub use entry::{Entry, Head, Stage, Traits};
pub use runs::{Batch, Runs};
