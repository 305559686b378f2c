//! ImageStreams, as their API server and the quota controller both know them.

use kube::api::ApiResource;

/// What a ResourceQuota calls their number.
pub const QUOTA_KEY: &str = "count/imagestreams.image.openshift.io";

pub fn resource() -> ApiResource {
    super::custom("image.openshift.io", "v1", "ImageStream")
}
