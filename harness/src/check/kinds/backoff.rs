//! `backoff`: the gaps between failing requests grow.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    check::{
        Judgement,
        wording::{clients, subject},
    },
    history::{Frame, History, Interval, ListEnd, Outcome, Request, Time, Verdict, seconds},
    scenario::{BackoffCheck, Filter},
};

/// Late gaps must be this many times the early ones, which is more than jitter usually gives.
const GROWTH: f64 = 1.5;
/// Growth below this is scheduling noise.
const LEAST_GROWTH: Duration = Duration::from_millis(50);
/// Two gaps to start from, and one to compare.
const FEWEST_FAILURES: usize = 4;

pub fn judge(check: &BackoffCheck, history: &History, frame: &Frame) -> Judgement {
    let filter = check.filter();
    let streaks = streaks(&filter, history, frame.window);
    let longest = streaks.iter().map(Vec::len).max().unwrap_or(0);
    let judged = streaks.iter().filter_map(|streak| Some((judge_streak(streak)?, streak.len())));
    // A streak too short to tell counts only when there is no other.
    let rank =
        |verdict| [Verdict::Inconclusive, Verdict::Pass, Verdict::Fail].iter().position(|known| *known == verdict);
    match judged.max_by_key(|(judgement, length)| (rank(judgement.verdict), *length)) {
        Some((judgement, _)) => judgement,
        None => Judgement::inconclusive(format!(
            "No request of {} failed {FEWEST_FAILURES} times in a row (the most was {longest}), so there are no gaps to compare.",
            clients(&filter)
        ))
        .measure("failures", longest),
    }
}

/// Runs of the same request failing that reach into `window`. One that began earlier is taken from its start, since
/// its gaps may have reached their cap by now.
fn streaks<'a>(filter: &Filter, history: &'a History, window: Interval) -> Vec<Vec<&'a Request>> {
    let mut open: BTreeMap<_, Vec<&Request>> = BTreeMap::new();
    let mut ended = Vec::new();
    for request in history.requests_in(Interval { from: Time::ZERO, ..window }) {
        let Some(reply) = request.reply.as_ref().filter(|_| filter.selects(request)) else { continue };
        if request.list_end() == Some(&ListEnd::Declined) {
            continue;
        }
        let Request { client, replica, verb, group, resource, subresource, namespace, name, .. } = request;
        let same = (client, replica, verb, group, resource, subresource, namespace, name);
        // Not finding something is an answer, unless the filter asks for that code.
        let failed = reply.code >= 400 && reply.code != 404 || reply.outcome == Outcome::Cut;
        let counts = if filter.code.is_any() { failed } else { filter.matches(request) };
        if counts {
            open.entry(same).or_default().push(request);
        } else if !failed {
            ended.extend(open.remove(&same));
        }
    }
    ended.extend(open.into_values());
    ended.retain(|streak| streak.last().is_some_and(|last| last.at >= window.from));
    ended
}

fn judge_streak(streak: &[&Request]) -> Option<Judgement> {
    let failed_at = |request: &Request| request.reply.as_ref().map_or(request.at, |reply| reply.at);
    let gaps: Vec<Duration> = streak.windows(2).map(|pair| pair[1].at - failed_at(pair[0])).collect();
    let (first_two, rest) = gaps.split_at_checked(2)?;
    // The larger of two, because many clients retry once at once.
    let early = *first_two.iter().max()?;
    let mut late = rest[rest.len() / 2..].to_vec();
    late.sort();
    let quickest_late = *late.get(late.len() / 4)?;
    let late = *late.get(late.len().checked_sub(1)? / 2)?;

    let request = streak[0];
    let shown = |gaps: &[Duration]| gaps.iter().map(|gap| seconds(*gap)).collect::<Vec<_>>().join(", ");
    let listed = if gaps.len() > 6 {
        format!("{}, …, {}", shown(&gaps[..3]), shown(&gaps[gaps.len() - 3..]))
    } else {
        shown(&gaps)
    };
    let tried = format!("{} failed to {} {} {} times", request.client, request.verb, subject(request), streak.len());
    let has_grown = |gap: Duration| gap >= early.mul_f64(GROWTH) && gap >= early + LEAST_GROWTH;
    let grew = has_grown(late);
    let judgement = if !grew && streak.len() == FEWEST_FAILURES && late > early.mul_f64(1.1) {
        Judgement::inconclusive(format!("{tried}, too few to tell whether the gaps grow: {listed}."))
    } else if grew && !has_grown(quickest_late) {
        // A busy machine stretches many gaps of a steady pace, but seldom nearly all.
        Judgement::inconclusive(format!("{tried}, and only some of the later gaps grew: {listed}."))
    } else {
        Judgement::ceiling(
            grew,
            format!("{tried}, and the gaps {}: {listed}.", if grew { "grew" } else { "did not grow" }),
        )
    };
    Some(
        judgement
            .measure("failures", streak.len())
            .measure("earlyGap", early.as_secs_f64())
            .measure("lateGap", late.as_secs_f64()),
    )
}
