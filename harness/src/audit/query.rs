//! What is asked of a log.

use std::{collections::BTreeSet, time::Duration};

use super::{
    AuditError, Bound, Key, Summary,
    budget::Chronicle,
    clock::{Moment, Stretch},
    findings::Detector,
    log::{Call, Log},
    summary::Origin,
    table::Table,
};
use crate::{
    history::{Request, Time},
    scenario::{Budget, Filter, Patterns, nearest},
};

/// Which requests to look at, and what to work out.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Its `client` is the user. Unlike a scenario's, it selects every user if left out.
    pub filter: Filter,
    pub agent: Patterns,
    pub since: Option<Bound>,
    pub until: Option<Bound>,
    /// The columns of the table. If there are none, those that suit the input.
    pub by: Vec<Key>,
    /// Whether to look for the busiest clients, and for what looks wrong.
    pub survey: bool,
    /// Whether to keep the requests, to draw them.
    pub timeline: bool,
    pub budget: Option<Budget>,
    /// The time between two scrapes.
    pub interval: Option<Duration>,
}

impl Query {
    /// Whether a request is wanted, given its agent and a way to get the rest.
    pub(super) fn selector(&self) -> impl Fn(&str, &dyn Fn() -> Request) -> bool {
        let filter = (self.filter != Filter::default())
            .then(|| Filter { client: self.filter.client.clone().or_all(), ..self.filter.clone() });
        move |agent, request| {
            self.agent.matches(agent) && filter.as_ref().is_none_or(|filter| filter.matches(&request()))
        }
    }

    pub(super) fn answer(&self, log: &Log) -> Result<Summary, AuditError> {
        let window = self.window(log)?;
        let coverage = log.coverage.within(window);
        let selects = self.selector();
        let mut table = Table::new(if self.by.is_empty() { &[Key::User, Key::Verb, Key::Resource] } else { &self.by });
        let mut survey = self.survey.then(|| (Table::new(&[Key::User]), Detector::default()));
        let keeps_requests = self.timeline || self.budget.is_some();
        let mut chronicle = keeps_requests.then(|| Chronicle::new(log, window, self.budget.as_ref(), self.timeline));

        log.replay(|call: &Call<'_>| {
            if call.head.at > window.to || !selects(&call.caller.agent, &|| call.request(|_| Time::ZERO)) {
                return;
            }
            if let Some(chronicle) = &mut chronicle {
                chronicle.add(call);
            }
            if window.contains(call.head.at) {
                table.add(call);
                if let Some((clients, detector)) = &mut survey {
                    clients.add(call);
                    detector.add(call);
                }
            }
        })?;

        let (clients, findings) = survey.map(|(clients, detector)| (clients.finish(), detector.finish())).unzip();
        let mut summary = Summary {
            origin: Origin::Logs { files: log.files, extent: coverage.extent() },
            length: coverage.length(),
            table: table.finish(),
            clients,
            findings,
            skipped: log.skipped.clone(),
            notes: Vec::new(),
            history: None,
        };
        if coverage.has_gaps() {
            summary.notes.push("The files leave gaps between them, which count toward no rate.".into());
        }
        if summary.requests() == 0 {
            summary.notes.push(self.why_empty(log));
        }
        summary.history = chronicle.map(|chronicle| chronicle.finish(&mut summary));
        Ok(summary)
    }

    fn window(&self, log: &Log) -> Result<Stretch, AuditError> {
        let all = Stretch { from: Moment::UNKNOWN, to: Moment(i64::MAX) };
        if self.since.is_none() && self.until.is_none() {
            return Ok(all);
        }
        let no_times = || AuditError::Usage("the log has no timestamps, so --since and --until cannot apply".into());
        let extent = log.coverage.extent().ok_or_else(no_times)?;
        let window = Stretch {
            from: self.since.map_or(Moment(i64::MIN + 1), |since| since.within(extent)),
            to: self.until.map_or(all.to, |until| until.within(extent)),
        };
        if self.since.is_some() && window.from > window.to {
            return Err(AuditError::Usage(format!("--since ({}) is after --until ({})", window.from, window.to)));
        }
        Ok(window)
    }

    fn why_empty(&self, log: &Log) -> String {
        let users: BTreeSet<&str> = log.dictionary.callers.iter().map(|caller| &*caller.user).collect();
        let resources: BTreeSet<&str> = log.dictionary.actions.iter().map(|action| &*action.resource).collect();
        let absent = [("user", &self.filter.client, users), ("resource", &self.filter.resource, resources)]
            .into_iter()
            .find(|(_, patterns, known)| !known.iter().any(|name| patterns.matches(name)));
        match (absent, log.coverage.extent()) {
            (Some((what, patterns, known)), _) => {
                let wanted = patterns.to_string();
                let near =
                    known.iter().copied().find(|name| name.contains(&wanted)).or_else(|| nearest(&wanted, known));
                let hint = near.map_or(".".into(), |near| format!("; did you mean `{near}`?"));
                format!("The log never mentions the {what} `{wanted}`{hint}")
            }
            (None, Some(Stretch { from, to })) => format!("No request matches. The log runs from {from} to {to}."),
            (None, None) => "No request matches.".into(),
        }
    }
}
