//! Downloads that go wrong.

use std::fs;
use std::time::Duration;

use super::mirror::{Answer, Mirror};
use super::releases::tar_gz;
use super::{KUBECTL, content, files, find, toolbox_with};
use crate::tools::platform::Platform;
use crate::tools::{ToolError, Toolbox};

async fn fails_cleanly(toolbox: &Toolbox, spec: &str, expected: &str) {
    let message = find(toolbox, spec).await.unwrap_err().to_string();
    assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    assert_eq!(files(toolbox.cache_dir()).first(), None);
}

/// Never returns if the mirror is never asked for kubectl, so race it with the download.
async fn kubectl_was_requested(mirror: &Mirror) {
    while !mirror.requests().iter().any(|path| path == KUBECTL) {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

#[tokio::test]
async fn a_broken_download_is_explained_and_leaves_nothing() {
    let mirror = Mirror::start();
    let checksums = format!("{KUBECTL}.sha256");
    for (path, answer, expected) in [
        (KUBECTL, Answer::Cut(10), "cut short"),
        (KUBECTL, Answer::Cut(1 << 40), "larger than 1024 MiB"),
        (KUBECTL, Answer::Whole(b"other".into()), "was discarded"),
        (KUBECTL, Answer::Status(503), "503 Service Unavailable"),
        (&checksums, Answer::Status(404), "there is no kubectl 1.34.3"),
        (&checksums, Answer::Whole(b"<html>Sign in</html>".into()), "holds no checksum for kubectl"),
    ] {
        mirror.publish_kubectl();
        mirror.answer(path, answer);
        fails_cleanly(&mirror.toolbox(), "kubectl", expected).await;
    }
    mirror.publish_kubectl();
    assert_eq!(content(&mirror.toolbox(), "kubectl").await, "#!/bin/sh\n");
}

#[tokio::test]
async fn a_silent_server_is_given_up_on() {
    let mirror = Mirror::start();
    mirror.answer(&format!("{KUBECTL}.sha256"), Answer::Stalled);
    let mut toolbox = mirror.toolbox();
    toolbox.patience = Duration::from_millis(50);
    fails_cleanly(&toolbox, "kubectl", "silent for 50ms").await;
}

#[tokio::test]
async fn a_mirror_cannot_replace_a_pinned_package() {
    let mirror = Mirror::start();
    mirror.answer("/conda-forge/linux-64/etcd-3.4.16-ha8f183a_0.tar.bz2", Answer::Whole(b"other".into()));
    let mut toolbox = mirror.toolbox();
    toolbox.cache.platform = Platform { os: "linux", arch: "amd64", runs_pins: true };
    fails_cleanly(&toolbox, "etcd", "instead of 0ecaf7fe").await;
}

#[tokio::test]
async fn a_bad_archive_with_a_good_checksum_leaves_nothing() {
    let mirror = Mirror::start();
    let path = "/helm/helm-v4.2.0-linux-arm64.tar.gz";
    for (archive, expected) in
        [(tar_gz(&[("linux-arm64/LICENSE", "")]), "holds no helm"), (b"text".into(), "cannot unpack helm 4.2.0")]
    {
        mirror.publish(path, &format!("{path}.sha256sum"), archive);
        fails_cleanly(&mirror.toolbox(), "helm", expected).await;
    }
}

#[tokio::test]
async fn those_who_waited_for_a_failed_download_do_not_repeat_it() {
    let mirror = Mirror::start();
    mirror.publish_kubectl();
    mirror.answer(KUBECTL, Answer::Stalled);
    let toolbox = mirror.toolbox();
    let hang_up = async {
        kubectl_was_requested(&mirror).await;
        mirror.hang_up();
        std::future::pending().await
    };
    let both = futures::future::join(find(&toolbox, "kubectl"), find(&toolbox, "kubectl"));
    let (first, second) = tokio::select! { both = both => both, never = hang_up => never };
    assert_eq!(first.unwrap_err().to_string(), second.unwrap_err().to_string());
    assert_eq!(mirror.requests().len(), 2);
}

#[tokio::test]
async fn what_abandoned_and_killed_downloads_leave_is_removed() {
    let mirror = Mirror::start();
    mirror.publish_kubectl();
    mirror.answer(KUBECTL, Answer::Stalled);
    let toolbox = mirror.toolbox();
    let downloads = toolbox.cache.downloads();
    for folder in ["killed", "not-ours"] {
        fs::create_dir_all(downloads.join(folder)).unwrap();
        fs::write(downloads.join(folder).join("download"), "part").unwrap();
    }
    fs::write(downloads.join("killed.lock"), "").unwrap();
    tokio::select! {
        found = find(&toolbox, "kubectl") => panic!("the download should have stalled: {found:?}"),
        () = kubectl_was_requested(&mirror) => {}
    }
    assert_eq!(files(mirror.cache.path()), [downloads.join("not-ours/download")]);
    mirror.publish_kubectl();
    assert_eq!(content(&toolbox, "kubectl").await, "#!/bin/sh\n");
}

#[tokio::test]
async fn bad_settings_are_named() {
    let (mirror, file) = (Mirror::start(), tempfile::NamedTempFile::new().unwrap());
    for (name, value) in [("KUBEFAULT_BIN_DIR", "/no/such/folder"), ("KUBEFAULT_MIRROR", "localhost:8080")] {
        let error = toolbox_with(&[("KUBEFAULT_CACHE_DIR", &mirror.cache), (name, &value)]).unwrap_err();
        assert!(error.is_bad_input() && error.to_string().starts_with(name), "{error}");
    }
    let toolbox = toolbox_with(&[("KUBEFAULT_CACHE_DIR", &file), ("KUBEFAULT_MIRROR", &mirror.url)]).unwrap();
    assert!(matches!(find(&toolbox, "kubectl").await, Err(ToolError::Cache { .. })));
}

#[tokio::test]
async fn a_damaged_binary_of_the_right_size_is_replaced() {
    let mirror = Mirror::start();
    mirror.publish_kubectl();
    let toolbox = mirror.toolbox();
    let path = find(&toolbox, "kubectl").await.unwrap().path;
    let damage = |modified| {
        fs::write(&path, "#!/bin/XX\n").unwrap();
        fs::File::open(&path).unwrap().set_modified(modified).unwrap();
    };
    damage(std::time::SystemTime::now() + Duration::from_secs(1));
    assert_eq!(content(&toolbox, "kubectl").await, "#!/bin/sh\n");
    damage(std::time::UNIX_EPOCH);
    assert_eq!(content(&toolbox.clone().hashing_all(), "kubectl").await, "#!/bin/sh\n");
}
