//! Trials in which nothing happens: `idle-writes` for seconds, and `resync` for minutes and hours.

use std::{collections::BTreeSet, time::Duration};

use super::{
    claim::Claim,
    script::{Script, span},
    trial::{Context, Planned, Skipped, Trial},
};
use crate::{
    history::LockKind,
    probe::{
        kind::Kind,
        learning::{habits::Habits, tally::is_work},
        offence::Offence,
    },
    scenario::build::{Check, Filter, Step},
};

const SECONDS: Duration = Duration::from_secs(15);
/// For an operator whose time cannot be skipped. It outlasts a timer of a minute.
const REAL_MINUTE: Duration = Duration::from_secs(65);
/// It outlasts a timer of ten minutes.
pub const MINUTES: Duration = Duration::from_secs(11 * 60);
const HOUR: Duration = Duration::from_secs(65 * 60);
/// It outlasts controller-runtime's resync of ten hours, with its jitter.
const HOURS: Duration = Duration::from_secs(11 * 3600 + 300);
/// Each renewal of a lease must be lived through, so this many set the limit to the hours.
const MOST_RENEWALS: u32 = 2000;
/// To live through more keeps a core busy for minutes, in which other trials would find more.
const QUICK_RENEWALS: u32 = 100;
/// An operator that is never idle cannot be skipped over.
const MOST_REAL_TIME: Duration = Duration::from_secs(15 * 60);

const COMPARE: &str =
    "Compare before writing, with the server's defaults in mind, and leave times alone unless something else changed.";
const WRITES: Offence =
    Offence::waste("it kept writing", "Lengthen the timers that lead to writes, those of its leases too.");
const EVENTS: Offence =
    Offence::waste("it kept sending events", "Send an event when something changes, and not at each resync.");
const NO_OPS: Offence = Offence::waste("it made writes that changed nothing", COMPARE);
const HOT_LOOP: Offence = Offence::waste("it kept writing one object", COMPARE);

pub fn seconds(context: &Context<'_>) -> Trial {
    let mut script = at_rest(context, Kind::IdleWrites, "", "With nothing left to do");
    script.expect(claims(context), |step| step.lasting(SECONDS)).stop()
}

pub fn resyncs(context: &Context<'_>) -> Vec<Planned> {
    let habits = context.habits;
    let idle = |detail: &str, length: Duration, words: &str| {
        let mut script = at_rest(context, Kind::Resync, detail, &format!("With nothing left to do for {words}"));
        let window = |step: Step| {
            if habits.keeps_real_time.is_none() { step.fast_forward() } else { step }.lasting(span(length))
        };
        Trial { timeout: Some(MOST_REAL_TIME), ..script.expect(claims(context), window).stop() }
    };
    if let Some(reason) = &habits.keeps_real_time {
        let unmoved = Skipped::one(Kind::Resync, "hours", format!("Its time cannot be skipped, since {reason}."));
        return vec![idle("minutes", REAL_MINUTE, "a minute").into(), unmoved];
    }
    let renews_seldom = habits.locks.iter().all(|lock| lock.period * MOST_RENEWALS >= HOURS);
    let hours = if renews_seldom { idle("hours", HOURS, "eleven hours") } else { idle("hours", HOUR, "an hour") };
    vec![
        Trial { is_last: renews_often(habits), ..idle("minutes", MINUTES, "eleven minutes") }.into(),
        Trial { is_last: true, ..hours }.into(),
    ]
}

/// Whether skipping [`MINUTES`] is slow work, since each renewal of a lock must be lived through.
pub fn renews_often(habits: &Habits) -> bool {
    habits.locks.iter().any(|lock| lock.period * QUICK_RENEWALS < MINUTES)
}

/// A script up to the moment when the operator has done all that the workload asks of it.
fn at_rest<'a>(context: &'a Context<'a>, kind: Kind, detail: &str, situation: &str) -> Script<'a> {
    let Context { habits, settings, .. } = context;
    let last_answered = habits.answered().rfind(|act| *act <= habits.steady());
    let mut script = Script::new(context, Some(kind), detail, situation);
    script.until(last_answered.map_or(habits.steady(), |act| act.max(habits.last_start())) + 1);
    // What it does on a schedule is its work.
    script.lives(None).disturb(Step::sleep(span(settings.settle)));
    script
}

fn claims(context: &Context<'_>) -> Vec<Claim> {
    let Context { subject, habits, .. } = context;
    let writes = subject.clients().verb("write");
    // For each operator, twice the rate at which controller-runtime renews its lease.
    let rate = subject.operators.len() as f64;
    let mut claims = vec![
        Claim::conduct("write-rate", WRITES, Check::requests(writes.clone()).max_rate(rate)),
        Claim::conduct("events", EVENTS, Check::requests(writes.clone().resource("events")).max(3)),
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
        claims.push(Claim::conduct(format!("no-ops/{resource}"), NO_OPS, no_ops));
        claims.push(Claim::conduct(
            format!("hot-loop/{resource}"),
            HOT_LOOP,
            Check::requests(filter).per_object().max(3),
        ));
    }
    claims
}
