//! Waiting until an operator's Pod has got to work, and explaining why it does not.

use std::{collections::BTreeSet, time::Duration};

use futures::future::OptionFuture;
use tokio::time::{Instant, sleep};

use super::{Stage, StepError};
use crate::{
    history::{Change, History, Interval, LockRecord, Replica, Request, Time, seconds},
    operator::Readiness,
    process::{Exit, Sandbox},
    scenario::RestartPolicy,
};

/// An operator that has sent nothing for this long may simply have nothing to say.
const FIRST_WORD_PATIENCE: Duration = Duration::from_secs(5);
/// An operator that writes its own certificates may need a minute to find them mounted.
const READY_PATIENCE: Duration = Duration::from_secs(120);
/// A standby that is not ready this long after another replica is, will be only once it leads.
const BESIDE_A_LEADER: Duration = Duration::from_secs(3);
/// With the usual timings, the lock of a leader that has died is taken over in less.
const FOR_A_LOCK: Duration = Duration::from_secs(30);
const LOOK_EVERY: Duration = Duration::from_millis(20);
const MOST_REFUSALS: usize = 5;

/// How far a replica has come.
#[derive(PartialEq)]
enum Standing {
    Ready,
    /// It is not ready, and waits for a lock that another holds.
    Standby,
}

impl Stage {
    /// Fails if the Pod of `replica`, started at `from`, exits or is refused before it has read or written anything.
    pub(super) async fn until_pod_works(&self, replica: &Replica, from: Time) -> Result<(), StepError> {
        // A fault may be meant to keep it from working.
        if self.around.proxy.has_faults() {
            return Ok(());
        }
        let recorder = &self.around.recorder;
        let supervised = self.replicas[replica].supervised();
        let works = async {
            let is_work = |request: &Request| request.accepted() && !request.resource.is_empty();
            while !recorder.read(|history| sent(history, replica, from).any(is_work)) {
                sleep(LOOK_EVERY).await;
            }
        };
        let problem = tokio::select! {
            biased;
            () = works => return Ok(()),
            exit = supervised.exited() => return Err(self.ended(replica, from, exit)),
            () = sleep(FIRST_WORD_PATIENCE) => self.refusals(replica, from),
        };
        if problem.is_empty() { Ok(()) } else { Err(StepError::NoWork(replica.clone(), problem)) }
    }

    /// Returns once the local Pod `replica` is ready and its webhooks answer, or it waits for its turn to lead.
    ///
    /// `began` is when it was started, unless it ran already.
    pub(super) async fn until_pod_serves(&self, replica: &Replica, began: Option<Time>) -> Result<(), StepError> {
        // A fault or an outage may be meant to keep it from working.
        if self.observer.is_away() || self.around.proxy.has_faults() {
            return Ok(());
        }
        let supervised = self.replicas[replica].supervised();
        let outcome = self.until_life_serves(replica, began).await;
        let comes_back =
            self.plan.operators.get(&*replica.name).is_some_and(|spec| spec.restart == RestartPolicy::Always);
        if outcome.is_ok() || began.is_some() || !comes_back || supervised.is_running() {
            return outcome;
        }
        // That life began before this step, perhaps under a fault that has ended since.
        let deadline = Instant::now() + READY_PATIENCE;
        while !supervised.is_running() && Instant::now() < deadline {
            sleep(LOOK_EVERY).await;
        }
        self.until_life_serves(replica, None).await
    }

    async fn until_life_serves(&self, replica: &Replica, began: Option<Time>) -> Result<(), StepError> {
        let recorder = &self.around.recorder;
        let last_change = recorder.read(|history| history.last_change(replica, history.latest).map(|event| event.at));
        let from = began.or(last_change).unwrap_or_default();
        let serving = async {
            if self.until_ready(replica, from).await? == Standing::Ready {
                OptionFuture::from(began.map(|began| self.until_pod_works(replica, began))).await.transpose()?;
                self.until_served(replica).await?;
            }
            Ok(())
        };
        tokio::select! {
            biased;
            exit = self.replicas[replica].supervised().exited() => Err(self.ended(replica, from, exit)),
            outcome = serving => outcome,
        }
    }

