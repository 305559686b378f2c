//! Locks on the folders for results.
//!
//! A lock is an `flock` on the folder itself. It leaves no file, and the kernel ends it with its process, however that
//! ends. On a file system that has no such locks, every one is granted.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
};

/// Held until it is dropped.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// `None` if anyone else holds a lock on `folder`.
    pub fn exclusive(folder: &Path) -> io::Result<Option<Self>> {
        Self::take(folder, File::try_lock)
    }

    /// `None` if anyone holds the exclusive lock on `folder`.
    pub fn shared(folder: &Path) -> io::Result<Option<Self>> {
        Self::take(folder, File::try_lock_shared)
    }

    fn take(folder: &Path, lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<Option<Self>> {
        // To open a pipe would wait for its writer, and with the dot only a folder opens.
        let file = File::open(folder.join("."))?;
        Ok(match lock(&file) {
            Err(TryLockError::WouldBlock) => None,
            Ok(()) | Err(TryLockError::Error(_)) => Some(Self(file)),
        })
    }
}

/// Closing is not enough: a child that is being started holds a copy of the descriptor for a moment.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
