//! Counting ImageStreams into the status of ResourceQuotas.

use k8s_openapi::{api::core::v1::ResourceQuota, apimachinery::pkg::api::resource::Quantity};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams, PostParams},
};

use crate::support::{
    image_streams::{self, QUOTA_KEY},
    log,
};

pub const ALL_NAMESPACES: &str = "";

fn limit(quota: &ResourceQuota) -> Option<&Quantity> {
    quota.spec.as_ref()?.hard.as_ref()?.get(QUOTA_KEY)
}

/// Whether the status already shows the limit that the spec asks for, and some usage.
pub fn is_taken_up(quota: &ResourceQuota) -> bool {
    let status = quota.status.clone().unwrap_or_default();
    let (hard, used) = (status.hard.unwrap_or_default(), status.used.unwrap_or_default());
    limit(quota).is_none_or(|limit| hard.get(QUOTA_KEY) == Some(limit) && used.contains_key(QUOTA_KEY))
}

/// Makes `used` true in each quota of `namespace`.
pub async fn recount(client: &Client, namespace: &str) -> anyhow::Result<()> {
    let quotas = match namespace {
        ALL_NAMESPACES => Api::<ResourceQuota>::all(client.clone()),
        _ => Api::namespaced(client.clone(), namespace),
    };
    for mut quota in quotas.list(&ListParams::default()).await? {
        let name = format!("{}/{}", quota.namespace().unwrap_or_default(), quota.name_any());
        // Another worker may have counted later and found nothing to write, so a write is checked by a new count.
        while let Some(written) = correct(client, quota).await? {
            quota = written;
        }
        log(format_args!("quota {name} is up to date"));
    }
    Ok(())
}

/// The quota as written, or `None` if it was right.
async fn correct(client: &Client, quota: ResourceQuota) -> anyhow::Result<Option<ResourceQuota>> {
    let Some(limit) = limit(&quota) else { return Ok(None) };
    let (namespace, name) = (quota.namespace().unwrap_or_default(), quota.name_any());
    let streams = Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &image_streams::resource());
    let count = streams.list(&ListParams::default()).await?.items.len();

    let mut corrected = quota.clone();
    let status = corrected.status.get_or_insert_default();
    status.hard.get_or_insert_default().insert(QUOTA_KEY.into(), limit.clone());
    status.used.get_or_insert_default().insert(QUOTA_KEY.into(), Quantity(count.to_string()));
    if corrected == quota {
        return Ok(None);
    }
    let quotas = Api::<ResourceQuota>::namespaced(client.clone(), &namespace);
    let written = quotas.replace_status(&name, &PostParams::default(), &corrected).await?;
    log(format_args!("quota {namespace}/{name} uses {count}"));
    // The server may only have respelt the number, as 1k for 1000.
    Ok((written.resource_version() != quota.resource_version()).then_some(written))
}
