//! The bugs that can be planted: one for each kind of trial, a second for `teardown`, and two that only leave signs.

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Bug {
    /// It writes each status again every 25 s.
    Resync,
    /// It keeps the plants that the spec no longer asks for.
    Update,
    /// It does not watch its plants.
    Drift,
    /// It leaves a farewell before it lets a Garden go, which a namespace that is being deleted refuses.
    Teardown,
    /// Once its own finalizer is gone, it tends a deleted Garden like any other.
    Regrow,
    /// It remembers by name which Gardens it has grown.
    Recreate,
    /// It stamps the time into each status every second.
    IdleWrites,
    /// It puts the time of its own start into each plant.
    Restart,
    /// It writes the finalizers as if its own were the only one.
    Neighbour,
    /// It gives a Garden up for good when its sprinklers fail.
    Pods,
    /// It asks for a Secret that its role does not let it read.
    Rbac,
    /// It takes the phase `Planting` to mean that the work is under way.
    Crash,
    /// It lets a cache tell it that a Garden is being deleted.
    Stale,
    /// It gives the receipt a random name, and trusts the status to say that there is one.
    LostReply,
    /// It keeps its lease when it stops, and works on when it has lost it.
    Lease,
    /// It retries at a fixed, short interval.
    Backoff,
    /// It stops working at the first conflict.
    Conflict,
    /// It gives up if the apiserver is not there at its start.
    Outage,
    /// Once its watch has worked, it does not open another.
    Watch,
    /// It gives up if its group is unavailable at its start.
    Discovery,
    /// It caches every ConfigMap in the cluster.
    Scale,
    /// One of its tasks panics at each error.
    Panic,
    /// After an error it pulls up all plants, and begins again.
    Uproot,
}
