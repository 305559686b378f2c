//! Reasons why a history cannot support a pass.

use std::collections::BTreeSet;

use super::Judgement;
use crate::{
    history::{AUDIT_LOG, Change, History, Interval, Replica, Time, Verdict, seconds},
    scenario::{Filter, nearest},
};

/// From this share of a window on, a stall may have decided the verdict.
const STALLED_SHARE: f64 = 0.1;
/// A ceiling says little about a window in which nothing ran for this share.
const IDLE_SHARE: f64 = 0.33;

/// Why a ceiling on the requests that `filter` selects proves nothing.
pub fn empty_ceiling(filter: &Filter, history: &History, window: Interval) -> Option<String> {
    let so_far = history.requests_in(Interval { from: Time::ZERO, ..window });
    let each: Vec<_> =
        if filter.client.is_any() { vec![filter.client.clone()] } else { filter.client.each().collect() };
    let silent = each
        .into_iter()
        .map(|client| Filter { client, ..Filter::default() })
        .find(|one| !so_far.iter().any(|request| one.covers_replica(&request.client, request.replica)));
    crashed(|replica| filter.covers_replica(&replica.name, replica.index), history, window).or_else(|| {
        let who = silent?.client;
        let who =
            if who.is_any() { "No operator ever sent a request".into() } else { format!("{who} never sent a request") };
        Some(format!("{who}, so a ceiling proves nothing."))
    })
}

/// Says so if a process that `is_meant` exited by itself in `window`, or had done so before and was still down.
pub fn crashed(is_meant: impl Fn(&Replica) -> bool, history: &History, window: Interval) -> Option<String> {
    history.processes.iter().filter(|event| is_meant(&event.replica)).find_map(|event| {
        let Change::Exited { status } = &event.change else { return None };
        let matters = window.contains(event.at) || history.last_change(&event.replica, window.from) == Some(event);
        matters.then(|| {
            format!("{} exited by itself at {} ({status}), so a ceiling proves nothing.", event.replica, event.at)
        })
    })
}

/// Says so if `filter` names a resource that the cluster never served.
pub fn unserved(filter: &Filter, history: &History) -> Option<String> {
    let mut each: Vec<Filter> = filter.resource.each().map(|resource| Filter { resource, ..filter.clone() }).collect();
    if each.is_empty() && !(filter.group.is_any() && filter.subresource.is_any()) {
        each.push(filter.clone());
    }
    let served = || {
        let listed = history.served.iter().map(|served| (&served.group, &served.resource, &served.subresource));
        let used = history.requests.iter().filter(|request| request.accepted());
        listed.chain(used.map(|request| (&request.group, &request.resource, &request.subresource)))
    };
    let missing = each.into_iter().find(|one| {
        !served().any(|(group, resource, subresource)| {
            one.resource.matches(resource) && one.covers_group(group) && one.subresource.matches(subresource)
        })
    })?;
    let names: BTreeSet<&str> = served().map(|(_, resource, _)| &**resource).collect();
    let wanted = missing.resource.to_string();
    let hint = nearest(&wanted, names)
        .filter(|near| *near != wanted)
        .map_or(".".into(), |near| format!("; did you mean `{near}`?"));
    let mut what = if missing.resource.is_any() { "a resource".into() } else { format!("`{wanted}`") };
    for (words, patterns) in [("with the subresource", &missing.subresource), ("in the group", &missing.group)] {
        if !patterns.is_any() {
            what += &format!(" {words} `{patterns}`");
        }
    }
    let never = if history.header.provider == AUDIT_LOG { "log never mentions" } else { "cluster never served" };
    Some(format!("The {never} {what}{hint}"))
}

/// Says so if `filter` names a user that an audit log lacks. Its policy may leave that user out, so even a minimum
/// cannot fail.
pub fn unmentioned(filter: &Filter, history: &History) -> Option<String> {
    if history.header.provider != AUDIT_LOG {
        return None;
    }
    let users = || history.requests.iter().map(|request| &*request.client);
    let wanted = filter.client.each().find(|one| !users().any(|user| one.matches(user)))?.to_string();
    let known: BTreeSet<&str> = users().collect();
    let near = known.iter().copied().find(|user| user.contains(&wanted)).or_else(|| nearest(&wanted, known));
    let hint = near.map_or(".".into(), |near| format!("; did you mean `{near}`?"));
    Some(format!("The log never mentions the user `{wanted}`{hint}"))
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
