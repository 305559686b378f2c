//! Whether the harness could see: its watches worked, it kept the log, and the machine ran it.

use super::{
    ability::{IDLE_SHARE, outages},
    spans::{Spans, stretches},
};
use crate::{
    check::Judgement,
    history::{Extent, Frame, History, Interval, Seen, Verdict, Watched, seconds},
    scenario::Target,
};

/// From this share of a window on, a stall may have decided the verdict.
const STALLED_SHARE: f64 = 0.1;

/// Says so if something `watched` could not be read for long, at a time when it could have changed.
pub fn blind(watched: &[Watched], history: &History, frame: &Frame) -> Option<String> {
    let window = frame.window;
    watched.iter().filter(|_| !frame.is_met_once()).find_map(|watched| {
        let news = history.observations.iter().filter(|observation| *observation.subject == *watched);
        let gaps =
            stretches(news.map(|one| (one.at, if let Seen::Blind(reason) = &one.seen { Some(reason) } else { None })));
        let unseen = Spans::within(window, gaps.iter().map(|(gap, _)| *gap));
        let unseen = unseen.length() - unseen.shared_with(&Spans::within(window, outages(history))).length();
        let (_, reason) = gaps.iter().max_by_key(|(gap, _)| gap.overlap(window))?;
        (unseen > window.length().mul_f64(IDLE_SHARE))
            .then(|| format!("{watched} could not be read for {} of the window: {reason}.", seconds(unseen)))
    })
}

/// Says so if a part of what `target` printed in `window` is not in the history.
pub fn lost_lines(target: &Target, history: &History, window: Interval) -> Option<String> {
    let overflow = history.log_overflows.iter().find(|(operator, at)| **operator == *target.name && *at <= window.to);
    if let Some((_, at)) = overflow {
        return Some(format!("{target} printed more than a history keeps, from {at} on."));
    }
    let mut lines = history.logs.iter().filter(|line| window.contains(line.at) && target.covers(&line.replica));
    let cut = lines.find(|line| line.extent == Extent::Cut)?;
    Some(format!("{} printed a line at {} that was too long to keep whole.", cut.replica, cut.at))
}

/// Says so if `target` has given no sign of life. A program that does nothing prints nothing wrong.
pub fn mute(target: &Target, history: &History, window: Interval) -> Option<String> {
    let printed = history.logs.iter().any(|line| line.at <= window.to && target.covers(&line.replica));
    let spoke = || history.requests.iter().any(|request| request.at <= window.to && target.covers(&request.sender()));
    (!printed && !spoke())
        .then(|| format!("{target} never printed a line or sent a request, so a ceiling proves nothing."))
}

/// Makes a verdict inconclusive if a stall of the machine may have caused it.
pub fn allow_for_stalls(judgement: Judgement, has_ceiling: bool, history: &History, window: Interval) -> Judgement {
    let stalled = history.stalled_in(window);
    let share = match judgement.verdict {
        Verdict::Fail if !judgement.exceeded => STALLED_SHARE,
        Verdict::Pass if has_ceiling => IDLE_SHARE,
        _ => return judgement,
    };
    if stalled <= window.length().mul_f64(share) {
        return judgement;
    }
    let reason = format!(
        "The machine stalled for {} of the window's {}. {}",
        seconds(stalled),
        seconds(window.length()),
        judgement.message
    );
    judgement.overruled(reason)
}
