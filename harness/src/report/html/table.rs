//! The rows of the request table and of the log.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::{
    chart::{Detail, Millis, millis, shown},
    traffic::{explanation, has_failed, sender},
};
use crate::history::{Effect, History, Outcome, Request, Verb};

/// Time, how many requests it stands for, its kind, its object, microseconds, bytes, and its explanation.
type Row = (Millis, usize, usize, usize, Option<u64>, u64, usize);

/// Every request or, of too many, an even sample of each kind, so that rare ones all stay and totals are true.
#[derive(Default, Serialize)]
pub struct Requests {
    total: usize,
    kinds: Vec<Kind>,
    objects: Vec<String>,
    /// Each is here once, however many rows have it.
    explanations: Vec<String>,
    rows: Vec<Row>,
}

/// Client, verb, resource, result, and whether that is a failure.
#[derive(Serialize)]
struct Kind(String, &'static str, String, String, bool);

impl Requests {
    pub fn new(history: &History, detail: Detail) -> Self {
        let mut kinds: IndexMap<_, Vec<&Request>> = IndexMap::new();
        for one in &history.requests {
            let reply = one.reply.as_ref().map(|reply| (reply.code, remark(one), has_failed(one)));
            let kind = (&one.client, one.replica, one.verb, &one.group, &one.resource, &one.subresource, reply);
            kinds.entry(kind).or_default().push(one);
        }
        let mut kinds: Vec<Vec<&Request>> = kinds.into_values().collect();
        kinds.sort_by_key(|requests| Reverse(requests.len()));
        // A kind costs about as much as four rows.
        kinds.truncate(detail.0.div_ceil(4));

        let mut rows = Vec::new();
        let mut objects = IndexSet::new();
        let mut explanations = IndexSet::from([String::new()]);
        // The rarest first, so that each passes on the room that it does not need.
        for (kind, requests) in kinds.iter().enumerate().rev() {
            let room = (detail.0.saturating_sub(rows.len()) / (kind + 1)).max(1);
            for alike in requests.chunks(requests.len().div_ceil(room)) {
                let (request, reply) = (alike[0], alike[0].reply.as_ref());
                let object = objects.insert_full(shown(&object(request))).0;
                let took = reply.map(|reply| reply.at.0.saturating_sub(request.at.0));
                let bytes = reply.map_or(0, |reply| reply.bytes);
                let why = explanations.insert_full(shown(&explanation(request))).0;
                rows.push((millis(request.at), alike.len(), kind, object, took, bytes, why));
            }
        }
        rows.sort_by_key(|row| row.0);
        let kinds = kinds.iter().map(|requests| kind(requests[0], history)).collect();
        Self {
            total: history.requests.len(),
            kinds,
            objects: objects.into_iter().collect(),
            explanations: explanations.into_iter().collect(),
            rows,
        }
    }
}

fn joined(parts: [&str; 2], separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

fn object(request: &Request) -> String {
    if request.name.is_empty() && !request.namespace.is_empty() {
        return format!("{}/*", request.namespace);
    }
    joined([&request.namespace, &request.name], "/")
}

fn kind(request: &Request, history: &History) -> Kind {
    let resource = joined([&joined([&request.resource, &request.group], "."), &request.subresource], "/");
    let resource = if resource.is_empty() { "(a path)".into() } else { resource };
    let result = joined([&request.code().map_or("no reply".into(), |code| code.to_string()), remark(request)], ", ");
    let client = sender(history, &request.client, request.replica);
    Kind(shown(&client), request.verb.as_str(), shown(&resource), result, has_failed(request))
}

fn remark(request: &Request) -> &'static str {
    match request.reply.as_ref().map(|reply| (reply.outcome, reply.effect)) {
        // It is how every watch ends.
        _ if request.verb == Verb::Watch && request.accepted() => "",
        Some((Outcome::Cut, _)) => "cut",
        Some((Outcome::Abandoned, _)) => "given up",
        Some((Outcome::Open, _)) => "open",
        Some((_, Some(Effect::Noop))) => "no-op",
        Some((_, Some(Effect::TimestampsOnly))) => "timestamps only",
        Some((_, Some(Effect::DryRun))) => "dry run",
        _ => "",
    }
}

/// The operators' output or, of too much, its beginning and its end.
#[derive(Default, Serialize)]
pub struct Log {
    total: usize,
    rows: Vec<(Millis, String, String)>,
}

impl Log {
    pub fn new(history: &History, detail: Detail) -> Self {
        let (total, half) = (history.logs.len(), detail.0 / 10);
        let kept = history.logs.iter().enumerate().filter(|(index, _)| *index < half || index + half >= total);
        let rows = kept.map(|(_, line)| (millis(line.at), shown(&line.replica.to_string()), shown(&line.text)));
        Self { total, rows: rows.collect() }
    }
}
