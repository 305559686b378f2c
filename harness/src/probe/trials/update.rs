//! `update`: one field of a spec is changed, and changed back.
//!
//! What must come of the change is what comes of creating the object so, which only further healthy runs can show.

use super::{
    claim::Claim,
    recreate::{FINISHED, NO_PRIMARY, apply},
    script::{DISTURBANCE, Script},
    trial::{Context, Planned, Skipped, Trial},
};
use crate::{
    probe::{
        kind::Kind,
        learning::{changes::Change, habits::Primary, state::State},
        offence::Offence,
        workload::{Act, inline},
    },
    scenario::{
        Object,
        build::{Check, Step},
    },
};

/// The name of the step that changes the field back. The apiserver may rightly refuse it.
pub const UNDO: &str = "probe-undo";

const DIES: Offence = Offence::harm(
    "it exited",
    "Refuse the value in the schema or in a webhook, or report it in the status and carry on.",
);

pub fn changes(context: &Context<'_>) -> Vec<Planned> {
    let habits = context.habits;
    if habits.primaries().is_empty() {
        return Skipped::all(Kind::Update, NO_PRIMARY);
    }
    if habits.have_all_finished() {
        return Skipped::all(Kind::Update, FINISHED);
    }
    let plan = |change: &Change| {
        let update = Update::new(context, change)?;
        let has_secret = habits.acts[update.primary.act].act.objects.iter().any(Object::is_secret);
        Some(if has_secret {
            Skipped::one(
                Kind::Update,
                &update.detail(),
                "The object is applied together with a Secret. Give that a file of its own.",
            )
        } else {
            Planned::Unwritten(update.script().stop(), Box::new(change.clone()))
        })
    };
    let reason =
        "Neither the schema nor the samples give another value that the apiserver accepts, for any field of a spec.";
    Skipped::unless_any(Kind::Update, habits.changes.iter().filter_map(plan).collect(), reason)
}

/// One change to an object that the operator answers.
pub struct Update<'a> {
    context: &'a Context<'a>,
    change: &'a Change,
    primary: Primary<'a>,
}

impl<'a> Update<'a> {
    /// `None` if the operator does not answer the object.
    pub fn new(context: &'a Context<'a>, change: &'a Change) -> Option<Self> {
        let primary = context.habits.primaries().into_iter().find(|primary| *primary.object == change.original)?;
        Some(Self { context, change, primary })
    }

    fn detail(&self) -> String {
        format!("{} {}", self.primary.present.scope.plural, self.change.field.replace(']', ""))
    }

    fn script(&self) -> Script<'a> {
        let Change { field, from, to, .. } = self.change;
        let how = if from.is_null() { format!("set to {to}") } else { format!("changed from {from} to {to}") };
        let situation = format!("When {field} of {} was {how}", self.primary.present.label);
        Script::new(self.context, Some(Kind::Update), &self.detail(), situation)
    }

    /// The acts of a healthy run that creates the object so, and deletes nothing.
    pub fn acts(&self) -> Vec<Act> {
        let habits = self.context.habits;
        let mut acts: Vec<Act> = habits.acts[..=habits.steady()].iter().map(|habit| habit.act.clone()).collect();
        let act = &mut acts[self.primary.act];
        for object in act.objects.iter_mut().filter(|object| **object == self.change.original) {
            *object = self.change.changed.clone();
        }
        act.step = Step::apply(act.objects.iter().map(|object| inline(object.value())).collect::<Vec<_>>());
        acts
    }

    /// The trial for a value with which healthy runs did not go well. All that can be asked is that the operator lives on.
    pub fn survival(&self) -> Trial {
        let Context { subject, habits, .. } = self.context;
        let lives_on = |name| Claim::conduct(format!("survives/{name}"), DIES, Check::process(name).max_restarts(0));
        let mut script = self.script();
        script.lives(None).until(habits.steady() + 1).disturb(apply(&self.change.changed)).settle().settle();
        script.expect(subject.operators.iter().map(lives_on), |step| step.since(DISTURBANCE)).stop()
    }

    /// The trial, given the state after those acts, or else the reason why there is none.
    pub fn trial(&self, created_so: &State) -> Result<Trial, &'static str> {
        let [before, after] = [self.context.habits.steady_state(), created_so]
            .map(|state| state.without_history().without_content_of(&self.primary.present.label));
        if !before.differs_from(&after) {
            return Err("Creating the object so makes no difference that the cluster shows.");
        }
        let mut script = self.script();
        script.lives(None).until_steady().disturb(apply(&self.change.changed));
        script.reaches("changed", &after.instead_of(&before)).settle();
        script.step(apply(&self.change.original).name(UNDO));
        Ok(script.reaches("changed-back", &before.instead_of(&after)).stop())
    }
}
