//! Records of what live runs hold, so that what a dead run held can be removed.
//!
//! Before a run makes anything that could outlive it, it begins a [`Record`] on a [`Shelf`], and holds a lock on it.
//! The kernel releases that lock however the run dies. So a record that can be locked is abandoned, and whoever locks
//! it has taken it over: it removes what the record names, and then discards the record. If that fails, the record
//! stays for the next sweep. A record that is marked as kept is taken over only by `kubefault clean`.
//!
//! Scratch folders, containers and the objects in an existing cluster all go this way. What a record says, and how to
//! remove that, is their own affair.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tempfile::NamedTempFile;

const PREFIX: &str = "kubefault-";
const ID_DIGITS: usize = 12;
/// Tells our folders from others of a similar name. It is made after the lock is taken, and removed last. It is empty,
/// so that it can be made on a full disk; the format's version is in the name.
const MARKER: &str = ".kubefault-scratch-1";
const KEPT_IN_FOLDER: &str = ".kubefault-kept-1.json";
/// The extension of the mark beside a file. Version 0.1.0 also marked files with a line of this text.
const KEPT: &str = "kept";

/// What the records on a shelf are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A private folder, which is itself what the run holds.
    Folder,
    /// A file whose name has this ending, and which says what the run holds elsewhere.
    File(&'static str),
}

/// A folder with the records of one kind.
#[derive(Debug)]
pub(crate) struct Shelf {
    pub folder: PathBuf,
    pub form: Form,
}

/// A locked record: our own, or one that we have taken over. Dropping it only gives up the lock.
#[derive(Debug)]
pub(crate) struct Record {
    name: String,
    path: PathBuf,
    form: Form,
    lock: File,
    is_settled: AtomicBool,
}

impl Shelf {
    /// Begins a record of a new name. A file begins with what `text` makes of that name.
    pub fn begin(&self, text: impl Fn(&str) -> io::Result<Vec<u8>>) -> io::Result<Record> {
        loop {
            let name = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; ID_DIGITS / 2]>()));
            let path = std::path::absolute(self.folder.join(format!("{name}{}", self.ending())))?;
            let lock = match self.form {
                Form::Folder => begin_folder(&path)?,
                Form::File(_) => {
                    fs::create_dir_all(&self.folder)?;
                    Some(write_locked(&path, &text(&name)?)?)
                }
            };
            if let Some(lock) = lock {
                return Ok(self.record(name, path, lock));
            }
        }
    }

    /// Takes over, one at a time, this user's records whose run is dead. Kept ones come only with `include_kept`.
    pub fn abandoned(&self, include_kept: bool) -> impl Iterator<Item = Record> + Send {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let records = entries.filter_map(|entry| self.take_over(&entry));
        records
            .filter(move |record| include_kept || !record.is_kept())
            .inspect(|record| tracing::debug!("sweeping {}, whose run has ended", record.path.display()))
    }

    fn take_over(&self, entry: &fs::DirEntry) -> Option<Record> {
        let file_name = entry.file_name();
        let name = file_name.to_str()?.strip_suffix(self.ending())?;
        name.strip_prefix(PREFIX).filter(|id| id.len() == ID_DIGITS && id.bytes().all(|c| c.is_ascii_hexdigit()))?;
        // This does not follow a symbolic link.
        let found = entry.metadata().ok().filter(|found| found.uid() == nix::unistd::geteuid().as_raw())?;
        let is_folder = self.form == Form::Folder;
        let has_form = if is_folder { found.is_dir() } else { found.is_file() };
        let path = has_form.then(|| entry.path())?;
        let lock = File::open(&path).ok()?;
        lock.try_lock().ok()?;
        // A folder without the marker is ours only if its owner got no further than making it, and then it is empty.
        let is_ours = !is_folder || path.join(MARKER).exists() || fs::read_dir(&path).ok()?.next().is_none();
        is_ours.then(|| self.record(name.into(), path, lock))
    }

    fn record(&self, name: String, path: PathBuf, lock: File) -> Record {
        Record { name, path, form: self.form, lock, is_settled: AtomicBool::new(false) }
    }

    fn ending(&self) -> &'static str {
        match self.form {
            Form::Folder => "",
            Form::File(ending) => ending,
        }
    }
}

