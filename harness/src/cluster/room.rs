//! Keeps all of a user's runs within what the machine can hold, and off each other's existing clusters.

use std::{
    fs::{self, File},
    io,
    path::Path,
    time::Duration,
};

use super::error::ClusterError;

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// A run's turn. It is a file lock, so it also counts the runs of other processes, and dies with us.
#[derive(Debug, Default)]
pub struct Room {
    _lock: Option<File>,
}

impl Room {
    /// Waits until fewer than `capacity` runs hold a turn in `folder`.
    pub(super) async fn wait(folder: &Path, capacity: impl Fn() -> usize) -> Result<Self, ClusterError> {
        loop {
            match Self::take(folder, capacity()).map_err(|cause| ClusterError::Write { path: folder.into(), cause })? {
                Some(room) => return Ok(room),
                None => tokio::time::sleep(LOOK_EVERY).await,
            }
        }
    }

    fn take(folder: &Path, capacity: usize) -> io::Result<Option<Self>> {
        fs::create_dir_all(folder)?;
        for number in 0..capacity {
            let lock = File::create(folder.join(format!("turn-{number}")))?;
            match lock.try_lock() {
                Ok(()) => return Ok(Some(Self { _lock: Some(lock) })),
                Err(fs::TryLockError::WouldBlock) => {}
                Err(fs::TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_run_past_the_capacity_waits_for_one_to_end() {
        let folder = tempfile::tempdir().unwrap();
        let take = || Room::take(folder.path(), 2).unwrap();
        let (first, _second) = (take().unwrap(), take().unwrap());
        assert!(take().is_none());
        drop(first);
        Room::wait(folder.path(), || 2).await.unwrap();
    }
}
