//! What looks wrong in a log, found in one pass over its requests.

mod burst;
mod finding;
mod symptom;

use std::{cmp::Reverse, num::NonZeroU32};

use burst::{Burst, Growth};
pub use finding::Finding;
use symptom::{SLOW_LIST, Symptom};

use super::{
    clock::{Moment, Stretch},
    log::Call,
    recent::{FastMap, Recent, digest},
};
use crate::history::{Effect, Name, Verb};

/// These fail by design while an apiserver starts or stops.
const HEALTH_PATHS: [&str; 3] = ["/healthz", "/livez", "/readyz"];

/// The last two different writers of an object, the latest first.
#[derive(Default)]
struct Writers {
    identities: [Option<u64>; 2],
    latest_user: Name,
}

/// Whose requests, to what, make up one finding.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope {
    /// One user's, to one resource.
    User,
    /// Anybody's, to one object.
    Object,
    /// Anybody's, to anything.
    Cluster,
}

/// Watches requests for symptoms.
pub struct Detector {
    bursts: Recent<Burst>,
    writers: Recent<Writers>,
    found: FastMap<u64, (Scope, Finding)>,
    /// No-ops have no least rate, so each one is kept from the first.
    noops: FastMap<u64, Finding>,
}

impl Default for Detector {
    fn default() -> Self {
        Self { bursts: Recent::new(16), writers: Recent::new(16), found: FastMap::default(), noops: FastMap::default() }
    }
}

impl Detector {
    /// Requests must come in the order of time.
    pub fn add(&mut self, call: &Call<'_>) {
        let (head, action, user) = (call.head, call.action, &call.caller.user);
        if head.at == Moment::UNKNOWN {
            return;
        }
        self.errors(call);
        let own_lists = || digest((user, &action.group, &action.resource));
        if action.verb == Verb::List && head.traits.large_list && head.code == 200 {
            self.observe(Symptom::LargeLists, Scope::User, own_lists(), call);
        }
        if action.verb == Verb::List && head.logged.since(head.at) >= SLOW_LIST {
            self.observe(Symptom::SlowLists, Scope::User, own_lists(), call);
        }
        if action.resource.is_empty() || call.name.is_empty() {
            return;
        }
        if action.verb == Verb::Get {
            // Replicas share a user, and each may fairly poll the same object.
            self.observe(Symptom::ReadLoop, Scope::User, digest((head.caller, call.object)), call);
        } else if action.verb.is_write() {
            self.write(call);
        }
    }

    fn errors(&mut self, call: &Call<'_>) {
        let symptom = match call.head.code {
            409 => Symptom::Conflicts,
            429 => Symptom::Throttling,
            500.. if !HEALTH_PATHS.iter().any(|path| call.name.starts_with(path)) => Symptom::ServerErrors,
            _ => return,
        };
        self.observe(symptom, Scope::User, digest((&call.caller.user, &call.action.resource)), call);
        // Conflicts are each client's own affair, and a large cluster always has some.
        if symptom != Symptom::Conflicts {
            self.observe(symptom, Scope::Cluster, 0, call);
        }
    }

    fn write(&mut self, call: &Call<'_>) {
        let (action, user) = (call.action, &call.caller.user);
        let is_lease = &*action.resource == "leases" && &*action.group == "coordination.k8s.io";
        // Tokens, evictions and the like are created under an object, and leave it as it is.
        if action.verb == Verb::Create && !action.subresource.is_empty() {
            return;
        }
        let symptom = if is_lease { Symptom::FastRenewals } else { Symptom::WriteLoop };
        self.observe(symptom, Scope::User, digest((user, call.object)), call);
        match call.effect {
            Some(Effect::Noop) => self.noop(call),
            None | Some(Effect::DryRun) => {}
            // The garbage collector's delete is no hand-over.
            Some(_) if is_lease && action.verb == Verb::Delete => {}
            Some(_) => self.turn(call, is_lease),
        }
    }

