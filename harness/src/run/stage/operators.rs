//! Steps on operators.

use std::{collections::BTreeSet, time::Duration};

use futures::future::{join_all, try_join_all};
use tokio::time::timeout;

use super::{
    Stage, StepError,
    forward::{Company, Passage},
};
use crate::run::values::Scope;
use crate::{
    check::LockHistory,
    history::{Change, Replica, Time},
    operator::{OperatorReplica, Outset, Surroundings},
    process::Ending,
    scenario::{Action, Closes, Component, Control, NamespacedName, StepSpec, Target, Which, Window},
};

/// How long an operator has to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(10);
/// The output of an ended process is read at once, but that of a container has to come from its engine.
const DRAIN_PATIENCE: Duration = Duration::from_secs(2);

impl Stage {
    /// For a start, returns a moment before the operator could do anything.
    pub(super) async fn control_operator(
        &mut self,
        control: Control,
        target: &Target,
    ) -> Result<Option<Time>, StepError> {
        let chosen = self.choose(control, target)?;
        if matches!(control, Control::Start | Control::Restart) {
            self.deploy(&target.name).await?;
        }
        let members: Vec<&OperatorReplica> = chosen.iter().filter_map(|replica| self.replicas.get(replica)).collect();
        let act = async |member: &OperatorReplica| match control {
            Control::Start => true,
            Control::Stop | Control::Restart => member.supervised().stop(Ending::Graceful(GRACE)).await,
            Control::Kill => member.supervised().stop(Ending::Abrupt).await,
            Control::Pause | Control::Resume => member.supervised().set_paused(control == Control::Pause).await,
        };
        let mut acting = Vec::new();
        for member in members {
            acting.push(act(member));
        }
        let any_ran = join_all(acting).await.contains(&true);
        match control {
            Control::Start | Control::Restart => {
                Ok(try_join_all(chosen.iter().map(|replica| self.start_replica(replica))).await?.into_iter().min())
            }
            _ if any_ran => Ok(None),
            _ => Err(StepError::NotRunning(target.clone())),
        }
    }

    /// The replicas that `target` means.
    fn choose(&mut self, control: Control, target: &Target) -> Result<Vec<Replica>, StepError> {
        let name = &target.name;
        let spec = self.plan.operators.get(name).ok_or_else(|| StepError::NotRunning(target.clone()))?;
        let chosen = match target.which {
            Which::All => (0..spec.replicas).map(|index| Replica::new(name, index)).collect(),
            Which::Index(index) => vec![Replica::new(name, index)],
            Which::Leader => {
                // These undo what was done to a leader, which has been deposed since.
                let undoes = matches!(control, Control::Start | Control::Resume);
                let last = self.last_leaders.get(name).filter(|_| undoes).cloned();
                let leader = last.map_or_else(|| self.leader(name), Ok)?;
                self.last_leaders.insert(name.clone(), leader.clone());
                vec![leader]
            }
        };
        for replica in &chosen {
            let new = || OperatorReplica::new(replica.clone(), spec.restart, self.around.clone());
            self.replicas.entry(replica.clone()).or_insert_with(new);
        }
        Ok(chosen)
    }

    fn leader(&self, name: &str) -> Result<Replica, StepError> {
        let now = self.around.recorder.now();
        let mut leaders: BTreeSet<Replica> = self.around.recorder.read(|history| {
            let locks: BTreeSet<_> = history.locks.iter().map(|record| (record.kind, &record.lock)).collect();
            let leaders =
                locks.into_iter().map(|(kind, lock)| LockHistory::new(history, kind, lock).leader(now).cloned());
            leaders.flatten().filter(|leader| *leader.name == *name).collect()
        });
        match (leaders.pop_first(), leaders.is_empty()) {
            (Some(leader), true) => Ok(leader),
            (Some(_), false) => Err(StepError::SeveralLeaders(name.into())),
            (None, _) => Err(StepError::NoLeader(name.into())),
        }
    }

    async fn start_replica(&self, replica: &Replica) -> Result<Time, StepError> {
        let member = &self.replicas[replica];
        let kubeconfig = &member.kubeconfig(&self.plan.operators[&*replica.name].runner);
        let scope =
            Scope::Replica { values: &self.values, index: replica.index, kubeconfig, scratch: &member.scratch() };
        let spec = self.plan.decode_operator(&replica.name, &scope)?;
        self.require_account(spec.service_account.as_ref()).await?;
        let ran = member.supervised().is_running();
        let deployed = self.deployed.get(&*replica.name).cloned();
        let outset = Outset { deployed, ports: &self.values.ports, is_away: self.observer.is_away() };
        let began = member.start(&spec, outset).await?;
        if spec.is_local_pod() {
            self.until_pod_serves(replica, (!ran).then_some(began)).await?;
        } else if spec.runs_in_pods() && !ran {
            self.until_pod_works(replica, began).await?;
        }
        Ok(began)
    }

    /// Credentials would work without it, with no rights, and a typo would look like a bug in the operator.
    pub(super) async fn require_account(&self, account: Option<&NamespacedName>) -> Result<(), StepError> {
        if let Some(NamespacedName { namespace, name }) = account.filter(|_| !self.observer.is_away()) {
            let found = self.api.get(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}")).await;
            found.map_err(|cause| (format!("ServiceAccount {namespace}/{name}"), cause))?;
        }
        Ok(())
    }

    /// Lets the next step reach each of the scenario's ports that listens by now, in whichever network.
    pub(super) fn relay_ports(&self) -> Result<(), StepError> {
        // The first round opens the ports of servers in sandboxes on this machine, and the second in other sandboxes.
        Ok(self.replicas.values().chain(self.replicas.values()).try_for_each(OperatorReplica::relay_ports)?)
    }

    /// Records what operators have printed of lines that have no end yet.
    pub(super) fn flush_logs(&self) {
        self.replicas.values().for_each(OperatorReplica::flush_log);
    }

    /// Returns once the history has the last words of each operator that has exited. They are read after the exit.
    pub(super) async fn drain_logs(&self) {
        for (replica, member) in &self.replicas {
            let last = self.around.recorder.read(|history| history.last_change(replica, history.latest).cloned());
            if last.is_some_and(|last| matches!(last.change, Change::Exited { .. })) {
                let _ = timeout(DRAIN_PATIENCE, member.supervised().exited()).await;
            }
        }
    }

    /// How `step` lets time pass.
    pub(super) fn passage(&self, step: &StepSpec) -> Passage<'_> {
        let Surroundings { recorder, cluster, proxy, .. } = &self.around;
        let waits = matches!(step.action, Action::Expect(_, Window { closes: Closes::Within(_), .. }));
        let from = match self.haste {
            _ if step.fast_forward => Time::ZERO,
            Some(haste) if waits && self.windows.has(haste.after_step) => recorder.now() + haste.real_time,
            _ => return Passage::real(recorder),
        };
        let operators = self.replicas.iter().map(|(replica, member)| (replica.clone(), member.supervised()));
        let controllers = [Component::ControllerManager, Component::Scheduler].into_iter();
        let controllers = controllers.filter_map(|one| Some((one.replica(), cluster.supervised(one)?.0)));
        let subjects = operators.chain(controllers).collect();
        let company = Company { subjects, simulation: self.simulation.as_ref(), proxy, reporter: &self.reporter };
        Passage::fast(recorder, &self.forwarder, company, from)
    }

    /// Records what every process uses now.
    pub(super) fn sample(&self) {
        self.around.cluster.sample();
        self.replicas.values().for_each(|member| member.supervised().sample());
    }
}
