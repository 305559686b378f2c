apiVersion: kubefault/v1
kind: Scenario
name: real-cluster-network
description: A resync of the real cluster-network-operator writes a RoleBinding only if it has drifted.
reference: https://github.com/openshift/cluster-network-operator/commit/21b314675
tags: [openshift, real, noop]
needs:
  checkout: A checkout of openshift/cluster-network-operator at either commit
  bad: Its program, built at 0c7cff943
  good: Its program with the fix; that of 21b314675 alone is `not-fixed`
vars: {program: $(good)}
verify:
  before: {program: $(bad)}
  fails: [no-noop-writes]
cluster: {version: 1.20.3, controllerManager: false}
operators:
  network:
    manifests: $(checkout)/manifests
    # The shipped flag names a kubeconfig on the node.
    command: [$(program), --url-only-kubeconfig=]
    workDir: $(checkout) # for bindata/
steps:
  - apply:
      - manifests/openshift-kinds.yaml
      - {apiVersion: v1, kind: Namespace, metadata: {name: openshift-network-operator}}
      - {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: openshift-network-operator, name: default}}
      - $(checkout)/sample-cluster-network-config.yaml
  - start: network
  - wait: {requests: {client: network, verb: create, resource: rolebindings, code: 201, min: 3}}
    within: 1m
  - name: settled
    sleep: 1m
    fastForward: true
  # It resyncs every five minutes.
  - for: 16m
    fastForward: true
    expect:
      no-noop-writes: {noopWrites: {client: network, resource: rolebindings, max: 0}}
      resyncs: {requests: {client: network, verb: get, resource: rolebindings, min: 9}}
