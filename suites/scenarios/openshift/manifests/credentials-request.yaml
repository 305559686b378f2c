apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata: {name: ingress}
spec: {secretRef: {name: ingress-credentials}}
