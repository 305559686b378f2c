apiVersion: kubefault/v1
kind: Scenario
name: large-csv-list-few
description: The control for large-csv-list. With few CSVs the buggy operator passes, so the cause is size.
tags: [openshift, scale, control]
vars:
  few: 10
  requestTimeout: 5s
  link: 500kB/s
cluster:
  controllerManager: false
  apiserverArgs: [--request-timeout=$(requestTimeout)]
operators:
  hub:
    command: [test-operator, multiclusterhub, --csv-read=cached]
steps:
  - populate: {csvs: {count: $(few), namespaces: 5, size: 40kB}}
  - apply: [manifests/hub-crd.yaml, manifests/hub.yaml]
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
