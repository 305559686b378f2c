//! All that a live run holds.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::Path,
    sync::Arc,
};

use super::{
    StepError,
    forward::Forwarder,
    observer::{Observer, Watching},
    stalls::StallMeter,
    survey::Surveyor,
};
use crate::{
    check::Windows,
    client::Api,
    cluster::{Room, issuers::Issuers, services::Reception, simulated::Simulation},
    history::{CheckResult, Event, FaultId, Replica},
    operator::{Deployed, OperatorReplica, Surroundings},
    populate::Populator,
    process::Command,
    proxy::Listener,
    run::{Haste, Values, progress::Reporter},
    scenario::{Argv, Component, NamespacedName, Plan},
};

/// A run between its boot and its end. Dropping it ends every process, the operators first.
pub struct Stage {
    pub(super) replicas: BTreeMap<Replica, OperatorReplica>,
    /// The listeners of a session's own clients.
    pub(super) guests: Vec<Listener>,
    /// The operators whose manifests have been applied.
    pub(super) deployed: HashMap<String, Arc<Deployed>>,
    /// The replica that `NAME/leader` last meant.
    pub(super) last_leaders: HashMap<String, Replica>,
    /// What the checks of the open `repeat`s and of the top level need watched.
    pub(super) watching: Vec<Arc<Watching>>,
    pub(super) observer: Observer,
    /// `None` unless the nodes are simulated.
    pub(super) simulation: Option<Simulation>,
    pub(super) components: Components,
    pub(super) around: Surroundings,
    pub(super) plan: Plan,
    pub(super) api: Api,
    pub(super) values: Values,
    pub(super) windows: Windows,
    pub(super) surveyor: Surveyor,
    pub(super) faults: Vec<Injected>,
    /// The resourceVersion at the end of each step that a `stale` fault names.
    pub(super) versions: HashMap<String, u64>,
    pub(super) forwarder: Forwarder,
    pub(super) stalls: StallMeter,
    pub(super) populator: Populator,
    pub(super) issuers: Issuers,
    pub(super) reception: Reception,
    pub(super) stops_at_failure: bool,
    pub(super) haste: Option<Haste>,
    pub(super) reporter: Reporter,
    /// Last, so that the next run begins when this one's cluster is gone.
    pub(super) _room: Room,
}

/// A fault that a step has injected.
pub struct Injected {
    pub(super) id: FaultId,
    pub(super) step: Option<String>,
}

/// What the steps have done to the control plane.
#[derive(Default)]
pub struct Components {
    pub(super) listeners: BTreeMap<Component, Listener>,
    pub(super) stopped: BTreeSet<Component>,
    pub(super) paused: BTreeSet<Component>,
}

impl Components {
    /// Why the apiserver cannot answer.
    pub(super) fn outage(&self) -> Option<String> {
        [Component::Apiserver, Component::Etcd].into_iter().find_map(|component| {
            let states = [(&self.stopped, "down"), (&self.paused, "paused")];
            states.iter().find(|(set, _)| set.contains(&component)).map(|(_, state)| format!("{component} was {state}"))
        })
    }
}

impl Stage {
    /// The harness's own client.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// Finds and readies `argv`, to be run in the scenario's folder as the admin.
    pub fn command(&self, argv: &Argv) -> Result<Command, StepError> {
        self.command_in(Path::new(""), argv)
    }

    /// The same in a step's `workDir`.
    pub(super) fn command_in(&self, folder: &Path, argv: &Argv) -> Result<Command, StepError> {
        let command = self.around.programs.within(folder).command(argv)?.apart_from_other_clusters();
        Ok(command.with_kubeconfig(&self.values.kubeconfig))
    }

    /// `$(namespace)`.
    pub fn namespace(&self) -> &str {
        &self.values.namespace
    }

    /// The ServiceAccount that `operator` acts as, once it has started. `None` for an admin.
    pub fn account_of(&self, operator: &str) -> Option<NamespacedName> {
        let shipped = self.deployed.get(operator).map(|deployed| {
            let spec = &deployed.shipment.template()["spec"];
            let name = ["serviceAccountName", "serviceAccount"].iter().find_map(|key| spec[key].as_str());
            NamespacedName { namespace: deployed.namespace.clone(), name: name.unwrap_or("default").into() }
        });
        self.plan.operators.get(operator)?.service_account.clone().or(shipped)
    }

    /// Records a result.
    pub(super) fn conclude(&self, result: CheckResult) {
        let recorder = &self.around.recorder;
        recorder.record(Event::Check(CheckResult { message: recorder.redact(&result.message), ..result }));
    }
}
