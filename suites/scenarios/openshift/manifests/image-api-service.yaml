# Apply with `template: true`, once the image-api operator listens on $(port.images).
apiVersion: v1
kind: Service
metadata: {name: image-api}
spec: {type: ExternalName, externalName: $(hostname)}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.image.openshift.io}
spec:
  group: image.openshift.io
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  insecureSkipTLSVerify: true
  service: {namespace: $(namespace), name: image-api, port: $(port.images)}
