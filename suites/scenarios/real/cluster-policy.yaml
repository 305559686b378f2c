apiVersion: kubefault/v1
kind: Scenario
name: real-cluster-policy
description: The real cluster-policy-controller lowers a quota's usage, though it started while the API of ImageStreams was away.
reference: https://bugzilla.redhat.com/show_bug.cgi?id=1904026
tags: [openshift, real, quota, discovery]
needs:
  bad: The program of openshift/cluster-policy-controller, built at f7f53227c
  good: The same, built at f89188e27
vars:
  program: $(good)
  counted: count/imagestreams.image.openshift.io
verify:
  before: {program: $(bad)}
  fails: [usage-falls]
# A whole controller-manager would count the quota too.
cluster: {version: 1.20.3, controllerManager: false}
operators:
  tokens:
    tool: kube-controller-manager@1.20.3
    args:
      - --kubeconfig=$(kubeconfig)
      - --controllers=serviceaccount-token
      - --service-account-private-key-file=$(pki)/service-accounts.key
      - --leader-elect=false
      - --secure-port=0
      - --port=0
  policy:
    command: [$(program), start, --config=$(scratch)/config.yaml]
    files:
      config.yaml: |
        apiVersion: openshiftcontrolplane.config.openshift.io/v1
        kind: OpenShiftControllerManagerConfig
        kubeClientConfig: {kubeConfig: $(kubeconfig)}
        servingInfo: {bindAddress: "127.0.0.1:$(port.policy)", certFile: $(tls)/tls.crt, keyFile: $(tls)/tls.key, clientCA: $(tls)/ca.crt}
        controllers: [openshift.io/resourcequota]
steps:
  - apply:
      - ../openshift/manifests/image-stream-crd.yaml
      - {apiVersion: v1, kind: Namespace, metadata: {name: openshift-kube-controller-manager}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: openshift-infra}}
      - apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRoleBinding
        metadata: {name: openshift-infra}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
        subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:openshift-infra"}]
      - ../openshift/manifests/image-quota.yaml
  - start: tokens
  - start: policy
  - wait: {quota: {name: $(namespace)/images, resource: $(counted), used: 0}}
  - apply: ../openshift/manifests/image-streams.yaml
  - wait: {quota: {name: $(namespace)/images, resource: $(counted), used: 2}}

  - stop: policy
  - name: hidden
    inject: {match: {client: policy}, hideApi: image.openshift.io}
  - start: policy
  - wait: {requests: {client: policy, verb: watch, resource: resourcequotas, min: 1}}
    since: hidden
    within: 2m
    fastForward: true
  - clear: hidden
  # Its first count must be over, or that would see the deletes. The fix reads discovery every 30 s.
  - sleep: 70s
    fastForward: true
  - delete: ../openshift/manifests/image-streams.yaml
  - within: 70s
    fastForward: true
    expect:
      usage-falls: {quota: {name: $(namespace)/images, resource: $(counted), used: actual}}
