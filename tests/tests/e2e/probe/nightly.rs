//! Whole probes, which take too long for every change.

use serde_json::json;

use super::{LEASE, PLANTED, file, finding, planted, probe, trial, trials, was_reset};
use crate::support::{Ran, Sandbox, binary, repository};

/// What a probe of this kind needs beyond a plain Garden.
fn needs(kind: &str) -> Vec<String> {
    match kind {
        "pods" => vec!["--nodes=2".into(), format!("--workload={}", file("watered-garden.yaml"))],
        "rbac" => vec![format!("--manifests={}", file("gardener-deployment.yaml"))],
        _ => Vec::new(),
    }
}

fn probe_only(sandbox: &Sandbox, kind: &str, only: &str, flags: &[&str]) -> Ran {
    let needs = needs(kind);
    probe(sandbox, &Vec::from_iter(needs.iter().map(String::as_str).chain(["--only", only])), flags)
}

/// One bug alone, with its saved scenario verified against the fixed twin.
fn finds(kind: &str) {
    let sandbox = Sandbox::new();
    let (bug, lease) = (format!("--bug={kind}"), (kind == "lease").then_some(LEASE));
    let flags: Vec<&str> = lease.into_iter().chain([&*bug]).collect();
    let ran = probe_only(&sandbox, kind, if kind == "lease" { kind } else { planted(kind).0 }, &flags).exits(1);
    assert!(kind != "lease" || ran.stdout.contains("it wrote after it had been deposed"), "{ran}");
    // The fixed twin gives the receipt a name, which leaves the count as it is.
    let fixed = format!("command=[test-operator, gardener, {}]", lease.unwrap_or_default());
    let scenario = finding(&ran.json(), kind)["scenario"].as_str().unwrap().to_owned();
    sandbox.kubefault(&["verify", &scenario, "--after", &fixed]).exits(0);
}

macro_rules! each {
    ($($test:ident)*) => {$(
        #[test]
        #[ignore = "starts 7 clusters or more"]
        fn $test() {
            finds(&stringify!($test).replace('_', "-"));
        }
    )*};
}
each!(resync update drift teardown recreate idle_writes restart neighbour pods rbac);
each!(crash stale lost_reply lease backoff conflict outage watch discovery scale);

#[test]
#[ignore = "starts 7 clusters"]
fn what_is_made_again_for_an_object_that_another_finalizer_keeps_is_found() {
    let flags = ["--only=teardown-gardens-lingering"];
    let json = probe(&Sandbox::new(), &flags, &["--bug=regrow"]).exits(1).json();
    let reason = trial(&json, "teardown-gardens-lingering")["reason"].as_str().unwrap();
    assert!(reason.contains("the count of ConfigMap was 4, not 1"), "{json:#}");
}

#[test]
#[ignore = "takes four minutes"]
fn a_sound_operator_passes_a_full_probe() {
    let json = probe(&Sandbox::new(), &[], &[LEASE]).exits(0).json();
    let passed = |kind| trials(&json).filter(|trial| trial["kind"] == kind && trial["status"] == "passed").count();
    let counts = [1, 2, 2, 2, 3, 1, 1, 3, 0, 0, 10, 1, 10, 4, 11, 7, 2, 5, 1, 1];
    assert_eq!(PLANTED.map(|(kind, ..)| passed(kind)), counts, "{json:#}");
}

#[test]
#[ignore = "starts 9 clusters"]
fn a_sound_operator_passes_with_pods_and_with_its_role() {
    let json = probe_only(&Sandbox::new(), "pods", "pods", &[]).exits(0).json();
    assert_eq!(
        trials(&json).filter(|trial| trial["kind"] == "pods" && trial["status"] == "passed").count(),
        6,
        "{json:#}"
    );
    let json = probe_only(&Sandbox::new(), "rbac", "rbac", &[]).exits(0).json();
    assert_eq!(json["notes"], json!(["Its roles grant what no trial saw it use: configmaps (patch); services (get)."]));
}

#[test]
#[ignore = "starts 7 clusters"]
fn harm_on_the_way_to_a_healthy_state_is_one_finding_for_all_trials() {
    let sandbox = Sandbox::new();
    let names = ["herbs-0", "herbs-1"].map(|plant| format!("lost-reply-applied-1-create-configmaps-{plant}"));
    let json = probe(&sandbox, &["--only", &names.join(",")], &["--bug=panic,uproot"]).exits(1).json();
    let [finding] = &json["findings"].as_array().unwrap()[..] else { panic!("{json:#}") };
    assert_eq!(finding["trials"], json!(names));
    assert!(finding["checks"].as_array().unwrap().contains(&"panics".into()), "{finding:#}");
    assert!(trial(&json, &names[1])["reason"].as_str().unwrap().contains("it deleted more than in a healthy run"));
    let scenario = finding["scenario"].as_str().unwrap();
    sandbox.kubefault(&["verify", scenario, "--after", "command=[test-operator, gardener]"]).exits(0);
}

