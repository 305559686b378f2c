//! One replica of an operator: its identity, its listener and its process.

use std::{
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tokio::sync::OnceCell;

use super::{
    Deployed, Image, OperatorError, Programs,
    container::{self, ContainerLauncher},
    logs::Log,
    pods::PodLauncher,
};
use crate::{
    access::Credentials,
    cluster::{Claim, Cluster},
    history::{Event, Recorder, Replica, Software, Time},
    process::{Care, Command, Launcher, Process, Scratch, Supervised},
    proxy::{Listener, ListenerSpec, Proxy, crash_hook},
    scenario::{Argv, OperatorSpec, RestartPolicy, Runner},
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
    /// The containers of all its lives.
    claim: OnceCell<Claim>,
    replica: Replica,
    around: Surroundings,
}

impl OperatorReplica {
    /// A replica that has not been started.
    pub fn new(replica: Replica, restart: RestartPolicy, around: Surroundings) -> Self {
        let care = Care { restarts: restart == RestartPolicy::Always, sample_every: SAMPLE_EVERY };
        let supervised = Arc::new(Supervised::new(replica.clone(), around.recorder.clone(), care));
        Self { supervised, connected: OnceCell::new(), claim: OnceCell::new(), replica, around }
    }

    /// Its process.
    pub fn supervised(&self) -> &Supervised {
        &self.supervised
    }

    /// Where its kubeconfig is, once it has started.
    pub fn kubeconfig(&self, runner: &Runner) -> PathBuf {
        match runner {
            Runner::Image(_) => container::KUBECONFIG.into(),
            _ => self.around.scratch.path().join(self.kubeconfig_name()),
        }
    }

    fn kubeconfig_name(&self) -> String {
        format!("{}-{}.kubeconfig", self.replica.name, self.replica.index)
    }

    /// Starts it, unless it runs. Returns a moment before it could do anything.
    ///
    /// `deployed` is what its manifests or its chart have become.
    pub async fn start(&self, spec: &OperatorSpec, deployed: Option<Arc<Deployed>>) -> Result<Time, OperatorError> {
        let (listener, log) = self.connected.get_or_try_init(|| self.connect(spec)).await?;
        let (access, log) = (listener.access(), log.clone());
        let (recorder, replica) = (&self.around.recorder, &self.replica);
        let command = match &spec.runner {
            Runner::Command(argv) => self.command(argv).await?,
            Runner::Tool(text) => {
                let ToolSpec { tool, version } = text.parse()?;
                let binary = self.around.toolbox.find(tool, &version).await?;
                self.declare(format!("{tool} {}", binary.version), format!("sha256:{}", binary.sha256().await?));
                self.around.programs.in_place(Command::new(binary.path))
            }
            Runner::Image(reference) => {
                let image = Image::require(reference).await?;
                self.declare(reference.clone(), image.id.clone());
                let claim = || std::future::ready(Claim::operator(&image.engine, self.around.toolbox.cache_dir()));
                let claim = self.claim.get_or_try_init(claim).await?;
                let label = (claim.label().into(), claim.name().into());
                return self.launch(ContainerLauncher { image, label, spec: spec.clone(), access, log }).await;
            }
            Runner::Pod => {
                let (deployed, before) = (deployed.ok_or(OperatorError::NoNodes)?, recorder.now());
                let launcher =
                    PodLauncher::new(deployed, replica.clone(), spec.clone(), access.endpoint, log, &self.around);
                self.launch(launcher.await?).await?;
                // Scheduling and pulling are no part of its life.
                let began = recorder.read(|history| {
                    let mut events = history.processes.iter().filter(|event| event.replica == *replica);
                    events.find(|event| event.at >= before).map(|event| event.at)
                });
                return Ok(began.unwrap_or(before));
            }
        };
        let mut command = command.args(&spec.args.0).apart_from_other_clusters();
        command = command.with_kubeconfig(&self.kubeconfig(&spec.runner));
        command.env.extend(spec.env.clone());
        let launch = move || {
            let log = log.clone();
            Process::spawn(&command, move |line| log.add(line))
        };
        self.launch(launch).await
    }

    async fn launch(&self, launcher: impl Launcher<Error: Into<OperatorError>>) -> Result<Time, OperatorError> {
        let before = self.around.recorder.now();
        self.supervised.start(launcher).await.map(|()| before).map_err(Into::into)
    }

    async fn command(&self, argv: &Argv) -> Result<Command, OperatorError> {
        let command = self.around.programs.command(argv)?;
        // Of `python3 operator.py`, the script is what a fix changes.
        let script = command.args.first().zip(command.dir.as_ref()).map(|(first, folder)| folder.join(first));
        for file in [command.program.clone()].into_iter().chain(script.filter(|script| script.is_file())) {
            self.declare(file_name(&file), format!("sha256:{}", file_sha256(&file).await?));
        }
        Ok(command)
    }

    fn declare(&self, version: String, digest: String) {
        let name = self.replica.name.to_string();
        self.around.recorder.record(Event::Software(Software { name, version, digest: Some(digest) }));
    }

    async fn connect(&self, spec: &OperatorSpec) -> Result<(Listener, Arc<Log>), OperatorError> {
        let Surroundings { proxy, cluster, recorder, scratch, logs, .. } = &self.around;
        let on_crash = crash_hook(Arc::downgrade(&self.supervised), |victim| async move { victim.crash().await });
        // A Pod brings its own token, and is never told the listener's.
        let (credentials, bind) = if spec.runs_in_pods() {
            (Credentials::Token("unused".into()), cluster.host().0)
        } else {
            (cluster.identity(&self.replica.name, spec.service_account.as_ref()).await?, Ipv4Addr::LOCALHOST.into())
        };
        let listener = ListenerSpec { replica: self.replica.clone(), credentials, bind, on_crash: Some(on_crash) };
        let listener = proxy.listen(listener).await?;
        scratch.write_private(self.kubeconfig_name(), listener.access().kubeconfig())?;
        Ok((listener, Arc::new(Log::create(logs, self.replica.clone(), recorder.clone())?)))
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
