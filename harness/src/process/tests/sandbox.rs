//! What a program sees in a sandbox.

use std::{fs, net::Ipv4Addr, os::unix::fs::symlink, path::Path};

use tokio::{io::AsyncWriteExt, net::TcpListener};

use super::{PATIENCE, shell};
use crate::process::{CommandError, Confinement, Mount, NamedPorts, Net, Relays, Sandbox, View, output};

fn private() -> Sandbox {
    Sandbox::create(Some(Ipv4Addr::new(127, 0, 0, 2))).unwrap()
}

/// Runs `script` in `folder`, with each source at its target, all of them relative to that folder.
async fn seen(folder: &Path, mounts: &[(&str, &str)], visible: &str, script: &str) -> Result<String, CommandError> {
    let mount = |(source, target): &(&str, &str)| Mount {
        source: folder.join(source),
        target: folder.join(target),
        read_only: *source == "fixed",
    };
    let mounts = mounts.iter().map(mount).collect();
    let view = View { hostname: "pod".into(), mounts, visible: vec![folder.join(visible)], dir: folder.into() };
    let mut command = shell(script);
    command.confinement = Some(Confinement { sandbox: private(), view });
    output(&command, None, PATIENCE).await
}

fn folder_with(files: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for file in files {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{file} ")).unwrap();
    }
    folder
}

#[tokio::test]
async fn a_mount_needs_no_place_on_the_machine_and_makes_none() {
    let folder = folder_with(&["fixed/f", "volume/v", "real/own", "real/file"]);
    symlink(folder.path().join("real"), folder.path().join("link")).unwrap();
    symlink("nowhere", folder.path().join("real/dangling")).unwrap();
    let mounts = [
        ("volume", "link/new/deep/inner"),
        ("fixed", "link/new/deep"),
        ("volume", "real/file"),
        ("volume/v", "real/dangling"),
    ];
    let script = "uname -n; cd real; cat own new/deep/f new/deep/inner/v file/v dangling; \
                  touch new/deep/inner/w; touch new/deep/w || echo refused";
    let seen = seen(folder.path(), &mounts, "", script).await.unwrap();
    assert_eq!(seen, "pod\nreal/own fixed/f volume/v volume/v volume/v refused\n");
    assert_eq!(fs::read_dir(folder.path().join("real")).unwrap().count(), 3);
    assert!(folder.path().join("volume/w").exists());
}

#[tokio::test]
async fn a_mount_hides_all_but_what_has_to_stay_visible_and_one_in_that_leaves_the_machine_alone() {
    let folder = folder_with(&["volume/v", "other/o", "covered/hidden", "covered/kept/program"]);
    let mounts = [("volume", "covered"), ("other", "covered/kept/new")];
    let script = "cd covered; ls; cat kept/program kept/new/o";
    let seen = seen(folder.path(), &mounts, "covered/kept/program", script).await.unwrap();
    assert_eq!(seen, "kept\nv\ncovered/kept/program other/o ");
    assert!(!folder.path().join("covered/kept/new").exists());
}

#[tokio::test]
async fn a_mount_that_fails_is_named() {
    let folder = folder_with(&["volume/file"]);
    let mounts = [("volume", "outer"), ("volume", "outer/file/inner")];
    let error = seen(folder.path(), &mounts, "", "true").await.unwrap_err().to_string();
    assert!(error.contains("outer/file/inner in the sandbox: Not a directory"), "{error}");
}

#[tokio::test]
async fn only_a_named_port_that_is_served_crosses_and_in_either_direction() {
    let inside = private().network().clone();
    let outside = Net::default();
    let ports = NamedPorts::default();
    let mut relays = Relays::new(ports.clone(), "op".into(), inside.clone(), Ipv4Addr::LOCALHOST.into());
    let unnamed = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    for (name, near, far) in [("out", &inside, &outside), ("in", &outside, &inside)] {
        let address = (Ipv4Addr::LOCALHOST, ports.number(name).unwrap()).into();
        let socket = far.socket().unwrap();
        socket.bind(address).unwrap();
        let server = socket.listen(1).unwrap();
        relays.adjust().unwrap();
        near.connect(address).await.unwrap().write_all(b"x").await.unwrap();
        let (accepted, _) = server.accept().await.unwrap();
        assert_eq!(accepted.peek(&mut [0]).await.unwrap(), 1);
        drop(server);
        // A child that another test is forking holds a copy of the socket for a moment.
        super::wait_until("the server is gone", || !far.listening().unwrap().contains(&address.port()));
        relays.adjust().unwrap();
        assert!(near.connect(address).await.is_err());
    }
    assert!(inside.connect(unnamed.local_addr().unwrap()).await.is_err());
}
