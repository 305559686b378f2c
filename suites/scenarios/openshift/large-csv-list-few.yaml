apiVersion: kubefault/v1
kind: Scenario
name: large-csv-list-few
description: The control for large-csv-list. With few CSVs the buggy operator passes, so the cause is size.
tags: [openshift, scale, control]
vars:
  csvs: 10
  namespaces: 5
  requestTimeout: 5s
  link: 500kB/s
cluster:
  controllerManager: false
  apiserverArgs: [--request-timeout=$(requestTimeout)]
operators:
  hub:
    command: [test-operator, multiclusterhub, --csv-read=cached]
steps:
  - apply: [manifests/hub-crds.yaml, manifests/hub.yaml]
  - populate: {csvs: {count: $(csvs), namespaces: $(namespaces), size: 40kB}}
  - inject: {match: {client: hub, resource: clusterserviceversions}, throttle: $(link)}
  - name: started
    start: hub
  - expect:
      hub-running:
        object:
          apiVersion: operator.open-cluster-management.io/v1
          kind: MultiClusterHub
          metadata: {name: hub}
          status: {phase: Running}
  - since: started
    expect:
      no-failed-list: {lists: {client: hub, resource: clusterserviceversions, minComplete: 1, maxFailed: 0}}
