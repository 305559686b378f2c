//! Operators in code.

use std::path::Path;

use serde::Serialize;

use super::draft::{Draft, OrText, builder, words};

builder! {
    /// An operator under test. It runs once a step starts it.
    Operator
}

impl Operator {
    /// A program and its arguments. A bare name is looked for among Cargo's binaries, and then in `PATH`.
    pub fn command(argv: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(Draft::of("command", words(argv)))
    }

    /// A Kubernetes binary at a version, as in `kube-controller-manager@1.30.3`.
    pub fn tool(tool: impl Into<String>) -> Self {
        Self(Draft::of("tool", tool.into()))
    }

    /// A container image.
    pub fn image(image: impl Into<String>) -> Self {
        Self(Draft::of("image", image.into()))
    }

    /// What deploys it: the path of manifests or of a kustomization, an object, or a list of these.
    pub fn manifests(manifests: impl Serialize) -> Self {
        Self(Draft::of("manifests", manifests))
    }

    /// A chart that deploys it, and a mapping of values that override the chart's own.
    pub fn helm(chart: impl AsRef<Path>, values: impl Serialize) -> Self {
        Self(Draft::of("helm", Draft::of("chart", chart.as_ref()).set("values", values)))
    }

    /// The folder of an OLM bundle that deploys it.
    pub fn bundle(folder: impl AsRef<Path>) -> Self {
        Self(Draft::of("bundle", folder.as_ref()))
    }

    /// With manifests, a chart or a bundle: runs this program in place of the workload's image, as its Pod.
    pub fn with_command(self, argv: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(self.0.set("command", words(argv)))
    }

    /// With a command or a tool: gives it a Pod's files, environment and ports, with no manifests.
    pub fn pod(self) -> Self {
        Self(self.0.set("pod", true))
    }

    /// With a program that runs as a Pod: gives it this machine's network, and so this machine's ports.
    pub fn host_network(self) -> Self {
        Self(self.0.set("network", "host"))
    }

    /// With a program that runs as a Pod: refuses to run on a machine that cannot isolate its network.
    pub fn isolated_network(self) -> Self {
        Self(self.0.set("network", "isolated"))
    }

    /// With a command or a tool: writes `text`, substituted, at `path` below each replica's `$(scratch)`.
    pub fn file(self, path: &str, text: impl Into<String>) -> Self {
        Self(self.0.add("files", path, text.into()))
    }

    /// With [`helm`](Self::helm): adds a file of values. Later ones win, and `values` wins over all.
    pub fn values_file(self, path: impl AsRef<Path>) -> Self {
        Self(self.0.within("helm", |helm| helm.push("valuesFiles", words([path.as_ref().to_string_lossy()]))))
    }

    /// With [`helm`](Self::helm): the release's namespace, which is made if need be.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self(self.0.within("helm", |helm| helm.set("namespace", namespace.into())))
    }

    /// The operator's Deployment, as `NAME` or `NAME/CONTAINER`: one of several that it ships, or, with only a
    /// command, one that another operator or a step creates.
    pub fn workload(self, workload: impl Into<String>) -> Self {
        Self(self.0.set("workload", workload.into()))
    }

    /// With manifests or a chart: runs `image` instead of the one shipped, which is named with or without its tag.
    pub fn replace_image(self, shipped: &str, image: impl Into<String>) -> Self {
        Self(self.0.add("images", shipped, image.into()))
    }

    /// With a command or a tool: runs it in this folder.
    pub fn work_dir(self, folder: impl Into<String>) -> Self {
        Self(self.0.set("workDir", folder.into()))
    }

    /// With manifests, a chart or a bundle: leaves out the objects of this kind.
    pub fn omit(self, kind: impl Into<String>) -> Self {
        Self(self.0.push("omit", words([kind])))
    }

    /// With [`manifests`](Self::manifests): substitutes `$(name)` in the files.
    pub fn template(self) -> Self {
        Self(self.0.set("template", true))
    }

    /// Adds arguments.
    pub fn args(self, args: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(self.0.push("args", words(args)))
    }

    /// Sets an environment variable.
    pub fn env(self, name: &str, value: impl Into<String>) -> Self {
        Self(self.0.within("env", |env| env.set(name, value.into())))
    }

    /// A command that builds it, run before the cluster starts.
    pub fn build(self, argv: impl IntoIterator<Item: Into<String>>) -> Self {
        Self(self.0.set("build", words(argv)))
    }

    /// How many copies run. The default is 1.
    pub fn replicas(self, count: impl OrText<u16>) -> Self {
        Self(self.0.set("replicas", count.written()))
    }

    /// Starts it again when it exits by itself, as a Pod would be.
    pub fn restart_always(self) -> Self {
        Self(self.0.set("restart", "always"))
    }

    /// Runs it with the RBAC of the ServiceAccount `NAMESPACE/NAME`. The default is an admin identity of its own.
    pub fn service_account(self, account: impl Into<String>) -> Self {
        Self(self.0.set("serviceAccount", account.into()))
    }
}
