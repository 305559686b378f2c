//! Trials on what the operator costs: `idle-writes` and `scale`.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;

use super::{
    Context, Planned, Skipped, Trial, Veto,
    script::{Script, span},
};
use crate::{
    history::{LockKind, Name, Request},
    probe::{
        Kind,
        filler::{Filler, UNRELATED},
        reference::is_work,
    },
    scenario::bytes,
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
    let client = &subject.operator;
    let mut checks = vec![
        // Twice the rate at which controller-runtime renews its lease.
        (
            "write-rate".to_owned(),
            "it kept writing",
            json!({"requests": {"client": client, "verb": "write", "maxRate": "1/s"}}),
        ),
        (
            "events".to_owned(),
            "it kept sending events",
            json!({"requests": {"client": client, "verb": "write", "resource": "events", "max": 3}}),
        ),
    ];
    let work = || habits.requests().filter(|request| is_work(request, |request| habits.is_lock(request)));
    let resources: BTreeSet<&Name> = work().map(|request| &request.resource).collect();
    for resource in resources {
        let mut filter = json!({"client": client, "verb": "write", "resource": resource});
        // The renewals of a lock move only timestamps, and a filter cannot leave it out by name.
        if habits.locks.iter().any(|lock| *lock.kind.resource() == **resource && lock.kind == LockKind::ConfigMap)
            || &**resource == "leases"
        {
            let names = work().filter(|request| request.resource == *resource && !request.name.is_empty());
            filter["name"] = json!(names.map(|request| &request.name).collect::<BTreeSet<_>>());
        }
        let (mut noops, mut loops) = (filter.clone(), filter);
        (noops["ignoreTimestamps"], noops["max"]) = (true.into(), 0.into());
        (loops["perObject"], loops["max"]) = (true.into(), 3.into());
        checks.push((
            format!("no-ops/{resource}"),
            "it made writes that changed nothing",
            json!({"noopWrites": noops}),
        ));
        checks.push((format!("hot-loop/{resource}"), "it kept writing one object", json!({"requests": loops})));
    }
    let applied = habits.acts.iter().position(|habit| habit.act.tidies).unwrap_or(habits.acts.len());
    let last_answered = habits.answered().rfind(|act| *act < applied);
    let mut script = Script::new(context, Some(Kind::IdleWrites), "", "With nothing left to do");
    script.until(last_answered.map_or(applied, |act| act + 1)).disturb(json!({"sleep": span(settings.settle)}));
    script.expect(json!({"for": span(IDLE_WINDOW)}), checks).stop()
}

pub fn crowds(context: &Context<'_>) -> Vec<Planned> {
    if context.habits.fillers.is_empty() {
        return Skipped::all(Kind::Scale, "The operator lists nothing across the cluster.");
    }
    context.habits.fillers.iter().map(|filler| crowd(context, filler)).collect()
}

fn crowd(context: &Context<'_>, Filler { resource, blank }: &Filler) -> Planned {
    let Context { subject, habits, .. } = context;
    let (kind, plural) = (&resource.kind, &resource.plural);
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
    let mut populate = json!({"template": template, "count": CROWD});
    if resource.namespaced {
        populate["namespaces"] = json!([UNRELATED]);
    } else {
        script.without(format!("count/{kind}"));
    }
    script
        .without("count/Namespace".into())
        .unless(Veto::Related)
        .disturb(json!({"name": "probe-fault", "populate": populate}));
    let lists = json!({"lists": {"client": subject.operator, "resource": plural, "maxFailed": 0}});
    let mut checks = vec![("lists".to_owned(), "its lists failed", lists)];
    checks.extend(habits.peak_memory.map(|healthy| {
        let limit = format!("{}MiB", (healthy + CROWD * OBJECT_BYTES) >> 20);
        let check = json!({"process": {"operator": subject.operator, "maxMemory": limit}});
        ("memory".to_owned(), "its memory grew by more than their size", check)
    }));
    let is_across = |one: &Request| one.list.is_some() && *one.resource == **plural && one.namespace.is_empty();
    let listed_by = habits.acts.iter().position(|habit| habit.requests.iter().any(is_across));
    let through = listed_by.max(habits.answered().next()).unwrap_or_default();
    // Its memory tells nothing until that list is in. One in a single namespace would be in long before.
    let across = json!({"lists": {"client": subject.operator, "resource": plural, "namespace": "", "minComplete": 1}});
    let window = json!({"after": "probe-fault", "within": span(context.settings.patience + LIST_PATIENCE)});
    script.until(through + 1);
    script.expect(window, [("lists-whole".to_owned(), "it never got the whole list", across)]);
    Ok(script.sleep(context.settings.settle).expect(json!({"after": "probe-fault"}), checks).stop())
}

/// Whether the operator acts on every object of this kind that it is given.
fn is_primary(context: &Context<'_>, kind: &str, plural: &str) -> bool {
    let habits = context.habits;
    let given = || habits.acts.iter().flat_map(|habit| &habit.act.objects).filter(|object| object.kind() == kind);
    let mut writes =
        habits.acts.iter().flat_map(|habit| &habit.writes).filter(|(write, ..)| *write.resource == *plural);
    // Of the built-in kinds, an operator often takes only those with its label, which unrelated ones lack.
    let is_picked =
        given().any(|object| !object.api_version().contains('.') && object.value()["metadata"]["labels"].is_object());
    habits.owners.contains(kind) && !matches!(kind, "ConfigMap" | "Secret")
        || !is_picked
            && writes.any(|(write, ..)| {
                &*write.subresource == "status" || given().any(|object| object.name() == Some(&write.name))
            })
}
