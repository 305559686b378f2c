//! kind's config: the user's, with what the harness needs added.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::scenario::{ScenarioError, items_mut, parse_values, read_text};

/// Where the node has the audit log, unless the user's config has a policy of its own.
const AUDIT_LOG: &str = "/var/log/kubefault/audit.log";
const AUDIT_FOLDER: &str = "/var/log/kubefault";
/// Where the node has the folder with [`FILES`].
const OUR_FOLDER: &str = "/etc/kubefault";
const PATCHES: &str = "kubeadmConfigPatches";

/// kubelet would restart a component that a scenario has paused.
const NO_LIVENESS_PROBE: &str = r#"[{"op": "remove", "path": "/spec/containers/0/livenessProbe"}]"#;

/// What the folder that is given to [`Config::render`] has to hold.
pub const FILES: [(&str, &str); 3] = [
    ("audit-policy.yaml", crate::cluster::settings::AUDIT_POLICY),
    ("patches/etcd+json.json", NO_LIVENESS_PROBE),
    ("patches/kube-apiserver+json.json", NO_LIVENESS_PROBE),
];

/// A kind config.
#[derive(Clone, Debug)]
pub struct Config(Value);

impl Default for Config {
    fn default() -> Self {
        Self(json!({"kind": "Cluster", "apiVersion": "kind.x-k8s.io/v1alpha4", "nodes": [{"role": "control-plane"}]}))
    }
}

impl Config {
    /// Reads a user's config. Its relative host paths are taken from its own folder.
    pub fn read(path: &Path) -> Result<Self, ScenarioError> {
        Self::parse(&read_text(path)?, path)
    }

    fn parse(text: &str, path: &Path) -> Result<Self, ScenarioError> {
        let wrong = |message: &str| ScenarioError::in_file(path, message);
        let mut config = match <[Value; 1]>::try_from(parse_values(text, path)?) {
            Ok([config]) if config["kind"] == "Cluster" => config,
            _ => return Err(wrong("a kind config is one document, with `kind: Cluster`")),
        };
        if config["nodes"].is_null() || config["nodes"] == json!([]) {
            config["nodes"] = Self::default().0["nodes"].take();
        }
        let is_list = |value: &Value, of: fn(&Value) -> bool| {
            value.is_null() || value.as_array().is_some_and(|items| items.iter().all(of))
        };
        let is_node = |node: &Value| {
            node.is_object()
                && is_list(&node["extraMounts"], Value::is_object)
                && is_list(&node[PATCHES], Value::is_string)
        };
        if !config["nodes"].as_array().is_some_and(|nodes| nodes.iter().all(is_node))
            || !is_list(&config[PATCHES], Value::is_string)
        {
            return Err(wrong(
                "`nodes` and `extraMounts` are lists of mappings, and `kubeadmConfigPatches` of strings",
            ));
        }
        for node in items_mut(&mut config, "nodes") {
            for mount in items_mut(node, "extraMounts") {
                if let (Some(folder), Some(host_path)) = (path.parent(), mount["hostPath"].as_str()) {
                    mount["hostPath"] = folder.join(host_path).to_string_lossy().into();
                }
            }
        }
        if items_mut(&mut config, "nodes").iter().filter(|node| is_control_plane(node)).count() != 1 {
            return Err(wrong("kubefault needs exactly one control-plane node, which it stops and starts"));
        }
        if config["networking"]["ipFamily"] == "ipv6" {
            return Err(wrong("Pods reach kubefault over IPv4; set `ipFamily` to ipv4 or dual"));
        }
        Ok(Self(config))
    }

    /// Gives `image` to the nodes that name none, and returns the images of all.
    pub fn fill_images(&mut self, image: &str) -> Vec<String> {
        let mut images = Vec::new();
        for node in items_mut(&mut self.0, "nodes") {
            let image = node["image"].as_str().unwrap_or(image).to_owned();
            node["image"] = image.as_str().into();
            if !images.contains(&image) {
                images.push(image);
            }
        }
        images
    }

