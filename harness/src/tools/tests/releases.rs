//! Fetching the official releases, and the cache.

use std::io::{Cursor, Write};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha512};

use super::mirror::{Answer, Mirror, sha256};
use super::{ARM, KUBECTL, content, files, find, toolbox_with};
use crate::tools::platform::Platform;
use crate::tools::{Tool, ToolError, Version};

pub(super) fn tar_gz(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[tokio::test]
async fn each_project_is_fetched_from_its_own_layout_and_nothing_else_is_kept() {
    let mirror = Mirror::start();
    let etcd = tar_gz(&[("v/docs/etcd", "manual"), ("v/etcdctl", "client"), ("v/etcd", "etcd")]);
    mirror.publish("/etcd/v3.5.21/etcd-v3.5.21-linux-arm64.tar.gz", "/etcd/v3.5.21/SHA256SUMS", etcd);
    for (path, suffix, body) in [
        ("/kubernetes/v1.34.3/bin/linux/arm64/kube-apiserver", "sha256", b"kube-apiserver".to_vec()),
        ("/kind/v0.31.0/kind-linux-arm64", "sha256sum", b"kind".to_vec()),
        ("/helm/helm-v4.2.0-linux-arm64.tar.gz", "sha256sum", tar_gz(&[("linux-arm64/helm", "helm")])),
    ] {
        mirror.publish(path, &format!("{path}.{suffix}"), body);
    }
    for name in ["etcd", "kube-apiserver", "kind", "helm"] {
        assert_eq!(content(&mirror.toolbox(), name).await, name);
        assert_eq!(find(&mirror.toolbox(), name).await.unwrap().sha256().await.unwrap(), sha256(name));
    }
    assert_eq!(mirror.requests().len(), 8, "a checksum and a file each, and none from a warm cache");
    assert_eq!(files(mirror.cache.path()).len(), 8, "a binary and a record each");
}

#[tokio::test]
async fn macos_gets_etcd_from_a_zip_the_apiserver_of_envtest_and_advice_on_the_rest() {
    let mirror = Mirror::start();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["v/etcdctl", "v/etcd"] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(name.as_bytes()).unwrap();
    }
    let zip = zip.finish().unwrap().into_inner();
    mirror.publish("/etcd/v3.5.21/etcd-v3.5.21-darwin-arm64.zip", "/etcd/v3.5.21/SHA256SUMS", zip);
    let mut toolbox = mirror.toolbox();
    toolbox.cache.platform = Platform { os: "darwin", ..ARM };
    assert_eq!(content(&toolbox, "etcd").await, "v/etcd");

    let path = "/envtest/envtest-v1.34.1/envtest-v1.34.1-darwin-arm64.tar.gz";
    let archive = tar_gz(&[("controller-tools/envtest/kube-apiserver", "apiserver")]);
    let listing = |bytes| format!("{}  /envtest-v1.34.1-darwin-arm64.tar.gz\n", hex::encode(Sha512::digest(bytes)));
    mirror.answer(path, Answer::Whole(archive.clone()));
    mirror.answer(&format!("{path}.sha512"), Answer::Whole(listing(&archive[1..]).into()));
    assert!(matches!(find(&toolbox, "kube-apiserver").await, Err(ToolError::Checksum { .. })));
    mirror.answer(&format!("{path}.sha512"), Answer::Whole(listing(&archive).into()));
    assert_eq!(content(&toolbox, "kube-apiserver").await, "apiserver");

    let missing = find(&toolbox, "kube-controller-manager").await.unwrap_err().to_string();
    assert!(missing.contains("`cluster: {controllerManager: false}`") && missing.contains("garbage"), "{missing}");
    assert!(matches!(find(&toolbox, "kube-scheduler").await, Err(ToolError::Unsupported { .. })));
}

#[tokio::test]
async fn a_series_without_a_pin_is_looked_up_once() {
    let mirror = Mirror::start();
    let path = "/kubernetes/v1.27.16/bin/linux/arm64/kubectl";
    mirror.publish(path, &format!("{path}.sha256"), "x");
    mirror.answer("/kubernetes/stable-1.27.txt", Answer::Whole(b"v1.27.16\n".into()));
    let toolbox = mirror.toolbox();
    let binary = find(&toolbox, "kubectl@1.27").await.unwrap();
    assert_eq!(find(&toolbox, "kubectl@1.27").await.unwrap(), binary);
    assert_eq!(mirror.requests().len(), 3);

    let listed = toolbox.list().into_iter().filter(|listing| listing.tool == Tool::Kubectl);
    let listed: Vec<_> = listed.map(|listing| (listing.version, listing.default, listing.path)).collect();
    assert_eq!(listed, [(Version::new(1, 34, 3), true, None), (Version::new(1, 27, 16), false, Some(binary.path))]);
    assert!(matches!(find(&toolbox, "helm@3.12").await, Err(ToolError::PatchNeeded { .. })));
}

#[tokio::test]
async fn a_damaged_binary_is_fetched_again_and_progress_is_reported() {
    let mirror = Mirror::start();
    mirror.publish_kubectl();
    fs::write(find(&mirror.toolbox(), "kubectl").await.unwrap().path, "#!").unwrap();

    let reports = Arc::new(Mutex::new(Vec::new()));
    let sink = reports.clone();
    let toolbox = mirror.toolbox().with_progress(Arc::new(move |report| sink.lock().unwrap().push(report)));
    assert_eq!(content(&toolbox, "kubectl").await, "#!/bin/sh\n");
    let reports = reports.lock().unwrap();
    let (last, earlier) = reports.split_last().unwrap();
    assert_eq!((last.what.as_str(), last.done, last.total, last.finished), ("kubectl 1.34.3", 10, Some(10), true));
    assert!(!earlier.is_empty() && earlier.iter().all(|report| !report.finished));
}

#[tokio::test(flavor = "multi_thread")]
async fn parallel_first_runs_share_one_download() {
    const SETTINGS: [&str; 2] = ["KUBEFAULT_TEST_RACER_MIRROR", "KUBEFAULT_TEST_RACER_CACHE"];
    if let [Ok(url), Ok(cache)] = SETTINGS.map(env::var) {
        let toolbox = toolbox_with(&[("KUBEFAULT_MIRROR", &url), ("KUBEFAULT_CACHE_DIR", &cache)]).unwrap();
        let racers = [(); 4].map(|()| toolbox.clone()).map(|toolbox| {
            tokio::spawn(async move {
                let path = find(&toolbox, "kubectl").await.unwrap().path;
                assert!(std::process::Command::new(path).status().unwrap().success());
            })
        });
        futures::future::try_join_all(racers).await.unwrap();
        return;
    }
    let mirror = Mirror::start();
    mirror.publish_kubectl();
    let racers = [(); 4].map(|()| {
        std::process::Command::new(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
            .env(SETTINGS[0], &mirror.url)
            .env(SETTINGS[1], mirror.cache.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    });
    assert_eq!(racers.map(|mut racer| racer.wait().unwrap().success()), [true; 4]);
    assert_eq!(mirror.requests(), [format!("{KUBECTL}.sha256").as_str(), KUBECTL]);
}
