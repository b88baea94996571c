apiVersion: v1
kind: Pod
metadata:
  name: pod-{{.Index}}
spec:
  containers:
  - name: pause
    image: pause
    resources:
      requests:
        cpu: 500m
        memory: 1Gi
