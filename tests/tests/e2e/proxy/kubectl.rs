//! Real kubectl, as a recorded client.

use std::{path::PathBuf, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use super::rig::{Rig, soon};
use crate::support::Ran;

#[derive(Clone)]
pub struct Kubectl {
    program: PathBuf,
    kubeconfig: PathBuf,
    cache: PathBuf,
    http2: bool,
}

impl Kubectl {
    /// It is the client `kubectl`.
    pub async fn join(rig: &mut Rig) -> Self {
        let found = Ran::from(rig.sandbox.command(&["tools", "path", "kubectl"]).output().unwrap()).exits(0);
        let kubeconfig = rig.session.client_for("kubectl").await.unwrap().kubeconfig().into();
        Self { program: found.stdout.trim().into(), kubeconfig, cache: rig.sandbox.path("kubectl"), http2: true }
    }

    pub fn over_http1(&self) -> Self {
        Self { http2: false, ..self.clone() }
    }

    pub fn spawn(&self, args: &str) -> Child {
        let mut command = Command::new(&self.program);
        command.args(args.split(' ')).env_clear().env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", &self.cache);
        command.envs((!self.http2).then_some(("DISABLE_HTTP2", "true")));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
    }

    pub async fn run(&self, args: &str) -> Ran {
        ended(self.spawn(args)).await
    }

    /// Lists `small`, and goes on to watch it.
    pub async fn watch(&self) -> Watching {
        let mut child = self.spawn(
            "get configmaps --field-selector=metadata.name=small --watch -o=jsonpath={.data.key}{.message}{\"\\n\"}",
        );
        let mut watching = Watching { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        assert!(watching.line().await.is_some());
        watching
    }
}

pub async fn ended(child: Child) -> Ran {
    soon(child.wait_with_output()).await.unwrap().into()
}

pub struct Watching {
    pub child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Watching {
    /// The next value, or the message of an error. `None` once kubectl has ended.
    pub async fn line(&mut self) -> Option<String> {
        soon(self.lines.next_line()).await.unwrap()
    }
}
