//! `scale`: the operator starts among many large objects that are none of its business.

use std::time::Duration;

use serde_json::json;

use super::{
    claim::Claim,
    script::{DISTURBANCE, RESTART, Script, span},
    trial::{Context, Planned, Skipped, Veto},
};
use crate::{
    history::Request,
    probe::{
        kind::Kind,
        learning::filler::{Filler, UNRELATED},
        offence::Offence,
    },
    scenario::{
        build::{Check, Populate, Step},
        bytes,
    },
};

/// The apiserver's own limit on one page.
const LIST_PATIENCE: Duration = Duration::from_secs(60);
/// Four pages of 500, so that a client that keeps only one page stays well under the whole.
const CROWD: u64 = 2000;
const WORD_BYTES: u64 = 200;
const OBJECT_BYTES: u64 = WORD_BYTES * 100;
/// The groups whose objects set up the apiserver itself.
const SETTINGS: [&str; 3] = ["admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"];
/// For each of these, Kubernetes makes further objects.
const WORKLOADS: [&str; 7] = ["CronJob", "DaemonSet", "Deployment", "Job", "Namespace", "ReplicaSet", "StatefulSet"];

const NARROW: &str = "Narrow the cache with a selector, keep only metadata in it, or read such objects directly.";
const LISTS_FAIL: Offence = Offence::harm("its lists failed", NARROW);
const LIST_NEVER_ENDS: Offence = Offence::harm("it never got the whole list", NARROW);
const HOARDS: Offence = Offence::convention("its memory grew by more than their size", NARROW);

pub fn crowds(context: &Context<'_>) -> Vec<Planned> {
    if context.habits.fillers.is_empty() {
        return Skipped::all(Kind::Scale, "The operator lists nothing across the cluster.");
    }
    context.habits.fillers.iter().map(|filler| crowd(context, filler)).collect()
}

fn crowd(context: &Context<'_>, Filler { resource, blank }: &Filler) -> Planned {
    let Context { subject, habits, .. } = context;
    let kind = &resource.kind;
    let plural = &resource.plural;
    let skipped = |reason: String| Skipped::one(Kind::Scale, plural, reason);
    if is_primary(context, kind, plural) {
        return skipped(format!("The operator reconciles {plural}, so none is unrelated to it."));
    }
    if SETTINGS.contains(&resource.group()) {
        return skipped(format!("No cluster has thousands of {plural}."));
    }
    if subject.controls_manager && WORKLOADS.contains(&&**kind) {
        return skipped(format!("So many {plural} would keep the controller-manager from the operator's."));
    }
    let mut template = match blank {
        Ok(blank) => blank.clone(),
        Err(refusal) => return skipped(format!("There is no {kind} to make many of. A dry run got: {refusal}")),
    };
    let situation = format!("Among {CROWD} unrelated {plural} of {} each", bytes(OBJECT_BYTES));
    let mut script = Script::new(context, Some(Kind::Scale), plural, situation);
    let word = script.var("word", "unrelated ".repeat(WORD_BYTES as usize / 10).replace(' ', "-"));
    let padding = script.var("line", word.repeat(10)).repeat(10);
    template["metadata"] = json!({"name": format!("{UNRELATED}-$(i)")});
    // A cache of metadata alone is the remedy for these two, and would hold an annotation.
    match &**kind {
        "ConfigMap" => template["data"] = json!({"padding": padding}),
        "Secret" => template["stringData"] = json!({"padding": padding}),
        _ => template["metadata"]["annotations"] = json!({"padding": padding}),
    }
    let is_there_before_it = subject.set_up_serves(&template);
    let mut crowd = Populate::template(template, CROWD);
    if resource.namespaced {
        crowd = crowd.in_namespaces([UNRELATED]);
    } else {
        script.without_count_of(kind);
    }
    script.without_count_of("Namespace").unless(Veto::Related).lives(None);
    let lists = subject.clients().resource(plural);
    let mut claims = vec![Claim::conduct("lists", LISTS_FAIL, Check::lists(lists.clone()).max_failed(0))];
    claims.extend(habits.peak_memory.iter().map(|(operator, healthy)| {
        let limit = format!("{}MiB", (healthy + CROWD * OBJECT_BYTES) >> 20);
        Claim::conduct("memory", HOARDS, Check::process(operator).max_memory(limit))
    }));
    let is_across = |one: &Request| one.list.is_some() && *one.resource == **plural && one.namespace.is_empty();
    let listed_by = habits.acts.iter().position(|habit| habit.requests.iter().any(is_across));
    let through = listed_by.max(habits.answered().next()).unwrap_or_default().max(habits.last_start());
    // Its memory tells nothing until that list is in. One in a single namespace would be in long before.
    let across = Check::lists(lists.namespace("")).min_complete(1);
    let whole = Claim::conduct("lists-whole", LIST_NEVER_ENDS, across);
    if is_there_before_it {
        script.disturb(Step::populate(crowd)).until(through + 1);
    } else {
        // The kind comes with the operator, so only its second start can be among them.
        script.until(through + 1).disturb(Step::populate(crowd)).take_down().bring_up().outcome();
    }
    let among_them = |step: Step| if is_there_before_it { step.after(DISTURBANCE) } else { step.since(RESTART) };
    script.expect([whole], |step| among_them(step).within(span(context.settings.patience + LIST_PATIENCE)));
    script.settle().expect(claims, among_them).stop().into()
}

/// Whether the operator acts on every object of this kind that it is given.
fn is_primary(context: &Context<'_>, kind: &str, plural: &str) -> bool {
    let habits = context.habits;
    let given = || habits.acts.iter().flat_map(|habit| &habit.act.objects).filter(|object| object.kind() == kind);
    let mut writes = habits
        .acts
        .iter()
        .flat_map(|habit| &habit.writes)
        .map(|steady| &steady.write)
        .filter(|write| *write.resource == *plural);
    // Of the built-in kinds, an operator often takes only those with its label, which unrelated ones lack.
    let is_picked =
        given().any(|object| !object.api_version().contains('.') && object.value()["metadata"]["labels"].is_object());
    habits.owners.contains(kind) && !matches!(kind, "ConfigMap" | "Secret")
        || !is_picked
            && writes.any(|write| {
                &*write.subresource == "status" || given().any(|object| object.name() == Some(&write.name))
            })
}
