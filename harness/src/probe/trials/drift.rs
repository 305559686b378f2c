//! `drift`: somebody deletes or edits what the operator made.

use super::{
    claim::Claim,
    idle::{MINUTES, renews_often},
    recreate::FINISHED,
    script::{DISTURBANCE, Script, span},
    trial::{Context, Planned, Skipped, Trial},
};
use crate::{
    probe::{
        kind::Kind,
        learning::{edits::Edit, habits::CONTAINERS, state::Present},
        offence::Offence,
    },
    scenario::build::Step,
};

/// A Job is done once, and a claim holds data that cannot be made again.
const IRREPLACEABLE: [&str; 2] = ["Job", "PersistentVolumeClaim"];

const STAYS_GONE: Offence = Offence::harm(
    "it did not make it again",
    "Watch what the operator owns, as with `Owns` in controller-runtime, and create whatever is missing at each reconcile.",
);
const STAYS_EDITED: Offence = Offence::harm(
    "it did not put that right",
    "Watch what the operator owns, and update it whenever it differs from what is wanted, not only when it is missing.",
);

pub fn meddlings(context: &Context<'_>) -> Vec<Planned> {
    let habits = context.habits;
    if habits.have_all_finished() {
        return Skipped::all(Kind::Drift, FINISHED);
    }
    let is_replaceable = |kind: &str| !CONTAINERS.contains(&kind) && !IRREPLACEABLE.contains(&kind);
    let mut trials = Vec::new();
    for child in habits.child_of_each_kind().into_iter().filter(|child| is_replaceable(&child.scope.kind)) {
        trials.push(deletion(context, child).into());
        let edit = habits.edits.iter().find(|edit| edit.scope.kind == child.scope.kind);
        let edited = edit.and_then(|edit| Some((edit, habits.find(&edit.scope.plural, &edit.name)?)));
        trials.extend(edited.and_then(|(edit, object)| editing(context, edit, object)).map(Planned::from));
    }
    Skipped::unless_any(
        Kind::Drift,
        trials,
        "The operator makes no replaceable object that has the same name in every run.",
    )
}

/// An operator may rightly repair only at a resync of some minutes. That is waited for where skipping it costs little.
fn until_repair(Context { habits, settings, .. }: &Context<'_>, step: Step) -> Step {
    if habits.keeps_real_time.is_none() && !renews_often(habits) {
        step.fast_forward().within(span(settings.patience.max(MINUTES)))
    } else {
        step.within(span(settings.patience))
    }
}

fn deletion(context: &Context<'_>, child: &Present) -> Trial {
    let (detail, situation) = (format!("delete {}", child.scope.plural), format!("When {} was deleted", child.label));
    let mut script = Script::new(context, Some(Kind::Drift), &detail, situation);
    script.lives(None).until_steady().disturb(Step::delete(child.reference()));
    let made = Claim::conduct(format!("remakes/{}", child.label), STAYS_GONE, child.changes().min_creates(1));
    script.expect([made], |step| until_repair(context, step.since(DISTURBANCE)));
    script.reaches("repaired", &context.habits.steady_state().without_history()).stop()
}

/// `None` if healthy runs do not agree on the field, so that nothing says what it should be.
fn editing(context: &Context<'_>, Edit { scope, field, patch, .. }: &Edit, child: &Present) -> Option<Trial> {
    let state = context.habits.steady_state();
    if state.unsteady.contains(&format!("{field} of {}", child.label)) {
        return None;
    }
    let state = state.without_history();
    let healthy = state.objects.iter().find(|object| object.label == child.label)?;
    let situation = format!("When {field} of {} was edited", child.label);
    let mut script = Script::new(context, Some(Kind::Drift), &format!("edit {}", scope.plural), situation);
    script.lives(None).until_steady().disturb(Step::patch(patch));
    let repaired = Claim::conduct(format!("repairs/{}", child.label), STAYS_EDITED, healthy.check());
    Some(script.expect([repaired], |step| until_repair(context, step)).reaches("repaired", &state).stop())
}
