//! Phrases that several checks share.

use std::collections::BTreeMap;

use crate::{history::Request, scenario::Filter};

/// `1 write`, `3 writes`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {}", if count == 1 { noun.into() } else { plural(noun) })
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
        counts.entry(object).or_insert((request, 0)).1 += 1;
    }
    let mut counts: Vec<_> = counts.into_values().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
}

/// ` Most: ca/lock (15), …`.
pub fn most(counts: &[(&Request, u64)]) -> String {
    const SHOWN: usize = 4;
    let mixed = counts.iter().any(|(request, _)| request.resource != counts[0].0.resource);
    let shown = counts.iter().take(SHOWN).map(|(request, count)| match &*request.resource {
        resource if mixed && !resource.is_empty() && !request.name.is_empty() => {
            format!("{resource} {} ({count})", request.object())
        }
        _ => format!("{} ({count})", request.object()),
    });
    format!(" Most: {}{}", shown.collect::<Vec<_>>().join(", "), if counts.len() > SHOWN { ", …" } else { "." })
}