    fn noop(&mut self, call: &Call<'_>) {
        let (at, user) = (call.head.at, &call.caller.user);
        let key = digest((user, &call.action.group, &call.action.resource));
        let mut growth = Growth { count: 1, gaps: 0, during: Stretch { from: at, to: at } };
        let new = || Finding::new(Symptom::Noops, call.action.resource.clone(), growth);
        let finding = self.noops.entry(key).or_insert_with(new);
        (growth.during.from, growth.gaps) = (finding.during.to, finding.count.min(1));
        finding.grow(growth);
        finding.blame(user);
        finding.locate(call, 1);
    }

    /// Notices when an object's writer changes.
    fn turn(&mut self, call: &Call<'_>, is_lease: bool) {
        let (head, caller) = (call.head, call.caller);
        // Without bodies, the replicas that contend for a lease differ only in their addresses.
        let identity = if is_lease {
            head.holder.map_or(head.caller, NonZeroU32::get).into()
        } else {
            digest((&caller.user, &caller.agent))
        };
        // One client writing the spec while another writes the status is how controllers work.
        let part = digest((call.object, &call.action.subresource));
        let writers = self.writers.entry(part, Writers::default);
        let [latest, before] = writers.identities;
        if latest == Some(identity) {
            return;
        }
        writers.identities = [Some(identity), latest];
        let rival = std::mem::replace(&mut writers.latest_user, caller.user.clone());
        let symptom = match is_lease {
            true if latest.is_some() => Symptom::HandOvers,
            false if before == Some(identity) => Symptom::Fight,
            _ => return,
        };
        if let Some(finding) = self.observe(symptom, Scope::Object, part, call) {
            finding.blame(&rival);
        }
    }

    /// Counts `call` toward the burst of `symptom` that `series` names. Returns its finding, if that grew.
    #[inline]
    fn observe(&mut self, symptom: Symptom, scope: Scope, series: u64, call: &Call<'_>) -> Option<&mut Finding> {
        let burst = self.bursts.entry(digest((symptom, series)), Burst::default);
        let growth = burst.add(call.head.at, symptom.threshold())?;
        let (user, resource) = (&call.caller.user, &call.action.resource);
        let (key, resource) = match scope {
            Scope::User => (digest((symptom, user, &call.action.group, resource)), resource),
            Scope::Object => (digest((symptom, call.object)), resource),
            Scope::Cluster => (digest(symptom), &Name::default()),
        };
        let (_, finding) =
            self.found.entry(key).or_insert_with(|| (scope, Finding::new(symptom, resource.clone(), growth)));
        finding.grow(growth);
        finding.blame(user);
        // Only these bursts are of one object from their start.
        if scope == Scope::Object || matches!(symptom, Symptom::WriteLoop | Symptom::ReadLoop | Symptom::FastRenewals) {
            finding.locate(call, growth.count);
        }
        Some(finding)
    }

    /// The findings by kind, the largest first.
    pub fn finish(self) -> Vec<Finding> {
        let of_users = |wanted: &'static [Symptom]| {
            let found = self.found.values().filter(|(scope, _)| *scope == Scope::User);
            found.map(|(_, finding)| finding).filter(move |finding| wanted.contains(&finding.symptom))
        };
        let adds_nothing = |scope: Scope, finding: &Finding| match (scope, finding.symptom) {
            // A loop reads what it writes.
            (_, Symptom::ReadLoop) => {
                of_users(&[Symptom::WriteLoop, Symptom::FastRenewals]).any(|writes| finding.lies_within(writes))
            }
            (Scope::Cluster, symptom) => {
                let storms = of_users(&[Symptom::Throttling, Symptom::ServerErrors]);
                storms.filter(|storm| storm.symptom == symptom).map(|storm| storm.count).sum::<u64>() * 2
                    > finding.count
            }
            _ => false,
        };
        let bursts = self.found.values().filter(|(scope, finding)| !adds_nothing(*scope, finding));
        let noops = self.noops.values().filter(|finding| finding.count >= Symptom::Noops.threshold().count);
        let mut findings: Vec<Finding> = bursts.map(|(_, finding)| finding).chain(noops).cloned().collect();
        findings.sort_by_cached_key(|finding| (finding.symptom, Reverse(finding.count), finding.message()));
        findings
    }
}
