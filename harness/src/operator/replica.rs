//! One replica of an operator: its identity, its listener and its process.

use std::{net::Ipv4Addr, path::PathBuf, sync::Arc, time::Duration};

use tokio::sync::OnceCell;

use super::{
    error::OperatorError,
    logs::Log,
    package::Deployed,
    runner::{ContainerLauncher, Image, PodLauncher, container, process::Program},
    surroundings::Surroundings,
};
use crate::{
    access::Credentials,
    cluster::Claim,
    history::{Event, Replica, Software, Time},
    process::{Care, Launcher, Supervised},
    proxy::{Listener, ListenerSpec, crash_hook},
    scenario::{OperatorSpec, RestartPolicy, Runner},
};

const SAMPLE_EVERY: Duration = Duration::from_millis(200);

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

    /// Records what it has printed of a line that has no newline yet, unless that is in the history already.
    pub fn flush_log(&self) {
        if let Some((_, log)) = self.connected.get() {
            log.flush();
        }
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
        let access = listener.access();
        let log = log.clone();
        let recorder = &self.around.recorder;
        let replica = &self.replica;
        let program = match &spec.runner {
            Runner::Command(argv) => Program::command(&replica.name, argv, &self.around).await?,
            Runner::Tool(tool) => Program::tool(&replica.name, tool, &self.around).await?,
            Runner::Image(reference) => {
                let image = Image::require(reference).await?;
                let software = Software {
                    name: replica.name.to_string(),
                    version: reference.clone(),
                    digest: Some(image.id.clone()),
                };
                recorder.record(Event::Software(software));
                let claim = || std::future::ready(Claim::operator(&image.engine, self.around.toolbox.cache_dir()));
                let claim = self.claim.get_or_try_init(claim).await?;
                let label = (claim.label().into(), claim.name().into());
                return self.launch(ContainerLauncher { image, label, spec: spec.clone(), access, log }).await;
            }
            Runner::Pod => {
                let deployed = deployed.ok_or(OperatorError::NoNodes)?;
                let before = recorder.now();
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
        program.software.iter().for_each(|software| recorder.record(Event::Software(software.clone())));
        self.launch(program.launcher(spec, &self.kubeconfig(&spec.runner), log)).await
    }

    async fn launch(&self, launcher: impl Launcher<Error: Into<OperatorError>>) -> Result<Time, OperatorError> {
        let before = self.around.recorder.now();
        self.supervised.start(launcher).await.map(|()| before).map_err(Into::into)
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