/// Returns the lock, or `None` if a sweep came between making the folder and locking it.
fn begin_folder(path: &Path) -> io::Result<Option<File>> {
    DirBuilder::new().mode(0o700).create(path)?;
    let claim = || {
        let lock = File::open(path)?;
        lock.lock()?;
        File::create_new(path.join(MARKER)).map(|_| lock)
    };
    match claim() {
        Ok(lock) => Ok(Some(lock)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => {
            let _ = fs::remove_dir(path);
            Err(cause)
        }
    }
}

/// Writes a private file, which gets its name only when it is locked and whole.
fn write_locked(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.as_file().lock()?;
    file.write_all(bytes)?;
    Ok(file.persist(path)?)
}

impl Record {
    /// `kubefault-` and twelve digits. It suits a namespace, a cluster and the value of a label.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file or the folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The lines of a file.
    pub fn lines(&self) -> io::Result<Vec<String>> {
        Ok(fs::read_to_string(&self.path)?.lines().filter(|line| *line != KEPT).map(Into::into).collect())
    }

    /// Adds a line to a file that we began.
    pub fn add_line(&self, line: &str) -> io::Result<()> {
        (&self.lock).write_all(format!("{line}\n").as_bytes())
    }

    /// How long ago it was last written.
    pub fn age(&self) -> Option<Duration> {
        self.lock.metadata().ok()?.modified().ok()?.elapsed().ok()
    }

    /// Leaves what it names for `kubefault clean`, which can read `details` again in [`Self::kept_details`].
    pub fn keep(&self, details: &[u8]) -> io::Result<()> {
        write_locked(&self.kept_mark(), details)?;
        self.settle();
        Ok(())
    }

    /// What [`Self::keep`] was given.
    pub fn kept_details(&self) -> Option<Vec<u8>> {
        fs::read(self.kept_mark()).ok()
    }

    /// Notes that its holder is to remove nothing more. Whatever is left is for a sweep.
    pub fn settle(&self) {
        self.is_settled.store(true, Ordering::Relaxed);
    }

    /// Whether nothing is left to do when its holder is dropped.
    pub fn is_settled(&self) -> bool {
        self.is_settled.load(Ordering::Relaxed)
    }

    /// Removes the record, once what it names is gone. A folder that cannot be emptied stays one of ours.
    pub fn discard(&self) -> io::Result<()> {
        self.settle();
        if self.form != Form::Folder {
            // Most records have no mark.
            let _ = fs::remove_file(self.kept_mark());
            return fs::remove_file(&self.path);
        }
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                fs::remove_dir_all(entry.path())?;
            } else if entry.file_name() != MARKER {
                fs::remove_file(entry.path())?;
            }
        }
        fs::remove_dir_all(&self.path)
    }

    fn is_kept(&self) -> bool {
        let has_line = || fs::read_to_string(&self.path).is_ok_and(|text| text.lines().any(|line| line == KEPT));
        self.kept_mark().exists() || has_line()
    }

    fn kept_mark(&self) -> PathBuf {
        match self.form {
            Form::Folder => self.path.join(KEPT_IN_FOLDER),
            Form::File(_) => self.path.with_extension(KEPT),
        }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        // Closing is not enough while a child that is being forked has a copy.
        let _ = self.lock.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(shelf: &Shelf, include_kept: bool) -> Vec<String> {
        let mut names: Vec<_> = shelf.abandoned(include_kept).map(|record| record.name.clone()).collect();
        names.sort();
        names
    }

    #[test]
    fn a_record_is_taken_over_only_once_its_run_is_dead_and_a_kept_one_only_on_request() {
        for form in [Form::Folder, Form::File(""), Form::File(".json")] {
            let folder = tempfile::tempdir().unwrap();
            let shelf = Shelf { folder: folder.path().into(), form };
            let [live, dead, kept] = [(); 3].map(|()| shelf.begin(|_| Ok(Vec::new())).unwrap());
            kept.keep(b"details").unwrap();
            assert_eq!(shelf.abandoned(true).count(), 0);

            [&dead, &kept].iter().for_each(|record| record.lock.unlock().unwrap());
            assert_eq!(names(&shelf, true).len(), 2);
            let swept: Vec<_> =
                shelf.abandoned(false).map(|record| record.discard().map(|()| record.name.clone()).unwrap()).collect();
            assert_eq!(swept, [dead.name()]);

            assert_eq!(kept.kept_details().unwrap(), b"details");
            [live, kept].iter().for_each(|record| record.discard().unwrap());
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }

    #[test]
    fn the_files_of_the_first_release_are_understood() {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("kubefault-00000000000a", "/api/v1/namespaces\n"),
            ("kubefault-00000000000b", "/api/v1/namespaces\nkept\n"),
            ("kubefault-00000000000c.json", "{}"),
            ("kubefault-00000000000d.json", "{}"),
            ("kubefault-00000000000d.kept", ""),
            ("turn-0", ""),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        for (ending, dead, kept, line) in [("", 'a', 'b', "/api/v1/namespaces"), (".json", 'c', 'd', "{}")] {
            let shelf = Shelf { folder: folder.path().into(), form: Form::File(ending) };
            let [dead, kept] = [dead, kept].map(|digit| format!("kubefault-00000000000{digit}"));
            assert_eq!(names(&shelf, false), [&*dead]);
            assert_eq!(names(&shelf, true), [dead, kept]);
            assert_eq!(shelf.abandoned(true).flat_map(|record| record.lines().unwrap()).collect::<Vec<_>>(), [line; 2]);
        }
    }
}
