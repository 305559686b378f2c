//! `teardown`: things are deleted in an order that the operator may not expect.

use serde_json::{Value, json};

use super::{
    claim::Claim,
    neighbour::with_finalizer,
    recreate::{NO_PRIMARY, apply},
    script::{START, Script, span},
    trial::{Context, Planned, Skipped, Trial},
};
use crate::{
    history::Verb,
    probe::{
        kind::Kind,
        learning::{
            field::Field,
            habits::{CONTAINERS, Primary},
        },
        workload::{inline, reference},
    },
    scenario::{
        Object,
        build::{Check, Step},
    },
};

/// Where the workload goes when its own namespace cannot be deleted.
const DOOMED: &str = "probe-doomed";
/// The finalizer of another controller.
const FOREIGN: &str = "probe.kubefault.test/lingering";

pub fn orders(context: &Context<'_>) -> Vec<Planned> {
    let mut trials: Vec<Planned> = whole_workload(context).map(Planned::from).into_iter().collect();
    let primaries = context.habits.primaries();
    trials
        .extend(primaries.iter().find(|one| one.present.scope.namespace.is_some()).map(|one| namespace(context, one)));
    trials.extend(primaries.iter().filter_map(|primary| lingering(context, primary)).map(Planned::from));
    for primary in &primaries {
        trials.extend(dependencies(context, primary).iter().map(|needed| after(context, primary, needed).into()));
    }
    let reason = if primaries.is_empty() {
        NO_PRIMARY
    } else {
        "The workload has no namespace, and depends on no other object."
    };
    Skipped::unless_any(Kind::Teardown, trials, reason)
}

/// `None` unless a finalizer was still there at the end of every healthy run.
fn whole_workload(context: &Context<'_>) -> Option<Trial> {
    let habits = context.habits;
    let (first, rest) = habits.unhealthy.split_first()?;
    let mut script =
        Script::new(context, Some(Kind::Teardown), "workload", "When the workload was deleted in reverse order");
    script.until(habits.acts.len()).disturb(first.step.clone());
    for act in rest {
        script.settle().step(act.step.clone());
    }
    Some(script.within_patience(habits.held.iter().map(|held| Script::release(&held.label, &held.reference))).stop())
}

/// Another finalizer keeps the deleted object for a while after the operator has done with it. `None` if the probe's own
/// deletion of that object is not among the healthy acts.
fn lingering(context: &Context<'_>, primary: &Primary<'_>) -> Option<Trial> {
    let (object, named) = (primary.present, reference(primary.object)?);
    let deletion =
        context.habits.acts.iter().position(|habit| habit.act.tidies && habit.act.objects.contains(&named))?;
    let held = |object| with_finalizer(object, FOREIGN);
    let situation = format!("When another finalizer kept {} for a while after its deletion", object.label);
    let mut script =
        Script::new(context, Some(Kind::Teardown), &format!("{} lingering", object.scope.plural), situation);
    script.lives(None).until(deletion).disturb(Step::apply(held(inline(primary.object.value()))));
    // The last apply would otherwise make a new object.
    let lingers = Claim::state("lingering", &object.label, Check::object(held(object.reference())));
    let lingers = lingers.or_skip("The operator removes another writer's finalizer, which `neighbour` reports.");
    script.settle().act().settle().settle().expect([lingers], |step| step.within("1s"));
    let (before, after) = (&context.habits.acts[deletion - 1], &context.habits.acts[deletion]);
    let left = after.state.without_history().instead_of(&before.state.without_history());
    Some(script.step(apply(primary.object)).reaches(&after.act.name, &left).stop())
}

/// The first of each kind, of the workload's other objects and of those of the set-up that `primary` names or that the
/// operator reads by name.
fn dependencies(context: &Context<'_>, primary: &Primary<'_>) -> Vec<Object> {
    let Context { subject, habits, .. } = context;
    let spec = Field::default().scalars(&primary.object.value()["spec"]);
    let is_needed = |object: &&Object| {
        let name = object.name().unwrap_or_default();
        let mut reads = habits.requests().filter(|request| request.verb == Verb::Get);
        !object.api_version().starts_with("rbac.")
            && object.kind() != "ServiceAccount"
            && (spec.iter().any(|(_, value)| *value == name) || reads.any(|read| *read.name == *name))
    };
    let is_there = |object: &&Object| habits.steady_state().objects.iter().any(|one| one.is(object));
    let given = habits.acts[..=habits.steady()].iter().flat_map(|habit| &habit.act.objects).filter(is_there);
    let mut found: Vec<Object> = Vec::new();
    for object in given.chain(subject.fixtures.iter().filter(is_needed)) {
        let kind = object.kind();
        if kind != primary.object.kind()
            && !CONTAINERS.contains(&kind)
            && !found.iter().any(|other| other.kind() == kind)
        {
            found.extend(reference(object));
        }
    }
    found
}

