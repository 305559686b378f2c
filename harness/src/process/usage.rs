//! The memory and CPU time of a process tree.

use std::time::Duration;

use nix::unistd::{SysconfVar, sysconf};

use super::procfs::Stat;
use super::tree::{Strangers, Tree};

/// What a process and its descendants use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Usage {
    /// Resident memory now.
    pub rss_bytes: u64,
    /// CPU time so far, including that of descendants that have ended. It never decreases.
    pub cpu: Duration,
}

/// What one sample hands to the next.
#[derive(Default)]
pub(super) struct Meter {
    strangers: Strangers,
    /// Members whose parent is not one, so that no member inherits their CPU time.
    orphans: Vec<Stat>,
    departed_ticks: u64,
    ticks: u64,
}

impl Meter {
    pub fn sample(&mut self, tree: &Tree) -> Option<Usage> {
        let members = tree.members(&mut self.strangers);
        if !members.iter().any(Stat::is_alive) {
            return None;
        }
        let departed = self.orphans.iter().filter(|orphan| members.iter().all(|member| member.id != orphan.id));
        self.departed_ticks += departed.map(|orphan| orphan.cpu_ticks).sum::<u64>();
        self.orphans = members.clone();
        self.orphans.retain(|orphan| members.iter().all(|member| member.id.pid != orphan.parent));
        self.ticks = self.ticks.max(self.departed_ticks + members.iter().map(|member| member.cpu_ticks).sum::<u64>());

        let pages: u64 = members.iter().map(|member| member.rss_pages).sum();
        Some(Usage {
            rss_bytes: pages * system_constant(SysconfVar::PAGE_SIZE)?,
            cpu: Duration::from_millis((self.ticks * 1000).checked_div(system_constant(SysconfVar::CLK_TCK)?)?),
        })
    }
}

fn system_constant(name: SysconfVar) -> Option<u64> {
    sysconf(name).ok()??.try_into().ok()
}
