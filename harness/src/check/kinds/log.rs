//! `log`: what an operator printed.

use regex::Regex;

use crate::{
    check::{Judgement, wording::counted},
    history::{Frame, History, LogLine, seconds},
    scenario::LogCheck,
};

/// How much of a line a message shows, in characters.
const SHOWN: usize = 300;

pub fn judge(check: &LogCheck, history: &History, frame: &Frame) -> Judgement {
    let (target, window) = (&check.operator, frame.window);
    let lines = || history.logs.iter().filter(|line| window.contains(line.at) && target.covers(&line.replica));
    let find = |pattern: &Regex| lines().find(|line| pattern.is_match(line.unredacted.as_ref().unwrap_or(&line.text)));
    let none = |pattern: &Regex| {
        format!(
            "{target} printed {} in {}, and none matches `{pattern}`.",
            counted(lines().count() as u64, "line"),
            seconds(window.length())
        )
    };

    Judgement::all([
        check.matches.as_ref().map(|pattern| match find(&pattern.0) {
            Some(line) => Judgement::floor(true, printed(line, &pattern.0))
                .measure("seconds", (line.at - window.from).as_secs_f64()),
            None => Judgement::floor(false, none(&pattern.0)),
        }),
        check.lacks.as_ref().map(|pattern| match find(&pattern.0) {
            Some(line) => Judgement::ceiling(false, printed(line, &pattern.0)),
            None => Judgement::ceiling(true, none(&pattern.0)),
        }),
    ])
    .measure("lines", lines().count())
}

/// Quotes `line`, from shortly before the match if that lies far into it.
fn printed(line: &LogLine, pattern: &Regex) -> String {
    let start = pattern.find(&line.text).map(|found| found.start()).filter(|start| *start > SHOWN * 2 / 3);
    let from = start.map_or(0, |start| line.text.floor_char_boundary(start - SHOWN / 3));
    let lead = if from == 0 { "" } else { "…" };
    format!("{} printed at {}: {lead}{:.SHOWN$}", line.replica, line.at, &line.text[from..])
}
