apiVersion: kubefault/v1
kind: Scenario
name: noop-rolebindings
description: A resync writes a RoleBinding only if it has drifted.
tags: [openshift, noop]
vars:
  compareFirst: true
  resync: 1s
  fourResyncs: 30s # or longer
verify:
  before: {compareFirst: false}
  fails: [no-noop-writes]
cluster: {controllerManager: false}
operators:
  network:
    command: [test-operator, network, --compare-first=$(compareFirst), --resync=$(resync)]
steps:
  - apply: [manifests/network-crd.yaml, manifests/network.yaml]
  - name: started
    start: network
  # The first pass creates them, and three more find them as they were.
  - wait: {requests: {client: network, verb: get, resource: rolebindings, name: sdn-metrics, min: 4}}
    within: $(fourResyncs)
  - since: started
    expect:
      no-noop-writes: {noopWrites: {client: network, resource: rolebindings, max: 0}}

  - patch: &drifted
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: sdn, annotations: {drifted: "true"}}
      subjects: [{kind: ServiceAccount, name: stranger, namespace: $(namespace)}]
  - within: $(fourResyncs)
    expect:
      drift-repaired:
        object:
          <<: *drifted
          subjects: [{kind: ServiceAccount, name: sdn}]
