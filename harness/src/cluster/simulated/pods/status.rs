//! The status that shows a life.

use std::net::Ipv4Addr;

use k8s_openapi::{
    api::core::v1::{
        Container, ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStateWaiting,
        ContainerStatus, Pod, PodCondition, PodIP, PodSpec, PodStatus,
    },
    apimachinery::pkg::apis::meta::v1::Time,
};

use super::{
    life::{Exit, Life, Stage},
    needs::{Missing, Purpose},
};

/// The status of `pod`, with the kubelet's part of it as `life` has it.
///
/// It sets only fields that every apiserver since 1.20 stores as they are given, since a life waits until the stored
/// status equals this one.
pub fn render(pod: &Pod, spec: &PodSpec, life: &Life, host: Ipv4Addr, now: &Time) -> PodStatus {
    let init = spec.init_containers.as_deref().unwrap_or_default();
    let of_init = |(position, container)| init_container(position, container, life);
    let init_statuses: Vec<_> = init.iter().enumerate().map(of_init).collect();
    let mut statuses: Vec<_> = spec.containers.iter().map(|one| main_container(one, init.len(), life)).collect();
    statuses.sort_by(|one, other| one.name.cmp(&other.name));

    let mut status = pod.status.clone().unwrap_or_default();
    status.phase = Some(phase(&life.stage).into());
    status.host_ip = Some(host.to_string());
    status.start_time = Some(life.admitted.clone());
    status.container_statuses = Some(statuses);
    status.init_container_statuses = Some(init_statuses).filter(|statuses| !statuses.is_empty());
    let address = if spec.host_network == Some(true) { Some(host) } else { life.address };
    if let Some(address) = address.filter(|_| life.began.is_some()) {
        status.pod_ip = Some(address.to_string());
        status.pod_ips = Some(vec![PodIP { ip: address.to_string() }]);
    }
    set_conditions(status.conditions.get_or_insert_default(), spec, life, now);
    status
}

fn phase(stage: &Stage) -> &'static str {
    match stage {
        Stage::Waiting(_) | Stage::Initializing => "Pending",
        Stage::Running { .. } | Stage::BackingOff => "Running",
        Stage::Ended(Exit::Completed) => "Succeeded",
        Stage::Ended(Exit::Crashed | Exit::Killed) => "Failed",
    }
}

/// Leaves the conditions of others, such as those of readiness gates, as they are.
fn set_conditions(conditions: &mut Vec<PodCondition>, spec: &PodSpec, life: &Life, now: &Time) {
    let is_true = |name: &str| conditions.iter().any(|one| one.type_ == name && one.status == "True");
    let gates_are_open = spec.readiness_gates.iter().flatten().all(|gate| is_true(&gate.condition_type));
    let is_initialized = life.initialized >= spec.init_containers.as_ref().map_or(0, Vec::len);
    let has_sandbox = life.began.is_some() && !matches!(life.stage, Stage::Ended(_));
    let not_ready = match life.stage {
        Stage::Running { ready: true } => None,
        Stage::Ended(Exit::Completed) => Some("PodCompleted"),
        Stage::Ended(_) => Some("PodFailed"),
        _ => Some("ContainersNotReady"),
    };
    let wanted = [
        ("PodReadyToStartContainers", has_sandbox, None),
        ("Initialized", is_initialized, Some("ContainersNotInitialized")),
        ("Ready", not_ready.is_none() && gates_are_open, not_ready.or(Some("ReadinessGatesNotReady"))),
        ("ContainersReady", not_ready.is_none(), not_ready),
        ("PodScheduled", true, None),
    ];
    for (name, holds, why_not) in wanted {
        let mut condition = PodCondition {
            type_: name.into(),
            status: if holds { "True" } else { "False" }.into(),
            reason: why_not.filter(|_| !holds).map(Into::into),
            last_transition_time: Some(now.clone()),
            ..PodCondition::default()
        };
        match conditions.iter_mut().find(|known| known.type_ == name) {
            Some(known) if known.status == condition.status => known.reason = condition.reason.take(),
            Some(known) => *known = condition,
            None => conditions.push(condition),
        }
    }
}

