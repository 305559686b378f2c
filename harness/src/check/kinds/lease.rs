//! `lease`: who holds a lock, and how steadily.

use std::collections::BTreeSet;

use super::state::{State, Timeline};
use crate::{
    check::{
        Judgement, LockHistory,
        lock::{LockVersion, contenders},
        wording::{changed, counted, subject},
    },
    history::{Change, Effect, Frame, History, Interval, LockKind, Request, Time, seconds},
    scenario::{LeaseCheck, Patterns, Span, Target},
};

struct Lease<'a> {
    check: &'a LeaseCheck,
    history: &'a History,
    lock: LockHistory<'a>,
    window: Interval,
}

pub fn judge(check: &LeaseCheck, history: &History, frame: &Frame) -> Judgement {
    let lock = LockHistory::new(history, check.lock_kind, &check.lock.to_string());
    let lease = Lease { check, history, lock, window: frame.window };
    let ever_held =
        lease.lock.versions.iter().any(|version| version.at <= frame.window.to && !version.identity.is_empty());
    let ceiling = |judgement: Judgement| match ever_held {
        true => judgement,
        false => judgement.overruled(format!(
            "Nobody ever held the {:?} {}.{}",
            check.lock_kind,
            check.lock,
            lease.other_locks()
        )),
    };
    Judgement::all([
        check.held_by.as_ref().map(|holder| lease.held_by(holder).judge(frame)),
        check.max_transitions.map(|max| ceiling(lease.transitions(max))),
        check.max_renew_gap.map(|max| ceiling(lease.renew_gap(max))),
        check.only_leader_writes.then(|| ceiling(lease.only_leader_writes(&Patterns::default()))),
        (!check.only_leader_writes_to.is_any())
            .then(|| ceiling(lease.only_leader_writes(&check.only_leader_writes_to))),
    ])
}

