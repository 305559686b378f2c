//! One replica of an operator: its identity, its listener and its process.

use std::{net::Ipv4Addr, path::PathBuf, sync::Arc, time::Duration};

use futures::TryFutureExt;
use tokio::sync::OnceCell;

use super::{
    error::{LocalPodError, OperatorError},
    logs::Log,
    package::Deployed,
    runner::{
        ContainerLauncher, Image, PodLauncher, container,
        local::{Home, LocalLauncher, Readiness, Template, check_machine},
        process::Program,
    },
    surroundings::Surroundings,
};
use crate::{
    access::Credentials,
    cluster::Claim,
    history::{Event, Replica, Software, Time},
    process::{Care, Launcher, NamedPorts, Supervised},
    proxy::{Listener, ListenerSpec, client_hook},
    scenario::{NamespacedName, OperatorSpec, RestartPolicy, Runner},
};

const SAMPLE_EVERY: Duration = Duration::from_millis(200);

/// What the run knows as a replica starts.
pub struct Outset<'a> {
    /// What its manifests, its chart or its bundle have become, or the workload that it stands for.
    pub deployed: Option<Arc<Deployed>>,
    pub ports: &'a NamedPorts,
    /// Whether the apiserver is known not to answer.
    pub is_away: bool,
}

/// One replica. It keeps its address and credentials over all its lives.
pub struct OperatorReplica {
    supervised: Arc<Supervised>,
    connected: OnceCell<(Listener, Arc<Log>)>,
    /// The containers of all its lives.
    claim: OnceCell<Claim>,
    /// Only a local Pod has one.
    home: OnceCell<Arc<Home>>,
    replica: Replica,
    around: Surroundings,
}

impl OperatorReplica {
    /// A replica that has not been started.
    pub fn new(replica: Replica, restart: RestartPolicy, around: Surroundings) -> Self {
        let care = Care { restarts: restart == RestartPolicy::Always, sample_every: SAMPLE_EVERY };
        let supervised = Arc::new(Supervised::new(replica.clone(), around.recorder.clone(), care));
        Self { supervised, connected: OnceCell::new(), claim: OnceCell::new(), home: OnceCell::new(), replica, around }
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

    /// `$(scratch)`, once it has started.
    pub fn scratch(&self) -> PathBuf {
        self.folder().join("scratch")
    }

    /// Whether it is ready, if it is a local Pod.
    pub fn readiness(&self) -> Option<Readiness> {
        self.home.get().map(|home| home.readiness())
    }

    /// Joins the scenario's ports that listen now to its network, if it has one of its own.
    pub fn relay_ports(&self) -> Result<(), OperatorError> {
        Ok(self.home.get().map_or(Ok(()), |home| home.relay_ports()).map_err(LocalPodError::Relay)?)
    }

    fn folder(&self) -> PathBuf {
        self.around.scratch.path().join(format!("{}-{}.replica", self.replica.name, self.replica.index))
    }

    fn kubeconfig_name(&self) -> String {
        format!("{}-{}.kubeconfig", self.replica.name, self.replica.index)
    }

    /// Starts it, unless it runs. Returns a moment before it could do anything.
    pub async fn start(&self, spec: &OperatorSpec, outset: Outset<'_>) -> Result<Time, OperatorError> {
        let Outset { deployed, ports, is_away } = outset;
        let local = if spec.is_local_pod() { Some(self.settle(spec, deployed.as_deref(), ports).await?) } else { None };
        let (listener, log) = self.connected.get_or_try_init(|| self.connect(spec, local.as_ref())).await?;
        self.write_files(spec)?;
        let access = listener.access();
        let log = log.clone();
        let recorder = &self.around.recorder;
        let replica = &self.replica;
        let program = match &spec.runner {
            Runner::Command(argv) => Program::command(&replica.name, argv, &spec.work_dir, &self.around).await?,
            Runner::Tool(tool) => Program::tool(&replica.name, tool, &spec.work_dir, &self.around).await?,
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
                return Ok(self.began_since(before));
            }
        };
        program.software.iter().for_each(|software| recorder.record(Event::Software(software.clone())));
        let kubeconfig = self.kubeconfig(&spec.runner);
        let Some((template, home)) = local else { return self.launch(program.launcher(spec, &kubeconfig, log)).await };
        if self.supervised.is_running() {
            return Ok(recorder.now());
        }
        let launcher = LocalLauncher {
            replica: replica.clone(),
            operator: spec.clone(),
            program: program.command,
            programs: self.around.programs.clone(),
            services: self.around.services.clone(),
            recorder: recorder.clone(),
            scratch: self.around.scratch.path().into(),
            template,
            access,
            kubeconfig,
            log,
            home,
        };
        let before = recorder.now();
        self.launch(launcher.admit(is_away).await?).await?;
        Ok(self.began_since(before))
    }