    async fn until_ready(&self, replica: &Replica, from: Time) -> Result<Standing, StepError> {
        let began = Instant::now();
        let mut alone_until = began;
        loop {
            let Some(Readiness::Unready(reason)) = self.replicas[replica].readiness() else {
                return Ok(Standing::Ready);
            };
            let mut others = self.replicas.iter().filter(|(other, _)| other.name == replica.name);
            if !others.any(|(_, other)| other.readiness() == Some(Readiness::Ready)) {
                alone_until = Instant::now();
            }
            let has_waited = alone_until.elapsed() > BESIDE_A_LEADER || began.elapsed() > FOR_A_LOCK;
            if has_waited && self.around.recorder.read(|history| stands_by(history, replica, from)) {
                return Ok(Standing::Standby);
            }
            if began.elapsed() > READY_PATIENCE {
                let problem = format!(" After {}, {reason}.", seconds(READY_PATIENCE));
                return Err(self.explained(replica, from, &problem));
            }
            sleep(LOOK_EVERY).await;
        }
    }

    fn ended(&self, replica: &Replica, from: Time, exit: Exit) -> StepError {
        // The history also knows of a probe that ended it.
        let recorded = self.around.recorder.read(|history| {
            let mut own = history.processes.iter().rev().filter(|event| event.replica == *replica);
            own.find_map(
                |event| if let Change::Exited { status } = &event.change { Some(status.clone()) } else { None },
            )
        });
        self.explained(replica, from, &format!(" It ended with {}.", recorded.unwrap_or_else(|| exit.to_string())))
    }

    fn explained(&self, replica: &Replica, from: Time, problem: &str) -> StepError {
        let member = &self.replicas[replica];
        let forbidden = member.readiness().and_then(|_| Sandbox::check().err());
        let lack =
            forbidden.map(|cause| format!(" It had no ServiceAccount folder, since {cause}.")).unwrap_or_default();
        let refusals = self.refusals(replica, from);
        let log = member.supervised().tail();
        StepError::NoWork(replica.clone(), format!("{problem}{refusals}{lack} The end of its log:\n{log}"))
    }

    /// A sentence on what the apiserver has forbidden `replica` since `from`, or nothing.
    fn refusals(&self, replica: &Replica, from: Time) -> String {
        let refused: BTreeSet<String> = self.around.recorder.read(|history| {
            let forbidden = sent(history, replica, from).filter(|request| request.code() == Some(403));
            forbidden.map(|request| format!("{} {}", request.verb, request.resource)).collect()
        });
        let shown: Vec<String> = refused.into_iter().take(MOST_REFUSALS).collect();
        if shown.is_empty() {
            return String::new();
        }
        format!(" {replica} was forbidden to {}; check its RBAC.", shown.join(", "))
    }
}

fn sent<'a>(history: &'a History, replica: &'a Replica, from: Time) -> impl Iterator<Item = &'a Request> {
    history.requests_in(Interval { from, to: history.latest }).iter().filter(|request| request.sender() == *replica)
}

/// Whether `replica` has read a lock since `from`, and not taken one.
fn stands_by(history: &History, replica: &Replica, from: Time) -> bool {
    let is_lock = |request: &Request| {
        let is_named = |record: &LockRecord| *record.lock == format!("{}/{}", request.namespace, request.name);
        &*request.resource == "leases" || &*request.resource == "configmaps" && history.locks.iter().any(is_named)
    };
    let has_asked = sent(history, replica, from).any(|request| request.accepted() && is_lock(request));
    has_asked && !history.locks.iter().any(|record| record.at >= from && record.writer.as_ref() == Some(replica))
}
