//! `noopWrites`: updates and patches that changed nothing.

use crate::{
    check::{
        Judgement,
        wording::{clients, counted, destination, most},
    },
    history::{Effect, Frame, History, Request, Verb, seconds},
    scenario::NoopWritesCheck,
};

/// Whether `request` is known to have changed nothing.
pub fn is_noop(request: &Request, ignore_timestamps: bool) -> bool {
    let effect = request.reply.as_ref().and_then(|reply| reply.effect);
    effect == Some(Effect::Noop) || ignore_timestamps && effect == Some(Effect::TimestampsOnly)
}

pub fn judge(check: &NoopWritesCheck, history: &History, frame: &Frame) -> Judgement {
    let filter = check.filter();
    let (mut noops, mut writes, mut unknown, mut unsettled) = (Vec::new(), 0_u64, 0_u64, false);
    for request in history.requests_in(frame.window) {
        if !matches!(request.verb, Verb::Update | Verb::Patch) || !filter.matches(request) {
            continue;
        }
        writes += 1;
        unsettled |= request.reply.is_none();
        match request.reply.as_ref().and_then(|reply| reply.effect) {
            _ if is_noop(request, check.ignore_timestamps) => noops.push(request),
            Some(Effect::NewVersion) if check.ignore_timestamps => unknown += 1,
            Some(Effect::Unknown) => unknown += 1,
            None if request.accepted() => unknown += 1,
            _ => {}
        }
    }
    let count = noops.len() as u64;
    let kept = count <= check.max;
    let message = format!(
        "{} made {}{} in {} that changed nothing{} (of {writes}); the limit is {}.{}",
        clients(&filter),
        counted(count, "write"),
        destination(&filter, "to"),
        seconds(frame.window.length()),
        if check.ignore_timestamps { " but timestamps" } else { "" },
        check.max,
        if kept { String::new() } else { most(&noops) },
    );
    let undecided = || {
        (count + unknown > check.max)
            .then(|| format!("Whether {} changed anything is unknown.", counted(unknown, "write")))
    };
    let judgement = Judgement::ceiling(kept, message).unless(undecided);
    Judgement { unsettled, ..judgement }.measure("count", count).measure("writes", writes).measure("unknown", unknown)
}
