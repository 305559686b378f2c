//! An operator from an image, as a container beside the harness.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture};
use testcontainers::{
    GenericImage, ImageExt,
    bollard::{
        Docker,
        container::LogOutput,
        errors::Error as DockerError,
        query_parameters::{KillContainerOptions, LogsOptions, StatsOptions},
    },
    core::client::docker_client_instance,
    runners::AsyncRunner,
};
use tokio::{sync::watch, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::in_cluster::{SERVICE_ACCOUNT, in_cluster_env};
use crate::{
    access::{Access, Credentials, choose_tls_provider},
    cluster::{Engine, Network},
    operator::{error::OperatorError, logs::Log},
    process::{Birth, ControlError, Ending, Exit, Launcher, Obeying, Recent, Running, Sink, Usage},
    scenario::OperatorSpec,
};

/// Where a container has its kubeconfig.
pub const KUBECONFIG: &str = "/var/run/secrets/kubefault/kubeconfig";
const NO_IMAGE: &str = "check its name, build it first, or give the operator a `build` command";
const SAMPLE_EVERY: Duration = Duration::from_millis(500);
const KILL_PATIENCE: Duration = Duration::from_secs(30);

/// An image that is on the engine.
pub struct Image {
    pub engine: Engine,
    /// `sha256:…`.
    pub id: String,
}

impl Image {
    /// Finds `reference`, pulling it if need be.
    pub async fn require(reference: &str) -> Result<Self, OperatorError> {
        let engine = Engine::connect().await?;
        engine.require_reach(Network::Host).await?;
        Ok(Self { id: engine.require_image(reference, NO_IMAGE).await?, engine })
    }
}

/// Makes a new container for each life of a replica.
pub struct ContainerLauncher {
    pub image: Image,
    /// That of the claim which removes the containers, also after this program has been killed.
    pub label: (String, String),
    pub spec: OperatorSpec,
    pub access: Access,
    pub log: Arc<Log>,
}

impl ContainerLauncher {
    /// testcontainers finds the engine by itself, and has to agree with the program that cleans up.
    async fn connect(&self) -> Result<Docker, OperatorError> {
        choose_tls_provider();
        let docker = docker_client_instance().await.map_err(|error| OperatorError::EngineApi(error.to_string()))?;
        let info = docker.info().await.map_err(|error| OperatorError::EngineApi(error.to_string()))?;
        if self.image.engine.may_have_id(&info.id.unwrap_or_default()) {
            Ok(docker)
        } else {
            Err(OperatorError::EngineApi("another engine answered".into()))
        }
    }

    async fn start(&self) -> Result<String, OperatorError> {
        let (algorithm, digest) = self.image.id.split_once(':').unwrap_or_default();
        let mut request = GenericImage::new(algorithm, digest).with_label(&self.label.0, &self.label.1);
        let mut access = self.access.clone();
        if cfg!(target_os = "linux") {
            request = request.with_network("host");
        } else {
            access.endpoint.host = self.image.engine.host_alias().into();
        }
        let mut files = vec![
            (KUBECONFIG.into(), access.kubeconfig()),
            (format!("{SERVICE_ACCOUNT}/ca.crt"), access.endpoint.authority.clone()),
            (format!("{SERVICE_ACCOUNT}/namespace"), access.namespace.clone()),
        ];
        if let Credentials::Token(token) = &access.credentials {
            files.push((format!("{SERVICE_ACCOUNT}/token"), token.clone()));
        }
        for (path, text) in files {
            request = request.with_copy_to(path, text.into_bytes());
        }
        let kubeconfig = ("KUBECONFIG".into(), KUBECONFIG.into());
        for (name, value) in
            in_cluster_env(&access.endpoint).into_iter().chain([kubeconfig]).chain(self.spec.env.clone())
        {
            request = request.with_env_var(name, value);
        }
        let started = request.with_cmd(self.spec.args.0.clone()).start().await;
        let container = started.map_err(|error| OperatorError::Container(error.to_string()))?;
        let id = container.id().to_owned();
        // Its `drop` would race with the claim's, and panics outside a runtime.
        std::mem::forget(container);
        Ok(id)
    }
}

impl Launcher for ContainerLauncher {
    type Error = OperatorError;

    fn launch<'a>(&'a self, birth: &'a Birth<'a>) -> BoxFuture<'a, Result<Arc<dyn Running>, OperatorError>> {
        Box::pin(async move {
            let docker = self.connect().await?;
            birth.announce();
            Ok(Arc::new(Container::follow(docker, self.start().await?, self.log.clone())) as _)
        })
    }
}

/// A container that has started.
struct Container {
    docker: Docker,
    id: String,
    /// Set once its output has been delivered too.
    exit: watch::Receiver<Option<Exit>>,
    recent: Recent,
    usage: Arc<Mutex<Option<Usage>>>,
    _follower: AbortOnDropHandle<()>,
}

