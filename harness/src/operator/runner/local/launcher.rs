//! One local Pod, from a `start` to its end: it gathers what the container needs, and begins each of its lives.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::future::BoxFuture;
use serde::Deserialize;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    environment::{self, Environment, expand},
    fields::Identity,
    home::Home,
    life::{Life, Probes, Vitals},
    object::{PodObject, Status},
    placement::Premises,
    probes::{Prober, Subject},
    sources::{self, Known, Source},
    template::{Metadata, Probe, Template, Volume, VolumeMount},
    volumes::{Files, Nature, Projection, inner_path},
};
use crate::{
    access::{Access, Credentials, Endpoint},
    client::ApiError,
    cluster::services::{LocalPod, Services},
    history::{CheckResult, Event, Recorder, Replica},
    operator::{
        error::{LocalPodError, OperatorError},
        logs::Log,
        programs::Programs,
        runner::in_cluster::{SERVICE_ACCOUNT, in_cluster_env, pod_labels, pod_name},
    },
    process::{Birth, Command, Launcher, Mount, Process, Running, lock},
    scenario::OperatorSpec,
};

/// How long to wait for what an issuer or another operator may still bring.
const MAY_APPEAR: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const DEFAULT_GRACE_SECONDS: u32 = 30;
const MARK: &str = "kubefault.dev/local";

/// What one local Pod is made from.
pub struct LocalLauncher {
    pub replica: Replica,
    pub operator: OperatorSpec,
    pub template: Template,
    /// The scenario's `command` or `tool`.
    pub program: Command,
    /// How it reaches its listener.
    pub access: Access,
    pub kubeconfig: PathBuf,
    pub log: Arc<Log>,
    pub home: Arc<Home>,
    pub programs: Programs,
    pub services: Services,
    pub recorder: Recorder,
    /// The folder of the run's temporary files.
    pub scratch: PathBuf,
}

/// A local Pod that has been admitted. Its object is deleted once this is dropped and its last life has ended.
pub struct Admitted(Arc<Pod>);

struct Pod {
    made_from: LocalLauncher,
    identity: Identity,
    folder: PathBuf,
    /// By the position of the volume.
    projections: Mutex<BTreeMap<usize, Projection>>,
    status: watch::Sender<Status>,
    reported: watch::Receiver<Status>,
}

impl LocalLauncher {
    /// Names the Pod, and creates its object. If the apiserver `is_away`, that comes later.
    pub async fn admit(self, is_away: bool) -> Result<Admitted, OperatorError> {
        let Self { replica, template, home, .. } = &self;
        let mut identity = Identity {
            name: pod_name(&template.workload, replica),
            uid: String::new(),
            address: home.address(),
            labels: template.metadata.labels.clone(),
            annotations: template.metadata.annotations.clone(),
        };
        identity.labels.extend(pod_labels(replica).map(|(key, value)| (key.into(), value)));
        identity.annotations.insert(MARK.into(), "true".into());
        home.sources.trust(&self.access.endpoint.authority);
        let mut object = PodObject::new(home.api.clone(), template, &identity, home.pod_address);
        if !is_away {
            self.create(&mut object, &mut identity).await.map_err(|cause| self.failed(&identity, &cause))?;
        }
        let (status, changes) = watch::channel(Status::default());
        let (report, reported) = watch::channel(Status::default());
        home.spawn(object.keep(changes, report));
        let folder = home.folder.join(&identity.name);
        Ok(Admitted(Arc::new(Pod {
            made_from: self,
            identity,
            folder,
            projections: Mutex::default(),
            status,
            reported,
        })))
    }

    async fn create(&self, object: &mut PodObject, identity: &mut Identity) -> Result<(), LocalPodError> {
        if self.template.is_declared {
            let account = Source::Account(self.template.account.clone());
            self.gather(&BTreeSet::from([account.clone()]), |known| known.entries(&account, false).map(drop)).await?;
        }
        match object.create().await {
            Ok(stored) => {
                identity.uid = stored["metadata"]["uid"].as_str().unwrap_or_default().into();
                // Admission may have added some.
                let Metadata { labels, annotations } = Metadata::deserialize(&stored["metadata"]).unwrap_or_default();
                identity.labels.extend(labels);
                identity.annotations.extend(annotations);
                Ok(())
            }
            Err(ApiError::Refused { code: 400..500, message }) => Err(LocalPodError::Refused(message)),
            // A webhook for Pods may be waiting for this very one.
            Err(_) => Ok(()),
        }
    }

