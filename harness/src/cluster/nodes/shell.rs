//! Commands in a kind node.

use std::{path::Path, time::Duration};

use crate::{
    cluster::engine::Engine,
    process::{Command, CommandError, output},
};

const TIMEOUT: Duration = Duration::from_secs(120);

/// Runs commands in a node.
#[derive(Clone, Debug)]
pub struct Shell {
    pub engine: Engine,
    /// The name of the node, and of its container.
    pub node: String,
}

impl Shell {
    /// A command that runs `script`, with `args` as `$1` and so on.
    pub fn command(&self, script: &str, args: &[&str]) -> Command {
        self.exec(&[], script, args)
    }

    /// Runs `script`, and returns what it printed.
    pub async fn run(&self, script: &str, args: &[&str]) -> Result<String, CommandError> {
        output(&self.command(script, args), None, TIMEOUT).await
    }

    /// Writes a file that only root can read. It appears whole, and kubelet ignores the hidden name before that.
    pub async fn write(&self, path: &str, text: String) -> Result<(), CommandError> {
        let script = r#"umask 077; draft=${1%/*}/.draft-$$; cat >"$draft"; mv "$draft" "$1""#;
        output(&self.exec(&["--interactive"], script, &[path]), Some(text.into()), TIMEOUT).await.map(drop)
    }

    /// Copies a file out of the node.
    pub async fn copy_out(&self, path: &str, to: &Path) -> Result<(), CommandError> {
        self.engine.run(["cp", &format!("{}:{path}", self.node), &to.to_string_lossy()]).await.map(drop)
    }

    fn exec(&self, flags: &[&str], script: &str, args: &[&str]) -> Command {
        let shell = ["--env=CONTAINERD_NAMESPACE=k8s.io", &self.node, "sh", "-ec", script, "sh"];
        self.engine.command().arg("exec").args([flags, &shell, args].concat())
    }
}
