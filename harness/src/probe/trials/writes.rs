//! Trials that interrupt each write: `crash` and `lost-reply`.

use super::{
    script::{DISTURBANCE, Script},
    trial::{Context, Planned, Skipped},
};
use crate::{
    probe::{habits::SteadyWrite, kind::Kind},
    scenario::build::{Check, Fault, Step},
};

const ORDINALS: [&str; 3] = ["", "second ", "third "];

pub fn interruptions(context: &Context<'_>, kind: Kind) -> Vec<Planned> {
    let Context { subject, habits, .. } = context;
    let mut trials = Vec::new();
    for (act, habit) in habits.acts.iter().enumerate() {
        for SteadyWrite { write, earlier, as_leader } in &habit.writes {
            let ordinal =
                ORDINALS.get(*earlier).map_or_else(|| format!("number {} ", earlier + 1), ToString::to_string);
            let operator = &*write.client;
            let who = subject.noun(operator);
            let (situation, fault) = match kind {
                Kind::Crash => {
                    (format!("When {who} was killed after its {ordinal}`{write}`, and restarted"), Fault::crash())
                }
                _ => (format!("When the reply to its {ordinal}`{write}` was lost"), Fault::drop_reply()),
            };
            let words = [&habit.act.name, subject.tag(operator), &format!("{ordinal}{write}")];
            let detail = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
            let mut script = Script::new(context, Some(kind), &detail, situation);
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
            trials.push(Ok(script.outcome().recount().clear().finish()));
        }
    }
    if trials.is_empty() { Skipped::all(kind, "No write is the same in every healthy run.") } else { trials }
}
