# One node for thousands of ClusterServiceVersions. 2,000 of 40 kB take a 1.3 GiB apiserver and a 103 MB etcd.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    etcd:
      local:
        extraArgs:
          # Each update keeps the old copy until compaction, which soon fills the default 2 GiB.
          quota-backend-bytes: "8589934592"
          # The cluster is thrown away, so a bulk load need not wait for the disk.
          unsafe-no-fsync: "true"
    apiServer:
      extraArgs:
        etcd-compaction-interval: 1m
        max-mutating-requests-inflight: "400"
    controllerManager:
      extraArgs:
        # OLM copies a CSV into every namespace, and each namespace needs its ServiceAccount and ConfigMap.
        kube-api-qps: "200"
        kube-api-burst: "400"
