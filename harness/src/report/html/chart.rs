//! The three kinds of chart that the page can draw, each thinned to a bounded size.

use std::cmp::Reverse;

use serde::Serialize;

use crate::{
    history::{Interval, Time, Verdict},
    report::text::one_line,
};

/// Milliseconds since the run began.
pub type Millis = u64;

pub fn millis(time: Time) -> Millis {
    time.0 / 1000
}

/// `text` as the page shows it: on one line, and not endless.
pub fn shown(text: &str) -> String {
    const LONGEST: usize = 500;
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => one_line(&text[..cut]) + "…",
        None => one_line(text),
    }
}

/// How much of a history is kept, as the number of rows in its request table.
#[derive(Clone, Copy)]
pub struct Detail(pub usize);

impl Detail {
    pub const MOST: Self = Self(25_000);

    /// For one series.
    pub fn points(self) -> usize {
        (self.0 / 10).max(16)
    }

    /// For one lane.
    pub fn spans(self) -> usize {
        (self.0 / 50).max(8)
    }

    /// For one group.
    pub fn lanes(self) -> usize {
        (self.0 / 20).clamp(2, 12)
    }
}

/// A look, which is a colour together with a pattern.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Plain,
    Absent,
    Pass,
    Inconclusive,
    Fail,
    First,
    Second,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Fail => Self::Fail,
        }
    }
}

/// The heading that a lane stands under.
#[derive(Clone, Copy, Serialize)]
pub enum Group {
    Scenario,
    Requests,
    Webhooks,
    Lists,
    Leases,
    Objects,
    Memory,
}

/// One row of the timeline. Lanes of the same group and title stand side by side.
#[derive(Serialize)]
pub struct Lane {
    group: Group,
    title: String,
    chart: Chart,
}

impl Lane {
    pub fn new(group: Group, title: &str, chart: Chart) -> Self {
        Self { group, title: shown(title), chart }
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Chart {
    /// Labelled stretches of time, and moments called `tick`.
    Spans { spans: Vec<Span>, omitted: usize, tick: &'static str, ticks: Vec<Millis> },
    /// Values that hold until the next point. A gap between two series is marked.
    Lines { unit: Unit, series: Vec<Series>, limits: Vec<Limit> },
    /// Stacked rates. Each point counts the events of `step` milliseconds.
    Bars { step: Millis, series: Vec<Series> },
}

impl Chart {
    /// Of too many spans, the failures and the longest are kept.
    pub fn spans(mut spans: Vec<Span>, detail: Detail) -> Self {
        let omitted = spans.len().saturating_sub(detail.spans());
        if omitted > 0 {
            spans.sort_by_key(|span| (span.tone != Tone::Fail, Reverse(span.to.saturating_sub(span.from))));
            spans.truncate(detail.spans());
            spans.sort_by_key(|span| span.from);
        }
        Self::Spans { spans, omitted, tick: "", ticks: Vec::new() }
    }

    /// Spans with moments marked on them. Of too many moments, close ones are merged, so that gaps stay true.
    pub fn ticked(spans: Vec<Span>, name: &'static str, times: impl Iterator<Item = Time>, detail: Detail) -> Self {
        let mut chart = Self::spans(spans, detail);
        if let Self::Spans { tick, ticks, .. } = &mut chart {
            (*tick, *ticks) = (name, times.map(millis).collect());
            ticks.sort_unstable();
            if ticks.len() > detail.points() {
                let step = ticks[ticks.len() - 1] / detail.points() as u64 + 1;
                ticks.dedup_by_key(|at| *at / step);
            }
        }
        chart
    }
}

#[derive(Serialize)]
pub struct Span {
    from: Millis,
    to: Millis,
    tone: Tone,
    label: String,
    /// More, for the tooltip.
    #[serde(skip_serializing_if = "String::is_empty")]
    note: String,
}

impl Span {
    pub fn new(during: Interval, tone: Tone, label: &str) -> Self {
        Self { from: millis(during.from), to: millis(during.to), tone, label: shown(label), note: String::new() }
    }

    pub fn noting(self, note: &str) -> Self {
        Self { note: shown(note), ..self }
    }

    /// A span for each state, until the next that differs or until `end`.
    pub fn of_states(states: impl Iterator<Item = (Time, Tone, String)>, end: Time) -> Vec<Self> {
        let mut states: Vec<_> = states.collect();
        states.dedup_by(|next, last| (next.1, &next.2) == (last.1, &last.2));
        let ends = states.iter().skip(1).map(|(at, ..)| *at).chain([end]);
        let span = |((from, tone, label), to): (&(Time, Tone, String), Time)| {
            Self::new(Interval { from: *from, to }, *tone, label)
        };
        states.iter().zip(ends).map(span).collect()
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Count,
    Bytes,
    Cores,
}

/// A moment, and the value from then on; `None` while it is unknown.
pub type Point = (Millis, Option<f64>);

#[derive(Serialize)]
pub struct Series {
    pub label: String,
    pub tone: Tone,
    pub points: Vec<Point>,
}

impl Series {
    /// Of too many points, the lowest and highest of each stretch are kept, and the last of all.
    pub fn line(label: &str, tone: Tone, mut points: Vec<Point>, detail: Detail) -> Self {
        if points.len() > detail.points() {
            let height = |a: &&Point, b: &&Point| a.1.unwrap_or(-1.0).total_cmp(&b.1.unwrap_or(-1.0));
            let extremes = points.chunks(points.len().div_ceil(detail.points() / 2)).flat_map(|stretch| {
                let mut pair = [stretch.iter().min_by(height), stretch.iter().max_by(height)];
                pair.sort_by_key(|point| point.map(|(at, _)| *at));
                pair
            });
            points = extremes.chain([points.last()]).flatten().copied().collect();
        }
        Self { label: shown(label), tone, points }
    }
}

/// A straight line that a series must stay under or, if it is a floor, reach.
#[derive(Serialize)]
pub struct Limit {
    label: String,
    floor: bool,
    from: (Millis, f64),
    to: (Millis, f64),
}

impl Limit {
    pub fn ceiling(words: impl std::fmt::Display, window: Interval, start: f64, end: f64) -> Self {
        let (from, to) = ((millis(window.from), start), (millis(window.to), end));
        Self { label: format!("limit {words}"), floor: false, from, to }
    }

    pub fn floor(count: u64, window: Interval) -> Self {
        Self {
            label: format!("at least {count}"),
            floor: true,
            ..Self::ceiling("", window, count as f64, count as f64)
        }
    }
}
