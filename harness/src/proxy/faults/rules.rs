//! The faults in force, and their counts.
//!
//! A fault counts only what it can affect. For most that is plain when a request arrives. A cut, a hidden group in
//! discovery and a watch fault must first see the reply, so they are counted then.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::discovery;
use crate::history::{Event, FaultId, Recorder, Replica, Request, RequestId, Verb};
use crate::proxy::{classify::Call, lock};
use crate::scenario::{Fault, FaultEffect, WatchFault};

/// What is to happen to a request. A token is cancelled when its fault is cleared.
#[derive(Debug)]
pub enum Decision {
    Pass,
    Status {
        code: u16,
        retry_after: Option<Duration>,
    },
    /// Forward it only after this time, if ever.
    Hold(Option<Duration>, CancellationToken),
    DropReply,
    Crash,
    Throttle(u64, CancellationToken),
    /// If the body is longer than this, [`Rules::claim`] the fault.
    Cut(u64, FaultId),
    /// For each of these groups that discovery lists, [`Rules::claim`] the fault.
    Hide(Vec<(String, FaultId)>),
}

/// What is to happen to an open watch.
#[derive(Debug)]
pub struct WatchOrder {
    pub fault: FaultId,
    pub effect: WatchFault,
    pub cleared: CancellationToken,
}

/// An open watch's place among those that faults reach.
pub struct WatchTicket {
    rules: Arc<Rules>,
    request: RequestId,
    pub order: oneshot::Receiver<WatchOrder>,
}

impl Drop for WatchTicket {
    fn drop(&mut self) {
        lock(&self.rules.state).watches.remove(&self.request.0);
    }
}

/// The faults in force. One lock covers all counting, so it is exact.
pub struct Rules {
    recorder: Recorder,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// In the order of injection.
    rules: Vec<Rule>,
    /// In the order of arrival.
    watches: BTreeMap<usize, (Request, oneshot::Sender<WatchOrder>)>,
}

struct Rule {
    id: FaultId,
    fault: Fault,
    counted: u64,
    cleared: CancellationToken,
    /// For `refuse`: the ports of the listeners that it closed.
    closed: HashSet<u16>,
}

impl Rule {
    fn is_spent(&self) -> bool {
        self.fault.times.is_some_and(|times| self.counted >= self.fault.skip.saturating_add(times))
    }

    /// Counts one more match. If it is one to fire on, records that and says so.
    fn fire(&mut self, recorder: &Recorder, request: Option<RequestId>) -> bool {
        if self.is_spent() {
            return false;
        }
        self.counted += 1;
        let fires = self.counted > self.fault.skip;
        if fires {
            recorder.record(Event::FaultFired { at: recorder.now(), fault: self.id, request });
        }
        fires
    }

    fn covers(&self, request: &Request) -> bool {
        !self.is_spent() && self.fault.filter.selects(request)
    }

    fn fire_on_watch(&mut self, recorder: &Recorder, id: RequestId, request: &Request) -> Option<WatchOrder> {
        let FaultEffect::Watch(effect) = self.fault.effect else { return None };
        let fires = self.covers(request) && self.fire(recorder, Some(id));
        fires.then(|| WatchOrder { fault: self.id, effect, cleared: self.cleared.clone() })
    }

    fn hidden_group(&self, request: &Request) -> Option<(String, FaultId)> {
        let FaultEffect::HideApi(group) = &self.fault.effect else { return None };
        self.covers(request).then(|| (group.clone(), self.id))
    }
}

impl Rules {
    /// No faults.
    pub fn new(recorder: Recorder) -> Self {
        Self { recorder, state: Mutex::default() }
    }

    /// Puts a fault in force, also for watches that are open.
    pub fn add(&self, id: FaultId, fault: Fault) {
        let mut state = lock(&self.state);
        let mut rule = Rule { id, fault, counted: 0, cleared: CancellationToken::new(), closed: HashSet::new() };
        for (watch, (request, mailbox)) in std::mem::take(&mut state.watches) {
            match rule.fire_on_watch(&self.recorder, RequestId(watch), &request) {
                Some(order) => drop(mailbox.send(order)),
                None => drop(state.watches.insert(watch, (request, mailbox))),
            }
        }
        state.rules.push(rule);
    }

