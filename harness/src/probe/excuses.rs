//! What the history of a trial may show that keeps a failure from being blamed on the operator.

use super::{
    learning::filler::UNRELATED,
    subject::Subject,
    trials::{DISTURBANCE, Meaning, Purpose, Trial, UNDO, Veto},
};
use crate::{
    check::{self, Frame, judge},
    history::{Change, CheckResult, EndReason, History, Interval, ProcessEvent, Time, Verdict},
    scenario::{BackoffCheck, Check, Filter, decode},
};

/// Jitter around a fixed interval can make late gaps twice the first ones, which the `backoff` check takes for growth.
const CLEAR_GROWTH: f64 = 3.0;

/// How Go, Python, Node and C say that a name or an address leads nowhere, in lower case.
const OUT_OF_REACH: [&str; 6] = [
    "no such host",
    "in name resolution",
    "name or service not known",
    "network is unreachable",
    "enotfound",
    "eai_again",
];

/// The subresources that only a running container can answer.
const INTO_PODS: [&str; 5] = ["attach", "exec", "log", "portforward", "proxy"];

/// One run of a trial.
#[derive(Clone, Copy)]
pub struct Circumstances<'a> {
    pub subject: &'a Subject,
    pub trial: &'a Trial,
    pub history: &'a History,
}

