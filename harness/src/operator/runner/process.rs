//! An operator as a child process: a program of the user's, or one of Kubernetes' own.

use std::{path::Path, sync::Arc};

use crate::{
    history::Software,
    operator::{error::OperatorError, logs::Log, surroundings::Surroundings},
    process::{Command, Launcher, Process, SpawnError},
    scenario::{Argv, OperatorSpec},
    tools::{ToolSpec, file_sha256},
};

/// What is to run, and the files that tell one build of it from another.
pub struct Program {
    pub command: Command,
    pub software: Vec<Software>,
}

impl Program {
    /// The `command` of the operator `name`.
    pub async fn command(
        name: &str,
        argv: &Argv,
        work_dir: &Path,
        around: &Surroundings,
    ) -> Result<Self, OperatorError> {
        let command = around.programs.command(argv)?.dir(around.programs.within(work_dir).folder());
        // Of `python3 operator.py`, the script is what a fix changes.
        let script = command.args.first().zip(command.dir.as_ref()).map(|(first, folder)| folder.join(first));
        let mut software = Vec::new();
        for file in [command.program.clone()].into_iter().chain(script.filter(|script| script.is_file())) {
            let file_name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            software.push(identify(name, file_name, &file_sha256(&file).await?));
        }
        Ok(Self { command, software })
    }

    /// The `tool` of the operator `name`, which is fetched if need be.
    pub async fn tool(name: &str, wanted: &str, work_dir: &Path, around: &Surroundings) -> Result<Self, OperatorError> {
        let ToolSpec { tool, version } = wanted.parse()?;
        let binary = around.toolbox.find(tool, &version).await?;
        let software = vec![identify(name, format!("{tool} {}", binary.version), &binary.sha256().await?)];
        Ok(Self { command: around.programs.within(work_dir).in_place(Command::new(binary.path)), software })
    }

    /// Makes a new process for each life of a replica.
    pub fn launcher(
        self,
        spec: &OperatorSpec,
        kubeconfig: &Path,
        log: Arc<Log>,
    ) -> impl Launcher<Error = SpawnError> + use<> {
        let mut command = self.command.args(&spec.args.0).apart_from_other_clusters().with_kubeconfig(kubeconfig);
        command.env.extend(spec.env.clone());
        move || Process::spawn_into(&command, log.stream())
    }
}

fn identify(name: &str, version: String, sha256: &str) -> Software {
    Software { name: name.into(), version, digest: Some(format!("sha256:{sha256}")) }
}