    /// Ends a fault, and releases what it holds. Does nothing the second time.
    pub fn remove(&self, id: FaultId) {
        let mut state = lock(&self.state);
        if let Some(position) = state.rules.iter().position(|rule| rule.id == id) {
            self.recorder.record(Event::FaultCleared { at: self.recorder.now(), fault: id });
            state.rules.remove(position).cleared.cancel();
        }
    }

    /// Whether none is in force.
    pub fn is_empty(&self) -> bool {
        lock(&self.state).rules.is_empty()
    }

    /// Decides on a request that arrives. `aggregated` says whether it accepts aggregated discovery.
    pub fn decide(&self, id: RequestId, call: &Call, aggregated: bool) -> Decision {
        let request = &call.request;
        let rules = &mut lock(&self.state).rules;
        for position in 0..rules.len() {
            let rule = &mut rules[position];
            if !rule.covers(request) {
                continue;
            }
            let decision = match &rule.fault.effect {
                &FaultEffect::Status { code, retry_after } => Decision::Status { code, retry_after },
                FaultEffect::Delay(delay) => Decision::Hold(Some(*delay), rule.cleared.clone()),
                FaultEffect::Hang => Decision::Hold(None, rule.cleared.clone()),
                FaultEffect::DropReply if call.is_write() => Decision::DropReply,
                FaultEffect::Crash if call.is_write() => Decision::Crash,
                FaultEffect::Throttle { bytes_per_second } if !call.upgrade => {
                    Decision::Throttle(*bytes_per_second, rule.cleared.clone())
                }
                FaultEffect::HideApi(group) if discovery::belongs_to(request, group) => {
                    Decision::Status { code: 503, retry_after: None }
                }
                FaultEffect::HideApi(_) if aggregated && discovery::lists_groups(request) => {
                    // One document shows every group, so these faults do not hide one another.
                    return Decision::Hide(rules.iter().filter_map(|rule| rule.hidden_group(request)).collect());
                }
                FaultEffect::CutBody { bytes } if !call.upgrade => return Decision::Cut(*bytes, rule.id),
                FaultEffect::Watch(_) if request.verb == Verb::Watch && rule.counted >= rule.fault.skip => break,
                _ => continue,
            };
            if rule.fire(&self.recorder, Some(id)) {
                return decision;
            }
        }
        Decision::Pass
    }

    /// Counts a reply that `fault` can affect, and says whether it is to.
    pub fn claim(&self, fault: FaultId, request: RequestId) -> bool {
        let mut state = lock(&self.state);
        state.rules.iter_mut().any(|rule| rule.id == fault && rule.fire(&self.recorder, Some(request)))
    }

    /// Exposes a watch to the faults that came after `after`, and to those yet to come.
    pub fn enrol(self: &Arc<Self>, id: RequestId, request: &Request, after: Option<FaultId>) -> WatchTicket {
        let (mailbox, order) = oneshot::channel();
        let mut state = lock(&self.state);
        let mut rules = state.rules.iter_mut().filter(|rule| Some(rule.id.0) > after.map(|fault| fault.0));
        match rules.find_map(|rule| rule.fire_on_watch(&self.recorder, id, request)) {
            Some(order) => drop(mailbox.send(order)),
            None => drop(state.watches.insert(id.0, (request.clone(), mailbox))),
        }
        WatchTicket { rules: self.clone(), request: id, order }
    }

