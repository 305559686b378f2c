//! Quota admission: it raises `used` before an object is stored, and never lowers it.

use std::collections::BTreeMap;

use anyhow::Context;
use k8s_openapi::{api::core::v1::ResourceQuota, apimachinery::pkg::api::resource::Quantity};
use kube::{
    Api, Client, ResourceExt,
    api::{ListParams, PostParams},
};

use crate::support::image_streams::QUOTA_KEY;

const MAX_CONFLICTS: usize = 10;

/// Charges one ImageStream to each quota in `namespace` that limits them, or says why it may not be created.
pub async fn charge(client: &Client, namespace: &str) -> anyhow::Result<()> {
    let quotas = Api::<ResourceQuota>::namespaced(client.clone(), namespace);
    for quota in quotas.list(&ListParams::default()).await? {
        let name = quota.name_any();
        charge_one(&quotas, quota).await.with_context(|| format!("quota {name}"))?;
    }
    Ok(())
}

async fn charge_one(quotas: &Api<ResourceQuota>, mut quota: ResourceQuota) -> anyhow::Result<()> {
    let name = quota.name_any();
    for _ in 0..MAX_CONFLICTS {
        let status = quota.status.get_or_insert_default();
        let Some(hard) = count(status.hard.as_ref())? else { return Ok(()) };
        let used = count(status.used.as_ref())?.context("its usage is not known yet")?;
        anyhow::ensure!(used < hard, "exceeded: {QUOTA_KEY} is at {used} of {hard}");
        status.used.get_or_insert_default().insert(QUOTA_KEY.into(), Quantity((used + 1).to_string()));
        match quotas.replace_status(&name, &PostParams::default(), &quota).await {
            Err(kube::Error::Api(status)) if status.is_conflict() => quota = quotas.get(&name).await?,
            written => return Ok(written.map(drop)?),
        }
    }
    anyhow::bail!("it changed {MAX_CONFLICTS} times while it was being charged")
}

fn count(amounts: Option<&BTreeMap<String, Quantity>>) -> anyhow::Result<Option<u64>> {
    let Some(Quantity(text)) = amounts.and_then(|amounts| amounts.get(QUOTA_KEY)) else { return Ok(None) };
    // The apiserver spells 1000 as 1k.
    let digits = text.replace('k', "000").replace('M', "000000");
    digits.parse().map(Some).with_context(|| format!("{text} is not a count"))
}
