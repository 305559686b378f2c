//! Trials in which the operator starts again with its work done: `restart`, and `stale`, where it first sees the past.

use super::{
    claim::Claim,
    recreate::{NO_PRIMARY, apply},
    script::{RESTART, Script},
    trial::{Context, Planned, Skipped, Trial},
};
use crate::{
    probe::{
        kind::Kind,
        learning::{census::content, habits::Primary},
        offence::Offence,
    },
    scenario::build::{Fault, Step},
};

const HOLD: &str = "probe-hold";
const DELETION: &str = "probe-deletion";

const READ_FIRST: &str =
    "Read what exists before making it, and put nothing random, such as a time or the order of a map, in it.";
const REPLACES: Offence = Offence::harm("it deleted what it had made", READ_FIRST);
const REWRITES: Offence = Offence::harm("it rewrote what it had made", READ_FIRST);
const RESTAMPS: Offence = Offence::waste(
    "it changed the workload's objects",
    "Write a status only when it differs from the one that is stored.",
);
const TRAVELS_IN_TIME: Offence = Offence::harm(
    "it deleted what belonged to the new object",
    "Delete with the UID as a precondition, check the UID of the owner, or read the owner past the cache first.",
);

pub fn unchanged(context: &Context<'_>) -> Trial {
    let habits = context.habits;
    let mut claims = Vec::new();
    for child in habits.children() {
        claims.push(Claim::conduct(format!("keeps/{}", child.label), REPLACES, child.changes().max_deletes(0)));
        for (key, _) in content(&child.sample).filter(|(_, part)| part.is_object() || part.is_array()) {
            let unchanged = child.changes().field(key).max_updates(0);
            claims.push(Claim::conduct(format!("keeps/{}/{key}", child.label), REWRITES, unchanged));
        }
    }
    for Primary { present, .. } in habits.primaries() {
        claims.push(Claim::conduct(format!("leaves/{}", present.label), RESTAMPS, present.changes().max_updates(0)));
    }
    let mut script = Script::new(context, Some(Kind::Restart), "", "When it was restarted with nothing changed");
    script.until_steady().disturb_by_taking_down().bring_up();
    script.settle().settle().expect(claims, |step| step.since(RESTART));
    script.reaches("restarted", habits.steady_state()).finish()
}

pub fn onto_the_past(context: &Context<'_>) -> Vec<Planned> {
    let trials = context.habits.primaries().iter().map(|primary| travel(context, primary).into()).collect();
    Skipped::unless_any(Kind::Stale, trials, NO_PRIMARY)
}

/// The object is deleted and made again. The operator then starts on the moment just after the deletion.
fn travel(context: &Context<'_>, primary: &Primary<'_>) -> Trial {
    const NO_REBIRTH: &str = "The object cannot be deleted and made again. The `recreate` trials tell why.";
    let Context { subject, habits, .. } = context;
    let object = primary.present;
    let state = habits.steady_state().without_history().without_content_of(&object.label);
    let situation = format!("When it restarted onto the moment in which an earlier {} was being deleted", object.label);
    let mut script = Script::new(context, Some(Kind::Stale), &object.scope.plural, situation);
    // It would otherwise have let the object go by the time that the moment is noted.
    let writes = subject.clients().verb("write").resource(&object.scope.plural);
    script.lives(Some(2)).until_steady().step(Step::inject(Fault::hang().matching(writes)).optional().name(HOLD));
    script.step(Step::delete(object.reference()).name(DELETION)).step(Step::clear(HOLD));
    script.within_patience([Script::release(&object.label, &object.reference()).or_skip(NO_REBIRTH)]);
    // The garbage collector must be done with the children of the old object.
    script.settle().step(apply(primary.object));
    script.within_patience(Claim::objects("made-again", &state).into_iter().map(|claim| claim.or_skip(NO_REBIRTH)));
    let past = Fault::stale_since(DELETION).matching(subject.clients());
    script.settle().take_down().inject_or_skip(past, "The operator makes no list that a lagging cache may answer.");
    let kept = habits.children().into_iter().chain([object]);
    let claims =
        kept.map(|one| Claim::conduct(format!("keeps/{}", one.label), TRAVELS_IN_TIME, one.changes().max_deletes(0)));
    script.bring_up().settle().settle().clear().expect(claims, |step| step.since(RESTART));
    script.settles_at("caught-up", &state).stop()
}
