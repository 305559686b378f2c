apiVersion: kubefault/v1
kind: Scenario
name: quota-hidden-api
description: A short form of quota-partial-discovery. ImageStreams are a CRD, which the proxy hides from one client.
reference: https://bugzilla.redhat.com/show_bug.cgi?id=1904026
tags: [openshift, quota, discovery]
vars:
  rediscover: periodic
  discoveryPeriod: 1s
  recount: 10s # longer than discoveryPeriod
  counted: count/imagestreams.image.openshift.io
verify:
  before: {rediscover: never}
  fails: [usage-falls]
cluster: {controllerManager: false}
operators:
  quota:
    command: [test-operator, cluster-policy, --rediscover=$(rediscover), --discovery-period=$(discoveryPeriod)]
steps:
  - apply: manifests/image-stream-crd.yaml
  - name: hidden
    inject: {match: {client: quota}, hideApi: image.openshift.io}
  - start: quota
  - wait: {log: {operator: quota, matches: discovery is partial}}
  - clear: hidden

  - apply: manifests/image-quota.yaml
  - wait: {quota: {name: $(namespace)/images, resource: $(counted), used: 0}}
  # A first count that is still under way would see the deletes, and hide the bug.
  - wait: {log: {operator: quota, matches: images is up to date}}
  - apply: manifests/image-streams.yaml
  - expect:
      usage-rises: {quota: {name: $(namespace)/images, resource: $(counted), used: 2}}
  - delete: manifests/image-streams.yaml
  - within: $(recount)
    expect:
      usage-falls: {quota: {name: $(namespace)/images, resource: $(counted), used: actual}}