fn init_container(position: usize, container: &Container, life: &Life) -> ContainerStatus {
    let is_sidecar = container.restart_policy.as_deref() == Some("Always");
    let is_past = position < life.initialized;
    let is_current = position == life.initialized;
    let began = &life.began;
    let (state, ready) = match &life.stage {
        _ if is_past && !is_sidecar => (terminated(Exit::Completed, began, began), true),
        Stage::Ended(_) if is_past => (terminated(Exit::Completed, began, &Some(life.since.clone())), false),
        _ if is_past => (running(began), true),
        Stage::Ended(_) => (never_ran(), false),
        Stage::Initializing if is_current => (running(began), false),
        Stage::Waiting(missing) if is_current => (held(missing.as_ref(), "PodInitializing"), false),
        _ => (waiting("PodInitializing", None), false),
    };
    container_status(container, state, ready, life, 0)
}

fn main_container(container: &Container, init_containers: usize, life: &Life) -> ContainerStatus {
    let state = match &life.stage {
        Stage::Waiting(missing) if init_containers == 0 => held(missing.as_ref(), "ContainerCreating"),
        Stage::Waiting(_) | Stage::Initializing => waiting("PodInitializing", None),
        Stage::Running { .. } => running(&life.started),
        Stage::BackingOff => {
            waiting("CrashLoopBackOff", Some(format!("back-off restarting failed container {}", container.name)))
        }
        Stage::Ended(_) if life.started.is_none() => never_ran(),
        Stage::Ended(exit) => terminated(*exit, &life.started, &Some(life.since.clone())),
    };
    let ready = life.stage == Stage::Running { ready: true };
    let mut status = container_status(container, state, ready, life, life.restarts);
    if let Some((started, finished)) = life.last_crash.clone() {
        status.last_state = Some(terminated(Exit::Crashed, &Some(started), &Some(finished)));
    }
    status
}

fn container_status(
    container: &Container,
    state: ContainerState,
    ready: bool,
    life: &Life,
    restarts: u16,
) -> ContainerStatus {
    let image = container.image.clone().unwrap_or_default();
    let exists = state.waiting.is_none() || life.stage == Stage::BackingOff;
    let id = format!("simulated://{}-{}-{restarts}", life.uid.as_deref().unwrap_or_default(), container.name);
    ContainerStatus {
        name: container.name.clone(),
        container_id: exists.then_some(id),
        image_id: if exists { image.clone() } else { String::new() },
        image,
        ready,
        started: Some(state.running.is_some()),
        restart_count: restarts.into(),
        state: Some(state),
        last_state: Some(ContainerState::default()),
        ..ContainerStatus::default()
    }
}

/// A kubelet names a missing volume only in an Event. Here it is in the status, where a failed check shows it.
fn held(missing: Option<&Missing>, reason: &str) -> ContainerState {
    let is_misconfigured = missing.is_some_and(|missing| missing.purpose == Purpose::Environment);
    let reason = if is_misconfigured { "CreateContainerConfigError" } else { reason };
    waiting(reason, missing.map(|missing| missing.message.clone()))
}

fn waiting(reason: &str, message: Option<String>) -> ContainerState {
    let waiting = ContainerStateWaiting { reason: Some(reason.into()), message };
    ContainerState { waiting: Some(waiting), ..ContainerState::default() }
}

fn running(started: &Option<Time>) -> ContainerState {
    ContainerState { running: Some(ContainerStateRunning { started_at: started.clone() }), ..ContainerState::default() }
}

fn terminated(exit: Exit, started: &Option<Time>, finished: &Option<Time>) -> ContainerState {
    let (exit_code, reason) = match exit {
        Exit::Completed => (0, "Completed"),
        Exit::Crashed => (1, "Error"),
        Exit::Killed => (143, "Error"),
    };
    ended(ContainerStateTerminated {
        exit_code,
        reason: Some(reason.into()),
        started_at: started.clone(),
        finished_at: finished.clone(),
        ..ContainerStateTerminated::default()
    })
}

fn never_ran() -> ContainerState {
    let reason = Some("ContainerStatusUnknown".into());
    ended(ContainerStateTerminated { exit_code: 137, reason, ..ContainerStateTerminated::default() })
}

fn ended(terminated: ContainerStateTerminated) -> ContainerState {
    ContainerState { terminated: Some(terminated), ..ContainerState::default() }
}
