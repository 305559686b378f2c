apiVersion: v1
kind: ConfigMap
metadata:
  name: guarded
  labels: {kubefault.test/guarded: "true"}
