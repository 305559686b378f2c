//! From the paths on a command line to the files to read.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use super::Source;
use crate::audit::AuditError;

/// A file to read.
#[derive(Debug)]
pub struct Input {
    /// `-` is the standard input.
    pub path: PathBuf,
    /// The folder that the user named, if it was not the file. Most files in a must-gather are not logs.
    pub folder: Option<PathBuf>,
}

impl Input {
    pub fn open(&self) -> Result<Source, AuditError> {
        if self.path == Path::new("-") {
            return Source::new("stdin", Box::new(io::stdin()));
        }
        let name = self.path.to_string_lossy();
        Source::new(&name, Box::new(File::open(&self.path).map_err(AuditError::reading(&name))?))
    }
}

/// The files that `paths` name, with all that lie below the folders among them.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Input>, AuditError> {
    if paths.iter().filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(AuditError::Usage("`-` is given twice, but the standard input can be read only once".into()));
    }
    let mut inputs = Vec::new();
    for path in paths {
        let unreadable = |source| AuditError::Read { file: path.display().to_string(), source };
        if path == Path::new("-") || !path.metadata().map_err(unreadable)?.is_dir() {
            inputs.push(Input { path: path.clone(), folder: None });
            continue;
        }
        let files = files_below(path)?;
        if files.is_empty() {
            return Err(AuditError::NoLogs(path.display().to_string()));
        }
        inputs.extend(files.into_iter().map(|file| Input { path: file, folder: Some(path.clone()) }));
    }
    Ok(inputs)
}

/// Links to folders are not followed, since they can form a loop.
fn files_below(root: &Path) -> Result<Vec<PathBuf>, AuditError> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for entry in entries.map_err(AuditError::reading(&folder.to_string_lossy()))? {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(entry.path());
            } else if entry.path().is_file() {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    Ok(files)
}
