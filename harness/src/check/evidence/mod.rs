//! Whether a history is evidence enough for a verdict. This is decided here, and for every check.
//!
//! The question is whether a broken operator, a typo or a blind harness could have left the same history. If so, the
//! verdict is overruled as inconclusive. Nothing here ever turns a verdict into a pass.

pub mod ability;
pub mod actors;
mod matching;
mod names;
mod sight;
mod spans;
mod weighing;

pub use weighing::weigh;
