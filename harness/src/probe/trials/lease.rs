//! `lease`: two replicas, and the leader is deposed.

use std::{collections::BTreeSet, time::Duration};

use super::{
    claim::Claim,
    script::{DISTURBANCE, PRECONDITION, Script, span},
    trial::{Context, Planned, Skipped},
};
use crate::{
    history::seconds,
    probe::{kind::Kind, learning::locks::Lock, offence::Offence},
    scenario::build::{Check, Fault, Filter, Step},
};

/// The name of the step that lets the deposed leader act again.
const RETURN: &str = "probe-return";
/// For the requests of an election on a busy machine.
const SLACK: Duration = Duration::from_secs(5);

const KEEPS_LEASE: Offence = Offence::convention(
    "it did not free its lease, so the hand-over was slow",
    "Free the lease on SIGTERM once the work has stopped. In controller-runtime that is `LeaderElectionReleaseOnCancel`.",
);
const NO_SUCCESSOR: Offence = Offence::harm(
    "the other did not take over in time",
    "Let a standby try for the lease in every retry period, and take it once it has run out.",
);
const USURPS: &str = "it wrote after it had been deposed";
const UNFENCED: Offence =
    Offence::convention(USURPS, "Check that the lease is still fresh before each write. client-go does not.");
const CLINGS: Offence = Offence::harm(USURPS, "Stop all work, or exit, when the lease cannot be renewed.");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Stopped,
    Killed,
    Paused,
    CutOff,
}

pub fn depositions(context: &Context<'_>) -> Vec<Planned> {
    let habits = context.habits;
    if habits.locks.is_empty() {
        return Skipped::all(Kind::Lease, "The operator takes no lease.");
    }
    if habits.take_over() > context.settings.patience * 4 {
        let reason =
            format!("A take-over may need {}, which is over four times --patience.", seconds(habits.take_over()));
        return Skipped::all(Kind::Lease, reason);
    }
    let fates =
        [(Fate::Stopped, "stopped"), (Fate::Killed, "killed"), (Fate::Paused, "paused"), (Fate::CutOff, "cut off")];
    let holders = context.subject.operators.iter().filter(|operator| !habits.locks_of(operator).is_empty());
    holders.flat_map(|operator| fates.map(|(fate, word)| depose(context, operator, fate, word).stop().into())).collect()
}

/// `operator` holds a lock.
fn depose<'a>(context: &'a Context<'a>, operator: &str, fate: Fate, word: &str) -> Script<'a> {
    let Context { subject, habits, settings } = context;
    let locks = habits.locks_of(operator);
    let [old, new] = [0, 1].map(|index| format!("{operator}/{index}"));
    let tag = subject.tag(operator);
    let whose = if tag.is_empty() { String::new() } else { format!(" of {tag}") };
    let situation = format!("When the leader of two replicas{whose} was {word}");
    let mut script = Script::new(context, Some(Kind::Lease), format!("{tag} {word}").trim_start(), situation);
    let start = habits.acts.iter().position(|habit| habit.act.starts.as_deref() == Some(operator)).unwrap_or_default();
    // Two that work at once may both make an object, which `one-writer` tells of.
    script.lives(None).double(operator).until(start).act_as(Step::start(&old)).outcome();
    for lock in &locks {
        script.wait(lock.check().held_by(&old));
    }
    script.step(Step::start(&new));
    let lock = locks[0];
    script.wait_for_request(Filter::client(&new).resource(lock.kind.resource()).name(&lock.name));
    let own_writes = |act: usize| {
        habits.acts[act].writes.iter().map(|steady| &steady.write).filter(move |write| *write.client == *operator)
    };
    let act = habits.answered().find(|act| *act > start && own_writes(*act).next().is_some());
    script.until(act.unwrap_or(start + 1));

    match fate {
        Fate::Stopped => script.disturb(Step::stop(&old)),
        Fate::Killed => script.disturb(Step::kill(&old)),
        Fate::Paused => script.disturb(Step::pause(&old)),
        Fate::CutOff => script.inject(Fault::refuse().matching(Filter::client(&old))),
    };
    for lock in &locks {
        let (offence, within) = match prompt_hand_over(lock).filter(|_| fate == Fate::Stopped) {
            Some(within) => (KEEPS_LEASE, within),
            None => (NO_SUCCESSOR, lock.take_over() + SLACK),
        };
        let hands_over = Claim::conduct(format!("hands-over/{}", lock.name), offence, lock.check().held_by(&new));
        script.expect([hands_over], |step| step.after(DISTURBANCE).within(span(within)));
    }
    let Some(act) = act else { return script };
    let comeback = match fate {
        Fate::Paused => Some(Step::resume(&old)),
        Fate::CutOff => Some(Step::clear(DISTURBANCE)),
        Fate::Stopped | Fate::Killed => None,
    };
    // With several locks, a write cannot be tied to one.
    let judges_writes = comeback.is_some() && locks.len() == 1;
    let resources: BTreeSet<&str> = own_writes(act).map(|write| &*write.resource).collect();
    if judges_writes {
        // The new leader is held back, so that the old one finds work if it looks for any.
        let work = resources.iter().copied().fold(Filter::client(&new).verb("write"), Filter::resource);
        let delay = span(settings.settle.min(lock.period.max(Duration::from_secs(1))));
        script.step(Step::inject(Fault::delay(delay).matching(work).times(1)));
    }
    if let Some(comeback) = comeback {
        script.step(comeback.name(RETURN));
    }
    script.act().outcome();
    if judges_writes {
        // That the old leader wrote nothing tells something only once it has been heard from again.
        let is_back = Check::requests(Filter::client(&old)).min(1);
        script.step(Step::wait(is_back).since(RETURN).within(span(PRECONDITION.max(lock.take_over()))));
        let offence = if fate == Fate::Paused { UNFENCED } else { CLINGS };
        // One that has exited comes back as a standby, which may have chores of its own.
        let only_leader =
            resources.into_iter().fold(lock.check(), |check, resource| check.only_leader_writes_to(resource));
        let one_writer = Claim::conduct("one-writer", offence, only_leader);
        script.sleep(settings.settle).expect([one_writer], |step| step.since(DISTURBANCE));
    }
    script
}

/// A limit that a freed lease meets and one that must run out cannot, if the timings leave room for one.
fn prompt_hand_over(lock: &Lock) -> Option<Duration> {
    let limit = lock.duration.saturating_sub(lock.period).mul_f64(0.75);
    (limit >= lock.longest_sleep() + Duration::from_secs(1)).then_some(limit)
}
