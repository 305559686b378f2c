//! Scratch folders and their sweep.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::{Running, wait_until};
use crate::process::Scratch;
use crate::process::scratch::sweep_in;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_folder_is_private_and_goes_on_drop() {
    let scratch = Scratch::create().unwrap();
    let key = scratch.write_private("pki/key", "secret").unwrap();
    assert_eq!((mode(scratch.path()), mode(&key)), (0o700, 0o600));
    assert_eq!(fs::read(&key).unwrap(), b"secret");
    let path = scratch.path().to_owned();
    drop(scratch);
    assert!(!path.exists());
}

#[test]
fn a_sweep_spares_what_only_looks_like_ours() {
    let temp = tempfile::tempdir().unwrap();
    let at = |name| temp.path().join(name);
    for folder in ["kubefault-src", "kubefault-0123456789ab", "elsewhere", "kubefault-ffffffffffff"] {
        fs::create_dir(at(folder)).unwrap();
    }
    fs::write(at("kubefault-0123456789ab/notes"), "").unwrap();
    fs::write(at("elsewhere/.kubefault-scratch-1"), "").unwrap();
    symlink(at("elsewhere"), at("kubefault-aaaaaaaaaaaa")).unwrap();
    assert_eq!(sweep_in(temp.path(), true), [at("kubefault-ffffffffffff")]);
    assert_eq!(fs::read_dir(temp.path()).unwrap().count(), 4);
}

#[test]
fn a_sweep_never_takes_a_folder_that_is_being_made() {
    let temp = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        let maker = scope.spawn(|| {
            for _ in 0..500 {
                let scratch = Scratch::create_in(temp.path()).unwrap();
                assert!(scratch.write_private("file", "").unwrap().exists());
            }
        });
        while !maker.is_finished() {
            sweep_in(temp.path(), true);
        }
    });
}

#[test]
fn a_sweep_spares_a_process_that_only_has_a_kept_pid() {
    let temp = tempfile::tempdir().unwrap();
    let bystander = Running::start("exec sleep 120").process;
    let real = bystander.tree().main.unwrap();
    let former = serde_json::json!({"pid": real.pid, "started": real.started - 1});
    let tree = serde_json::json!({"main": former, "guard": former, "marker": "KUBEFAULT_TREE_OF_ANOTHER"});
    let record = serde_json::json!({"boot": crate::process::procfs::boot_id(), "trees": [tree]});
    let folder = Scratch::create_in(temp.path()).unwrap().keep(&[]);
    fs::write(folder.join(".kubefault-kept-1.json"), record.to_string()).unwrap();
    // A child that another test is forking shares the folder's lock until it execs.
    wait_until("the folder is swept", || sweep_in(temp.path(), true) == [folder.clone()]);
    assert!(real.is_alive());
}
