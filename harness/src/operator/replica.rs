//! One replica of an operator: its identity, its listener and its process.

use std::{
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::sync::OnceCell;

use super::{OperatorError, Programs, logs::Log};
use crate::{
    cluster::Cluster,
    history::{Event, Recorder, Replica, Software, Time},
    process::{Care, Command, Process, Scratch, Supervised},
    proxy::{Listener, ListenerSpec, Proxy, crash_hook},
    scenario::{OperatorSource, OperatorSpec, RestartPolicy},
    tools::{ToolSpec, Toolbox, file_sha256},
};

const SAMPLE_EVERY: Duration = Duration::from_millis(200);

/// What the operators of one run share.
#[derive(Clone)]
pub struct Surroundings {
    pub proxy: Proxy,
    pub cluster: Arc<dyn Cluster>,
    pub recorder: Recorder,
    pub toolbox: Toolbox,
    pub programs: Programs,
    pub scratch: Arc<Scratch>,
    /// The folder for log files.
    pub logs: PathBuf,
}

/// One replica. It keeps its address and credentials over all its lives.
pub struct OperatorReplica {
    supervised: Arc<Supervised>,
    connected: OnceCell<(Listener, Arc<Log>)>,
    replica: Replica,
    around: Surroundings,
}

impl OperatorReplica {
    /// A replica that has not been started.
    pub fn new(replica: Replica, restart: RestartPolicy, around: Surroundings) -> Self {
        let care = Care { restarts: restart == RestartPolicy::Always, sample_every: SAMPLE_EVERY };
        let supervised = Arc::new(Supervised::new(replica.clone(), around.recorder.clone(), care));
        Self { supervised, connected: OnceCell::new(), replica, around }
    }

    /// Its process.
    pub fn supervised(&self) -> &Supervised {
        &self.supervised
    }

    /// Where its kubeconfig is, once it has started.
    pub fn kubeconfig(&self) -> PathBuf {
        self.around.scratch.path().join(self.kubeconfig_name())
    }

    fn kubeconfig_name(&self) -> String {
        format!("{}-{}.kubeconfig", self.replica.name, self.replica.index)
    }

    /// Starts it, unless it runs. Returns a moment before it could do anything.
    pub async fn start(&self, spec: &OperatorSpec) -> Result<Time, OperatorError> {
        let mut command = self.command(spec).await?.args(&spec.args.0).apart_from_other_clusters();
        let (_, log) = self.connected.get_or_try_init(|| self.connect(spec)).await?;
        command = command.with_kubeconfig(&self.kubeconfig());
        command.env.extend(spec.env.clone());
        let log = log.clone();
        let launch = move || {
            let log = log.clone();
            Process::spawn(&command, move |line| log.add(line))
        };
        let before = self.around.recorder.now();
        self.supervised.start(Box::new(launch)).await?;
        Ok(before)
    }

    async fn command(&self, spec: &OperatorSpec) -> Result<Command, OperatorError> {
        let Surroundings { toolbox, programs, .. } = &self.around;
        match &spec.source {
            OperatorSource::Command(argv) => {
                let command = programs.command(argv)?;
                // Of `python3 operator.py`, the script is what a fix changes.
                let script = command.args.first().zip(command.dir.as_ref()).map(|(first, folder)| folder.join(first));
                for file in [command.program.clone()].into_iter().chain(script.filter(|script| script.is_file())) {
                    self.declare(file_name(&file), file_sha256(&file).await?);
                }
                Ok(command)
            }
            OperatorSource::Tool(text) => {
                let ToolSpec { tool, version } = text.parse()?;
                let binary = toolbox.find(tool, &version).await?;
                self.declare(format!("{tool} {}", binary.version), binary.sha256().await?);
                Ok(programs.in_place(Command::new(binary.path)))
            }
            _ => Err(OperatorError::NotAProcess),
        }
    }

    fn declare(&self, version: String, sha256: String) {
        let (name, digest) = (self.replica.name.to_string(), Some(format!("sha256:{sha256}")));
        self.around.recorder.record(Event::Software(Software { name, version, digest }));
    }

    async fn connect(&self, spec: &OperatorSpec) -> Result<(Listener, Arc<Log>), OperatorError> {
        let Surroundings { proxy, cluster, recorder, scratch, logs, .. } = &self.around;
        let on_crash = crash_hook(Arc::downgrade(&self.supervised), |victim| async move { victim.crash().await });
        let listener = ListenerSpec {
            replica: self.replica.clone(),
            credentials: cluster.identity(&self.replica.name, spec.service_account.as_ref()).await?,
            bind: Ipv4Addr::LOCALHOST.into(),
            on_crash: Some(on_crash),
        };
        let listener = proxy.listen(listener).await?;
        scratch.write_private(self.kubeconfig_name(), listener.access().kubeconfig())?;
        Ok((listener, Arc::new(Log::create(logs, self.replica.clone(), recorder.clone())?)))
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