    /// What `make` makes of the sources, once none of them is missing.
    async fn gather<T>(
        &self,
        wanted: &BTreeSet<Source>,
        make: impl Fn(&Known) -> Result<T, LocalPodError>,
    ) -> Result<T, LocalPodError> {
        let deadline = Instant::now() + MAY_APPEAR;
        let mut last_said = String::new();
        loop {
            self.home.sources.refresh(wanted).await;
            match make(&self.home.sources.known()) {
                Err(LocalPodError::Missing(what)) if Instant::now() < deadline => {
                    if what != last_said {
                        self.log.note(&format!("waits for {what}"));
                        last_said = what;
                    }
                    sleep(LOOK_EVERY).await;
                }
                outcome => return outcome,
            }
        }
    }

    fn failed(&self, pod: &Identity, cause: &LocalPodError) -> OperatorError {
        let reason = self.recorder.redact(&cause.to_string());
        OperatorError::Pod { pod: format!("{}/{}", self.template.namespace, pod.name), reason }
    }
}

impl Launcher for Admitted {
    type Error = OperatorError;

    fn launch<'a>(&'a self, birth: &'a Birth<'a>) -> BoxFuture<'a, Result<Arc<dyn Running>, OperatorError>> {
        Box::pin(async move {
            let pod = &self.0;
            let prepared =
                birth.stopped.run_until_cancelled(pod.prepare()).await.unwrap_or(Err(LocalPodError::Stopped));
            let (command, probes) = prepared.map_err(|cause| {
                let error = pod.made_from.failed(&pod.identity, &cause);
                pod.made_from.log.note(&error.to_string());
                error
            })?;
            birth.announce();
            let process = Process::spawn_into(&command, pod.made_from.log.stream())?;
            Ok(Arc::new(pod.clone().tend(process, probes, birth.is_restart)) as _)
        })
    }
}

impl Pod {
    async fn prepare(&self) -> Result<(Command, Probes), LocalPodError> {
        let LocalLauncher { template, home, programs, log, .. } = &self.made_from;
        let given = self.given_variables();
        let make = |known: &Known| {
            let variables = environment::variables(template, &self.identity, known, &given)?;
            self.project(known).map(|()| variables)
        };
        let variables = self.made_from.gather(&sources::of_container(template), make).await?;
        let command = self.command(variables)?;
        home.relay_ports().map_err(LocalPodError::Relay)?;

        let subject =
            Subject { template, network: &home.network, address: home.address(), command: &command, programs };
        let prober = |name: &str, probe: &Option<Probe>| {
            let Some(probe) = probe else { return Ok(None) };
            Prober::new(probe, &subject).inspect(|prober| {
                if prober.is_none() {
                    log.note(&format!("its {name} probe cannot be run on this machine, and is left out"));
                }
            })
        };
        let grace = template.spec.termination_grace_period_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
        let probes = Probes {
            startup: prober("startup", &template.container.startup_probe)?,
            readiness: prober("readiness", &template.container.readiness_probe)?,
            liveness: prober("liveness", &template.container.liveness_probe)?,
            grace: Duration::from_secs(grace.into()),
        };
        Ok((command, probes))
    }

    /// The variables that no manifest overrides: the way to the listener, and the scenario's.
    fn given_variables(&self) -> Environment {
        let LocalLauncher { operator, access, home, .. } = &self.made_from;
        let port = home.service_port.unwrap_or(access.endpoint.port);
        in_cluster_env(&Endpoint { port, ..access.endpoint.clone() }).into_iter().chain(operator.env.clone()).collect()
    }

    fn command(&self, variables: Environment) -> Result<Command, LocalPodError> {
        let LocalLauncher { operator, template, program, home, scratch, kubeconfig, .. } = &self.made_from;
        let inherited = environment::inherited_words(template, operator)?.into_iter();
        // They become the container's, as they do on a node. With no container they are a plain command's.
        let added =
            operator.args.0.iter().map(|arg| if template.is_declared { expand(arg, &variables) } else { arg.clone() });
        let args = inherited.map(|word| expand(word, &variables)).chain(added);
        let mut command = program.clone().args(args).apart_from_other_clusters();

        let mounts = template.mounts().map(|(mount, position, volume)| self.mount(mount, position, volume, &variables));
        let volumes = self.account_folder()?.into_iter().map(Ok).chain(mounts).collect::<Result<_, _>>()?;
        let hostname = environment::hostname(template, &self.identity);
        let premises = Premises { folder: &self.folder, hostname, address: home.address(), volumes };
        let own_words = program.args.iter().chain(&operator.args.0);
        let words: Vec<&str> =
            own_words.chain(operator.env.values()).chain(operator.files.values()).map(|word| &**word).collect();
        command.env.extend(variables);
        let placed = fs::create_dir_all(&self.folder).and_then(|()| match &home.sandbox {
            Some(sandbox) => premises.confine(&mut command, sandbox, scratch, &words),
            None => premises.approximate(&mut command, kubeconfig),
        });
        placed.map_err(LocalPodError::writing(&self.folder))?;
        Ok(command)
    }

