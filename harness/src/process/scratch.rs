//! Temporary folders that the next run removes if this one cannot.
//!
//! Each folder is its own record of `leftovers`. A kept one also names the processes that were left running with it.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::handle::Process;
use super::leftovers::{Form, Record, Shelf};
use super::procfs;
use super::tree::Tree;

/// A private folder in the temporary directory, removed on drop.
#[derive(Debug)]
pub(crate) struct Scratch(Record);

/// A scratch folder, or a file in one, could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}; set TMPDIR to a writable folder with free space", path.display())]
pub(crate) struct ScratchError {
    path: PathBuf,
    cause: io::Error,
}

/// The processes that were left running with a kept folder.
#[derive(Serialize, Deserialize)]
struct Kept {
    boot: String,
    trees: Vec<Tree>,
}

impl Scratch {
    /// Makes a folder that only this user can enter.
    pub fn create() -> Result<Self, ScratchError> {
        Self::create_in(&std::env::temp_dir())
    }

    pub(super) fn create_in(parent: &Path) -> Result<Self, ScratchError> {
        let record = shelf(parent).begin(|_| Ok(Vec::new()));
        record.map(Self).map_err(|cause| ScratchError { path: parent.into(), cause })
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Makes a folder in it, unless that is there.
    pub fn create_folder(&self, name: impl AsRef<Path>) -> Result<PathBuf, ScratchError> {
        let path = self.path().join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&path);
        made.map(|()| path.clone()).map_err(|cause| ScratchError { path, cause })
    }

    /// Writes a file with mode 0600. It replaces an earlier one at a stroke, so no reader sees half of it.
    pub fn write_private(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<PathBuf, ScratchError> {
        let path = self.path().join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(self.path())?;
            file.write_all(bytes.as_ref())?;
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(self.path()))?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|cause| ScratchError { path: path.clone(), cause })?;
        Ok(path)
    }

    /// Leaves the folder in place and `processes` running, until `sweep_scratch(true)`.
    ///
    /// If they cannot be recorded, as on a full disk, they end with us after all: nothing could find them later.
    pub fn keep(&self, processes: &[Process]) -> PathBuf {
        self.0.settle();
        let mut kept = Kept::read(&self.0).unwrap_or_else(|| Kept { boot: procfs::boot_id(), trees: Vec::new() });
        kept.trees.extend(processes.iter().map(|process| process.tree().clone()));
        if serde_json::to_vec(&kept).is_ok_and(|details| self.0.keep(&details).is_ok()) {
            processes.iter().for_each(Process::detach);
        }
        self.path().into()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.0.is_settled() {
            // What cannot be removed now is left for a later sweep.
            let _ = self.0.discard();
        }
    }
}

impl Kept {
    fn read(record: &Record) -> Option<Self> {
        serde_json::from_slice(&record.kept_details()?).ok()
    }
}

fn shelf(parent: &Path) -> Shelf {
    Shelf { folder: parent.into(), form: Form::Folder }
}

/// Removes this user's scratch folders whose owner has died, and returns them. With `include_kept` that covers the
/// folders of [`Scratch::keep`], whose processes are killed first.
pub(crate) fn sweep_scratch(include_kept: bool) -> Vec<PathBuf> {
    sweep_in(&std::env::temp_dir(), include_kept)
}

pub(super) fn sweep_in(parent: &Path, include_kept: bool) -> Vec<PathBuf> {
    let remove = |record: Record| {
        if let Some(kept) = Kept::read(&record).filter(|kept| kept.boot == procfs::boot_id()) {
            kept.trees.iter().for_each(Tree::kill);
        }
        record.discard().ok().map(|()| record.path().to_owned())
    };
    shelf(parent).abandoned(include_kept).filter_map(remove).collect()
}
