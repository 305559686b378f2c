//! A live run: its cluster, proxy and operators, and the steps that act on them.

mod components;
mod deploy;
mod error;
mod follower;
mod guests;
mod observer;
mod operators;
mod stalls;
mod steps;
mod windows;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use tokio::sync::Semaphore;

use self::{
    components::Components,
    observer::{Observer, Watching},
    stalls::StallMeter,
    windows::{Mark, Moment},
};
pub use self::{error::StepError, guests::Guest};
use super::{Job, Phase, Values, progress::Reporter};
use crate::{
    client::Api,
    cluster::{self, Order, Room},
    history::{CheckResult, EndReason, Event, FaultId, Recorder, Replica},
    operator::{Deployed, OperatorReplica, Programs, Surroundings},
    populate::Populator,
    process::{Command, Scratch},
    proxy::{Listener, Proxy},
    scenario::{Argv, Component, Plan, Template},
    tools::Toolbox,
};

const ADMIN_KUBECONFIG: &str = "admin.kubeconfig";

/// A run between its boot and its end. Dropping it ends every process, the operators first.
pub struct Stage {
    replicas: BTreeMap<Replica, OperatorReplica>,
    /// The listeners of a session's own clients.
    guests: Vec<Listener>,
    /// The operators whose manifests have been applied.
    deployed: HashMap<String, Arc<Deployed>>,
    /// The replica that `NAME/leader` last meant.
    last_leaders: HashMap<String, Replica>,
    /// What the checks of the open `repeat`s and of the top level need watched.
    watching: Vec<Arc<Watching>>,
    observer: Observer,
    components: Components,
    around: Surroundings,
    plan: Plan,
    api: Api,
    values: Values,
    marks: HashMap<String, Mark>,
    /// When the last step ended, which is when the next begins.
    last_end: Moment,
    faults: Vec<Injected>,
    stalls: StallMeter,
    populator: Populator,
    stops_at_failure: bool,
    reporter: Reporter,
    /// Last, so that the next run begins when this one's cluster is gone.
    _room: Room,
}

struct Injected {
    id: FaultId,
    step: Option<String>,
}

/// What is ready before a boot.
pub struct Prepared {
    pub programs: Programs,
    pub room: Room,
}

/// What a boot needs beside the job.
pub struct Provisions {
    pub recorder: Recorder,
    pub toolbox: Toolbox,
    pub prepared: Prepared,
    pub reporter: Reporter,
    /// A permit for each core, which a bulk load waits for.
    pub cores: Arc<Semaphore>,
}

impl Stage {
    /// Starts the cluster and the proxy.
    pub async fn boot(job: &Job, provisions: Provisions) -> Result<Self, StepError> {
        let Provisions { recorder, toolbox, prepared: Prepared { programs, room }, reporter, cores } = provisions;
        let scratch = Arc::new(Scratch::create()?);
        let mut values = Values::new(scratch.path().join(ADMIN_KUBECONFIG));
        let order = Order {
            spec: job.plan.decode_cluster(&values)?,
            version: job.version,
            runs_pods: job.plan.operators.values().any(|spec| spec.runs_in_pods()),
            toolbox: toolbox.clone(),
            recorder: recorder.clone(),
            scratch: scratch.clone(),
            artifacts: job.artifacts.clone(),
        };
        let cluster = job.supplier.create(order).await?;
        let (admin, (host, hostname)) = (cluster.admin(), cluster.host());
        scratch.write_private(ADMIN_KUBECONFIG, admin.kubeconfig())?;
        (values.namespace, values.host, values.hostname) = (admin.namespace.clone(), host.to_string(), hostname.into());
        let api = cluster::connect(&*cluster, recorder.clone()).await?;
        let proxy = Proxy::new(admin.clone(), recorder.clone())?;
        let logs = job.artifacts.join("logs");
        let loading = reporter.clone();
        let on_load = Box::new(move |done, total| loading.phase(Phase::Loading { done, total }));
        let mut stage = Self {
            replicas: BTreeMap::new(),
            guests: Vec::new(),
            deployed: HashMap::new(),
            _room: room,
            last_leaders: HashMap::new(),
            watching: Vec::new(),
            observer: Observer::new(api.clone(), recorder.clone()),
            components: Components::default(),
            plan: job.plan.clone(),
            api: api.clone(),
            values,
            marks: HashMap::new(),
            last_end: Moment::default(),
            faults: Vec::new(),
            stalls: StallMeter::start(&recorder),
            populator: Populator::new(job.provider, cores, recorder.clone(), on_load),
            stops_at_failure: job.stops_at_failure,
            reporter,
            around: Surroundings { proxy, cluster, recorder, toolbox, programs, scratch, logs },
        };
        tokio::try_join!(stage.start_controllers(), async { Ok(api.survey().await?) })?;
        Ok(stage)
    }

    /// Takes `steps`, unless the ground gives way under them.
    async fn guarded(&mut self, steps: &[Template]) -> Result<(), EndReason> {
        let Surroundings { cluster, recorder, .. } = self.around.clone();
        let unwritable = async {
            loop {
                match recorder.take_failure() {
                    Some(failure) => break failure,
                    None => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        };
        let (reason, name, broken): (_, _, StepError) = tokio::select! {
            biased;
            failure = cluster.failure(Component::Etcd) => (EndReason::ClusterFailed, "cluster", failure.into()),
            failure = cluster.failure(Component::Apiserver) => (EndReason::ClusterFailed, "cluster", failure.into()),
            failure = unwritable => (EndReason::Unwritable, "history", failure.into()),
            taken = self.take_all(steps) => return taken,
        };
        self.conclude(CheckResult::inconclusive(name, broken.to_string()));
        Err(reason)
    }

    /// The harness's own client.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Finds and readies `argv`, to be run in the scenario's folder as the admin.
    pub fn command(&self, argv: &Argv) -> Result<Command, StepError> {
        let command = self.around.programs.command(argv)?.apart_from_other_clusters();
        Ok(command.with_kubeconfig(&self.values.kubeconfig))
    }

    /// `$(namespace)`.
    pub fn namespace(&self) -> &str {
        &self.values.namespace
    }

    /// Ends the run. With `keep` the cluster stays, and the path of its kubeconfig is returned.
    pub async fn close(mut self, keep: bool, passed: bool) -> Result<Option<PathBuf>, StepError> {
        let replicas = std::mem::take(&mut self.replicas);
        let _ = tokio::task::spawn_blocking(move || drop(replicas)).await;
        self.guests.clear();
        self.watching.clear();
        let cluster = self.around.cluster.clone();
        let kept = if keep { Some(cluster.keep().await) } else { None };
        if let Err(error) = cluster.close(passed).await {
            self.conclude(CheckResult::inconclusive("clean-up", error.to_string()));
        }
        // Killing and removing block, and other runs share the runtime.
        let _ = tokio::task::spawn_blocking(move || drop((cluster, self))).await;
        Ok(kept.transpose()?)
    }

    fn conclude(&self, result: CheckResult) {
        let recorder = &self.around.recorder;
        recorder.record(Event::Check(CheckResult { message: recorder.redact(&result.message), ..result }));
    }
}
