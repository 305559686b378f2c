# Apply with `template: true`, and a var `conversion`. With a webhook that nothing serves, v2 cannot be listed.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.kubefault.test}
spec:
  group: kubefault.test
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  conversion: $(conversion)
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object}}
    - name: v2
      served: true
      storage: false
      schema: {openAPIV3Schema: {type: object}}
