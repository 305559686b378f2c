//! Checks in code.

use std::time::Duration;

use serde::Serialize;

use super::{
    Filter,
    draft::{Draft, OrText, builder, per_second, words},
};

builder! {
    /// One check, for [`Step::expect`](super::Step::expect) or [`Step::wait`](super::Step::wait). A check that could
    /// not fail, such as [`Check::requests`] with no limit, is refused.
    Check
}

impl Check {
    /// How many requests, and how fast.
    pub fn requests(filter: Filter) -> Requests {
        Requests(filter.0)
    }

    /// Updates and patches that changed nothing. By default none is allowed.
    pub fn noop_writes(filter: Filter) -> NoopWrites {
        NoopWrites(filter.0)
    }

    /// Whether lists arrive whole, and how large and slow they are.
    pub fn lists(filter: Filter) -> Lists {
        Lists(filter.0)
    }

    /// The gaps between failing requests grow.
    pub fn backoff(filter: Filter) -> Self {
        Self(Draft::of("backoff", filter.0))
    }

    /// Who holds the leader-election lock `NAMESPACE/NAME`, and how steadily.
    pub fn lease(lock: impl Into<String>) -> Lease {
        Lease(Draft::of("lock", lock.into()))
    }

    /// The ResourceQuota `NAMESPACE/NAME` reports this use of `resource`: a quantity, or `"actual"` for the number of
    /// objects that really exist.
    pub fn quota(name: impl Into<String>, resource: impl Into<String>, used: impl OrText<u64>) -> Self {
        let quota = Draft::of("name", name.into()).set("resource", resource.into()).set("used", used.written());
        Self(Draft::of("quota", quota))
    }

    /// An object exists and has these fields. It takes a partial object, a path, or a list of them, and each must hold.
    /// Lists match as unordered subsets.
    pub fn object(partial: impl Serialize) -> Self {
        Self(Draft::of("object", partial))
    }

    /// No such object exists. It takes what [`object`](Self::object) takes.
    pub fn absent(partial: impl Serialize) -> Self {
        Self(Draft::of("absent", partial))
    }

    /// Exactly `equals` objects have these fields.
    pub fn count(partial: impl Serialize, equals: impl OrText<u64>) -> Self {
        Self(Draft::of("count", Draft::of("object", partial).set("equals", equals.written())))
    }

    /// The number of objects that have these fields is within limits.
    pub fn count_of(partial: impl Serialize) -> Count {
        Count(Draft::of("object", partial))
    }

    /// All objects that have these fields meet `condition`, which is CEL, and there is at least one.
    pub fn every(partial: impl Serialize, condition: impl Into<String>) -> Self {
        Self(Draft::of("every", partial)).such_that(condition)
    }

    /// With a check on partial objects: this is true of the object, which CEL calls `self`. In a file this is `where`.
    pub fn such_that(self, condition: impl Into<String>) -> Self {
        self.refined("where", condition.into())
    }

    /// With a check on partial objects: lists must have the same length and order.
    pub fn exact_lists(self) -> Self {
        self.refined("exactLists", true)
    }

    fn refined(self, key: &str, value: impl Serialize) -> Self {
        Self(if self.0.has("count") {
            self.0.within("count", |count| count.set(key, value))
        } else {
            self.0.set(key, value)
        })
    }

    /// How often objects of this kind were created, deleted and updated.
    pub fn changes(api_version: impl Into<String>, kind: impl Into<String>) -> Changes {
        Changes(Draft::of("apiVersion", api_version.into()).set("kind", kind.into()))
    }

    /// The command exits with 0: at some attempt under `within`, and at every attempt under `lasting`. It has an admin
    /// `KUBECONFIG`.
    pub fn succeeds(argv: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(Draft::of("succeeds", words(argv)))
    }

    /// Whether an operator, a replica or a component runs, and what it uses.
    pub fn process(operator: impl Into<String>) -> Process {
        Process(Draft::of("operator", operator.into()))
    }

    /// Some line that the operator printed matches the regular expression.
    pub fn log_matches(operator: impl Into<String>, pattern: impl Into<String>) -> Self {
        Self(Draft::of("log", Draft::of("operator", operator.into()).set("matches", pattern.into())))
    }

    /// No line that the operator printed matches the regular expression.
    pub fn log_lacks(operator: impl Into<String>, pattern: impl Into<String>) -> Self {
        Self(Draft::of("log", Draft::of("operator", operator.into()).set("lacks", pattern.into())))
    }
}

macro_rules! check_with_limits {
    ($($name:ident: $key:literal, $made_by:literal;)*) => {$(
        builder! {
            #[doc = concat!("The limits of [`Check::", $made_by, "`].")]
            $name
        }

        impl From<$name> for Check {
            fn from(check: $name) -> Self {
                Self(Draft::of($key, check.0))
            }
        }
    )*};
}

check_with_limits! {
    Requests: "requests", "requests";
    NoopWrites: "noopWrites", "noop_writes";
    Lists: "lists", "lists";
    Lease: "lease", "lease";
    Process: "process", "process";
    Count: "count", "count_of";
    Changes: "changes", "changes";
}

