//! Taking turns at a download, among threads and among processes.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::error::ToolError;

/// A blocking lock could not be given up on Ctrl-C.
const POLL: Duration = Duration::from_millis(25);

/// The sole right to one download, and an empty folder for it that goes on drop.
pub(super) struct Staging {
    folder: PathBuf,
    lock: Lock,
}

/// The file `FOLDER.lock`, which holds the message of the last attempt if that failed.
struct Lock(File);

impl Staging {
    /// Waits for the turn. If the attempt that it waited for failed, so does this: a queue of callers that each sat out
    /// the same time-out would look like a hang.
    pub async fn acquire(downloads: &Path, name: &str) -> Result<Self, ToolError> {
        let folder = downloads.join(name);
        let failed = ToolError::cache(downloads);
        fs::create_dir_all(downloads).map_err(&failed)?;
        let mut waited = false;
        let lock = loop {
            if let Some(lock) = Lock::try_take(&folder).map_err(&failed)? {
                break lock;
            }
            waited = true;
            tokio::time::sleep(POLL).await;
        };
        let last_failure = io::read_to_string(&lock.0).unwrap_or_default();
        if waited && !last_failure.is_empty() {
            return Err(ToolError::Shared(last_failure));
        }
        lock.0.set_len(0).map_err(&failed)?;
        let _ = fs::remove_dir_all(&folder);
        sweep(downloads);
        fs::create_dir(&folder).map_err(&failed)?;
        Ok(Self { folder, lock })
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    /// Passes `error` on to those who are waiting.
    pub fn share(&self, error: &ToolError) {
        let _ = self.lock.0.write_all_at(error.to_string().as_bytes(), 0);
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

impl Lock {
    fn try_take(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.with_added_extension("lock");
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being forked has a copy.
        let _ = self.0.unlock();
    }
}

/// Removes what killed processes left of their downloads.
fn sweep(downloads: &Path) {
    for folder in fs::read_dir(downloads).into_iter().flatten().flatten().map(|entry| entry.path()) {
        // The cache may be in a folder that holds other things too.
        let is_ours = folder.is_dir() && folder.with_added_extension("lock").exists();
        if is_ours && let Ok(Some(_lock)) = Lock::try_take(&folder) {
            let _ = fs::remove_dir_all(&folder);
        }
    }
}
