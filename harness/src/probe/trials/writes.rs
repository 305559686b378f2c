//! Trials that interrupt each write: `crash` and `lost-reply`.

use serde_json::json;

use super::{Context, Planned, Skipped, Veto, script::Script};
use crate::probe::{Kind, locks::Lock};

const ORDINALS: [&str; 3] = ["", "second ", "third "];

pub fn interruptions(context: &Context<'_>, kind: Kind) -> Vec<Planned> {
    let Context { subject, habits, .. } = context;
    let mut trials = Vec::new();
    for (act, habit) in habits.acts.iter().enumerate() {
        for (write, earlier, is_leader) in &habit.writes {
            let ordinal =
                ORDINALS.get(*earlier).map_or_else(|| format!("number {} ", earlier + 1), ToString::to_string);
            let (situation, effect) = match kind {
                Kind::Crash => (format!("When it was killed after its {ordinal}`{write}`, and restarted"), "crash"),
                _ => (format!("When the reply to its {ordinal}`{write}` was lost"), "dropReply"),
            };
            let mut script =
                Script::new(context, Some(kind), &format!("{} {ordinal}{write}", habit.act.name), situation);
            let filter = write.filter(&subject.operator);
            script.until(act).inject(json!({"match": filter, "skip": earlier, "times": 1, effect: true})).act();
            let mut reached = filter.clone();
            reached["min"] = (earlier + 1).into();
            script.step(json!({"wait": {"requests": reached}, "since": "probe-fault", "within": "1m"}));
            if kind == Kind::Crash && *is_leader && !habits.locks.is_empty() {
                // Deleting its locks stands for their expiry, which may take minutes.
                script.operator("restart", "never").unless(Veto::Exited);
                script.wait(json!({"process": {"operator": subject.operator, "running": false}}));
                script.step(json!({"delete": habits.locks.iter().map(Lock::object).collect::<Vec<_>>()}));
                script.step(json!({"start": subject.operator}));
            } else {
                script.allow(habits.take_over());
            }
            trials.push(Ok(script.outcome().recount().finish()));
        }
    }
    if trials.is_empty() { Skipped::all(kind, "No write is the same in every healthy run.") } else { trials }
}