impl Circumstances<'_> {
    /// Why the failure of `result` is no finding.
    pub fn excuse(&self, result: &CheckResult, purpose: Purpose) -> Option<String> {
        let is_of_state = purpose.meaning == Meaning::State;
        let came_after = self.trial.disturbance.is_some_and(|disturbance| disturbance.step < purpose.step);
        if !came_after || is_of_state && self.never_fired() {
            return Some(format!("With no fault to blame, {} failed: {}", result.name, result.message));
        }
        if let Some(call) = self.failed_call().filter(|_| is_of_state) {
            return Some(format!("It needed to call something that does not run here, such as a Pod. {call}"));
        }
        match self.trial.veto {
            Veto::Exited => self.exits().map(|exits| format!("After its restart {exits}.")),
            Veto::BackedOff if !is_of_state => {
                let judged = judge(&backoff_among(result)?, self.history, &Frame::over(self.whole()));
                let gap = |name: &str| judged.measured.get(name)?.as_f64();
                let grew = judged.verdict == Verdict::Pass && gap("lateGap")? >= gap("earlyGap")? * CLEAR_GROWTH;
                grew.then(|| format!("It slows down, but little. {}", judged.message))
            }
            _ => None,
        }
    }

    /// Says that a replica could not start, with its error: it lacked a port, or it ended with nothing done to it.
    pub fn false_start(&self) -> Option<String> {
        let Self { subject, trial, history } = self;
        let mut lines = history.logs.iter().filter(|line| subject.includes(&line.replica.name));
        if let Some(line) = lines.find(|line| line.text.to_lowercase().contains("address already in use")) {
            let advice = "Run it with --pod, which gives each replica ports of its own.";
            return Some(format!("{} could not start. {advice} It printed: {:.400}", line.replica, line.text));
        }
        let disturbed = trial.disturbance.map(|_| self.disturbed().unwrap_or(history.latest))?;
        // Only the first of two replicas is ever disturbed.
        let is_unprovoked = |event: &&ProcessEvent| {
            subject.includes(&event.replica.name)
                && matches!(event.change, Change::Exited { .. })
                && (event.at < disturbed || event.replica.index > 0)
        };
        let ProcessEvent { replica, at, .. } = history.processes.iter().find(is_unprovoked)?;
        let exits = check::exits(|other| other == replica, history, Interval { from: Time::ZERO, to: *at });
        Some(format!("A replica could not start, or ended with nothing done to it. {}", exits.join("\n")))
    }

    /// Why a trial whose checks all passed does not apply.
    pub fn reason_to_skip(&self) -> Option<&'static str> {
        match self.trial.veto {
            Veto::Unfired(reason) if self.history.end == Some(EndReason::Completed) && self.never_fired() => {
                Some(reason)
            }
            _ => None,
        }
    }

    /// Whether it wrote to the objects that were meant to be unrelated.
    pub fn strayed(&self) -> bool {
        let mut writes =
            self.history.requests.iter().filter(|one| self.subject.includes(&one.client) && one.verb.is_write());
        self.trial.veto == Veto::Related
            && writes.any(|write| *write.namespace == *UNRELATED || write.name.starts_with(UNRELATED))
    }

    /// Whether the run ended because a change could not be taken back.
    pub fn could_not_undo(&self) -> bool {
        self.history.end == Some(EndReason::StepFailed)
            && self.history.steps.last().is_some_and(|step| step.name.as_deref() == Some(UNDO))
    }

    /// Says how the operator ended by itself, if it did.
    pub fn exits(&self) -> Option<String> {
        let exits = self.subject.exits(self.history);
        let times = if exits.len() == 1 { "once".into() } else { format!("{} times", exits.len()) };
        Some(format!("it exited {times} ({})", exits.last()?))
    }

    /// Says how it first found something out of its reach, if only the disturbance made it try.
    fn failed_call(&self) -> Option<String> {
        let Self { subject, history, .. } = self;
        let mut lines = history.logs.iter().filter(|line| subject.includes(&line.replica.name));
        let printed = lines.find(|line| tells_of_failed_call(&line.text));
        let mut requests = history.requests.iter().filter(|request| subject.includes(&request.client));
        let asked = requests.find(|request| subject.simulates_nodes() && INTO_PODS.contains(&&*request.subresource));
        let printed = printed.map(|line| (line.at, format!("It printed: {:.400}", line.text)));
        let asked = asked.map(|one| (one.at, format!("It asked for the {} of {}.", one.subresource, one.object())));
        let (at, call) = printed.into_iter().chain(asked).min()?;
        (at >= self.disturbed()?).then_some(call)
    }

    fn disturbed(&self) -> Option<Time> {
        self.history.steps.iter().find(|step| step.name.as_deref() == Some(DISTURBANCE)).map(|step| step.began)
    }

    /// Whether the disturbance was a fault that hit nothing.
    fn never_fired(&self) -> bool {
        let fault = self.disturbed().and_then(|at| self.history.faults.iter().find(|fault| fault.injected >= at));
        self.trial.disturbance.is_some_and(|disturbance| disturbance.is_fault)
            && fault.is_none_or(|fault| fault.firings.is_empty())
    }

    fn whole(&self) -> Interval {
        Interval { from: Time::ZERO, to: self.history.latest }
    }
}

/// A `backoff` check on the requests that `result` counted. Its filter has the run's own namespace, as the trial's has not.
fn backoff_among(result: &CheckResult) -> Option<Check> {
    let Filter { client, verb, group, resource, subresource, namespace, name, code } =
        decode::<Check>(result.spec.as_ref()?).ok()?.filter()?;
    Some(Check::Backoff(BackoffCheck { client, verb, group, resource, subresource, namespace, name, code }))
}

fn tells_of_failed_call(line: &str) -> bool {
    let line = line.to_lowercase();
    OUT_OF_REACH.iter().any(|words| line.contains(words))
}

#[cfg(test)]
mod tests {
    use super::tells_of_failed_call;

    #[test]
    fn a_call_that_leads_nowhere_is_told_from_a_fault_of_the_apiserver() {
        assert!(tells_of_failed_call("Cannot connect to host db.shop:80 [Temporary failure in name resolution]"));
        assert!(tells_of_failed_call("dial tcp 198.18.0.4:6379: connect: network is unreachable"));
        assert!(!tells_of_failed_call("dial tcp 127.0.0.1:443: connect: connection refused"));
    }
}
