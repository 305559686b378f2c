//! `lease`: two replicas, and the leader is deposed.

use std::{collections::BTreeSet, time::Duration};

use serde_json::json;

use super::{
    Context, Planned, Skipped,
    script::{Script, span},
};
use crate::{
    history::seconds,
    probe::{Kind, locks::Lock},
};

/// For the requests of an election on a busy machine.
const SLACK: Duration = Duration::from_secs(5);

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
    fates.map(|(fate, word)| Ok(depose(context, fate, word).stop())).into()
}

fn depose<'a>(context: &'a Context<'a>, fate: Fate, word: &str) -> Script<'a> {
    let Context { subject, habits, settings } = context;
    let [old, new] = [0, 1].map(|index| format!("{}/{index}", subject.operator));
    let mut script =
        Script::new(context, Some(Kind::Lease), word, format!("When the leader of two replicas was {word}"));
    script.operator("replicas", 2).act_as(json!({"start": old})).outcome();
    for lock in &habits.locks {
        script.wait(lock.check("heldBy", &*old));
    }
    script.step(json!({"start": new}));
    let lock = &habits.locks[0];
    script.wait(json!({"requests": {"client": new, "resource": lock.kind.resource(), "name": lock.name, "min": 1}}));
    let act = habits.answered().next();
    script.until(act.unwrap_or(1));

    match fate {
        Fate::Stopped => script.disturb(json!({"name": "probe-fault", "stop": old})),
        Fate::Killed => script.disturb(json!({"name": "probe-fault", "kill": old})),
        Fate::Paused => script.disturb(json!({"name": "probe-fault", "pause": old})),
        Fate::CutOff => script.inject(json!({"match": {"client": old}, "refuse": true})),
    };
    for lock in &habits.locks {
        let (complaint, within) = match prompt_hand_over(lock).filter(|_| fate == Fate::Stopped) {
            Some(within) => ("it did not free its lease, so the hand-over was slow", within),
            None => ("the other did not take over in time", lock.take_over() + SLACK),
        };
        let window = json!({"after": "probe-fault", "within": span(within)});
        script.expect(window, [(format!("hands-over/{}", lock.name), complaint, lock.check("heldBy", &*new))]);
    }
    let Some(act) = act else { return script };
    let wakes = matches!(fate, Fate::Paused | Fate::CutOff);
    // With several locks, a write cannot be tied to one.
    let judges_writes = wakes && habits.locks.len() == 1;
    if judges_writes {
        // The new leader is held back, so that the old one finds work if it looks for any.
        let resources: BTreeSet<_> = habits.acts[act].writes.iter().map(|(write, ..)| &write.resource).collect();
        let delay = span(settings.settle.min(lock.period.max(Duration::from_secs(1))));
        script.step(json!({"inject": {"match": {"client": new, "verb": "write", "resource": resources}, "delay": delay, "times": 1}}));
    }
    match fate {
        Fate::Paused => script.step(json!({"resume": old})),
        Fate::CutOff => script.clear(),
        Fate::Stopped | Fate::Killed => &mut script,
    };
    script.act().outcome();
    if judges_writes {
        let check =
            ("one-writer".to_owned(), "it wrote after it had been deposed", lock.check("onlyLeaderWrites", true));
        script.sleep(settings.settle).expect(json!({"since": "probe-fault"}), [check]);
    }
    script
}

/// A limit that a freed lease meets and one that must run out cannot, if the timings leave room for one.
fn prompt_hand_over(lock: &Lock) -> Option<Duration> {
    let limit = lock.duration.saturating_sub(lock.period).mul_f64(0.75);
    (limit >= lock.longest_sleep() + Duration::from_secs(1)).then_some(limit)
}
