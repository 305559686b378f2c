//! Setting the stage, and clearing it.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
};

use tokio::sync::Semaphore;

use super::{
    Stage, StepError, forward::Forwarder, observer::Observer, stalls::StallMeter, state::Components, survey::Surveyor,
};
use crate::{
    check::Windows,
    cluster::{
        self, Order, Origin, Pool, Room,
        issuers::Issuers,
        services::{Reception, Services},
        simulated::Simulation,
    },
    history::{CheckResult, Client, Event, Recorder, Role},
    operator::{Programs, Surroundings},
    populate::Populator,
    process::{Alarms, Scratch},
    proxy::Proxy,
    run::{Job, Phase, Values, progress::Reporter},
    scenario::{Provider, RestartPolicy},
    tools::Toolbox,
};

const ADMIN_KUBECONFIG: &str = "admin.kubeconfig";
/// Otherwise the apiserver forgets the state that a `stale` fault needs after five to ten minutes.
const KEEP_ALL_VERSIONS: &str = "--etcd-compaction-interval=0";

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
    pub origin: Origin,
    pub reporter: Reporter,
    /// A permit for each core, which a bulk load waits for.
    pub cores: Arc<Semaphore>,
}

/// What becomes of a cluster when its run ends.
#[derive(Clone, Copy)]
pub enum Fate<'a> {
    Removed,
    /// It stays, for the user.
    Kept,
    /// It goes to this pool if another run could have it, and is removed if not.
    Offered(&'a Pool),
}

impl Stage {
    /// Starts the cluster and the proxy.
    pub async fn boot(job: &Job, provisions: Provisions) -> Result<Self, StepError> {
        let Provisions { recorder, toolbox, prepared: Prepared { programs, room }, origin, reporter, cores } =
            provisions;
        for (name, spec) in &job.plan.operators {
            let role = Role::Operator { replicas: spec.replicas, restarts: spec.restart == RestartPolicy::Always };
            recorder.record(Event::Client(Client { name: name.as_str().into(), role }));
        }
        let scratch = Arc::new(Scratch::create()?);
        let mut values = Values::new(scratch.path().join(ADMIN_KUBECONFIG));
        let services = Services::default();
        let nodes = job.plan.cluster.nodes;
        let mut spec = job.plan.decode_cluster(&values)?;
        if job.plan.looked_back_to().next().is_some() {
            spec.apiserver_args.0.insert(0, KEEP_ALL_VERSIONS.into());
        }
        let order = Order {
            services: services.clone(),
            has_local_pods: job.plan.operators.values().any(|spec| spec.is_local_pod()),
            is_light: job.is_light(),
            spec,
            version: job.version,
            runs_pods: nodes > 0 || job.plan.operators.values().any(|spec| spec.runs_in_pods()),
            toolbox: toolbox.clone(),
            recorder: recorder.clone(),
            scratch: scratch.clone(),
            artifacts: job.artifacts.clone(),
        };
        let cluster = job.supplier.create(order, origin).await?;
        let (admin, (host, hostname)) = (cluster.admin(), cluster.host());
        scratch.write_private(ADMIN_KUBECONFIG, admin.kubeconfig())?;
        (values.namespace, values.host, values.hostname) = (admin.namespace.clone(), host.to_string(), hostname.into());
        values.pki = cluster.pki();
        let api = cluster::connect(&*cluster, recorder.clone()).await?;
        let alarms = Alarms::new(recorder.clone());
        let proxy = Proxy::new(admin.clone(), alarms.clone())?;
        let simulation = match job.provider {
            Provider::Local if nodes > 0 => Some(Simulation::start(admin, nodes, alarms.clone()).await?),
            _ => None,
        };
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
            simulation,
            components: Components::default(),
            plan: job.plan.clone(),
            api: api.clone(),
            values,
            windows: Windows::default(),
            surveyor: Surveyor::new(api.clone(), recorder.clone()),
            faults: Vec::new(),
            versions: HashMap::new(),
            forwarder: Forwarder::new(alarms, job.provider),
            stalls: StallMeter::start(&recorder),
            populator: Populator::new(job.provider, cores, recorder.clone(), on_load),
            issuers: Issuers::default(),
            reception: Reception::default(),
            stops_at_failure: job.stops_at_failure,
            haste: job.haste,
            reporter,
            around: Surroundings { proxy, cluster, services, recorder, toolbox, programs, scratch, logs },
        };
        tokio::try_join!(stage.start_controllers(), async { Ok(api.survey().await?) })?;
        Ok(stage)
    }

    /// Kills the operators, and records nothing of that.
    pub async fn end_operators(&mut self) {
        let replicas = std::mem::take(&mut self.replicas);
        let _ = tokio::task::spawn_blocking(move || drop(replicas)).await;
    }

    /// Ends the run. If the cluster is kept, the path of its kubeconfig is returned.
    pub async fn close(mut self, fate: Fate<'_>, passed: bool) -> Result<Option<PathBuf>, StepError> {
        self.end_operators().await;
        self.guests.clear();
        self.watching.clear();
        self.simulation = None;
        let cluster = self.around.cluster.clone();
        let kept = if matches!(fate, Fate::Kept) { Some(cluster.keep().await) } else { None };
        if let Err(error) = cluster.close(passed).await {
            self.conclude(CheckResult::inconclusive("clean-up", error.to_string()));
        }
        let offer = if let Fate::Offered(pool) = fate { cluster.vacate().zip(Some(pool)) } else { None };
        // Killing and removing block, and other runs share the runtime.
        let _ = tokio::task::spawn_blocking(move || drop((cluster, self))).await;
        if let Some((spare, pool)) = offer {
            pool.offer(spare);
        }
        Ok(kept.transpose()?)
    }
}
