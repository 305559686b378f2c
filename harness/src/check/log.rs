//! `log`: what an operator printed.

use regex::Regex;

use super::{Frame, Judgement, evidence, wording::counted};
use crate::{
    history::{History, LogLine, seconds},
    scenario::LogCheck,
};

pub fn judge(check: &LogCheck, history: &History, frame: &Frame) -> Judgement {
    let (target, window) = (&check.operator, frame.window);
    let lines = || history.logs.iter().filter(|line| window.contains(line.at) && target.covers(&line.replica));
    let find = |pattern: &Regex| lines().find(|line| pattern.is_match(line.unredacted.as_ref().unwrap_or(&line.text)));
    let printed = |line: &LogLine| format!("{} printed at {}: {:.300}", line.replica, line.at, line.text);
    let none = |pattern: &Regex| {
        format!(
            "{target} printed {} in {}, and none matches `{pattern}`.",
            counted(lines().count() as u64, "line"),
            seconds(window.length())
        )
    };
    let overflow = history.log_overflows.iter().find(|(operator, at)| **operator == *target.name && *at <= window.to);
    let overflow = overflow.map(|(_, at)| format!("{target} printed more than a history keeps, from {at} on."));
    let never_ran = !history.processes.iter().any(|event| event.at <= window.to && target.covers(&event.replica));

    Judgement::all([
        check.matches.as_ref().map(|pattern| match (find(&pattern.0), overflow.clone()) {
            (Some(line), _) => {
                Judgement::floor(true, printed(line)).measure("seconds", (line.at - window.from).as_secs_f64())
            }
            (None, Some(overflow)) => Judgement::inconclusive(overflow),
            (None, None) => Judgement::floor(false, none(&pattern.0)),
        }),
        check.lacks.as_ref().map(|pattern| match find(&pattern.0) {
            Some(line) => Judgement::ceiling(false, printed(line)),
            None => Judgement::ceiling(true, none(&pattern.0))
                .unless(|| never_ran.then(|| format!("{target} had not been started.")))
                .unless(|| evidence::crashed(|replica| target.covers(replica), history, window))
                .unless(|| overflow.clone()),
        }),
    ])
    .measure("lines", lines().count())
}
