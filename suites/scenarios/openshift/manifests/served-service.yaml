apiVersion: v1
kind: Service
metadata:
  name: web
  annotations: {service.beta.openshift.io/serving-cert-secret-name: web-tls}
spec: {clusterIP: None}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web-trust
  annotations: {service.beta.openshift.io/inject-cabundle: "true"}
