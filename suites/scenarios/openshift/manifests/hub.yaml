apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: multicluster-engine.v2.6.0}
spec:
  displayName: multicluster engine
  version: 2.6.0
  install: {strategy: deployment}
---
apiVersion: operator.open-cluster-management.io/v1
kind: MultiClusterHub
metadata: {name: hub}
spec: {engine: multicluster-engine.v2.6.0}
