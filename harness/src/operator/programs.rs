//! From an argv in a scenario to a command on this machine.

use std::{
    collections::HashMap,
    env,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::error::OperatorError;
use crate::{
    process::{Command, CommandError, output},
    scenario::Argv,
};

const BUILD_PATIENCE: Duration = Duration::from_secs(3600);

/// Where the programs of one scenario are looked for.
#[derive(Clone, Debug)]
pub struct Programs {
    folder: PathBuf,
    search: Vec<PathBuf>,
}

impl Programs {
    /// Paths are relative to `folder`. A bare name is looked for beside the running program, which is where Cargo
    /// puts a workspace's binaries, and then in `PATH`.
    pub fn new(folder: &Path) -> Self {
        let own = env::current_exe().ok().and_then(|path| Some(path.parent()?.to_owned()));
        let above_tests = own.as_ref().filter(|own| own.ends_with("deps")).and_then(|own| own.parent()).map(Into::into);
        let path = env::var_os("PATH").unwrap_or_default();
        let inherited: Vec<PathBuf> = env::split_paths(&path).collect();
        // Where kubefault is installed in PATH, the order of PATH stands.
        let beside = above_tests.or(own).filter(|folder| !inherited.contains(folder));
        Self { folder: folder.into(), search: beside.into_iter().chain(inherited).collect() }
    }

    /// The same, for commands that run in `folder`, which is relative to this one's.
    pub fn within(&self, folder: &Path) -> Self {
        Self { folder: self.folder.join(folder).components().collect(), search: self.search.clone() }
    }

    /// Where commands run.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Has commands, and the scripts that they run, find `binary` first.
    pub fn prefer(&mut self, binary: &Path) {
        self.search.splice(..0, binary.parent().map(Into::into));
    }

    /// The absolute path of `program`.
    pub fn find(&self, program: &str) -> Result<PathBuf, OperatorError> {
        let is_executable =
            |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
        if program.contains('/') {
            let path: PathBuf = self.folder.join(program).components().collect();
            return if is_executable(&path) { Ok(path) } else { Err(OperatorError::NotExecutable(path)) };
        }
        let mut candidates = self.search.iter().map(|folder| self.folder.join(folder).join(program));
        candidates.find(is_executable).ok_or_else(|| OperatorError::NotInPath(program.into()))
    }

    /// A command that runs in the scenario's folder.
    pub fn command(&self, argv: &Argv) -> Result<Command, OperatorError> {
        let (program, args) = argv.0.split_first().ok_or_else(|| OperatorError::NotInPath(String::new()))?;
        Ok(self.in_place(Command::new(self.find(program)?).args(args)))
    }

    /// `command`, in the scenario's folder and with this search path.
    pub fn in_place(&self, command: Command) -> Command {
        let path = env::join_paths(&self.search).ok().and_then(|path| path.into_string().ok());
        path.into_iter().fold(command.dir(&self.folder), |command, path| command.env("PATH", path))
    }
}

/// The `build` commands of one invocation. Each runs once, and alone, since builds share their output folders.
#[derive(Debug, Default)]
pub struct Builds(tokio::sync::Mutex<HashMap<Build, Result<(), Arc<CommandError>>>>);

/// A folder, and the argv that is run in it.
type Build = (PathBuf, Vec<String>);

impl Builds {
    /// Runs `argv`, unless it has been run in that folder.
    pub async fn run(&self, argv: &Argv, programs: &Programs) -> Result<(), OperatorError> {
        let mut done = self.0.lock().await;
        let key = (programs.folder.clone(), argv.0.clone());
        if !done.contains_key(&key) {
            let built = output(&programs.command(argv)?, None, BUILD_PATIENCE).await;
            done.insert(key.clone(), built.map(drop).map_err(Arc::new));
        }
        done[&key].clone().map_err(OperatorError::Build)
    }
}