#[test]
#[ignore = "starts 6 clusters"]
fn trials_are_listed_with_the_likeliest_first_and_a_misspelt_one_is_refused() {
    let sandbox = Sandbox::new();
    let json = probe(&sandbox, &["--list"], &[]).exits(0).json();
    let names: Vec<&str> = trials(&json).map(|trial| trial["name"].as_str().unwrap()).collect();
    assert_eq!((names[0], names[names.len() - 1]), ("resync-minutes", "watch-stall"));
    assert_eq!(trial(&json, "lease")["about"], "The operator takes no lease.");
    probe(&sandbox, &["--only=watch-clos"], &[]).exits(2).says("did you mean `watch-close`");
}

#[test]
#[ignore = "waits two minutes for a replica"]
fn a_replica_that_cannot_start_is_no_lease_finding() {
    let sandbox = Sandbox::new();
    let operator = binary("test-operator");
    // The two replicas of a run share its namespace, and so a lock file.
    let script =
        format!("flock --nonblock $(namespace).lock {} gardener {LEASE} || echo no room; exit 1", operator.display());
    let (crd, garden) = (file("garden-crd.yaml"), file("garden.yaml"));
    let flags = ["probe", "--only=lease-killed", "--parallel=1", "--apply", &crd, "--workload", &garden];
    let ran = sandbox.kubefault(&[&flags[..], &["--", "sh", "-c", &script]].concat());
    ran.exits(3).says("A replica could not start").says("no room").says("0 findings");
}

#[test]
#[ignore = "takes a minute, one run after the other"]
fn parallel_1_runs_one_operator_at_a_time_and_no_reuse_resets_nothing() {
    let sandbox = Sandbox::new();
    let [crd, garden] = ["garden-crd.yaml", "garden.yaml"].map(file);
    let flags =
        ["probe", "--json", "--only=watch-close", "--parallel=1", "--no-reuse", "--apply", &crd, "--workload", &garden];
    // A second one would not get the lock, and exit.
    let operator = binary("test-operator");
    let alone = ["--", "flock", "--nonblock", "lock", operator.to_str().unwrap(), "gardener"];
    let json = sandbox.kubefault(&[&flags[..], &alone].concat()).exits(0).json();
    assert_eq!(json["notes"], json!([]));
    assert!(!trials(&json).any(was_reset));
}

#[test]
#[ignore = "starts 6 clusters and 200 kubectls"]
fn it_works_on_a_shell_script_that_polls() {
    let sandbox = Sandbox::new();
    let [crd, garden, poller] = ["garden-crd.yaml", "garden.yaml", "poller.sh"].map(file);
    let args = [
        "probe",
        "--json",
        "--only=idle-writes,watch",
        "--apply",
        &crd,
        "--workload",
        &garden,
        "--",
        &poller,
        "always",
    ];
    let json = sandbox.kubefault(&args).exits(1).says("The operator opens no watch").json();
    assert!(json["findings"][0]["checks"].as_array().unwrap().contains(&"no-ops/gardens".into()), "{json:#}");
}

#[test]
#[ignore = "starts 6 clusters"]
fn a_crowd_of_a_kind_that_the_operator_ships_is_found_on_a_new_cluster_too() {
    let sandbox = Sandbox::new();
    let as_admin = std::fs::read_to_string(file("gardener-deployment.yaml"))
        .unwrap()
        .replace("kind: ClusterRole, name: gardener", "kind: ClusterRole, name: cluster-admin");
    let shipped = [repository().join("harness/src/populate/csv-crd.yaml"), sandbox.write("shipped.yaml", &as_admin)];
    let mut command = sandbox.command(&["probe", "--only=scale", "--apply=hub-crd.yaml", "--workload=hub.yaml"]);
    command.args(shipped.map(|path| format!("--manifests={}", path.display())));
    command.args(["--", "test-operator", "multiclusterhub", "--csv-read=cached"]);
    command.current_dir(repository().join("suites/scenarios/openshift/manifests"));
    Ran::from(command.output().unwrap())
        .exits(1)
        .says("unrelated clusterserviceversions of 19.5 KiB each, its memory grew");
}

#[test]
#[ignore = "starts 35 clusters"]
fn the_five_bugs() {
    let csv_crd = repository().join("harness/src/populate/csv-crd.yaml");
    let hub = format!("--apply={} --apply=hub-crd.yaml --workload=hub.yaml", csv_crd.display());
    let quota = "--apply=image-stream-crd.yaml --workload=image-quota.yaml --workload=image-streams.yaml";
    let credentials = "--apply=credentials-request-crd.yaml --workload=credentials-request.yaml";
    let bugs = [
        ("outage", credentials, "cloud-credential --leader-elect=true", "started before the apiserver"),
        ("idle-writes", "--workload=served-service.yaml", "service-ca --controller-lease=15s/10s/2s", "signer-lock"),
        (
            "idle-writes",
            "--apply=network-crd.yaml --workload=network.yaml",
            "network --compare-first=false",
            "changed nothing",
        ),
        ("scale", &hub, "multiclusterhub --csv-read=cached", "unrelated clusterserviceversions"),
        ("discovery", quota, "cluster-policy --rediscover=never", "ResourceQuota images had"),
    ];
    for (kind, manifests, operator, part) in bugs {
        let (sandbox, line) = (Sandbox::new(), format!("probe --only={kind} {manifests} -- test-operator {operator}"));
        let mut command = sandbox.command(&line.split(' ').collect::<Vec<_>>());
        command.current_dir(repository().join("suites/scenarios/openshift/manifests"));
        Ran::from(command.output().unwrap()).exits(1).says(part);
    }
}
