//! What each check needs of a history before its verdict counts.
//!
//! The match in [`needs`] is exhaustive and [`Needs`] has no default, so a new check cannot forget to say.

use super::kinds::{object, quota};
use crate::{
    history::Watched,
    scenario::{Check, CountCheck, Filter, LeaseCheck, Object, Rate, Target},
};

/// All that one check needs.
pub struct Needs<'a> {
    /// Whose conduct it judges.
    pub actors: Actors<'a>,
    /// Whether it says what must not happen, and so would hold of a window in which nothing could.
    pub has_ceiling: bool,
    /// What the harness has to watch for it.
    pub watched: Vec<Watched>,
    /// What else has to be so.
    pub facts: Vec<Need<'a>>,
}

/// Whose conduct a check judges. They must have been able to misbehave.
pub enum Actors<'a> {
    /// The senders of the requests that a filter selects.
    Clients(Filter),
    /// Those who hold a lock, or try to.
    Contenders(&'a LeaseCheck),
    /// Processes, whether or not they can reach the apiserver. `may_exit` is for a check that counts their exits.
    Processes { target: &'a Target, may_exit: bool },
    /// Whichever operators keep a state as it is. It has the name of the object, if that is one.
    Keepers(Option<&'a str>),
}

/// One fact that a verdict rests on.
pub enum Need<'a> {
    /// The filter could select something: its users, resources and namespaces exist.
    Selectable(Filter),
    /// The rate was kept in the time in which the clients were able to send.
    Pace(Rate),
    /// It is known which objects the filter covers, so that the silent ones count.
    Inventory(Filter),
    /// An object could match this partial one. `passes_unmatched` says that the check holds if none can.
    Matchable { object: &'a Object, passes_unmatched: bool },
    /// Nothing that the processes printed in the window was lost, and they showed some sign of life.
    WholeLog { target: &'a Target, lacks: bool },
    /// The processes were started.
    Started(&'a Target),
}

/// What `check` needs. Objects with no namespace are in `namespace`.
pub fn needs<'a>(check: &'a Check, namespace: &str) -> Needs<'a> {
    let has_ceiling = check.ceiling().is_some();
    let on_requests = |filter: Filter, more: Vec<Need<'a>>| Needs {
        actors: Actors::Clients(filter.clone()),
        has_ceiling,
        watched: Vec::new(),
        facts: [Need::Selectable(filter)].into_iter().chain(more).collect(),
    };
    let on_objects = |object: &'a Object, passes_unmatched| Needs {
        actors: Actors::Keepers(object.name()),
        has_ceiling,
        watched: vec![object::subject(object, namespace)],
        facts: vec![Need::Matchable { object, passes_unmatched }],
    };
    let on_processes = |target, may_exit, facts| Needs {
        actors: Actors::Processes { target, may_exit },
        has_ceiling,
        watched: Vec::new(),
        facts,
    };
    match check {
        Check::Requests(check) => {
            let inventory = (check.per_object && check.min.is_some()).then(|| Need::Inventory(check.filter()));
            on_requests(check.filter(), check.max_rate.map(Need::Pace).into_iter().chain(inventory).collect())
        }
        Check::NoopWrites(check) => on_requests(check.filter(), Vec::new()),
        Check::Lists(check) => on_requests(check.filter(), Vec::new()),
        Check::Backoff(check) => on_requests(check.filter(), Vec::new()),
        Check::Lease(check) => {
            let LeaseCheck { lock, lock_kind: kind, .. } = check;
            let watched = vec![Watched::named(kind.api_version(), &format!("{kind:?}"), &lock.namespace, &lock.name)];
            Needs { actors: Actors::Contenders(check), has_ceiling, watched, facts: Vec::new() }
        }
        Check::Quota(check) => {
            Needs { actors: Actors::Keepers(None), has_ceiling, watched: quota::subjects(check), facts: Vec::new() }
        }
        Check::Object(object) => on_objects(object, false),
        Check::Absent(object) => on_objects(object, true),
        Check::Count(CountCheck { object, equals }) => on_objects(object, *equals == 0),
        Check::Process(check) => {
            let may_exit = check.max_memory.is_none() && check.max_cpu.is_none();
            on_processes(&check.operator, may_exit, vec![Need::Started(&check.operator)])
        }
        Check::Log(check) => {
            let target = &check.operator;
            on_processes(
                target,
                false,
                vec![Need::Started(target), Need::WholeLog { target, lacks: check.lacks.is_some() }],
            )
        }
    }
}

/// What the harness must watch for `check`.
pub fn subjects(check: &Check, namespace: &str) -> Vec<Watched> {
    needs(check, namespace).watched
}