impl Container {
    fn follow(docker: Docker, id: String, log: Arc<Log>) -> Self {
        let (recent, usage, (announce, exit)) = (Recent::default(), Arc::new(Mutex::new(None)), watch::channel(None));
        let follower = tokio::spawn({
            let (docker, id, recent, usage) = (docker.clone(), id.clone(), recent.clone(), usage.clone());
            async move {
                let meter = async {
                    loop {
                        let now = read_usage(&docker, &id).await;
                        *usage.lock().unwrap_or_else(PoisonError::into_inner) = now;
                        tokio::time::sleep(SAMPLE_EVERY).await;
                    }
                };
                let sink = || (recent.sink(), log.stream());
                let ended = async { tokio::join!(wait(&docker, &id), read_output(&docker, &id, sink(), sink())).0 };
                announce.send_replace(Some(tokio::select! { exit = ended => exit, never = meter => never }));
            }
        });
        Self { docker, id, exit, recent, usage, _follower: AbortOnDropHandle::new(follower) }
    }

    async fn signal(&self, signal: &str) -> Result<(), ControlError> {
        obeyed(self.docker.kill_container(&self.id, Some(KillContainerOptions { signal: signal.into() })).await)
    }
}

/// An order to a container that has ended meanwhile is no error.
fn obeyed(outcome: Result<(), DockerError>) -> Result<(), ControlError> {
    match outcome {
        Ok(()) | Err(DockerError::DockerResponseServerError { status_code: 409, .. }) => Ok(()),
        Err(error) => Err(ControlError::Engine(error.into())),
    }
}

async fn wait(docker: &Docker, id: &str) -> Exit {
    loop {
        return match docker.wait_container(id, None).next().await {
            Some(Ok(reply)) => Exit::of_container(reply.status_code),
            Some(Err(DockerError::DockerContainerWaitError { code, .. })) => Exit::of_container(code),
            Some(Err(DockerError::RequestTimeoutError)) => continue,
            _ => Exit::default(),
        };
    }
}

async fn read_output<S: Sink>(docker: &Docker, id: &str, mut stdout: S, mut stderr: S) {
    let mut chunks =
        docker.logs(id, Some(LogsOptions { follow: true, stdout: true, stderr: true, ..Default::default() }));
    while let Some(Ok(chunk)) = chunks.next().await {
        if matches!(chunk, LogOutput::StdErr { .. }) { &mut stderr } else { &mut stdout }.write(chunk.as_ref());
    }
    stdout.finish();
    stderr.finish();
}

async fn read_usage(docker: &Docker, id: &str) -> Option<Usage> {
    let stats = docker.stats(id, Some(StatsOptions { stream: false, one_shot: true })).next().await?.ok()?;
    let memory = stats.memory_stats?;
    // What a process's resident set holds, under the names of either version of cgroups.
    let sum =
        |names: [&str; 2]| names.iter().map(|name| memory.stats.as_ref()?.get(*name).copied()).sum::<Option<u64>>();
    let rss_bytes = sum(["anon", "file_mapped"]).or_else(|| sum(["total_rss", "total_mapped_file"])).or(memory.usage)?;
    Some(Usage { rss_bytes, cpu: Duration::from_nanos(stats.cpu_stats?.cpu_usage?.total_usage?) })
}

impl Running for Container {
    fn exit(&self) -> Option<Exit> {
        *self.exit.borrow()
    }

    fn wait(&self) -> BoxFuture<'_, Exit> {
        let mut exit = self.exit.clone();
        async move { exit.wait_for(Option::is_some).await.ok().and_then(|exit| *exit).unwrap_or_default() }.boxed()
    }

    fn kill(&self) -> Obeying<'_> {
        Box::pin(async {
            if self.exit().is_none() {
                self.signal("SIGKILL").await?;
            }
            timeout(KILL_PATIENCE, self.wait()).await.map(drop).map_err(|_| ControlError::Survived)
        })
    }

    fn stop(&self, ending: Ending) -> Obeying<'_> {
        Box::pin(async move {
            if let (Ending::Graceful(grace), None) = (ending, self.exit()) {
                self.signal("SIGTERM").await?;
                // It is an error if it was not paused.
                let _ = self.set_paused(false).await;
                let _ = timeout(grace, self.wait()).await;
            }
            self.kill().await
        })
    }

    fn set_paused(&self, paused: bool) -> Obeying<'_> {
        let Self { docker, id, .. } = self;
        Box::pin(async move {
            obeyed(if paused { docker.pause_container(id).await } else { docker.unpause_container(id).await })
        })
    }

    /// Each reading counts once: recorded again later, it would show CPU time standing still.
    fn usage(&self) -> Option<Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    fn tail(&self) -> String {
        self.recent.text()
    }
}
