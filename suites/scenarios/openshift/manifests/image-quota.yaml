apiVersion: v1
kind: ResourceQuota
metadata: {name: images}
spec: {hard: {count/imagestreams.image.openshift.io: "10"}}