    /// How many nodes it has.
    pub fn nodes(&self) -> usize {
        self.0["nodes"].as_array().map_or(0, Vec::len)
    }

    /// The text to hand to kind. `apiserver_args` win over the config, which wins over the harness's own choices.
    pub fn render(mut self, apiserver_args: &[String], files: &Path) -> String {
        // With an election, each of these would exit during an outage and then wait out its own lease.
        let alone = json!({"extraArgs": {"leader-elect": "false"}});
        let defaults = [
            json!({"kind": "ClusterConfiguration", "controllerManager": alone, "scheduler": alone}),
            json!({"kind": "InitConfiguration", "patches": {"directory": format!("{OUR_FOLDER}/patches")}}),
        ];
        items_mut(&mut self.0, PATCHES).splice(..0, defaults.map(|patch| patch.to_string().into()));
        let shared = items_mut(&mut self.0, PATCHES).clone();
        for node in items_mut(&mut self.0, "nodes").iter_mut().filter(|node| is_control_plane(node)) {
            let theirs = apiserver_sections(shared.iter().chain(items_mut(node, PATCHES).iter()));
            let mut ours = json!({"extraArgs": {}});
            if theirs.iter().all(|section| section["extraArgs"]["audit-policy-file"].is_null()) {
                add_audit_log(&mut ours, &theirs);
            }
            for (flag, value) in flags(apiserver_args) {
                ours["extraArgs"][flag] = value;
            }
            let mount = json!({"hostPath": files.to_string_lossy(), "containerPath": OUR_FOLDER, "readOnly": true});
            items_mut(node, "extraMounts").push(mount);
            let patch = json!({"kind": "ClusterConfiguration", "apiServer": ours});
            items_mut(node, PATCHES).push(patch.to_string().into());
        }
        format!("{:#}\n", self.0)
    }
}

fn is_control_plane(node: &Value) -> bool {
    node["role"].as_str().is_none_or(|role| role == "control-plane")
}

fn add_audit_log(ours: &mut Value, theirs: &[Value]) {
    let policy = format!("{OUR_FOLDER}/{}", FILES[0].0);
    ours["extraArgs"] =
        json!({"audit-policy-file": policy, "audit-log-path": AUDIT_LOG, "audit-log-maxsize": "100000"});
    // A patch replaces a list whole, so ours has to repeat the last of theirs.
    let volumes = theirs.iter().rev().find_map(|section| section["extraVolumes"].as_array());
    let mut volumes = volumes.cloned().unwrap_or_default();
    for (name, folder) in [("kubefault-policy", OUR_FOLDER), ("kubefault-audit", AUDIT_FOLDER)] {
        volumes.push(json!({"name": name, "hostPath": folder, "mountPath": folder, "pathType": "DirectoryOrCreate"}));
    }
    ours["extraVolumes"] = volumes.into();
}

/// What `patches` say of the apiserver. kind reports those that cannot be read.
fn apiserver_sections<'a>(patches: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let parsed = patches.filter_map(|patch| parse_values(patch.as_str()?, Path::new(PATCHES)).ok()).flatten();
    parsed.filter(|patch| patch["kind"] == "ClusterConfiguration").map(|patch| patch["apiServer"].clone()).collect()
}

