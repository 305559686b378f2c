//! Locking that survives a panic in another task.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No lock in the proxy guards anything that a panic could leave half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
