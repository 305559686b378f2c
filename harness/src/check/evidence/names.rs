//! Names that lead nowhere: a user, a resource or a namespace that the cluster never had.

use std::collections::BTreeSet;

use crate::{
    history::{AUDIT_LOG, History, Seen, ServedResource},
    scenario::{Filter, Patterns, nearest},
};

/// Says so if `filter` names a resource that the cluster never served.
pub fn unserved(filter: &Filter, history: &History) -> Option<String> {
    let mut each: Vec<Filter> = filter.resource.each().map(|resource| Filter { resource, ..filter.clone() }).collect();
    if each.is_empty() && !(filter.group.is_any() && filter.subresource.is_any()) {
        each.push(filter.clone());
    }
    let served = || {
        let listed = history.served.iter().map(|served| (&served.group, &served.resource, &served.subresource));
        let used = history.requests.iter().filter(|request| request.accepted());
        listed.chain(used.map(|request| (&request.group, &request.resource, &request.subresource)))
    };
    let missing = each.into_iter().find(|one| {
        !served().any(|(group, resource, subresource)| {
            one.resource.matches(resource) && one.covers_group(group) && one.subresource.matches(subresource)
        })
    })?;
    let names: BTreeSet<&str> = served().map(|(_, resource, _)| &**resource).collect();
    let wanted = missing.resource.to_string();
    let hint = nearest(&wanted, names)
        .filter(|near| *near != wanted)
        .map_or(".".into(), |near| format!("; did you mean `{near}`?"));
    let mut what = if missing.resource.is_any() { "a resource".into() } else { format!("`{wanted}`") };
    for (words, patterns) in [("with the subresource", &missing.subresource), ("in the group", &missing.group)] {
        if !patterns.is_any() {
            what += &format!(" {words} `{patterns}`");
        }
    }
    let never = if history.header.provider == AUDIT_LOG { "log never mentions" } else { "cluster never served" };
    Some(format!("The {never} {what}{hint}"))
}

/// Says so if `filter` names a user that an audit log lacks. Its policy may leave that user out, so even a minimum
/// cannot fail.
pub fn unmentioned(filter: &Filter, history: &History) -> Option<String> {
    if history.header.provider != AUDIT_LOG {
        return None;
    }
    let users = || history.requests.iter().map(|request| &*request.client);
    let wanted = filter.client.each().find(|one| !users().any(|user| one.matches(user)))?.to_string();
    let known: BTreeSet<&str> = users().collect();
    let near = known.iter().copied().find(|user| user.contains(&wanted)).or_else(|| nearest(&wanted, known));
    let hint = near.map_or(".".into(), |near| format!("; did you mean `{near}`?"));
    Some(format!("The log never mentions the user `{wanted}`{hint}"))
}

/// Says so if `filter` asks for a namespace of a resource that has none.
pub fn outside_namespaces(filter: &Filter, history: &History) -> Option<String> {
    if filter.namespace.matches("") {
        return None;
    }
    filter.resource.each().find_map(|resource| {
        let is_meant =
            |served: &&ServedResource| resource.matches(&served.resource) && filter.covers_group(&served.group);
        let mut meant = history.served.iter().filter(is_meant).peekable();
        meant.peek()?;
        // A request about a namespace counts as one in it.
        let all_cluster_wide = meant.all(|one| history.cluster_wide.contains(one) && *one.resource != *"namespaces");
        all_cluster_wide.then(|| format!("`{resource}` have no namespace, so leave `namespace` out."))
    })
}

/// Says so if no namespace that matches `wanted` is known to have existed.
pub fn never_existed(wanted: &Patterns, history: &History) -> Option<String> {
    // A log lists no namespaces.
    if history.header.provider == AUDIT_LOG || wanted.matches("") {
        return None;
    }
    let observed = history.observations.iter().flat_map(|observation| match &observation.seen {
        Seen::Listed(objects) => &objects[..],
        Seen::Changed(object) => std::slice::from_ref(object),
        _ => &[],
    });
    let mut known = (history.namespaces.iter().map(|name| &**name))
        .chain(observed.filter_map(|object| object.0["metadata"]["namespace"].as_str()))
        .chain(
            history
                .requests
                .iter()
                .filter(|one| one.verb.is_write() && one.accepted())
                .map(|one| if *one.resource == *"namespaces" { &*one.name } else { &*one.namespace }),
        );
    if known.any(|name| wanted.matches(name)) {
        return None;
    }
    let near = nearest(&wanted.to_string(), history.namespaces.iter().map(|name| &**name));
    let hint = near.map_or(".".into(), |near| format!("; did you mean `{near}`?"));
    Some(format!("The namespace `{wanted}` never existed, so nothing could have matched{hint}"))
}
