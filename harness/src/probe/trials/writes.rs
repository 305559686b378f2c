//! Trials that interrupt each write: `crash` and `lost-reply`.

use std::collections::HashMap;

use super::{
    script::{DISTURBANCE, Script},
    trial::{Context, Planned, Skipped},
};
use crate::{
    probe::{kind::Kind, learning::habits::SteadyWrite},
    scenario::build::{Check, Fault, Step},
};

/// Why a kind that goes through the writes is skipped.
pub const NO_STEADY_WRITE: &str = "No write is the same in every healthy run.";

const ORDINALS: [&str; 3] = ["", "second ", "third "];

/// One write of a healthy run, with the words for it.
pub struct Turn<'a> {
    pub act: usize,
    pub steady: &'a SteadyWrite,
    /// For the name of a trial.
    pub detail: String,
    /// For a sentence, as in "second `patch widgets first`".
    pub noun: String,
}

/// The writes that every healthy run makes. A probe may be cut short, so one of each sort comes before any second one, and
/// those that answer the workload before those of the start.
pub fn turns<'a>(context: &Context<'a>) -> impl Iterator<Item = Turn<'a>> + use<'a> {
    let mut seen = HashMap::new();
    let rank = |turn: Turn<'a>| {
        let like_it: &mut usize = seen.entry((turn.act, turn.steady.write.verb_and_resource())).or_default();
        *like_it += 1;
        ((*like_it, context.habits.acts[turn.act].act.starts.is_some()), turn)
    };
    let mut ranked: Vec<_> = in_order(context).map(rank).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, turn)| turn)
}

fn in_order<'a>(context: &Context<'a>) -> impl Iterator<Item = Turn<'a>> + use<'a> {
    let Context { subject, habits, .. } = *context;
    habits.acts.iter().enumerate().flat_map(move |(act, habit)| {
        habit.writes.iter().map(move |steady| {
            let SteadyWrite { write, earlier, .. } = steady;
            let ordinal =
                ORDINALS.get(*earlier).map_or_else(|| format!("number {} ", earlier + 1), ToString::to_string);
            let detail = format!("{} {} {ordinal}{write}", habit.act.name, subject.tag(&write.client));
            Turn { act, steady, detail, noun: format!("{ordinal}`{write}`") }
        })
    })
}

pub fn interruptions(context: &Context<'_>, kind: Kind) -> Vec<Planned> {
    let Context { subject, habits, .. } = context;
    let mut trials = Vec::new();
    for Turn { act, steady: SteadyWrite { write, earlier, as_leader, .. }, detail, noun } in turns(context) {
        let operator = &*write.client;
        let (situation, fault) = match kind {
            Kind::Crash => {
                (format!("When {} was killed after its {noun}, and restarted", subject.noun(operator)), Fault::crash())
            }
            _ => (format!("When the reply to its {noun} was lost"), Fault::drop_reply()),
        };
        let mut script = Script::new(context, Some(kind), &detail, situation);
        if write.name.is_empty() {
            // It may rightly make a second object, so long as it removes one.
            script.lives(Some(2));
        }
        let filter = write.filter();
        let earlier = *earlier as u64;
        script.until(act).inject(fault.matching(filter.clone()).skip(earlier).times(1)).act();
        script.step(Step::wait(Check::requests(filter).min(earlier + 1)).since(DISTURBANCE).within("1m"));
        let locks: Vec<_> = habits.locks_of(operator).iter().map(|lock| lock.object()).collect();
        if kind == Kind::Crash && *as_leader && !locks.is_empty() {
            // Deleting its locks stands for their expiry, which may take minutes.
            script.without_restarts().wait(Check::process(operator).running(false));
            script.step(Step::delete(locks));
            script.step(Step::start(operator));
        } else {
            script.allow(habits.take_over());
        }
        trials.push(script.outcome().recount().clear().finish().into());
    }
    Skipped::unless_any(kind, trials, NO_STEADY_WRITE)
}
