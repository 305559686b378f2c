//! Lanes for what the scenario did, and for the processes that it ran.

use std::collections::BTreeSet;

use super::chart::{Chart, Detail, Group, Lane, Limit, Point, Series, Span, Tone, Unit, millis};
use crate::{
    check::counted,
    history::{Change, History, Interval, ProcessEvent, Replica, Sample, is_component},
    report::skipped,
};

/// The run without its set-up and its cluster's end: from the step that starts an operator or opens a window.
pub fn action(history: &History) -> Interval {
    let began = || history.steps.iter().map(|step| step.began);
    let first = began().next().unwrap_or_default();
    let starts = history.processes.iter().filter(|event| !is_component(&event.replica.name)).map(|event| event.at);
    let windows = history.checks.iter().filter_map(|check| Some(check.window?.from));
    let opening = starts.chain(windows).min().unwrap_or(first);
    let from = began().rfind(|began| *began <= opening).unwrap_or(first);
    let to = history.steps.iter().map(|step| step.ended.unwrap_or(history.latest)).max();
    Interval { from, to: to.unwrap_or(history.latest) }
}

pub fn steps(history: &History, detail: Detail) -> Option<Lane> {
    let spans = history.steps.iter().map(|step| {
        let during = Interval { from: step.began, to: step.ended.unwrap_or(history.latest) };
        let tone = if step.ended.is_some() { Tone::Plain } else { Tone::Inconclusive };
        let included = step.included.as_ref().map(|at| format!("line {} of {}", at.line, at.file));
        let notes = [step.name.clone(), included.or(step.line.map(|line| format!("line {line}")))];
        Span::new(during, tone, &step.label).noting(&notes.into_iter().flatten().collect::<Vec<_>>().join(", "))
    });
    (!history.steps.is_empty()).then(|| Lane::new(Group::Scenario, "steps", Chart::spans(spans.collect(), detail)))
}

pub fn faults(history: &History, detail: Detail) -> Option<Lane> {
    let spans = history.faults.iter().map(|fault| {
        let during = Interval { from: fault.injected, to: fault.cleared.unwrap_or(history.latest) };
        Span::new(during, Tone::Inconclusive, &fault.label)
            .noting(&format!("fired {}", counted(fault.firings.len(), "time")))
    });
    let firings = history.faults.iter().flat_map(|fault| &fault.firings).copied();
    let chart = || Chart::ticked(spans.collect(), "fired", firings, detail);
    (!history.faults.is_empty()).then(|| Lane::new(Group::Scenario, "faults", chart()))
}

fn events<'a>(history: &'a History, replica: &'a Replica) -> impl Iterator<Item = &'a ProcessEvent> {
    history.processes.iter().filter(move |event| event.replica == *replica)
}

/// Every operator, and the components that something happened to.
pub fn processes(history: &History, detail: Detail) -> Vec<Lane> {
    let action = action(history);
    let is_eventful = |replica: &&Replica| {
        let is_upset = |event: &ProcessEvent| !event.change.leaves_alive() || event.change == Change::Paused;
        !is_component(&replica.name) || events(history, replica).any(|event| event.at <= action.to && is_upset(event))
    };
    let mut replicas: Vec<&Replica> = history.replicas().into_iter().filter(is_eventful).collect();
    replicas.sort_by_key(|replica| !is_component(&replica.name));
    let lane = |replica: &Replica| {
        let gets_ready = events(history, replica).any(|event| event.change == Change::Ready);
        let states = events(history, replica).map(|event| {
            let (tone, label) = match &event.change {
                Change::Started | Change::Restarted if gets_ready => (Tone::Plain, "starting".into()),
                Change::Restarted => (Tone::First, "restarted".into()),
                Change::Started | Change::Ready | Change::Resumed => (Tone::First, "running".into()),
                Change::Paused => (Tone::Inconclusive, "paused".into()),
                Change::Stopped { status, .. } => (Tone::Absent, format!("stopped ({status})")),
                Change::Exited { status } => (Tone::Fail, format!("exited by itself ({status})")),
            };
            (event.at, tone, label)
        });
        Lane::new(Group::Scenario, &replica.to_string(), Chart::spans(Span::of_states(states, history.latest), detail))
    };
    replicas.into_iter().take(detail.lanes()).map(lane).collect()
}

/// What bears on every lane: outages of the API, stalls of the machine, and skipped time.
pub fn bands(history: &History, detail: Detail) -> Chart {
    let mut spans: Vec<Span> =
        history.stalls.iter().map(|stall| Span::new(*stall, Tone::Inconclusive, "machine stalled")).collect();
    spans.extend(skipped::stretches(history).into_iter().map(|one| Span::new(one, Tone::Second, "fast-forwarded")));
    for name in ["apiserver", "etcd"] {
        let mut down = None;
        let mut outage =
            |from, to| spans.push(Span::new(Interval { from, to }, Tone::Absent, &format!("{name} down or starting")));
        for event in events(history, &Replica::new(name, 0)) {
            match event.change {
                Change::Started | Change::Restarted => {}
                Change::Ready | Change::Resumed => down.take().into_iter().for_each(|from| outage(from, event.at)),
                _ => down = down.or(Some(event.at)),
            }
        }
        down.filter(|from| *from < action(history).to).into_iter().for_each(|from| outage(from, history.latest));
    }
    Chart::spans(spans, detail)
}

/// Each sampled process, operators first.
pub fn memory(history: &History, detail: Detail) -> Vec<Lane> {
    let replicas: BTreeSet<_> =
        history.samples.iter().map(|sample| (is_component(&sample.replica.name), &sample.replica)).collect();
    let lane = |(_, replica): (bool, &Replica)| {
        Lane::new(Group::Memory, &replica.to_string(), usage(history, replica, Unit::Bytes, Vec::new(), detail))
    };
    replicas.into_iter().take(detail.lanes()).map(lane).collect()
}

/// The cores or the memory that `replica` used.
pub fn usage(history: &History, replica: &Replica, unit: Unit, limits: Vec<Limit>, detail: Detail) -> Chart {
    // A process that is ending has no memory.
    let is_its = |sample: &&Sample| sample.replica == *replica && sample.memory > 0;
    let samples: Vec<&Sample> = history.samples.iter().filter(is_its).collect();
    let cores = |pair: &[&Sample]| {
        let cores = pair[1].cpu.checked_sub(pair[0].cpu)?.div_duration_f64(pair[1].at - pair[0].at);
        Some((millis(pair[0].at), Some((cores * 1e3).round() / 1e3)))
    };
    let mut points: Vec<Point> = match unit {
        Unit::Cores => samples.windows(2).filter_map(cores).collect(),
        _ => samples.iter().map(|sample| (millis(sample.at), Some(sample.memory as f64))).collect(),
    };
    let ends = events(history, replica).filter(|event| !event.change.leaves_alive());
    points.extend(ends.map(|event| (millis(event.at), None)));
    points.sort_by_key(|(at, _)| *at);
    Chart::Lines { unit, series: vec![Series::line("", Tone::First, points, detail)], limits }
}