    /// Whether the listener of `client` on `port` must be closed.
    pub fn refuses(&self, client: &Replica, port: u16) -> bool {
        let mut refused = false;
        for rule in &mut lock(&self.state).rules {
            if matches!(rule.fault.effect, FaultEffect::Refuse)
                && rule.fault.filter.covers_replica(&client.name, client.index)
            {
                if rule.closed.insert(port) {
                    rule.fire(&self.recorder, None);
                }
                refused = true;
            }
        }
        refused
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{history::Header, scenario::Filter, testing::seeded};

    const TEAPOT: FaultEffect = FaultEffect::Status { code: 418, retry_after: None };

    fn rules() -> Arc<Rules> {
        let file = tempfile::NamedTempFile::new().unwrap();
        Arc::new(Rules::new(Recorder::create(file.path(), Header::default()).unwrap()))
    }

    fn add(rules: &Rules, effect: FaultEffect, skip: u64, times: Option<u64>) -> FaultId {
        let id = rules.recorder.fault(Default::default());
        rules.add(id, Fault { filter: Filter::default(), skip, times, effect });
        id
    }

    fn call(method: &str, target: &str) -> Call {
        let mut call = Call::of(&method.parse().unwrap(), &target.parse().unwrap());
        call.request.client = "op".into();
        call
    }

    fn decide(rules: &Rules, method: &str, target: &str) -> Decision {
        rules.decide(RequestId(0), &call(method, target), true)
    }

    fn firings(rules: &Rules) -> Vec<usize> {
        rules.recorder.read(|history| history.faults.iter().map(|fault| fault.firings.len()).collect())
    }

    #[test]
    fn a_request_goes_to_the_first_fault_that_fires_on_it() {
        let rules = rules();
        add(&rules, FaultEffect::Crash, 0, Some(1));
        add(&rules, TEAPOT, 1, Some(1));
        let hang = add(&rules, FaultEffect::Hang, 0, None);
        let get = || decide(&rules, "GET", "/api/v1/pods");
        let Decision::Hold(None, cleared) = get() else { panic!("a skipped request goes on to the next fault") };
        assert!(matches!([get(), get()], [Decision::Status { code: 418, .. }, Decision::Hold(..)]));
        assert!(matches!(decide(&rules, "POST", "/api/v1/pods"), Decision::Crash));
        rules.remove(hang);
        assert!(cleared.is_cancelled() && matches!(get(), Decision::Pass));
        assert_eq!(firings(&rules), [1, 1, 2]);
    }

    #[test]
    fn a_cut_fires_only_when_a_body_claims_it() {
        let rules = rules();
        let cut = add(&rules, FaultEffect::CutBody { bytes: 9 }, 1, Some(1));
        assert!(matches!(decide(&rules, "GET", "/api/v1/pods"), Decision::Cut(9, _)));
        assert_eq!(firings(&rules), [0]);
        assert_eq!([(); 3].map(|()| rules.claim(cut, RequestId(0))), [false, true, false]);
    }

    #[test]
    fn a_watch_fault_reaches_open_watches_oldest_first_and_then_new_ones() {
        let rules = rules();
        let enrol = |id, after| rules.enrol(RequestId(id), &call("GET", "/api/v1/pods?watch").request, after);
        drop(enrol(0, None));
        let (skipped, open) = (enrol(1, None), enrol(2, None));
        let stall = add(&rules, FaultEffect::Watch(WatchFault::Stall), 1, Some(2));
        let tickets = [skipped, open, enrol(3, Some(stall)), enrol(4, None), enrol(5, None)];
        assert_eq!(tickets.map(|mut ticket| ticket.order.try_recv().is_ok()), [false, true, false, true, false]);
    }

    #[test]
    fn hidden_groups_share_discovery_and_leave_other_paths_alone() {
        let rules = rules();
        for group in ["apps", "batch"] {
            add(&rules, FaultEffect::HideApi(group.into()), 0, None);
        }
        assert!(matches!(decide(&rules, "GET", "/apis"), Decision::Hide(groups) if groups.len() == 2));
        for path in ["/apis/batch", "/apis/batch/v1", "/apis/batch/v1/jobs"] {
            assert!(matches!(decide(&rules, "GET", path), Decision::Status { code: 503, .. }), "{path}");
        }
        for path in ["/api", "/api/v1/pods", "/apis/batch.example.com/v1", "/version"] {
            assert!(matches!(decide(&rules, "GET", path), Decision::Pass), "{path}");
        }
    }

    #[test]
    fn a_partition_fires_once_for_each_listener() {
        let rules = rules();
        add(&rules, FaultEffect::Refuse, 0, None);
        assert!([1, 2, 1].into_iter().all(|port| rules.refuses(&Replica::new("op", 0), port)));
        assert!(!rules.refuses(&Replica::new("controller-manager", 0), 3));
        assert_eq!(firings(&rules), [2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..seeded() })]

        #[test]
        fn counts_are_exact_across_threads(skip in 0..120_u64, times in proptest::option::of(1..120_u64)) {
            let rules = rules();
            add(&rules, TEAPOT, skip, times);
            let hits = || (0..25).filter(|_| !matches!(decide(&rules, "GET", "/api"), Decision::Pass)).count();
            let hit: usize = std::thread::scope(|scope| {
                [(); 4].map(|()| scope.spawn(hits)).map(|thread| thread.join().unwrap()).iter().sum()
            });
            prop_assert_eq!(hit as u64, 100_u64.saturating_sub(skip).min(times.unwrap_or(100)));
            prop_assert_eq!(firings(&rules), [hit]);
        }
    }
}
