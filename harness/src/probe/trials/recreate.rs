//! `recreate`: an object of the workload is deleted, and made again under its name.

use super::{
    claim::Claim,
    script::{DISTURBANCE, Script},
    trial::{Context, Planned, Skipped},
};
use crate::{
    probe::{
        kind::Kind,
        learning::{habits::Primary, state::Present},
        offence::Offence,
        workload::inline,
    },
    scenario::{
        Object,
        build::{Check, Fault, Step},
    },
};

/// Why a kind that works on an object of the workload is skipped.
pub const NO_PRIMARY: &str =
    "The operator answers no object that the workload applies once, from a plain file or inline.";

/// Why a kind that expects the operator to go on looking after the workload is skipped.
pub const FINISHED: &str = "The workload runs to its end, after which the operator rightly leaves it alone.";

const RESISTS: Offence = Offence::harm(
    "it kept making what the garbage collector removed",
    "Create nothing for an object that has a `deletionTimestamp`.",
);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Plain,
    Foreground,
    WhileDown,
    WatchLagging,
}

/// Applies an object of the workload by itself.
pub fn apply(object: &Object) -> Step {
    Step::apply(inline(object.value()))
}

pub fn rebirths(context: &Context<'_>) -> Vec<Planned> {
    let primaries = context.habits.primaries();
    let ways = [Way::Foreground, Way::Plain, Way::WatchLagging, Way::WhileDown];
    let trials = ways.iter().flat_map(|way| primaries.iter().map(|primary| rebirth(context, primary, *way))).collect();
    Skipped::unless_any(Kind::Recreate, trials, NO_PRIMARY)
}

fn rebirth(context: &Context<'_>, primary: &Primary<'_>, way: Way) -> Planned {
    let Context { subject, habits, .. } = context;
    let object = primary.present;
    let (plural, is_held) = (&object.scope.plural, !object.finalizers().is_empty());
    let (word, how) = match way {
        Way::Plain => ("", ""),
        Way::Foreground => ("foreground", " in the foreground"),
        Way::WhileDown => ("while down", " while the operator was down"),
        Way::WatchLagging => ("watch lagging", " while its watch lagged"),
    };
    let detail = format!("{plural} {word}");
    let is_watched = habits.acts.iter().flat_map(|habit| &habit.watched).any(|(_, resource)| **resource == **plural);
    let obstacle = match way {
        Way::Foreground if !subject.collects_garbage() => Some("The cluster has no garbage collector."),
        Way::WhileDown if habits.serves_webhooks => {
            Some("The apiserver needs the operator's webhooks for such a change.")
        }
        Way::WatchLagging if !is_watched => Some("The operator does not watch that kind."),
        Way::WatchLagging if is_held => {
            Some("A finalizer keeps the object until the operator has heard of its deletion.")
        }
        _ => None,
    };
    if let Some(reason) = obstacle {
        return Skipped::one(Kind::Recreate, &detail, reason);
    }
    let situation = format!("When {} was deleted{how}, and made again", object.label);
    let mut script = Script::new(context, Some(Kind::Recreate), &detail, situation);
    let (delete, again) = (Step::delete(object.reference()), apply(primary.object));
    // With no finalizer to say when the old children have gone, new ones may be taken for those.
    script.lives(is_held.then_some(2)).until_steady();
    match way {
        Way::Plain => script.disturb(delete).loses(object).step(again),
        Way::Foreground => {
            script.disturb(delete.propagation("foreground")).loses(object);
            script.expect(gives_way(context), |step| step.since(DISTURBANCE)).step(again)
        }
        Way::WhileDown => {
            script.disturb_by_taking_down().step(delete);
            if is_held {
                script.bring_up().loses(object).step(again)
            } else {
                script.wait(Check::absent(object.reference())).step(again).bring_up()
            }
        }
        Way::WatchLagging => {
            script.inject(Fault::stall_watches().matching(subject.clients().resource(plural)));
            script.step(delete).wait(Check::absent(object.reference())).step(again);
            // The fault fires once the proxy has had the events.
            script.settle().step(Step::clear(DISTURBANCE))
        }
    };
    let state = habits.steady_state().without_history().without_content_of(&object.label);
    script.settles_at("made-again", &state).stop().into()
}

/// That the operator lets the garbage collector remove its children. A cache that lags may make each of them once more.
fn gives_way(Context { subject, habits, .. }: &Context<'_>) -> Vec<Claim> {
    let children = habits.children();
    let claim = |first: &Present| {
        let (plural, like_it) = (&first.scope.plural, children.iter().filter(|one| one.scope.kind == first.scope.kind));
        let creates = subject.clients().verb("write").resource(plural).subresource("").code(201);
        Claim::conduct(format!("gives-way/{plural}"), RESISTS, Check::requests(creates).max(like_it.count() as u64))
    };
    habits.child_of_each_kind().into_iter().map(claim).collect()
}