impl Requests {
    /// At least this many.
    pub fn min(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("min", count.written()))
    }

    /// At most this many.
    pub fn max(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("max", count.written()))
    }

    /// At most this many a second, averaged over the window.
    pub fn max_rate(self, rate: impl OrText<f64>) -> Self {
        Self(self.0.set("maxRate", per_second(rate)))
    }

    /// Applies the limits to each object by itself.
    pub fn per_object(self) -> Self {
        Self(self.0.set("perObject", true))
    }
}

impl NoopWrites {
    /// At most this many.
    pub fn max(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("max", count.written()))
    }

    /// Also counts writes that moved only timestamps.
    pub fn ignore_timestamps(self) -> Self {
        Self(self.0.set("ignoreTimestamps", true))
    }
}

impl Lists {
    /// At least this many arrived whole, with every page.
    pub fn min_complete(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("minComplete", count.written()))
    }

    /// At most this many failed.
    pub fn max_failed(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("maxFailed", count.written()))
    }

    /// No list is larger, over all its pages, as sent.
    pub fn max_bytes(self, bytes: impl OrText<u64>) -> Self {
        Self(self.0.set("maxBytes", bytes.written()))
    }

    /// No list takes longer, over all its pages.
    pub fn max_duration(self, duration: impl OrText<Duration>) -> Self {
        Self(self.0.set("maxDuration", duration.written()))
    }
}

impl Lease {
    /// The lock is a ConfigMap, not a Lease. In a file this is `lockKind: ConfigMap`.
    pub fn config_map(self) -> Self {
        Self(self.0.set("lockKind", "ConfigMap"))
    }

    /// This operator, replica or session's client holds it, and is alive.
    pub fn held_by(self, holder: impl Into<String>) -> Self {
        Self(self.0.set("heldBy", holder.into()))
    }

    /// At most this many changes of holder.
    pub fn max_transitions(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("maxTransitions", count.written()))
    }

    /// The longest time without a renewal.
    pub fn max_renew_gap(self, gap: impl OrText<Duration>) -> Self {
        Self(self.0.set("maxRenewGap", gap.written()))
    }

    /// No contender writes while it does not hold the lock.
    pub fn only_leader_writes(self) -> Self {
        Self(self.0.set("onlyLeaderWrites", true))
    }

    /// The same for the writes to this resource, and to those of earlier calls, alone.
    pub fn only_leader_writes_to(self, resource: impl Into<String>) -> Self {
        Self(self.0.push("onlyLeaderWritesTo", vec![resource.into().into()]))
    }
}

impl Process {
    /// All of its replicas run; or none does.
    pub fn running(self, running: impl OrText<bool>) -> Self {
        Self(self.0.set("running", running.written()))
    }

    /// At most this many restarts. An exit that no step or fault caused counts as one.
    pub fn max_restarts(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("maxRestarts", count.written()))
    }

    /// The most resident memory of any replica, with its children.
    pub fn max_memory(self, bytes: impl OrText<u64>) -> Self {
        Self(self.0.set("maxMemory", bytes.written()))
    }

    /// The most cores that any replica uses, averaged over the window.
    pub fn max_cpu(self, cores: impl OrText<f64>) -> Self {
        Self(self.0.set("maxCpu", cores.written()))
    }
}

impl Count {
    /// At least this many.
    pub fn min(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("min", count.written()))
    }

    /// At most this many.
    pub fn max(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("max", count.written()))
    }

    /// Counts only the objects of which this CEL is true. In a file this is `where`.
    pub fn such_that(self, condition: impl Into<String>) -> Self {
        Self(self.0.set("where", condition.into()))
    }

    /// Lists must have the same length and order.
    pub fn exact_lists(self) -> Self {
        Self(self.0.set("exactLists", true))
    }
}

impl Changes {
    /// The objects in this namespace, and not those in the run's own.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self(self.0.set("namespace", namespace.into()))
    }

    /// Only the objects of this name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(self.0.set("name", name.into()))
    }

    /// Only the objects with these labels, as in `app=db`.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self(self.0.set("selector", selector.into()))
    }

    /// Counts only the updates that changed this field, as in `spec.template`.
    pub fn field(self, path: impl Into<String>) -> Self {
        Self(self.0.set("field", path.into()))
    }

    /// At least this many were created.
    pub fn min_creates(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("minCreates", count.written()))
    }

    /// At most this many were created.
    pub fn max_creates(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("maxCreates", count.written()))
    }

    /// At least this many were deleted, or marked for deletion.
    pub fn min_deletes(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("minDeletes", count.written()))
    }

    /// At most this many were deleted, or marked for deletion.
    pub fn max_deletes(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("maxDeletes", count.written()))
    }

    /// At least this many updates were stored.
    pub fn min_updates(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("minUpdates", count.written()))
    }

    /// At most this many updates were stored.
    pub fn max_updates(self, count: impl OrText<u64>) -> Self {
        Self(self.0.set("maxUpdates", count.written()))
    }
}

builder! {
    /// How a write must be refused, for [`Step::refused`](super::Step::refused).
    Refusal
}

impl Refusal {
    /// With this status, as in 422.
    pub fn code(code: impl OrText<u16>) -> Self {
        Self(Draft::of("code", code.written()))
    }

    /// With a message that matches this regular expression.
    pub fn message(pattern: impl Into<String>) -> Self {
        Self(Draft::of("message", pattern.into()))
    }

    /// With [`code`](Self::code): the message must match this regular expression too.
    pub fn and_message(self, pattern: impl Into<String>) -> Self {
        Self(self.0.set("message", pattern.into()))
    }
}
