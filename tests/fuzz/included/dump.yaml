apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: a
    labels:
      disk: ssd
  status:
    allocatable:
      cpu: "4"
      memory: 8Gi
      pods: "110"
- apiVersion: v1
  kind: Pod
  metadata:
    name: p
    namespace: default
    creationTimestamp: "2025-01-31T12:00:00Z"
  spec:
    priority: 1000
    containers:
    - name: c
      image: x
      resources:
        requests:
          cpu: "1"
