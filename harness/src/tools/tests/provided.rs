//! Binaries in the user's own folders.

use std::path::{Path, PathBuf};

use super::mirror::Mirror;
use super::{find, toolbox_with};
use crate::tools::ToolError;

/// A child writes it: a file that we had open would be busy while another test forks.
fn script(folder: &Path, name: &str, body: &str) -> PathBuf {
    let path = folder.join(name);
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" >"$0" && chmod +x "$0""#;
    assert!(std::process::Command::new("sh").args(["-c", write]).arg(&path).arg(body).status().unwrap().success());
    path
}

#[tokio::test]
async fn a_provided_binary_wins_only_when_its_version_fits() {
    let (mirror, ours, assets) = (Mirror::start(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    mirror.publish_kubectl();
    let first = script(ours.path(), "kubectl", r#"echo >>"$0.asked"; echo Client Version: v1.30.1"#);
    let second = script(assets.path(), "kubectl", "echo Client Version: v1.30.9");
    let etcd = script(assets.path(), "etcd", "echo etcd Version: 3.6.4");
    script(assets.path(), "kube-scheduler", "exit 1");
    let toolbox = toolbox_with(&[
        ("KUBEFAULT_MIRROR", &mirror.url),
        ("KUBEFAULT_CACHE_DIR", &mirror.cache),
        ("KUBEFAULT_BIN_DIR", &ours),
        ("KUBEBUILDER_ASSETS", &assets),
    ])
    .unwrap();

    for (spec, path) in [("kubectl@1.30", first), ("kubectl@1.30.9", second), ("etcd", etcd)] {
        assert_eq!(find(&toolbox, spec).await.unwrap().path, path);
    }
    assert!(matches!(find(&toolbox, "kube-scheduler").await, Err(ToolError::UnknownVersion { .. })));
    assert!(mirror.requests().is_empty());
    assert!(find(&toolbox, "kubectl").await.unwrap().path.starts_with(&mirror.cache));
    assert_eq!(std::fs::read(ours.path().join("kubectl.asked")).unwrap().len(), 1, "it is asked its version once");
}

#[tokio::test]
async fn an_etcd_that_can_stream_lists_goes_before_the_pinned_one() {
    let (mirror, old, new) = (Mirror::start(), tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    script(old.path(), "etcd", "echo etcd Version: 3.4.23");
    let installed = script(new.path(), "etcd", "echo etcd Version: 3.5.16");
    let with_path = |folder: &Path| {
        let settings: [(_, &dyn AsRef<Path>); 3] =
            [("KUBEFAULT_MIRROR", &mirror.url), ("KUBEFAULT_CACHE_DIR", &mirror.cache), ("PATH", &folder)];
        let mut toolbox = toolbox_with(&settings).unwrap();
        toolbox.cache.platform.runs_pins = true;
        toolbox
    };
    assert_eq!(find(&with_path(new.path()), "etcd").await.unwrap().path, installed);
    assert!(find(&with_path(old.path()), "etcd").await.unwrap_err().to_string().contains("etcd 3.4.16"));

    let archive = super::releases::tar_gz(&[("v/etcd", "etcd")]);
    mirror.publish("/etcd/v3.5.21/etcd-v3.5.21-linux-arm64.tar.gz", "/etcd/v3.5.21/SHA256SUMS", archive);
    let fetched = find(&with_path(old.path()), "etcd@3.5").await.unwrap();
    assert_eq!(find(&with_path(old.path()), "etcd").await.unwrap(), fetched);
}
