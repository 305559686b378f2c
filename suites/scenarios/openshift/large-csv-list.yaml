apiVersion: kubefault/v1
kind: Scenario
name: large-csv-list
description: An operator that needs one ClusterServiceVersion works when there are too many to list in time.
tags: [openshift, scale]
vars:
  csvRead: direct
  csvs: 300
  csvNamespaces: 30
  requestTimeout: 5s
  link: 500kB/s
  patience: 3m
verify:
  before: {csvRead: cached}
  fails: [no-failed-list, hub-running]
cluster:
  controllerManager: false
  apiserverArgs: [--request-timeout=$(requestTimeout)]
operators:
  hub:
    command: [test-operator, multiclusterhub, --csv-read=$(csvRead)]
steps:
  - populate: {csvs: {count: $(csvs), namespaces: $(csvNamespaces), size: 40kB}}
  - apply: [manifests/hub-crd.yaml, manifests/hub.yaml]
  - inject: {match: {client: hub, resource: clusterserviceversions}, throttle: $(link)}
  - name: started
    start: hub
  - wait: {log: {operator: hub, matches: 'is Running|cannot list'}}
    within: $(patience)
  - within: 5s
    expect:
      hub-running:
        object:
          apiVersion: operator.open-cluster-management.io/v1
          kind: MultiClusterHub
          metadata: {name: hub}
          status: {phase: Running}
  - since: started
    expect:
      no-failed-list: {lists: {client: hub, resource: clusterserviceversions, maxFailed: 0}}