    /// The ServiceAccount's folder, unless the Pod declines it or brings its own. The token is the listener's, which
    /// lends the account's identity and never expires.
    fn account_folder(&self) -> Result<Option<Mount>, LocalPodError> {
        let LocalLauncher { template, access, home, .. } = &self.made_from;
        let is_wanted = template.spec.automount_service_account_token.or(home.sources.known().account_mounts);
        let has_own = template.mounts().any(|(mount, ..)| Path::new(&mount.mount_path) == Path::new(SERVICE_ACCOUNT));
        let (Credentials::Token(token), false) = (&access.credentials, has_own || is_wanted == Some(false)) else {
            return Ok(None);
        };
        let source = self.folder.join("account");
        if !source.exists() {
            let mut files = Files::default();
            for (name, text) in
                [("token", token), ("ca.crt", &access.endpoint.authority), ("namespace", &template.namespace)]
            {
                files.add(name, text.clone().into(), None)?;
            }
            Projection::new(source.clone()).update(files)?;
        }
        Ok(Some(Mount { source, target: SERVICE_ACCOUNT.into(), read_only: true }))
    }

    fn mount(
        &self,
        mount: &VolumeMount,
        position: usize,
        volume: &Volume,
        variables: &Environment,
    ) -> Result<Mount, LocalPodError> {
        let nature = volume.nature()?;
        let mut source = self.volume_folder(position, nature);
        let inner = if mount.sub_path_expr.is_empty() {
            mount.sub_path.clone()
        } else {
            expand(&mount.sub_path_expr, variables)
        };
        if !["", "."].contains(&&*inner) {
            source.push(inner_path(&inner)?);
        }
        if !source.exists() {
            fs::create_dir_all(&source).map_err(LocalPodError::writing(&source))?;
        }
        let target = Path::new("/").join(&mount.mount_path);
        Ok(Mount { source, target, read_only: mount.read_only || nature == Nature::Projected })
    }

    fn volume_folder(&self, position: usize, nature: Nature) -> PathBuf {
        let parent = if nature == Nature::Lasting { &self.made_from.home.folder } else { &self.folder };
        parent.join(format!("volume-{position}"))
    }

    /// Brings each projected volume up to date. One whose source is missing stays as it is, and is the error.
    fn project(&self, known: &Known) -> Result<(), LocalPodError> {
        let template = &self.made_from.template;
        let mut projections = lock(&self.projections);
        let mut outcome = Ok(());
        for (_, position, volume) in template.mounts() {
            if volume.nature()? == Nature::Projected {
                let new = || Projection::new(self.volume_folder(position, Nature::Projected));
                match Files::of(volume, template, &self.identity, known) {
                    Ok(files) => projections.entry(position).or_insert_with(new).update(files)?,
                    Err(error) => outcome = outcome.and(Err(error)),
                }
            }
        }
        outcome
    }

    /// Puts `process` behind the cluster's Services, and looks after it until it ends.
    fn tend(self: Arc<Self>, process: Process, probes: Probes, is_restart: bool) -> Life {
        let LocalLauncher { replica, template, home, services, .. } = &self.made_from;
        let vitals = Arc::new(Vitals::new(process, home.network.clone(), home.address()));
        home.house(&vitals, self.reported.clone());
        let registered = services.add(LocalPod {
            replica: replica.clone(),
            namespace: template.namespace.clone(),
            name: self.identity.name.clone(),
            labels: self.identity.labels.clone(),
            ports: template.named_ports(),
            backend: vitals.clone(),
        });
        let restarts = self.status.borrow().restarts + u32::from(is_restart);
        self.status.send_replace(Status { running_since: Some(jiff::Timestamp::now()), is_ready: false, restarts });
        let probed = vitals.clone();
        let tending = async move {
            tokio::select! {
                () = probed.probe(&probes, &self.status) => {}
                () = self.keep_volumes() => {}
            }
            drop(registered);
            self.status.send_replace(Status { running_since: None, is_ready: false, restarts });
        };
        Life { vitals, _tending: AbortOnDropHandle::new(tokio::spawn(tending)) }
    }

    async fn keep_volumes(&self) {
        let LocalLauncher { replica, template, home, recorder, .. } = &self.made_from;
        let update = |known: Known| match self.project(&known) {
            Ok(()) | Err(LocalPodError::Missing(_)) => {}
            // Checks would judge the operator on files that it was never given.
            Err(error) => {
                let message = recorder.redact(&format!("the volumes of {replica} are out of date: {error}"));
                recorder.record(Event::Check(CheckResult::inconclusive("volumes", message)));
            }
        };
        home.sources.follow(&sources::of_volumes(template), update).await;
    }
}
