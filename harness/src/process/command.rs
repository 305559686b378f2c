//! What to run.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use super::sandbox::{Confinement, SandboxError};

/// A program and its arguments. It inherits our environment, less `env_remove`, plus `env`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub env_remove: Vec<String>,
    pub dir: Option<PathBuf>,
    pub confinement: Option<Confinement>,
}

impl Command {
    /// A bare name is looked up in `PATH`.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    /// Adds an argument.
    pub fn arg(mut self, arg: impl Into<String>) -> Self {
        self.args.push(arg.into());
        self
    }

    /// Adds several arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets the working directory.
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Keeps our environment from sending the program to another cluster, or through an HTTP proxy to ours.
    pub fn apart_from_other_clusters(mut self) -> Self {
        self.env_remove.extend(["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBECONFIG"].map(Into::into));
        // kube reads these and ignores NO_PROXY.
        self.env_remove.extend(["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"].map(Into::into));
        self
    }

    /// Sets `KUBECONFIG`. kubectl's cache goes beside that file, since it would litter the user's home and outlive its cluster.
    pub fn with_kubeconfig(self, path: &Path) -> Self {
        self.env("KUBECONFIG", path.to_string_lossy())
            .env("KUBECACHEDIR", path.with_extension("cache").to_string_lossy())
    }

    pub(super) fn to_std(&self) -> Result<std::process::Command, SpawnError> {
        let mut command = std::process::Command::new(&self.program);
        command.args(&self.args);
        for name in &self.env_remove {
            command.env_remove(name);
        }
        command.envs(self.env.iter().cloned());
        if let Some(dir) = &self.dir {
            // The system reports a missing directory exactly as it reports a missing program.
            if !dir.is_dir() {
                return Err(SpawnError::NoDirectory { command: self.to_string(), dir: dir.clone() });
            }
            command.current_dir(dir);
        }
        Ok(command)
    }

    pub(super) fn cannot_start(&self, cause: io::Error) -> SpawnError {
        match cause.kind() {
            io::ErrorKind::NotFound => SpawnError::NotFound { program: self.program.clone() },
            _ => SpawnError::System { command: self.to_string(), cause },
        }
    }
}

/// A line to paste into a shell. The environment is left out, because it may hold credentials.
impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&quote(&self.program.to_string_lossy()))?;
        self.args.iter().try_for_each(|arg| write!(f, " {}", quote(arg)))
    }
}

/// Unlike `shlex`, leaves `--flag=a,b` bare: Kubernetes command lines consist of little else.
pub(crate) fn quote(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=+/.,:@%".contains(c)) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''")).into()
    }
}

/// Why a process did not start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SpawnError {
    #[error("cannot start {}: no such program (or its interpreter is missing); check the path and PATH", program.display())]
    NotFound { program: PathBuf },
    #[error("cannot start `{command}`: its working directory {} does not exist", dir.display())]
    NoDirectory { command: String, dir: PathBuf },
    #[error("cannot open the log {}: {cause}", path.display())]
    Log { path: PathBuf, cause: io::Error },
    #[error("cannot start /bin/sh, which cleans up after child processes: {0}")]
    Guard(io::Error),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("cannot start `{command}`: {cause}")]
    System { command: String, cause: io::Error },
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn shows_plain_flags_bare_and_hides_the_environment() {
        let command = Command::new("/opt/my tools/etcd").args(["--a=b,c", "", "$HOME"]).env("TOKEN", "secret");
        assert_eq!(command.to_string(), "'/opt/my tools/etcd' --a=b,c '' '$HOME'");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_shell_reads_back_the_same_words(args in prop::collection::vec("[ -~\né]{0,8}", 0..5)) {
            let words = shlex::split(&Command::new("x").args(&args).to_string()).unwrap();
            prop_assert_eq!(&words[1..], &args[..]);
        }
    }
}
