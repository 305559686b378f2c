apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: frontend}
---
apiVersion: image.openshift.io/v1
kind: ImageStream
metadata: {name: backend}
