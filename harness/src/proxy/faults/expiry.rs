//! The resourceVersions that `watch: expire` has taken from a client.
//!
//! A real server says 410 because it has compacted its history, so it goes on refusing the old versions. Here, all up
//! to the store's version at that moment stay refused, for one replica and one resource. A real list would give a later
//! version, but this one may give the same again, or an older one from the watch cache. So a list that the client
//! begins afterwards makes its own version good, and all that follow.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
};

use http::Uri;

use crate::history::{ListPart, Name, Replica, Request, Verb};
use crate::proxy::{classify::required_version, sync::lock};

/// A replica, a group and a resource.
type Key = (Replica, Name, Name);

/// The latest expiry of each client and resource. It is not even locked before the first.
#[derive(Default)]
pub struct Expiries(OnceLock<Mutex<HashMap<Key, Relist>>>);

/// Tells an expiry of the lists that began after it.
#[derive(Clone)]
pub struct Relist {
    oldest_good: Arc<AtomicU64>,
}

impl Relist {
    /// Notes that the client has been given a list at `version`.
    pub fn gave(&self, version: u64) {
        self.oldest_good.fetch_min(version, Ordering::Relaxed);
    }
}

/// What earlier expiries mean for a request.
pub enum Standing {
    Unaffected,
    /// It needs a version that is gone.
    Expired,
    /// It lists anew.
    Anew(Relist),
}

impl Expiries {
    /// Expires the versions up to `latest` for the sender and resource of `watch`; all of them if that is not known.
    pub fn expire(&self, watch: &Request, latest: Option<u64>) {
        let oldest_good = latest.map_or(u64::MAX, |latest| latest.saturating_add(1));
        lock(self.0.get_or_init(Mutex::default))
            .insert(key(watch), Relist { oldest_good: Arc::new(oldest_good.into()) });
    }

    /// The standing of a request that arrives.
    pub fn standing(&self, request: &Request, uri: &Uri) -> Standing {
        let expiries = self.0.get().filter(|_| matches!(request.verb, Verb::List | Verb::Watch));
        let Some(expiry) = expiries.and_then(|expiries| lock(expiries).get(&key(request)).cloned()) else {
            return Standing::Unaffected;
        };
        match required_version(request, uri) {
            Some(version) if version < expiry.oldest_good.load(Ordering::Relaxed) => Standing::Expired,
            _ if matches!(request.list, Some(ListPart::First | ListPart::Stream)) => Standing::Anew(expiry),
            _ => Standing::Unaffected,
        }
    }
}

fn key(request: &Request) -> Key {
    (request.sender(), request.group.clone(), request.resource.clone())
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

    use super::*;
    use crate::proxy::classify::Call;

    fn standing(expiries: &Expiries, target: &str) -> Standing {
        let uri = format!("/api/v1/{target}").parse().unwrap();
        expiries.standing(&Call::of(&http::Method::GET, &uri).request, &uri)
    }

    fn is_expired(expiries: &Expiries, target: &str) -> bool {
        matches!(standing(expiries, target), Standing::Expired)
    }

    fn expire(expiries: &Expiries, latest: u64) {
        expiries.expire(&Request { resource: "pods".into(), ..Request::default() }, Some(latest));
    }

    #[test]
    fn only_what_needs_an_old_version_is_refused() {
        let expiries = Expiries::default();
        expire(&expiries, 7);
        let page = |version: i64| format!("pods?continue={}", URL_SAFE_NO_PAD.encode(format!(r#"{{"rv":{version}}}"#)));
        for (target, expected) in [
            ("pods?watch&resourceVersion=7", true),
            ("namespaces/n/pods?watch&resourceVersion=3", true),
            ("pods?resourceVersion=7&resourceVersionMatch=Exact", true),
            ("pods?resourceVersion=7&limit=5", true),
            (&page(7), true),
            (&page(8), false),
            (&page(-1), false),
            ("pods?watch&resourceVersion=8", false),
            ("pods?watch&resourceVersion=0", false),
            ("pods?watch", false),
            ("pods?watch&resourceVersion=7&sendInitialEvents=true", false),
            ("pods?resourceVersion=7", false),
            ("pods?resourceVersion=7&limit=5&resourceVersionMatch=NotOlderThan", false),
            ("nodes?watch&resourceVersion=7", false),
        ] {
            assert_eq!(is_expired(&expiries, target), expected, "{target}");
        }
    }

    #[test]
    fn a_list_makes_its_version_good_unless_it_began_before_the_expiry() {
        let expiries = Expiries::default();
        expire(&expiries, 7);
        let Standing::Anew(list) = standing(&expiries, "pods") else { panic!("it lists anew") };
        list.gave(7);
        assert!(!is_expired(&expiries, "pods?watch&resourceVersion=7"));
        assert!(is_expired(&expiries, "pods?watch&resourceVersion=6"));

        expire(&expiries, 7);
        list.gave(7);
        assert!(is_expired(&expiries, "pods?watch&resourceVersion=7"));
    }
}
