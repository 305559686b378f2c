//! `requests`: how many, and how fast.

use super::{
    Demand, Frame, Judgement, evidence,
    wording::{by_object, clients, counted, destination, most, noun, plural},
};
use crate::{
    history::{History, Request, seconds},
    scenario::RequestsCheck,
};

pub fn judge(check: &RequestsCheck, history: &History, frame: &Frame) -> Judgement {
    let filter = check.filter();
    let in_window = history.requests_in(frame.window);
    let matching: Vec<&Request> = in_window.iter().filter(|request| filter.matches(request)).collect();
    let objects = by_object(matching.iter().copied());
    let total = matching.len() as u64;
    let length = frame.window.length();
    let rate_of = |count: u64| if length.is_zero() { 0.0 } else { count as f64 / length.as_secs_f64() };

    // The count that a limit applies to, and where those requests went.
    let scope = |object: Option<&(&Request, u64)>| match object.filter(|_| check.per_object) {
        Some((request, count)) => (*count, format!(" to {} {}", request.resource, request.object())),
        None => (total, destination(&filter, "to")),
    };
    let ((highest, to_busiest), (lowest, to_quietest)) = (scope(objects.first()), scope(objects.last()));
    let (who, noun) = (clients(&filter), noun(&filter));
    let made = |count, to: &str| format!("{who} made {}{to} in {}", counted(count, noun), seconds(length));
    let busiest = |kept: bool| if kept { String::new() } else { most(&objects) };
    let doubt = || evidence::empty_ceiling(&filter, history, frame.window);

    let min = check.min.map(|min| {
        let last_needed = usize::try_from(min).ok().and_then(|min| matching.get(min.checked_sub(1)?));
        match last_needed.filter(|_| frame.demand == Demand::Eventually && !check.per_object) {
            Some(request) => {
                let took = request.at - frame.window.from;
                Judgement::floor(
                    true,
                    format!("{who} had made {}{to_quietest} after {}.", counted(min, noun), seconds(took)),
                )
                .measure("seconds", took.as_secs_f64())
            }
            None => Judgement::floor(lowest >= min, format!("{}; the minimum is {min}.", made(lowest, &to_quietest))),
        }
    });
    let max = check.max.map(|max| {
        let kept = highest <= max;
        Judgement::ceiling(kept, format!("{}; the limit is {max}.{}", made(highest, &to_busiest), busiest(kept)))
            .unless(doubt)
    });
    let max_rate = check.max_rate.map(|limit| {
        let allowed = limit.per_second() * length.as_secs_f64();
        // In a window with room for less than one request, only a count beyond the whole period's allowance tells.
        if limit.count > 0.0 && allowed < 1.0 && highest as f64 <= limit.count.max(1.0) {
            let needed = 1.0 / limit.per_second();
            return Judgement::inconclusive(format!(
                "{} is too short to measure {limit}; the window needs {needed:.1} s.",
                seconds(length)
            ));
        }
        let kept = highest as f64 <= allowed + 1e-9;
        let made = format!(
            "{who} made {:.2} {}/s{to_busiest} ({highest} in {})",
            rate_of(highest),
            plural(noun),
            seconds(length)
        );
        Judgement::ceiling(kept, format!("{made}; the limit is {limit}.{}", busiest(kept))).unless(doubt)
    });

    let mut judgement =
        Judgement::all([min, max, max_rate]).measure("count", highest).measure("rate", rate_of(highest));
    judgement.unsettled =
        !filter.code.is_any() && in_window.iter().any(|request| request.reply.is_none() && filter.selects(request));
    judgement
}
