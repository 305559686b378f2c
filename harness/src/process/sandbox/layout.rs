//! Plans the file system of a sandboxed program: this machine's, with mounts at paths that need not exist.
//!
//! A mount needs a file or a folder to cover, and we may not make one on the machine. So the deepest folder that does
//! exist is *shadowed*: it is replaced by one in memory, into which each of its entries is mounted again. The new root is
//! built at [`NEW`] from the machine's at [`OLD`], so that no mount hides the source of a later one.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, CString},
    fmt, fs, io,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use nix::sys::statvfs::{FsFlags, statvfs};

use super::error::SandboxError;

/// Where the machine's root is while the steps are taken.
pub const OLD: &CStr = c"/old";
/// Where the program's root is built.
pub const NEW: &CStr = c"/new";

/// What a program in a sandbox sees.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub hostname: String,
    /// Of two at one path, the later is seen.
    pub mounts: Vec<Mount>,
    /// Paths of this machine that no mount above them is to hide.
    pub visible: Vec<PathBuf>,
    /// Its working folder.
    pub dir: PathBuf,
}

/// A file or folder of this machine, and the absolute path at which the program finds it.
#[derive(Clone, Debug)]
pub(crate) struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub read_only: bool,
}

/// One system call, with all its arguments ready: the child that makes it may not allocate.
#[derive(Debug)]
pub enum Step {
    /// Covers a folder with an empty one in memory.
    Shadow(CString),
    /// Makes a folder, unless something is there.
    Folder(CString),
    /// Makes an empty file, unless something is there.
    File(CString),
    /// Makes a symbolic link, unless something is there.
    Link {
        text: CString,
        at: CString,
    },
    Bind {
        source: CString,
        target: CString,
    },
    /// A `Bind` of an entry of a covered folder, which may have gone since it was listed.
    Restore {
        source: CString,
        target: CString,
    },
    /// `kept` are the flags of the mount that we have no right to drop.
    Protect {
        target: CString,
        kept: FsFlags,
    },
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verb, path) = match self {
            Self::Shadow(path) => ("add entries to", path),
            Self::Folder(path) | Self::File(path) | Self::Link { at: path, .. } => ("make", path),
            Self::Bind { target, .. } | Self::Restore { target, .. } => ("mount", target),
            Self::Protect { target, .. } => ("write-protect", target),
        };
        write!(f, "{verb} {} in the sandbox", String::from_utf8_lossy(&path.as_bytes()[NEW.count_bytes()..]))
    }
}

/// A mount whose paths have no symbolic links, since those would be followed from the wrong root.
struct Placed {
    source: PathBuf,
    target: PathBuf,
    is_folder: bool,
    read_only: bool,
    /// The deepest part of `target` that is there before it is mounted.
    base: PathBuf,
}

/// What is done at one path, in the order in which it has to be.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Uncover,
    /// The position of a mount.
    Attach(usize),
    Shadow,
}

impl View {
    /// The steps that build its root.
    pub(super) fn steps(&self) -> Result<Vec<Step>, SandboxError> {
        let placed = self.mounts.iter().map(|mount| place(mount).map_err(failed("mount", &mount.target)));
        let mut mounts = placed.collect::<Result<Vec<_>, _>>()?;
        let uncovered = self.uncovered(&mounts);
        let targets: BTreeSet<PathBuf> = mounts.iter().map(|mount| mount.target.clone()).collect();
        let mut changes: BTreeSet<_> = uncovered.iter().map(|path| (path.clone(), Change::Uncover)).collect();
        for (position, mount) in mounts.iter_mut().enumerate() {
            let is_machines = |path: &Path| uncovered.contains(path) && mount.base.starts_with(path);
            let cover = mount.target.ancestors().skip(1).find(|path| targets.contains(*path) || is_machines(path));
            match cover.filter(|path| targets.contains(*path)) {
                // What it needs is made in the source of the mount around it.
                Some(outer) => mount.base = outer.into(),
                None if mount.base != mount.target => drop(changes.insert((mount.base.clone(), Change::Shadow))),
                None => {}
            }
            changes.insert((mount.target.clone(), Change::Attach(position)));
        }
        let mut steps = vec![Step::Bind { source: OLD.into(), target: NEW.into() }];
        if changes.contains(&("/".into(), Change::Shadow)) {
            steps.clear();
        }
        for (path, change) in &changes {
            let planned = match change {
                Change::Uncover => restore(path, &mut steps),
                Change::Attach(position) => attach(&mounts[*position], &mut steps),
                Change::Shadow => shadow(path, &mounts, &mut steps),
            };
            planned.map_err(failed("mount", path))?;
        }
        // Last, since a mount inside another has to make its place there.
        let seen: BTreeMap<&Path, &Placed> = mounts.iter().map(|mount| (&*mount.target, mount)).collect();
        for mount in seen.into_values().filter(|mount| mount.read_only) {
            steps.push(protect(mount).map_err(failed("write-protect", &mount.target))?);
        }
        Ok(steps)
    }