fn after(context: &Context<'_>, primary: &Primary<'_>, needed: &Object) -> Trial {
    let object = primary.present;
    let detail = format!("{} before {}", needed.kind().to_lowercase(), object.scope.plural);
    let mut script = Script::new(
        context,
        Some(Kind::Teardown),
        &detail,
        format!("When {needed} was deleted before {}", object.label),
    );
    script.lives(None).until(context.habits.steady() + 1).disturb(Step::delete(needed.value()));
    script.settle().step(Step::delete(object.reference())).loses(object).stop()
}

/// The workload is put in a namespace of its own, unless it brings one, and that is deleted.
fn namespace(context: &Context<'_>, primary: &Primary<'_>) -> Planned {
    let Context { subject, habits, .. } = context;
    let skipped = |reason| Skipped::one(Kind::Teardown, "namespace", reason);
    if !subject.collects_garbage() {
        return skipped("The cluster has no controller that empties a deleted namespace.");
    }
    let object = primary.present;
    let workload = || habits.acts[..=habits.steady()].iter().map(|habit| &habit.act).filter(|act| act.starts.is_none());
    let given = || workload().flat_map(|act| &act.objects);
    let is_brought = |name: &&str| given().any(|one| (one.kind(), one.name()) == ("Namespace", Some(name)));
    let mut script =
        Script::new(context, Some(Kind::Teardown), "namespace", "When the workload's namespace was deleted");
    let own = object.scope.elsewhere().filter(is_brought);
    let doomed = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": own.unwrap_or(DOOMED)}});
    let mut target = object.reference();
    target["metadata"]["namespace"] = doomed["metadata"]["name"].clone();
    if own.is_some() {
        script.until(habits.steady() + 1);
    } else {
        let mut reads = habits.requests().filter(|one| *one.resource == *object.scope.plural && one.verb.is_read());
        if !reads.any(|read| read.namespace.is_empty()) {
            return skipped("The operator looks only at one namespace, which the workload does not create.");
        }
        if workload().any(|act| !act.is_plain) || given().any(Object::is_secret) {
            return skipped(
                "The workload creates no namespace, and cannot be moved to one: it has a Secret, or is not plain files.",
            );
        }
        let moved = |one: &Object| {
            let mut moved: Value = inline(one.value());
            if one.namespace() == primary.object.namespace() {
                moved["metadata"]["namespace"] = DOOMED.into();
            }
            moved
        };
        script.until(habits.last_start() + 1).step(Step::apply(&doomed));
        script.step(Step::apply(given().map(moved).collect::<Vec<_>>()));
        let answer = Check::requests(subject.clients().namespace(DOOMED)).min(1);
        let answer = Claim::state("moved", &object.label, answer);
        let answer = answer.or_skip("The operator does not answer the workload in another namespace.");
        script.expect([answer], |step| step.since(START).within(span(context.settings.patience)));
    }
    script.lives(None).settle().disturb(Step::delete(&doomed));
    // The time that Kubernetes takes to go through every kind, and to remove the namespace, is not the operator's. It
    // writes the conditions when it has deleted all that it can.
    script.wait(Check::absent(&doomed).such_that("!has(self.status.conditions)"));
    let scopes = habits.steady_state().counts.iter().map(|count| &count.scope);
    let others = scopes.filter(|scope| scope.namespace == object.scope.namespace && scope.kind != object.scope.kind);
    let others = others.map(|scope| {
        let mut all = scope.bare();
        all["metadata"] = json!({"namespace": doomed["metadata"]["name"]});
        Script::release(&scope.kind, &all)
    });
    script.within_patience([Script::release(&object.label, &target)].into_iter().chain(others)).stop().into()
}