impl Lease<'_> {
    fn other_locks(&self) -> String {
        let written = self.history.locks.iter().filter(|record| record.writer.is_some());
        let names: BTreeSet<String> = written.map(|record| format!("{:?} {}", record.kind, record.lock)).collect();
        if names.is_empty() {
            String::new()
        } else {
            format!(" Locks in use: {}.", names.into_iter().take(5).collect::<Vec<_>>().join(", "))
        }
    }

    fn held_by(&self, wanted: &Target) -> Timeline {
        let name = &self.check.lock;
        let missing = format!("there was no {:?} {name}.{}", self.check.lock_kind, self.other_locks());
        let mut timeline = Timeline::new(State::Broken(missing.trim_end_matches('.').into()));
        let changes = self
            .lock
            .versions
            .iter()
            .map(|version| version.at)
            .chain(self.history.processes.iter().map(|event| event.at));
        for at in changes.collect::<BTreeSet<Time>>() {
            let Some(version) = self.lock.at(at) else { continue };
            let held = format!("{name} was held by {}", version.holder());
            let leader = self.lock.leader(at);
            let last_change = leader.and_then(|leader| self.history.last_change(leader, at)).map(|event| &event.change);
            timeline.push(
                at,
                match (leader, last_change) {
                    (None, _) if version.owner.is_some() => State::Broken(format!("{held}, from before its restart")),
                    (_, Some(Change::Paused)) => State::Broken(format!("{held}, which was paused")),
                    (_, Some(change)) if !change.leaves_alive() => State::Broken(format!("{held}, which had ended")),
                    (Some(leader), _) if wanted.covers(leader) => State::Holds(held),
                    _ => State::Broken(format!("{held}, not {wanted}")),
                },
            );
        }
        timeline
    }

    /// The versions that name a holder, each with the last such version before it.
    fn claims(&self) -> impl Iterator<Item = (Option<&LockVersion>, &LockVersion)> {
        let held = self.lock.versions.iter().filter(|version| !version.identity.is_empty());
        let before = std::iter::once(None).chain(held.clone().map(Some));
        before.zip(held).filter(|(_, version)| self.window.contains(version.at))
    }

    fn transitions(&self, max: u64) -> Judgement {
        let replica = |version: &LockVersion| version.owner.clone().map(|(replica, _)| replica);
        let changes: Vec<String> = (self.claims())
            .filter_map(|(before, after)| Some((before?, after)))
            .filter(|(before, after)| {
                before.identity != after.identity || replica(before).zip(replica(after)).is_some_and(|(a, b)| a != b)
            })
            .map(|(before, after)| format!("{} to {} at {}", before.holder(), after.holder(), after.at))
            .collect();
        let count = changes.len() as u64;
        let listed = if changes.is_empty() {
            String::new()
        } else {
            format!(" ({})", changes[..changes.len().min(5)].join(", "))
        };
        let message =
            format!("{} changed hands {}{listed}; the limit is {max}.", self.check.lock, counted(count, "time"));
        Judgement::ceiling(count <= max, message).measure("transitions", count)
    }

    fn renew_gap(&self, Span(max): Span) -> Judgement {
        let is_renewal = |(before, after): &(Option<&LockVersion>, &LockVersion)| {
            before.is_none_or(|before| (&before.identity, before.renewed) != (&after.identity, after.renewed))
        };
        let renewals = self.claims().filter(is_renewal).map(|(_, version)| version.at);
        let marks: Vec<Time> = [self.window.from].into_iter().chain(renewals).chain([self.window.to]).collect();
        let gaps = || marks.windows(2).map(|pair| Interval { from: pair[0], to: pair[1] });
        let longest = gaps().max_by_key(|gap| gap.length()).unwrap_or(self.window);
        let message = format!(
            "The longest that {} went unrenewed was {}, from {} to {}; the limit is {}.",
            self.check.lock,
            seconds(longest.length()),
            longest.from,
            longest.to,
            seconds(max)
        );
        let kept_but_for_stalls = gaps().all(|gap| gap.length() <= max + self.history.stalled_in(gap));
        let too_short = marks.len() == 2 && self.window.length() <= max;
        Judgement::ceiling(kept_but_for_stalls, message.clone())
            .unless(|| (longest.length() > max).then(|| format!("The machine stalled. {message}")))
            .unless(|| {
                too_short.then(|| {
                    format!("{} is too short to show a gap of {}.", seconds(self.window.length()), seconds(max))
                })
            })
            .measure("maxRenewGap", longest.length().as_secs_f64())
            .measure("renewals", marks.len() - 2)
    }

    fn only_leader_writes(&self, resources: &Patterns) -> Judgement {
        let contenders = contenders(self.check, &self.lock, self.history);
        let map_locks: BTreeSet<&str> = self
            .history
            .locks
            .iter()
            .filter(|record| record.kind == LockKind::ConfigMap)
            .map(|record| &*record.lock)
            .collect();
        // Followers rightly touch locks, record events and ask for reviews.
        let is_work = |request: &&Request| {
            request.verb.is_write()
                && contenders.contains(&request.client)
                && resources.matches(&request.resource)
                && !matches!(&*request.resource, "" | "leases" | "events")
                && !matches!(&*request.group, "authentication.k8s.io" | "authorization.k8s.io")
                && !(&*request.resource == "configmaps" && map_locks.contains(&*request.object()))
                && request.reply.as_ref().is_none_or(|reply| reply.effect != Some(Effect::DryRun))
        };
        let writes: Vec<&Request> = self.history.requests_in(self.window).iter().filter(is_work).collect();
        let strays: Vec<_> =
            writes.iter().copied().filter(|write| self.lock.leader(write.at) != Some(&write.sender())).collect();
        let message = match strays.first() {
            None => {
                format!("Only the holder of {} wrote ({}).", self.check.lock, counted(writes.len() as u64, "write"))
            }
            Some(first) => format!(
                "{} came from a replica that did not hold {}. First: {} sent {} {} at {}, when the holder was {}.{}",
                counted(strays.len() as u64, "write"),
                self.check.lock,
                first.sender(),
                first.verb,
                subject(first),
                first.at,
                self.lock.at(first.at).map_or("nobody".into(), LockVersion::holder),
                changed(&strays),
            ),
        };
        let so_far = self.history.requests_in(Interval { from: Time::ZERO, ..self.window });
        Judgement::ceiling(strays.is_empty(), message)
            .unless(|| {
                let what =
                    if resources.is_any() { "anything but locks and events".into() } else { format!("to {resources}") };
                (!so_far.iter().any(|request| is_work(&request))).then(|| format!("No contender ever wrote {what}."))
            })
            .measure("writes", writes.len())
            .measure("strayWrites", strays.len())
    }
}
