//! Why a Pod's container has not started.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::ObjectList;
use tokio::time::{Instant, sleep};

use crate::client::{Api, ApiError, Resource, if_found};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How long to wait for what another part of the manifests may still bring, such as a Secret that a Job writes.
const MAY_MEND: Duration = Duration::from_secs(30);
/// A large image on a slow line.
const PATIENCE: Duration = Duration::from_secs(600);
const IMAGE_ADVICE: &str =
    "An image that is on this machine is loaded into the nodes; check its name, or build it first";

#[derive(Debug, PartialEq)]
struct Trouble {
    text: String,
    /// How long it has to last before it counts.
    patience: Duration,
    /// The container whose output tells more.
    witness: Option<String>,
}

/// Why a Pod will not start.
#[derive(Debug, thiserror::Error)]
pub enum Hopeless {
    /// The apiserver's own words.
    #[error("{0}")]
    Refused(String),
    #[error("a Pod cannot be made while the apiserver is away ({0})")]
    Away(ApiError),
    #[error("it was stopped")]
    Stopped,
    #[error("it has been deleted")]
    Deleted,
    /// What its status or its events say.
    #[error("{0}")]
    Stuck(String),
    #[error("{text}. The end of its log:\n{log}")]
    Crashed { text: String, log: String },
    #[error("it is still pulling its images or running its init containers")]
    Slow,
}

/// Resolves with the reason, once it is clear that the Pod `name` will not start.
pub async fn hopeless(api: &Api, namespace: &str, name: &str) -> Hopeless {
    let path = Resource::core("Pod", "pods").path(Some(namespace), Some(name));
    let began = Instant::now();
    let mut troubled_since = None;
    loop {
        sleep(LOOK_EVERY).await;
        let trouble = match if_found(api.get_as(&path).await) {
            Ok(Some(pod)) => match in_status(&pod) {
                None => in_events(api, namespace, name).await,
                found => found,
            },
            Ok(None) => return Hopeless::Deleted,
            Err(error) => Some(Trouble { text: error.to_string(), patience: MAY_MEND, witness: None }),
        };
        troubled_since = trouble.as_ref().map(|_| troubled_since.unwrap_or_else(Instant::now));
        match (trouble, troubled_since) {
            (Some(Trouble { text, patience, witness }), Some(since)) if since.elapsed() >= patience => {
                let Some(container) = witness else { return Hopeless::Stuck(text) };
                let log = api.get_text(&format!("{path}/log?container={container}&tailLines=20")).await;
                return Hopeless::Crashed { text, log: log.unwrap_or_default() };
            }
            _ if began.elapsed() > PATIENCE => return Hopeless::Slow,
            _ => {}
        }
    }
}

fn in_status(pod: &Pod) -> Option<Trouble> {
    let status = pod.status.as_ref()?;
    let said = |message: &Option<String>| message.as_deref().map(|text| format!(": {text}")).unwrap_or_default();
    for container in [&status.init_container_statuses, &status.container_statuses].into_iter().flatten().flatten() {
        let (name, Some(state)) = (&container.name, &container.state) else { continue };
        let ended = [state].into_iter().chain(&container.last_state).find_map(|state| state.terminated.as_ref());
        if let Some(ended) = ended.filter(|ended| ended.exit_code != 0) {
            let reason = ended.reason.as_deref().unwrap_or("Error");
            let text = format!("{name} ended with exit code {} ({reason}){}", ended.exit_code, said(&ended.message));
            // If it did run, the node's own news of that is on its way.
            return Some(Trouble { text, patience: Duration::from_secs(3), witness: Some(name.clone()) });
        }
        let Some(waiting) = &state.waiting else { continue };
        let reason = waiting.reason.as_deref().unwrap_or_default();
        let text = format!("{name} has {reason}{}", said(&waiting.message));
        let (text, patience) = match reason {
            "" | "ContainerCreating" | "PodInitializing" => continue,
            _ if reason.contains("Image") => (format!("{text}. {IMAGE_ADVICE}"), Duration::ZERO),
            _ => (text, MAY_MEND),
        };
        return Some(Trouble { text, patience, witness: None });
    }
    if status.phase.as_deref() == Some("Failed") {
        let text = format!("kubelet refused it{}", said(&status.message));
        return Some(Trouble { text, patience: Duration::from_secs(3), witness: None });
    }
    let unscheduled =
        status.conditions.iter().flatten().find(|one| one.type_ == "PodScheduled" && one.status == "False")?;
    let text = format!("it cannot be scheduled{}", said(&unscheduled.message));
    Some(Trouble { text, patience: MAY_MEND, witness: None })
}

/// A volume that cannot be mounted, or a network that cannot be set up, shows only in an event.
async fn in_events(api: &Api, namespace: &str, pod: &str) -> Option<Trouble> {
    let events = Resource::core("Event", "events").path(Some(namespace), None);
    let all: ObjectList<Event> =
        api.get_as(&format!("{events}?fieldSelector=involvedObject.name%3D{pod}")).await.ok()?;
    // An event's name ends in the time when it first happened.
    let last = all.into_iter().max_by(|a, b| a.metadata.name.cmp(&b.metadata.name))?;
    let text = format!("{}: {}", last.reason.unwrap_or_default(), last.message.unwrap_or_default());
    (last.type_.as_deref() == Some("Warning")).then_some(Trouble { text, patience: MAY_MEND, witness: None })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_status_tells_what_will_not_mend_from_what_may() {
        let of = |status: Value| in_status(&serde_json::from_value(json!({"status": status})).unwrap());
        let in_state = |state: Value| {
            let container =
                json!({"name": "c", "image": "i", "imageID": "", "ready": false, "restartCount": 0, "state": state});
            of(json!({"initContainerStatuses": [container]}))
        };
        let waiting = |reason| in_state(json!({"waiting": {"reason": reason}})).map(|trouble| trouble.patience);
        assert_eq!(waiting("PodInitializing"), None);
        assert_eq!(waiting("ErrImagePull"), Some(Duration::ZERO));
        assert_eq!(waiting("CreateContainerConfigError"), Some(MAY_MEND));
        assert_eq!(in_state(json!({"terminated": {"exitCode": 0}})), None);
        assert_eq!(in_state(json!({"terminated": {"exitCode": 2}})).unwrap().witness.as_deref(), Some("c"));
        let unscheduled = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no room"}]});
        assert!(of(unscheduled).unwrap().text.ends_with("no room"));
    }
}
