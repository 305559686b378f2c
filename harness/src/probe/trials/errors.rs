//! Trials in which requests are answered with errors: `backoff` and `conflict`.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;

use super::{
    api::UNANSWERED,
    claim::Claim,
    script::{DISTURBANCE, Script, span},
    trial::{Context, Planned, Skipped, Trial, Veto},
    writes::{NO_STEADY_WRITE, Turn, turns},
};
use crate::{
    history::Verb,
    probe::{kind::Kind, learning::habits::SteadyWrite, offence::Offence},
    scenario::build::{Check, Fault, Filter, Step},
};

/// An exponential backoff from any usual start is past a gap of 2.5 s by then.
const BACKING_OFF: Duration = Duration::from_secs(5);
const RETRY_WINDOW: Duration = Duration::from_secs(10);
const MOST_RETRIES: u64 = 4;
/// A burst of failed writes also ends after `--settle`. An operator that retries slowly would otherwise spend its patience on
/// failing again.
const BURST: u64 = 3;
const NOT_ALWAYS_READ: &str = "The operator does not make that request in every run.";
/// The name of the step that holds retries back.
const HOLD: &str = "probe-hold";

const HAMMERS: Offence = Offence::waste(
    "its retries did not slow down",
    "Return the error to the work queue, or double the pause after each.",
);

pub fn failures(context: &Context<'_>) -> Vec<Planned> {
    let mut trials = match context.habits.answered().next() {
        Some(act) => [500, 429].map(|code| lasting(context, act, code).into()).into(),
        None => [500, 429].map(|code| Skipped::one(Kind::Backoff, &code.to_string(), UNANSWERED)).into(),
    };
    write_bursts(context, &mut trials);
    read_bursts(context, &mut trials);
    trials
}

/// The first write of `act` keeps failing.
fn lasting(context: &Context<'_>, act: usize, code: u16) -> Trial {
    let write = &context.habits.acts[act].writes[0].write;
    let tries = || Check::requests(write.filter());
    let situation = format!("When `{write}` kept getting {code}");
    let mut script = Script::new(context, Some(Kind::Backoff), &code.to_string(), situation);
    script.unless(Veto::BackedOff).until(act).inject(Fault::status(code).matching(write.filter())).act();
    script.step(Step::wait(tries().min(1)).since(DISTURBANCE).within(span(context.settings.patience + RETRY_WINDOW)));
    let slows = Claim::conduct("slows-down", HAMMERS, tries().max(MOST_RETRIES));
    script.sleep(BACKING_OFF).expect([slows], |step| step.lasting(RETRY_WINDOW));
    // Its next try may be as far off as it has been failing.
    script.clear().allow(BACKING_OFF + RETRY_WINDOW).outcome().stop()
}

/// One trial for each verb and resource of each act. The name has the act from the second of them on.
fn write_bursts(context: &Context<'_>, trials: &mut Vec<Planned>) {
    let mut named = BTreeSet::new();
    for (act, habit) in context.habits.acts.iter().enumerate() {
        let mut done = BTreeSet::new();
        for SteadyWrite { write, .. } in &habit.writes {
            let (tag, sort) = (context.subject.tag(&write.client), write.verb_and_resource());
            if !done.insert((tag, sort.clone())) {
                continue;
            }
            let moment = if named.insert((tag, sort.clone())) { "" } else { &*habit.act.name };
            let situation = format!("When `{write}` got 500 for a moment");
            let mut script = Script::new(context, Some(Kind::Backoff), &format!("{tag} {sort} {moment}"), situation);
            script.until(act).inject(Fault::status(500).matching(write.filter()).times(BURST)).act();
            script.step(Step::wait(Check::requests(write.filter()).min(1)).since(DISTURBANCE).within("1m"));
            // It may rightly exit, and then wait for its own lease to run out.
            trials.push(script.settle().clear().allow(context.habits.take_over()).outcome().finish().into());
        }
    }
}

/// One trial for each resource that it lists or watches, from the act in which it first does so.
///
/// Every such read fails until `--settle` has passed. An operator reads again at each event, so after a fixed number of errors
/// the next event could do the work of a retry that is missing.
fn read_bursts(context: &Context<'_>, trials: &mut Vec<Planned>) {
    let Context { subject, habits, settings } = context;
    let mut done = BTreeSet::new();
    for (act, habit) in habits.acts.iter().enumerate() {
        for read in habit.requests.iter().filter(|one| matches!(one.verb, Verb::List | Verb::Watch) && one.accepted()) {
            let (verb, resource) = (read.verb, &*read.resource);
            if !done.insert((&read.client, verb, resource)) {
                continue;
            }
            let detail = format!("{} {verb} {resource}", subject.tag(&read.client));
            let situation = format!("When `{verb} {resource}` got 500 for a moment");
            let mut script = Script::new(context, Some(Kind::Backoff), &detail, situation);
            let reads = Filter::client(&*read.client).verb(verb.as_str()).resource(resource);
            let fault = Fault::status(500).matching(reads.clone());
            let tries = Claim::state("tries", resource, Check::requests(reads).min(1)).or_skip(NOT_ALWAYS_READ);
            script.until(act).inject_or_skip(fault, NOT_ALWAYS_READ).act();
            script.expect([tries], |step| step.since(DISTURBANCE).within(span(settings.patience)));
            trials.push(script.settle().clear().allow(habits.take_over()).outcome().finish().into());
        }
    }
}

pub fn conflicts(context: &Context<'_>) -> Vec<Planned> {
    // To a create with a name, a 409 would say that the object exists.
    let can_conflict = |turn: &Turn<'_>| !turn.steady.creates || turn.steady.write.name.is_empty();
    let trials: Vec<Planned> =
        turns(context).filter(can_conflict).map(|turn| conflict(context, &turn).into()).collect();
    let only_creates = turns(context).next().is_some();
    let reason =
        if only_creates { "The operator only creates objects, which cannot conflict." } else { NO_STEADY_WRITE };
    Skipped::unless_any(Kind::Conflict, trials, reason)
}

fn conflict(context: &Context<'_>, turn: &Turn<'_>) -> Trial {
    let SteadyWrite { write, earlier, .. } = turn.steady;
    let earlier = *earlier as u64;
    let situation = format!("When its {} got a conflict", turn.noun);
    let mut script = Script::new(context, Some(Kind::Conflict), &turn.detail, situation);
    script.until(turn.act).inject(Fault::status(409).matching(write.filter()).skip(earlier).times(1));
    // A real conflict comes with another writer's change, and a sound operator may count on the event of that. Its retries
    // wait for the change, so that the object cannot have gone by then.
    let rival = context.habits.find(&write.resource, &write.name).filter(|_| write.verb != Verb::Delete);
    if rival.is_some() {
        script.step(Step::inject(Fault::hang().matching(write.filter()).skip(earlier)).optional().name(HOLD));
    }
    script.act().step(Step::wait(Check::requests(write.filter()).min(earlier + 1)).since(DISTURBANCE).within("1m"));
    if let Some(object) = rival {
        // The change is taken back, since an operator may rightly note or pass on an annotation.
        for mark in [Some("was-here"), None] {
            let mut touch = object.reference();
            touch["metadata"]["annotations"] = json!({"probe.kubefault.test/rival": mark});
            script.step(Step::patch(touch));
        }
        script.step(Step::clear(HOLD));
    }
    script.allow(context.habits.take_over()).outcome().clear().finish()
}
