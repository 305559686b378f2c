//! Remembering, for the life of the process, what was costly to learn about a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use tokio::sync::OnceCell;

use super::error::ToolError;

/// A file's path, size and modification time.
type Stamp = (PathBuf, u64, Option<SystemTime>);

pub(super) struct FileMemo<T>(Mutex<BTreeMap<Stamp, Arc<OnceCell<T>>>>);

impl<T: Clone> FileMemo<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// Runs `learn` unless the file is as it was last time. Simultaneous callers share one run; failures are not kept.
    pub async fn get(&self, path: &Path, learn: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
        let file = path.metadata().map_err(|cause| ToolError::Read { path: path.to_owned(), cause })?;
        let stamp = (path.to_owned(), file.len(), file.modified().ok());
        let cell = Arc::clone(self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(stamp).or_default());
        cell.get_or_try_init(|| learn).await.cloned()
    }
}
