//! `pods`: the workload's Pods are in trouble for a while.

use serde_json::json;

use super::{
    claim::Claim,
    recreate::apply,
    script::{DISTURBANCE, Script, span},
    trial::{Context, Planned, Skipped, Trial},
};
use crate::{
    probe::{
        kind::Kind,
        learning::{changes::Change, pods::PodSet},
        offence::Offence,
    },
    scenario::build::{Check, Fault, Step},
};

/// Sets beyond these are mostly parts of them.
const MOST_SETS: usize = 2;

const NOT_REPLACED: Offence =
    Offence::harm("they were not replaced", "Watch the Pods that the operator owns, and create whatever is missing.");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trouble {
    Unready,
    Evicted,
    Stuck,
    Pending,
}

pub fn troubles(context: &Context<'_>) -> Vec<Planned> {
    let Context { subject, habits, .. } = context;
    if !subject.simulates_nodes() {
        return Skipped::all(Kind::Pods, "The cluster has no simulated nodes. Add --nodes 3, on the local provider.");
    }
    let mut trials = Vec::new();
    for (set, suffix) in habits.pods.iter().take(MOST_SETS).zip(["", "2"]) {
        for trouble in [Trouble::Unready, Trouble::Evicted, Trouble::Stuck, Trouble::Pending] {
            trials.push(at_rest(context, set, suffix, trouble).into());
        }
        let is_of_image = |change: &&Change| {
            change.field.to_lowercase().ends_with("image")
                && change.from.as_str().is_some_and(|from| set.texts.contains(from))
        };
        match habits.changes.iter().find(is_of_image) {
            Some(change) => trials.extend(
                [Trouble::Unready, Trouble::Stuck].map(|one| in_rollout(context, set, suffix, change, one).into()),
            ),
            None => trials.push(Skipped::one(
                Kind::Pods,
                &format!("rollout {suffix}"),
                "No field of the workload's specs has the image of the Pods.",
            )),
        }
    }
    Skipped::unless_any(
        Kind::Pods,
        trials,
        "The workload leads to no labelled Pods that are ready in every healthy run.",
    )
}

impl Trouble {
    /// The word in a trial's name, and what happened to the Pods.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Unready => ("unready", "were unready for a while"),
            Self::Evicted => ("evicted", "were evicted"),
            Self::Stuck => ("stuck", "were slow to terminate"),
            Self::Pending => ("pending", "were evicted, and the new ones were slow to start"),
        }
    }

    fn fault(self, set: &PodSet) -> Option<Fault> {
        match self {
            Self::Unready => Some(Fault::unready(set.pods())),
            Self::Evicted => None,
            Self::Stuck => Some(Fault::stuck_terminating(set.pods())),
            Self::Pending => Some(Fault::pending(set.pods())),
        }
    }
}

fn at_rest(context: &Context<'_>, set: &PodSet, suffix: &str, trouble: Trouble) -> Trial {
    let (word, what) = trouble.words();
    let situation = format!("When the Pods with {} {what}", set.selector());
    let mut script = Script::new(context, Some(Kind::Pods), &format!("{word} {suffix}"), situation);
    script.lives(None).until_steady().wait(all_ready(set));
    let evict = Step::delete(set.partial());
    match trouble.fault(set) {
        None => script.disturb(evict),
        Some(fault) if trouble == Trouble::Unready => script.inject(fault).settle().settle().clear(),
        Some(fault) => script
            .inject_or_skip(fault, "No Pod came while the fault was in force.")
            .step(evict)
            .settle()
            .settle()
            .clear(),
    };
    if trouble != Trouble::Unready {
        let pods = Check::changes("v1", "Pod").namespace(&set.namespace).selector(set.selector());
        let replaced = Claim::conduct("replaces", NOT_REPLACED, pods.min_creates(set.count));
        script.expect([replaced], |step| {
            step.since(DISTURBANCE).within(span(context.settings.patience + context.settings.settle * 2))
        });
    }
    recovers(context, &mut script, set)
}

/// A first rollout shows that the change rolls the Pods at all. The trouble comes in the one that undoes it.
fn in_rollout(context: &Context<'_>, set: &PodSet, suffix: &str, change: &Change, trouble: Trouble) -> Trial {
    const NO_ROLLOUT: &str = "A new image does not replace all of the Pods.";
    let (word, what) = trouble.words();
    let situation = format!("When the Pods with {} {what} during a rollout", set.selector());
    let mut script = Script::new(context, Some(Kind::Pods), &format!("{word} in rollout {suffix}"), situation);
    let has_new_image = format!("self.spec.containers.exists(c, c.image == {})", change.to);
    let rolled = Claim::state("rolled", "images", Check::every(set.partial(), &has_new_image));
    script.lives(None).until(context.habits.steady() + 1).step(apply(&change.changed));
    script.within_patience([rolled.or_skip(NO_ROLLOUT)]).wait(all_ready(set)).settle();
    if let Some(fault) = trouble.fault(set) {
        script.inject_or_skip(fault, "No Pod was touched while the fault was in force.");
    }
    script.step(apply(&change.original)).settle().settle().clear();
    script.within_patience([Claim::state(
        "rolled-back",
        "images",
        Check::absent(set.partial()).such_that(has_new_image),
    )]);
    recovers(context, &mut script, set)
}

fn all_ready(set: &PodSet) -> Check {
    let mut ready = set.partial();
    ready["status"] = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    Check::count(ready, set.count)
}

fn recovers(context: &Context<'_>, script: &mut Script<'_>, set: &PodSet) -> Trial {
    script.within_patience([Claim::state("recovered", "ready-pods", all_ready(set))]);
    script.settles_at("recovered", &context.habits.steady_state().without_history()).stop()
}
