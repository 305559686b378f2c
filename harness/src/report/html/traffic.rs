//! Each client's request rates and lists.

use std::{cmp::Reverse, collections::BTreeMap};

use indexmap::IndexMap;

use super::chart::{Chart, Detail, Group, Lane, Series, Span, Tone, millis};
use crate::{
    check::{Fate, List, assemble},
    history::{Effect, History, Interval, Name, Outcome, Replica, Request, Time, Verb, is_component, seconds},
    scenario::{Filter, Patterns, bytes},
};

/// The spans of one lane of details. More would cover each other.
const MOST_EXPLAINED: usize = 8;

/// What a request is counted as, from the bottom of a bar to its top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Read,
    Write,
    Noop,
    Failed,
}

impl Class {
    fn of(request: &Request) -> Self {
        match &request.reply {
            _ if has_failed(request) => Self::Failed,
            Some(reply) if reply.effect == Some(Effect::Noop) => Self::Noop,
            _ if request.verb.is_write() => Self::Write,
            _ => Self::Read,
        }
    }

    fn look(self) -> (&'static str, Tone) {
        match self {
            Self::Read => ("reads", Tone::First),
            Self::Write => ("writes", Tone::Second),
            Self::Noop => ("no-op writes", Tone::Inconclusive),
            Self::Failed => ("failed", Tone::Fail),
        }
    }
}

/// A 404 is an answer, and every watch is cut in the end.
pub fn has_failed(request: &Request) -> bool {
    request.reply.as_ref().is_some_and(|reply| match reply.code {
        404 => false,
        400.. => true,
        0 => reply.outcome == Outcome::Cut,
        _ => reply.outcome == Outcome::Cut && request.verb != Verb::Watch,
    })
}

/// What the server said of a request that it refused, or the fields that a write changed. Empty if neither is known.
pub fn explanation(request: &Request) -> String {
    match request.detail() {
        Some(detail) if !detail.message.is_empty() => detail.message.to_string(),
        Some(detail) if !detail.changed.is_empty() => format!("changed {}", detail.changed.join(", ")),
        _ => String::new(),
    }
}

/// The name of a request's sender. The users of an audit log are no processes, so they have no replicas.
pub fn sender(history: &History, client: &Name, index: u16) -> String {
    if history.processes.is_empty() && index == 0 {
        client.to_string()
    } else {
        Replica { name: client.clone(), index }.to_string()
    }
}

/// A lane for each client, operators first and then the busiest. Those that find no room share the last lane.
pub fn rates(history: &History, detail: Detail) -> Vec<Lane> {
    let mut clients: IndexMap<(&Name, u16), Vec<&Request>> = IndexMap::new();
    for request in &history.requests {
        clients.entry((&request.client, request.replica)).or_default().push(request);
    }
    clients.sort_by_cached_key(|(name, _), requests| (is_component(name), Reverse(requests.len())));
    let others = clients.split_off(clients.len().min(detail.lanes()));
    let step = millis(history.latest) / (4 * detail.points() as u64) + 1;
    let lane = |title: &str, requests: &mut dyn Iterator<Item = &&Request>| {
        let mut counts: BTreeMap<Class, BTreeMap<u64, u32>> = BTreeMap::new();
        for request in requests {
            *counts.entry(Class::of(request)).or_default().entry(millis(request.at) / step * step).or_default() += 1;
        }
        let series = counts.into_iter().map(|(class, counts)| {
            let ((label, tone), counts) = (class.look(), counts.into_iter());
            Series { label: label.into(), tone, points: counts.map(|(at, count)| (at, Some(count.into()))).collect() }
        });
        Lane::new(Group::Requests, title, Chart::Bars { step, series: series.collect() })
    };
    let own = clients.iter().flat_map(|((name, index), all)| {
        let title = sender(history, name, *index);
        [lane(&title, &mut all.iter())].into_iter().chain(explained(&title, all, detail))
    });
    own.chain((!others.is_empty()).then(|| lane("other clients", &mut others.values().flatten()))).collect()
}

/// A lane with a span for each thing that a client was told or changed, from the first time to the last.
fn explained(client: &str, requests: &[&Request], detail: Detail) -> Option<Lane> {
    let mut alike: IndexMap<_, (&Request, Time, usize)> = IndexMap::new();
    for request in requests {
        let Some(why) = request.detail().filter(|why| !why.message.is_empty() || !why.changed.is_empty()) else {
            continue;
        };
        // A 404 is an answer, which only the table explains.
        if request.code() == Some(404) {
            continue;
        }
        let key = (request.verb, &request.resource, request.code(), &why.message, &why.changed);
        // Messages that each name their object could be as many as the requests.
        if alike.len() < Detail::MOST.0 || alike.contains_key(&key) {
            let (_, last, count) = alike.entry(key).or_insert((request, request.at, 0));
            *last = request.at;
            *count += 1;
        }
    }
    alike.sort_by_cached_key(|_, (_, _, count)| Reverse(*count));
    let mut commonest: Vec<_> = alike.into_values().take(MOST_EXPLAINED).collect();
    commonest.sort_by_key(|(first, _, _)| first.at);
    let span = |(first, last, count): (&Request, Time, usize)| {
        let tone = if has_failed(first) { Tone::Fail } else { Tone::Second };
        let note =
            format!("{count} × {} {}, {}", first.verb.as_str(), first.resource, first.code().unwrap_or_default());
        Span::new(Interval { from: first.at, to: last }, tone, &explanation(first)).noting(&note)
    };
    let spans: Vec<Span> = commonest.into_iter().map(span).collect();
    (!spans.is_empty()).then(|| Lane::new(Group::Requests, &format!("{client}: details"), Chart::spans(spans, detail)))
}

/// A lane for each client that listed.
pub fn lists(history: &History, detail: Detail) -> Vec<Lane> {
    let mut clients: IndexMap<&Name, Vec<List<'_>>> = IndexMap::new();
    for list in assemble(&Filter { client: Patterns(vec!["*".into()]), ..Filter::default() }, history) {
        clients.entry(&list.last.client).or_default().push(list);
    }
    clients.sort_by_cached_key(|name, lists| (is_component(name), Reverse(lists.len())));
    let lane = |(name, lists): (&Name, Vec<List<'_>>)| Lane::new(Group::Lists, name, list_chart(&lists, detail));
    clients.into_iter().take(detail.lanes()).map(lane).collect()
}

pub fn list_chart(lists: &[List<'_>], detail: Detail) -> Chart {
    let span = |list: &List<'_>| {
        let (tone, fate) = match (list.fate, list.last.code()) {
            (Fate::Complete, _) => (Tone::First, "listed".into()),
            (Fate::InFlight, _) => (Tone::Inconclusive, "under way".into()),
            (Fate::Dropped, _) => (Tone::Plain, "unfinished".into()),
            (Fate::Failed, Some(code @ 300..)) => (Tone::Fail, format!("got {code}")),
            (Fate::Failed, Some(_)) => (Tone::Fail, "cut off".into()),
            (Fate::Failed, None) => (Tone::Fail, "no reply".into()),
        };
        let (size, time) = (bytes(list.bytes), seconds(list.span.length()));
        let place = if list.last.namespace.is_empty() { "all namespaces" } else { &list.last.namespace };
        Span::new(list.span, tone, &format!("{fate}: {size} in {time} ({})", list.last.resource)).noting(place)
    };
    Chart::spans(lists.iter().map(span).collect(), detail)
}
