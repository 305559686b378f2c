# One node that writes an audit log, for `kubefault audit`. kind resolves hostPath from where it runs:
#
#   cd kind-configs && kind create cluster --config audit.yaml
#   docker cp kind-control-plane:/var/log/kubernetes/audit.log .
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: audit-policy.yaml, containerPath: /etc/kubernetes/audit/policy.yaml, readOnly: true}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs:
        audit-policy-file: /etc/kubernetes/audit/policy.yaml
        audit-log-path: /var/log/kubernetes/audit.log
        audit-log-maxsize: "500"
      extraVolumes:
        - {name: audit-policy, hostPath: /etc/kubernetes/audit, mountPath: /etc/kubernetes/audit, readOnly: true}
        - {name: audit-log, hostPath: /var/log/kubernetes, mountPath: /var/log/kubernetes, pathType: DirectoryOrCreate}