    /// When its life began. What a Pod waited for until then is no part of that.
    fn began_since(&self, before: Time) -> Time {
        let began = self.around.recorder.read(|history| {
            let mut events = history.processes.iter().filter(|event| event.replica == self.replica);
            events.find(|event| event.at >= before).map(|event| event.at)
        });
        began.unwrap_or(before)
    }

    /// The Pod that it stands in for, and its place.
    async fn settle(
        &self,
        spec: &OperatorSpec,
        deployed: Option<&Deployed>,
        ports: &NamedPorts,
    ) -> Result<(Template, Arc<Home>), OperatorError> {
        let template = match deployed {
            Some(Deployed { shipment, namespace }) => Template::of(shipment, namespace)?,
            None => Template::plain(&self.replica.name, spec, &self.around.cluster.admin().namespace),
        };
        check_machine(spec, Some(&template))?;
        let create = Home::create(&self.replica, self.folder(), spec, &template, ports, &self.around);
        let home = self.home.get_or_try_init(|| create.map_ok(Arc::new)).await?.clone();
        Ok((template, home))
    }

    /// Makes `$(scratch)`, with the operator's `files` in it.
    fn write_files(&self, spec: &OperatorSpec) -> Result<(), OperatorError> {
        let folder = self.around.scratch.create_folder(self.scratch())?;
        for (path, text) in &spec.files {
            self.around.scratch.write_private(folder.join(path), text)?;
        }
        Ok(())
    }

    async fn launch(&self, launcher: impl Launcher<Error: Into<OperatorError>>) -> Result<Time, OperatorError> {
        let before = self.around.recorder.now();
        self.supervised.start(launcher).await.map(|()| before).map_err(Into::into)
    }

    async fn connect(
        &self,
        spec: &OperatorSpec,
        local: Option<&(Template, Arc<Home>)>,
    ) -> Result<(Listener, Arc<Log>), OperatorError> {
        let Surroundings { proxy, cluster, recorder, scratch, logs, .. } = &self.around;
        let on_crash = client_hook(Arc::downgrade(&self.supervised), |victim| async move { victim.crash().await });
        let on_connect =
            client_hook(Arc::downgrade(&self.supervised), |client| async move { client.join_clock().await });
        let declared = local.map(|(template, _)| template).filter(|template| template.is_declared);
        let account =
            declared.map(|pod| NamespacedName { namespace: pod.namespace.clone(), name: pod.account.clone() });
        let account = account.or_else(|| spec.service_account.clone());
        // A Pod on a node brings its own token, and is never told the listener's.
        let (credentials, bind) = if spec.runs_in_pods() {
            (Credentials::Token("unused".into()), cluster.host().0)
        } else {
            (cluster.identity(&self.replica.name, account.as_ref()).await?, Ipv4Addr::LOCALHOST.into())
        };
        let listener = ListenerSpec {
            replica: self.replica.clone(),
            credentials,
            bind,
            on_crash: Some(on_crash),
            on_connect: Some(on_connect),
        };
        let listener = match local {
            Some((_, home)) => proxy.listen_in(home.network.clone(), home.service_port, listener).await?,
            None => proxy.listen(listener).await?,
        };
        let mut access = listener.access();
        access.namespace = local.map_or(access.namespace, |(template, _)| template.namespace.clone());
        scratch.write_private(self.kubeconfig_name(), access.kubeconfig())?;
        Ok((listener, Arc::new(Log::create(logs, self.replica.clone(), recorder.clone())?)))
    }
}
