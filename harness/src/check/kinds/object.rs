//! `object`, `absent` and `count`.

use std::collections::BTreeMap;

use super::{
    state::{State, Timeline},
    subset::mismatch,
};
use crate::{
    check::Judgement,
    history::{Frame, History, ObservedObject, Seen, Watched},
    scenario::{CountCheck, Object},
};

const MOST_NAMES: usize = 8;

/// What to watch for a partial object. Without a name it is every object of the kind that has its labels.
pub fn subject(object: &Object, namespace: &str) -> Watched {
    let labels = object.value()["metadata"]["labels"].as_object().filter(|_| object.name().is_none());
    let labels = labels.into_iter().flatten().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    Watched::Objects {
        api_version: object.api_version().into(),
        kind: object.kind().into(),
        namespace: Some(object.namespace().unwrap_or(namespace).into()),
        name: object.name().map(Into::into),
        labels: labels.collect::<Vec<_>>().join(","),
    }
}

pub fn judge_present(expected: &Object, history: &History, frame: &Frame) -> Judgement {
    timeline(expected, history, frame, |existing| presence(expected, true, existing)).judge(frame)
}

pub fn judge_absent(expected: &Object, history: &History, frame: &Frame) -> Judgement {
    timeline(expected, history, frame, |existing| presence(expected, false, existing)).judge(frame)
}

pub fn judge_count(CountCheck { object, equals }: &CountCheck, history: &History, frame: &Frame) -> Judgement {
    let state = |existing: &Existing<'_>| {
        let matching: Vec<_> = existing.values().filter(|(_, shortfall)| shortfall.is_none()).collect();
        let count = matching.len() as u64;
        let mut clause = format!("the count of {object} was {count}");
        if count != *equals {
            let names: Vec<String> = matching.iter().take(MOST_NAMES).map(|(object, _)| described(object)).collect();
            clause += &format!(", not {equals}{}{}", if count == 0 { "" } else { ": " }, names.join(", "));
            clause += if matching.len() > MOST_NAMES { ", …" } else { "" };
        }
        State::new(count == *equals, clause)
    };
    timeline(object, history, frame, state).judge(frame)
}

/// Each object by name, and how it falls short.
type Existing<'a> = BTreeMap<&'a str, (&'a ObservedObject, Option<String>)>;

fn presence(expected: &Object, must_exist: bool, existing: &Existing<'_>) -> State {
    let (kind, matching) = (expected.kind(), existing.values().find(|(_, shortfall)| shortfall.is_none()));
    let clause = match (matching, existing.first_key_value()) {
        (Some((object, _)), _) if must_exist => format!("{kind} {} matched", object.name()),
        (Some((object, _)), _) => format!("{kind} {} existed", described(object)),
        (None, Some((name, (_, Some(shortfall))))) => format!("{kind} {name} {shortfall}"),
        (None, _) => format!("there was no {expected}"),
    };
    State::new(matching.is_some() == must_exist, clause)
}

/// Its name, and what keeps it from going.
fn described(object: &ObservedObject) -> String {
    let metadata = &object.0["metadata"];
    match metadata.get("deletionTimestamp").and(metadata.get("finalizers")) {
        Some(finalizers) => format!("{} (deleted, but held by the finalizers {finalizers})", object.name()),
        None => object.name().into(),
    }
}

fn timeline(expected: &Object, history: &History, frame: &Frame, state: impl Fn(&Existing<'_>) -> State) -> Timeline {
    let subject = subject(expected, &frame.namespace);
    let mut timeline = Timeline::new(State::Unknown(format!("{expected} had not been read")));
    let mut existing = Existing::new();
    let mut was_served = false;
    for observation in history.observations.iter().filter(|observation| *observation.subject == subject) {
        match &observation.seen {
            Seen::Listed(objects) => {
                existing = objects.iter().map(|object| (object.name(), (object, shortfall(expected, object)))).collect()
            }
            Seen::Changed(object) => drop(existing.insert(object.name(), (object, shortfall(expected, object)))),
            Seen::Deleted(name) => drop(existing.remove(name.as_str())),
            // Its CRD was deleted.
            Seen::Unserved if was_served => existing.clear(),
            unreadable => {
                let clause = match unreadable {
                    Seen::Blind(reason) => format!("{expected} could not be read: {reason}"),
                    _ => format!("the cluster had never served {} in {}", expected.kind(), expected.api_version()),
                };
                timeline.push(observation.at, State::Unknown(clause));
                continue;
            }
        }
        was_served = true;
        timeline.push(observation.at, state(&existing));
    }
    timeline
}

fn shortfall(expected: &Object, object: &ObservedObject) -> Option<String> {
    let found = mismatch(expected.value(), &object.0)?;
    Some(if object.is_secret() { format!("differed in {}", found.path) } else { found.to_string() })
}
