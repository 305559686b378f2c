//! `requests`: how many, and how fast.

use std::collections::BTreeSet;

use crate::{
    check::{
        Judgement,
        wording::{by_object, clients, counted, destination, most, noun, plural, subject},
    },
    history::{AUDIT_LOG, Frame, History, Interval, Inventory, InventoryItem, Name, Request, seconds},
    scenario::{Filter, RequestsCheck},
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
        Some((request, count)) => (*count, format!(" to {}", subject(request))),
        None => (total, destination(&filter, "to")),
    };
    let (highest, to_busiest) = scope(objects.first());
    let has_floor_for_each = check.per_object && check.min.is_some();
    let (lowest, to_quietest) = match has_floor_for_each.then(|| silent(&filter, &objects, history, frame)).flatten() {
        Some(object) => (0, format!(" to {object}")),
        None => scope(objects.last()),
    };
    let (who, noun) = (clients(&filter), noun(&filter));
    let made = |count, to: &str| format!("{who} made {}{to} in {}", counted(count, noun), seconds(length));
    let busiest = |kept: bool| if kept { String::new() } else { most(&matching) };

    let min = check.min.map(|min| {
        let last_needed = usize::try_from(min).ok().and_then(|min| matching.get(min.checked_sub(1)?));
        match last_needed.filter(|_| frame.is_met_once() && !check.per_object) {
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
        Judgement::ceiling(kept, format!("{made}; the limit is {limit}.{}", busiest(kept)))
    });

    let mut judgement =
        Judgement::all([min, max, max_rate]).measure("count", highest).measure("rate", rate_of(highest));
    judgement.unsettled =
        !filter.code.is_any() && in_window.iter().any(|request| request.reply.is_none() && filter.selects(request));
    judgement
}

/// The resources, each with its group, whose objects have to be known for a floor on each object of `filter`.
pub fn inventoried(filter: &Filter, history: &History, window: Interval) -> BTreeSet<(Name, Name)> {
    let matching = history.requests_in(window).iter().filter(|request| filter.matches(request));
    let of_objects = matching.filter(|request| !request.resource.is_empty() && !request.name.is_empty());
    let mut resources: BTreeSet<_> =
        of_objects.map(|request| (request.group.clone(), request.resource.clone())).collect();
    // A log has no inventory, and lists and watches are of no one object.
    if history.header.provider == AUDIT_LOG || resources.is_empty() {
        return BTreeSet::new();
    }
    let unasked = |name: &String| !resources.iter().any(|(_, resource)| **resource == **name);
    let unasked: Vec<&String> = filter.resource.0.iter().filter(|name| unasked(name)).collect();
    let served = history.served.iter().filter(|one| filter.covers_group(&one.group));
    let named = served.filter(|one| unasked.iter().any(|name| ***name == *one.resource));
    resources.extend(named.map(|one| (one.group.clone(), one.resource.clone())));
    resources
}

/// An object that `filter` covers, and that is not among those `asked` for.
fn silent(filter: &Filter, asked: &[(&Request, u64)], history: &History, frame: &Frame) -> Option<String> {
    let asked: BTreeSet<_> =
        asked.iter().map(|(one, _)| (&one.group, &one.resource, &one.namespace, &one.name)).collect();
    let is_covered = |item: &&InventoryItem| {
        // With no word on names or namespaces, a filter does not mean the cluster's own objects, or other people's.
        let is_near = || *item.namespace == *frame.namespace || asked.iter().any(|one| *one.2 == item.namespace);
        let is_in_place = if filter.namespace.is_any() { is_near() } else { filter.namespace.matches(&item.namespace) };
        is_in_place && if filter.name.is_any() { !item.built_in } else { filter.name.matches(&item.name) }
    };
    let resources = inventoried(filter, history, frame.window);
    let mut inventories =
        history.inventories.iter().filter(|one| resources.contains(&(one.group.clone(), one.resource.clone())));
    let existing = inventories.find_map(|Inventory { group, resource, objects, .. }| {
        let item = objects
            .iter()
            .filter(is_covered)
            .find(|item| !asked.contains(&(group, resource, &item.namespace, &item.name)))?;
        Some(format!("{resource} {}", format!("{}/{}", item.namespace, item.name).trim_start_matches('/')))
    });
    existing.or_else(|| {
        let mut names = filter.name.0.iter().filter(|name| !name.contains('*'));
        let name = names.find(|name| !asked.iter().any(|one| **one.3 == ***name))?;
        Some(format!("{} {name}", filter.resource).trim_start().into())
    })
}
