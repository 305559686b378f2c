//! Trials on what the operator costs: `idle-writes` and `scale`.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;

use super::{
    script::{Claim, DISTURBANCE, Script, span},
    trial::{Context, Planned, Skipped, Trial, Veto},
};
use crate::{
    history::{LockKind, Request},
    probe::{
        filler::{Filler, UNRELATED},
        kind::Kind,
        reference::is_work,
    },
    scenario::{
        build::{Check, Filter, Populate, Step},
        bytes,
    },
};

const IDLE_WINDOW: Duration = Duration::from_secs(15);
/// The apiserver's own limit on one page.
const LIST_PATIENCE: Duration = Duration::from_secs(60);
/// Four pages of 500, so that a client that keeps only one page stays well under the whole.
const CROWD: u64 = 2000;
const WORD_BYTES: u64 = 200;
const OBJECT_BYTES: u64 = WORD_BYTES * 100;

pub fn idle(context: &Context<'_>) -> Trial {
    let Context { subject, habits, settings } = context;
    let writes = subject.clients().verb("write");
    // For each operator, twice the rate at which controller-runtime renews its lease.
    let rate = subject.operators.len() as f64;
    let mut claims = vec![
        Claim::conduct("write-rate", "it kept writing", Check::requests(writes.clone()).max_rate(rate)),
        Claim::conduct("events", "it kept sending events", Check::requests(writes.clone().resource("events")).max(3)),
    ];
    let work = || habits.requests().filter(|request| is_work(request, |request| habits.is_lock(request)));
    let resources: BTreeSet<&str> = work().map(|request| &*request.resource).collect();
    for resource in resources {
        let mut filter = writes.clone().resource(resource);
        // The renewals of a lock move only timestamps, and a filter cannot leave it out by name.
        if resource == LockKind::Lease.resource() || habits.locks.iter().any(|lock| lock.kind.resource() == resource) {
            let named = work().filter(|request| *request.resource == *resource && !request.name.is_empty());
            let names: BTreeSet<&str> = named.map(|request| &*request.name).collect();
            if names.is_empty() {
                continue;
            }
            filter = names.into_iter().fold(filter, Filter::name);
        }
        let no_ops = Check::noop_writes(filter.clone()).ignore_timestamps().max(0);
        let hot_loop = Check::requests(filter).per_object().max(3);
        claims.push(Claim::conduct(format!("no-ops/{resource}"), "it made writes that changed nothing", no_ops));
        claims.push(Claim::conduct(format!("hot-loop/{resource}"), "it kept writing one object", hot_loop));
    }
    let applied = habits.acts.iter().position(|habit| habit.act.tidies).unwrap_or(habits.acts.len());
    let last_answered = habits.answered().rfind(|act| *act < applied);
    let mut script = Script::new(context, Some(Kind::IdleWrites), "", "With nothing left to do");
    script
        .until(last_answered.map_or(applied, |act| act.max(habits.last_start()) + 1))
        .disturb(Step::sleep(span(settings.settle)));
    script.expect(claims, |step| step.lasting(IDLE_WINDOW)).stop()
}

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
    let skipped = |reason: String| Skipped { kind: Kind::Scale, name: format!("scale-{plural}"), reason };
    if is_primary(context, kind, plural) {
        return Err(skipped(format!("The operator reconciles {plural}, so none is unrelated to it.")));
    }
    let mut template = blank
        .clone()
        .ok_or_else(|| skipped(format!("The apiserver accepts neither an empty {kind} nor a copy of one.")))?;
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
    let mut crowd = Populate::template(template, CROWD);
    if resource.namespaced {
        crowd = crowd.in_namespaces([UNRELATED]);
    } else {
        script.without_count_of(kind);
    }
    script.without_count_of("Namespace").unless(Veto::Related).disturb(Step::populate(crowd));
    let lists = subject.clients().resource(plural);
    let mut claims = vec![Claim::conduct("lists", "its lists failed", Check::lists(lists.clone()).max_failed(0))];
    claims.extend(habits.peak_memory.iter().map(|(operator, healthy)| {
        let limit = format!("{}MiB", (healthy + CROWD * OBJECT_BYTES) >> 20);
        Claim::conduct("memory", "its memory grew by more than their size", Check::process(operator).max_memory(limit))
    }));
    let is_across = |one: &Request| one.list.is_some() && *one.resource == **plural && one.namespace.is_empty();
    let listed_by = habits.acts.iter().position(|habit| habit.requests.iter().any(is_across));
    let through = listed_by.max(habits.answered().next()).unwrap_or_default().max(habits.last_start());
    // Its memory tells nothing until that list is in. One in a single namespace would be in long before.
    let across = Check::lists(lists.namespace("")).min_complete(1);
    let whole = Claim::conduct("lists-whole", "it never got the whole list", across);
    script.until(through + 1);
    script.expect([whole], |step| step.after(DISTURBANCE).within(span(context.settings.patience + LIST_PATIENCE)));
    Ok(script.sleep(context.settings.settle).expect(claims, |step| step.after(DISTURBANCE)).stop())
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
