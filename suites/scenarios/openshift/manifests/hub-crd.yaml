apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: multiclusterhubs.operator.open-cluster-management.io}
spec:
  group: operator.open-cluster-management.io
  names: {kind: MultiClusterHub, plural: multiclusterhubs}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
