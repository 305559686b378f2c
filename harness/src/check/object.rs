//! `object` and `absent`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Frame, Judgement,
    state::{State, Timeline},
    subset::mismatch,
};
use crate::{
    history::{History, ObservedObject, Seen, Subject},
    scenario::Object,
};

/// What to watch for a partial object. Without a name it is every object of the kind that has its labels.
pub fn subject(object: &Object, namespace: &str) -> Subject {
    let labels = object.value()["metadata"]["labels"].as_object().filter(|_| object.name().is_none());
    let labels = labels.into_iter().flatten().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    Subject::Objects {
        api_version: object.api_version().into(),
        kind: object.kind().into(),
        namespace: Some(object.namespace().unwrap_or(namespace).into()),
        name: object.name().map(Into::into),
        labels: labels.collect::<Vec<_>>().join(","),
    }
}

pub fn judge_present(expected: &Object, history: &History, frame: &Frame<'_>) -> Judgement {
    timeline(expected, true, history, frame).judge(frame)
}

pub fn judge_absent(expected: &Object, history: &History, frame: &Frame<'_>) -> Judgement {
    timeline(expected, false, history, frame).judge(frame)
}

fn timeline(expected: &Object, must_exist: bool, history: &History, frame: &Frame<'_>) -> Timeline {
    let subject = subject(expected, frame.namespace);
    let mut timeline = Timeline::new(State::Unknown(format!("{expected} had not been read")));
    // Each object by name, and how it falls short.
    let mut existing: BTreeMap<&str, Option<String>> = BTreeMap::new();
    let mut was_served = false;
    for observation in history.observations.iter().filter(|observation| *observation.subject == subject) {
        match &observation.seen {
            Seen::Listed(objects) => {
                existing = objects.iter().map(|object| (object.name(), shortfall(expected, object))).collect()
            }
            Seen::Changed(object) => drop(existing.insert(object.name(), shortfall(expected, object))),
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
        let matching = existing.iter().find(|(_, shortfall)| shortfall.is_none());
        let clause = match (matching, existing.first_key_value()) {
            (Some((name, _)), _) => {
                format!("{} {name} {}", expected.kind(), if must_exist { "matched" } else { "existed" })
            }
            (None, Some((name, Some(shortfall)))) => format!("{} {name} {shortfall}", expected.kind()),
            (None, _) => format!("there was no {expected}"),
        };
        timeline.push(observation.at, State::new(matching.is_some() == must_exist, clause));
    }
    timeline
}

fn shortfall(expected: &Object, object: &ObservedObject) -> Option<String> {
    let found = mismatch(expected.value(), &object.0)?;
    let shown = |value: &Value| match value.to_string() {
        _ if value.is_null() => "nothing".into(),
        text if text.chars().count() > 200 => format!("{text:.200}…"),
        text => text,
    };
    Some(if object.is_secret() {
        format!("differed in {}", found.path)
    } else {
        format!("had {} in {}, not {}", shown(found.actual), found.path, shown(found.expected))
    })
}
