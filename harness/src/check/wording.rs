//! Phrases that several checks share.

use std::collections::BTreeMap;

use crate::{
    history::{Name, Request},
    scenario::Filter,
};

/// `1 write`, `3 writes`.
pub fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {}", if count == "1" { noun.into() } else { plural(noun) })
}

pub fn plural(noun: &str) -> String {
    if noun.ends_with("ch") { format!("{noun}es") } else { format!("{noun}s") }
}

/// Who a filter is about.
pub fn clients(filter: &Filter) -> String {
    if filter.client.is_any() || filter.client.0 == ["*"] { "the clients".into() } else { filter.client.to_string() }
}

/// What to call one of a filter's requests.
pub fn noun(filter: &Filter) -> &str {
    match &filter.verb.0[..] {
        [verb] if !verb.contains('*') => verb,
        _ => "request",
    }
}

/// ` to configmaps`, or nothing.
pub fn destination(filter: &Filter, preposition: &str) -> String {
    let parts = [
        (&*format!(" {preposition} "), &filter.resource),
        ("/", &filter.subresource),
        (" named ", &filter.name),
        (" in ", &filter.namespace),
        (" that got ", &filter.code),
    ];
    let given = parts.iter().filter(|(_, patterns)| patterns.0.iter().any(|pattern| !pattern.is_empty()));
    given.map(|(word, patterns)| format!("{word}{patterns}")).collect()
}

/// How many of `requests` went to each object, the most first.
pub fn by_object<'a>(requests: impl IntoIterator<Item = &'a Request>) -> Vec<(&'a Request, u64)> {
    let mut counts = BTreeMap::new();
    for request in requests {
        let object = (&request.group, &request.resource, &request.namespace, &request.name);
        let (example, count) = counts.entry(object).or_insert((request, 0));
        *count += 1;
        // One that tells the kind is the better example.
        if request.detail().is_some_and(|detail| !detail.kind.is_empty()) {
            *example = request;
        }
    }
    let mut counts: Vec<_> = counts.into_values().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

/// What `request` is about, with its kind: `ConfigMap ca/lock`. Only a write tells the kind, and else it is the plural.
pub fn subject(request: &Request) -> String {
    let kind = request.detail().map(|detail| &detail.kind).filter(|kind| !kind.is_empty()).unwrap_or(&request.resource);
    match (request.name.is_empty(), request.namespace.is_empty()) {
        (true, true) => request.resource.to_string(),
        (true, false) => format!("{} in {}", request.resource, request.namespace),
        (false, _) => format!("{kind} {}", request.object()).trim_start().into(),
    }
}

/// `403: …`: the code that `request` got, and the server's message if there is one.
pub fn answer(request: &Request) -> String {
    let code = request.code().unwrap_or_default();
    match request.detail().filter(|detail| !detail.message.is_empty()) {
        Some(detail) => format!("{code}: {}", detail.message),
        None => code.to_string(),
    }
}

/// A line on a request that was refused.
pub fn refusal(request: &Request) -> String {
    let part = if request.subresource.is_empty() { String::new() } else { format!("the {} of ", request.subresource) };
    let Request { at, verb, .. } = request;
    format!("At {at} {} tried to {verb} {part}{}, and got {}", request.sender(), subject(request), answer(request))
}

/// ` Most: ConfigMap ca/lock (15), …`, and the fields that the writes among `requests` changed.
pub fn most(requests: &[&Request]) -> String {
    const SHOWN: usize = 4;
    let counts = by_object(requests.iter().copied());
    let shown = counts.iter().take(SHOWN).map(|(request, count)| format!("{} ({count})", subject(request)));
    let more = if counts.len() > SHOWN { ", …" } else { "." };
    format!(" Most: {}{more}{}", shown.collect::<Vec<_>>().join(", "), changed(requests))
}

/// ` Changed: status.seenAt (15), …`, the most often changed first; or nothing.
pub fn changed(requests: &[&Request]) -> String {
    const SHOWN: usize = 5;
    let mut counts: BTreeMap<&Name, u64> = BTreeMap::new();
    for path in requests.iter().filter_map(|request| request.detail()).flat_map(|detail| &detail.changed) {
        *counts.entry(path).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let shown: Vec<String> = counts.iter().take(SHOWN).map(|(path, count)| format!("{path} ({count})")).collect();
    let more = if counts.len() > SHOWN { ", …" } else { "." };
    if shown.is_empty() { String::new() } else { format!(" Changed: {}{more}", shown.join(", ")) }
}