    /// The entries of covered folders that lead to what has to stay visible.
    fn uncovered(&self, mounts: &[Placed]) -> BTreeSet<PathBuf> {
        let spellings = self.visible.iter().filter_map(|path| Some([path.canonicalize().ok()?, plain(path)])).flatten();
        let is_target = |path: &Path| mounts.iter().any(|mount| mount.target == path);
        let is_covered = |path: &&Path| path.parent().is_some_and(is_target) && !is_target(path);
        spellings.flat_map(|path| path.ancestors().filter(is_covered).map(PathBuf::from).collect::<Vec<_>>()).collect()
    }
}

fn failed(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> SandboxError {
    move |cause| SandboxError { action: format!("{verb} {} in the sandbox", path.display()), cause }
}

/// `path` from the root, with no `.` or `..`.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => drop(plain.pop()),
            Component::RootDir | Component::CurDir | Component::Prefix(_) => {}
        }
    }
    plain
}

/// The real path of the longest start of `target` that can be used as it is, and the rest of `target`.
fn existing_part(target: &Path, is_folder: bool) -> (PathBuf, &Path) {
    let usable = target.ancestors().find_map(|start| {
        let real = start.canonicalize().ok().filter(|real| real.is_dir() == (is_folder || start != target))?;
        Some((real, target.strip_prefix(start).ok()?))
    });
    usable.unwrap_or((PathBuf::from("/"), target))
}

fn place(mount: &Mount) -> io::Result<Placed> {
    let source = mount.source.canonicalize()?;
    let is_folder = source.is_dir();
    let wanted = plain(&mount.target);
    let (base, rest) = existing_part(&wanted, is_folder);
    let target: PathBuf = base.join(rest).components().collect();
    if target.parent().is_none() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(Placed { source, target, is_folder, read_only: mount.read_only, base })
}

fn shadow(folder: &Path, mounts: &[Placed], steps: &mut Vec<Step>) -> io::Result<()> {
    steps.push(Step::Shadow(below(NEW, folder)?));
    // A folder that we cannot list has nothing for the program either.
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        // Such as a dangling link, or a file where a folder has to be.
        if !mounts.iter().any(|mount| mount.base == folder && mount.target.starts_with(&path)) {
            restore(&path, steps)?;
        }
    }
    Ok(())
}

/// Puts the machine's `path` back, in a folder that has been covered.
fn restore(path: &Path, steps: &mut Vec<Step>) -> io::Result<()> {
    let target = below(NEW, path)?;
    if let Ok(text) = fs::read_link(path) {
        steps.push(Step::Link { text: CString::new(text.as_os_str().as_bytes())?, at: target });
    } else if let Ok(found) = path.metadata() {
        steps.push(if found.is_dir() { Step::Folder(target.clone()) } else { Step::File(target.clone()) });
        steps.push(Step::Restore { source: below(OLD, path)?, target });
    }
    Ok(())
}

fn attach(mount: &Placed, steps: &mut Vec<Step>) -> io::Result<()> {
    let missing: Vec<&Path> = mount.target.ancestors().take_while(|path| *path != mount.base).collect();
    for path in missing.into_iter().rev() {
        let make = if mount.is_folder || path != mount.target { Step::Folder } else { Step::File };
        steps.push(make(below(NEW, path)?));
    }
    steps.push(Step::Bind { source: below(OLD, &mount.source)?, target: below(NEW, &mount.target)? });
    Ok(())
}

fn protect(mount: &Placed) -> io::Result<Step> {
    Ok(Step::Protect { target: below(NEW, &mount.target)?, kept: statvfs(&mount.source)?.flags() })
}

fn below(root: &CStr, path: &Path) -> io::Result<CString> {
    Ok(CString::new([root.to_bytes(), path.as_os_str().as_bytes()].concat())?)
}
