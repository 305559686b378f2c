//! A component of kind's control plane.
//!
//! Each life after kubeadm's is a static Pod of a new name that kubelet never restarts. So none waits for the last to
//! be torn down or for kubelet's back-off, and only the harness decides when a component is down.

use std::{
    fs::OpenOptions,
    io::Write,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use futures::future::BoxFuture;
use serde_json::Value;

use crate::{
    client::{Api, ApiError},
    cluster::{
        error::ClusterError,
        nodes::{Cause, Container, Containers, Followed, Shell},
        ready::START_PATIENCE,
    },
    process::{Birth, ControlError, Launcher, Lines, Running},
    scenario::{Component, parse_values},
};

const MANIFESTS: &str = "/etc/kubernetes/manifests";
pub const SAMPLE_EVERY: Duration = Duration::from_secs(1);

/// kubelet registers a static Pod before it starts it, and an apiserver that is paused or lacks etcd never answers
/// that. With this rule in the node, kubelet is refused at once and goes on. `$1` is `-I` or `-D`.
const REFUSE_KUBELET: &str =
    r#"iptables -w "$1" OUTPUT -p tcp ! -d 127.0.0.1 --dport 6443 -j REJECT --reject-with tcp-reset"#;
const ANSWER_PATIENCE: Duration = Duration::from_secs(2);

/// One component, over all its lives.
pub struct StaticPod {
    component: Component,
    shell: Shell,
    containers: Containers,
    admin: Api,
    /// As kubeadm wrote it.
    manifest: Value,
    lives: AtomicU32,
    log: PathBuf,
}

/// A file in kubelet's folder.
struct Manifest {
    shell: Shell,
    path: String,
}

impl Cause for Manifest {
    fn hand_over(&self, _grace: Duration) -> BoxFuture<'_, Result<bool, ControlError>> {
        Box::pin(async { self.withdraw().await.map(|()| true) })
    }

    fn withdraw(&self) -> BoxFuture<'_, Result<(), ControlError>> {
        Box::pin(async { Ok(self.shell.run(r#"rm -f "$1""#, &[&self.path]).await.map(drop)?) })
    }
}

/// The name of the container, and of kubeadm's manifest.
fn kubeadm_name(component: Component) -> String {
    if component == Component::Etcd { "etcd".into() } else { format!("kube-{component}") }
}

impl StaticPod {
    /// Reads kubeadm's manifest. The component's output will go to a file in `logs`.
    pub async fn read(
        component: Component,
        shell: Shell,
        containers: Containers,
        admin: Api,
        logs: &Path,
    ) -> Result<Self, ClusterError> {
        let path = format!("{MANIFESTS}/{}.yaml", kubeadm_name(component));
        let manifest = parse_values(&shell.run(r#"cat "$1""#, &[&path]).await?, Path::new(&path))?.pop();
        let manifest = manifest.filter(|pod| pod["metadata"].is_object() && pod["spec"]["containers"][0].is_object());
        let (manifest, log) = (manifest.ok_or(ClusterError::Unreadable(path))?, logs.join(format!("{component}.log")));
        Ok(Self { component, shell, containers, admin, manifest, lives: AtomicU32::new(0), log })
    }

    /// Its image.
    pub fn image(&self) -> &str {
        self.manifest["spec"]["containers"][0]["image"].as_str().unwrap_or_default()
    }

    /// Its command line.
    pub fn command(&self) -> impl Iterator<Item = &str> {
        self.manifest["spec"]["containers"][0]["command"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// Ends the life that kubeadm began, without a word in the history.
    pub async fn dismiss(&self) -> Result<(), ClusterError> {
        self.lives.store(1, Ordering::Relaxed);
        let script = r#"rm -f "$1"; while pkill -KILL -f "^$2 "; do sleep 0.02; done"#;
        self.shell.run(script, &[&self.path(0), &kubeadm_name(self.component)]).await?;
        Ok(())
    }

    /// Hands it back to kubelet, as kubeadm made it. Any life of ours must have been stopped.
    pub async fn restore(&self) -> Result<(), ClusterError> {
        Ok(self.shell.write(&self.path(0), self.manifest.to_string()).await?)
    }

    /// Whether kubeadm's life is over.
    pub fn was_replaced(&self) -> bool {
        self.lives.load(Ordering::Relaxed) > 1
    }

    fn name(&self, life: u32) -> String {
        let name = kubeadm_name(self.component);
        if life == 0 { name } else { format!("{name}-{life}") }
    }

    fn path(&self, life: u32) -> String {
        format!("{MANIFESTS}/{}.yaml", self.name(life))
    }

    async fn apiserver_hangs(&self) -> bool {
        match self.component {
            Component::Etcd => true,
            Component::Apiserver => false,
            Component::ControllerManager | Component::Scheduler => {
                let answer = self.admin.probe("/api/v1/namespaces/default", ANSWER_PATIENCE).await;
                matches!(answer, Err(ApiError::Silent(_)))
            }
        }
    }

    async fn begin(&self, life: u32, birth: &Birth<'_>) -> Result<Container, ClusterError> {
        let pod = format!("{}-{}", self.name(life), self.shell.node);
        let would_hang = life > 0 && self.apiserver_hangs().await;
        if would_hang {
            self.shell.run(REFUSE_KUBELET, &["-I"]).await?;
        }
        if life > 0 {
            self.shell.run(r#"rm -f "$1""#, &[&self.path(life - 1)]).await?;
            self.shell.write(&self.path(life), one_life(self.manifest.clone(), self.name(life)).to_string()).await?;
        }
        // kubelet may have restarted kubeadm's Pod while the cluster came up.
        let wanted = |container: &Container| container.owner.pod == pod && (life > 0 || container.exit().is_none());
        let found = tokio::time::timeout(START_PATIENCE, self.containers.first(wanted)).await;
        if would_hang {
            self.shell.run(REFUSE_KUBELET, &["-D"]).await?;
        }
        let container = found.map_err(|_| ClusterError::NotLaunched(self.component))?;
        birth.announce_since(container.created);
        Ok(container)
    }
}

fn one_life(mut manifest: Value, name: String) -> Value {
    manifest["metadata"]["name"] = name.into();
    manifest["spec"]["restartPolicy"] = "Never".into();
    if let Some(container) = manifest["spec"]["containers"][0].as_object_mut() {
        container.retain(|key, _| !["livenessProbe", "startupProbe"].contains(&key.as_str()));
    }
    manifest
}

impl Launcher for Arc<StaticPod> {
    type Error = ClusterError;

    fn launch<'a>(&'a self, birth: &'a Birth<'a>) -> BoxFuture<'a, Result<Arc<dyn Running>, ClusterError>> {
        Box::pin(async move {
            let file = OpenOptions::new().create(true).append(true).open(&self.log);
            let file = Arc::new(file.map_err(|cause| ClusterError::Write { path: self.log.clone(), cause })?);
            let life = self.lives.fetch_add(1, Ordering::Relaxed);
            let container = self.begin(life, birth).await?;
            let cause = Arc::new(Manifest { shell: self.shell.clone(), path: self.path(life) });
            let sink = || {
                let mut file = file.clone();
                // A full disk stops the history too, and that ends the run.
                Lines::new(move |line: &str| drop(file.write_all(format!("{line}\n").as_bytes())))
            };
            Ok(Arc::new(Followed::new(container, cause, SAMPLE_EVERY, sink)?) as _)
        })
    }
}