/// `--name=value`, `--name value` and `--name`, as kubeadm's map.
fn flags(args: &[String]) -> Map<String, Value> {
    let mut flags = Map::new();
    let mut args = args.iter().peekable();
    while let Some(arg) = args.next() {
        let arg = arg.trim_start_matches('-');
        let (name, value) = arg
            .split_once('=')
            .unwrap_or_else(|| (arg, args.next_if(|next| !next.starts_with('-')).map_or("true", String::as_str)));
        flags.insert(name.into(), value.into());
    }
    flags
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rendered(text: &str, args: &[&str]) -> Value {
        let args: Vec<String> = args.iter().map(|arg| (*arg).into()).collect();
        let mut config = Config::parse(text, Path::new("/home/configs/kind.yaml")).unwrap();
        config.fill_images("node:1");
        serde_json::from_str(&config.render(&args, Path::new("/tmp/policy"))).unwrap()
    }

    fn last_patch(node: &Value) -> Value {
        serde_json::from_str(node[PATCHES].as_array().unwrap().last().unwrap().as_str().unwrap()).unwrap()
    }

    #[test]
    fn a_users_nodes_mounts_and_volumes_survive() {
        let text = r"
kind: Cluster
networking: {podSubnet: 10.9.0.0/16}
nodes:
  - extraMounts: [{hostPath: data, containerPath: /data}]
  - {role: worker, image: 'other:2'}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraVolumes: [{name: data, hostPath: /data, mountPath: /data}]
";
        let config = rendered(text, &["--request-timeout=2s", "-v", "4", "--profiling"]);
        assert_eq!(config["networking"]["podSubnet"], "10.9.0.0/16");
        assert_eq!(config["nodes"][1], json!({"role": "worker", "image": "other:2", "extraMounts": []}));
        let node = &config["nodes"][0];
        assert_eq!(node["image"], "node:1");
        assert_eq!(node["extraMounts"][0]["hostPath"], "/home/configs/data");
        assert_eq!(node["extraMounts"][1]["hostPath"], "/tmp/policy");
        let apiserver = &last_patch(node)["apiServer"];
        let volumes: Vec<_> = apiserver["extraVolumes"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
        assert_eq!(volumes, ["data", "kubefault-policy", "kubefault-audit"]);
        let args = &apiserver["extraArgs"];
        assert_eq!([&args["request-timeout"], &args["v"], &args["profiling"]], ["2s", "4", "true"]);
        assert!(config[PATCHES][0].as_str().unwrap().contains("leader-elect"));
    }

    #[test]
    fn a_users_audit_policy_stands() {
        let patch = "{kind: ClusterConfiguration, apiServer: {extraArgs: {audit-policy-file: /mine}}}";
        let config = rendered(&json!({"kind": "Cluster", PATCHES: [patch]}).to_string(), &[]);
        assert_eq!(last_patch(&config["nodes"][0])["apiServer"], json!({"extraArgs": {}}));
    }

    #[test]
    fn a_cluster_that_cannot_be_controlled_is_refused() {
        for rest in ["nodes: [{}, {}]", "nodes: [{role: worker}]", "networking: {ipFamily: ipv6}"] {
            assert!(Config::parse(&format!("kind: Cluster\n{rest}"), Path::new("kind.yaml")).is_err(), "{rest}");
        }
    }

    #[test]
    fn the_shipped_configs_are_accepted() {
        for (name, nodes) in [("audit", 1), ("large-csv", 1), ("multi-node", 3)] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../kind-configs/{name}.yaml"));
            assert_eq!(Config::read(&path).unwrap().nodes(), nodes);
        }
    }

    #[test]
    fn what_is_no_kind_config_is_refused() {
        for text in ["", "kind: Pod", "[]", "kind: Cluster\n---\nkind: Cluster", "{kind: Cluster, nodes: [3]}"] {
            assert!(Config::parse(text, Path::new("kind.yaml")).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_value_of_any_shape_is_refused_or_rendered(
            key in "nodes|extraMounts|kubeadmConfigPatches|role|image|networking",
            value in r#"1|x|null|\[\]|\{\}|\[1\]|\[x\]|\[\{\}\]|\[\[\]\]|\[\{hostPath: 1\}\]|\["\{kind: ClusterConfiguration, apiServer: 1\}"\]"#,
            in_node: bool,
        ) {
            let entry = if in_node { format!("nodes: [{{{key}: {value}}}]") } else { format!("{key}: {value}") };
            if let Ok(mut config) = Config::parse(&format!("kind: Cluster\n{entry}"), Path::new("kind.yaml")) {
                prop_assert!(!config.fill_images("node:1").is_empty());
                prop_assert!(config.render(&[], Path::new("/policy")).contains("Cluster"));
            }
        }
    }
}
