//! Finding and signalling everything that one command started.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::procfs::{self, Entry, Identity, Stat};

/// Only a process stuck in the kernel takes this long to obey SIGKILL.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

/// The main process, whatever shares its guard's group or inherited its marker, and all their descendants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tree {
    pub main: Option<Identity>,
    pub guard: Option<Identity>,
    /// The name of an environment variable. A name and not a value, so that nested harnesses keep the outer marker.
    pub marker: String,
}

/// Processes that an earlier look found not to be members, and that need not be read again.
pub(super) type Strangers = HashSet<Entry>;

impl Tree {
    pub fn new_marker() -> String {
        format!("KUBEFAULT_TREE_{:032X}", rand::random::<u128>())
    }

    /// The members, zombies included and the guard left out, oldest first.
    pub fn members(&self, strangers: &mut Strangers) -> Vec<Stat> {
        let Some(guard) = self.guard else { return Vec::new() };
        // Once the guard has been reaped, its group's id may be anyone's.
        let group = (Identity::of(guard.pid) == Some(guard)).then_some(guard.pid);
        let (known, unknown): (Strangers, Strangers) = procfs::entries().partition(|entry| strangers.contains(entry));
        *strangers = known;

        let mut unknown: Vec<Entry> = unknown.into_iter().collect();
        // Parents first, or a child reaped between the two reads would have its CPU time counted twice.
        unknown.sort_by_key(|entry| entry.pid);
        let mut candidates: Vec<_> =
            unknown.into_iter().filter_map(|entry| Some((entry, Stat::read(entry.pid)?))).collect();
        candidates.sort_by_key(|(_, stat)| stat.id.started);

        let mut members: Vec<Stat> = Vec::new();
        for (entry, stat) in candidates {
            let belongs = stat.id != guard
                && stat.id.started >= guard.started
                && (Some(stat.id) == self.main
                    || Some(stat.group) == group
                    || members.iter().any(|member| member.id.pid == stat.parent)
                    || procfs::environment_contains(stat.id.pid, &self.marker));
            if belongs {
                members.push(stat);
            } else {
                strangers.insert(entry);
            }
        }
        members
    }

    pub fn living(&self) -> Vec<Stat> {
        self.members(&mut Strangers::new()).into_iter().filter(Stat::is_alive).collect()
    }

    /// Sends SIGSTOP to the members that still run, and returns whether there were any.
    ///
    /// They are stopped one by one because a stopped guard could not clean up.
    pub fn stop_running(&self) -> bool {
        let members = self.living();
        let mut any = false;
        for member in &members {
            // A parent inside vfork stays in state D for as long as its child is stopped.
            let is_parent = members.iter().any(|other| other.parent == member.id.pid);
            let halted = |state| matches!(state, 'T' | 't' | 'Z' | 'X') || (state == 'D' && is_parent);
            member.id.signal(Signal::SIGSTOP);
            any |= !procfs::thread_states(member.id.pid).all(halted);
        }
        any
    }

    /// Kills every member, and blocks until they are gone.
    pub fn kill(&self) {
        let deadline = Instant::now() + KILL_PATIENCE;
        // A member may fork while it is being hunted, and shows no marker during exec: one empty look proves little.
        let mut empty_looks = 0;
        while empty_looks < 2 && Instant::now() < deadline {
            let members = self.living();
            empty_looks = if members.is_empty() { empty_looks + 1 } else { 0 };
            members.iter().for_each(|member| member.id.signal(Signal::SIGKILL));
            while members.iter().any(|member| member.id.is_alive()) && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}
