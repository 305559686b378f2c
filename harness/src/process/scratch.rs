//! Temporary folders that the next run removes if this one cannot.
//!
//! The owner holds a lock on the folder itself, which the kernel releases however the owner dies. A marker file, made
//! after the lock is taken and removed last, tells our folders from others of a similar name.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::handle::Process;
use super::procfs;
use super::tree::Tree;

const PREFIX: &str = "kubefault-";
const ID_DIGITS: usize = 12;
/// Empty, so that it can be made on a full disk; the format's version is in the name.
const MARKER: &str = ".kubefault-scratch-1";
const KEPT: &str = ".kubefault-kept-1.json";

/// A private folder in the temporary directory, removed on drop.
#[derive(Debug)]
pub(crate) struct Scratch {
    path: PathBuf,
    kept: AtomicBool,
    _lock: File,
}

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
        loop {
            let path = parent.join(format!("{PREFIX}{}", hex::encode(rand::random::<[u8; ID_DIGITS / 2]>())));
            let failed = |cause| ScratchError { path: path.clone(), cause };
            let path = std::path::absolute(&path).map_err(failed)?;
            DirBuilder::new().mode(0o700).create(&path).map_err(failed)?;
            match claim(&path) {
                Ok(lock) => return Ok(Self { path, kept: AtomicBool::new(false), _lock: lock }),
                // A sweep came between making the folder and locking it.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => {
                    let _ = fs::remove_dir(&path);
                    return Err(failed(cause));
                }
            }
        }
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes a file with mode 0600. It replaces an earlier one at a stroke, so no reader sees half of it.
    pub fn write_private(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> Result<PathBuf, ScratchError> {
        let path = self.path.join(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
            file.write_all(bytes.as_ref())?;
            DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&self.path))?;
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
        self.kept.store(true, Ordering::Relaxed);
        let mut kept = Kept::read(&self.path).unwrap_or_else(|| Kept { boot: procfs::boot_id(), trees: Vec::new() });
        kept.trees.extend(processes.iter().map(|process| process.tree().clone()));
        if serde_json::to_vec(&kept).is_ok_and(|record| self.write_private(KEPT, record).is_ok()) {
            processes.iter().for_each(Process::detach);
        }
        self.path.clone()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !*self.kept.get_mut() {
            // What cannot be removed now keeps its marker, and a later sweep tries again.
            let _ = remove(&self.path);
        }
    }
}

impl Kept {
    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(KEPT)).ok()?).ok()
    }
}

fn claim(path: &Path) -> io::Result<File> {
    let lock = File::open(path)?;
    lock.lock()?;
    File::create_new(path.join(MARKER))?;
    Ok(lock)
}

fn remove(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::remove_dir_all(entry.path())?;
        } else if entry.file_name() != MARKER {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_dir_all(folder)
}

/// Removes this user's scratch folders whose owner has died, and returns them. With `include_kept` that covers the
/// folders of [`Scratch::keep`], whose processes are killed first.
pub(crate) fn sweep_scratch(include_kept: bool) -> Vec<PathBuf> {
    sweep_in(&std::env::temp_dir(), include_kept)
}

pub(super) fn sweep_in(parent: &Path, include_kept: bool) -> Vec<PathBuf> {
    let folders = fs::read_dir(parent).into_iter().flatten().flatten().filter(looks_like_ours);
    folders.map(|entry| entry.path()).filter(|folder| sweep_one(folder, include_kept).unwrap_or(false)).collect()
}

fn looks_like_ours(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    let id = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    id.is_some_and(|id| id.len() == ID_DIGITS && id.bytes().all(|digit| digit.is_ascii_hexdigit()))
        // This does not follow a symbolic link.
        && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == nix::unistd::geteuid().as_raw())
}

fn sweep_one(folder: &Path, include_kept: bool) -> io::Result<bool> {
    let lock = File::open(folder)?;
    lock.try_lock()?;
    if !folder.join(MARKER).exists() {
        // If it is ours, its owner got no further than making it, and it is empty.
        return fs::remove_dir(folder).map(|()| true);
    }
    if folder.join(KEPT).exists() && !include_kept {
        return Ok(false);
    }
    if let Some(kept) = Kept::read(folder).filter(|kept| kept.boot == procfs::boot_id()) {
        kept.trees.iter().for_each(Tree::kill);
    }
    remove(folder).map(|()| true)
}
