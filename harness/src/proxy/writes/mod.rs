//! Tells what each write did to its object, and who wrote each version of a lock.
//!
//! The [`ledger`] compares the versions and [`fingerprint`]s of an object before and after a write, which gives its
//! effect before the client has the reply. [`changes`] names the fields that differ, which may take until after it.

mod changes;
mod fingerprint;
mod judge;
mod ledger;
mod object;
mod paths;

pub use judge::{Writes, Written};
pub use object::Submitted;
