//! `neighbour`: another writer leaves its marks on objects that the operator writes.

use serde_json::{Value, json};

use super::{
    claim::Claim,
    script::{DISTURBANCE, Script},
    trial::{Context, Planned, Skipped, Trial},
    writes::{Turn, turns},
};
use crate::{
    history::Verb,
    probe::{
        kind::Kind,
        learning::{census::texts, habits::Primary, state::Present},
        offence::Offence,
        workload::inline,
    },
    scenario::build::{Check, Fault, Step},
};

/// The key of the label and of the annotation, and the finalizer.
const MARK: &str = "probe.kubefault.test/neighbour";
/// The name of the step that leaves the marks while a write is held.
const MARKING: &str = "probe-marks";
/// Well over what it takes to finish the work on one object.
const MOST_WRITES: u64 = 15;

const OWN_FIELDS: &str =
    "Change only the operator's own keys and finalizer, and send the resourceVersion with a patch of a list.";
const ERASES: Offence = Offence::harm("it removed what the other had written", OWN_FIELDS);
const FIGHTS: Offence = Offence::waste(
    "it kept writing that object",
    "Compare only the fields that the operator sets, and not the whole object.",
);

pub fn visits(context: &Context<'_>) -> Vec<Planned> {
    let habits = context.habits;
    let primaries = habits.primaries();
    let mut trials: Vec<Planned> = Vec::new();
    trials.extend(on_children(context).map(Planned::from));
    for primary in &primaries {
        // An object that is being deleted takes no new finalizer, and a status has none.
        let may_erase = |Turn { act, steady, .. }: &Turn<'_>| {
            let write = &steady.write;
            matches!(write.verb, Verb::Update | Verb::Patch)
                && write.subresource.is_empty()
                && write.is_to(primary.present)
                && *act == primary.act
        };
        trials.extend(turns(context).filter(may_erase).map(|turn| during(context, primary, &turn).into()));
        trials.push(through_deletion(context, primary).into());
    }
    Skipped::unless_any(
        Kind::Neighbour,
        trials,
        "The operator writes to no object that has the same name in every run.",
    )
}

/// `object` with the label and the annotation.
fn marked(mut object: Value) -> Value {
    for part in ["labels", "annotations"] {
        object["metadata"][part][MARK] = "was-here".into();
    }
    object
}

/// The same with the finalizer.
fn held(object: Value) -> Value {
    with_finalizer(marked(object), MARK)
}

/// `object` with one more finalizer.
pub fn with_finalizer(mut object: Value, finalizer: &str) -> Value {
    let finalizers = json!(Vec::from_iter(texts(&object["metadata"]["finalizers"]).chain([finalizer])));
    object["metadata"]["finalizers"] = finalizers;
    object
}

/// An apply adds to the finalizers, where a merge patch would replace the operator's.
fn mark(primary: &Primary<'_>) -> Step {
    Step::apply(held(inline(primary.object.value())))
}

fn peace(context: &Context<'_>, object: &Present, marks: &Value) -> [Claim; 2] {
    let writes = context.subject.clients().verb("write").resource(&object.scope.plural).name(&object.name);
    [
        Claim::conduct(format!("spares/{}", object.label), ERASES, Check::object(marks)),
        Claim::conduct(format!("rests/{}", object.label), FIGHTS, Check::requests(writes).max(MOST_WRITES)),
    ]
}

fn during(context: &Context<'_>, primary: &Primary<'_>, turn: &Turn<'_>) -> Trial {
    let (object, filter, earlier) = (primary.present, turn.steady.write.filter(), turn.steady.earlier as u64);
    let situation = format!("When another writer added a finalizer and labels while its {} was on the way", turn.noun);
    let mut script = Script::new(context, Some(Kind::Neighbour), &turn.detail, situation);
    script.lives(None).until(turn.act).inject(Fault::hang().matching(filter.clone()).skip(earlier).times(1)).act();
    script.step(Step::wait(Check::requests(filter).min(earlier + 1)).since(DISTURBANCE).within("1m"));
    script.step(mark(primary).name(MARKING)).clear().settle();
    script.expect(peace(context, object, &held(object.reference())), |step| step.since(MARKING));
    let habit = &context.habits.acts[turn.act];
    script.reaches(&habit.act.name, &habit.state.after_marking(&object.label)).stop()
}

fn through_deletion(context: &Context<'_>, primary: &Primary<'_>) -> Trial {
    let object = primary.present;
    let marks = held(object.reference());
    let situation = format!("When another writer added a finalizer and labels to {}", object.label);
    let mut script = Script::new(context, Some(Kind::Neighbour), &object.scope.plural, situation);
    // An operator may pass labels on to what it makes, and so replace that.
    script.lives(None).until_steady().disturb(mark(primary)).settle();
    script.expect(peace(context, object, &marks), |step| step.since(DISTURBANCE));
    let outlasts = Claim::conduct(format!("spares-in-deletion/{}", object.label), ERASES, Check::object(&marks));
    script
        .step(Step::delete(object.reference()))
        .settle()
        .settle()
        .expect([outlasts], |step| step.since(DISTURBANCE))
        .stop()
}

/// `None` if it makes nothing.
fn on_children(context: &Context<'_>) -> Option<Trial> {
    let children = Some(context.habits.child_of_each_kind()).filter(|children| !children.is_empty())?;
    let marks: Vec<Value> = children.iter().map(|child| marked(child.reference())).collect();
    let mut script =
        Script::new(context, Some(Kind::Neighbour), "children", "When another writer labelled what it had made");
    script.lives(None).until_steady().disturb(Step::patch(&marks)).settle();
    let claims = children.iter().zip(&marks).flat_map(|(child, marks)| peace(context, child, marks));
    Some(script.expect(claims, |step| step.since(DISTURBANCE)).stop())
}
