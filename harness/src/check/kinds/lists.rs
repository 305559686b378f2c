//! `lists`: whether lists arrive whole, and how large and slow they are.

use std::{collections::HashMap, time::Duration};

use crate::{
    check::{
        Judgement,
        wording::{answer, clients, counted, destination},
    },
    history::{Change, Frame, History, Interval, ListEnd, ListPart, Outcome, Request, Time, seconds},
    scenario::{Filter, ListsCheck, bytes},
};

/// A process's connections close a moment before its end is recorded.
const DYING: Duration = Duration::from_secs(1);

/// One list, with all its pages.
#[derive(Clone, Debug)]
pub struct List<'a> {
    /// The latest page, or the stream.
    pub last: &'a Request,
    pub span: Interval,
    pub bytes: u64,
    pub fate: Fate,
}

/// What became of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Complete,
    Failed,
    InFlight,
    /// The client asked for no more pages, or a step ended it.
    Dropped,
}

/// The lists that `filter` selects, in the order in which they began. Declined streams are none.
pub fn assemble<'a>(filter: &Filter, history: &'a History) -> Vec<List<'a>> {
    let mut lists: Vec<List<'a>> = Vec::new();
    let mut awaiting = HashMap::new();
    for request in history.requests.iter().filter(|request| request.list.is_some() && filter.selects(request)) {
        let key = |token| (&request.client, request.replica, &request.resource, token);
        let (end, size, fate) = match (&request.reply, request.list_end()) {
            (_, Some(ListEnd::Declined)) => continue,
            (_, Some(ListEnd::Done { at, bytes })) => (*at, *bytes, Fate::Complete),
            (Some(reply), Some(ListEnd::More(_))) => (reply.at, reply.bytes, Fate::Dropped),
            (Some(reply), None) if reply.outcome == Outcome::Abandoned && was_stopped(request, reply.at, history) => {
                (reply.at, reply.bytes, Fate::Dropped)
            }
            (Some(reply), None) if reply.outcome != Outcome::Open => (reply.at, reply.bytes, Fate::Failed),
            (reply, _) => (history.latest, reply.as_ref().map_or(0, |reply| reply.bytes), Fate::InFlight),
        };
        let page = List { last: request, span: Interval { from: request.at, to: end }, bytes: size, fate };
        let earlier = if let Some(ListPart::Next(token)) = request.list { awaiting.remove(&key(token)) } else { None };
        let index = earlier.unwrap_or(lists.len());
        match lists.get_mut(index) {
            Some(list) => *list = List { span: Interval { to: end, ..list.span }, bytes: list.bytes + size, ..page },
            None => lists.push(page),
        }
        if let Some(ListEnd::More(token)) = request.list_end() {
            awaiting.insert(key(*token), index);
        }
    }
    lists
}

fn was_stopped(request: &Request, at: Time, history: &History) -> bool {
    let around = Interval { from: request.at, to: at + DYING };
    history.processes.iter().any(|event| {
        matches!(event.change, Change::Stopped { .. }) && around.contains(event.at) && event.replica == request.sender()
    })
}

impl List<'_> {
    fn describe(&self) -> String {
        let so_far = format!("after {} and {}", seconds(self.span.length()), bytes(self.bytes));
        let outcome = self.last.reply.as_ref().map(|reply| reply.outcome);
        let how = match (self.fate, outcome, self.last.code()) {
            (Fate::Complete, ..) => format!("was complete {so_far}"),
            (Fate::InFlight, ..) => format!("was still under way {so_far}"),
            (Fate::Dropped, ..) => format!("was left unfinished {so_far}"),
            (_, _, Some(300..)) => format!("got {}", answer(self.last)),
            (_, Some(Outcome::Abandoned), _) => format!("was given up by the client {so_far}"),
            (_, _, Some(code)) => format!("got {code}, and was cut off {so_far}"),
            (_, _, None) => format!("got no reply {so_far}"),
        };
        format!("the list of {} at {} {how}", self.last.resource, self.span.from)
    }
}

pub fn judge(check: &ListsCheck, history: &History, frame: &Frame) -> Judgement {
    let (filter, window) = (check.filter(), frame.window);
    let mut lists = assemble(&filter, history);
    lists.retain(|list| {
        list.span.from <= window.to
            && (list.span.to >= window.from || list.fate == Fate::InFlight)
            && filter.matches(list.last)
    });
    let with = |fate| lists.iter().filter(move |list| list.fate == fate);
    let complete = with(Fate::Complete).filter(|list| list.span.to <= window.to).count() as u64;
    let failed = with(Fate::Failed).count() as u64;
    let largest = lists.iter().max_by_key(|list| list.bytes);
    let slowest = lists.iter().max_by_key(|list| list.span.length());
    let (who, of) = (clients(&filter), destination(&filter, "of"));
    let example = |word: &str, list: Option<&List<'_>>| {
        list.map_or(String::new(), |list| format!(" {word}: {}.", list.describe()))
    };
    let in_flight = with(Fate::InFlight).next();
    let ceiling = |kept, message| {
        Judgement::ceiling(kept, message)
            .unless(|| in_flight.map(|list| format!("The window closed too soon to tell: {}.", list.describe())))
    };

    let mut judgement = Judgement::all([
        check.min_complete.map(|min| {
            let last = example("Last", lists.last().filter(|_| complete < min));
            Judgement::floor(
                complete >= min,
                format!("{who} completed {}{of}; the minimum is {min}.{last}", counted(complete, "list")),
            )
        }),
        check.max_failed.map(|max| {
            let first = example("First", with(Fate::Failed).next());
            ceiling(
                failed <= max,
                format!(
                    "{failed} of {}{of} by {who} failed; the limit is {max}.{first}",
                    counted(lists.len() as u64, "list")
                ),
            )
        }),
        check.max_bytes.map(|max| {
            let message = format!("The limit on a list is {}.{}", bytes(max.0), example("Largest", largest));
            ceiling(largest.is_none_or(|list| list.bytes <= max.0), message)
        }),
        check.max_duration.map(|max| {
            let message = format!("The limit on a list is {}.{}", seconds(max.0), example("Slowest", slowest));
            let over = |list: &List<'_>| list.span.length() > max.0;
            let excused = slowest.is_some_and(over)
                && lists.iter().all(|list| list.span.length() <= max.0 + history.stalled_in(list.span));
            ceiling(excused || !slowest.is_some_and(over), message.clone())
                .unless(|| excused.then(|| format!("The machine stalled. {message}")))
        }),
    ]);
    judgement.unsettled = in_flight.is_some();
    judgement
        .measure("complete", complete)
        .measure("failed", failed)
        .measure("maxBytes", largest.map_or(0, |list| list.bytes))
        .measure("maxSeconds", slowest.map_or(0.0, |list| list.span.length().as_secs_f64()))
}
